// Package testenv holds what tests share: checks, and the places of public data sets and servers.
package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"testing"
)

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Data returns the path of a file among the public data sets, which are looked for in
// COVEY_TEST_DATA and then beside the checkout. It skips the test only when the variable is
// unset and there is no such folder.
func Data(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("COVEY_TEST_DATA")
	if root == "" {
		_, here, _, _ := runtime.Caller(0)
		root = filepath.Join(filepath.Dir(here), "..", "..", "..", "shared", "data")
		if _, err := os.Stat(root); err != nil {
			t.Skip("needs the public data sets: set COVEY_TEST_DATA")
		}
	}
	path := filepath.Join(root, filepath.FromSlash(name))
	_, err := os.Stat(path)
	Must(t, err)
	return path
}

// Need returns the environment variable that locates a server or tool. Without it the test is
// skipped, or fails if COVEY_TEST_NO_SKIP is set.
func Need(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" && os.Getenv("COVEY_TEST_NO_SKIP") != "" {
		t.Fatalf("%s is not set", variable)
	}
	if value == "" {
		t.Skipf("needs %s", variable)
	}
	return value
}

// LimitAllocation fails the test if the process allocates over 256 MiB during work, which no small
// input should bring about.
func LimitAllocation(t testing.TB, work func()) {
	t.Helper()
	if allocated := Allocated(work); allocated > 256<<20 {
		t.Errorf("%d MiB were allocated", allocated>>20)
	}
}

// Allocated returns the bytes that the process allocates during work, whether or not they are touched.
func Allocated(work func()) int {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	work()
	metrics.Read(sample)
	return int(sample[0].Value.Uint64() - before)
}

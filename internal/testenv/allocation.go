package testenv

import (
	"runtime/metrics"
	"testing"
)

// LimitAllocation fails the test if the process allocates over 256 MiB during work, which no small
// input should bring about.
func LimitAllocation(t testing.TB, work func()) {
	t.Helper()
	const most = 256 << 20
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	work()
	if metrics.Read(sample); sample[0].Value.Uint64()-before > most {
		t.Errorf("%d MiB were allocated", (sample[0].Value.Uint64()-before)>>20)
	}
}

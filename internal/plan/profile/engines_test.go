//go:build engines

package profile

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/plan/cloud"
	"github.com/covey-ml/covey/internal/plan/sheet"
	"github.com/covey-ml/covey/internal/testenv"
)

// useOpenMPI puts the Open MPI under test first on the PATH. Any host but this one is reached by
// testdata/ssh. The tests are to run under testdata/isolated, as .ci/mpi does.
func useOpenMPI(t *testing.T) {
	t.Helper()
	t.Setenv("PATH", testenv.Need(t, "COVEY_TEST_OPEN_MPI")+":"+os.Getenv("PATH"))
	ssh := absolute(t, "testdata/ssh")
	for name, value := range map[string]string{
		"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "TMPDIR": shortFolder(t),
		"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo",
		"OMPI_MCA_plm_rsh_agent": ssh, "PRTE_MCA_plm_ssh_agent": ssh,
	} {
		t.Setenv(name, value)
	}
}

// shortFolder leaves room for the names of Open MPI's sockets.
func shortFolder(t *testing.T) string {
	t.Helper()
	folder, err := os.MkdirTemp("/tmp", "mpi")
	testenv.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(folder) })
	return folder
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	testenv.Must(t, err)
	return path
}

func output(t *testing.T, argv ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Stderr = &stderr
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", argv, err, text, &stderr)
	}
	return string(text)
}

func TestOpenMPIProfiles(t *testing.T) {
	folder := t.TempDir()
	useOpenMPI(t)
	c, fortran := filepath.Join(folder, "uneven c"), filepath.Join(folder, "uneven-fortran")
	output(t, "mpicc", "-O1", "-o", c, "testdata/uneven.c")
	output(t, "mpif90", "-O1", "-o", fortran, "testdata/uneven.f90")
	perf, err := exec.LookPath("perf")
	testenv.Must(t, err)
	run := func(t *testing.T, words ...string) (*Result, string, error) {
		var stdout, stderr bytes.Buffer
		r, err := Run(t.Context(), Options{
			Command: append([]string{"mpirun", "--oversubscribe", "--bind-to", "none"}, words...),
			Stdout:  &stdout, Stderr: &stderr, Warn: func(s string) { t.Log(s) },
		})
		if t.Log(&stderr); bytes.ContainsRune(stderr.Bytes(), '\x1e') {
			t.Error("a report shows in the output")
		}
		return r, stdout.String(), err
	}
	for _, job := range []struct {
		name     string
		words    []string
		counting string // the ranks that seem to have a counter; the machine's own if empty
		measure  Measure
	}{
		{"C", []string{"--mca", "btl", "self,vader", "-np", "2", c}, "", ""},
		{"Fortran", []string{"--mca", "btl", "self,vader", "-np", "2", fortran}, "", ""},
		{"two hosts", []string{"-H", "127.0.0.2", "-np", "1", c, ":", "-H", "127.0.0.3", "-np", "1", fortran}, "", ""},
		{"yielding", []string{"--mca", "mpi_yield_when_idle", "1", "-np", "2", c}, "", ""},
		{"counters", []string{"-np", "2", c}, "all", Instructions},
		{"one counter", []string{"-np", "2", c}, "0", Clock},
	} {
		t.Run(job.name, func(t *testing.T) {
			if job.counting != "" {
				t.Setenv("PATH", absolute(t, "testdata")+":"+os.Getenv("PATH"))
				t.Setenv("COVEY_TEST_PERF", perf)
				t.Setenv("COVEY_TEST_COUNTING", strings.TrimPrefix(job.counting, "all"))
			}
			r, stdout, err := run(t, job.words...)
			testenv.Must(t, err)
			ratio := r.Ranks[1].Load / r.Ranks[0].Load
			t.Logf("ratio %.3f in %+v", ratio, r)
			if math.Abs(ratio-2) > 0.2 || r.Ranks[1].Load != r.Seconds || job.measure != "" && r.Measure != job.measure {
				t.Error("want a ratio of 2, and the heavier rank's load to be the wall time")
			}
			if stdout != "ratio 1.618\n" || (r.Ranks[0].Host != r.Ranks[1].Host) != (job.name == "two hosts") {
				t.Errorf("the program printed %q on the hosts of %+v", stdout, r.Ranks)
			}
			if left, _ := filepath.Glob(filepath.Join(os.TempDir(), "covey-profile*")); left != nil {
				t.Errorf("%s is left", left)
			}
		})
	}
	t.Run("failing", func(t *testing.T) {
		_, _, err := run(t, "-np", "2", c, "7")
		if exit, ok := errors.AsType[*ExitError](err); !ok || exit.ExitStatus() != 7 {
			t.Errorf("got %v, want status 7", err)
		}
	})
}

// Each rank is a script. Its children hold memory together, in turn, or only until the moment they end.
func TestOpenMPIMeasuresMemory(t *testing.T) {
	useOpenMPI(t)
	hold := filepath.Join(t.TempDir(), "hold")
	output(t, "gcc", "-O1", "-o", hold, "testdata/hold.c")
	const script = `case $OMPI_COMM_WORLD_RANK in
		0) "$0" 60 900 & sh -c '"$0" 40 900; :' "$0"; wait;;
		1) "$0" 60 400; "$0" 40 400;;
		2) sleep 1.2; exec "$0" 30 0;;
	esac`
	r, err := Run(t.Context(), Options{
		Command: []string{"mpirun", "--oversubscribe", "--bind-to", "none", "-np", "3", "sh", "-c", script, hold},
		Stdout:  t.Output(), Stderr: os.Stderr, Warn: func(s string) { t.Log(s) },
	})
	testenv.Must(t, err)
	for rank, want := range []float64{100, 60, 30} {
		if got := r.Ranks[rank].Memory / (1 << 20); got < want || got > want+12 {
			t.Errorf("rank %d has %.1f MiB, want %v and a little for its programs", rank, got, want)
		}
	}
	if cloud.ParseArch(r.Arch) != cloud.ParseArch(runtime.GOARCH) {
		t.Errorf("got the architecture %q on %s", r.Arch, runtime.GOARCH)
	}
}

func TestOpenMPIFollowsThePlan(t *testing.T) {
	folder := t.TempDir()
	useOpenMPI(t)
	types, hosts := filepath.Join(folder, "types.csv"), filepath.Join(folder, "hosts.csv")
	if err := errors.Join(
		os.WriteFile(types, []byte("name,cores,price,speed\nfast,2,2,2\nslow,2,1,1\n"), 0o600),
		os.WriteFile(hosts, []byte("host,type\n127.0.0.2,slow\n127.0.0.3,fast\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	catalog, err := cloud.ReadTypes(t.Context(), types, cloud.TypeOptions{})
	testenv.Must(t, err)
	machines, err := cloud.ReadHosts(t.Context(), hosts, catalog, sheet.Options{})
	testenv.Must(t, err)
	plan, err := cloud.Plan(t.Context(), cloud.Job{Loads: []float64{5, 10, 10, 5}}, catalog.Types, cloud.Goal{})
	testenv.Must(t, err)
	folder = filepath.Join(folder, "the plan")
	testenv.Must(t, errors.Join(plan.UseHosts(machines, func(s string) { t.Error(s) }), plan.Write(t.Context(), folder)))
	const where = `echo $OMPI_COMM_WORLD_RANK $(uname -n) $(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)`
	argv, slots := []string{"sh", filepath.Join(folder, "mpirun.sh")}, cores()
	if len(slots) < 2 { // the machine's CPUs are threads of one core
		argv, slots = append(argv, "--use-hwthread-cpus"), []string{"0", "1"}
	}
	got := slices.Sorted(strings.Lines(output(t, append(argv, "sh", "-c", where)...)))
	var want []string
	for rank, place := range []struct{ host, slot int }{{2, 0}, {3, 0}, {3, 1}, {2, 1}} {
		want = append(want, fmt.Sprintf("%d host-%d %s\n", rank, place.host, slots[place.slot]))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the ranks ran at %q, want %q", got, want)
	}
}

// cores returns the CPUs of each core, as the kernel lists them.
func cores() (lists []string) {
	for cpu := 0; ; cpu++ {
		text, err := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		if err != nil {
			return lists
		}
		if list := strings.TrimSpace(string(text)); !slices.Contains(lists, list) {
			lists = append(lists, list)
		}
	}
}

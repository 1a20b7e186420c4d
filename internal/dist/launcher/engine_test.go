package launcher

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/dist/cluster"
)

func TestRanksDivideWhatTheyShare(t *testing.T) {
	members := []cluster.Member{
		{Rank: 0, Host: "a", CPUs: "all"}, {Rank: 1, Host: "a", CPUs: "all"}, {Rank: 2, Host: "a", CPUs: "all"},
		{Rank: 3, Host: "b", CPUs: "low"}, {Rank: 4, Host: "b", CPUs: "high"}, // bound to their own
		{Rank: 5, Host: "c"}, {Rank: 6, Host: "c"}, // told their number of threads
		{Rank: 7, Host: "d", CPUs: "all"},
	}
	for rank, want := range [][2]int{{3, 20}, {3, 20}, {2, 20}, {8, 30}, {8, 30}, {8, 30}, {8, 30}, {8, 60}} {
		if threads, bytes := Share(members, rank, 8, 60); [2]int{threads, int(bytes)} != want {
			t.Errorf("rank %d gets %d threads and %d bytes, want %v", rank, threads, bytes, want)
		}
	}
	if threads, _ := Share(members, 2, 1, 60); threads != 0 {
		t.Errorf("with more ranks than CPUs a rank gets %d threads", threads)
	}
}

func TestOutputTailKeepsTheFirstCauseAndTheLastLines(t *testing.T) {
	text := "-----\ncovey: first\r\ncovey: second\n" + strings.Repeat("noise\n\tat a frame\n\n", 50) +
		strings.Repeat("x", 5000) + "\nlast\n"
	for _, size := range []int{1, 7, len(text)} {
		var output outputTail
		for piece := range slices.Chunk([]byte(text), size) {
			_, _ = output.Write(piece)
		}
		want := append(slices.Repeat([]string{"noise"}, 10), strings.Repeat("x", 1000), "last")
		if last, cause := output.read(); cause != "first" || !slices.Equal(last, want) {
			t.Errorf("in pieces of %d it keeps %q and %q", size, cause, last)
		}
	}
}

func TestMPIRanksAreUnboundUnlessTheUserBindsThem(t *testing.T) {
	for args, unbound := range map[string]bool{
		"": true, "--hostfile h": true, "--bind-to core": false, "--rankfile r": false, "--map-by slot:PE=4": false,
		"--cpu-set 0,1": false, "--cpu-list=0": false, "--map-by pe-list=0": false, "--map-by=rankfile:file=r": false,
		"--cpus-per-proc 2": false, "--cpus-per-rank 2": false, "--bind-to-core": false,
		"--mca hwloc_base_binding_policy core": false, "--map-by node": true, "--hostfile cpu-set": true, "-x TYPE=a": true,
	} {
		commands, err := mpiCommands(submission{program: "mpirun", args: strings.Fields(args), workers: 2})
		if err != nil || slices.Contains(commands[0].Args, "none") != unbound {
			t.Errorf("%q gives %v: %v", args, commands, err)
		}
	}
	t.Setenv("PRTE_MCA_hwloc_default_binding_policy", "core")
	if commands, _ := mpiCommands(submission{program: "mpirun"}); slices.Contains(commands[0].Args, "none") {
		t.Errorf("a binding in the environment gives %v", commands)
	}
}

func TestAWorkerTakesASetOfVariablesWholeOrNotAtAll(t *testing.T) {
	sets := []map[string]string{{"T_KEY": "k", "T_TOKEN": "t", "T_PROFILE": ""}, {"T_REGION": "r"}}
	for own, want := range map[string]string{
		"T_OTHER": "k,t,,r", "T_KEY": "own,,,r", "T_PROFILE": ",,own,r", "T_REGION": "k,t,,own",
	} {
		for _, name := range []string{"T_KEY", "T_TOKEN", "T_PROFILE", "T_REGION"} {
			t.Setenv(name, "")
		}
		t.Setenv(own, "own")
		adoptVariables(listed(sets))
		if got := os.ExpandEnv("$T_KEY,$T_TOKEN,$T_PROFILE,$T_REGION"); got != want {
			t.Errorf("a worker with %s has %s, want %s", own, got, want)
		}
	}
}

func TestAShellOfSrunIsOneCopy(t *testing.T) {
	const shell = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=4000 SLURM_TASK_PID=0 " +
		"PMI_RANK= PMI_SIZE= OMPI_COMM_WORLD_RANK= OMPI_COMM_WORLD_SIZE= "
	for change, want := range map[string]bool{
		"": true, "PMI_RANK=0 PMI_SIZE=4": true, "PMI_RANK=0 PMI_SIZE=2": false,
		"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=4": false, "SLURM_PTY_PORT=": false, "SLURM_PROCID=1": false,
		"SLURM_TASK_PID=" + strconv.Itoa(os.Getpid()): false,
	} {
		for setting := range strings.FieldsSeq(shell + change) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		if got, started := Started(); !started || got.Shell != want {
			t.Errorf("%s: got %+v", change, got)
		}
	}
}

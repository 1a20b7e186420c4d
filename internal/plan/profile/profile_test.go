package profile

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

func TestFindsThePrograms(t *testing.T) {
	// An @ stands where the script belongs.
	for _, c := range []struct{ command, program, fails string }{
		{command: "mpirun -np 64 @ ./app -np 3 in.txt"},
		{command: "env A=1 /opt/bin/mpiexec.hydra -genv A sh -ppn 2 @ app"},
		{command: "mpirun --oversubscribe --mca pml ob1 -x PATH --map-by=node @ remote-only input"},
		{command: "mpiexec -genv X=5 @ ./app in.dat"},
		{command: "mpiexec -env X=5 -genv Y a=b -genv=Z=1 -genv=W 2 -genvnone @ ./app in.dat", program: "./app"},
		{command: "mpiexec -outfile-pattern sh -membind local @ ./app in.dat"},
		{command: "mpiexec -genv", fails: "no program"},
		{command: "mpirun -np 1 @ ./ocean a : -np 3 @ ./air b"},
		{command: "srun -n4 -J sh --ntasks-per-node=2 -l -- @ ./app"},
		{command: "mpirun --novel --bind-to none @ ./app"},
		{command: "mpirun --novel 7 @ ./app", program: "./app"},
		{command: "mpirun --novel @ ./app", program: "./app"},
		{command: "srun -J app @ app", program: "app"},
		{command: "flux run -n 4 @ ./app", program: "./app"},
		{command: "mpirun --novel 7 @ ./a : -np 2 @ ./b", program: "./a"},
		{command: "ssh head mpirun -np 2 ./app", fails: "on the host that starts the job"},
		{command: "mpirun --novel 7 ./app", fails: "7 could be the value of --novel"},
		{command: "mpirun --app jobs.txt", fails: "--app cannot be profiled"},
		{command: "srun --bcast=/tmp/app ./app", fails: "cannot be profiled"},
		{command: "mpirun -np 2 ./app :", fails: "no program"},
		{command: "mpirun --mca a", fails: "no program"},
		{command: "mpirun -np 2 ./app", program: "app", fails: "not a word"},
	} {
		got, err := wrap(strings.Fields(strings.ReplaceAll(c.command, "@", "")), c.program, "MARK")
		spelled := strings.ReplaceAll(strings.Join(got, " "), "sh -c "+oneLine(rankScript)+" covey-profile MARK", "@")
		if c.fails == "" && spelled != c.command || c.fails != "" && (err == nil || !strings.Contains(err.Error(), c.fails)) {
			t.Errorf("%s: got %q and %v", c.command, spelled, err)
		}
	}
}

func TestReportFilterAtEveryCut(t *testing.T) {
	const stream, want = "a\x1eMARK one\nb\x1eMAx\x1e\x1eMARK two\n\x1eMARK 3\nc\n\x1eMA", "ab\x1eMAx\x1ec\n\x1eMA\n"
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var out bytes.Buffer
		s := &reportFilter{out: &out, mark: []byte("\x1eMARK")}
		for rest := stream; rest != ""; {
			n, err := s.Write([]byte(rest[:1+rng.IntN(min(len(rest), 12))]))
			testenv.Must(t, err)
			rest = rest[n:]
		}
		if err := s.flush(); err != nil || out.String() != want || !slices.Equal(s.reports, []string{" one", " two", " 3"}) {
			t.Fatalf("passed %q and kept %q: %v", &out, s.reports, err)
		}
	}
}

func profileOf(lines ...string) (r *Result, warnings string, err error) {
	reports, err := parseReports(lines)
	if err == nil {
		r, err = combine(reports, func(s string) { warnings += s })
	}
	return r, warnings, err
}

// Counts are the same on a machine of half the speed, and the loads must still double.
func TestLoadsAreSecondsInEitherMeasure(t *testing.T) {
	for _, c := range []struct {
		light, heavy string
		measure      Measure
		want         []float64
	}{
		{"100 110 5e9 7e9", "100 109.5 9e9 28e9", Instructions, []float64{2.5, 10}},
		{"100 120 9e9 7e9", "100 119 18e9 28e9", Instructions, []float64{5, 20}},
		{"100 120 9e9 0", "100 119 18e9 0", Clock, []float64{10, 20}},
		{"100 120 9e9 7e9", "100 119 18e9 0", Clock, []float64{10, 20}},
	} {
		r, warnings, err := profileOf("1 2 b measured "+c.heavy+" 1e9 9000 0 2048 x86_64 Xeon", "0 2 a measured "+c.light+" 1e9 9000 0 2048 x86_64 Xeon")
		if err != nil || warnings != "" || r.Measure != c.measure || !slices.Equal([]float64{r.Ranks[0].Load, r.Ranks[1].Load}, c.want) {
			t.Errorf("%+v: got %+v, %q and %v", c, r, warnings, err)
		}
	}
}

func TestSaysWhatIsWrong(t *testing.T) {
	const sound = " measured 0 10 9e9 0 1e9 5000 0 2048 x86_64 Xeon"
	for want, lines := range map[string][]string{
		"no rank reported":           nil,
		"rank 1 did not report":      {"0 0 a" + sound, "2 0 a" + sound},
		"rank 2 did not report":      {"0 3 a" + sound, "1 3 a" + sound},
		"two processes reported as":  {"0 1 a" + sound, "0 1 a" + sound},
		"gave the program no rank":   {"- 0 a" + sound},
		"report arrived as":          {"0 1 a measured 0 10 9e9 [1,0] 1e9 5000 0 2048 x86_64"},
		"perf_event_paranoid=2":      {"0 1 a refused 4 Access is limited"},
		"before any work":            {"0 1 a measured 0 0 0 0 0 0 0 2048 x86_64"},
		"profile a longer run":       {"0 1 a measured 0 1 5e8 0 0 250 0 2048 x86_64"},
		"went to communication":      {"0 1 a measured 0 10 2e9 0 8e9 5000 0 2048 x86_64"},
		"kept 4.0 cores busy":        {"0 1 a measured 0 10 4e10 0 0 20000 0 2048 x86_64"},
		"perf lost 900 samples":      {"0 1 a measured 0 10 9e9 0 0 4000 900 2048 x86_64"},
		"could not be measured":      {"0 1 a measured 0 10 9e9 0 1e9 5000 0 0 x86_64"},
		"c and d have different pro": {"0 2 c" + sound, "1 2 d" + strings.Replace(sound, "x86_64", "aarch64", 1)},
		"linked statically":          {"0 2 a measured 0 10 9e9 0 0 5000 0 2048 x86_64", "1 2 a measured 0 10 9e9 0 0 5000 0 2048 x86_64"},
		"a and b have different pro": {"0 2 a" + sound, "1 2 b" + sound + " Gold"},
	} {
		_, said, err := profileOf(lines...)
		if err != nil {
			said = err.Error()
		}
		if !strings.Contains(said, want) {
			t.Errorf("got %q, want %q", said, want)
		}
	}
}

func TestWithoutPerf(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the ranks need sh")
	}
	folder := t.TempDir()
	if out, err := exec.Command("sh", "-c", `for p in sh uname; do ln -s "$(command -v $p)" "$0"; done`, folder).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	var stdout, stderr bytes.Buffer
	_, err := Run(t.Context(), Options{Command: []string{"env", "PATH=" + folder, "uname"}, Program: "uname", Stdout: &stdout, Stderr: &stderr})
	if err == nil || !strings.Contains(err.Error(), "has no perf; install it") || stdout.Len() > 0 {
		t.Errorf("got %v after the output %q", err, &stdout)
	}
}

func TestLoadsHaveMemoryOnlyIfEveryRankHas(t *testing.T) {
	for kib, want := range map[string]string{
		"1025": "rank,load,memory_mib,arch\n0,10.0000,4,aarch64\n1,5.0000,2,aarch64\n",
		"0":    "rank,load,arch\n0,10.0000,aarch64\n1,5.0000,aarch64\n",
	} {
		r, _, err := profileOf("0 2 a measured 0 10 8e9 0 1e9 5000 0 4096 aarch64", "1 2 a measured 0 10 4e9 0 1e9 5000 0 "+kib+" aarch64")
		testenv.Must(t, err)
		var got strings.Builder
		if err := r.WriteLoads(&got); err != nil || got.String() != want {
			t.Errorf("got %q and %v, want %q", &got, err, want)
		}
	}
}

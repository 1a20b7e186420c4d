package cloud

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/plan/sheet"
	"github.com/covey-ml/covey/internal/testenv"
)

func TestArchitecturesAndThreads(t *testing.T) {
	for _, c := range []struct {
		name, archCell, processor, arch string
		threads                         int // of 4 vCPUs
	}{
		{"a", "X86-64", "", x86, 2}, {"a", "AMD64", "", x86, 2}, {"a", "x64", "", x86, 2}, {"a", "x86", "", x86, 2},
		{"a", "i386, x86_64", "", x86, 2}, {"a", "64-bit (x86)", "", x86, 2}, {"a", "32-bit (x86)", "", "i386", 0}, {"a", "i686", "", "i386", 0},
		{"a", "aarch64", "", arm, 1}, {"a", "Arm64", "", arm, 1}, {"a", "64-bit (Arm)", "", arm, 1}, {"a", "armv7l", "", "arm32", 0},
		{"a", "ppc64el", "", "ppc64le", 0}, {"a", "RISCV64", "", "riscv64", 0}, {"a", "arm64_mac", "", "arm64_mac", 1},
		{"a", "64-bit", "", "", 0}, {"a", "64", "", "", 0}, {"a", "32/64-bit", "Variable", "", 0}, {"a", "", "Pharmacy", "", 0},
		{"a", "32/64-bit", "Intel Xeon Family", x86, 2}, {"a", "32-bit", "Intel Xeon Family", "i386", 0},
		{"a", "64-bit", "AWS Graviton3 Processor", arm, 1}, {"a", "", "Ampere Altra", arm, 1}, {"a", "arm64", "Homemade", arm, 1},
		{"a", "64-bit", "Apple M2 Pro", "arm64_mac", 1}, {"mac1.metal", "64-bit", "Intel Core i7-8700B CPU", "x86_64_mac", 2},
		{"c6a.xlarge", "", "AMD EPYC 7R13", x86, 2}, {"hpc6a.xlarge", "", "AMD EPYC 7R13", x86, 1}, {"a", "", "AMD EPYC 9R14", x86, 1},
		{"m7a.xlarge", "x86_64", "", x86, 1}, {"m7i.xlarge", "x86_64", "", x86, 2}, {"t2.xlarge", "", "Intel Xeon Family", x86, 1},
	} {
		arch := archOfType(c.name, c.archCell, c.processor)
		if threads := threadsOfType(c.name, arch, c.processor, 4); arch != c.arch || threads != c.threads {
			t.Errorf("%+v: got %q and %d", c, arch, threads)
		}
	}
}

const export = "cloud-prices/ec2pricing.csv"

func TestReadsAProvidersExport(t *testing.T) {
	var warnings []string
	c, err := ReadTypes(t.Context(), testenv.Data(t, export), TypeOptions{
		Options: sheet.Options{Warn: func(s string) { warnings = append(warnings, s) }},
		Job:     Job{Memory: []float64{1}}, Reserve: new(0.5),
		Speeds: map[string]float64{"c5.4xlarge": 1.5, "T3.nano": 1, "c7a.large": 1, "c7g.large": 1, "t1.*": 1},
	})
	testenv.Must(t, err)
	want := []Type{
		{Name: "c7g.large", Cores: 2, Price: 0.0725, Speed: 1, Arch: arm, Memory: 2 << 30, ThreadsPerCore: 1},
		{Name: "c7a.large", Cores: 2, Price: 0.1026, Speed: 1, Arch: x86, Memory: 2 << 30, ThreadsPerCore: 1},
		{Name: "c5.4xlarge", Cores: 8, Price: 0.68, Speed: 1.5, Arch: x86, Memory: 16 << 30, ThreadsPerCore: 2},
	}
	if !reflect.DeepEqual(c.Types, want) || len(c.rows) != 816 {
		t.Errorf("got %+v of %d types", c.Types, len(c.rows))
	}
	for _, want := range []string{"808 more for want of a speed", `"t3.nano" as burstable`, `"t1.micro" for want of an architecture`} {
		if !slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, want) }) {
			t.Errorf("%q lack %q", warnings, want)
		}
	}
}

func TestPlansOverTheWholeExport(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 8))
	var job Job
	spread := 7500
	if testing.Short() {
		spread = 100 // few types are tight
	}
	for range 1024 {
		job.Loads, job.Memory = append(job.Loads, 500+500*rng.Float64()), append(job.Memory, float64(500+rng.IntN(spread))*(1<<20))
	}
	speeds := map[string]float64{"*": 1, "*6*.*": 1.15, "c7*.*": 1.4, "m7*.*": 1.3, "r7*.*": 1.3}
	c, err := ReadTypes(t.Context(), testenv.Data(t, export), TypeOptions{Job: job, Speeds: speeds})
	testenv.Must(t, err)
	r, err := Plan(t.Context(), job, c.Types, Goal{})
	testenv.Must(t, err)
	if got := objectiveOf(r.Goal, replay(t, r, c.Types)); !near(got, r.CostDelay) || got > 1.03*r.LowerBound || len(c.Types) < 750 {
		t.Errorf("%+v of %d types runs at %v, and the bound is %v", r.Mix, len(c.Types), got, r.LowerBound)
	}
}

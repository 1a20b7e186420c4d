package cloud

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

// everyPacking puts each rank on each instance so far and on a new one of each type. It keeps the lowest
// price for each time.
func everyPacking(job Job, types []Type) (all []outcome) {
	type instance struct {
		kind, ranks int
		memory      float64
	}
	var rented []instance
	counts, least := make([]int, len(types)), map[float64]float64{}
	var place func(rank int, o outcome)
	place = func(rank int, o outcome) {
		if rank == len(job.Loads) {
			least[o.time] = min(o.price, cmp.Or(least[o.time], math.Inf(1)))
			return
		}
		try := func(i int, price float64) {
			before, t := rented[i], types[rented[i].kind]
			if before.ranks < t.Cores && before.memory+job.Memory[rank] <= t.Memory {
				rented[i] = instance{before.kind, before.ranks + 1, before.memory + job.Memory[rank]}
				place(rank+1, outcome{max(o.time, job.Loads[rank]/t.Speed), price})
				rented[i] = before
			}
		}
		for i := range rented {
			try(i, o.price)
		}
		for kind, t := range types {
			if (t.Max == nil || counts[kind] < *t.Max) && (rank == 0 || t.Arch == types[rented[0].kind].Arch) {
				rented, counts[kind] = append(rented, instance{kind: kind}), counts[kind]+1
				try(len(rented)-1, o.price+t.Price)
				rented, counts[kind] = rented[:len(rented)-1], counts[kind]-1
			}
		}
	}
	place(0, outcome{})
	for time, price := range least {
		all = append(all, outcome{time, price})
	}
	return all
}

// withMemory gives the ranks memory that is alike, spread out or large for a few, and the types about
// enough for their cores.
func withMemory(rng *rand.Rand, loads []float64, types []Type) Job {
	job, shape := Job{Loads: loads}, rng.IntN(5)
	for range loads {
		sizes := []int{40, 20 * rng.IntN(5), 1 + rng.IntN(80), 20 + 100*(rng.IntN(4)/3), 1 + rng.IntN(15)}
		job.Memory = append(job.Memory, float64(sizes[shape]))
	}
	if shape == 4 {
		job.Memory[rng.IntN(len(loads))] = float64(40 + rng.IntN(100))
	}
	for i := range types {
		types[i].Memory = float64(20 * (1 + rng.IntN(4+3*types[i].Cores)))
		types[i].Arch = []string{x86, x86, arm}[rng.IntN(3)]
	}
	return job
}

func optimum(goal Goal, all []outcome) float64 {
	least := math.Inf(1)
	for _, o := range all {
		least = min(least, objectiveOf(goal, o))
	}
	return least
}

func TestMemoryAndArchitecturesAgainstBruteForce(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 8))
	mixed, impossible, byMemory, byArch := 0, 0, 0, 0
	cases := 4000
	if testing.Short() {
		cases = 500
	}
	for i := range cases {
		loads, types, goal := randomCase(rng, 7, 5)
		for j := range types {
			types[j].Cores = 1 + rng.IntN(5)
		}
		free := slices.Clone(types)
		job := withMemory(rng, loads, types)
		all := everyPacking(job, types)
		want := optimum(goal, all)
		r, err := Plan(t.Context(), job, types, goal)
		if (err != nil) != math.IsInf(want, 1) || err != nil && strings.Contains(err.Error(), "cut short") {
			t.Fatalf("case %d: the error is %v and the optimum %v", i, err, want)
		}
		if err != nil {
			impossible++
			continue
		}
		got := replay(t, r, types)
		if !r.Optimal || !near(r.LowerBound, want) || !near(objectiveOf(goal, got), want) || !near(got.time, r.Time) || !near(got.price, r.PricePerHour) {
			t.Fatalf("case %d: %+v with the bound %v runs as %+v, and the optimum is %v", i, r.Mix, r.LowerBound, got, want)
		}
		if slices.ContainsFunc(all, func(o outcome) bool { return o.time <= got.time && o.price < got.price*(1-1e-9) }) {
			t.Fatalf("case %d: something is as fast as %+v and cheaper", i, r.Mix)
		}
		checkTradeOff(t, r, all)
		checkBaselines(t, r, job, types)
		if len(r.Instances) > 1 {
			mixed++
		}
		if plain, err := Plan(t.Context(), Job{Loads: loads}, types, goal); err != nil || !near(plain.LowerBound, want) {
			byMemory++
		} else if plain, err = Plan(t.Context(), Job{Loads: loads}, free, goal); err != nil || !near(plain.LowerBound, want) {
			byArch++
		}
	}
	if min(mixed, impossible, byMemory) < cases*3/40 || byArch < cases/80 {
		t.Errorf("only %d cases were mixed, %d impossible, %d decided by memory and %d by architectures", mixed, impossible, byMemory, byArch)
	}
}

// checkBaselines checks that each type alone has its fewest instances, and that the rule's mix can run.
func checkBaselines(t *testing.T, r *Result, job Job, types []Type) {
	t.Helper()
	for _, s := range r.Types {
		want := everyPacking(job, []Type{s.Type})
		if (s.Alone == nil) != (want == nil) || want != nil && !near(s.Alone.PricePerHour, want[0].price) || s.TooSmall != (slices.Max(job.Memory) > s.Memory) {
			t.Fatalf("%+v alone is %+v, want %+v", s, s.Alone, want)
		}
	}
	if rule := r.Threshold; rule != nil {
		rented := slices.Clone(types)
		for i := range rented {
			if rented[i].Max = new(rule.Instances[rented[i].Name]); *rented[i].Max > 0 && rented[i].Arch != rule.Arch {
				t.Fatalf("the rule's %+v mixes architectures", rule)
			}
		}
		if !slices.ContainsFunc(everyPacking(job, rented), func(o outcome) bool { return o.time <= rule.Time }) {
			t.Fatalf("the rule's %+v cannot run", rule)
		}
	}
}

// The ranks are cut from full instances, so the optimum is known, and too hard to find.
func TestSaysHowFarFromTheOptimumItMayBe(t *testing.T) {
	const instances, room = 40, 1 << 20
	rng := rand.New(rand.NewPCG(4, 8))
	job := Job{Loads: slices.Repeat([]float64{3600}, 3*instances)}
	for range instances {
		a, b := float64(room/4+rng.IntN(room/8)), float64(room/4+rng.IntN(room/8))
		job.Memory = append(job.Memory, a, b, room-a-b)
	}
	rng.Shuffle(len(job.Memory), reflect.Swapper(job.Memory))
	types := []Type{{Name: "only", Cores: 4, Price: 1, Speed: 1, Memory: room}}
	r, err := Plan(t.Context(), job, types, Goal{Objective: Cost})
	testenv.Must(t, err)
	replay(t, r, types)
	if r.Optimal || !near(r.LowerBound, instances) || r.Cost > 1.1*instances || r.TradeOffComplete || !strings.Contains(fmt.Sprint(r.Remarks), "not proven") {
		t.Errorf("got %+v with the bound %v and %q", r.Mix, r.LowerBound, r.Remarks)
	}
}

// With too many ranks to search, the planner's bound and plan must still lie on either side of the
// optimum, and the plan close to it. Two sizes of ranks leave few enough states to find that optimum.
func TestManyRanksLieCloseToTheOptimum(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 8))
	for i := range 20 {
		if i == 3 && testing.Short() {
			break
		}
		counts, sizes := [2]int{130 + rng.IntN(30), 130 + rng.IntN(30)}, [2]int{1 + rng.IntN(20), 20 + rng.IntN(60)}
		job := Job{Loads: slices.Repeat([]float64{3600}, counts[0]+counts[1])}
		job.Memory = slices.Concat(slices.Repeat([]float64{float64(sizes[0])}, counts[0]), slices.Repeat([]float64{float64(sizes[1])}, counts[1]))
		var types []Type
		for j := range 9 {
			cores := 2 << (j % 3)
			memory := float64(cores * (10 << (j/3 + 1)))
			types = append(types, Type{Name: fmt.Sprint("t", j), Cores: cores, Memory: memory, Speed: 1, Price: (float64(cores) + memory/40) * (1 + 0.2*rng.Float64())})
		}
		var least [160][160]float64 // the price of so many small and large ranks
		for a := range counts[0] + 1 {
			for b := max(0, 1-a); b <= counts[1]; b++ {
				least[a][b] = math.Inf(1)
				for _, t := range types {
					for large := 0; large <= min(b, t.Cores) && large*sizes[1] <= int(t.Memory); large++ {
						small := min(a, t.Cores-large, (int(t.Memory)-large*sizes[1])/sizes[0])
						least[a][b] = min(least[a][b], t.Price+least[a-small][b-large])
					}
				}
			}
		}
		want := least[counts[0]][counts[1]]
		r, err := Plan(t.Context(), job, types, Goal{Objective: Cost})
		testenv.Must(t, err)
		got := replay(t, r, types).price
		if r.LowerBound > want*(1+1e-9) || got > 1.1*want || r.Optimal && !near(got, want) {
			t.Errorf("case %d: got %v with the bound %v, and the optimum is %v", i, got, r.LowerBound, want)
		}
	}
}

// The hosts that one has may leave little to spare, in cores and in memory alike.
func TestFillsATightPool(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	var job Job
	total := 0.0
	for rank := range 500 {
		job.Loads, job.Memory = append(job.Loads, 1+rng.Float64()), append(job.Memory, float64(500+rng.IntN(7500)))
		total += job.Memory[rank]
	}
	each := math.Ceil(1.02 * total / 16 / 3)
	types := []Type{
		{Name: "small", Cores: 16, Price: 1, Speed: 1.2, Max: new(16), Memory: each},
		{Name: "large", Cores: 16, Price: 1.5, Speed: 1, Max: new(16), Memory: 2 * each},
	}
	r, err := Plan(t.Context(), job, types, Goal{})
	testenv.Must(t, err)
	replay(t, r, types)
	// There is still enough memory in all, but too few ranks are small.
	types[0].Memory, types[1].Memory = each/2, 3*each
	if _, err := Plan(t.Context(), job, types, Goal{}); err == nil || !strings.Contains(err.Error(), "do not fit") {
		t.Errorf("got %v", err)
	}
}

// Ranks of equal memory only lower the cores that a type can use, so any number of them is proven.
func TestEqualMemoryIsFewerCores(t *testing.T) {
	loads, types := flatCase(0.5, 2, 0)
	types = types[:60]
	fewer := slices.Clone(types)
	for i := range types {
		fewer[i].Cores = max(1, types[i].Cores*(1+i%4)/4)
		types[i].Memory = float64(10*fewer[i].Cores + i%10)
	}
	want, err := Plan(t.Context(), Job{Loads: loads}, fewer, Goal{})
	testenv.Must(t, err)
	r, err := Plan(t.Context(), Job{Loads: loads, Memory: slices.Repeat([]float64{10}, len(loads))}, types, Goal{})
	testenv.Must(t, err)
	if got := replay(t, r, types); !r.Optimal || !near(objectiveOf(r.Goal, got), want.CostDelay) {
		t.Errorf("got %+v, want %+v", r.Mix, want.Mix)
	}
}

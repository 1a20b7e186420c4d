package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/plan/sheet"
	"github.com/covey-ml/covey/internal/testenv"
)

func near(a, b float64) bool { return a == b || math.Abs(a-b) <= 1e-9*math.Abs(b) }

func TestCheckValues(t *testing.T) {
	for _, c := range []struct {
		loads             []float64
		fast, slow        Type
		want              map[string]int
		costDelay, single float64
	}{
		{[]float64{10, 10, 5, 5}, Type{Cores: 2, Price: 2, Speed: 2}, Type{Cores: 2, Price: 1, Speed: 1}, map[string]int{"fast": 1, "slow": 1}, 75, 100},
		{append(slices.Repeat([]float64{100}, 16), slices.Repeat([]float64{80}, 48)...),
			Type{Cores: 8, Price: 0.6, Speed: 1}, Type{Cores: 8, Price: 0.45, Speed: 0.82}, map[string]int{"fast": 2, "slow": 6}, 39000, 48000},
	} {
		c.fast.Name, c.slow.Name = "fast", "slow"
		r, err := Plan(t.Context(), Job{Loads: c.loads}, []Type{c.slow, c.fast}, Goal{})
		testenv.Must(t, err)
		if !maps.Equal(r.Instances, c.want) || !near(r.CostDelay, c.costDelay) || !near(*r.Gain, 1-c.costDelay/c.single) || !maps.Equal(r.Threshold.Instances, c.want) {
			t.Errorf("got %+v with gain %v and the rule's %+v, want %v at %v", r.Mix, *r.Gain, r.Threshold, c.want, c.costDelay)
		}
	}
}

type outcome struct{ time, price float64 }

// everyAssignment tries each type for each rank, and so assumes nothing about their order.
func everyAssignment(loads []float64, types []Type) (all []outcome) {
	ranks := make([]int, len(types))
	var assign func(rank int, time float64)
	assign = func(rank int, time float64) {
		if rank < len(loads) {
			for i, t := range types {
				ranks[i]++
				assign(rank+1, max(time, loads[rank]/t.Speed))
				ranks[i]--
			}
			return
		}
		price := 0.0
		for i, t := range types {
			count := math.Ceil(float64(ranks[i]) / float64(t.Cores))
			if t.Max != nil && count > float64(*t.Max) {
				return
			}
			price += count * t.Price
		}
		all = append(all, outcome{time, price})
	}
	assign(0, 0)
	return all
}

// everyCount tries each number of instances of each type, which reaches more ranks.
func everyCount(loads []float64, types []Type) (all []outcome) {
	loads = slices.Sorted(slices.Values(loads))
	types = slices.SortedFunc(slices.Values(types), func(a, b Type) int { return cmp.Compare(b.Speed, a.Speed) })
	var rent func(types []Type, left int, o outcome)
	rent = func(types []Type, left int, o outcome) {
		if left <= 0 {
			all = append(all, o)
			return
		}
		for i, t := range types {
			for n := 1; (n-1)*t.Cores < left && (t.Max == nil || n <= *t.Max); n++ {
				rent(types[i+1:], left-n*t.Cores, outcome{max(o.time, loads[left-1]/t.Speed), o.price + float64(n)*t.Price})
			}
		}
	}
	rent(types, len(loads), outcome{})
	return all
}

// randomCase has many ties in half of its draws.
func randomCase(rng *rand.Rand, ranks, kinds int) (loads []float64, types []Type, goal Goal) {
	draw := func() float64 { return 0.5 + 3*rng.Float64() }
	if rng.IntN(2) == 0 {
		draw = func() float64 { return float64(1 + rng.IntN(4)) }
	}
	loads = []float64{draw()}
	for range rng.IntN(ranks) {
		loads = append(loads, draw()*float64(min(1, rng.IntN(10))))
	}
	for i := range 1 + rng.IntN(kinds) {
		t := Type{Name: fmt.Sprint("t", i), Cores: 1 + rng.IntN(1+ranks/3), Speed: draw()}
		if t.Price = draw(); rng.IntN(2) == 0 {
			t.Price = float64(t.Cores) * math.Pow(t.Speed, float64(1+rng.IntN(2)))
		}
		if rng.IntN(2) == 0 {
			t.Max = new(rng.IntN(2 + len(loads)/t.Cores))
		}
		types = append(types, t)
	}
	goal.Objective = []Objective{CostDelay, Cost, Time}[rng.IntN(3)]
	if rng.IntN(3) == 0 {
		goal.Deadline = draw()
	}
	if rng.IntN(3) == 0 {
		goal.Budget = draw() * float64(len(loads)) / 3600
	}
	return loads, types, goal
}

func objectiveOf(goal Goal, o outcome) float64 {
	cost := o.time * o.price / 3600
	if goal.Deadline > 0 && o.time > goal.Deadline || goal.Budget > 0 && cost > goal.Budget*(1+1e-13) {
		return math.Inf(1)
	}
	return map[Objective]float64{CostDelay: cost * 3600 * o.time, Cost: cost, Time: o.time}[goal.Objective]
}

func TestAgainstBruteForce(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 8))
	mixed, impossible := 0, 0
	for i := range 3000 {
		ranks, brute := 6, everyAssignment
		if i%4 == 0 {
			ranks, brute = 90, everyCount
		}
		loads, types, goal := randomCase(rng, ranks, 4)
		all, want := brute(loads, types), math.Inf(1)
		for _, o := range all {
			want = min(want, objectiveOf(goal, o))
		}
		r, err := Plan(t.Context(), Job{Loads: loads}, types, goal)
		if (err != nil) != math.IsInf(want, 1) {
			t.Fatalf("case %d: the error is %v and the optimum %v", i, err, want)
		}
		if err != nil {
			impossible++
			continue
		}
		got := replay(t, r, types)
		if !r.Optimal || !near(objectiveOf(goal, got), want) || !near(got.time, r.Time) || !near(got.price, r.PricePerHour) {
			t.Fatalf("case %d: %+v runs as %+v, and the optimum is %v", i, r.Mix, got, want)
		}
		if rule := r.Threshold; rule != nil && objectiveOf(goal, outcome{rule.Time, rule.PricePerHour}) < want*(1-1e-9) {
			t.Fatalf("case %d: the threshold rule's %+v beats %+v", i, rule, r.Mix)
		}
		if slices.ContainsFunc(all, func(o outcome) bool { return o.time <= got.time && o.price < got.price*(1-1e-9) }) {
			t.Fatalf("case %d: something is as fast as %+v and cheaper", i, r.Mix)
		}
		if len(r.Instances) > 1 {
			mixed++
		}
		checkTradeOff(t, r, all)
	}
	if mixed < 300 || impossible < 100 {
		t.Errorf("only %d cases were mixed and %d impossible", mixed, impossible)
	}
}

// replay checks that a placement is possible, and returns what it takes.
func replay(t *testing.T, r *Result, types []Type) (o outcome) {
	t.Helper()
	var ranks []int
	counts := map[string]int{}
	for _, in := range r.Placement {
		kind := types[slices.IndexFunc(types, func(t Type) bool { return t.Name == in.Type })]
		if counts[in.Type]++; len(in.Ranks) > kind.Cores || kind.Max != nil && counts[in.Type] > *kind.Max {
			t.Fatalf("%+v exceeds %+v", in, kind)
		}
		memory := 0.0
		for _, rank := range in.Ranks {
			o.time = max(o.time, r.Loads[rank]/kind.Speed)
			if r.Memory != nil {
				memory += r.Memory[rank]
			}
		}
		if memory > kind.Memory || memory != in.Memory || kind.Arch != r.Arch || len(in.Ranks) == 0 {
			t.Fatalf("%+v with %v bytes cannot run on %+v in a plan for %q", in, memory, kind, r.Arch)
		}
		o.price, ranks = o.price+kind.Price, append(ranks, in.Ranks...)
	}
	slices.Sort(ranks)
	if len(ranks) != len(r.Loads) || len(slices.Compact(ranks)) != len(r.Loads) || !maps.Equal(counts, r.Instances) {
		t.Fatalf("%+v does not place each rank once on %v", r.Placement, r.Instances)
	}
	return o
}

func checkTradeOff(t *testing.T, r *Result, all []outcome) {
	t.Helper()
	if !r.TradeOffComplete {
		return
	}
	for _, o := range all {
		cost := o.time * o.price / 3600
		if !slices.ContainsFunc(r.TradeOff, func(m Mix) bool { return m.Time <= o.time*(1+1e-9) && m.Cost <= cost*(1+1e-9) }) {
			t.Fatalf("the trade-off %+v lacks %+v", r.TradeOff, o)
		}
	}
	for i, m := range r.TradeOff {
		possible := slices.ContainsFunc(all, func(o outcome) bool { return near(o.time, m.Time) && near(o.price, m.PricePerHour) })
		if !possible || i > 0 && (m.Time <= r.TradeOff[i-1].Time || m.Cost >= r.TradeOff[i-1].Cost) {
			t.Fatalf("point %d of the trade-off %+v is impossible or beaten", i, r.TradeOff)
		}
	}
}

// The rule ends the fast group where the load has halved; a cheaper mix accepts a slower run.
func TestBeatsThresholdRule(t *testing.T) {
	r, err := Plan(t.Context(), Job{Loads: []float64{10, 5.1, 5.1, 5.1, 5}}, []Type{{Name: "fast", Cores: 1, Price: 4, Speed: 2}, {Name: "slow", Cores: 1, Price: 1, Speed: 1}}, Goal{})
	testenv.Must(t, err)
	if !near(r.Threshold.CostDelay, 25*17) || !near(r.CostDelay, 5.1*5.1*8) {
		t.Errorf("got %+v and the rule's %+v", r.Mix, r.Threshold)
	}
}

// flatCase prices every type so that alone it is as good as any other, which leaves the bounds
// least to cut off.
func flatCase(spread, power float64, limit int) (loads []float64, types []Type) {
	rng := rand.New(rand.NewPCG(2, 8))
	for range 1024 {
		loads = append(loads, 100*(1-spread*rng.Float64()))
	}
	for i := range 800 {
		t := Type{Name: fmt.Sprint("t", i), Cores: 1 << rng.IntN(8), Speed: 0.5 + 1.5*rng.Float64()}
		if t.Price = 0.04 * float64(t.Cores) * math.Pow(t.Speed, power); limit > 0 {
			t.Max = new(1 + rng.IntN(limit))
		}
		types = append(types, t)
	}
	return loads, types
}

func TestStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	loads, types := flatCase(0.5, 2, 4)
	if _, err := Plan(ctx, Job{Loads: loads}, types, Goal{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkPlan(b *testing.B) {
	for power, objective := range map[float64]Objective{1: Cost, 2: CostDelay} {
		for _, spread := range []float64{0, 0.01, 0.1, 0.5, 0.95} {
			for _, limit := range []int{0, 4, 100} {
				b.Run(fmt.Sprintf("%s/spread=%g/limit=%d", objective, spread, limit), func(b *testing.B) {
					loads, types := flatCase(spread, power, limit)
					for b.Loop() {
						if _, err := Plan(b.Context(), Job{Loads: loads}, types, Goal{Objective: objective}); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}

// The guide quotes these figures.
func TestTheExample(t *testing.T) {
	folder := filepath.Join("..", "..", "..", "examples", "cloud")
	job, err := ReadLoads(t.Context(), filepath.Join(folder, "loads.csv"), sheet.Options{})
	testenv.Must(t, err)
	c, err := ReadTypes(t.Context(), filepath.Join(folder, "types.csv"), TypeOptions{})
	testenv.Must(t, err)
	r, err := Plan(t.Context(), job, c.Types, Goal{})
	testenv.Must(t, err)
	if got := r.FormatMix(&r.Mix); got != "1 standard + 3 economy" || !near(r.CostDelay, 3616*3616*0.85) {
		t.Errorf("got %s at %v", got, r.CostDelay)
	}
}

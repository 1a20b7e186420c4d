// Package cloud chooses the mix of cloud instances for an MPI job whose ranks do unequal work, and
// writes the files that place each rank.
//
// One rank takes one core and its peak memory, and a run lasts as long as its slowest rank: the largest
// load/speed. All instances have one architecture. Communication is left out.
// The idea and the threshold rule for two types are from Roloff et al.
package cloud

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Job is what is known of the ranks.
type Job struct {
	Loads  []float64 // seconds, by rank
	Memory []float64 // whole bytes, by rank; nil if not known
	Arch   string    // where the loads were measured; empty if not known
}

// Type is a kind of instance.
type Type struct {
	Name  string  `json:"name"`
	Cores int     `json:"cores"`
	Price float64 `json:"price"` // of an instance, per hour
	Speed float64 `json:"speed"` // of a core; 1 on the machine where the loads were measured
	Max   *int    `json:"max"`   // instances available; nil is no limit
	// Arch is empty, and Memory and ThreadsPerCore are 0, if not known.
	Arch           string  `json:"arch,omitempty"`
	Memory         float64 `json:"memory_bytes,omitempty"` // that ranks may use
	ThreadsPerCore int     `json:"threads_per_core,omitempty"`
	// CoresAreThreads says that Cores counts hardware threads, as the user asked for a rank on each.
	CoresAreThreads bool `json:"-"`
	// Burstable says that the provider gives full speed only for a part of the day.
	Burstable bool `json:"burstable,omitempty"`
}

// Objective is what a plan minimises.
type Objective string

// The objectives.
const (
	CostDelay Objective = "cost-delay"
	Cost      Objective = "cost"
	Time      Objective = "time"
)

// Goal is an objective under limits for one run. A limit of 0 is none.
type Goal struct {
	Objective Objective `json:"objective"`
	Deadline  float64   `json:"deadline,omitempty"` // seconds
	Budget    float64   `json:"budget,omitempty"`   // in the prices' currency
}

// Mix is a cluster and what a run on it takes.
type Mix struct {
	Instances    map[string]int `json:"instances"`
	Arch         string         `json:"arch,omitempty"`
	Time         float64        `json:"time"` // seconds, if the loads are
	PricePerHour float64        `json:"price_per_hour"`
	Cost         float64        `json:"cost"`         // of one run
	CostDelay    float64        `json:"cost_delay"`   // Time² · PricePerHour
	MeetsLimits  bool           `json:"meets_limits"` // the deadline and the budget
}

// Single is a type and the cluster of it alone.
type Single struct {
	Type
	PricePerSpeed float64 `json:"price_per_speed"`     // Price / (Cores · Speed)
	Alone         *Mix    `json:"alone"`               // nil if too few instances are available, or if TooSmall
	TooSmall      bool    `json:"too_small,omitempty"` // some rank needs more than an instance's memory
}

// WhyNotAlone says why a type has no cluster of its own.
func (s Single) WhyNotAlone() string {
	if s.TooSmall {
		return "a rank needs more memory"
	}
	return "too few are available"
}

// Result is the best mix beside its alternatives.
type Result struct {
	Mix
	Goal
	// Optimal says that no mix is better. None has an objective under LowerBound in any case.
	Optimal    bool    `json:"optimal"`
	LowerBound float64 `json:"lower_bound"`
	// Gain is 1 − CostDelay/(that of BestSingle), and Saving is the same for the objective. They
	// are nil, and BestSingle is empty, if no single type meets the limits.
	Gain       *float64 `json:"gain"`
	Saving     *float64 `json:"saving"`
	BestSingle string   `json:"best_single,omitempty"`
	// Types has the best single-type cluster first.
	Types []Single `json:"types"`
	// Threshold is the published rule's mix for its best pair of types; nil if no pair will do.
	Threshold *Mix `json:"threshold_rule"`
	// TradeOff has ever slower and cheaper mixes, whatever the deadline and budget. Unless it is
	// complete, it is a sample, and there may be better mixes between two of its points.
	TradeOff         []Mix      `json:"trade_off"`
	TradeOffComplete bool       `json:"trade_off_complete"`
	Loads            []float64  `json:"loads"`                  // by rank
	Memory           []float64  `json:"memory_bytes,omitempty"` // by rank; nil unless the plan takes it into account
	Placement        []Instance `json:"placement"`
	// Remarks are sentences on what mixing gains and on what the model leaves out.
	Remarks  []string  `json:"remarks"`
	Commands *Commands `json:"commands,omitempty"` // set by Write
}

// Instance is one machine of the plan. Ranks[i] runs on its core i.
type Instance struct {
	Host   string  `json:"host"`
	Type   string  `json:"type"`
	Cores  int     `json:"cores"`
	Ranks  []int   `json:"ranks"`
	Time   float64 `json:"time"`                   // of its heaviest rank
	Memory float64 `json:"memory_bytes,omitempty"` // of its ranks
}

const (
	secondsPerHour = 3600
	// Values that differ by less than this share differ only by rounding.
	rounding = 1e-12
)

// Plan finds the best mix for a job and types such as ReadLoads and ReadTypes return. Its hosts
// have made-up names until UseHosts gives real ones.
func Plan(ctx context.Context, job Job, types []Type, goal Goal) (*Result, error) {
	goal.Objective = cmp.Or(goal.Objective, CostDelay)
	if !slices.ContainsFunc(types, func(t Type) bool { return t.Memory > 0 }) {
		job.Memory = nil
	}
	p := newProblem(job, types)
	f := newFrontier(p)
	singles, rule := p.singles(goal), p.thresholdRule(goal)
	var best *mix
	for _, m := range []*mix{singles[0].alone, rule} {
		if goal.prefers(m, best) {
			best = m
		}
	}
	best, err := f.best(ctx, goal, best, planEffort)
	if err == nil {
		best, err = f.settle(ctx, goal, best)
	}
	if err != nil {
		return nil, err
	}
	if best == nil {
		return nil, f.explain(ctx, goal, singles)
	}
	curve, complete, err := f.tradeOff(ctx, best)
	if err != nil {
		return nil, err
	}
	for _, m := range curve {
		if goal.prefers(m, best) { // only if the search for the plan ran out of effort
			best = m
		}
	}
	r := &Result{
		Mix: *p.describe(best, goal), Goal: goal, LowerBound: f.lowest(goal, best), Threshold: p.describe(rule, goal),
		TradeOffComplete: complete, Loads: job.Loads, Memory: job.Memory, Placement: p.place(best),
	}
	r.Optimal = r.LowerBound == goal.value(best)
	for _, m := range curve {
		r.TradeOff = append(r.TradeOff, *p.describe(m, goal))
	}
	r.compareWith(p, singles, best)
	r.Remarks = r.remarks()
	return r, nil
}

// compareWith sets the types, and what the best mix gains over the best of them alone.
func (r *Result) compareWith(p *problem, singles []single, best *mix) {
	if len(best.parts) == 1 { // it may be packed better than the type's own cluster
		s := &singles[slices.IndexFunc(singles, func(s single) bool { return s.kind == best.parts[0].kind })]
		s.alone = cheaper(s.alone, best)
		r.sortSingles(singles)
	}
	largest := slices.Max(p.memory)
	for _, s := range singles {
		t := &p.types[s.kind]
		r.Types = append(r.Types, Single{t.Type, t.Price / float64(t.Cores) / t.Speed, p.describe(s.alone, r.Goal), largest > t.room})
	}
	if alone := r.value(singles[0].alone); alone < math.Inf(1) {
		r.BestSingle = r.Types[0].Name
		r.Gain, r.Saving = new(1-r.CostDelay/r.Types[0].Alone.CostDelay), new(1-r.value(best)/alone)
	}
}

// Title names the objective for a person.
func (o Objective) Title() string {
	if o == CostDelay {
		return "cost × time"
	}
	return string(o)
}

func (o Objective) of(time, price float64) float64 {
	switch o {
	case Time:
		return time
	case Cost:
		return time * price / secondsPerHour
	}
	return time * time * price
}

// score is the objective, or +Inf beyond the limits. It never falls as time or price grows.
func (g Goal) score(time, price float64) float64 {
	if g.Deadline > 0 && time > g.Deadline*(1+rounding) || g.Budget > 0 && Cost.of(time, price) > g.Budget*(1+rounding) {
		return math.Inf(1)
	}
	return g.Objective.of(time, price)
}

func (g Goal) value(m *mix) float64 {
	if m == nil {
		return math.Inf(1)
	}
	return g.score(m.time, m.price)
}

// prefers reports whether m is within the limits and better than the other, which may be nil.
func (g Goal) prefers(m, other *mix) bool { return g.value(m) < g.value(other)*(1-rounding) }

// FormatMix lists the instances of one of the result's mixes, fastest type first.
func (r *Result) FormatMix(m *Mix) string {
	used := slices.DeleteFunc(slices.Clone(r.Types), func(t Single) bool { return m.Instances[t.Name] == 0 })
	slices.SortStableFunc(used, func(a, b Single) int { return cmp.Compare(b.Speed, a.Speed) })
	var parts []string
	for _, t := range used {
		parts = append(parts, fmt.Sprintf("%d %s", m.Instances[t.Name], t.Name))
	}
	text := strings.Join(parts, " + ")
	if m.Arch != r.Arch {
		text += " (" + m.Arch + ")"
	}
	return text
}

// TypeOf returns the type of one of the plan's instances.
func (r *Result) TypeOf(in Instance) *Type {
	return &r.Types[slices.IndexFunc(r.Types, func(t Single) bool { return t.Name == in.Type })].Type
}

// Archs returns the types' known architectures.
func (r *Result) Archs() (archs []string) {
	for _, t := range r.Types {
		if t.Arch != "" && !slices.Contains(archs, t.Arch) {
			archs = append(archs, t.Arch)
		}
	}
	return archs
}

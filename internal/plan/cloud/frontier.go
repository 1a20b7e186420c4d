package cloud

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// frontier is what is known of the least hourly price as a function of the deadline. That price
// only falls as the deadline grows, so nothing in a gap between solved deadlines has a lower price
// than the floor at its end, or a shorter time than its start. This bounds every objective.
type frontier struct {
	*problem
	packers []*packer
	mixes   []*mix
	gaps    []gap
	doubts  []gap // single times whose cheapest mix may not have been found
}

// gap is the times from start up to, but without, end. No mix with such a time has a price under the floor.
type gap struct{ start, end, floor float64 }

// The steps that go into packing tight types: for a plan, for settling its doubts, and for the trade-off.
const (
	planEffort     = 300 << 20
	doubtEffort    = 100 << 20
	tradeOffEffort = 50 << 20
)

func newFrontier(p *problem) *frontier {
	f := &frontier{problem: p, packers: newPackers(p)}
	if len(f.packers) > 0 {
		f.solve(p.loads[0]/p.types[f.packers[0].kinds[0]].Speed, math.Inf(1), math.Inf(1))
	}
	return f
}

func (f *frontier) spent() (steps int) {
	for _, k := range f.packers {
		steps += k.spent
	}
	return steps
}

// cheapest is that of a packer, over all architectures.
func (f *frontier) cheapest(deadline, ceiling float64) (m *mix, floor float64) {
	floor = math.Inf(1)
	for _, k := range f.packers {
		found, least := k.cheapest(deadline, min(ceiling, priceOf(m)))
		m, floor = cheaper(m, found), min(floor, least)
	}
	return m, floor
}

func (f *frontier) addGap(g gap) {
	if g.start < g.end {
		f.gaps = append(f.gaps, g)
	}
}

// timesAround returns, of the times of any rank on any type, the greatest within a deadline and the least
// beyond it.
func (f *frontier) timesAround(deadline float64) (within, beyond float64) {
	beyond = math.Inf(1)
	for _, k := range f.packers {
		for _, i := range k.kinds {
			first := f.firstInTime(&f.types[i], deadline)
			if first > 0 {
				beyond = min(beyond, f.loads[first-1]/f.types[i].Speed)
			}
			if first < len(f.loads) {
				within = max(within, f.loads[first]/f.types[i].Speed)
			}
		}
	}
	return within, beyond
}

// solve records what a deadline tells of the times from start up to it, and returns the mix found, if any.
func (f *frontier) solve(start, deadline, ceiling float64) *mix {
	m, floor := f.cheapest(deadline, ceiling)
	if m != nil {
		f.mixes = append(f.mixes, m)
	}
	if priceOf(m) > floor*(1+rounding) {
		within, _ := f.timesAround(deadline)
		f.addGap(gap{start, within, floor})
		f.doubts = append(f.doubts, gap{within, within, floor})
	} else if m != nil {
		f.addGap(gap{start, m.time, m.price})
	}
	return m
}

// split solves for a deadline in a gap, and returns the mix found, if any.
func (f *frontier) split(i int, deadline, ceiling float64) *mix {
	g := f.gaps[i]
	f.gaps = slices.Delete(f.gaps, i, i+1)
	deadline = max(g.start, min(deadline, math.Nextafter(g.end, 0)))
	_, beyond := f.timesAround(deadline)
	f.addGap(gap{beyond, g.end, g.floor})
	return f.solve(g.start, deadline, ceiling)
}

// mostPromising returns the gap with the lowest bound, and that bound, or −1 and the value of the best mix
// if no gap can hold a better one.
func (g Goal) mostPromising(gaps []gap, best *mix) (chosen int, bound float64) {
	chosen, bound = -1, g.value(best)*(1-rounding)
	for i, gap := range gaps {
		if b := g.score(gap.start, gap.floor); b < bound && !math.IsInf(gap.floor, 1) {
			chosen, bound = i, b
		}
	}
	if chosen < 0 {
		return -1, g.value(best)
	}
	return chosen, bound
}

// lowest returns a value that no mix is under. It is that of the best mix if this is the proven optimum.
func (f *frontier) lowest(goal Goal, best *mix) float64 {
	_, bound := goal.mostPromising(slices.Concat(f.gaps, f.doubts), best)
	return bound
}

// best returns the optimum, or the best mix that the effort finds; nil if none meets the limits. A known
// mix wins a tie.
func (f *frontier) best(ctx context.Context, goal Goal, best *mix, effort int) (*mix, error) {
	for _, m := range f.mixes {
		if goal.prefers(m, best) {
			best = m
		}
	}
	// Halving finds a good mix soon. After that it is quicker to cut off, at each step, all of a gap
	// that cannot beat it. Every eighth step still halves, in case the good mix is far from the best.
	// So does a step among doubts, where no price is known well enough to cut by.
	const halvings = 32
	for round, limit := 0, f.spent()+effort; ctx.Err() == nil; round++ {
		chosen, _ := goal.mostPromising(f.gaps, best)
		if chosen < 0 || f.spent() > limit {
			return f.cheapestAsFast(best), nil
		}
		g := f.gaps[chosen]
		deadline := min(g.end, goal.latest(g.floor, goal.value(best)))
		if round < halvings || round%8 == 0 || f.doubts != nil {
			deadline = math.Sqrt(g.start * deadline)
		}
		if m := f.split(chosen, deadline, goal.dearest(g.start, goal.value(best))); goal.prefers(m, best) {
			best = m
		}
	}
	return nil, ctx.Err()
}

// settle searches at length at the times where a better mix may have been missed, and returns the best mix.
func (f *frontier) settle(ctx context.Context, goal Goal, best *mix) (*mix, error) {
	if best != nil && len(f.loads) > longSearched {
		return best, nil
	}
	for steps := doubtEffort; ctx.Err() == nil; {
		chosen, _ := goal.mostPromising(f.doubts, best)
		if chosen < 0 {
			return best, nil
		}
		doubt := &f.doubts[chosen]
		ceiling := goal.dearest(doubt.start, goal.value(best))
		for _, k := range f.packers {
			m, spent, complete := k.newBound(k.kinds, doubt.start).search(ceiling, steps)
			if m != nil {
				f.mixes, ceiling = append(f.mixes, m), m.price
			}
			if goal.prefers(m, best) {
				best = m
			}
			if steps -= spent; !complete {
				return best, nil
			}
		}
		doubt.floor = ceiling
	}
	return nil, ctx.Err()
}

// dearest returns a price from which a mix of this time misses the budget or a value.
func (g Goal) dearest(time, value float64) float64 {
	dearest := math.Inf(1)
	if g.Objective != Time {
		dearest = value / g.Objective.of(time, 1)
	}
	if g.Budget > 0 {
		dearest = min(dearest, g.Budget*(1+3*rounding)/Cost.of(time, 1))
	}
	return dearest
}

// latest returns the time beyond which a mix of this price misses the limits or a value.
func (g Goal) latest(price, value float64) float64 {
	latest := value / g.Objective.of(1, price)
	if g.Objective == CostDelay {
		latest = math.Sqrt(latest)
	}
	if g.Deadline > 0 {
		latest = min(latest, g.Deadline)
	}
	if g.Budget > 0 {
		latest = min(latest, g.Budget/Cost.of(1, price))
	}
	return latest
}

// cheapestAsFast breaks a tie in time by price.
func (f *frontier) cheapestAsFast(m *mix) *mix {
	if m == nil {
		return nil
	}
	other, _ := f.cheapest(m.time, m.price)
	return cheaper(m, other)
}

// tradeOff returns ever slower and cheaper mixes from the fastest on, and whether they are all
// that there are. It spends a fixed effort, on the widest gaps that may hold such a mix.
func (f *frontier) tradeOff(ctx context.Context, chosen *mix) (curve []*mix, complete bool, err error) {
	const rounds = 100
	fastest, err := f.best(ctx, Goal{Objective: Time}, chosen, tradeOffEffort)
	if err != nil {
		return nil, false, err
	}
	f.mixes = append([]*mix{chosen, fastest}, f.mixes...)
	// open reports whether a gap may hold a mix that no faster one is as cheap as.
	open := func(g gap) bool {
		faster, _ := slices.BinarySearchFunc(curve, g.start, func(m *mix, time float64) int { return cmp.Compare(m.time, time) })
		if faster == 0 {
			return !math.IsInf(g.floor, 1)
		}
		return g.start*g.floor < curve[faster-1].time*curve[faster-1].price*(1-rounding)
	}
	for round, limit := 0, f.spent()+tradeOffEffort; ctx.Err() == nil; round++ {
		curve = paretoFront(f.mixes)
		widest, width := -1, 0.0
		for i, g := range f.gaps {
			if w := g.end / g.start; w > width && open(g) {
				widest, width = i, w
			}
		}
		if widest < 0 || round == rounds || f.spent() > limit {
			return curve, widest < 0 && !slices.ContainsFunc(f.doubts, open), nil
		}
		f.split(widest, f.gaps[widest].start*math.Sqrt(width), math.Inf(1))
	}
	return nil, false, ctx.Err()
}

// paretoFront returns, by time, the mixes whose run is cheaper than that of every faster one.
func paretoFront(mixes []*mix) (curve []*mix) {
	least := math.Inf(1)
	for _, m := range slices.SortedStableFunc(slices.Values(mixes), func(a, b *mix) int { return cmp.Compare(a.time, b.time) }) {
		if cost := m.time * m.price; cost < least*(1-rounding) {
			if last := len(curve) - 1; last >= 0 && m.time <= curve[last].time*(1+rounding) {
				curve = curve[:last]
			}
			curve, least = append(curve, m), cost
		}
	}
	return curve
}

package cloud

import (
	"cmp"
	"slices"
	"sort"
)

// problem has the ranks by falling load and the types by falling speed. Whatever the instances,
// no placement is faster than filling them in these two orders.
type problem struct {
	ranks []int     // the rank at each position
	loads []float64 // the load at each position
	types []Type
}

func newProblem(loads []float64, types []Type) *problem {
	p := &problem{types: slices.Clone(types)}
	slices.SortStableFunc(p.types, func(a, b Type) int { return cmp.Compare(b.Speed, a.Speed) })
	for rank := range loads {
		p.ranks = append(p.ranks, rank)
	}
	slices.SortStableFunc(p.ranks, func(a, b int) int { return cmp.Compare(loads[b], loads[a]) })
	for _, rank := range p.ranks {
		p.loads = append(p.loads, loads[rank])
	}
	return p
}

// firstInTime returns the first position whose rank a type finishes by a deadline.
func (p *problem) firstInTime(t *Type, deadline float64) int {
	return sort.Search(len(p.loads), func(i int) bool { return p.loads[i]/t.Speed <= deadline })
}

func (t *Type) instancesFor(ranks int) int { return (ranks + t.Cores - 1) / t.Cores }

func (t *Type) has(instances int) bool { return t.Max == nil || instances <= *t.Max }

// part is so many instances of the type with this index.
type part struct{ kind, count int }

type mix struct {
	parts       []part // by falling speed
	time, price float64
}

// rent returns the mix of these parts, or nil if a type has too few instances.
func (p *problem) rent(parts ...part) *mix {
	m := &mix{parts: parts}
	position := 0
	for _, part := range parts {
		t := &p.types[part.kind]
		if !t.has(part.count) {
			return nil
		}
		m.time = max(m.time, p.loads[position]/t.Speed)
		m.price += float64(part.count) * t.Price
		position += part.count * t.Cores
	}
	return m
}

func (p *problem) describe(m *mix, goal Goal) *Mix {
	if m == nil {
		return nil
	}
	instances := map[string]int{}
	for _, part := range m.parts {
		instances[p.types[part.kind].Name] = part.count
	}
	return &Mix{instances, m.time, m.price, Cost.of(m.time, m.price), CostDelay.of(m.time, m.price), goal.prefers(m, nil)}
}

// place gives each type its ranks. Within a type the order changes no time, so ranks with
// neighbouring numbers, which tend to talk most, share an instance.
func (p *problem) place(m *mix) (instances []Instance) {
	loadOf := make([]float64, len(p.ranks))
	for position, rank := range p.ranks {
		loadOf[rank] = p.loads[position]
	}
	rest := slices.Clone(p.ranks)
	for _, part := range m.parts {
		t := &p.types[part.kind]
		mine := rest[:min(len(rest), part.count*t.Cores)]
		rest = rest[len(mine):]
		slices.Sort(mine)
		for ranks := range slices.Chunk(mine, t.Cores) {
			in := Instance{Host: placeholder(t.Name, len(instances)+1), Type: t.Name, Cores: t.Cores, Ranks: ranks}
			for _, rank := range ranks {
				in.Time = max(in.Time, loadOf[rank]/t.Speed)
			}
			instances = append(instances, in)
		}
	}
	return instances
}

// compare orders alternatives: those within the limits first, then by the objective, time and price.
func (g Goal) compare(a, b *mix) int {
	if a == nil || b == nil {
		return cmp.Compare(Goal{}.value(a), Goal{}.value(b))
	}
	return cmp.Or(cmp.Compare(g.value(a), g.value(b)), cmp.Compare(g.Objective.of(a.time, a.price), g.Objective.of(b.time, b.price)),
		cmp.Compare(a.time, b.time), cmp.Compare(a.price, b.price))
}

type single struct {
	kind  *Type
	alone *mix
}

// singles returns the cluster of each type alone, best first.
func (p *problem) singles(goal Goal) (singles []single) {
	for i := range p.types {
		singles = append(singles, single{&p.types[i], p.rent(part{i, p.types[i].instancesFor(len(p.loads))})})
	}
	slices.SortStableFunc(singles, func(a, b single) int { return goal.compare(a.alone, b.alone) })
	return singles
}

// thresholdRule applies the published rule to every pair of a fast and a slow type, and returns the
// best outcome. The fast type takes groups of ranks until the load has dropped by the ratio of the
// speeds, and the slow type takes the rest.
func (p *problem) thresholdRule(goal Goal) (best *mix) {
	for i := range p.types {
		fast := &p.types[i]
		for j := i + 1; j < len(p.types); j++ {
			slow := &p.types[j]
			if slow.Speed == fast.Speed {
				continue
			}
			parts := []part{{i, fast.instancesFor(max(1, p.firstInTime(slow, p.loads[0]/fast.Speed*(1+rounding))))}}
			if rest := len(p.loads) - parts[0].count*fast.Cores; rest > 0 {
				parts = append(parts, part{j, slow.instancesFor(rest)})
			}
			if m := p.rent(parts...); goal.compare(m, best) < 0 {
				best = m
			}
		}
	}
	return best
}

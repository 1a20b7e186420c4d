package cloud

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// compare orders alternatives: those within the limits first, then by the objective, time and price.
func (g Goal) compare(a, b *mix) int {
	if a == nil || b == nil {
		return cmp.Compare(Goal{}.value(a), Goal{}.value(b))
	}
	return cmp.Or(cmp.Compare(g.value(a), g.value(b)), cmp.Compare(g.Objective.of(a.time, a.price), g.Objective.of(b.time, b.price)),
		cmp.Compare(a.time, b.time), cmp.Compare(a.price, b.price))
}

// single is the cluster of one type; nil if the type cannot hold the job.
type single struct {
	kind  int
	alone *mix
}

func (g Goal) sortSingles(singles []single) {
	slices.SortStableFunc(singles, func(a, b single) int { return g.compare(a.alone, b.alone) })
}

// singles returns the cluster of each type alone, best first.
func (p *problem) singles(goal Goal) (singles []single) {
	all := p.byMemory(upTo(len(p.loads)))
	total := p.memoryOf(all)
	for i := range p.types {
		s := single{kind: i}
		if t := &p.types[i]; t.slots > 0 && p.memory[all[0]] <= t.room {
			count := t.instancesFor(len(all))
			if t.tight {
				count = max(count, int(math.Ceil(total/t.room)))
			}
			s.alone = p.rent(part{i, count})
		}
		singles = append(singles, s)
	}
	// A tight type may need more instances than that. The most promising ones get the search's effort.
	goal.sortSingles(singles)
	effort := 10 * briefSearch
	for i, s := range singles {
		if s.alone == nil || !p.types[s.kind].tight {
			continue
		}
		m := p.spreadOnFewest(s.alone.parts[0], all)
		if priceOf(m) > s.alone.price && effort > 0 {
			found, spent, _ := p.newBound([]int{s.kind}, math.Inf(1)).search(priceOf(m), briefSearch)
			m, effort = cheaper(m, found), effort-spent
		}
		singles[i].alone = m
	}
	goal.sortSingles(singles)
	return singles
}

// spreadOnFewest spreads ranks, given by falling memory, on a part's instances or on a few more.
func (p *problem) spreadOnFewest(least part, positions []int) *mix {
	machines := p.spread(least, positions)
	if machines == nil {
		more := sort.Search(len(positions)-least.count, func(more int) bool {
			return p.spread(part{least.kind, least.count + more}, positions) != nil
		})
		machines = p.spread(part{least.kind, least.count + more}, positions)
	}
	return p.rentMachines(machines)
}

// thresholdRule applies the published rule to every pair of a fast and a slow type of one architecture,
// and returns the best outcome. The fast type takes groups of ranks until the load has dropped by the
// ratio of the speeds, and the slow type takes the rest. A group ends where cores or memory do.
func (p *problem) thresholdRule(goal Goal) *mix {
	n, all := len(p.loads), upTo(len(p.loads))
	var best *mix
	restOn := make([][]int32, len(p.types))
	for i := range p.types {
		restOn[i] = p.instancesFrom(&p.types[i])
	}
	for i := range p.types {
		fast, groups := &p.types[i], p.fillInOrder(i, all)
		end := func(group int) int { return groups[group].positions[0] + len(groups[group].positions) }
		for j := i + 1; j < len(p.types); j++ {
			slow := &p.types[j]
			if slow.Speed == fast.Speed || slow.Arch != fast.Arch || slow.slots == 0 {
				continue
			}
			threshold := p.firstInTime(slow, p.loads[0]/fast.Speed*(1+rounding))
			last := sort.Search(len(groups), func(group int) bool { return end(group) >= threshold })
			if last == len(groups) || !fast.has(last+1) {
				continue
			}
			m := &mix{parts: []part{{i, last + 1}}, time: p.loads[0] / fast.Speed, price: float64(last+1) * fast.Price}
			if from := end(last); from < n {
				count := slow.instancesFor(n - from)
				if slow.tight {
					count = int(restOn[j][from])
				}
				if count < 0 || !slow.has(count) {
					continue
				}
				m.parts = append(m.parts, part{j, count})
				m.time, m.price = max(m.time, p.loads[from]/slow.Speed), m.price+float64(count)*slow.Price
			}
			if goal.compare(m, best) < 0 {
				best = m
			}
		}
	}
	if best != nil {
		for _, part := range best.parts {
			for _, in := range p.fillInOrder(part.kind, all)[:part.count] {
				best.machines, all = append(best.machines, in), all[len(in.positions):]
			}
		}
	}
	return best
}

// instancesFrom returns, for a tight type, how many instances the ranks from each position on fill in
// their order, or −1 if one of them is too large.
func (p *problem) instancesFrom(t *kind) []int32 {
	if !t.tight {
		return nil
	}
	n := len(p.loads)
	counts, end, held := make([]int32, n+1), n, 0.0
	for j := n - 1; j >= 0; j-- {
		for held += p.memory[j]; end > j && (end-j > t.slots || held > t.room); end-- {
			held -= p.memory[end-1]
		}
		if counts[j] = -1; end > j && counts[end] >= 0 {
			counts[j] = counts[end] + 1
		}
	}
	return counts
}

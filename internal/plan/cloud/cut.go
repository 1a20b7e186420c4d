package cloud

import (
	"cmp"
	"math"
	"slices"
)

// byMemory sorts positions by falling memory.
func (p *problem) byMemory(positions []int) []int {
	slices.SortFunc(positions, func(a, b int) int { return cmp.Or(cmp.Compare(p.memory[b], p.memory[a]), cmp.Compare(a, b)) })
	return positions
}

// evenly orders positions so that every run of them needs about the mean memory.
func (p *problem) evenly(positions []int) (order []int) {
	mean, excess := p.memoryOf(positions)/float64(len(positions)), 0.0
	for rest := p.byMemory(positions); len(rest) > 0; {
		if excess <= 0 {
			order, rest = append(order, rest[0]), rest[1:]
		} else {
			order, rest = append(order, rest[len(rest)-1]), rest[:len(rest)-1]
		}
		excess += p.memory[order[len(order)-1]] - mean
	}
	return order
}

// classes groups the positions by which of a mix's types finish them in time.
func (p *problem) classes(m *mix, deadline float64) (groups []machine) {
	all, from := upTo(len(p.loads)), 0
	for _, part := range m.parts {
		first := p.firstInTime(&p.types[part.kind], deadline)
		groups, from = append(groups, machine{positions: all[from:first]}), first
	}
	return append(groups, machine{positions: all[from:]})
}

// cut returns the cheapest way to cut an order of the ranks into runs that each fill an instance. Under
// limits on instances it keeps to them, but may miss the cheapest way, or every way.
func (b *bound) cut(order []int) *mix {
	n := len(order)
	memory := make([]float64, n)
	for j, position := range order {
		memory[j] = b.memory[position]
	}
	sums := runningSums(memory)
	type run struct {
		from, kind int
		price      float64 // of this run and those before it
	}
	endingAt := slices.Repeat([]run{{price: math.Inf(1)}}, n+1)
	endingAt[0].price = 0
	limited := slices.ContainsFunc(b.kinds, func(o offer) bool { return !o.has(n) })
	ends, used := make([]int, len(b.kinds)), make([]int, len(b.kinds))
	for j := range n {
		price := endingAt[j].price
		if math.IsInf(price, 1) {
			continue
		}
		if limited {
			clear(used)
			for at := j; at > 0; at = endingAt[at].from {
				used[endingAt[at].kind]++
			}
		}
		for i := range b.kinds {
			t, end := &b.kinds[i], max(ends[i], j)
			for last := min(n, j+t.slots); end < last && order[end] >= t.first && sums[end+1]-sums[j] <= t.room; {
				end++
			}
			if ends[i] = end; price+t.Price < endingAt[end].price*(1-rounding) && t.has(used[i]+1) {
				endingAt[end] = run{j, i, price + t.Price}
			}
		}
	}
	if math.IsInf(endingAt[n].price, 1) {
		return nil
	}
	var machines []machine
	for at := n; at > 0; at = endingAt[at].from {
		machines = append(machines, machine{b.kinds[endingAt[at].kind].index, order[endingAt[at].from:at]})
	}
	return b.rentMachines(machines)
}

package cloud

import (
	"container/heap"
	"math"
	"slices"
)

// fit returns the knapsack's mix with its ranks in memory, or nil if it finds no way.
func (p *problem) fit(m *mix) *mix {
	if !slices.ContainsFunc(m.parts, func(part part) bool { return p.types[part.kind].tight }) {
		return m
	}
	var machines []machine
	rest := upTo(len(p.loads))
	for _, part := range m.parts {
		mine := rest[:min(len(rest), part.count*p.types[part.kind].slots)]
		spread := p.spread(part, p.byMemory(mine))
		if spread == nil {
			return nil
		}
		machines, rest = append(machines, spread...), rest[len(mine):]
	}
	return p.rentMachines(machines)
}

// spread gives each rank, by falling memory, to the emptiest instance that has a slot. It returns nil
// if one does not fit. There must be a slot for each rank, and a rank for each instance.
func (p *problem) spread(on part, positions []int) []machine {
	t := &p.types[on.kind]
	open := make(byBytes, on.count)
	for i := range open {
		open[i].index = i
	}
	homes := make([]int, len(positions))
	for i, position := range positions {
		in := &open[0]
		if in.bytes += p.memory[position]; in.bytes > t.room {
			return nil
		}
		if homes[i], in.ranks = in.index, in.ranks+1; in.ranks == t.slots {
			in.bytes = math.Inf(1)
		}
		heap.Fix(&open, 0)
	}
	machines := make([]machine, on.count)
	for i, home := range homes {
		machines[home] = machine{on.kind, append(machines[home].positions, positions[i])}
	}
	return machines
}

// byBytes is a heap of instances, the emptiest first. It keeps its length.
type byBytes []struct {
	bytes        float64
	ranks, index int
}

func (h byBytes) Len() int      { return len(h) }
func (h byBytes) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h byBytes) Push(any)      {}
func (h byBytes) Pop() any      { return nil }
func (h byBytes) Less(i, j int) bool {
	return h[i].bytes < h[j].bytes || h[i].bytes == h[j].bytes && h[i].ranks < h[j].ranks
}

// balance puts the ranks on given instances by position, and then trades ranks until none has too much
// memory. It returns nil if it finds no way, and its steps.
func (p *problem) balance(parts []part, deadline float64) (m *mix, spent int) {
	var bins []bin
	rest := upTo(len(p.loads))
	for _, part := range parts {
		t := &p.types[part.kind]
		first := p.firstInTime(t, deadline)
		for range part.count {
			mine := slices.Clone(rest[:min(len(rest), t.slots)])
			if len(mine) > 0 && mine[0] < first {
				return nil, len(p.loads)
			}
			bins, rest = append(bins, bin{machine{part.kind, mine}, first, t.slots, t.room - p.memoryOf(mine)}), rest[len(mine):]
		}
	}
	if len(rest) > 0 {
		return nil, len(p.loads)
	}
	for {
		fullest := &bins[0]
		for i := range bins {
			if bins[i].free < fullest.free {
				fullest = &bins[i]
			}
		}
		if fullest.free >= 0 {
			break
		}
		traded := false
		for at := range p.byMemory(fullest.positions) {
			if spent += len(p.loads) + len(bins); p.trade(fullest, at, bins) {
				traded = true
				break
			}
		}
		if !traded || spent > 32*briefSearch {
			return nil, spent
		}
	}
	var machines []machine
	for _, b := range bins {
		if len(b.positions) > 0 {
			machines = append(machines, b.machine)
		}
	}
	return p.rentMachines(machines), spent
}

// bin is a machine whose ranks are not yet settled.
type bin struct {
	machine
	first, slots int
	free         float64 // bytes; negative if it has too much
}

// trade gives one rank of a bin to another, for nothing or for a smaller rank, in the way that most evens
// out their free memory. It reports whether there was any.
func (p *problem) trade(full *bin, at int, bins []bin) bool {
	given := full.positions[at]
	var partner *bin
	taken, moved, most := 0, 0.0, 0.0 // taken is −1 for nothing
	for i := range bins {
		other := &bins[i]
		if other == full || given < other.first {
			continue
		}
		consider := func(j int, bytes float64) {
			// The sum of the squares of free memory falls by twice this.
			if gain := bytes * (other.free - full.free - bytes); gain > most {
				partner, taken, moved, most = other, j, bytes, gain
			}
		}
		if len(other.positions) < other.slots {
			consider(-1, p.memory[given])
		}
		for j, position := range other.positions {
			if position >= full.first {
				consider(j, p.memory[given]-p.memory[position])
			}
		}
	}
	switch {
	case partner == nil:
		return false
	case taken < 0:
		partner.positions, full.positions = append(partner.positions, given), slices.Delete(full.positions, at, at+1)
	default:
		full.positions[at], partner.positions[taken] = partner.positions[taken], given
	}
	full.free, partner.free = full.free+moved, partner.free-moved
	return true
}

package cloud

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// search is a branch and bound over every way to pack the ranks for a deadline. It takes the first rank
// that has no instance, and tries each type for it with each set of other ranks that leaves room for no more.
type search struct {
	*bound
	offers []offer // by rising price of weight
	order  []int   // the position with the most memory, then the others by class and by falling memory
	class  []int   // for each position, the number of types that finish it

	// small is the most memory of any rank but the first in the order, if every type holds that in each slot.
	// Otherwise it is +Inf.
	small float64

	placed []byte // 1 for each place in the order whose rank has an instance
	used   []int  // for each offer
	path   []choice
	seen   map[string]float64 // the least price at which each state was reached

	best    *mix
	ceiling float64
	steps   int // that are left
}

// choice puts a rank on a new instance of a type, or on the latest instance if the type is −1.
type choice struct{ position, kind int }

// search returns the cheapest mix under a ceiling that it finds in about so many steps, the steps that it
// took, and whether it ruled out every cheaper mix.
func (b *bound) search(ceiling float64, steps int) (m *mix, spent int, complete bool) {
	n := len(b.loads)
	s := &search{
		bound: b, offers: slices.Clone(b.kinds), order: b.byMemory(upTo(n)), class: make([]int, n),
		placed: make([]byte, n), used: make([]int, len(b.kinds)), seen: map[string]float64{}, ceiling: ceiling, steps: steps,
	}
	for _, o := range b.kinds {
		s.class[o.first]++
	}
	for j := 1; j < n; j++ {
		s.class[j] += s.class[j-1]
	}
	slices.SortStableFunc(s.order[1:], func(i, j int) int { return cmp.Compare(s.class[i], s.class[j]) })
	slices.SortStableFunc(s.offers, func(x, y offer) int { return cmp.Compare(x.pricePerWeight(b.perByte), y.pricePerWeight(b.perByte)) })
	for _, position := range s.order[1:] {
		s.small = max(s.small, b.memory[position])
	}
	if slices.ContainsFunc(b.kinds, func(o offer) bool { return o.tight && float64(o.slots)*s.small > o.room }) {
		s.small = math.Inf(1)
	}
	s.open(0, b.total)
	return s.best, steps - s.steps, s.steps > 0
}

func (s *search) promising(price float64) bool { return s.steps > 0 && price < s.ceiling*(1-rounding) }

// open adds an instance, given the price so far and the shares of the ranks that are left.
func (s *search) open(price, shares float64) {
	if !s.promising(price + shares) {
		return
	}
	lead := slices.Index(s.placed, 0)
	if lead < 0 {
		s.keep()
		return
	}
	if s.wasSeen(price) || !s.enoughAreLeft() {
		return
	}
	position := s.order[lead]
	s.steps -= len(s.offers)
	s.placed[lead] = 1
	for i := range s.offers {
		o := &s.offers[i]
		if position < o.first || s.memory[position] > o.room || !o.has(s.used[i]+1) || !s.promising(price+o.Price) {
			continue
		}
		s.used[i]++
		s.path = append(s.path, choice{position, o.index})
		s.fill(o, lead+1, space{o.slots - 1, o.room - s.memory[position], math.Inf(1)}, price+o.Price, shares-s.shares[position])
		s.path = s.path[:len(s.path)-1]
		s.used[i]--
	}
	s.placed[lead] = 0
}

// space is what is left of an instance, and the least memory of a rank that it passed over.
type space struct {
	slots        int
	room, passed float64
}

// fill adds ranks to the latest instance, from a place in the order on.
func (s *search) fill(o *offer, from int, free space, price, shares float64) {
	s.steps -= 2
	least := price + max(0, shares-o.pricePerWeight(s.perByte)*(float64(free.slots)+s.perByte*free.room))
	tried := -1
	for at := from; at < len(s.order) && free.slots > 0 && s.promising(least); at++ {
		s.steps--
		position := s.order[at]
		bytes := s.memory[position]
		alike := tried >= 0 && bytes == s.memory[tried] && s.class[position] == s.class[tried]
		if s.placed[at] == 1 || position < o.first || bytes > free.room || alike {
			continue
		}
		s.placed[at], s.path = 1, append(s.path, choice{position, -1})
		s.fill(o, at+1, space{free.slots - 1, free.room - bytes, free.passed}, price, shares-s.shares[position])
		s.placed[at], s.path = 0, s.path[:len(s.path)-1]
		if float64(free.slots)*s.small <= free.room || !o.tight && !math.IsInf(s.small, 1) {
			return // memory no longer matters, so no rank is a better choice than the heaviest
		}
		tried, free.passed = position, min(free.passed, bytes)
	}
	if free.slots == 0 || free.passed > free.room {
		s.open(price, shares)
	}
}

// wasSeen reports whether the same ranks and instances were left before, at no higher price.
func (s *search) wasSeen(price float64) bool {
	const lookUp = 30 // steps
	state := slices.Clone(s.placed)
	for i, count := range s.used {
		if count > 0 && !s.offers[i].has(len(s.placed)) {
			state = binary.AppendUvarint(binary.AppendUvarint(state, uint64(i)), uint64(count))
		}
	}
	s.steps -= lookUp + len(state) // which also bounds the bytes kept
	if earlier, seen := s.seen[string(state)]; seen && earlier <= price*(1+rounding) {
		return true
	}
	s.seen[string(state)] = price
	return false
}

// enoughAreLeft reports whether the instances still available have the slots and the memory in all.
func (s *search) enoughAreLeft() bool {
	slots, room := 0, 0.0
	for i := range s.offers {
		o := &s.offers[i]
		if o.Max == nil {
			return true
		}
		slots, room = slots+(*o.Max-s.used[i])*o.slots, room+float64(*o.Max-s.used[i])*o.room
	}
	for at, position := range s.order {
		if s.placed[at] == 0 {
			slots, room = slots-1, room-s.memory[position]
		}
	}
	return slots >= 0 && room >= 0
}

// keep makes the path the best mix.
func (s *search) keep() {
	var machines []machine
	for _, c := range s.path {
		if c.kind >= 0 {
			machines = append(machines, machine{kind: c.kind})
		}
		last := &machines[len(machines)-1]
		last.positions = append(last.positions, c.position)
	}
	s.best = s.rentMachines(machines)
	s.ceiling = s.best.price
}

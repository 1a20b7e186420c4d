package cloud

import (
	"math"
	"slices"
)

// fraction is a type of which any part of an instance can be rented. Its price, with a markup if it is
// limited, is charged to its slots and its room in some proportion. Whatever those are, no mix costs less
// than what the ranks pay when each takes the type that is cheapest for it, less the markup on all instances.
type fraction struct {
	*offer
	perSlot, perByte float64 // if either bore the whole price
	supply           float64 // the price of all its instances; 0 if they are enough for any mix
	onMemory, markup dual    // parts of the price
}

// dual is a variable that climbs by Adagrad.
type dual struct{ value, squares float64 }

func (d *dual) climb(gradient, most float64) {
	const rate = 0.2
	if gradient > 0 || gradient < 0 && d.value > 0 {
		d.squares += gradient * gradient
		d.value = max(0, min(most, d.value+rate*gradient/math.Sqrt(d.squares)))
	}
}

// fractions returns the types than which no other is as fast and as cheap in both slots and room.
func (b *bound) fractions() (types []fraction) {
	for i := range b.kinds {
		o := &b.kinds[i]
		t := fraction{offer: o, perSlot: o.Price / float64(o.slots), perByte: o.Price / max(1, o.room)}
		t.onMemory.value = b.perByte * o.room / (float64(o.slots) + b.perByte*o.room)
		if !o.has(len(b.loads)) {
			t.supply = float64(*o.Max) * o.Price
		}
		if !slices.ContainsFunc(types, t.needlessBeside) {
			types = append(slices.DeleteFunc(types, func(other fraction) bool { return other.needlessBeside(t) }), t)
		}
	}
	return types
}

func (t fraction) needlessBeside(other fraction) bool {
	return other.supply == 0 && other.first <= t.first && other.perSlot <= t.perSlot && other.perByte <= t.perByte
}

// fractional solves the linear program in which instances are rented in fractions, roughly, by climbing its
// dual. It returns a lower bound on the price, the positions that it puts on each type, and its steps.
func (b *bound) fractional() (floor float64, groups []machine, spent int) {
	const mostRounds, mostSteps = 160, 8 << 20
	types, n := b.fractions(), len(b.loads)
	rounds := max(2, min(mostRounds, mostSteps/(n*len(types))))
	pays, taken := make([]float64, n), make([]int, n)
	ranks, bytes := make([]float64, len(types)), make([]float64, len(types)) // that took each type
	votes := make([]int32, n*len(types))                                     // how often a rank took a type in the later rounds
	for round := range rounds {
		for j := range pays {
			pays[j] = math.Inf(1)
		}
		total := 0.0
		for i, t := range types {
			slot := (1 + t.markup.value) * t.perSlot * (1 - t.onMemory.value)
			perByte := (1 + t.markup.value) * t.perByte * t.onMemory.value
			for j := t.first; j < n; j++ {
				if price := slot + perByte*b.memory[j]; price < pays[j] {
					pays[j], taken[j] = price, i
				}
			}
			total, ranks[i], bytes[i] = total-t.markup.value*t.supply, 0, 0
		}
		for j, i := range taken {
			total, ranks[i], bytes[i] = total+pays[j], ranks[i]+1, bytes[i]+b.memory[j]
			if round >= rounds/2 {
				votes[j*len(types)+i]++
			}
		}
		floor = max(floor, total)
		for i := range types {
			t := &types[i]
			slots, room := ranks[i]*t.perSlot, bytes[i]*t.perByte
			if t.supply > 0 {
				t.markup.climb(slots+t.onMemory.value*(room-slots)-t.supply, math.Inf(1))
			}
			t.onMemory.climb(room-slots, 1)
		}
	}
	for i, positions := range b.apportion(votes, len(types)) {
		if positions != nil {
			groups = append(groups, machine{types[i].index, positions})
		}
	}
	return floor, groups, rounds * n * len(types)
}

// apportion gives each rank one of the types that it voted for, so that each type gets about its share of
// the ranks of every size.
func (b *bound) apportion(votes []int32, types int) [][]int {
	groups, owed := make([][]int, types), make([]int32, types)
	for _, position := range b.byMemory(upTo(len(b.loads))) {
		chosen, cast := -1, int32(0)
		for i, count := range votes[position*types:][:types] {
			owed[i], cast = owed[i]+count, cast+count
			if count > 0 && (chosen < 0 || owed[i] > owed[chosen]) {
				chosen = i
			}
		}
		groups[chosen], owed[chosen] = append(groups[chosen], position), owed[chosen]-cast
	}
	return groups
}

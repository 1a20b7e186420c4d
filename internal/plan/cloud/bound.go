package cloud

import (
	"math"
	"slices"
)

// bound is a lower bound on the hourly price for a deadline. A rank weighs 1 for its core and perByte for
// each byte, and an instance holds no more weight than its slots and room come to. So each rank pays at
// least its weight at the lowest price of weight among the types that can take it.
type bound struct {
	*problem
	kinds   []offer // by falling speed
	perByte float64
	shares  []float64 // what the rank at each position pays at least
	total   float64
}

// offer is a type that finishes some rank by the deadline.
type offer struct {
	kind
	index int
	first int // the first position that it finishes
}

func (o *offer) pricePerWeight(perByte float64) float64 {
	return o.Price / (float64(o.slots) + perByte*o.room)
}

func (p *problem) newBound(kinds []int, deadline float64) *bound {
	b := &bound{problem: p, shares: slices.Repeat([]float64{math.Inf(1)}, len(p.loads))}
	for _, i := range kinds {
		if first := p.firstInTime(&p.types[i], deadline); first < len(p.loads) {
			b.kinds = append(b.kinds, offer{p.types[i], i, first})
		}
	}
	b.perByte = b.bestPerByte()
	for i := range b.kinds {
		o := &b.kinds[i]
		price := o.pricePerWeight(b.perByte)
		for j := o.first; j < len(b.shares); j++ {
			if price < b.shares[j] && p.memory[j] <= o.room {
				b.shares[j] = price
			}
		}
	}
	for j := range b.shares {
		b.shares[j] *= 1 + b.perByte*p.memory[j]
	}
	b.raiseLargest()
	for _, share := range b.shares {
		b.total += share
	}
	return b
}

// raiseLargest makes the rank with the most memory pay for whatever of its instance the others cannot.
// That matters where one rank needs a dearer type than all the rest.
func (b *bound) raiseLargest() {
	largest := slices.Index(b.memory, slices.Max(b.memory))
	others := slices.Delete(slices.Clone(b.shares), largest, largest+1)
	slices.Sort(others)
	slices.Reverse(others)
	most, least := runningSums(others), math.Inf(1) // most is what so many others pay
	for i := range b.kinds {
		if o := &b.kinds[i]; largest >= o.first && b.memory[largest] <= o.room {
			byWeight := o.pricePerWeight(b.perByte) * (1 + b.perByte*b.memory[largest])
			least = min(least, max(byWeight, o.Price-most[min(o.slots-1, len(others))]))
		}
	}
	b.shares[largest] = least
}

// bestPerByte returns the weight of a byte that gives about the highest bound. Any weight gives a true one.
func (b *bound) bestPerByte() (best float64) {
	sums, n := runningSums(b.memory), len(b.memory)
	highest := 0.0
	try := func(perByte float64) {
		total, price := 0.0, math.Inf(1)
		for i := range b.kinds {
			from, to := b.kinds[i].first, n
			if i+1 < len(b.kinds) {
				to = b.kinds[i+1].first
			}
			price = min(price, b.kinds[i].pricePerWeight(perByte))
			total += price * (float64(to-from) + perByte*(sums[to]-sums[from]))
		}
		if total > highest {
			best, highest = perByte, total
		}
	}
	try(0)
	for power := -8; power <= 12; power++ {
		try(math.Ldexp(float64(n)/sums[n], power))
	}
	for factor := math.Sqrt2; factor > 1.001; factor = math.Sqrt(factor) {
		middle := best
		try(middle * factor)
		try(middle / factor)
	}
	return best
}

package cloud

import (
	"math"
	"slices"
)

// knapsack finds the mix with the least hourly price that meets a deadline. It takes the types by
// falling speed, and keeps the least price of covering each number of the heaviest ranks. An
// instance may start at any position whose rank it finishes in time. Of memory it knows only each
// type's slots, so with a tight type its price is a lower bound, and its mix may not hold the ranks.
type knapsack struct {
	*problem
	useful []int     // the types that no other makes needless
	first  []int     // for each of them that can take part, the first position that it may start at
	price  []float64 // price[j] covers the first j positions
	floor  []float64 // floor[j] would cover the others if cores were sold singly and without limit
	reach  int       // the greatest j with a price
	steps  []step
	taken  []uint64 // for each step, a bit for each j whose price it lowered
	// lastExcess is the share by which the latest optimum exceeded its floor.
	lastExcess float64
}

// step is the offer of a bundle of instances, once or any number of times.
type step struct {
	part
	first     int // position
	unlimited bool
}

func newKnapsack(p *problem, kinds []int) *knapsack {
	k := &knapsack{problem: p, price: make([]float64, len(p.loads)+1), floor: make([]float64, len(p.loads)+1)}
	for _, i := range kinds {
		// An earlier type is at least as fast, but only one without a limit can always stand in.
		t := &p.types[i]
		replaces := func(j int) bool {
			other := &p.types[j]
			return other.has(other.instancesFor(len(p.loads))) && float64(other.instancesFor(t.slots))*other.Price <= t.Price
		}
		if !slices.ContainsFunc(k.useful, replaces) {
			k.useful = append(k.useful, i)
		}
	}
	return k
}

// cheapest returns nil if no mix meets the deadline.
func (k *knapsack) cheapest(deadline float64) *mix {
	if !k.prepare(deadline) {
		return nil
	}
	// A low ceiling leaves little to fill in, and whatever is found under it is the optimum.
	// Neighbouring deadlines have optima about equally far above their floors.
	for excess := 1e-4 + 1.25*k.lastExcess; ; excess *= 3 {
		if k.fill(k.floor[0] * (1 + excess)) {
			m := k.trace()
			k.lastExcess = max(0, m.price/k.floor[0]-1)
			return m
		}
	}
}

// prepare sets first and floor for a deadline, and reports whether any mix meets it.
func (k *knapsack) prepare(deadline float64) bool {
	n, covered := len(k.loads), 0
	for j := range n {
		k.floor[j] = math.Inf(1)
	}
	k.first = k.first[:0]
	for _, i := range k.useful {
		t := &k.types[i]
		first := k.firstInTime(t, deadline)
		if first == n || first > covered {
			break // and slower types start later still
		}
		k.first, k.floor[first] = append(k.first, first), min(k.floor[first], t.Price/float64(t.slots))
		if t.has(t.instancesFor(n - covered)) {
			covered = n
		} else {
			covered += *t.Max * t.slots
		}
	}
	for j := 1; j < n; j++ {
		k.floor[j] = min(k.floor[j], k.floor[j-1])
	}
	for j := n - 1; j >= 0; j-- {
		k.floor[j] += k.floor[j+1]
	}
	return covered == n
}

// fill finds the prices that may lead to a mix under the ceiling, and reports whether one does.
func (k *knapsack) fill(ceiling float64) bool {
	n := len(k.loads)
	for j := 1; j <= n; j++ {
		k.price[j] = math.Inf(1)
	}
	k.steps, k.taken, k.reach = k.steps[:0], k.taken[:0], 0
	for i, first := range k.first {
		kind := k.useful[i]
		t := &k.types[kind]
		if t.has(t.instancesFor(n - first)) {
			k.offer(step{part{kind, 1}, first, true}, ceiling)
			continue
		}
		// Bundles of 1, 2, 4, … and the rest add up to every count within the limit.
		for count, left := 1, *t.Max; left > 0; count *= 2 {
			count = min(count, left)
			if !k.offer(step{part{kind, count}, first, false}, ceiling) {
				break // what lowers no price once lowers none twice
			}
			left -= count
		}
	}
	return k.reach == n
}

func (k *knapsack) wordsPerStep() int { return len(k.loads)/64 + 1 }

// offer lowers the prices that a step can, and reports whether there were any.
func (k *knapsack) offer(s step, ceiling float64) (lowered bool) {
	n, price, floor := len(k.loads), k.price, k.floor
	cores, cost := s.count*k.types[s.kind].slots, float64(s.count)*k.types[s.kind].Price
	// A bundle replaces the most of the floor at its first position.
	if s.first > k.reach || floor[0]-floor[s.first]+cost+floor[min(n, s.first+cores)] > ceiling {
		return false
	}
	at, reach := len(k.taken), k.reach
	k.taken = append(k.taken, make([]uint64, k.wordsPerStep())...)
	taken := k.taken[at:]
	// Going up builds on this step's own prices, and going down only on earlier ones.
	j, stride := min(n, reach+cores), -1
	if s.unlimited {
		j, stride = s.first+1, 1
	}
	for ; j > s.first && j <= n && j-cores <= reach; j += stride {
		if offered := price[max(j-cores, s.first)] + cost; offered < price[j] && offered+floor[j] <= ceiling {
			price[j], reach, lowered = offered, max(reach, j), true
			taken[j>>6] |= 1 << (j & 63)
		}
	}
	if lowered {
		k.steps, k.reach = append(k.steps, s), reach
	} else {
		k.taken = k.taken[:at]
	}
	return lowered
}

// trace follows the steps back from the price of covering every rank.
func (k *knapsack) trace() *mix {
	var bought []part
	j := len(k.loads)
	for i, s := range slices.Backward(k.steps) {
		for taken := k.taken[i*k.wordsPerStep():]; taken[j>>6]>>(j&63)&1 != 0; {
			if len(bought) == 0 || bought[len(bought)-1].kind != s.kind {
				bought = append(bought, part{s.kind, 0})
			}
			bought[len(bought)-1].count += s.count
			j = max(j-s.count*k.types[s.kind].slots, s.first)
			if !s.unlimited {
				break
			}
		}
	}
	// An instance whose price is lost in rounding may have been bought for no rank.
	var parts []part
	left := len(k.loads)
	for _, b := range slices.Backward(bought) {
		if t := &k.types[b.kind]; left > 0 {
			parts = append(parts, part{b.kind, min(b.count, t.instancesFor(left))})
			left -= b.count * t.slots
		}
	}
	return k.rent(parts...)
}

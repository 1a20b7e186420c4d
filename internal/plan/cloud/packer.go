package cloud

import (
	"cmp"
	"math"
	"slices"
)

// packer finds a cheap mix of one architecture that meets a deadline and holds the ranks in its memory.
// If no type is tight, that is the knapsack's. Otherwise it is bin packing, so the packer also says how
// much cheaper a mix could be.
type packer struct {
	*problem
	relaxed *knapsack
	kinds   []int // the types that no other makes needless, by falling speed
	spent   int   // steps of work on packing
}

// Effort is counted in steps of some nanoseconds, not in time, so that a plan is the same on any machine.
const (
	briefSearch = 1 << 19 // for one deadline
	// With more ranks than these, a brief and a long search get nowhere, and are only for finding any mix at all.
	brieflySearched = 64
	longSearched    = 256
)

// newPackers returns one for each architecture.
func newPackers(p *problem) (packers []*packer) {
	byArch := map[string]*packer{}
	for i := range p.types {
		t := &p.types[i]
		if t.slots == 0 || !t.has(1) {
			continue
		}
		if byArch[t.Arch] == nil {
			byArch[t.Arch] = &packer{problem: p}
			packers = append(packers, byArch[t.Arch])
		}
		byArch[t.Arch].kinds = append(byArch[t.Arch].kinds, i)
	}
	for _, k := range packers {
		all := k.kinds
		k.relaxed = newKnapsack(p, all)
		if k.kinds = k.relaxed.useful; !slices.ContainsFunc(k.kinds, func(i int) bool { return p.types[i].tight }) {
			continue
		}
		k.kinds = nil
		for _, i := range all {
			if !slices.ContainsFunc(k.kinds, func(j int) bool { return p.replaces(&p.types[j], &p.types[i]) }) {
				k.kinds = append(k.kinds, i)
			}
		}
	}
	return packers
}

// replaces reports whether instances of a type that is at least as fast can always stand in for another.
func (p *problem) replaces(t, other *kind) bool {
	if !t.has(len(p.loads)) {
		return false
	}
	if !t.tight {
		return float64(t.instancesFor(other.slots))*t.Price <= other.Price
	}
	return t.slots >= other.slots && t.room >= other.room && t.Price <= other.Price
}

// cheapest returns the cheapest mix that it finds, or nil, and a price that no mix is under. It does not
// try hard for a mix whose price would reach the ceiling.
func (k *packer) cheapest(deadline, ceiling float64) (m *mix, floor float64) {
	relaxed := k.relaxed.cheapest(deadline)
	if relaxed == nil {
		return nil, math.Inf(1)
	}
	if m := k.fit(relaxed); m != nil {
		return m, m.price
	}
	b := k.newBound(k.kinds, deadline)
	work := len(k.loads) * len(b.kinds)
	k.spent += work
	if floor = max(relaxed.price, b.total); floor >= ceiling {
		return nil, floor
	}
	least, groups, spent := b.fractional()
	floor, k.spent = max(floor, least), k.spent+spent
	every := b.everyInstance()
	if every != nil && floor > k.priceOfParts(every)*(1+1e3*rounding) {
		floor = math.Inf(1)
	}
	if floor >= ceiling {
		return nil, floor
	}
	open := func() bool { return priceOf(m) > floor*(1+rounding) }
	cut := func(groups []machine, arrange func([]int) []int) {
		if !open() {
			return
		}
		var order []int
		for _, group := range groups {
			order = append(order, arrange(group.positions)...)
		}
		m, k.spent = cheaper(m, b.cut(order)), k.spent+2*work
	}
	cut([]machine{{positions: upTo(len(k.loads))}}, slices.Clone)
	cut(groups, k.evenly)
	cut(k.classes(cmp.Or(m, relaxed), deadline), k.evenly)
	cut(k.classes(cmp.Or(m, relaxed), deadline), k.byMemory)
	for _, parts := range [][]part{relaxed.parts, k.roundedUp(groups), every} {
		if price := k.priceOfParts(parts); open() && price >= floor*(1-rounding) && price < priceOf(m) {
			found, spent := k.balance(parts, deadline)
			m, k.spent = cheaper(m, found), k.spent+spent
		}
	}
	if open() && (m == nil || len(k.loads) <= brieflySearched) {
		found, spent, complete := b.search(priceOf(m), briefSearch)
		if m, k.spent = cheaper(m, found), k.spent+spent; complete {
			floor = priceOf(m)
		}
	}
	if !open() {
		floor = priceOf(m)
	}
	return m, floor
}

// roundedUp returns whole instances for groups of ranks, as far as there are any.
func (p *problem) roundedUp(groups []machine) (parts []part) {
	for _, group := range groups {
		t := &p.types[group.kind]
		count := max(t.instancesFor(len(group.positions)), int(math.Ceil(p.memoryOf(group.positions)/max(1, t.room))))
		if !t.has(count) {
			count = *t.Max
		}
		parts = append(parts, part{group.kind, count})
	}
	return parts
}

// everyInstance returns all that is on offer, or nil if some type has an instance for every rank.
func (b *bound) everyInstance() (parts []part) {
	for _, o := range b.kinds {
		if o.has(len(b.loads)) {
			return nil
		}
		parts = append(parts, part{o.index, *o.Max})
	}
	return parts
}

func (p *problem) priceOfParts(parts []part) (price float64) {
	for _, part := range parts {
		price += float64(part.count) * p.types[part.kind].Price
	}
	return price
}

package cloud

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

// problem has the ranks by falling load and the types by falling speed. Whatever the instances,
// no placement is faster than filling them in these two orders.
type problem struct {
	ranks  []int     // the rank at each position
	loads  []float64 // the load at each position
	memory []float64 // the bytes at each position; zeros if they are not known
	types  []kind
}

// kind is a type, and what it can hold of the job.
type kind struct {
	Type
	slots int     // the most ranks that an instance holds: its cores, or fewer for want of memory
	room  float64 // bytes; no more than its slots could need
	tight bool    // some ranks that its slots would take need more than its room
}

func newProblem(job Job, types []Type) *problem {
	p := &problem{ranks: upTo(len(job.Loads)), memory: make([]float64, len(job.Loads))}
	slices.SortStableFunc(p.ranks, func(a, b int) int { return cmp.Compare(job.Loads[b], job.Loads[a]) })
	for position, rank := range p.ranks {
		p.loads = append(p.loads, job.Loads[rank])
		if job.Memory != nil {
			p.memory[position] = job.Memory[rank]
		}
	}
	n := len(p.ranks)
	least := runningSums(slices.Sorted(slices.Values(p.memory))) // of so many ranks
	for _, t := range types {
		k := kind{Type: t, slots: t.Cores, room: cmp.Or(t.Memory, math.Inf(1))}
		if fitting := sort.Search(n, func(i int) bool { return least[i+1] > k.room }); fitting < n {
			k.slots = min(k.slots, fitting)
		}
		most := least[n] - least[n-min(n, k.slots)]
		k.room, k.tight = min(k.room, most), most > k.room
		p.types = append(p.types, k)
	}
	slices.SortStableFunc(p.types, func(a, b kind) int { return cmp.Compare(b.Speed, a.Speed) })
	return p
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// runningSums returns the sum of the first 0, 1, … of the values.
func runningSums(values []float64) []float64 {
	sums := make([]float64, len(values)+1)
	for i, x := range values {
		sums[i+1] = sums[i] + x
	}
	return sums
}

func (p *problem) memoryOf(positions []int) (bytes float64) {
	for _, position := range positions {
		bytes += p.memory[position]
	}
	return bytes
}

// firstInTime returns the first position whose rank a type finishes by a deadline.
func (p *problem) firstInTime(t *kind, deadline float64) int {
	return sort.Search(len(p.loads), func(i int) bool { return p.loads[i]/t.Speed <= deadline })
}

func (t *kind) instancesFor(ranks int) int { return (ranks + t.slots - 1) / t.slots }

func (t *kind) has(instances int) bool { return t.Max == nil || instances <= *t.Max }

// part is so many instances of the type with this index.
type part struct{ kind, count int }

// machine is an instance of the type with this index, and the positions of its ranks.
type machine struct {
	kind      int
	positions []int
}

type mix struct {
	parts       []part    // by falling speed
	machines    []machine // in the same order; nil if the ranks fill the parts' slots by position
	time, price float64
}

// rent returns the mix whose slots the ranks fill by position, or nil if a type has too few instances.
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
		position += part.count * t.slots
	}
	return m
}

// rentMachines returns the mix of these machines, or nil if there are none or a type has too few.
func (p *problem) rentMachines(machines []machine) *mix {
	if machines == nil {
		return nil
	}
	slices.SortStableFunc(machines, func(a, b machine) int { return cmp.Compare(a.kind, b.kind) })
	m := &mix{machines: machines}
	for i, in := range machines {
		if i == 0 || in.kind != machines[i-1].kind {
			m.parts = append(m.parts, part{in.kind, 0})
		}
		m.parts[len(m.parts)-1].count++
		m.time = max(m.time, p.loads[slices.Min(in.positions)]/p.types[in.kind].Speed)
	}
	for _, part := range m.parts {
		if !p.types[part.kind].has(part.count) {
			return nil
		}
		m.price += float64(part.count) * p.types[part.kind].Price
	}
	return m
}

// priceOf is +Inf for no mix.
func priceOf(m *mix) float64 {
	if m == nil {
		return math.Inf(1)
	}
	return m.price
}

// cheaper returns a, unless b has the lower price. Either may be nil.
func cheaper(a, b *mix) *mix {
	if priceOf(b) < priceOf(a)*(1-rounding) {
		return b
	}
	return a
}

func (p *problem) describe(m *mix, goal Goal) *Mix {
	if m == nil {
		return nil
	}
	instances := map[string]int{}
	for _, part := range m.parts {
		instances[p.types[part.kind].Name] = part.count
	}
	return &Mix{
		Instances: instances, Arch: p.types[m.parts[0].kind].Arch, Time: m.time, PricePerHour: m.price,
		Cost: Cost.of(m.time, m.price), CostDelay: CostDelay.of(m.time, m.price), MeetsLimits: goal.prefers(m, nil),
	}
}

// place gives each instance its ranks.
func (p *problem) place(m *mix) (instances []Instance) {
	rest, packed := upTo(len(p.ranks)), m.machines
	for _, part := range m.parts {
		t := &p.types[part.kind]
		var machines []machine
		if m.machines != nil {
			machines, packed = packed[:part.count], packed[part.count:]
		} else {
			mine := rest[:min(len(rest), part.count*t.slots)]
			machines, rest = machinesOf(part.kind, mine, t.slots), rest[len(mine):]
		}
		for _, mine := range p.byNeighbours(machines) {
			in := Instance{Host: placeholder(t.Name, len(instances)+1), Type: t.Name, Cores: t.Cores, Memory: p.memoryOf(mine.positions)}
			for _, position := range mine.positions {
				in.Ranks, in.Time = append(in.Ranks, p.ranks[position]), max(in.Time, p.loads[position]/t.Speed)
			}
			slices.Sort(in.Ranks)
			instances = append(instances, in)
		}
	}
	return instances
}

func machinesOf(kind int, positions []int, each int) (machines []machine) {
	for mine := range slices.Chunk(positions, each) {
		machines = append(machines, machine{kind, mine})
	}
	return machines
}

// byNeighbours regroups the ranks on machines of one type, which changes no time, so that those with
// neighbouring numbers, which tend to talk most, share one. It changes nothing if that takes more machines.
func (p *problem) byNeighbours(machines []machine) []machine {
	var positions []int
	for _, in := range machines {
		positions = append(positions, in.positions...)
	}
	slices.SortFunc(positions, func(a, b int) int { return cmp.Compare(p.ranks[a], p.ranks[b]) })
	if regrouped := p.fillInOrder(machines[0].kind, positions); len(regrouped) == len(machines) {
		return regrouped
	}
	return machines
}

// fillInOrder fills one machine after another. It stops before a rank that is too large for the type.
func (p *problem) fillInOrder(kind int, positions []int) (machines []machine) {
	t := &p.types[kind]
	for {
		taken := 0
		for room := t.room; taken < min(t.slots, len(positions)) && p.memory[positions[taken]] <= room; taken++ {
			room -= p.memory[positions[taken]]
		}
		if taken == 0 {
			return machines
		}
		machines, positions = append(machines, machine{kind, positions[:taken]}), positions[taken:]
	}
}

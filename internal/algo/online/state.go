package online

import (
	"math"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Features returns how many features have state.
func (l *Learner) Features() int { return l.table.count }

// Score returns a row's score by the named features, and learns nothing.
func (l *Learner) Score(r *Rows, row int) float64 {
	score, from := l.Intercept.Weight, int(r.Starts[row])
	counted := make([]*slot, 0, 64) // their variances are negated meanwhile
	for i, fingerprint := range r.Prints[from:r.Starts[row+1]] {
		s := &l.table.slots[l.table.find(fingerprint)]
		if Print(s.key) != fingerprint || s.variance < 0 {
			continue
		}
		score += float64(s.weight * kernel.Values[float32](r.Values).At(from+i))
		if fingerprint&adds == 0 {
			s.variance, counted = -s.variance, append(counted, s)
		}
	}
	for _, s := range counted {
		s.variance = -s.variance
	}
	return score
}

// IsFull reports whether so many more features would take the table beyond its memory.
func (l *Learner) IsFull(more int) bool { return l.table.count+more > capacityOf(l.table.maxHomes) }

// usefulness is the square of a weight in its own deviations, as bits that sort alike. It is about what
// the loss so far would be higher without the feature.
func usefulness(s slot) uint32 { return math.Float32bits(s.weight*(s.weight/s.variance)) &^ (1 << 31) }

// Evict removes about the least useful eighth of the features, and returns how many.
func (l *Learner) Evict() int {
	const dropped = 15 // bits
	counts := make([]int, 1<<(31-dropped))
	for _, s := range l.table.slots {
		if s.key != 0 {
			counts[usefulness(s)>>dropped]++
		}
	}
	before, wanted, edge := l.table.count, (l.table.count+7)/8, uint32(0)
	for ; wanted > counts[edge]; edge++ {
		wanted -= counts[edge]
	}
	share := uint64(wanted<<16/max(1, counts[edge])) + 1 // of those at the edge, chosen by their prints
	l.table.keep(func(s slot) bool {
		level := usefulness(s) >> dropped
		return level > edge || level == edge && s.key>>8&0xffff >= share
	})
	return before - l.table.count
}

// Size returns the bytes of the table.
func (l *Learner) Size() int64 { return SlotSize * int64(len(l.table.slots)) }

// Drain takes the features' state out of the learner, in an order that does not depend on the size of the table.
func (l *Learner) Drain() []byte { return kernel.View[byte](l.table.drain()) }

// Reserve makes room for so many more features.
func (l *Learner) Reserve(features int) { l.table.reserve(features + 1) }

// Restore adds a part of what Drain returned, for which Reserve has made room. It reports whether the block is valid.
func (l *Learner) Restore(block []byte) bool {
	slots := kernel.View[slot](block)
	if len(block)%SlotSize != 0 || l.table.count+len(slots) > capacityOf(l.table.homes) {
		return false
	}
	for _, s := range slots {
		i := l.table.find(Print(s.key | named))
		finite := s.variance > 0 && s.variance <= math.MaxFloat32 && math.Abs(float64(s.weight)) <= math.MaxFloat32
		if !finite || s.key&named == 0 || l.table.slots[i].key != 0 {
			return false
		}
		l.table.put(i, s)
		l.table.count++
	}
	return true
}

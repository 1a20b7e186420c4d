// Package online fits a linear model in one pass. It keeps a mean and a variance for each weight, and takes
// each row as an extended Kalman filter with a diagonal covariance would. A weight's step thus shrinks with
// what rows have told of it, and no row moves its own score past its label, whatever its scale or weight.
//
// Every product that feeds an addition is wrapped in a conversion, so results are the same on any processor.
package online

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// Settings shape the learning. Labels and scores are in the loss's units.
type Settings struct {
	Loss loss.Loss `json:"loss"`
	// Prior is the greatest variance of what a new feature adds to a score, and Floor the least that this falls to.
	// A floor lets weights follow data that changes.
	Prior float32 `json:"prior"`
	Floor float32 `json:"floor"`
	// MinCount is the number of rows from which a feature is named.
	MinCount int `json:"min_count"`
}

// Intercept is the weight of the feature that every row has. Without variance it stays as it is.
type Intercept struct {
	Weight   float64 `json:"weight"`
	Variance float64 `json:"variance"`
}

// Values must be of a size within these bounds, so that their weights' variances fit a float32.
const (
	MinValue = 1e-15
	MaxValue = 1e15
)

// Rows is a run of rows, whose entries lie end to end.
type Rows struct {
	Prints  []Print
	Values  []float32 // by entry; empty if all are 1
	Starts  []uint32  // the first entry of each row, and the end
	Labels  []float64 // 0 or 1 for two classes
	Weights []float64
}

// Learner is a model in training.
type Learner struct {
	Settings
	Intercept Intercept
	// Share returns how much of Prior an entry's new feature gets.
	Share func(entry uint32) float32
	// Unnamed collects the entries whose feature has not been in MinCount rows before, and Named those of them
	// with which it is. The caller empties both.
	Unnamed, Named []uint32

	table  table
	held   []int     // the slots of the row at hand
	values []float32 // and their values
	ones   []float32

	merged, kept []float32 // the values and variances of a row with repeats
}

// New returns a learner without features, whose table is to stay within so many bytes.
func New(s Settings, intercept Intercept, memory int64) *Learner {
	l := &Learner{Settings: s, Intercept: intercept, table: table{maxHomes: uint64(memory / SlotSize)}}
	l.Share = func(uint32) float32 { return 1 }
	l.table.reserve(1)
	return l
}

// Learn returns a row's score, and then learns from it.
func (l *Learner) Learn(r *Rows, row int) float64 {
	from, to := r.Starts[row], r.Starts[row+1]
	l.table.reserve(int(to - from))
	sum, spread := l.gather(r, from, to)
	score, variance := l.Intercept.Weight+float64(sum), l.Intercept.Variance+float64(spread)
	slope, curvature := derivatives(l.Loss, score, variance, r.Labels[row], r.Weights[row])
	damping := 1 / (1 + float64(curvature*variance))
	step, gain := float64(slope*damping), min(float64(curvature*damping), 0.999/variance)
	// The row after next is fetched while the step is still being computed.
	ahead := r.Prints[r.Starts[min(row+2, len(r.Starts)-1)]:r.Starts[min(row+3, len(r.Starts)-1)]]
	kernel.PrefetchHomes(kernel.View[[2]uint64](l.table.slots[:l.table.homes]), kernel.View[uint64](ahead))
	l.update(float32(step), float32(gain))
	v := l.Intercept.Variance
	l.Intercept.Weight -= float64(step * v)
	l.Intercept.Variance -= float64(gain * v * (v - min(v, float64(l.Floor))))
	return score
}

// gather holds a row's slots, and returns what they add to its score and to the variance of that. It
// negates their variances, which tells a feature's second entry from its first.
func (l *Learner) gather(r *Rows, from, to uint32) (sum, spread float32) {
	prints := r.Prints[from:to]
	if len(prints) > cap(l.held) {
		l.held, l.ones = make([]int, 2*len(prints)), slices.Repeat([]float32{1}, 2*len(prints))
	}
	held, values := l.held[:len(prints)], l.ones[:len(prints)]
	if len(r.Values) > 0 {
		values = r.Values[from:to][:len(prints)]
	}
	l.held, l.values = held, values
	limit, repeats := math.Float32bits(2*l.Prior), false
	l.table.guess(held, prints)
	for i := 0; i < len(prints); i++ {
		for slots := l.table.slots; i < len(prints); i++ { // no call, so that all stays in registers
			s, x := &slots[held[i]], values[i]
			own := float32(s.variance * x * x)
			if Print(s.key) != prints[i] || math.Float32bits(own) > limit {
				break
			}
			s.variance = -s.variance
			sum, spread = sum+float32(s.weight*x), spread+own
		}
		if i == len(prints) {
			break
		}
		held[i] = l.locate(prints[i], values[i], from+uint32(i))
		if s := &l.table.slots[held[i]]; s.variance < 0 {
			repeats = true
		} else {
			l.bound(s, values[i])
			sum, spread = sum+float32(s.weight*values[i]), spread+float32(s.variance*values[i]*values[i])
			s.variance = -s.variance
		}
	}
	if repeats {
		return l.mergeRepeats()
	}
	return sum, spread
}

// locate returns the slot of an entry's feature, which it adds or counts if need be.
func (l *Learner) locate(fingerprint Print, x float32, entry uint32) int {
	i := l.table.find(fingerprint)
	if l.table.slots[i].key == 0 {
		l.table.put(i, slot{key: uint64(fingerprint) &^ named, variance: l.Share(entry) * l.Prior / (x * x)})
		l.table.count++
	}
	if s := &l.table.slots[i]; Print(s.key) != fingerprint && s.variance > 0 {
		l.Unnamed = append(l.Unnamed, entry)
		if s.key++; int(s.key&named) >= l.MinCount {
			s.key, l.Named = uint64(fingerprint), append(l.Named, entry)
		}
	}
	return i
}

// bound shrinks a weight that was learned from far smaller values than x, as if its prior had suited x.
func (l *Learner) bound(s *slot, x float32) {
	const assumedShare = 1.0 / 8 // of a new feature's variance
	if s.variance == assumed {
		s.variance = assumedShare * l.Prior / (x * x)
	}
	if float32(s.variance*x*x) > 2*l.Prior {
		variance := l.Prior / (x * x)
		s.weight, s.variance = s.weight*(variance/s.variance), variance
	}
}

// mergeRepeats leaves one entry for each feature of the held row, and returns what gather does.
func (l *Learner) mergeRepeats() (sum, spread float32) {
	l.merged = append(l.merged[:0], l.values...)
	slots, kept, values := l.table.slots, l.kept[:0], l.merged
	for i, at := range l.held {
		s := &slots[at]
		if s.variance < 0 { // until the next loop, it has the feature's place in the row
			place := len(kept)
			l.held[place], values[place], kept = at, values[i], append(kept, -s.variance)
			s.variance = math.Float32frombits(uint32(place))
		} else if j := math.Float32bits(s.variance); s.key&adds != 0 {
			values[j] = max(-MaxValue, min(values[j]+values[i], MaxValue))
		}
	}
	l.held, l.kept, l.values = l.held[:len(kept)], kept, values
	for i, at := range l.held {
		s, x := &slots[at], values[i]
		s.variance = kept[i]
		l.bound(s, x)
		sum, spread = sum+float32(s.weight*x), spread+float32(s.variance*x*x)
		s.variance = -s.variance
	}
	return sum, spread
}

func (l *Learner) update(step, gain float32) {
	slots, values, kept := l.table.slots, l.values[:len(l.held)], 1+float32(gain*l.Floor)
	for i, at := range l.held {
		s := &slots[at]
		reach := float32(s.variance * values[i]) // negated, as the variance is
		s.weight += float32(step * reach)
		s.variance *= -kept - float32(gain*reach*values[i])
	}
}

// Feature returns a feature's weight, the variance of that, and whether it is named.
func (l *Learner) Feature(fingerprint Print) (weight, variance float32, isNamed bool) {
	s := l.table.slots[l.table.find(fingerprint)]
	return s.weight, s.variance, Print(s.key) == fingerprint
}

// Weights sets the weights of named features.
func (l *Learner) Weights(dst []float64, prints []Print) {
	const ahead = 64
	for from := 0; from < len(prints); from += ahead {
		some := prints[from:min(from+ahead, len(prints))]
		kernel.PrefetchHomes(kernel.View[[2]uint64](l.table.slots[:l.table.homes]), kernel.View[uint64](some))
		for i, fingerprint := range some {
			dst[from+i] = float64(l.table.slots[l.table.find(fingerprint)].weight)
		}
	}
}

// assumed is the variance of a weight from elsewhere, until a row shows the scale of its feature.
const assumed = math.MaxFloat32

// Assume adds a named feature that has a weight from elsewhere.
func (l *Learner) Assume(fingerprint Print, weight float32) {
	l.table.reserve(1)
	if i := l.table.find(fingerprint); l.table.slots[i].key == 0 {
		l.table.put(i, slot{uint64(fingerprint), weight, assumed})
		l.table.count++
	}
}

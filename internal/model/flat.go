package model

import (
	"math"
	"slices"
	"strings"
)

// flatScorer scores the usual row of Go values: for a linear model of numbers and categories, a
// flat map with most of its columns. Asking the map for each name is faster than ranging over it,
// whose random order defeats the branch predictor. The names are those that earlier rows had.
type flatScorer struct {
	names   []string // by column
	ignored []string // of other keys
	values  []any    // by column
}

// gather fills values, and reports whether the row has no key beyond those expected.
func (f *flatScorer) gather(row map[string]any) bool {
	found := 0
	for i, name := range f.names {
		value, ok := row[name]
		if f.values[i] = value; ok {
			found++
		}
	}
	if found == 0 {
		return false
	}
	for i := 0; i < len(f.ignored) && found < len(row); i++ {
		if _, ok := row[f.ignored[i]]; ok {
			found++
		}
	}
	return found == len(row)
}

// learn expects the keys of a row from now on.
func (s *Scorer) learn(row map[string]any) {
	const mostIgnored = 64
	f := s.flat
	if len(f.ignored) == mostIgnored {
		f.ignored = f.ignored[:0]
	}
	for name := range row {
		if n := s.meaning(name); n.placed && f.names[n.place.column] != name {
			f.names[n.place.column] = strings.Clone(name)
		} else if !n.read && len(f.ignored) < mostIgnored && !slices.Contains(f.ignored, name) {
			f.ignored = append(f.ignored, strings.Clone(name))
		}
	}
}

// scoreFlat sets the scores, unless the row must go the general way.
func (s *Scorer) scoreFlat(row map[string]any) bool {
	f, m := s.flat, s.model
	if f == nil || 4*len(row) < len(f.names) || len(row) > 2*len(f.names)+8 {
		return false
	}
	if !f.gather(row) {
		s.learn(row)
		return false
	}
	features, amounts, ok := s.row.EncodeScalars(f.values)
	if !ok {
		return false
	}
	s.scores = append(s.scores[:0], m.Intercepts...)
	if len(s.scores) == 1 && amounts == nil {
		sum, weights := s.scores[0], m.Weights
		for _, j := range features {
			sum += weightOrNothing(weights, j)
		}
		s.scores[0] = sum
	} else {
		for i, j := range features {
			if amounts == nil {
				addFeature(s.scores, m.Weights, j, 1)
			} else {
				addFeature(s.scores, m.Weights, j, amounts[i])
			}
		}
	}
	s.flatFeatures, s.flatAmounts = features, amounts
	return true
}

// weightOrNothing returns −0, which changes no sum, for a negative feature. It has no branch to mispredict.
func weightOrNothing(weights []float64, feature int32) float64 {
	none := uint64(feature >> 31)
	return math.Float64frombits(math.Float64bits(weights[uint64(feature)&^none])&^none | none<<63)
}

// addFeature adds a feature, unless it is negative, to a row's scores.
func addFeature(scores, weights []float64, feature int32, amount float64) {
	if feature >= 0 {
		for k, w := range weights[int(feature)*len(scores):][:len(scores)] {
			scores[k] += float64(w * amount)
		}
	}
}

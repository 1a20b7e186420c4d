package model

import (
	"math"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/feature"
)

// flatScorer scores the usual row of Go values: for a linear model or trees of numbers and categories, a
// flat map with most of its columns. It expects the keys that earlier rows had.
type flatScorer struct {
	*feature.Flat          // nil if the model does not suit
	ignored       []string // the keys that are no columns
}

// ignores reports whether so many of a row's keys are known to be no columns.
func (f *flatScorer) ignores(row map[string]any, keys int) bool {
	for i := 0; i < len(f.ignored) && keys > 0; i++ {
		if _, ok := row[f.ignored[i]]; ok {
			keys--
		}
	}
	return keys == 0
}

// learn expects the keys of a row from now on.
func (s *Scorer) learn(row map[string]any) {
	const maxIgnored = 64
	f := &s.flat
	if len(f.ignored) == maxIgnored {
		f.ignored = f.ignored[:0]
	}
	for name := range row {
		if n := s.nameInfo(name); n.placed {
			f.Expect(n.place.column, name)
		} else if !n.read && len(f.ignored) < maxIgnored && !slices.Contains(f.ignored, name) {
			f.ignored = append(f.ignored, strings.Clone(name))
		}
	}
}

// scoreFlat sets the scores, unless the row must go the general way.
func (s *Scorer) scoreFlat(row map[string]any) bool {
	f := &s.flat
	if columns := len(s.model.Pipeline.Columns); f.Flat == nil || 4*len(row) < columns || len(row) > 2*columns+8 {
		return false
	}
	present, ok := f.Encode(row)
	if !ok {
		return false
	}
	if present == 0 || !f.ignores(row, len(row)-present) {
		s.learn(row)
		return false
	}
	features, values := f.Features()
	if trees, ok := s.predictor.(*treeScorer); ok {
		s.inBlock, s.scores = -1, trees.scoreFlat(s.scores[:0], features)
		return true
	}
	s.scores = s.linear.scoreFlat(s.scores, features, values)
	return true
}

// scoreFlat overwrites dst with the scores of what a feature.Flat gives. The weights must be dense.
func (m *Linear) scoreFlat(dst []float64, features []int32, values []float64) []float64 {
	if len(m.Intercepts) == 1 && values == nil {
		sum, weights := m.Intercepts[0], m.Weights
		for _, j := range features {
			sum += weightOrZero(weights, j)
		}
		return append(dst[:0], sum)
	}
	scores, value := dst[:0], 1.0
	scores = append(scores, m.Intercepts...)
	for i, j := range features {
		if values != nil {
			value = values[i]
		}
		addFeature(scores, m.Weights, j, value)
	}
	return scores
}

// weightOrZero returns −0, which changes no sum, for a negative feature. It has no branch to mispredict.
func weightOrZero(weights []float64, j int32) float64 {
	none := uint64(j >> 31)
	return math.Float64frombits(math.Float64bits(weights[uint64(j)&^none])&^none | none<<63)
}

// addFeature adds a feature, unless it is negative, to a row's scores.
func addFeature(scores, weights []float64, j int32, value float64) {
	if j >= 0 {
		for k, w := range weights[int(j)*len(scores):][:len(scores)] {
			scores[k] += float64(w * value)
		}
	}
}

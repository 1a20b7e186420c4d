package drift

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/feature"
)

// shape is what a profile takes from a column.
type shape uint8

const (
	scalar shape = iota // a number, a date or a category; the first two may be words instead
	vector              // the mean of its numbers
	image               // the sum of its numbers
	bag                 // words, listed categories or sparse features, and how many there are
)

func shapeOf(c *feature.Column) shape {
	switch {
	case c.Shape != nil:
		return image
	case c.Many && (c.Kind == feature.Numeric || c.Kind == feature.Date):
		return vector
	case c.Many || c.Kind == feature.Text || c.Kind == feature.Sparse:
		return bag
	}
	return scalar
}

// source says how to read one column.
type source struct {
	*feature.Column
	shape shape
	term  *feature.Term         // gives its keys; nil if it has none
	knows func(key []byte) bool // nil if the term is not the model's
}

// sourcesOf returns one for each column. Of a column's terms it takes the one that knows most.
func sourcesOf(p *feature.Pipeline) []source {
	sources := make([]source, len(p.Columns))
	for i, t := range p.Terms {
		s, op := &sources[t.Parts[0].Column], t.Parts[0].Op
		if len(t.Parts) == 1 && t.Keys.Len() > 0 && (op == feature.Category || op == feature.Words) &&
			(s.term == nil || t.Coverage > s.term.Coverage) {
			s.term, s.knows = t, p.Finder(i)
		}
	}
	for i, c := range p.Columns {
		s := &sources[i]
		s.Column, s.shape = c, shapeOf(c)
		switch {
		case s.shape == image || s.shape == vector || !c.Words && (c.Kind == feature.Numeric || c.Kind == feature.Date):
			s.term, s.knows = nil, nil
		case s.term == nil && c.Kind == feature.Text:
			s.term = &feature.Term{Parts: []feature.Part{{Column: i, Op: feature.Words}}}
		case s.term == nil:
			s.term = &feature.Term{Parts: []feature.Part{{Column: i, Op: feature.Category}}}
		}
	}
	return sources
}

// isKnown reports whether the model has a feature for a key.
func (s *source) isKnown(key []byte) bool { return s.knows != nil && s.knows(key) }

// isWord reports whether a key is more than a run of several words, which are neither counted nor named.
func (s *source) isWord(key []byte) bool { return s.Kind != feature.Text || !slices.Contains(key, ' ') }

// read gives visit each key of a column that is not empty in a row, and returns the row's number, or NaN.
func (s *source) read(row *feature.Row, values []feature.Value, visit func(feature.Key)) float64 {
	words := 0
	if s.term != nil {
		_ = row.EachKeys(s.term, func(keys []feature.Key) error { // only a cross or an interrupt can fail
			for _, key := range keys {
				if visit(key); s.isWord(key.Text) {
					words++
				}
			}
			return nil
		})
	}
	switch {
	case s.shape == bag:
		return float64(words)
	case s.Kind == feature.Categorical || values[0].Text != nil && s.shape == scalar:
		return math.NaN()
	}
	sum := 0.0
	for _, v := range values {
		sum += bounded(v.Number)
	}
	if s.shape == vector {
		sum /= float64(len(values))
	}
	if s.shape != scalar {
		return feature.Rounded(bounded(sum), 6) // sources differ in the order and precision of the elements
	}
	return sum
}

// keyNumber returns the value of a sparse feature, at the precision that all sources have.
func keyNumber(key feature.Key) float64 {
	return float64(float32(max(-feature.MaxSingle, min(key.Value, feature.MaxSingle))))
}

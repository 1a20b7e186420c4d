package model

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/loss"
	"github.com/covey-ml/covey/internal/table"
)

// Scorer scores one row after another. It belongs to one goroutine.
type Scorer struct {
	model   *Model
	row     *feature.Encoder
	entries []feature.Entry
	scores  []float64
	net     *netScorer

	batch   *table.Batch
	binding binding
	cells   cellIndex
	block   blockScorer

	// Of the last row, what Explain needs. Only score leaves entries.
	last         int // its index if it was scored in a block, or else encodedRow or flatRow
	flatFeatures []int32
	flatAmounts  []float64
	tallies      []feature.Tally // kept aside while a row of a block is encoded again

	flat      *flatScorer // nil if the model does not suit
	spellings spellings
	meanings  map[string]meaning
	flattener table.Flattener
	known     bool
	image     image
}

const (
	encodedRow = -1
	flatRow    = -2
)

// NewScorer returns a scorer.
func (m *Model) NewScorer() *Scorer {
	m.indexNames()
	s := &Scorer{model: m, row: feature.NewEncoder(m.Recipe), last: encodedRow, spellings: m.spellings, meanings: map[string]meaning{}}
	if s.flattener.Visit = s.addLeaf; m.Network != nil {
		s.net = m.newNetScorer()
	} else if s.row.Tabular() {
		s.flat = &flatScorer{names: m.ColumnNames(), values: make([]any, len(m.Recipe.Columns))}
	}
	return s
}

var errOverflow = errors.New("the row's values are too large to score")

// score returns the scores of the row collected, valid until the next one.
func (s *Scorer) score() (_ []float64, err error) {
	s.last = encodedRow
	if s.entries, err = s.row.Encode(); err != nil {
		return nil, err
	}
	if s.net != nil {
		return s.scoreNet()
	}
	m := s.model
	s.scores = append(s.scores[:0], m.Intercepts...)
	if len(s.scores) == 1 {
		sum, weights := s.scores[0], m.Weights
		for _, e := range s.entries {
			sum += float64(weights[e.Feature] * e.Amount)
		}
		s.scores[0] = sum
		return s.finiteScores()
	}
	for _, e := range s.entries {
		for k, w := range m.Weights[e.Feature*len(s.scores):][:len(s.scores)] {
			s.scores[k] += float64(w * e.Amount)
		}
	}
	return s.finiteScores()
}

func (s *Scorer) finiteScores() ([]float64, error) {
	if slices.ContainsFunc(s.scores, notFinite) {
		return nil, errOverflow
	}
	return s.scores, nil
}

// add gives the row a cell that came under a name which was resolved to p.
func (s *Scorer) add(p place, cell []byte, amount float64) error {
	if p.key == nil {
		return s.row.Add(p.column, cell, amount)
	}
	amount, ok := table.ParseNumber(cell)
	switch {
	case ok:
	case string(cell) == "true":
		amount = 1
	case string(cell) == "false" || table.IsMissing(cell):
		return nil
	default:
		return errors.New(table.Quote(cell) + " is not a number")
	}
	return s.row.Add(p.column, p.key, amount)
}

// Prediction is what a row's scores mean.
type Prediction struct {
	Class         int       // −1 for a number
	Value         float64   // the number, or the probability of the positive or the predicted class
	Probabilities []float64 // of every class, if there are more than two
}

// Predict turns scores, in place, into a prediction. Of two classes, the positive one is predicted
// from the threshold up.
func (m *Model) Predict(scores []float64, threshold float64) Prediction {
	m.Loss.Predict(scores)
	switch len(m.Label.Classes) {
	case 0:
		return Prediction{Class: -1, Value: scores[0]}
	case 2:
		p := Prediction{Value: scores[len(scores)-1]}
		if p.Value >= threshold {
			p.Class = 1
		}
		return p
	}
	best := slices.Index(scores, slices.Max(scores))
	return Prediction{best, scores[best], scores}
}

// Contribution is what one feature added to a score.
type Contribution struct {
	Feature string
	Amount  float64
}

// Explain returns the n largest contributions to the last row's score: that of the positive class,
// of the predicted one among more than two, or the number's. The model must be linear.
func (s *Scorer) Explain(p Prediction, n int) []Contribution {
	m := s.model
	s.findEntries()
	for i, e := range s.entries {
		weights := m.Weights[e.Feature*m.Loss.Outputs:]
		switch {
		case m.Loss.Kind != loss.Softmax:
			s.entries[i].Amount *= m.Loss.LogOdds(weights[0])
		case m.Loss.Outputs == 2:
			s.entries[i].Amount *= weights[1] - weights[0]
		default:
			s.entries[i].Amount *= weights[p.Class]
		}
	}
	slices.SortStableFunc(s.entries, func(a, b feature.Entry) int { return cmp.Compare(math.Abs(b.Amount), math.Abs(a.Amount)) })
	var largest []Contribution
	for _, e := range s.entries[:min(n, len(s.entries))] {
		if e.Amount != 0 {
			largest = append(largest, Contribution{m.FeatureName(e.Feature), e.Amount})
		}
	}
	s.entries = nil
	return largest
}

// findEntries sets the entries of a row that was scored without them.
func (s *Scorer) findEntries() {
	switch s.last {
	case encodedRow:
	case flatRow:
		s.entries = nil
		for i, j := range s.flatFeatures {
			if j >= 0 && s.flatAmounts == nil {
				s.entries = append(s.entries, feature.Entry{Feature: int(j), Amount: 1})
			} else if j >= 0 {
				s.entries = append(s.entries, feature.Entry{Feature: int(j), Amount: s.flatAmounts[i]})
			}
		}
	default: // the block has shown the row to be good, and has tallied it
		s.tallies = append(s.tallies[:0], s.row.Tallies...)
		_ = s.collect(s.last)
		s.entries, _ = s.row.Encode()
		copy(s.row.Tallies, s.tallies)
	}
}

// FeatureName returns a feature in readable form.
func (m *Model) FeatureName(j int) string {
	terms := m.Recipe.Terms
	t := terms[sort.Search(len(terms), func(i int) bool { return terms[i].First > j })-1]
	return m.Recipe.Name(t, j-t.First)
}

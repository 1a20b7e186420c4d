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
	row     *feature.Row
	entries []feature.Entry
	scores  []float64
	net     *netScorer

	batch   *table.Batch
	binding binding
	cells   cellIndex

	flattener table.Flattener
	known     bool
}

// NewScorer returns a scorer.
func (m *Model) NewScorer() *Scorer {
	s := &Scorer{model: m, row: feature.NewRow(m.Recipe)}
	if s.flattener.Visit = s.addLeaf; m.Network != nil {
		s.net = m.newNetScorer()
	}
	return s
}

var errOverflow = errors.New("the row's values are too large to score")

// score returns the scores of the row collected, valid until the next one.
func (s *Scorer) score() (_ []float64, err error) {
	if s.entries, err = s.row.Encode(); err != nil {
		return nil, err
	}
	if s.net != nil {
		return s.scoreNet()
	}
	m := s.model
	s.scores = append(s.scores[:0], m.Intercepts...)
	for _, e := range s.entries {
		for k, w := range m.Weights[e.Feature*len(s.scores):][:len(s.scores)] {
			s.scores[k] += float64(w * e.Amount)
		}
	}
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

// Values scores a row of Go values.
func (s *Scorer) Values(row map[string]any) ([]float64, error) {
	s.row.Reset()
	s.flattener.Reset()
	s.known = false
	for name, value := range row {
		if err := s.flattener.Add(name, value); err != nil && s.model.mayRead(name) {
			return nil, err
		}
	}
	if !s.known {
		return nil, errors.New(s.model.noKnownKey())
	}
	return s.score()
}

func (s *Scorer) addLeaf(leaf table.Leaf) error {
	p, ok := s.model.resolve(leaf.Name)
	if s.known = s.known || ok || s.model.knows(leaf.Name); !ok {
		return nil
	}
	if err := s.add(p, leaf.Cell, 1); err != nil {
		return &table.ValueError{Column: leaf.Name, Reason: err.Error()}
	}
	return nil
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

// FeatureName returns a feature in readable form.
func (m *Model) FeatureName(j int) string {
	terms := m.Recipe.Terms
	t := terms[sort.Search(len(terms), func(i int) bool { return terms[i].First > j })-1]
	return m.Recipe.Name(t, j-t.First)
}

package model

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/feature"
)

// Contribution is what one feature added to a score.
type Contribution struct {
	Feature string
	Value   float64
}

// rowExplainer is a RowScorer that names what went into its last score.
type rowExplainer interface {
	explain(p Prediction) []Contribution
}

// MaxExplained bounds the contributions that a user may ask for.
const MaxExplained = 1000

// ErrCannotExplain is the error for a model whose score is no sum over features.
var ErrCannotExplain = errors.New(
	"an explanation needs a linear model, trees or a factorisation machine without --layers")

// ToExplain is Values for a row that Explain follows. It may have a context, as a candidate does.
func (s *Scorer) ToExplain(row, context map[string]any) ([]float64, error) {
	if err := s.collectValues(row, context); err != nil {
		return nil, err
	}
	if !s.known {
		return nil, errors.New(s.model.noKnownKey())
	}
	return s.score()
}

// CanExplain reports whether Scorer.Explain works for the model.
func (m *Model) CanExplain() bool {
	switch p := m.Predictor.(type) {
	case Explainer, *Trees:
		return true
	case *Network:
		return p.Net.Machine() != nil && len(p.Net.Layers) == 1
	case *Blend:
		return !slices.ContainsFunc(p.Parts, func(part Part) bool { return !part.CanExplain() })
	}
	return false
}

// Explain returns the n largest contributions to the score that Row or ToExplain last gave: that of the
// positive class, of the predicted one among more than two, or the number's. See CanExplain.
func (s *Scorer) Explain(p Prediction, n int) []Contribution {
	s.findEntries()
	all := s.model.contributions(s.predictor, s.entries, p, n)
	s.entries = nil
	slices.SortStableFunc(all, func(a, b Contribution) int { return cmp.Compare(math.Abs(b.Value), math.Abs(a.Value)) })
	return all[:min(n, len(all))]
}

// contributions returns at least the n largest for the row that a scorer last had, whose entries it changes.
func (m *Model) contributions(scorer RowScorer, entries []feature.Entry, p Prediction, n int) (largest []Contribution) {
	if own, ok := scorer.(rowExplainer); ok {
		return own.explain(p)
	}
	explainer, ok := m.Predictor.(Explainer)
	if net, isNet := scorer.(*netScorer); isNet && m.CanExplain() {
		explainer, ok = net, true
	}
	if !ok {
		return nil
	}
	explainer.Contributions(m, entries, p)
	slices.SortStableFunc(entries, func(a, b feature.Entry) int {
		return cmp.Compare(math.Abs(b.Value), math.Abs(a.Value))
	})
	for _, e := range entries[:min(n, len(entries))] {
		if e.Value != 0 {
			largest = append(largest, Contribution{m.FeatureName(e.Feature), e.Value})
		}
	}
	return largest
}

// findEntries sets the entries of a row that was scored in a block, which has shown it to be good.
func (s *Scorer) findEntries() {
	if s.inBlock >= 0 {
		_ = s.collect(s.inBlock)
		s.entries, _ = s.row.Encode()
	}
}

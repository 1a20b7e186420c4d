package model

import (
	"slices"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/feature"
)

// Linear is the Predictor whose scores are weighted sums of the features.
type Linear struct {
	Intercepts []float64 // by output
	Weights    []float64 // by feature, then output
	Sparse     *Sparsity // nil if each feature has a weight for each output
}

// Type implements Predictor.
func (*Linear) Type() string { return "linear" }

// ModelName implements Predictor.
func (*Linear) ModelName() string { return "linear" }

// Size implements Predictor. The intercepts are parameters, but not weights.
func (l *Linear) Size() (parameters, nonzero int) {
	return len(l.Weights) + len(l.Intercepts), countNonzero(l.Weights)
}

// Finite implements Predictor.
func (l *Linear) Finite() bool {
	return !slices.ContainsFunc(l.Intercepts, notFinite) && !slices.ContainsFunc(l.Weights, notFinite)
}

func (l *Linear) writeHeader(h *header) { h.Intercepts, h.Sparse = l.Intercepts, l.Sparse != nil }

func (l *Linear) readHeader(h *header) error { //nolint:unparam // headerUser has this signature
	if h.Sparse {
		l.Sparse = new(Sparsity)
	}
	l.Intercepts, h.Intercepts, h.Sparse = h.Intercepts, nil, false
	return nil
}

// Encode implements Predictor.
func (l *Linear) Encode(e *container.Encoder) {
	e.Floats(l.Weights)
	if l.Sparse != nil {
		l.Sparse.encode(e)
	}
}

// Decode implements Predictor.
func (l *Linear) Decode(d *container.Decoder, m *Model) bool {
	l.Weights = d.Floats(m.Loss.Outputs * m.Pipeline.Features())
	if l.Sparse != nil {
		outputs := m.Loss.Outputs
		return len(l.Intercepts) == outputs && outputs > 1 && outputs <= feature.MaxClasses &&
			l.Sparse.decode(d, m.Pipeline.Features(), outputs, len(l.Weights))
	}
	return len(l.Intercepts) == m.Loss.Outputs && len(l.Weights) == m.Loss.Outputs*m.Pipeline.Features()
}

// NewRowScorer implements Predictor.
func (l *Linear) NewRowScorer(*Model) RowScorer { return &linearScorer{Linear: l} }

// Score implements RowScorer.
func (l *Linear) Score(dst []float64, entries []feature.Entry) ([]float64, error) {
	if len(l.Intercepts) == 1 {
		sum, weights := l.Intercepts[0], l.Weights
		for _, e := range entries {
			sum += float64(weights[e.Feature] * e.Value)
		}
		return append(dst, sum), nil
	}
	dst = append(dst, l.Intercepts...)
	scores := dst[len(dst)-len(l.Intercepts):]
	if l.Sparse != nil {
		l.Sparse.add(scores, l.Weights, entries)
		return dst, nil
	}
	for _, e := range entries {
		for k, w := range l.Weights[e.Feature*len(scores):][:len(scores)] {
			scores[k] += float64(w * e.Value)
		}
	}
	return dst, nil
}

// Contributions implements Explainer.
func (l *Linear) Contributions(m *Model, entries []feature.Entry, p Prediction) {
	for i, e := range entries {
		entries[i].Value *= m.behind(p, func(k int) float64 { return l.At(e.Feature, k) })
	}
}

// behind returns what some additions to the outputs add to the score behind a prediction.
func (m *Model) behind(p Prediction, output func(k int) float64) float64 {
	switch {
	case m.Loss.Outputs == 1:
		return m.Loss.LogOdds(output(0))
	case m.Task() == task.Binary:
		return output(1) - output(0)
	}
	return output(p.Class)
}

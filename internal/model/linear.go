package model

import (
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/feature"
)

// Linear is the Predictor whose scores are weighted sums of the features.
type Linear struct {
	Intercepts []float64 // by output
	Weights    []float64 // by feature, then output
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

func (l *Linear) writeHeader(h *header) { h.Intercepts = l.Intercepts }

func (l *Linear) readHeader(h *header) error { //nolint:unparam // headerUser has this signature
	l.Intercepts, h.Intercepts = h.Intercepts, nil
	return nil
}

// Encode implements Predictor.
func (l *Linear) Encode(e *container.Encoder) { e.Floats(l.Weights) }

// Decode implements Predictor.
func (l *Linear) Decode(d *container.Decoder, m *Model) bool {
	l.Weights = d.Floats()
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
		weights := l.Weights[e.Feature*m.Loss.Outputs:]
		switch {
		case m.Loss.Kind != loss.Softmax:
			entries[i].Value *= m.Loss.LogOdds(weights[0])
		case m.Loss.Outputs == 2:
			entries[i].Value *= weights[1] - weights[0]
		default:
			entries[i].Value *= weights[p.Class]
		}
	}
}

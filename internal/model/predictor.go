package model

import (
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/feature"
)

// Predictor is the part of a model that depends on its type. It turns a row's features into scores.
type Predictor interface {
	// Type returns the name under which model files and Predictors have this type.
	Type() string
	// ModelName returns the value of --model that trains such a model.
	ModelName() string
	// Size returns the number of fitted parameters, and of weights that are not zero.
	Size() (parameters, nonzero int)
	// Finite reports whether all parameters are finite.
	Finite() bool
	// NewRowScorer returns a scorer for one goroutine. m is the model that holds the predictor.
	NewRowScorer(m *Model) RowScorer
	// Encode writes the predictor's section of the model file.
	Encode(e *container.Encoder)
	// Decode reads what Encode wrote, and reports whether it fits m's features and outputs.
	Decode(d *container.Decoder, m *Model) bool
}

// Predictors has a constructor for each type of model that a file may hold. A new type needs only
// an entry here to be saved, loaded, scored and served.
var Predictors = map[string]func() Predictor{
	"linear": func() Predictor { return new(Linear) },
	"net":    func() Predictor { return new(Network) },
	"trees":  func() Predictor { return new(Trees) },
	"blend":  func() Predictor { return new(Blend) },
}

// RowScorer scores encoded rows.
type RowScorer interface {
	// Score appends a score for each output to dst. The entries are in ascending order of feature.
	Score(dst []float64, entries []feature.Entry) ([]float64, error)
}

// Explainer is a Predictor whose score is a sum over the row's features.
type Explainer interface {
	// Contributions replaces each entry's value with what it adds to the score behind p.
	Contributions(m *Model, entries []feature.Entry, p Prediction)
}

func countNonzero[T float32 | float64](weights []T) (n int) {
	for _, w := range weights {
		if w != 0 {
			n++
		}
	}
	return n
}

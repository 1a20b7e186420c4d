package stream

import (
	"slices"

	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/model"
)

// setup is the header of a model's state: all that the next run needs beside the features.
type setup struct {
	Settings  online.Settings  `json:"settings"`
	Intercept online.Intercept `json:"intercept"`
	// The learner takes labels over Spread and weights over Unit, which are powers of two.
	Spread float64 `json:"spread"`
	Unit   float64 `json:"unit"`
	// Curvature is that of the loss of a first row, without features.
	Curvature float64 `json:"curvature"`
	// Share is the part of the prior variance that a term gets unless it has one of its own.
	Share   float32  `json:"share"`
	Columns []string `json:"columns,omitempty"`
	Ignore  []string `json:"ignore,omitempty"`

	Rows    int64   `json:"rows"`    // learned by all runs
	Loss    float64 `json:"loss"`    // of those, each before it was learned
	Sampled float64 `json:"sampled"` // the weight of the rows that importance was measured on
	Terms   []tally `json:"terms"`
	// Run is set in a checkpoint.
	Run *progress `json:"run,omitempty"`
}

// tally is what all runs have met of a term.
type tally struct {
	Share   float32 `json:"share,omitempty"`
	Keys    int64   `json:"keys"`
	Unnamed int64   `json:"unnamed"` // of those, the ones that were not yet features
	// Sum and Squares are of what the term's column added to the scores of the sampled rows.
	Sum     float64 `json:"sum"`
	Squares float64 `json:"squares"`
}

// The prior variance and a term's share of it stay within these bounds.
const minPrior, maxPrior, minShare = 1e-7, 1e4, 1.0 / 4096

func (s *setup) isValid(m *model.Model) bool {
	prior, floor := s.Settings.Prior, s.Settings.Floor
	return len(s.Terms) == len(m.Pipeline.Terms) && s.Spread > 0 && s.Unit > 0 && s.Curvature > 0 && s.Rows >= 0 &&
		prior >= minPrior && prior <= maxPrior && floor >= 0 && floor <= prior && s.Intercept.Variance >= 0 &&
		s.Settings.Loss.Kind == m.Loss.Kind && s.Share >= minShare && s.Share <= 1 &&
		!slices.ContainsFunc(s.Terms, func(t tally) bool { return t.Share != 0 && t.Share < minShare || t.Share > 1 })
}

// l2 returns the penalty that the usual prior variance stands for.
func (s *setup) l2() float64 { return s.priorOf(float64(s.Settings.Prior * s.Share)) }

// priorOf returns the prior variance that an L2 penalty stands for.
func (s *setup) priorOf(l2 float64) float64 { return s.Unit / l2 }

// setPrior sets the floor too, by which a frequent feature's weight follows about its last memoryRows rows.
func (s *setup) setPrior(variance float64) {
	const memoryRows = 1e6
	variance = max(minPrior, min(variance, maxPrior))
	s.Settings.Prior, s.Settings.Floor = float32(variance), float32(min(variance*minShare, 1/(memoryRows*s.Curvature)))
}

// scale brings rows into the learner's units.
func (s *setup) scale(r *online.Rows) {
	for row := 0; row < len(r.Labels) && (s.Spread != 1 || s.Unit != 1); row++ {
		r.Labels[row] = max(-online.MaxValue, min(r.Labels[row]/s.Spread, online.MaxValue))
		r.Weights[row] /= s.Unit
	}
}

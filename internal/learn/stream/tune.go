package stream

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
)

// headBatch is some of the first rows.
type headBatch struct {
	online.Rows
	terms []int32 // by entry, the number of its term; −1 for one that has none yet
}

// tune makes a new learner, whose units and prior variances suit the first rows.
func (t *training) tune(ctx context.Context, rows int) error {
	head, err := t.encodeHead(ctx, rows)
	if err != nil {
		return err
	}
	s := &t.setup
	s.Settings = online.Settings{Loss: t.base.Loss, MinCount: t.minCount()}
	entries := s.describe(head, !t.base.Training.NoIntercept)
	for _, b := range head {
		s.scale(&b.Rows)
	}
	if l2 := config.L2.Get(t.options); len(l2) > 0 {
		t.fixPrior(l2[0])
	} else {
		t.choosePriors(head, 0.5/(s.Curvature*max(entries, 1)))
		t.env.Notef("chose a penalty for each column on the first rows, about l2=%.2g (--l2)", s.l2())
	}
	t.learner = online.New(s.Settings, s.Intercept, t.tableMemory())
	return ctx.Err()
}

func (t *training) encodeHead(ctx context.Context, rows int) (head []*headBatch, err error) {
	e := t.newEncoder(ctx)
	err = table.Each(ctx, t.input.first(rows), 1, func(_ int, b *table.Batch) error {
		e.Rows = online.Rows{}
		if err := e.encode(b); err != nil {
			return err
		}
		byPlace := make([]int32, len(e.Prints))
		for _, r := range e.runs {
			for i := range r.keys {
				byPlace[int(r.first)+i] = int32(r.term.number)
			}
		}
		terms := slices.Clone(byPlace)
		for entry, place := range e.origins {
			terms[entry] = byPlace[place]
		}
		head = append(head, &headBatch{e.Rows, terms})
		return nil
	}, nil)
	return head, ingest.WithRemedy(err)
}

// fixPrior gives all features that are still to come the prior variance of a penalty.
func (t *training) fixPrior(l2 float64) {
	t.setup.setPrior(t.setup.priorOf(l2))
	t.setup.Share = 1
	for _, term := range t.plan.terms {
		term.Share = 0
	}
}

// describe sets the units, the curvature and the intercept from some rows, and returns the entries that one has.
func (s *setup) describe(head []*headBatch, intercept bool) (entries float64) {
	var rows, mass, mean, deviation float64
	each := func(visit func(y, weight float64)) {
		for _, r := range head {
			for row, weight := range r.Weights {
				if weight > 0 {
					visit(r.Labels[row], weight)
				}
			}
		}
	}
	each(func(_, weight float64) { rows, mass = rows+1, mass+weight })
	each(func(y, weight float64) { mean += float64(y * (weight / mass)) })
	for _, r := range head {
		entries += float64(len(r.Prints)) / max(rows, 1)
	}
	s.Unit, s.Spread, s.Curvature = powerOfTwo(mass/max(rows, 1)), 1, 1
	switch kind := s.Settings.Loss.Kind; {
	case kind.Residual():
		each(func(y, weight float64) { deviation += float64(math.Abs(y-mean) * (weight / mass)) })
		s.Spread = powerOfTwo(max(deviation, math.Abs(mean)/1e9))
		s.Intercept.Weight = mean / s.Spread
		s.Settings.Loss.Delta /= s.Spread
	case kind == loss.Poisson:
		s.Curvature = max(mean, 1/(rows+2))
		s.Intercept.Weight = kernel.Log(s.Curvature)
	default:
		mean = max(1/(rows+2), min(mean, 1-1/(rows+2)))
		s.Intercept.Weight, s.Curvature = kernel.Log(mean/(1-mean)), mean*(1-mean)
	}
	s.Intercept.Variance = 0.1 / s.Curvature
	if !intercept {
		s.Intercept = online.Intercept{}
	}
	return entries
}

// powerOfTwo returns the largest one that is not above x, or 1 for 0.
func powerOfTwo(x float64) float64 {
	_, exponent := math.Frexp(cmp.Or(x, 1))
	return math.Ldexp(1, exponent-1)
}

package linear

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/base/slice"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/run"
)

// stage is one call of the solver.
type stage struct {
	name       string
	candidates []*candidate
	splits     []holdout.Split
	tolerance  float64
	// final is set when the fits are the models that may be saved, and not steps of a search.
	final bool
}

var allRows = []holdout.Split{{}}

// fit solves a stage's candidates side by side, as many at a time as memory allows.
func (t *training) fit(ctx context.Context, s stage) (err error) {
	s.candidates = slice.Filter(s.candidates, func(c *candidate) bool { return c.err == nil })
	var problems []*solver.Problem
	for _, c := range s.candidates {
		fits := make([]*solver.Problem, len(s.splits))
		for i, split := range s.splits {
			fits[i], err = t.problem(ctx, c, i, split)
			if err != nil {
				return err
			}
		}
		c.fits, c.from = fits, nil
		problems = append(problems, fits...)
	}
	save, err := t.openStage(ctx, s, problems)
	if err != nil {
		return err
	}
	start := time.Now()
	sv := t.solver(s.tolerance)
	if t.job.Record {
		sv.Ranks = timedGroup{t.env.Ranks, &t.waiting}
	}
	sv.Observe = func(passes int) error {
		t.result.Passes += passes
		t.env.Progress(run.Stage{Name: s.name}, s.progress(sv.Iterations), 100)
		return save()
	}
	for len(problems) > 0 {
		size, err := t.batchSize(ctx, sv, problems)
		if err != nil {
			return err
		}
		if err := sv.Solve(ctx, problems[:size]); err != nil {
			return err
		}
		problems = problems[size:]
	}
	t.result.Solving += time.Since(start)
	for _, c := range s.candidates {
		for _, fit := range c.fits {
			spill.Free(sv.Pager, fit.Stepped)
			fit.Stepped = nil
			c.err = cmp.Or(c.err, fit.Err)
		}
		c.nonzero = countNonzero(c.fits[0])
	}
	return nil
}

func (t *training) solver(tolerance float64) *solver.Solver {
	o := t.options
	return &solver.Solver{
		Matrix: t.design.Matrix, Workers: t.env.Workers, Ranks: t.env.Ranks, Spilled: t.env.Budget.Spilled() > 0,
		Pager:  t.env.Budget.Pager,
		Method: config.Solver.Get(o), Seed: config.Seed.Get(o), Tolerance: tolerance, Iterations: config.Iterations.Get(o),
	}
}

// timedGroup adds up the time that a group's all-reduce takes.
type timedGroup struct {
	comm.Group
	spent *time.Duration
}

func (g timedGroup) AllReduce(ctx context.Context, x []int64) error {
	start := time.Now()
	err := g.Group.AllReduce(ctx, x)
	*g.spent += time.Since(start)
	return err
}

// progress estimates a stage's progress in percent, as the subgradient falls geometrically.
func (s stage) progress(maxIterations int) int64 {
	least := 1.0
	for _, c := range s.candidates {
		if fit := c.fits[0]; fit.Outcome == solver.Unfinished {
			fallen := math.Log(min(max(fit.Remaining, 1e-9), 1)) / math.Log(min(max(s.tolerance, 1e-9), 0.5))
			least = min(least, max(float64(fit.Iterations)/float64(maxIterations), fallen*fallen))
		}
	}
	return int64(100 * least)
}

// batchSize returns how many of the problems every rank has room to solve at once.
func (t *training) batchSize(ctx context.Context, sv *solver.Solver, problems []*solver.Problem) (int, error) {
	needed := sv.Cost(problems[0])
	if err := t.env.Budget.Require(needed, "the solver's weights and rows", featurize.FewerFeatures); err != nil {
		return 0, err
	}
	size := 1
	for ; size < len(problems); size++ {
		needed += sv.Cost(problems[size])
		if needed > t.env.Budget.Free() {
			break
		}
	}
	sizes, err := comm.AllGatherValue(ctx, t.env.Ranks, size)
	if err != nil {
		return 0, err
	}
	return slices.Min(sizes), nil
}

// weightsFor returns the rows' weights in training under a split.
func (t *training) weightsFor(ctx context.Context, split holdout.Split) (_ matrix.Floats, err error) {
	if _, made := t.rowWeights[split]; !made {
		t.rowWeights[split], err = t.design.TrainingWeights(ctx, split, nil)
	}
	return t.rowWeights[split], err
}

// widened returns a fit's weights with room for the crosses that were found after it.
func (t *training) widened(fit *solver.Problem) []float64 {
	features, outputs := t.design.Matrix.Features(), fit.Loss.Outputs
	weights, had := spill.Make[float64](t.env.Budget.Pager, features*outputs), len(fit.Weights)/outputs
	for k := range outputs {
		copy(weights[k*features:][:features], fit.Weights[k*had:][:had])
	}
	return weights
}

// problem sets up a candidate's i-th fit.
func (t *training) problem(ctx context.Context, c *candidate, i int, split holdout.Split) (*solver.Problem, error) {
	d, target := t.design, c.target
	rowWeights, err := t.weightsFor(ctx, split)
	if err != nil {
		return nil, err
	}
	features, outputs := d.Matrix.Features(), target.Loss.Outputs
	p := &solver.Problem{
		Loss: target.Loss, L1: c.l1 / target.Spread, L2: c.l2, NoIntercept: config.NoIntercept.Get(t.options),
		Labels: target.Labels, RowWeights: rowWeights, Mass: target.Mass,
	}
	p.Iterations = t.iterationsBefore
	if from := c.from; from != nil && i < len(from.fits) && from.fits[i].Weights != nil {
		p.Weights = t.widened(from.fits[i]) // another split's fit has seen this one's held-out rows
	} else {
		p.Weights = spill.Make[float64](t.env.Budget.Pager, features*outputs)
		for k, intercept := range target.Intercepts {
			p.Weights[k*features] = intercept
		}
		t.inheritWeights(c, p.Weights)
	}
	for i, term := range d.Pipeline.Terms {
		if c.uses(term) {
			continue
		}
		if p.Excluded == nil {
			p.Excluded = make([]bool, features)
		}
		for _, j := range d.Slots(i) {
			p.Excluded[j] = true
			for k := range outputs {
				p.Weights[k*features+int(j)] = 0
			}
		}
	}
	return p, nil
}

// try fits candidates without the held-out rows and measures them on those, or on the
// validation data.
func (t *training) try(ctx context.Context, s stage) error {
	s.splits = t.splits
	if err := t.fit(ctx, s); err != nil {
		return err
	}
	for _, c := range slice.Filter(s.candidates, func(c *candidate) bool { return c.err == nil }) {
		if err := t.validate(ctx, c, false); err != nil {
			return err
		}
	}
	return nil
}

// refit leaves each finalist with one fit: on every row, to the full tolerance.
func (t *training) refit(ctx context.Context, finalists []*candidate) error {
	s := stage{name: "training", splits: allRows, tolerance: t.tolerance(), final: true}
	for _, c := range finalists {
		// Crosses found since have widened the matrix.
		c.finished = c.finished && len(c.fits[0].Weights) == t.design.Matrix.Features()*c.target.Loss.Outputs
		if !c.finished {
			c.from = new(*c)
			s.candidates = append(s.candidates, c)
		}
	}
	if err := t.fit(ctx, s); err != nil || t.validation == nil {
		return err
	}
	for i, c := range finalists {
		if c.err == nil && (i == 0 || !c.finished) {
			if err := t.validate(ctx, c, i == 0); err != nil {
				return err
			}
		}
	}
	return nil
}

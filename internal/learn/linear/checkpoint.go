package linear

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
)

// A linear job's checkpoints are a model for each iteration, and a state for each stage. Training is
// deterministic, so resuming runs the job again and lets each stage pick up its saved state, which
// is named by a fingerprint of the stage's problems at their start.
//
// A state has only an index:
//
//	for each problem: streak, iterations, outcome | bound, objective, remaining | weights | stepped

func (t *training) openCheckpoints(ctx context.Context) error {
	t.checkpoints = t.job.Checkpoints(t.env)
	if t.checkpoints == nil {
		return nil
	}
	// A restart reads what the same command read a moment ago, so an automatic checkpoint does
	// without the pass over the rows that a digest takes.
	byShape := t.fingerprint().Add("paths", t.job.Input.Paths).Add("rows", t.design.Live).
		Add("features", t.design.Features).Add("bins", t.style.Bins).Add("ngrams", t.style.Ngrams)
	if t.checkpoints.Automatic() {
		return t.checkpoints.Open(ctx, byShape)
	}
	digest, err := t.design.Digest(ctx)
	if err != nil {
		return err
	}
	byData := t.fingerprint().Add("data", digest)
	if err := t.job.Origin.Adopt(ctx, byData, ""); err != nil {
		return err
	}
	return t.checkpoints.Open(ctx, byData, byShape)
}

func (t *training) fingerprint() checkpoint.Fingerprint {
	f := checkpoint.NewFingerprint("linear", t.options).Label(t.design.Label).
		Options(config.Loss, config.L1, config.L2).Add("crosses", config.Cross.Get(t.options)).
		Options(config.NoIntercept, config.Solver).Chosen(config.Tolerance, t.tolerance()).Options(config.Seed)
	if t.job.WeighsByAge() {
		f.Options(config.HalfLife, config.Time)
	}
	for _, m := range t.job.Members {
		o := m.Options
		f.Add("member", m.Name).Add("columns", config.FeatureColumns.Get(o)).Add("ignore", config.Ignore.Get(o))
		f.Add("crosses", config.Cross.Get(o)).Add("loss", config.Loss.Get(o))
		f.Add("l1", config.L1.Get(o)).Add("l2", config.L2.Get(o))
	}
	return f
}

func (t *training) stageName(s stage, problems []*solver.Problem) string {
	f := checkpoint.NewFingerprint("stage", new(config.Values)).Terms(t.design.Pipeline).Add("tolerance", s.tolerance)
	for _, split := range s.splits {
		f.Add("split", split.Fingerprint())
	}
	for _, p := range problems {
		f.Loss(p.Loss).Add("penalties", []float64{p.L1, p.L2}).Add("excluded", p.Excluded)
		f.Add("weights", kernel.View[byte](p.Weights))
	}
	return f.String()
}

// openStage restores a stage's problems if it may, and returns the function that saves them.
func (t *training) openStage(ctx context.Context, s stage, problems []*solver.Problem) (save func() error, err error) {
	dir := t.checkpoints
	save = func() error { return nil }
	if dir == nil || len(problems) == 0 {
		return save, nil
	}
	var name string
	if dir.Writes() {
		start := t.env.Now()
		name = t.stageName(s, problems)
		dir.Charge(3 * t.env.Now().Sub(start)) // with a guess at what the first save will take
	}
	err = dir.Restore(ctx, name, func(_ *container.Reader, index *container.Decoder) error {
		return t.decodeStates(index, s, problems)
	})
	if err != nil || !dir.Writes() {
		return save, err
	}
	saved := slices.Repeat([]int{t.iterationsBefore}, len(s.candidates))
	save = func() error {
		goesOn := slices.ContainsFunc(problems, func(p *solver.Problem) bool {
			return p.Err == nil && p.Outcome == solver.Unfinished && p.Iterations < config.Iterations.Get(t.options)
		})
		if err := t.saveModels(ctx, s, saved); err != nil || !dir.Due(!goesOn) {
			return err
		}
		return dir.Save(ctx, name, func(_ *container.Writer, index *container.Encoder) { encodeStates(index, problems) })
	}
	return save, save()
}

// saveModels writes the models that have gone beyond the iterations in saved.
func (t *training) saveModels(ctx context.Context, s stage, saved []int) error {
	for i, c := range s.candidates {
		state := &c.fits[0].State
		if state.Iterations <= saved[i] || !s.final && i > 0 {
			continue
		}
		saved[i] = state.Iterations
		name := checkpoint.ModelName(state.Iterations)
		if !s.final {
			name = "search-" + name
		} else if len(s.candidates) > 1 {
			name = fmt.Sprintf("member-%d-%s", i+1, name)
		}
		write := func(w io.Writer) error { return t.model(c, state).Write(w) }
		if err := t.checkpoints.SaveModel(ctx, name, write); err != nil {
			return err
		}
	}
	return nil
}

// savedOutcomes has the outcomes by their numbers in a state.
var savedOutcomes = []solver.Outcome{solver.Unfinished, solver.Converged, solver.Separable, solver.Stalled}

func encodeStates(e *container.Encoder, problems []*solver.Problem) {
	for _, p := range problems {
		e.Int(p.Streak)
		e.Int(p.Iterations)
		e.Int(slices.Index(savedOutcomes, p.Outcome))
		e.Floats([]float64{p.Bound, p.Objective, p.Remaining})
		e.Floats(p.Weights)
		e.Floats(p.Stepped)
	}
}

func (t *training) decodeStates(d *container.Decoder, s stage, problems []*solver.Problem) error {
	states, furthest := make([]solver.State, len(problems)), 0
	for i, p := range problems {
		state := &states[i]
		state.Streak = d.Int(math.MaxInt32)
		state.Iterations = d.Int(math.MaxInt32)
		state.Outcome = savedOutcomes[d.Int(len(savedOutcomes)-1)]
		numbers := d.Floats(3)
		state.Weights = d.Floats(len(p.Weights))
		state.Stepped = d.Floats(len(p.Weights))
		needsStepped := state.Streak > 0 && config.Solver.Get(t.options) != solver.Boost
		steppedFits := len(state.Stepped) == len(p.Weights) || state.Stepped == nil && !needsStepped
		if !d.Require(len(numbers) == 3 && len(state.Weights) == len(p.Weights) && steppedFits) {
			return d.Err()
		}
		state.Bound, state.Objective, state.Remaining = numbers[0], numbers[1], numbers[2]
		furthest = max(furthest, state.Iterations)
	}
	if furthest > config.Iterations.Get(t.options) { // a run with this limit would never have got there
		return nil
	}
	for i, p := range problems {
		p.State = states[i]
	}
	t.env.Notef("resuming %s after %s", s.name, plural.Count(furthest, "iteration"))
	return nil
}

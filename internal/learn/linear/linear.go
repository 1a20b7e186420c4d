// Package linear is the learner of sparse linear models. It builds the features, chooses penalties
// and crosses by validation, and fits the best candidate on every row.
package linear

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"time"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/slice"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/text"
	"github.com/covey-ml/covey/internal/run"
)

// Learner implements learn.Learner.
type Learner struct{}

// Check implements learn.Learner.
func (Learner) Check(job *learn.Job) error {
	o := job.Options
	return checkSolver(config.Solver.Get(o), config.Loss.Get(o), slices.Max(orZero(config.L2.Get(o))))
}

func checkSolver(method solver.Method, kind loss.Kind, l2 float64) error {
	switch {
	case method == solver.Newton:
	case kind == loss.Soft:
		return usage.Errorf("--solver %s takes two classes, not probabilities; use --solver newton", method)
	case kind != "" && !kind.Binary():
		return usage.Errorf("--solver %s takes the logistic or exp loss, not %s; use --solver newton", method, kind)
	case l2 > 0:
		return usage.Errorf("--solver %s takes only --l1; use --solver newton for --l2", method)
	}
	return nil
}

// training is the state of one call of Fit.
type training struct {
	env     *run.Env
	job     *learn.Job
	options *config.Values
	members []member

	design     *featurize.Design
	style      feature.Style
	validation *colstore.Dataset // nil without --validate
	targets    map[loss.Kind]*featurize.Target
	splits     []holdout.Split // what candidates are validated on
	rowWeights map[holdout.Split]matrix.Floats
	entity     learn.Entity
	sampling   int  // the search for a penalty takes one row in so many, if that is over 1
	rough      bool // this is the search on a part of the rows, whose winner is fitted again
	mixed      bool // members differ in loss

	checkpoints *checkpoint.Dir // nil if none are kept
	// iterationsBefore is those that the one candidate of a migrated job has had.
	iterationsBefore int
	waiting          time.Duration // for all-reduce
	result           learn.Result
}

// Fit implements learn.Learner.
func (l Learner) Fit(ctx context.Context, env *run.Env, job *learn.Job) (*learn.Result, error) {
	t := &training{
		env: env, job: job, options: job.Options, members: membersOf(job),
		targets: map[loss.Kind]*featurize.Target{}, rowWeights: map[holdout.Split]matrix.Floats{},
	}
	if config.L1.Inherited(t.options) {
		env.Notef("keeping l1=%g and l2=%g (--l1, --l2) from %s",
			job.Prior.Training.L1, job.Prior.Training.L2, config.Init.Get(t.options))
	}
	if err := t.findOrigin(ctx); err != nil {
		return nil, err
	}
	schema, err := t.readSchema(ctx)
	if err == nil && text.Takes(t.job, schema) {
		return text.Fit(ctx, env, t.job, schema, t.validation)
	}
	if err == nil {
		err = t.buildFeatures(ctx, schema)
	}
	if err != nil {
		return nil, run.Foresee(err, func(wanted int64) int64 {
			if len(config.L1.Get(t.options)) > 0 {
				return l.Forecast(env, job)
			}
			return l.Forecast(env, job) + 2*wanted // every distinct value will be a feature
		})
	}
	if err := t.checkOrigin(); err != nil {
		return nil, err
	}
	ranked, err := t.choose(ctx)
	if err != nil {
		return nil, err
	}
	return &t.result, t.finish(ctx, ranked)
}

// Forecast implements learn.Forecaster.
func (Learner) Forecast(_ *run.Env, job *learn.Job) int64 { return text.Forecast(job.Extent) }

// readSchema reads the data and the validation data.
func (t *training) readSchema(ctx context.Context) (schema *featurize.Schema, err error) {
	spec := config.Spec(t.options)
	spec.TakesSeveralLabels = true
	for _, m := range t.members {
		spec.Mentioned = slices.Concat(spec.Mentioned, m.columns, m.ignore, config.CrossedColumns(m.crosses))
	}
	spec.Loss = cmp.Or(spec.Loss, commonLoss(t.members))
	schema, t.validation, err = t.job.Read(ctx, t.env, spec)
	return schema, err
}

// buildFeatures builds the design.
func (t *training) buildFeatures(ctx context.Context, schema *featurize.Schema) (err error) {
	o, prior := t.options, t.job.Prior
	t.style = feature.Style{
		Bins: config.Bins.Or(o, feature.BinsQuantile), Ngrams: config.Ngrams.Get(o), Straight: !schema.Loss.Classifies(),
		Chars: config.CharsOf(o),
	}
	minCount := config.MinCount.Get(o)
	if t.job.Origin != nil { // its weights include those of single rows
		minCount = max(minCount, 1)
	}
	t.design, err = featurize.Build(ctx, schema, featurize.Options{
		Style: t.style, MinCount: float64(minCount), MinL1: minL1(t.members, schema.Loss), Kept: t.keptTerms(),
		Dense: config.Solver.Get(o) == solver.Newton, Centered: !config.NoIntercept.Get(o), Pager: t.env.Budget.Pager,
	})
	if err != nil {
		return err
	}
	if prior != nil && t.job.Origin == nil && 2*t.design.Live < prior.Training.Rows {
		t.env.Warnf("there are %d rows, under half of the %d that %s learned from; --init only speeds convergence, "+
			"and the model will know these rows alone", t.design.Live, prior.Training.Rows, config.Init.Get(o))
	}
	t.result.Rows, t.result.Skipped = schema.Rows, schema.Skipped.Rows
	return nil
}

// reserveMemory turns the memory of the dataset, unless crosses are still to be made from it, over
// to the candidates' weights, one fit of the solver, and then as much of the matrix as fits.
func (t *training) reserveMemory(ctx context.Context, all []*candidate, keepDataset bool) error {
	const searched = 4 // a search holds the best of two paths, and two more
	budget, m := t.env.Budget, t.design.Matrix
	if !keepDataset {
		learn.ReleaseDataset(t.env, t.design.Release)
	}
	vectors, solving, paged := 0, int64(0), int64(0)
	for _, c := range all {
		if c.err != nil {
			continue
		}
		vectors += c.target.Loss.Outputs
		if c.auto {
			vectors += (searched - 1) * c.target.Loss.Outputs
		}
		problem := &solver.Problem{Loss: c.target.Loss}
		solving, paged = max(solving, t.solver(0).Cost(problem)), max(paged, t.solver(0).PagedCost(problem))
	}
	weights := 8 * int64(vectors*max(1, len(t.splits))) * int64(m.Features())
	if 8*m.Features() >= spill.MinPaged && (budget.Pager.Started() || weights+solving > budget.Free()) && budget.StartPaging() {
		weights, solving = 0, paged
	}
	err := budget.Reserve(weights, "the weights", featurize.FewerFeatures)
	if err != nil || budget.Spilled() == 0 || keepDataset {
		return err
	}
	debug.FreeOSMemory() // or the dataset would be resident beside what replaces it
	run.Allow(budget.Derived, budget.Free()-solving)
	blobs := m.Blobs()
	return t.env.Workers.ForErr(ctx, len(blobs)*len(m.Rows), func(_, i int) error {
		return budget.Derived.Reload(&blobs[i%len(blobs)][i/len(blobs)])
	})
}

// finish fits the best candidate, or all, on every row, and fills the result.
func (t *training) finish(ctx context.Context, ranked []*candidate) error {
	best, keepAll := ranked[0], config.KeepModels.Given(t.options)
	finalists := slice.Filter(ranked, func(c *candidate) bool { return c.err == nil && (c == best || keepAll) })
	if err := t.scoreUnseen(ctx, best); err != nil {
		return err
	}
	if err := t.keepHeld(ctx, best); err != nil {
		return err
	}
	if err := t.refit(ctx, finalists); err != nil {
		return err
	}
	if best.err != nil {
		return best.err
	}
	r := &t.result
	for _, c := range ranked {
		line := c.ranked(t.design)
		line.Best = c == best
		if c.err == nil && slices.Contains(finalists, c) {
			line.Model = t.model(c, &c.fits[0].State)
		}
		r.Members = append(r.Members, line)
	}
	r.Model, r.Validation, r.Crosses = r.Members[0].Model, r.Members[0].Validation, r.Members[0].Crosses
	r.Features, r.Cells = t.design.Features, t.design.Cells
	if t.job.Record {
		r.Record = t.record(best)
	}
	t.warnOfOutcome(best.fits[0])
	t.warnOfConstant(best)
	if err := t.suggestTrees(ctx, best); err != nil {
		return err
	}
	return t.findLeak(ctx, best)
}

func (t *training) record(c *candidate) *learn.Record {
	work := learn.Worker{Solving: t.result.Solving, Waiting: t.waiting}
	for _, rows := range t.design.Matrix.Rows {
		work.Rows += int64(rows)
	}
	record := &learn.Record{Workers: []learn.Worker{work}}
	fit := c.fits[0]
	first := fit.Iterations + 1 - len(fit.History)
	for i, objective := range fit.History {
		record.Objectives = append(record.Objectives, learn.Objective{Iteration: first + i, Value: c.inUserUnits(objective)})
	}
	return record
}

func (t *training) tolerance() float64 { return config.Tolerance.Get(t.options) }

func (t *training) warnOfOutcome(fit *solver.Problem) {
	iterations := plural.Count(fit.Iterations, "iteration")
	switch fit.Outcome {
	case solver.Unfinished:
		if t.iterationsBefore > 0 && fit.Iterations == t.iterationsBefore { // no pass has measured the subgradient
			t.env.Warnf("the checkpoint has had all of its %s; raise --iterations to go on", iterations)
			return
		}
		t.env.Warnf("did not converge in %s: the subgradient is %.2g and --tolerance is %g; raise --iterations",
			iterations, fit.Remaining, t.tolerance())
	case solver.Separable:
		t.env.Warnf("did not converge: the classes can be told apart without error, and the penalty is too weak to stop "+
			"the weights from growing; stopped after %s; raise --l1 or --l2, or rescale huge features", iterations)
	case solver.Stalled:
		t.env.Warnf("did not converge: after %s no step lowers the objective, though the subgradient is %.2g and "+
			"--tolerance is %g; rescale the features or raise the penalty", iterations, fit.Remaining, t.tolerance())
	}
}

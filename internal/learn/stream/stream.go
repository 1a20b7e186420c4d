// Package stream is the learner of --solver online: a linear model from one pass over the rows, in their order.
// All threads parse rows and fingerprint their features, and take turns at learning them.
package stream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/memory"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// Learner implements learn.Learner.
type Learner struct{}

// Check implements learn.Learner.
func (Learner) Check(job *learn.Job) error {
	o := job.Options
	for _, option := range []*config.Option{
		config.L1.Option, config.Iterations.Option, config.Tolerance.Option, config.Set.Option, config.KeepModels.Option,
		config.Holdout.Option, config.Time.Option, config.GroupColumn.Option, config.HalfLife.Option, config.MultiLabel.Option,
	} {
		if option.Given(o) {
			return refuse("--" + option.Name)
		}
	}
	switch l2, kind := config.L2.Get(o), config.Loss.Get(o); {
	case job.Ranks > 1:
		return errRanks
	case slices.Contains(config.Cross.Get(o), config.AutoCross):
		return refuse("--cross auto")
	case len(l2) > 1 || len(l2) == 1 && l2[0] == 0:
		return usage.Errorf("--solver online takes one --l2 above 0, or chooses it")
	case kind == loss.Softmax || kind == loss.Exp:
		return refuse("the " + string(kind) + " loss")
	case config.MinCount.Get(o) > online.MaxMinCount:
		return refuse(fmt.Sprint("a --min-count above ", online.MaxMinCount))
	}
	return nil
}

func refuse(what string) error {
	return usage.Errorf("--solver online does not take %s; drop that, or use --solver newton", what)
}

var errRanks = usage.Errorf("--solver online learns rows in order on one machine, so several workers cannot share it; " +
	"drop --engine, or use --solver newton")

// training is the state of one call of Fit.
type training struct {
	env     *run.Env
	job     *learn.Job
	options *config.Values
	input   *input

	// base is the model without its features, and setup what else a later run must keep.
	base    *model.Model
	setup   setup
	plan    *plan
	learner *online.Learner
	names   *nameLog

	progress
	skipped     table.Skipped
	latest      latest
	held        *heldOut // nil if each row stands alone
	byHash      holdout.StreamSample
	leak        string // a column that gives away the label in the first rows
	checkpoints checkpoints
	// statePool holds the last snapshot's state. The result's outlives the job, and its files go when it is collected.
	statePool *spill.Pool

	path   string // of the last batch
	scores []float64
	meter  lossMeter
	leads  []*term
}

// Fit implements learn.Learner.
func (Learner) Fit(ctx context.Context, env *run.Env, job *learn.Job) (*learn.Result, error) {
	if env.Ranks.Size() > 1 {
		return nil, errRanks
	}
	t := &training{env: env, job: job, options: job.Options, names: newNameLog(env.Memory)}
	defer func() { t.names.close() }()
	validation, err := job.ReadValidation(ctx, env)
	if err != nil {
		return nil, err
	}
	if err := t.start(ctx); err != nil {
		return nil, err
	}
	start := time.Now()
	err = t.pass(ctx)
	if ctx.Err() != nil && t.Learned > 0 && !t.checkpoints.isCatchingUp() {
		return nil, t.interrupted(ctx)
	}
	if err := cmp.Or(ingest.WithRemedy(err), t.checkEnd()); err != nil {
		return nil, err
	}
	solving := time.Since(start)
	known := slices.Concat(t.plan.met, []string{t.base.Label.Name, t.base.Layout.Weight})
	for _, name := range new(config.Spec(t.options)).Names() {
		if !ingest.HasName(known, name) {
			env.Warnf("a flag names the column %s, which no row has", table.Quote(name))
		}
	}
	result, err := t.finish(ctx)
	if err != nil {
		return nil, err
	}
	result.Solving = solving
	if validation != nil {
		report, err := job.MeasureValidation(ctx, env, result.Model, validation, true)
		if err != nil {
			return nil, err
		}
		result.Validation = &report
	}
	learn.WarnOfConstant(env, result.Validation)
	if result.Validation == nil || validation != nil || learn.FitsWell(result.Validation) {
		result.Leak = t.leak
	}
	return result, nil
}

// pass learns every row.
func (t *training) pass(ctx context.Context) error {
	encoders := make([]*encoder, t.env.Threads)
	for i := range encoders {
		encoders[i] = t.newEncoder(ctx)
	}
	t.job.Samples.Training = &featurize.Sampled{Naming: table.ByKey, Classes: featurize.NewClassTotals(t.base.Label)}
	defer t.job.Samples.Training.Thin()
	return t.input.each(ctx, len(encoders),
		func(worker int, b *table.Batch) error { return encoders[worker].encode(b) },
		func(worker int, _ *table.Batch) error { return t.learnBatch(ctx, encoders[worker]) })
}

// checkEnd refuses a pass that cannot have given a useful model.
func (t *training) checkEnd() error {
	switch {
	case t.checkpoints.isCatchingUp():
		return t.errOtherRows()
	case t.Learned == 0 && t.skipped.First != nil:
		return fmt.Errorf("every row is bad; the first is %w", t.skipped.First)
	case t.Learned == 0:
		return t.job.Input.ErrNoRows()
	case t.Order.isSorted(t.Learned, t.base.Task() == task.Binary):
		return fmt.Errorf("the rows are sorted by the label %s, so one pass would end knowing only the last of them; "+
			"shuffle them, or use --solver newton", table.Quote(t.base.Label.Name))
	}
	return nil
}

func (t *training) interrupted(ctx context.Context) error {
	result, err := t.finish(context.WithoutCancel(ctx))
	if err != nil {
		t.env.Warnf("what was learned cannot be saved: %v", err)
		return ctx.Err()
	}
	return &learn.InterruptedError{Result: result, Cause: ctx.Err()}
}

// finish ends the learning, and returns what it has given.
func (t *training) finish(ctx context.Context) (*learn.Result, error) {
	ingest.WarnOfSkipped(t.env, t.skipped)
	if t.Evicted > 0 {
		t.env.Warnf("evicted the %s that were least useful, to stay within %s; raise --memory to keep them",
			plural.Count(t.Evicted, "feature"), memory.Format(t.env.Memory))
	}
	var err error
	if t.base.Training.Seen, err = t.earlierRows().WithStream(&t.byHash); err != nil {
		return nil, err
	}
	m, err := t.snapshot()
	if err != nil {
		return nil, err
	}
	if err := t.saveCheckpoint(ctx, m); err != nil {
		return nil, err
	}
	r := &learn.Result{
		Model: m, Rows: t.Rows - t.skipped.Rows, Skipped: t.skipped.Rows, Features: m.Pipeline.Features(),
		Cells: float64(t.Cells), Passes: 1, Members: []learn.Ranked{},
		Online: &learn.OnlineResult{TotalRows: m.Training.Rows, Evicted: t.Evicted},
	}
	t.validate(r)
	r.Crosses = m.Pipeline.CrossTitles()
	if t.job.Record {
		r.Record = &learn.Record{Workers: []learn.Worker{{Rows: r.Rows}}}
	}
	return r, nil
}

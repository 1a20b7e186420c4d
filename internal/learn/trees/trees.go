// Package trees is the learner of boosted decision trees. It encodes the columns, chooses the trees' size and
// number by validation, and grows them on every row.
package trees

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/feature/tabular"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// Learner implements learn.Learner.
type Learner struct{}

// Check implements learn.Learner.
func (Learner) Check(*learn.Job) error { return nil }

// training is the state of one call of Fit.
type training struct {
	env     *run.Env
	job     *learn.Job
	options *config.Values

	pool       *spill.Pool // holds the table's rows
	reserved   int64       // of the budget, until Fit returns
	table      *tabular.Table
	target     *featurize.Target
	inputs     []feature.Input
	unsearched int               // the terms before the crosses that a search found
	validation *colstore.Dataset // nil without --validate
	splits     []holdout.Split   // empty unless rows are held out
	entity     learn.Entity
	weights    map[holdout.Split]matrix.Floats
	seen       holdout.Sketch // of these rows and the prior's

	start []float64   // the scores before any tree, in the solver's units
	prior []tree.Tree // those of --init

	checkpoints *checkpoint.Dir // nil if none are kept
	result      learn.Result
}

// Fit implements learn.Learner.
func (l Learner) Fit(ctx context.Context, env *run.Env, job *learn.Job) (*learn.Result, error) {
	t := &training{env: env, job: job, options: job.Options}
	t.pool = spill.NewPool(0)
	defer t.pool.Close()
	defer func() { env.Budget.Release(t.reserved) }()
	if err := t.prepare(ctx); err != nil {
		if job.Shared != nil { // the blend forecasts for all its parts
			return nil, err
		}
		return nil, run.Foresee(err, func(int64) int64 { return l.Forecast(env, job) })
	}
	if err := t.openCheckpoints(ctx); err != nil {
		return nil, err
	}
	chosen, err := t.choose(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.scoreUnseen(ctx, chosen); err != nil {
		return nil, err
	}
	return &t.result, t.finish(ctx, chosen)
}

// Suits reports whether trees can use some column.
func Suits(s *featurize.Schema) bool {
	return slices.ContainsFunc(s.Columns, func(c featurize.Column) bool {
		return c.Column.IsTabular() && c.Summary.Cells > 0
	})
}

func (t *training) reserve(bytes int64, purpose string, remedies ...string) error {
	resident, _ := t.pool.Sizes()
	if err := t.env.Budget.Require(resident+bytes, purpose, remedies...); err != nil {
		return err
	}
	t.reserved += bytes
	return t.env.Budget.Reserve(bytes, purpose, remedies...)
}

// free returns the bytes of the budget that neither it nor the table's pool has given out.
func (t *training) free() int64 {
	resident, _ := t.pool.Sizes()
	return t.env.Budget.Free() - resident
}

// finish grows the chosen trees on every row, and fills the result.
func (t *training) finish(ctx context.Context, chosen *trial) error {
	r := &t.result
	final, err := t.refit(ctx, chosen)
	if err != nil {
		return err
	}
	defer final.close()
	if r.Model, err = t.finalModel(ctx, final, chosen.rounds); err != nil {
		return err
	}
	r.Model.Training.Converged, r.Held = chosen.stopped, chosen.held
	r.Crosses = r.Model.Pipeline.CrossTitles()
	r.Features, r.Cells = len(t.inputs), float64(len(t.inputs))*float64(t.table.Live)
	if t.validation != nil {
		held, err := t.job.ScoreValidation(ctx, t.env, r.Model, t.validation, true)
		if err != nil {
			return err
		}
		r.Held = []featurize.Held{held}
	}
	if r.Held != nil {
		if r.Validation, err = learn.MeasureHeld(ctx, t.env, r.Model, r.Held); err != nil {
			return err
		}
	}
	if t.job.Record {
		t.record(chosen)
	}
	if t.job.Shared == nil && !learn.WarnOfConstant(t.env, r.Validation) &&
		len(r.Model.Predictor.(*model.Trees).Inputs) == 0 {
		t.env.Warn("the model does no better than a constant: no tree has a split")
	}
	return nil
}

func (t *training) record(chosen *trial) {
	work := learn.Worker{Solving: t.result.Solving, Rows: t.table.Set.Rows()}
	t.result.Record.Workers, t.result.Record.Rounds = []learn.Worker{work}, chosen.losses
}

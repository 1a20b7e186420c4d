package learn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// Shared is what the parts of a blend have in common, so that the data is read once and all are validated on the
// same rows. A part that is given it must hold rows out unless there is validation data, and sets Result.Held.
type Shared struct {
	Schema     *featurize.Schema
	Validation *colstore.Dataset // nil without --validate

	plan         *holdout.Plan
	checkpointed bool // a part has opened the checkpoint folder
}

// ErrUnsuited is how a part of a blend says that the data is not for it.
var ErrUnsuited = errors.New("the data does not suit this kind of model")

// Read returns the job's data with its schema, and this rank's shard of --validate or nil.
func (j *Job) Read(ctx context.Context, env *run.Env, spec featurize.Spec) (*featurize.Schema, *colstore.Dataset, error) {
	if j.Shared != nil {
		return j.Shared.Schema, j.Shared.Validation, nil
	}
	set, err := ingest.Read(ctx, env, j.Input, ingest.Request{Hints: j.Hints, Want: spec.Wants})
	if wide, is := errors.AsType[ingest.WideError](err); is {
		j.Extent.Columns = wide.Columns
	}
	if err != nil {
		return nil, nil, err
	}
	if j.Prior != nil {
		if err := j.inheritColumns(ctx, env, set, &spec); err != nil {
			return nil, nil, err
		}
	}
	*j.Extent = extentOf(set, spec)
	schema, err := j.InferSchema(ctx, env, set, spec)
	if err != nil {
		return nil, nil, err
	}
	j.Extent.refine(schema)
	if j.Samples.Training, err = schema.Sampled(ctx); err != nil {
		return nil, nil, err
	}
	validation, err := j.ReadValidation(ctx, env)
	return schema, validation, err
}

// inheritColumns goes on with the prior's kinds and positive class, and ignores what it ignored.
func (j *Job) inheritColumns(ctx context.Context, env *run.Env, set *colstore.Dataset, spec *featurize.Spec) error {
	prior := j.Prior
	spec.Prior = prior.Pipeline
	if config.KeepsTwoClasses(prior, j.Options) {
		spec.PreferredPositive = prior.Label.Classes[1]
	}
	if err := set.Agree(ctx, env.Ranks); err != nil || len(spec.Columns)+len(spec.Ignore) > 0 {
		return err
	}
	for i, name := range prior.Layout.Columns {
		used, present := slices.Contains(prior.Layout.Features, i), set.Column(name) >= 0
		if !used && present {
			spec.Ignore = append(spec.Ignore, name)
		}
		if used && !present && set.Naming != table.ByKey {
			env.Warnf("the data has no column %s, which %s used", table.Quote(name), config.Init.Get(j.Options))
		}
	}
	return nil
}

// Checkpoints returns the job's checkpoint folder, or nil. The parts of a blend share it.
func (j *Job) Checkpoints(env *run.Env) *checkpoint.Dir {
	dir := checkpoint.New(env, j.Options)
	if dir != nil && j.Shared != nil {
		dir.Joins, j.Shared.checkpointed = j.Shared.checkpointed, true
	}
	return dir
}

// AsksForHoldout reports whether a score is wanted even if there is nothing to choose.
func (j *Job) AsksForHoldout() bool {
	o := j.Options
	blends := j.Shared != nil && j.Shared.Schema.Rows >= MinValidated
	return blends || config.Holdout.Given(o) || config.GroupColumn.Given(o) || config.Time.Given(o) && !j.WeighsByAge()
}

// MeasureHeld returns the metrics of all ranks' held-out rows, given by split, for a model's label and loss.
func MeasureHeld(ctx context.Context, env *run.Env, m *model.Model, held []featurize.Held) (*metric.Report, error) {
	spec := score.MetricSpec(m)
	total, scores := metric.New(spec), make([]float64, m.Loss.Outputs)
	for _, h := range held {
		mine := metric.New(spec)
		for row, y := range h.Labels {
			copy(scores, h.Scores[row*len(scores):])
			featurize.Record(mine, m.Loss, scores, y, h.Weights[row])
		}
		all, err := comm.AllGatherValue(ctx, env.Ranks, mine)
		if err != nil {
			return nil, err
		}
		for _, theirs := range all {
			total.Merge(theirs)
		}
		total.EndFold()
	}
	return new(total.Report()), nil
}

// ScoreValidation scores this rank's validation data just as eval would. With warn it also reports bad rows.
func (j *Job) ScoreValidation(ctx context.Context, env *run.Env, m *model.Model, set *colstore.Dataset, warn bool) (
	all featurize.Held, err error) {
	pass, batches := score.NewPass(env, m, j.Input.SkipBadRows), make([]featurize.Held, env.Threads)
	err = pass.Labelled(ctx, []table.Source{set.Source(set.Columns())}, func(worker int, r score.LabelledRow) {
		batches[worker].Append(featurize.Held{Labels: []float64{r.Label}, Weights: []float64{r.Weight}, Scores: r.Scores})
	}, func(worker int) error {
		all.Append(batches[worker])
		batches[worker] = featurize.Held{}
		return nil
	})
	if err != nil {
		return all, fmt.Errorf("validation data: %w", err)
	}
	if warn {
		err = pass.Finish(ctx)
	}
	return all, err
}

// WarnOfConstant says if validation shows a model to be no better than one prediction for all rows.
func WarnOfConstant(env *run.Env, r *metric.Report) bool {
	if r == nil || !r.NoBetterThanConstant() {
		return false
	}
	env.Warnf("the model does no better than the best constant: its validation loss is %.5g, and the constant's %.5g",
		*r.Loss(), *r.BaselineLoss)
	return true
}

package learn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// FeaturizeEnv returns env as package featurize takes it.
func FeaturizeEnv(env *run.Env) featurize.Env {
	return featurize.Env{
		Workers: env.Workers, Ranks: env.Ranks, Note: env.Notef, Warn: env.Warnf,
		Pool: env.Budget.Derived, Cells: env.Budget.Cells, Reserve: env.Budget.Reserve,
		Pager: env.Budget.Pager, Pages: env.Budget.Pages,
		DictionaryMemory: func() int64 { return env.Budget.Free() / 2 },
	}
}

// InferSchema finds the label and the kinds of the columns.
func (j *Job) InferSchema(ctx context.Context, env *run.Env, set *colstore.Dataset, spec featurize.Spec) (*featurize.Schema, error) {
	schema, err := featurize.InferSchema(ctx, FeaturizeEnv(env), set, spec)
	if errors.Is(err, featurize.ErrNoRows) {
		return nil, j.Input.ErrNoRows()
	}
	if err != nil {
		return nil, err
	}
	ingest.WarnOfSkipped(env, schema.Skipped)
	takes := schema.Label.Task() == task.Binary || schema.Label.Several && !config.Cost.Given(j.Options)
	if config.SetsThreshold(j.Options) && !takes {
		return nil, score.ErrThreshold
	}
	return schema, nil
}

// Threshold returns that of a new model for a label.
func (j *Job) Threshold(label *feature.Label) float64 {
	if label.Task() != task.Binary && !label.Several {
		return 0
	}
	return *cmp.Or(config.ThresholdOf(j.Options), new(config.Threshold.Get(j.Options)))
}

// Cost returns the costs of a new model's mistakes.
func (j *Job) Cost(label *feature.Label) task.Cost {
	if label.Task() != task.Binary {
		return task.Cost{}
	}
	return config.CostOf(j.Options)
}

// ReadValidation reads this rank's shard of --validate. It returns nil without that option.
func (j *Job) ReadValidation(ctx context.Context, env *run.Env) (*colstore.Dataset, error) {
	paths := config.Validate.Get(j.Options)
	if len(paths) == 0 {
		return nil, nil
	}
	in := ingest.Input{Paths: paths, Flags: j.Input.Flags, SkipBadRows: j.Input.SkipBadRows, Shared: true}
	set, err := ingest.Read(ctx, env, in, ingest.Request{Hints: j.Hints, Pool: env.Budget.Derived})
	if err != nil {
		return nil, err
	}
	if err := set.Agree(ctx, env.Ranks); err != nil {
		return nil, err
	}
	total, err := ingest.Counts{Rows: set.Rows(), Skipped: set.Skipped}.Total(ctx, env.Ranks)
	if err != nil {
		return nil, err
	}
	ingest.WarnOfSkipped(env, total.Skipped)
	if total.Rows == 0 {
		return nil, in.ErrNoRows()
	}
	if err := ingest.LoadLocal(ctx, env, set); err != nil {
		return nil, fmt.Errorf("validation data: %w", err)
	}
	j.Samples.Validation, err = featurize.SampleOf(ctx, FeaturizeEnv(env), set, nil, -1)
	return set, err
}

// Layout describes the table that a design was made from, of whose columns a model uses some.
func Layout(d *featurize.Design, uses []bool) model.Layout {
	layout := model.Layout{Naming: d.Set.Naming, Reading: d.Set.Reading}
	if d.WeightColumn >= 0 && d.Set.Fields[d.WeightColumn].Role != table.Weight {
		layout.Weight = d.Set.Fields[d.WeightColumn].Name
	}
	used := map[int]bool{}
	for i, column := range d.Columns {
		used[column.Index] = uses[i]
	}
	for i, f := range d.Set.Fields {
		if used[i] {
			layout.Features = append(layout.Features, len(layout.Columns))
		}
		if used[i] || f.Role == table.Plain {
			layout.Columns = append(layout.Columns, f.Name)
		}
	}
	return layout
}

// MeasureValidation scores the validation data just as eval would. With warn it also reports bad rows.
func (j *Job) MeasureValidation(ctx context.Context, env *run.Env, m *model.Model, set *colstore.Dataset, warn bool) (metric.Report, error) {
	pass := score.NewPass(env, m, j.Input.SkipBadRows)
	mine, err := pass.Measure(ctx, []table.Source{set.Source(set.Columns())}, score.MetricSpec(m))
	if err != nil {
		return metric.Report{}, fmt.Errorf("validation data: %w", err)
	}
	if warn {
		if err := pass.Finish(ctx); err != nil {
			return metric.Report{}, err
		}
	}
	all, err := comm.AllGatherValue(ctx, env.Ranks, mine)
	total := metric.New(score.MetricSpec(m))
	for _, theirs := range all {
		total.Merge(theirs)
	}
	return total.Report(), err
}

// ReleaseDataset gives the dataset's memory back to the budget. release drops what was derived
// from it, and returns those bytes.
func ReleaseDataset(env *run.Env, release func() int64) {
	const large = 64 << 20
	cells, _ := env.Budget.Cells.Sizes()
	env.Budget.Release(release())
	env.Budget.Cells.Close()
	if cells > large {
		runtime.GC() // so that the learner takes the dataset's memory, and no more
	}
}

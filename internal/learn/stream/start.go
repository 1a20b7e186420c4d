package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/score"
)

// headRows is how many of the first rows decide the kinds, the bins and the prior variance.
const headRows = 10_000

// start opens the input, and makes the plan and the learner: from a checkpoint, from --init or from the first rows.
func (t *training) start(ctx context.Context) error {
	spec := config.Spec(t.options)
	spec.FirstRows, spec.Mentioned = true, config.CrossedColumns(config.Cross.Get(t.options))
	prior, err := t.openCheckpoints(ctx)
	if err != nil {
		return err
	}
	if prior = cmp.Or(prior, t.job.Prior); prior != nil {
		if err := t.inherit(prior, &spec); err != nil {
			return err
		}
	}
	t.setup.Columns, t.setup.Ignore = spec.Columns, spec.Ignore
	if err := t.openInput(ctx, &spec); err != nil {
		return err
	}
	rows := headRows
	if prior == nil {
		rows, err = t.planFromHead(ctx, spec)
	} else if err = t.input.readAhead(ctx, rows); err == nil {
		err = t.examineAs(ctx, t.input.first(rows), prior)
	}
	if err != nil {
		return err
	}
	if prior != nil && prior.State != nil {
		err = t.restore(prior)
	} else if err = t.tune(ctx, rows); err == nil && prior != nil {
		err = t.assume(prior)
	}
	if err != nil {
		return err
	}
	return t.startHoldout()
}

// headEnv returns the environment for a dataset of the first rows, and a function that frees what it has taken.
func (t *training) headEnv() (env featurize.Env, release func()) {
	env = learn.FeaturizeEnv(t.env)
	env.Cells, env.Pool = spill.NewPool(t.env.Memory/16), spill.NewPool(t.env.Memory/16)
	return env, func() {
		env.Cells.Close()
		env.Pool.Close()
	}
}

// planFromHead infers the label and the terms from the first rows, and returns how many it took. It takes more
// while a class is rare among them.
func (t *training) planFromHead(ctx context.Context, spec featurize.Spec) (int, error) {
	const maxRows, fewOfClass = 64 * headRows, 30
	for rows := headRows; ; rows *= 4 {
		if err := t.input.readAhead(ctx, rows); err != nil {
			return 0, err
		}
		var messages []func()
		env, release := t.headEnv()
		env.Note = func(format string, args ...any) { messages = append(messages, func() { t.env.Notef(format, args...) }) }
		env.Warn = func(format string, args ...any) { messages = append(messages, func() { t.env.Warnf(format, args...) }) }
		rarest, err := t.planFrom(ctx, env, spec, rows)
		release()
		_, oneClass := errors.AsType[*feature.OneClassError](err)
		goesOn := t.input.rows >= rows
		if goesOn && (oneClass || err == nil && rarest < fewOfClass) && rows < maxRows && int64(t.input.size) < t.env.Memory/64 {
			continue
		}
		for _, say := range messages {
			say()
		}
		if oneClass && goesOn {
			return 0, fmt.Errorf("%w from the first %d rows; shuffle the rows, or use --solver newton", err, rows)
		}
		if errors.Is(err, featurize.ErrNoRows) {
			return 0, t.job.Input.ErrNoRows()
		}
		if err == nil && goesOn {
			t.env.Notef("kinds and bins are those of the first %d rows", rows)
		}
		return rows, err
	}
}

// planFrom sets the base and the plan from so many rows, and returns about how many of them have the rarer class.
func (t *training) planFrom(ctx context.Context, env featurize.Env, spec featurize.Spec, rows int) (float64, error) {
	o := t.options
	set, err := ingest.Request{Pool: env.Cells, Want: spec.Wants}.Import(ctx, t.env, t.input.first(rows))
	if err != nil {
		return 0, err
	}
	if set.Reading, err = t.input.reading(); err != nil {
		return 0, err
	}
	schema, err := featurize.InferSchema(ctx, env, set, withoutLate(spec, set))
	if err != nil {
		return 0, err
	}
	if schema.Label.Several {
		return 0, refuse("several labels a row")
	}
	if schema.Loss == loss.Softmax {
		return 0, refuse(fmt.Sprintf("the %d classes of %s, unless --positive makes them two", len(schema.Label.Classes), table.Quote(schema.Label.Name)))
	}
	style := feature.Style{
		Bins: config.Bins.Or(o, feature.BinsQuantile), Ngrams: config.Ngrams.Get(o), Straight: !schema.Loss.Classifies(),
	}
	d, err := featurize.Plan(ctx, schema, featurize.Options{Style: style, MinCount: float64(t.minCount())})
	if err != nil {
		return 0, err
	}
	defer func() { t.env.Budget.Release(d.Release()) }()
	target, err := d.Target(ctx, schema.Loss.For(schema.Label.Task()), !config.NoIntercept.Get(o))
	if err != nil {
		return 0, err
	}
	head, err := d.Survey(ctx)
	if err != nil {
		return 0, err
	}
	if err := t.examine(ctx, head); err != nil {
		return 0, err
	}
	pipeline, uses, err := withCrosses(d, config.Cross.Get(o))
	if err != nil {
		return 0, err
	}
	t.plan = newPlan(pipeline, spec, style)
	err = t.setBase(schema.Label, target.UserLoss(), learn.Layout(d, uses), style)
	if schema.Label.Task() != task.Binary {
		return math.Inf(1), err
	}
	return target.Variance * float64(d.Live), err
}

// withoutLate returns a spec that says nothing of the keys that some first rows lack.
func withoutLate(spec featurize.Spec, first *colstore.Dataset) featurize.Spec {
	isLate := func(name string) bool { return first.Naming == table.ByKey && first.Column(name) < 0 }
	spec.Ignore = slices.DeleteFunc(slices.Clone(spec.Ignore), isLate)
	spec.Kinds = slices.DeleteFunc(slices.Clone(spec.Kinds), func(d featurize.Declared) bool { return isLate(d.Name) })
	if early := slices.DeleteFunc(slices.Clone(spec.Columns), isLate); len(early) > 0 {
		spec.Columns = early
	}
	return spec
}

func (t *training) minCount() int { return cmp.Or(config.MinCount.Get(t.options), 2) }

// withCrosses returns a design's pipeline with crosses, and without the columns that are empty so far. It also returns
// which columns are kept.
func withCrosses(d *featurize.Design, crosses []string) (*feature.Pipeline, []bool, error) {
	terms := d.Pipeline.Terms
	for _, cross := range crosses {
		if cross == config.NoCross {
			continue
		}
		term, err := d.Cross(cross)
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(terms, func(t *feature.Term) bool { return d.Pipeline.Title(t) == d.Pipeline.Title(term) }) {
			terms = append(terms, term)
		}
	}
	pipeline, uses := new(feature.Pipeline), make([]bool, len(d.Columns))
	for column := range pipeline.Adopt(d.Pipeline, terms) {
		uses[column] = true
	}
	return pipeline, uses, nil
}

func (t *training) setBase(label *feature.Label, l loss.Loss, layout model.Layout, style feature.Style) error {
	o := t.options
	if config.SetsThreshold(o) && label.Task() != task.Binary {
		return score.ErrThreshold
	}
	t.base = &model.Model{
		Label: label, Loss: l, Threshold: t.job.Threshold(label), Layout: layout,
		Training: model.Training{
			Style: style, MinCount: float64(config.MinCount.Get(o)), ClassWeight: config.ClassWeight.Get(o), Cost: t.job.Cost(label),
			Solver: string(config.Online), NoIntercept: config.NoIntercept.Get(o), Iterations: 1, Converged: true,
		},
	}
	var err error
	t.plan.classWeights, err = featurize.ClassWeights(label, config.ClassWeight.Get(o))
	return err
}

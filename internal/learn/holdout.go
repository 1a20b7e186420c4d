package learn

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/feature/survey"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// PlanHoldout chooses the rows to validate on, one in so many, and says what it has guessed. With repeat there
// may be several splits. There are none if too few rows differ.
func (j *Job) PlanHoldout(ctx context.Context, env *run.Env, s *featurize.Survey, folds int, repeat bool) (*holdout.Plan, error) {
	if j.Shared != nil && j.Shared.plan != nil {
		return j.Shared.plan, nil
	}
	plan, err := holdout.Choose(ctx, s.Table, s.Columns, holdout.Options{
		Method: config.Holdout.Get(j.Options), Time: s.Time, Group: s.Group, Seed: config.Seed.Get(j.Options),
		Folds: folds, Repeat: repeat, Reserve: env.Budget.Reserve,
	})
	if err == nil && j.Prior != nil {
		_, trees := j.Prior.Predictor.(*model.Trees)
		err = plan.HoldOutNew(ctx, ColumnsOf(s, j.Prior.Pipeline, trees), j.Prior.Training.Seen)
	}
	if err != nil {
		return nil, err
	}
	if j.Shared != nil {
		j.Shared.plan = plan
	}
	for _, note := range plan.Notes() {
		env.Note(note)
	}
	return plan, nil
}

// ColumnsOf returns those of a survey that a pipeline has. Trees read only the tabular ones.
func ColumnsOf(s *featurize.Survey, p *feature.Pipeline, onlyTabular bool) []*survey.Column {
	read := map[string]bool{}
	for _, c := range p.Columns {
		read[table.Key(c.Name)] = c.IsTabular() || !onlyTabular
	}
	return slices.DeleteFunc(slices.Clone(s.Columns), func(c *survey.Column) bool { return !read[table.Key(c.Name)] })
}

// Folds is how many parts the rows are cut into, of which validation holds out one.
const Folds = 5

// NoteHoldout keeps and tells a plan's choice. If it has no splits, the error ends with the remedy.
func (r *Result) NoteHoldout(env *run.Env, plan *holdout.Plan, remedy string) error {
	if len(plan.Splits) == 0 {
		return usage.Errorf("none of the rows can be held out to validate on; %s", remedy)
	}
	r.Holdout = &plan.Choice
	env.Notef("validating on %s (--validate), then training on every row", plan.Held())
	return nil
}

// DropFlattering leaves out the metrics if the model of --init has learned from the held-out rows.
func (r *Result) DropFlattering(env *run.Env) {
	if r.Holdout == nil || !r.Holdout.Seen {
		return
	}
	r.Validation = nil
	for i := range r.Parts {
		r.Parts[i].Validation = nil
	}
	env.Note("there are no metrics, since the earlier model has learned from the held-out rows; " +
		"add new rows after those, or pass --validate")
}

// WeighsByAge reports whether there is a half-life.
func (j *Job) WeighsByAge() bool { return config.HalfLife.Get(j.Options) != "" }

// WithRecency adds the half-life, if there is one, to what a model keeps of its training.
func (j *Job) WithRecency(how model.Training) model.Training {
	if j.WeighsByAge() {
		how.HalfLife, how.Time = config.HalfLife.Get(j.Options), config.Time.Get(j.Options)
	}
	return how
}

// Recency returns how the half-life weighs the rows.
func (j *Job) Recency(ctx context.Context, env *run.Env, s *featurize.Survey) (r *holdout.Recency, err error) {
	text := config.HalfLife.Get(j.Options)
	r = &holdout.Recency{Time: s.Time}
	r.HalfLife, _ = holdout.ParseHalfLife(text) // the option's rule has seen it
	if r.Time == nil {
		if r.Time, err = holdout.FindTime(ctx, s.Table, s.Columns); err != nil {
			return nil, err
		}
	}
	env.Notef("a row's weight halves with every %s (--half-life) of %s (--time)", text, table.Quote(r.Time.Name))
	return r, nil
}

// TrainingWeights returns for each split the rows' weights times those of their classes and ages.
func (j *Job) TrainingWeights(ctx context.Context, env *run.Env, d *featurize.Design, splits ...holdout.Split) (
	weights map[holdout.Split]matrix.Floats, err error,
) {
	var rows *featurize.Survey
	var recency *holdout.Recency
	if j.WeighsByAge() {
		if rows, err = d.Survey(ctx); err != nil {
			return nil, err
		}
		if recency, err = j.Recency(ctx, env, rows); err != nil {
			return nil, err
		}
	}
	weights = map[holdout.Split]matrix.Floats{}
	for _, split := range splits {
		var factors matrix.Floats
		if recency != nil {
			if factors, err = recency.Weights(ctx, rows.Table, split); err != nil {
				return nil, err
			}
		}
		if weights[split], err = d.TrainingWeights(ctx, split, factors); err != nil {
			return nil, err
		}
	}
	return weights, nil
}

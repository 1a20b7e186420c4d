package learn

import (
	"context"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// Unseen is how a model does on rows whose entity it has not been trained on.
type Unseen struct {
	Column     string         `json:"column"`
	Validation *metric.Report `json:"validation"`
}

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

// GainLost returns the share of a model's gain over the best constant that it loses on other rows.
func GainLost(usual, other *metric.Report) float64 {
	gain := func(r *metric.Report) float64 {
		loss := r.Loss()
		if loss == nil || r.BaselineLoss == nil || *r.BaselineLoss == 0 {
			return 0
		}
		return 1 - *loss / *r.BaselineLoss
	}
	const minGain = 0.01
	if gain(usual) < minGain {
		return 0
	}
	return 1 - gain(other)/gain(usual)
}

// NoteUnseen keeps and tells the score on new entities if much of the gain rests on known ones.
func (r *Result) NoteUnseen(env *run.Env, column string, report *metric.Report) {
	const much = 1.0 / 3
	if GainLost(r.Validation, report) >= much {
		r.Unseen = &Unseen{column, report}
		env.Notef("much of the model's gain rests on knowing a row's %s; if the rows to score will have new ones, "+
			"pass --group %s", table.Quote(column), column)
	}
}

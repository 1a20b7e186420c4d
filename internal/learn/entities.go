package learn

import (
	"context"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/run"
)

// Entity is the column whose values a model may gain most by recognising.
type Entity struct {
	Name   string
	Effect float64         // its share of the label's variance
	Splits []holdout.Split // that hold out whole entities
}

// EntityOf returns a plan's, which has no splits if there is none.
func EntityOf(ctx context.Context, plan *holdout.Plan) (Entity, error) {
	if plan.Entity == nil {
		return Entity{}, nil
	}
	splits, err := plan.NewEntities(ctx)
	return Entity{plan.Entity.Name, plan.Entity.Own, splits}, err
}

// Matters reports whether the entity's effect is more than a small part of a model's gain.
func (e Entity) Matters(gain float64) bool {
	const smallPart = 0.25
	return e.Effect >= smallPart*gain
}

// Unseen is how a model does on rows whose entity it has not been trained on.
type Unseen struct {
	Column     string         `json:"column"`
	Validation *metric.Report `json:"validation"`
	// Held has the rows that the entity's splits hold out. A learner sets either this or Validation.
	Held []featurize.Held `json:"-"`
}

// StrongEffect is an entity's share of the label's variance from which a model may know it by other columns too.
const StrongEffect = 0.2

// MayRestOn reports whether a fit without some entities is worth its time, given their effect, and the model's metrics
// with and without their features.
func MayRestOn(effect float64, usual, masked *metric.Report) bool {
	const little = 0.1
	return effect >= StrongEffect || gainLost(usual, masked) >= little
}

// Gain returns the share of the best constant's loss that a model removes.
func Gain(r *metric.Report) float64 {
	loss := r.Loss()
	if loss == nil || r.BaselineLoss == nil || *r.BaselineLoss == 0 {
		return 0
	}
	return 1 - *loss / *r.BaselineLoss
}

// gainLost returns the share of a model's gain that it loses on other rows.
func gainLost(usual, other *metric.Report) float64 {
	const minGain = 0.01
	if Gain(usual) < minGain {
		return 0
	}
	return 1 - Gain(other)/Gain(usual)
}

// JudgeUnseen keeps and tells the score on new entities only if much of the gain rests on known ones.
func (r *Result) JudgeUnseen(ctx context.Context, env *run.Env) (err error) {
	const much = 1.0 / 3
	u := r.Unseen
	if r.Unseen = nil; u == nil || r.Validation == nil {
		return nil
	}
	if u.Held != nil {
		if u.Validation, err = MeasureHeld(ctx, env, r.Model, u.Held); err != nil {
			return err
		}
	}
	if u.Held = nil; gainLost(r.Validation, u.Validation) >= much {
		r.Unseen = u
		env.Notef("much of the model's gain rests on knowing a row's %s; if the rows to score will have new ones, "+
			"pass --group %s", table.Quote(u.Column), u.Column)
	}
	return nil
}

package linear

import (
	"context"
	"maps"
	"slices"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
)

// holdOut chooses the splits that candidates are validated on.
func (t *training) holdOut(ctx context.Context) error {
	if t.validation != nil {
		t.splits = allRows
		return nil
	}
	rows, err := t.design.Survey(ctx)
	if err != nil {
		return err
	}
	plan, err := t.job.PlanHoldout(ctx, t.env, rows, learn.Folds, true)
	if err != nil {
		return err
	}
	if err := t.result.NoteHoldout(t.env, plan, "pass --validate, or one penalty with --l1 or --l2"); err != nil {
		return err
	}
	t.splits, t.sampling = plan.Splits, sampling(rows.ClassRows)
	if plan.Entity == nil {
		return nil
	}
	t.entity = entity{name: plan.Entity.Name, effect: plan.Entity.Own}
	t.entity.splits, err = plan.NewEntities(ctx)
	return err
}

// weighRows makes the rows' weights under --half-life, for every split and for all rows.
func (t *training) weighRows(ctx context.Context) error {
	if !t.job.WeighsByAge() {
		return nil
	}
	weights, err := t.job.TrainingWeights(ctx, t.env, t.design, slices.Concat(t.splits, t.entity.splits, allRows)...)
	maps.Copy(t.rowWeights, weights)
	return err
}

// entity is the column whose values a model may gain most by recognising.
type entity struct {
	name   string
	effect float64         // its share of the label's variance
	splits []holdout.Split // that hold out whole entities
}

// scoreUnseen fits the best candidate without some entities, and scores it on their rows. It spares that fit
// where the entity has little effect and the model does about as well without its weights.
func (t *training) scoreUnseen(ctx context.Context, best *candidate) (*metric.Report, error) {
	const strongEffect, littleLost = 0.2, 0.1
	if len(t.entity.splits) == 0 || best.fits[0].Weights == nil {
		return nil, nil
	}
	if t.entity.effect < strongEffect {
		masked := &candidate{target: best.target}
		for _, fit := range best.fits {
			weights := t.design.Without(t.widened(fit), t.entity.name)
			masked.fits = append(masked.fits, &solver.Problem{State: solver.State{Weights: weights}})
		}
		report, err := t.measureHeldOut(ctx, masked, t.splits)
		if err != nil || learn.GainLost(best.report, &report) < littleLost {
			return nil, err
		}
	}
	trial := best.vary(best.l1, best.l2)
	trial.from = nil // whose weights know every entity
	err := t.fit(ctx, stage{
		name: "scoring new entities", candidates: []*candidate{trial}, splits: t.entity.splits, tolerance: t.searchTolerance(),
	})
	if err != nil || trial.err != nil {
		return nil, err
	}
	report, err := t.measureHeldOut(ctx, trial, t.entity.splits)
	return &report, err
}

// keepHeld gives a blend the best candidate's scores on the held-out rows.
func (t *training) keepHeld(ctx context.Context, best *candidate) error {
	if t.job.Shared == nil || t.result.Holdout == nil || best.fits[0].Weights == nil {
		return nil
	}
	for i, split := range t.splits {
		held, err := t.design.HeldLinear(ctx, best.target, split, t.widened(best.fits[i]))
		if err != nil {
			return err
		}
		t.result.Held = append(t.result.Held, held)
	}
	return nil
}

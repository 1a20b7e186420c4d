package linear

import (
	"context"
	"maps"
	"slices"

	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/feature/featurize"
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
	t.entity, err = learn.EntityOf(ctx, plan)
	return err
}

// weighRows makes the rows' weights under --half-life, for every split and for all rows.
func (t *training) weighRows(ctx context.Context) error {
	if !t.job.WeighsByAge() {
		return nil
	}
	weights, err := t.job.TrainingWeights(ctx, t.env, t.design, slices.Concat(t.splits, t.entity.Splits, allRows)...)
	maps.Copy(t.rowWeights, weights)
	return err
}

// scoreUnseen fits the best candidate without some entities, and scores it on their rows. It spares that fit
// where the entity has little effect and the model does about as well without its weights.
func (t *training) scoreUnseen(ctx context.Context, best *candidate) error {
	if len(t.entity.Splits) == 0 || best.fits[0].Weights == nil {
		return nil
	}
	masked := &candidate{target: best.target}
	for _, fit := range best.fits {
		weights := t.design.Without(t.widened(fit), t.entity.Name)
		masked.fits = append(masked.fits, &solver.Problem{State: solver.State{Weights: weights}})
	}
	report, err := t.measureHeldOut(ctx, masked, t.splits)
	if err != nil || !learn.MayRestOn(t.entity.Effect, best.report, &report) {
		return err
	}
	trial := best.vary(best.l1, best.l2)
	trial.from = nil // whose weights know every entity
	err = t.fit(ctx, stage{
		name: "scoring new entities", candidates: []*candidate{trial}, splits: t.entity.Splits, tolerance: t.searchTolerance(),
	})
	if err != nil || trial.err != nil {
		return err
	}
	t.result.Unseen = &learn.Unseen{Column: t.entity.Name}
	if t.job.Shared != nil { // only a blend needs each row's score
		t.result.Unseen.Held, err = t.held(ctx, trial, t.entity.Splits)
		return err
	}
	report, err = t.measureHeldOut(ctx, trial, t.entity.Splits)
	t.result.Unseen.Validation = &report
	return err
}

// keepHeld gives a blend the best candidate's scores on the held-out rows.
func (t *training) keepHeld(ctx context.Context, best *candidate) (err error) {
	if t.job.Shared != nil && t.result.Holdout != nil && best.fits[0].Weights != nil {
		t.result.Held, err = t.held(ctx, best, t.splits)
	}
	return err
}

// held returns the rows that the splits of a candidate's fits hold out.
func (t *training) held(ctx context.Context, c *candidate, splits []holdout.Split) (all []featurize.Held, err error) {
	all = make([]featurize.Held, len(splits))
	for i := 0; i < len(splits) && err == nil; i++ {
		all[i], err = t.design.HeldLinear(ctx, c.target, splits[i], t.widened(c.fits[i]))
	}
	return all, err
}

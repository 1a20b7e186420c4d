package linear

import (
	"context"

	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
)

// findLeak looks for a column that alone all but gives away the label. It looks only when the model
// fits well, and then fits each of its most important columns alone, and scores it on other rows.
func (t *training) findLeak(ctx context.Context, best *candidate) error {
	const suspects = 2
	// The shares of the loss without features under which a fit is good, and suspect.
	const good, suspect = 0.5, 0.1
	d, target := t.design, best.target
	nullLoss := target.NullLoss
	if len(d.Columns) < 2 || d.Live < learn.MinValidated || best.fits[0].Objective > good*nullLoss {
		return nil
	}
	if r := best.report; r != nil && r.Loss() != nil && r.BaselineLoss != nil && *r.Loss() > good**r.BaselineLoss {
		return nil
	}
	if !best.kind.Classifies() {
		nullLoss /= 10 // numbers are often well explained by one honest column
	}
	s := t.solver(0.03)
	s.Method = solver.Newton
	// Boosting may have been chosen to save memory.
	short, err := t.env.Count(ctx, s.Cost(best.fits[0]) > t.env.Budget.Free())
	if err != nil || short > 0 {
		return err
	}
	trained, held, err := d.Halves(ctx)
	if err != nil {
		return err
	}
	columns := t.result.Model.Importances()
	for _, column := range columns[:min(suspects, len(columns))] {
		i := d.Pipeline.Column(column.Name)
		if i < 0 || d.Columns[i].Column.Many {
			continue
		}
		alone := &candidate{target: target, columns: make([]bool, len(d.Columns))}
		alone.columns[i] = true
		alone.l2 = target.Curvature * target.Mass / float64(d.Live) / 8
		fit, err := t.problem(ctx, alone, 0, holdout.Split{})
		if err != nil {
			return err
		}
		fit.RowWeights, s.Iterations = trained, 12
		if err := s.Solve(ctx, []*solver.Problem{fit}); err != nil {
			return err
		}
		// Without iterations the solver only measures the loss.
		fit.RowWeights, fit.L2, fit.Outcome, s.Iterations = held, 0, solver.Unfinished, 0
		if err := s.Solve(ctx, []*solver.Problem{fit}); err != nil {
			return err
		}
		if fit.Err == nil && fit.Objective < suspect*nullLoss/2 {
			t.result.Leak = column.Name
			break
		}
	}
	return nil
}

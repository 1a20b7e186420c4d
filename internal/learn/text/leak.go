package text

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/stack"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// findLeak stacks the columns that are no texts alone, if the model fits well. Theirs is the last of the members.
func (t *training) findLeak(ctx context.Context, p *stack.Problem, members int) error {
	const suspect = 0.1 // of the loss without features
	isSuspect := func(r *metric.Report) bool {
		return r.Loss() != nil && r.BaselineLoss != nil && *r.Loss() < suspect**r.BaselineLoss
	}
	if len(t.views) < 2 || t.views[0].corpus != nil || !isSuspect(t.result.Validation) {
		return nil
	}
	alone := *p
	alone.Members = p.Members[members-1:]
	weights, err := alone.Solve(ctx)
	t.leaks = err == nil && isSuspect(t.measure(&alone, weights))
	return err
}

func (t *training) warnOfLeak(m *model.Model) {
	columns := m.Importances()
	i := slices.IndexFunc(columns, func(c model.Importance) bool { return c.Kind != feature.Text })
	if t.leaks && i >= 0 {
		t.env.Warnf("column %s all but gives away the label without any text; if it is not known when predicting, "+
			"pass --ignore %s", table.Quote(columns[i].Name), columns[i].Name)
	}
}

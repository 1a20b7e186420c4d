package linear

import (
	"context"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/learn/hint"
)

// suggestTrees looks at the residuals of a run that has searched, beside which that takes little time.
func (t *training) suggestTrees(ctx context.Context, best *candidate) error {
	if t.job.Shared != nil || config.L1.Given(t.options) || config.L2.Given(t.options) || best.report == nil {
		return nil
	}
	return hint.Trees(ctx, t.env, t.design, best.target, best.fits[0].Weights, best.fits[0].RowWeights)
}

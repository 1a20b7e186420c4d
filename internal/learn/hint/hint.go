// Package hint tells the user of a linear model when trees would do clearly better. It grows a few small trees on
// what the model leaves of some rows' labels, and tries them on others.
package hint

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/run"
)

// Trees looks at the weights of a linear model. Only rank 0 does any work.
func Trees(ctx context.Context, env *run.Env, d *featurize.Design, t *featurize.Target, weights []float64,
	rowWeights matrix.Floats) error {
	const fewestRows, mostRows, mostColumns = 900, 4096, 32
	const clearly = 0.06 // the share of the loss
	if env.Ranks.Rank() != 0 || d.Live < fewestRows {
		return nil
	}
	g, err := d.Glance(t, weights, rowWeights, mostRows, mostColumns)
	if err != nil || len(g.Labels) < fewestRows || len(g.Columns) < 2 {
		return err
	}
	before, after, err := boost(ctx, env, g, t)
	const solved = 0.01 // of a constant's loss, under which there is nothing to gain
	if err == nil && after < (1-clearly)*before && before > solved*t.NullLoss/t.Mass {
		env.Note("trees would do clearly better on this data, since its columns act together; try --model auto")
	}
	if errors.Is(err, tree.ErrDiverged) { // a row lies far out
		return nil
	}
	return err
}

// boost returns the mean loss of a third of the rows, before and after trees are grown on the others.
func boost(ctx context.Context, env *run.Env, g *featurize.Glance, t *featurize.Target) (before, after float64,
	err error) {
	const rounds = 8
	pool := spill.NewPool(math.MaxInt64)
	defer pool.Close()
	trained, held, heldMass := slices.Clone(g.Weights), make([]float32, len(g.Weights)), 0.0
	for row := 0; row < len(held); row += 3 {
		trained[row], held[row], heldMass = 0, trained[row], heldMass+float64(trained[row])
	}
	data, err := tree.SmallData(g.Columns, g.Labels, trained, held, pool)
	if err != nil || heldMass == 0 {
		return 0, 0, err
	}
	b, err := tree.New(ctx, data, t.Loss, t.Intercepts, env.Workers, comm.Alone())
	if err != nil {
		return 0, 0, err
	}
	row := 3 * heldMass / float64(len(held)) * t.Curvature
	b.Settings = tree.Settings{Leaves: 12, Rate: 0.4, Penalty: 5 * row, MinCurvature: 3 * row, Inputs: 1}
	for k, scores := range b.Scores(0) {
		copy(scores, g.Scores[k])
	}
	err = b.Evaluate(ctx)
	before = b.HeldLoss
	// The first rounds tell if nothing is to come.
	for round := 0; round < rounds && err == nil && (round < 2 || b.HeldLoss < before); round++ {
		err = cmp.Or(b.Round(ctx), b.Evaluate(ctx))
	}
	return before / heldMass, b.HeldLoss / heldMass, err
}

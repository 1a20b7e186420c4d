package neural

import (
	"cmp"
	"context"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/dist/paramsync"
)

// forward scores the batches that next gives on this rank, until one is empty, and passes their outputs to use.
// The parameters are this rank's part. If that is not all, every rank must call it, and only first stages have rows.
func (t *Training) forward(ctx context.Context, parameters []float32,
	next func(b *nn.Batch, rows int) error, use func(b *nn.Batch, outputs []float32)) error {
	const rowsForEachThread = 256
	g := t.group
	scorer := g.layers.NewScorer(g.cuts[g.stage], g.cuts[g.stage+1], t.Env.Workers)
	if g.stage > 0 {
		return g.relay(ctx, func(in []float32) []float32 { return scorer.Score(parameters, nil, in) })
	}
	var lookup *paramsync.Lookup
	if g.partition.Own().Shards > 1 {
		lookup = paramsync.NewLookup(g.peers, g.shape(), parameters)
	}
	var b nn.Batch
	for {
		err := cmp.Or(ctx.Err(), next(&b, rowsForEachThread*t.Env.Threads))
		busy := b.Rows() > 0
		if lookup != nil && err == nil {
			b.TableRows = lookup.Rows.MarkAll(b.TableRows, b.Features)
			parameters, busy, err = lookup.Fetch(ctx, busy)
		}
		switch {
		case err != nil:
			return err
		case !busy:
			return g.endRelay(ctx)
		case b.Rows() == 0:
			continue
		}
		outputs, err := g.throughStages(ctx, scorer.Score(parameters, &b, nil))
		if err != nil {
			return err
		}
		use(&b, outputs)
	}
}

// throughStages returns the outputs for what the first stage's layers gave.
func (g *replicaGroup) throughStages(ctx context.Context, activations []float32) ([]float32, error) {
	if g.stages == 1 {
		return activations, nil
	}
	if err := g.chain.SendFloats(ctx, 1, 0, activations); err != nil {
		return nil, err
	}
	return g.chain.ReceiveAny(ctx, g.stages-1, 0)
}

// relay is a later stage's part in throughStages, until endRelay.
func (g *replicaGroup) relay(ctx context.Context, layers func(in []float32) []float32) error {
	for {
		in, err := g.chain.ReceiveAny(ctx, g.stage-1, 0)
		switch {
		case err != nil:
			return err
		case len(in) == 0:
			return g.endRelay(ctx)
		}
		if err := g.chain.SendFloats(ctx, (g.stage+1)%g.stages, 0, layers(in)); err != nil {
			return err
		}
	}
}

func (g *replicaGroup) endRelay(ctx context.Context) error {
	if g.stage == g.stages-1 {
		return nil
	}
	return g.chain.SendFloats(ctx, g.stage+1, 0, nil)
}

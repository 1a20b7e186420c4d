package paramsync

import (
	"context"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// allReduce sums the ranks' gradients at every step. Each shard is summed by one rank, in the order
// of ranks, and sent to all, so every rank gets the same bits and sends under twice the sum's size.
type allReduce struct {
	Config
	ranks      comm.Group
	shape      Shape
	parameters []float32
	messages   []words // by rank
	shard      *RowSet // the sums of this rank's rows
	total      Gradient
}

func newAllReduce(ranks comm.Group, shape Shape, parameters []float32, c Config) *allReduce {
	return &allReduce{
		Config: c, ranks: ranks, shape: shape, parameters: parameters,
		messages: make([]words, ranks.Size()), shard: shape.NewRowSet(),
	}
}

func (*allReduce) Lockstep() bool                     { return true }
func (*allReduce) SetPace(Pace)                       {}
func (a *allReduce) Parameters() []float32            { return a.parameters }
func (*allReduce) CollectState(context.Context) error { return nil }
func (*allReduce) Staleness() Staleness               { return Staleness{} }

func (a *allReduce) Run(ctx context.Context, steps int, w Worker) error {
	for step := range steps {
		own, err := w.Gradient(ctx, step)
		if err != nil {
			return err
		}
		sum, err := a.sum(ctx, own)
		if err != nil {
			return err
		}
		if _, err := w.Apply(ctx, step, sum); err != nil {
			return err
		}
	}
	if !a.Equalize {
		return nil
	}
	return a.equalize(ctx)
}

// sum returns the sum, with the rows that any rank touched. It takes over g.Dense, and is valid
// until the next call.
func (a *allReduce) sum(ctx context.Context, g Gradient) (Gradient, error) {
	if a.shape.Rows == 0 || a.ranks.Size() == 1 {
		return g, comm.AllReduceFloats(ctx, a.ranks, g.Dense)
	}
	me, shards := a.ranks.Rank(), a.ranks.Size()
	for i := range a.messages {
		a.messages[i] = a.messages[i][:0]
	}
	a.shape.scatter(a.messages, g)
	mine := densePart(g.Dense, me, shards)
	clear(mine)
	a.shard.Clear()
	shardOf := func(to int) []byte { return a.messages[to].bytes() }
	err := exchange(ctx, a.ranks, sumChannel, shardOf, func(from int, message []byte) error {
		dense, fits := a.shape.unpack(kernel.View[uint32](message), me, shards, a.shard.add)
		if !fits {
			return comm.Damaged(from)
		}
		kernel.AddScaled(mine, dense, 1)
		return nil
	})
	if err != nil {
		return g, err
	}
	summed := a.messages[me][:0].plus(mine)
	for _, row := range a.shard.Rows {
		summed = append(summed, row).plus(a.shard.at(row))
	}
	a.messages[me] = summed
	a.total = Gradient{a.total.Rows[:0], a.total.Values[:0], g.Dense}
	err = allGather(ctx, a.ranks, summed.bytes(), func(from int, message []byte) error {
		dense, fits := a.shape.unpack(kernel.View[uint32](message), from, shards, func(row uint32, values []float32) {
			a.total.Rows = append(a.total.Rows, row)
			a.total.Values = append(a.total.Values, values...)
		})
		if !fits {
			return comm.Damaged(from)
		}
		copy(densePart(g.Dense, from, shards), dense)
		return nil
	})
	return a.total, err
}

// equalize gives all ranks the same parameters: each rank's for one part of them.
func (a *allReduce) equalize(ctx context.Context) error {
	part := func(rank int) []byte { return kernel.View[byte](densePart(a.parameters, rank, a.ranks.Size())) }
	return allGather(ctx, a.ranks, part(a.ranks.Rank()), func(from int, message []byte) error {
		if len(message) != len(part(from)) {
			return comm.Damaged(from)
		}
		copy(part(from), message)
		return nil
	})
}

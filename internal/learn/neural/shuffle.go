package neural

import (
	"cmp"
	"context"
	"errors"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
)

// distribute passes on the rows that were read for training, and for the refit.
func (d *Data) distribute(ctx context.Context, train, all *dataloader.Rows, set *colstore.Dataset, group *replicaGroup) error {
	err := errors.Join(train.Seal(), all.Seal())
	if err == nil && d.job.Origin != nil {
		train, err = d.holdOutAsVersion1(ctx, train, set.Rows())
	}
	switch {
	case err != nil:
		return err
	case d.env.Ranks.Size() == 1:
		return eachRow(train, d.addRow)
	}
	if err := d.shuffleAmongRanks(ctx, train, group, d.addRow); err != nil || d.all == nil {
		return err
	}
	return d.shuffleAmongRanks(ctx, all, group, d.addToAll)
}

// shuffleAmongRanks sends this rank's rows to the replicas. Shards of sorted data would each lack some classes.
func (d *Data) shuffleAmongRanks(ctx context.Context, read *dataloader.Rows, group *replicaGroup, receive rowSink) error {
	next, total, err := learn.Number(ctx, d.env.Ranks, read.Count)
	if err != nil {
		return err
	}
	return d.send(ctx, read, receive, func() int {
		next++
		return learn.ReplicaOf(next-1, total, group.replicas) * group.stages
	})
}

// moveHeld sends the held-out rows to each replica's first stage.
func (d *Data) moveHeld(ctx context.Context, group *replicaGroup) error {
	read := d.Held
	d.Held = dataloader.New(d.pool)
	return cmp.Or(d.send(ctx, read, d.Held.Add, func() int { return group.replica * group.stages }), d.Held.Seal())
}

// send sends each of this rank's rows in turn to the rank that nextRank returns.
func (d *Data) send(ctx context.Context, read *dataloader.Rows, receive rowSink, nextRank func() int) error {
	const roundBytes = 4 << 20
	var b nn.Batch
	var buffer []byte
	done := 0 // runs
	return paramsync.AllToAll(ctx, d.env.Ranks, func(sent [][]uint32) (more bool, err error) {
		d.env.Progress(run.Stage{Name: "shuffling rows"}, int64(done), int64(read.Runs()))
		for bytes := 0; done < read.Runs() && bytes < roundBytes; done++ {
			if err := read.Read(&b, done, &buffer); err != nil {
				return false, err
			}
			for row := range b.Rows() {
				to := nextRank()
				sent[to] = dataloader.Pack(sent[to], &b, row)
			}
			bytes += 8*len(b.Features) + 12*b.Rows()
		}
		return done < read.Runs(), nil
	}, func(received []uint32) error {
		dataloader.Unpack(&b, received)
		return eachRowOf(&b, receive)
	})
}

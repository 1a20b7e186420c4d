package neural

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
)

// worker takes a rank's steps. --batch is the rows of one step: in lockstep the replicas share each,
// and otherwise each takes steps of its own.
type worker struct {
	t     *Training
	group *replicaGroup
	sync  paramsync.Synchronizer
	pace  paramsync.Pace // of Downpour, in the present epoch
	meter learn.SyncMeter
	whole *nn.Replica // or else
	part  *nn.Stage

	rows         *dataloader.Iterator
	coming, free []*nn.Batch // filled ahead of their steps, and ready to be filled again
	gradient     nn.Gradient

	// Of the present epoch.
	stage          run.Stage
	rate, lossSum  float64
	next           int   // step
	done, reported int64 // rows
}

func newWorker(t *Training) *worker {
	g := t.group
	w := &worker{t: t, group: g, pace: g.sync.Pace, rows: t.Data.Train.NewIterator()}
	w.meter = learn.SyncMeter{Env: t.Env, Config: g.sync, Replicas: g.replicas}
	c := g.sync
	c.Epsilon = float32(t.Optimizer.Epsilon)
	w.sync = paramsync.New(g.peers, g.shape(), t.Parameters, t.Optimizer.Moments[0], c)
	batch := t.Settings.Batch
	if w.sync.Lockstep() {
		batch = int(learn.ShardSize(int64(batch), 0, g.replicas))
	}
	switch {
	case t.Job.Shared != nil: // a blend is the same on any threads
		w.whole = g.layers.NewReplicaInParts(t.Objective(), batch, 2, t.Env.Workers)
	case g.stages == 1:
		w.whole = g.layers.NewReplica(t.Objective(), batch, t.Env.Workers)
	default:
		w.part = g.layers.NewStage(t.Objective(), batch, g.cuts, g.stage, g.chain, t.Env.Workers)
	}
	return w
}

// shard returns this replica's part of so many rows.
func (w *worker) shard(rows int64) int64 {
	return learn.ShardSize(rows, w.group.replica, w.group.replicas)
}

// steps returns how many this rank takes in an epoch.
func (w *worker) steps() int {
	rows, batch := w.t.Data.Total.Rows, int64(w.t.Settings.Batch)
	if !w.sync.Lockstep() {
		rows = w.shard(rows)
	}
	return int((rows + batch - 1) / batch)
}

// rowsIn returns how many rows this replica has in a step.
func (w *worker) rowsIn(step int) int {
	rows, batch := w.t.Data.Total.Rows, int64(w.t.Settings.Batch)
	from, to := int64(step)*batch, int64(step+1)*batch
	if w.sync.Lockstep() {
		return int(w.shard(min(to, rows)) - w.shard(from))
	}
	return int(min(to, w.shard(rows)) - from)
}

// batches returns those of all replicas in an epoch.
func (w *worker) batches() float64 { return float64(w.t.Data.Total.Rows) / float64(w.t.Settings.Batch) }

// setPace keeps Downpour's staleness within what the steps so far allow, unless the user has set an interval.
func (w *worker) setPace(epoch int) {
	g, o := w.group, w.t.Job.Options
	if !config.FetchEvery.Given(o) && !config.PushEvery.Given(o) {
		w.pace = g.sync.Within(float64(epoch)*w.batches(), g.replicas)
	}
	w.sync.SetPace(w.pace)
	w.meter.Config.Pace = w.pace
	_, turns, active := w.pace.Turn(g.replica, g.replicas)
	w.t.Optimizer.Others = active - 1
	if turns > 1 && epoch == 1 {
		w.t.Env.Notef("an epoch has few steps, so at first the replicas train %d at a time (--fetch-every overrides)", active)
	}
}

// runEpoch uses every row once, leaves all ranks with their parts of the same parameters, and returns the mean loss.
func (w *worker) runEpoch(ctx context.Context, epoch int) (float64, error) {
	t, rows := w.t, w.t.Data.Total.Rows
	w.rows.Shuffle(t.Settings.Seed+uint64(w.group.replica)<<32, uint64(epoch))
	w.stage = run.Stage{Name: fmt.Sprintf("epoch %d", epoch)}
	w.rate = t.Optimizer.Rate
	w.lossSum, w.next, w.done, w.reported = 0, 0, 0, 0
	t.Env.Progress(w.stage, 0, rows)
	if !w.sync.Lockstep() {
		w.setPace(epoch)
	}
	err := w.meter.Epoch(ctx, ErrDiverged, func(ctx context.Context) error { return w.sync.Run(ctx, w.steps(), w) })
	t.Optimizer.Rate = w.rate
	if err != nil {
		return 0, err
	}
	t.Env.Progress(w.stage, rows, rows)
	losses, err := comm.AllGatherValue(ctx, t.Env.Ranks, w.lossSum)
	total := 0.0
	for _, loss := range losses {
		total += loss
	}
	return total / w.batches() * t.Net.LossUnit(), err
}

// batch returns that of a step which is not past. Only a first stage has rows in it.
func (w *worker) batch(step int) (*nn.Batch, error) {
	for w.next+len(w.coming) <= step {
		if len(w.free) == 0 {
			w.free = append(w.free, new(nn.Batch))
		}
		b := w.free[len(w.free)-1]
		if err := w.t.NextBatch(w.rows, b, w.rowsIn(w.next+len(w.coming))); err != nil {
			return nil, err
		}
		w.coming = append(w.coming, b)
		w.free = w.free[:len(w.free)-1]
	}
	return w.coming[step-w.next], nil
}

// Prefetch implements paramsync.Worker.
func (w *worker) Prefetch(step int, rows *paramsync.RowSet) error {
	b, err := w.batch(step)
	if err != nil {
		return err
	}
	b.TableRows = rows.MarkAll(b.TableRows, b.Features)
	return nil
}

// Gradient implements paramsync.Worker.
func (w *worker) Gradient(ctx context.Context, step int) (paramsync.Gradient, error) {
	t := w.t
	b, err := w.batch(step)
	if err != nil {
		return paramsync.Gradient{}, err
	}
	seed := t.Settings.Seed<<40 + uint64(t.Optimizer.Steps)*uint64(w.group.replicas) + uint64(w.group.replica)
	var loss float64
	if w.whole != nil {
		loss = w.whole.Gradients(w.sync.Parameters(), b, seed)
		w.gradient = *w.whole.Gradient
	} else {
		loss, err = w.part.Gradients(ctx, w.sync.Parameters(), b, w.rowsIn(step), seed)
		w.gradient = *w.part.Gradient
	}
	w.coming = slices.Delete(w.coming, 0, 1)
	w.free = append(w.free, b)
	w.next++
	w.lossSum += loss
	g := paramsync.Gradient{Rows: w.gradient.Rows, Values: w.gradient.Values, Dense: w.gradient.Dense}
	return g, cmp.Or(err, t.CheckLoss(w.lossSum, w.batches()))
}

// Apply implements paramsync.Worker.
func (w *worker) Apply(ctx context.Context, step int, g paramsync.Gradient) (rate float32, err error) {
	const reportEvery = 512 // rows
	t := w.t
	if !w.sync.Lockstep() {
		t.Optimizer.Rate = w.rate * w.warmup(step)
		g.Rows, g.Values = nil, nil // only the servers change the table
	}
	w.gradient.Rows, w.gradient.Values, w.gradient.Dense = g.Rows, g.Values, g.Dense
	t.Optimizer.Update(w.sync.Parameters(), &w.gradient)
	w.done += int64(w.rowsIn(step))
	if w.done >= w.reported+reportEvery {
		w.reported = w.done
		t.Env.Progress(w.stage, min(w.done*int64(w.group.replicas), t.Data.Total.Rows), t.Data.Total.Rows)
		err = ctx.Err()
	}
	return float32(t.Optimizer.Rate), err
}

// warmup is the share of the rate at a step of Downpour. Adagrad's steps shrink as 1/√steps, and
// the first ones, which all replicas take at once on stale parameters, would be far too long. This
// makes them as long as if it had been running for a while.
func (w *worker) warmup(step int) float64 {
	const minHeadStart, fewStale = 1000, 32 // steps
	// The stale steps then go no further together, however many they are.
	turn, _, active := w.pace.Turn(w.group.replica, w.group.replicas)
	stale := max(1, float64(active*w.pace.Lag())/fewStale)
	headStart := minHeadStart * stale * stale
	taken := float64(len(w.t.History.Epochs))*w.batches() + float64((turn*w.steps()+step+1)*active)
	return math.Sqrt(taken / (taken + headStart))
}

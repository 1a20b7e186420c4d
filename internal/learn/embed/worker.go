package embed

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/algo/word2vec"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
)

// worker trains word vectors together with other ranks. In a step it trains some rounds as one
// machine does; what that took from each row, damped, is the step's gradient.
type worker struct {
	t      *training
	sync   paramsync.Synchronizer
	meter  learn.SyncMeter
	steps  int // of an epoch
	damper *word2vec.Damper

	turns      []word2vec.Turn  // of the present epoch
	prefetched map[int][]uint32 // the rows of a step
	touched    *paramsync.RowSet
	change     []float32
	lossSum    word2vec.Loss
}

// serverRate is the rate of the servers' Adagrad, whose sums start at its square: a gradient counts
// in full at first, and for less once a number has moved about this far.
const serverRate = 2

// shuffleAmongRanks divides the text anew, so that each rank has as much, and from all over it.
func (t *training) shuffleAmongRanks(ctx context.Context) error {
	const roundsAtOnce = 256
	read, budget := t.corpus, t.env.Budget
	first, total, err := learn.Number(ctx, t.env.Ranks, int64(read.Rounds()))
	if err != nil {
		return err
	}
	defer budget.Cells.Close()
	run.Allow(budget.Derived, budget.Free()/textShare)
	t.corpus = read.Emptied()
	var buffer []byte
	round := 0
	// A message has, for each round, its length and its ids.
	return paramsync.AllToAll(ctx, t.env.Ranks, func(sent [][]uint32) (more bool, err error) {
		for end := min(round+roundsAtOnce, read.Rounds()); round < end && err == nil; round++ {
			to := learn.ReplicaOf(first+int64(round), total, len(sent))
			sent[to], err = read.Export(append(sent[to], uint32(read.Length(round))), round, &buffer)
		}
		return round < read.Rounds(), err
	}, func(received []uint32) (err error) {
		for len(received) > 0 && err == nil {
			end := 1 + received[0]
			err = t.corpus.Import(budget.Derived, received[1:end])
			received = received[end:]
		}
		return err
	})
}

// stepPlan is the steps of an epoch, and how many ranks have text.
type stepPlan struct{ steps, busy int }

// planSteps weighs two needs. Long steps move fewer bytes, since the rounds of one touch much the
// same rows, but a job needs enough of them.
func (t *training) planSteps(ctx context.Context) (plan stepPlan, err error) {
	const enoughSteps, longestForThread = 100, 256
	all, err := comm.AllGatherValue(ctx, t.env.Ranks, struct{ Rounds, Threads int }{t.corpus.Rounds(), t.env.Threads})
	rounds, threads := 1, 1
	for _, theirs := range all {
		rounds = max(rounds, theirs.Rounds)
		threads = max(threads, theirs.Threads)
		plan.busy += min(theirs.Rounds, 1)
	}
	length := max(threads, min(rounds*t.epochs/enoughSteps, longestForThread*threads))
	plan.steps = (rounds + length - 1) / length
	return plan, err
}

// replicaCost returns the bytes that a worker needs beside its model.
func (t *training) replicaCost(steps int) int64 {
	const transfers = 6 // before and after a step, and what is accrued, asked for, sent and received
	s := t.settings
	model := s.Cost(t.corpus.Words.Len(), 0)
	rows := t.corpus.Size() / int64(steps) * int64(max(t.sync.FetchEvery, t.sync.PushEvery)*(2+s.Negatives))
	cost := transfers * min(model, rows*s.Cost(1, 0)/2)
	if t.sync.Downpour {
		cost += model + 2*model/int64(t.env.Ranks.Size())
	}
	return cost
}

func (t *training) newWorker(plan stepPlan) *worker {
	shape := paramsync.Shape{Rows: 2 * t.corpus.Words.Len(), Width: t.model.Stride}
	w := &worker{
		t: t, steps: plan.steps, prefetched: map[int][]uint32{}, touched: shape.NewRowSet(),
		sync:  paramsync.New(t.env.Ranks, shape, t.model.Parameters, t.squares, t.sync),
		meter: learn.SyncMeter{Env: t.env, Config: t.sync, Replicas: t.env.Ranks.Size()},
	}
	concurrent := plan.busy // steps that know nothing of one another
	if !w.sync.Lockstep() {
		concurrent = plan.busy*t.sync.Lag() - 1
	}
	w.damper = t.model.NewDamper(&t.corpus.Vocabulary, concurrent, 1/float64(plan.busy*plan.steps))
	return w
}

// runEpoch leaves all ranks with the same parameters, and returns the loss of all.
func (w *worker) runEpoch(ctx context.Context, turns []word2vec.Turn) (loss word2vec.Loss, err error) {
	w.turns, w.lossSum = turns, word2vec.Loss{}
	err = w.meter.Epoch(ctx, w.t.model.ErrDiverged, func(ctx context.Context) error { return w.sync.Run(ctx, w.steps, w) })
	if err != nil {
		return loss, err
	}
	all, err := comm.AllGatherValue(ctx, w.t.env.Ranks, w.lossSum)
	for _, theirs := range all {
		loss.Add(theirs)
	}
	return loss, err
}

func (w *worker) turnsOf(step int) []word2vec.Turn {
	return w.turns[len(w.turns)*step/w.steps : len(w.turns)*(step+1)/w.steps]
}

// Prefetch implements paramsync.Worker.
func (w *worker) Prefetch(step int, rows *paramsync.RowSet) error {
	w.touched.Clear()
	if err := w.t.trainer.Touched(w.turnsOf(step), w.touched.Mark); err != nil {
		return err
	}
	w.prefetched[step] = slices.Clone(w.touched.Rows)
	for _, row := range w.touched.Rows {
		rows.Mark(row)
	}
	return nil
}

// Gradient implements paramsync.Worker. It leaves the parameters as they were.
func (w *worker) Gradient(ctx context.Context, step int) (g paramsync.Gradient, err error) {
	t := w.t
	rows, known := w.prefetched[step]
	delete(w.prefetched, step)
	w.touched.Clear()
	for _, row := range rows {
		w.touched.Mark(row)
	}
	if !known {
		if err := t.trainer.Touched(w.turnsOf(step), w.touched.Mark); err != nil {
			return g, err
		}
	}
	w.touched.Copy(t.model.Parameters)
	loss, err := t.trainer.Run(ctx, w.turnsOf(step), t.progress)
	w.lossSum.Add(loss)
	g = paramsync.Gradient{Rows: w.touched.Rows, Values: w.touched.Values}
	progress := (float64(t.done) + (float64(step)+0.5)/float64(w.steps)) / float64(t.epochs)
	w.eachRow(g, func(row uint32, parameters, values []float32) {
		w.change = append(w.change[:0], values...)
		kernel.AddScaled(w.change, parameters, -1)
		copy(parameters, values)
		clear(values)
		kernel.AddScaled(values, w.change, w.damper.Share(row, progress))
	})
	return g, err
}

// Apply implements paramsync.Worker.
func (w *worker) Apply(_ context.Context, _ int, g paramsync.Gradient) (float32, error) {
	w.eachRow(g, func(_ uint32, parameters, values []float32) { kernel.AddScaled(parameters, values, -1) })
	return serverRate, nil
}

func (w *worker) eachRow(g paramsync.Gradient, visit func(row uint32, parameters, values []float32)) {
	model := w.t.model
	for i, row := range g.Rows {
		visit(row, model.Parameters[int(row)*model.Stride:][:model.Stride], g.Values[i*model.Stride:][:model.Stride])
	}
}

package solver

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// span is how many features or sums one task takes. It is fixed, so that floats summed by span
// add up the same on any number of threads.
const span = 2048

func spans(n int) int { return (n + span - 1) / span }

func spanOf(i, n int) (from, to int) { return i * span, min((i+1)*span, n) }

// passes is what every method does over the rows.
type passes struct {
	*Solver
	starts  []int // each group's first row, and the number of rows
	workers []*worker
}

// worker is one goroutine's scratch.
type worker struct {
	buffers            [2][]byte
	floats, rowScratch []float32
	zeros              []float32 // a row's worth, left zero
	sums               []int64   // left zero
	summed             bool
	totals             []runTotals // by run
	tables             []*matrix.Table
	grad, hess         [][]float32
	numbers, moves     []float64
	slopes             []slope
}

// runTotals is what evaluating a run adds up.
type runTotals struct {
	loss    kernel.ExactSum
	largest [2]float32
}

func newPasses(s *Solver) passes {
	p := passes{Solver: s, starts: []int{0}}
	for _, rows := range s.Matrix.Rows {
		p.starts = append(p.starts, p.starts[len(p.starts)-1]+rows)
	}
	for range s.Workers.Size() {
		p.workers = append(p.workers, new(worker))
	}
	return p
}

func resize[T any](s *[]T, n int) []T {
	if n > cap(*s) {
		*s = kernel.MakeLarge[T](n)
	}
	*s = (*s)[:n]
	return *s
}

func lanesOf(runs []*run) (lanes []*lane) {
	for _, r := range runs {
		lanes = append(lanes, r.lanes...)
	}
	return lanes
}

// eachGroup calls body for every group with ranges that cover n models. A task takes all the
// models, and so reads its group once, unless there are too few groups to keep the threads busy.
func (p *passes) eachGroup(ctx context.Context, n int, body func(w *worker, group, from, to int) error) error {
	groups, shares := len(p.Matrix.Rows), 1
	if groups < 4*p.Workers.Size() {
		shares = min(n, 4*p.Workers.Size())
	}
	return p.Workers.ForErr(ctx, groups*shares, func(worker, i int) error {
		return body(p.workers[worker], i/shares, i%shares*n/shares, (i%shares+1)*n/shares)
	})
}

// sharedSums is the number of sums from which a copy for each thread is too much where memory is short.
const sharedSums = 1 << 20

// sumOverGroups is eachGroup for a body that adds to so many sums of its worker for each model.
func (p *passes) sumOverGroups(ctx context.Context, n, sums int, body func(w *worker, group, from, to int) error) error {
	if sums < sharedSums || !p.Pager.Started() {
		return p.eachGroup(ctx, n, body)
	}
	for group := range p.Matrix.Rows {
		if err := cmp.Or(ctx.Err(), body(p.workers[0], group, 0, n)); err != nil {
			return err
		}
	}
	return nil
}

// derivatives is where a method wants a lane's grad and hess for a group, and what it does with them.
type derivatives struct {
	place func(w *worker, l *lane, k, group int) (grad, hess []float32) // k counts the task's lanes
	use   func(w *worker, runs []*run, group int) error                 // may be nil; w.grad and w.hess are by lane
	sums  int                                                           // how many use adds to the accumulators
}

// measure sets each run's objective at its trial point, and its lanes' largest derivatives. It
// returns d's sums as combine does.
func (p *passes) measure(ctx context.Context, runs []*run, d derivatives) ([]int64, error) {
	lanes, m := lanesOf(runs), p.Matrix
	for _, l := range lanes {
		m.Prepare(&l.table, l.of(l.trial))
	}
	tasks := m.Parts() + spans(m.Features()-1)
	penalties := make([]float64, len(lanes)*tasks)
	p.Workers.For(len(penalties), func(_, i int) {
		if l, part := lanes[i/tasks], i%tasks; part < m.Parts() {
			m.Tabulate(&l.table, l.of(l.trial), part)
		} else {
			from, to := spanOf(part-m.Parts(), m.Features()-1)
			penalties[i] = l.totalPenalty(from+1, to+1)
		}
	})
	// One sum over ranks carries the losses too, and the largest derivatives in a slot for each rank.
	lossSize := len(kernel.ExactSum{})
	size := d.sums + len(runs)*(lossSize+p.Ranks.Size())
	for _, w := range p.workers {
		clear(resize(&w.totals, len(runs)))
	}
	p.workers[0].accumulator(size)
	err := p.sumOverGroups(ctx, len(runs), d.sums/max(1, len(runs)), func(w *worker, group, from, to int) error {
		if err := w.gradients(m, runs[from:to], w.totals[from:to], group, d); err != nil || d.use == nil {
			return err
		}
		return d.use(w, runs[from:to], group)
	})
	if err != nil {
		return nil, err
	}
	sums := p.combineThreads(d.sums)[:size]
	losses := kernel.View[kernel.ExactSum](sums[d.sums:][:len(runs)*lossSize])
	slots := kernel.View[[2]float32](sums[d.sums+len(runs)*lossSize:])
	for _, w := range p.workers {
		for i := range w.totals {
			addInto(losses[i][:], w.totals[i].loss[:])
			mine := &slots[i*p.Ranks.Size()+p.Ranks.Rank()]
			*mine = larger(*mine, w.totals[i].largest)
		}
	}
	if err := p.Ranks.AllReduce(ctx, sums); err != nil {
		return nil, err
	}
	for i, r := range runs {
		r.objective = losses[i].Value()
		var largest [2]float32
		for _, theirs := range slots[i*p.Ranks.Size():][:p.Ranks.Size()] {
			largest = larger(largest, theirs)
		}
		for _, l := range r.lanes {
			l.largest = largest
			for _, penalty := range penalties[:tasks] {
				r.objective += penalty
			}
			penalties = penalties[tasks:]
		}
	}
	clear(sums[d.sums:])
	return sums[:d.sums], nil
}

func larger(a, b [2]float32) [2]float32 { return [2]float32{max(a[0], b[0]), max(a[1], b[1])} }

// gradients scores one group and leaves the weighted derivatives in w.grad and w.hess.
func (w *worker) gradients(m *matrix.Matrix, runs []*run, totals []runTotals, group int, d derivatives) error {
	w.tables, w.grad, w.hess = w.tables[:0], w.grad[:0], w.hess[:0]
	for _, run := range runs {
		for _, l := range run.lanes {
			grad, hess := d.place(w, l, len(w.tables), group)
			w.tables, w.grad, w.hess = append(w.tables, &l.table), append(w.grad, grad), append(w.hess, hess)
		}
	}
	if err := m.Score(group, w.tables, w.grad, &w.buffers[0]); err != nil {
		return err
	}
	losses, grad, hess := resize(&w.floats, m.Rows[group]), w.grad, w.hess
	for i, run := range runs {
		labels, err := run.Labels.Read(group, &w.buffers[0])
		if err != nil {
			return err
		}
		weights, err := run.RowWeights.Read(group, &w.buffers[1])
		if err != nil {
			return err
		}
		outputs, t := len(run.lanes), &totals[i]
		run.Loss.Gradients(losses, grad[:outputs], hess[:outputs], labels)
		if weights != nil {
			kernel.Multiply(losses, weights)
		}
		t.loss.Add(losses)
		for k := range outputs {
			if weights != nil {
				kernel.Multiply(grad[k], weights)
				kernel.Multiply(hess[k], weights)
			}
			t.largest = larger(t.largest, [2]float32{kernel.MaxAbs(grad[k]), kernel.MaxAbs(hess[k])})
		}
		grad, hess = grad[outputs:], hess[outputs:]
	}
	return nil
}

// accumulator returns the worker's n sums for the current pass.
func (w *worker) accumulator(n int) []int64 {
	if len(w.sums) < n {
		w.sums = kernel.MakeLarge[int64](n)
	}
	w.summed = true
	return w.sums[:n]
}

// combine adds up the first n sums of all workers and ranks. The caller must zero the result
// before the next pass.
func (p *passes) combine(ctx context.Context, n int) ([]int64, error) {
	total := p.combineThreads(n)
	return total, p.Ranks.AllReduce(ctx, total)
}

// combineThreads adds up this rank's sums in the first worker's accumulator.
func (p *passes) combineThreads(n int) []int64 {
	total := p.workers[0].accumulator(n)
	others := slices.DeleteFunc(slices.Clone(p.workers[1:]), func(w *worker) bool { return !w.summed })
	if len(others) > 0 {
		p.Workers.For(spans(n), func(_, i int) {
			from, to := spanOf(i, n)
			for _, w := range others {
				addInto(total[from:to], w.sums[from:to])
				clear(w.sums[from:to])
			}
		})
	}
	for _, w := range others {
		w.summed = false
	}
	return total
}

func addInto(total, part []int64) {
	for i, v := range part[:len(total)] {
		total[i] += v
	}
}

// maxOnRanks returns the largest of all ranks' values. Each rank must have one.
func (s *Solver) maxOnRanks(ctx context.Context, values []float32) (float32, error) {
	largest := []float32{slices.Max(values)}
	err := comm.AllReduceMax(ctx, s.Ranks, largest)
	return largest[0], err
}

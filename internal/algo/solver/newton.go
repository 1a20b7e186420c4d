package solver

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// newton is proximal Newton with one sweep of block coordinate descent for each quadratic model,
// after newGLMNET (Yuan, Ho, Lin, 2012). The values of a one-hot column share no row, so a whole
// column takes its exact step at once. It keeps two floats for each row and output.
type newton struct {
	passes
}

func (n *newton) evaluate(ctx context.Context, runs []*run) error {
	for _, l := range lanesOf(runs) {
		if rows := n.starts[len(n.starts)-1]; l.grad == nil {
			both := kernel.MakeLarge[float32](2 * rows)
			l.grad, l.hess = both[:rows], both[rows:]
		}
	}
	_, err := n.measure(ctx, runs, derivatives{place: func(_ *worker, l *lane, _, group int) (grad, hess []float32) {
		return n.rows(l, group)
	}})
	return err
}

func (n *newton) rows(l *lane, group int) (grad, hess []float32) {
	from, to := n.starts[group], n.starts[group+1]
	return l.grad[from:to], l.hess[from:to]
}

// maxLanes returns how many lanes to sweep side by side. Many save reads from disk and sums over
// ranks; otherwise a few give every thread work and keep their rows in cache.
func (n *newton) maxLanes() int {
	const maxSums = 1 << 22    // in a worker's accumulator
	const cachedRows = 1 << 16 // for a thread
	lanes := math.MaxInt
	if !n.Spilled && n.Ranks.Size() == 1 {
		lanes = int(int64(cachedRows*n.Workers.Size()) / n.Matrix.Total)
	}
	return min(lanes, maxSums/n.largestSums())
}

func (n *newton) propose(ctx context.Context, runs []*run) error {
	maxLanes := n.maxLanes()
	for _, r := range runs {
		copy(r.end, r.Weights)
		r.longStep.Store(false)
	}
	// The order of a sweep follows from its number, so that a member takes the same path in any set.
	lanes := lanesOf(runs)
	slices.SortStableFunc(lanes, func(a, b *lane) int { return a.Iterations - b.Iterations })
	for len(lanes) > 0 {
		size := 1
		for size < min(len(lanes), maxLanes) && lanes[size].Iterations == lanes[0].Iterations {
			size++
		}
		if err := n.sweep(ctx, lanes[:size]); err != nil {
			return err
		}
		lanes = lanes[size:]
	}
	for _, r := range runs {
		r.gain, r.predicted = 0, 0
		for _, l := range r.lanes {
			r.gain, r.predicted = r.gain+l.moved, r.predicted+max(l.moved-l.untaken, 0)/2
		}
		if r.Loss.Kind == loss.Softmax {
			n.centre(r)
		}
	}
	return nil
}

func (n *newton) sweep(ctx context.Context, lanes []*lane) error {
	for _, l := range lanes {
		// Within a sweep grad moves by hess times the steps, so its scale allows for both. An overflow
		// would spoil only this step, which the line search then refuses.
		bound := float64(l.largest[0] + l.largest[1])
		l.fixed[0] = kernel.NewScale(bound, n.Matrix.Total)
		l.fixed[1] = kernel.NewScale(float64(l.largest[1]), n.Matrix.Total)
		l.moved, l.untaken, l.step = 0, 0, append(l.step[:0], 0)
	}
	order := rand.New(rand.NewPCG(n.Seed, uint64(lanes[0].Iterations)))
	groups := shuffled(n.Matrix.OneHot, order)
	if len(n.Matrix.Sparse)+len(n.Matrix.Dense) > 0 || len(groups) == 0 {
		groups = append(groups, constant) // brings grad up to date, and steps the intercept
	}
	last := constant
	var totals []pair
	for _, f := range groups {
		sums, err := n.sumByCode(ctx, lanes, last, f)
		if err != nil {
			return err
		}
		totals, last = n.stepOneHot(lanes, f, sums), f
	}
	if err := n.sweepDense(ctx, lanes); err != nil {
		return err
	}
	return n.sweepSparse(ctx, lanes, shuffled(n.Matrix.Sparse, order), totals)
}

// shuffled draws only raw numbers from the generator, whose stream is fixed for all Go versions.
func shuffled[T any](items []T, rng *rand.Rand) []T {
	items = slices.Clone(items)
	for i := range items {
		j := rng.Uint64() % uint64(i+1)
		items[i], items[j] = items[j], items[i]
	}
	return items
}

// constant is the one-hot group that gives every row code 0.
var (
	constant  = &matrix.OneHotGroup{Codes: 1}
	zeroCodes = make([]byte, 2*table.MaxRows)
)

func readCodes(f *matrix.OneHotGroup, group int, buffer *[]byte) (kernel.Codes, error) {
	if f == constant {
		return kernel.Codes{Bytes: zeroCodes}, nil
	}
	return f.Read(group, buffer)
}

// sumByCode lets grad follow the last one-hot group's step, and returns each lane's sums of grad and hess by the
// codes of the next.
func (n *newton) sumByCode(ctx context.Context, lanes []*lane, last, next *matrix.OneHotGroup) ([]int64, error) {
	size := 2 * next.Codes
	err := n.sumOverGroups(ctx, len(lanes), size, func(w *worker, group, from, to int) error {
		lastCodes, err := readCodes(last, group, &w.buffers[0])
		if err != nil {
			return err
		}
		codes, err := readCodes(next, group, &w.buffers[1])
		if err != nil {
			return err
		}
		sums := w.accumulator(len(lanes) * size)
		for k := from; k < to; k++ {
			grad, hess := n.rows(lanes[k], group)
			kernel.Sweep(grad, hess, lanes[k].step, lastCodes, codes, sums[k*size:][:size], lanes[k].fixed)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return n.combine(ctx, len(lanes)*size)
}

// centre shifts each feature's weights, over the classes, to where their penalty is least. The
// loss does not see that shift, so the sweep alone would be slow to find it.
func (n *newton) centre(r *run) {
	features, classes := n.Matrix.Features(), len(r.lanes)
	if r.L1 > 0 && r.L2 > 0 {
		return
	}
	n.Workers.For(spans(features), func(worker, i int) {
		weights := resize(&n.workers[worker].numbers, classes)
		for j, to := spanOf(i, features); j < to; j++ {
			shift, zeros := 0.0, 0
			for k := range weights {
				weights[k] = r.end[k*features+j]
				shift += weights[k] / float64(classes)
				if weights[k] == 0 {
					zeros++
				}
			}
			if r.L1 > 0 && j > 0 {
				if 2*zeros >= classes {
					continue
				}
				slices.Sort(weights)
				shift = min(max(0, weights[(classes-1)/2]), weights[classes/2]) // the median nearest zero
			}
			for k := range weights {
				r.end[k*features+j] -= shift
			}
		}
	})
}

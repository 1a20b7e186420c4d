package solver

import (
	"context"
	"math"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// A block's features overlap, so their steps, each found as if alone, are scaled back together
// to the minimum of the quadratic model along them. The intercept follows every step at its own
// optimum, which amounts to centring the features.

// blockStep is one lane's progress through the blocks of a sweep.
type blockStep struct {
	*lane
	curvature float64   // of the intercept
	shift     float64   // the intercept's steps so far, which grad does not include
	steps     []float64 // of the current block, unscaled
	blockTotals
}

// blockTotals are sums over a block's features of each one's step d times …
type blockTotals struct {
	descent float64 // … its gradient, plus the rise of the penalty
	alone   float64 // … d times its curvature in the loss
	shared  float64 // … the curvature that it shares with the intercept
	gain    float64
}

func (n *newton) sweepSparse(ctx context.Context, lanes []*lane, blocks []*matrix.SparseBlock, totals []pair) error {
	states := make([]*blockStep, len(lanes))
	for k, l := range lanes {
		states[k] = &blockStep{lane: l, curvature: totals[k].h, shift: float64(l.step[0])}
		if l.NoIntercept {
			states[k].curvature = 0
		}
	}
	var last *matrix.SparseBlock
	for _, b := range blocks {
		sums, err := n.sumByFeature(ctx, lanes, last, b)
		if err != nil {
			return err
		}
		n.proposeBlock(states, b, sums)
		together, err := n.curvatureAlong(ctx, states, b)
		if err != nil {
			return err
		}
		n.takeBlock(states, b, together)
		last = b
	}
	return nil
}

// stride is the sums kept for a feature: of grad·x and hess·x², and of hess·x where that differs.
func stride(b *matrix.SparseBlock) int {
	if b.Weighted {
		return 3
	}
	return 2
}

// sumByFeature lets grad follow the last block's step, if any, and sums by the next block's features.
func (n *newton) sumByFeature(ctx context.Context, lanes []*lane, last, next *matrix.SparseBlock) ([]int64, error) {
	size := stride(next) * next.Count
	err := n.sumOverGroups(ctx, len(lanes), size, func(w *worker, group, from, to int) (err error) {
		var moved matrix.Entries
		if last != nil {
			moved, err = last.Read(group, &w.buffers[0])
			if err != nil {
				return err
			}
		}
		entries, err := next.Read(group, &w.buffers[1])
		if err != nil {
			return err
		}
		sums := w.accumulator(len(lanes) * size)
		for k := from; k < to; k++ {
			grad, hess := n.rows(lanes[k], group)
			moved.Follow(grad, hess, lanes[k].step)
			entries.Accumulate(sums[k*size:][:size], grad, hess, lanes[k].fixed)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return n.combine(ctx, len(lanes)*size)
}

// proposeBlock finds each feature's own step, and zeroes the sums.
func (n *newton) proposeBlock(states []*blockStep, b *matrix.SparseBlock, sums []int64) {
	count, width := b.Count, stride(b)
	for _, s := range states {
		resize(&s.steps, count)
		resize(&s.step, count)
		s.blockTotals = blockTotals{}
	}
	tasks := spans(count)
	parts := make([]blockTotals, len(states)*tasks)
	n.Workers.For(len(parts), func(_, i int) {
		from, to := spanOf(i%tasks, count)
		mine := sums[i/tasks*count*width:][from*width : to*width]
		parts[i] = states[i/tasks].propose(b, from, mine)
		clear(mine)
	})
	for i, part := range parts {
		t := &states[i/tasks].blockTotals
		*t = blockTotals{t.descent + part.descent, t.alone + part.alone, t.shared + part.shared, t.gain + part.gain}
	}
}

// propose finds the steps of a span of features.
func (s *blockStep) propose(b *matrix.SparseBlock, from int, sums []int64) blockTotals {
	gUnit, hUnit := s.units()
	width, first, inverse := stride(b), b.First+from, 0.0
	if s.curvature > 0 {
		inverse = (1 - 1e-7) / s.curvature
	}
	weights := s.of(s.end)[first:][:len(sums)/width]
	steps, step := s.steps[from:][:len(weights)], s.step[from:][:len(weights)]
	l1, l2, shift := s.L1, s.L2, s.shift
	var descent, alone, together, quadTerm float64
	for i, w := range weights {
		own := sums[i*width:][:width]
		h, shared := float64(own[1])*hUnit, float64(own[width-1])*hUnit
		g, centred := float64(own[0])*gUnit+float64(shared*shift), math.Abs(h-float64(shared*shared*inverse))
		if b.Weighted {
			l1, l2 = s.penalty(first + i)
		}
		d := unboundedStep(w, g, centred, l1, l2)
		if !(math.Abs(d) <= 1) || s.Excluded != nil {
			d, _ = s.prox(first+i, w, g, centred)
		}
		if b.Weighted && s.isLongStep(w, d) {
			s.longStep.Store(true)
		}
		steps[i], step[i] = d, float32(d)
		descent += float64(d*g) + rise(w, d, l1, l2)
		alone, together, quadTerm = alone+float64(h*d*d), together+float64(shared*d), quadTerm+float64(centred*d*d)
	}
	return blockTotals{descent, alone, together, -2*descent - quadTerm}
}

// curvatureAlong returns Σ hess·(x·steps)² for each lane.
func (n *newton) curvatureAlong(ctx context.Context, states []*blockStep, b *matrix.SparseBlock) ([]float64, error) {
	together := make([]float64, len(states))
	if b.Count == 1 {
		for k, s := range states {
			together[k] = s.alone
		}
		return together, nil
	}
	// The sum is at most the features in a row times their own curvatures; the scale's headroom
	// covers rows with more than maxOverlap.
	const maxOverlap = 1024
	scales := make([]kernel.Scale, len(states))
	for k, s := range states {
		scales[k] = kernel.NewScale(float64(min(b.Count, maxOverlap))*s.alone, 1)
	}
	err := n.eachGroup(ctx, len(states), func(w *worker, group, from, to int) error {
		e, err := b.Read(group, &w.buffers[0])
		for k := from; k < to && err == nil; k++ {
			_, hess := n.rows(states[k].lane, group)
			moves := resize(&w.zeros, len(hess))
			e.Gather(moves, states[k].step)
			w.accumulator(len(states))[k] += e.TakeSquares(moves, hess, scales[k])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	sums, err := n.combine(ctx, len(states))
	for k, sum := range sums {
		together[k] = float64(sum) * scales[k].Unit()
	}
	clear(sums)
	return together, err
}

// takeBlock scales the steps and takes them.
func (n *newton) takeBlock(states []*blockStep, b *matrix.SparseBlock, together []float64) {
	fractions := make([]float64, len(states))
	for k, s := range states {
		curvature, follows := together[k], 0.0
		if s.curvature > 0 {
			follows = -s.shared / s.curvature
			curvature += float64(follows * s.shared)
		}
		// The whole step is taken when it is near enough the best, as only it lands on exact zeros.
		fractions[k] = 1
		if -s.descent < 0.7*curvature {
			fractions[k] = max(-s.descent, 0) / curvature
		}
		s.shift += float64(fractions[k] * follows)
		s.of(s.end)[0] += float64(fractions[k] * follows)
		s.moved += s.gain
		s.untaken += s.gain + float64(fractions[k]*(2*s.descent+float64(fractions[k]*curvature)))
	}
	tasks := spans(b.Count)
	n.Workers.For(len(states)*tasks, func(_, i int) {
		s, fraction := states[i/tasks], fractions[i/tasks]
		from, to := spanOf(i%tasks, b.Count)
		weights, step := s.of(s.end)[b.First:][from:to], s.step[from:to]
		for id, whole := range s.steps[from:to] {
			d := float64(fraction * whole)
			weights[id] += d
			step[id] = float32(d)
		}
	})
}

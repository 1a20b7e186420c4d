package linear

import (
	"context"

	"github.com/covey-ml/covey/internal/kernel"
	"github.com/covey-ml/covey/internal/matrix"
)

// A block's features overlap, so their steps, each found as if alone, are scaled back together
// to the minimum of the quadratic model along them. The intercept follows every step at its own
// optimum, which amounts to centring the features.

// blockStep is one lane's progress through the blocks of a sweep.
type blockStep struct {
	*lane
	curvature float64   // of the intercept
	shift     float64   // the intercept's steps so far, which r does not include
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

func (n *newton) sweepBlocks(ctx context.Context, lanes []*lane, blocks []*matrix.Block, totals []pair) error {
	states := make([]*blockStep, len(lanes))
	for k, l := range lanes {
		states[k] = &blockStep{lane: l, curvature: totals[k].h, shift: float64(l.step[0])}
		if l.NoIntercept {
			states[k].curvature = 0
		}
	}
	var last *matrix.Block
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

// stride is the sums kept for a feature: of r·x and h·x², and of h·x where that differs.
func stride(b *matrix.Block) int {
	if b.Weighted {
		return 3
	}
	return 2
}

// sumByFeature lets r follow the last block's step, if any, and sums by the next block's features.
func (n *newton) sumByFeature(ctx context.Context, lanes []*lane, last, next *matrix.Block) ([]int64, error) {
	size := stride(next) * len(next.Features)
	err := n.eachGroup(ctx, len(lanes), func(w *worker, group, from, to int) (err error) {
		var moved matrix.Entries
		if last != nil {
			if moved, err = last.Read(group, &w.buffers[0]); err != nil {
				return err
			}
		}
		entries, err := next.Read(group, &w.buffers[1])
		if err != nil {
			return err
		}
		sums := w.accumulator(len(lanes) * size)
		for k := from; k < to; k++ {
			r, h := n.rows(lanes[k], group)
			follow(r, h, lanes[k].step, &moved)
			accumulate(sums[k*size:][:size], r, h, &entries, lanes[k].fixed)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return n.combine(ctx, len(lanes)*size)
}

func follow(r, h, step []float32, e *matrix.Entries) {
	rows, h := e.Rows[:len(e.IDs)], h[:len(r)]
	if len(e.Amounts) == 0 {
		for i, id := range e.IDs {
			r[rows[i]] += float32(h[rows[i]] * step[id])
		}
		return
	}
	amounts := e.Amounts[:len(e.IDs)]
	for i, id := range e.IDs {
		r[rows[i]] += float32(h[rows[i]] * step[id] * amounts[i])
	}
}

func accumulate(sums []int64, r, h []float32, e *matrix.Entries, fixed [2]kernel.Scale) {
	rows, h := e.Rows[:len(e.IDs)], h[:len(r)]
	gScale, hScale := fixed[0], fixed[1]
	if len(e.Amounts) == 0 {
		pairs := kernel.View[[2]int64](sums)
		for i, id := range e.IDs {
			s, row := &pairs[id], rows[i]
			s[0] += gScale.Fix(float64(r[row]))
			s[1] += hScale.Fix(float64(h[row]))
		}
		return
	}
	triples, amounts := kernel.View[[3]int64](sums), e.Amounts[:len(e.IDs)]
	for i, id := range e.IDs {
		s, row, x := &triples[id], rows[i], float64(amounts[i])
		hx := float64(h[row]) * x // products of two float32s are exact, fused or not
		s[0] += gScale.Fix(float64(r[row]) * x)
		s[1] += hScale.Fix(float64(hx * x))
		s[2] += hScale.Fix(hx)
	}
}

// proposeBlock finds each feature's own step, and zeroes the sums.
func (n *newton) proposeBlock(states []*blockStep, b *matrix.Block, sums []int64) {
	count, width := len(b.Features), stride(b)
	for _, s := range states {
		resize(&s.steps, count)
		resize(&s.step, count)
		s.blockTotals = blockTotals{}
	}
	tasks := spans(count)
	parts := make([]blockTotals, len(states)*tasks)
	n.Crew.Each(len(parts), func(_, i int) {
		from, to := spanOf(i%tasks, count)
		mine := sums[i/tasks*count*width:][from*width : to*width]
		parts[i] = states[i/tasks].propose(b.Features[from:to], from, mine, width)
		clear(mine)
	})
	for i, part := range parts {
		t := &states[i/tasks].blockTotals
		*t = blockTotals{t.descent + part.descent, t.alone + part.alone, t.shared + part.shared, t.gain + part.gain}
	}
}

func (s *blockStep) propose(features []int32, first int, sums []int64, width int) (t blockTotals) {
	gUnit, hUnit := s.units()
	weights, inverse := s.of(s.end), 0.0
	if s.curvature > 0 {
		inverse = (1 - 1e-7) / s.curvature
	}
	for i, j := range features {
		own := sums[i*width:][:width]
		h, shared := float64(own[1])*hUnit, float64(own[width-1])*hUnit
		g := float64(own[0])*gUnit + float64(shared*s.shift)
		centred := max(h-float64(shared*shared*inverse), 0)
		d, _ := s.prox(int(j), weights[j], g, centred)
		if s.steps[first+i], s.step[first+i] = d, float32(d); d != 0 {
			descent := float64(g*d) + s.penaltyRise(int(j), weights[j], d)
			t = blockTotals{t.descent + descent, t.alone + float64(h*d*d), t.shared + float64(shared*d), t.gain - 2*descent - float64(centred*d*d)}
		}
	}
	return t
}

// curvatureAlong returns Σ h·(x·steps)² for each lane.
func (n *newton) curvatureAlong(ctx context.Context, states []*blockStep, b *matrix.Block) ([]float64, error) {
	together := make([]float64, len(states))
	if len(b.Features) == 1 {
		for k, s := range states {
			together[k] = s.alone
		}
		return together, nil
	}
	size := len(states) * len(kernel.ExactSum{})
	err := n.eachGroup(ctx, len(states), func(w *worker, group, from, to int) error {
		e, err := b.Read(group, &w.buffers[0])
		if err != nil {
			return err
		}
		sums := kernel.View[kernel.ExactSum](w.accumulator(size))
		for k := from; k < to; k++ {
			_, h := n.rows(states[k].lane, group)
			moves := resize(&w.zeros, len(h))
			e.Gather(moves, states[k].step)
			sums[k].Add(w.takeSquares(moves, h, e.Rows))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	sums, err := n.combine(ctx, size)
	for k := range together {
		together[k] = kernel.View[kernel.ExactSum](sums)[k].Value()
	}
	clear(sums)
	return together, err
}

// takeSquares returns h·move² of the given rows, among zeros, and leaves the moves zero.
func (w *worker) takeSquares(moves, h []float32, rows []uint16) []float32 {
	if 2*len(rows) > len(moves) {
		squares := resize(&w.floats, len(moves))
		copy(squares, moves)
		clear(moves)
		kernel.Multiply(squares, squares)
		kernel.Multiply(squares, h)
		return squares
	}
	squares := resize(&w.floats, len(rows))
	for i, row := range rows {
		squares[i], moves[row] = moves[row]*moves[row]*h[row], 0
	}
	return squares
}

// takeBlock scales the steps and takes them.
func (n *newton) takeBlock(states []*blockStep, b *matrix.Block, together []float64) {
	fractions := make([]float64, len(states))
	for k, s := range states {
		curvature, follows := together[k], 0.0
		if s.curvature > 0 {
			follows = -s.shared / s.curvature
			curvature += float64(follows * s.shared)
		}
		// The whole step is taken when it is near enough the best, as only it lands on exact zeros.
		if fractions[k] = 1; -s.descent < 0.7*curvature {
			fractions[k] = max(-s.descent, 0) / curvature
		}
		s.shift += float64(fractions[k] * follows)
		s.of(s.end)[0] += float64(fractions[k] * follows)
		s.moved += s.gain
	}
	tasks := spans(len(b.Features))
	n.Crew.Each(len(states)*tasks, func(_, i int) {
		s, fraction := states[i/tasks], fractions[i/tasks]
		weights := s.of(s.end)
		for id, to := spanOf(i%tasks, len(b.Features)); id < to; id++ {
			d := float64(fraction * s.steps[id])
			weights[b.Features[id]] += d
			s.step[id] = float32(d)
		}
	})
}

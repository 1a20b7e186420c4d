package tree

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// ErrDiverged is the error for derivatives that are not finite.
var ErrDiverged = errors.New("the scores have grown beyond all bounds; lower --rate")

// Evaluate finds the derivatives of the present scores, and sets HeldLoss.
func (b *Booster) Evaluate(ctx context.Context) (err error) {
	b.HeldLoss, err = b.differentiate(ctx, true)
	return err
}

// Measure sets TrainedLoss.
func (b *Booster) Measure(ctx context.Context) (err error) {
	b.TrainedLoss, err = b.differentiate(ctx, false)
	return err
}

// differentiate returns the loss of the held-out rows, or else of the others.
func (b *Booster) differentiate(ctx context.Context, held bool) (float64, error) {
	for i := range b.scratch {
		clear(b.scratch[i].largest)
		clear(b.scratch[i].sum[:])
	}
	err := b.eachGroup(ctx, func(w *scratch, g *groupState) error { return g.differentiate(w, b.loss, held) })
	if err != nil {
		return 0, err
	}
	all := &b.scratch[0]
	for i := 1; i < len(b.scratch); i++ {
		for k, count := range &b.scratch[i].sum {
			all.sum[k] += count
		}
		for k, x := range b.scratch[i].largest {
			all.largest[k] = max(all.largest[k], x)
		}
	}
	err = b.ranks.AllReduce(ctx, all.sum[:])
	return all.sum.Value(), err
}

func (g *groupState) differentiate(w *scratch, l loss.Loss, held bool) error {
	labels, labelsErr := read[float32](g.Labels, &w.buffers[0])
	weights, weightsErr := read[float32](g.Weights, &w.buffers[1])
	heldWeights, heldErr := read[float32](g.Held, &w.buffers[2])
	if err := cmp.Or(labelsErr, weightsErr, heldErr); err != nil {
		return err
	}
	for k, scores := range g.scores {
		w.r[k], w.h[k] = g.r[k][:g.Rows], g.h[k][:g.Rows]
		copy(w.r[k], scores)
	}
	losses := w.losses[:g.Rows]
	l.Gradients(losses, w.r, w.h, labels)
	for k := range g.scores {
		for i, x := range [2][]float32{w.r[k], w.h[k]} {
			if weights != nil {
				kernel.Multiply(x, weights)
			}
			w.largest[2*k+i] = max(w.largest[2*k+i], kernel.MaxAbs(x))
		}
	}
	switch {
	case held && heldWeights == nil:
		return nil
	case held:
		kernel.Multiply(losses, heldWeights)
	case weights != nil:
		kernel.Multiply(losses, weights)
	}
	w.sum.Add(losses)
	return nil
}

// measureDerivatives sets the sizes.
func (b *Booster) measureDerivatives(ctx context.Context) error {
	const units = 1 << 40 // in the largest
	largest := b.scratch[0].largest
	if err := comm.AllReduceMax(ctx, b.ranks, largest); err != nil {
		return err
	}
	if !(kernel.MaxAbs(largest) <= math.MaxFloat32) {
		return ErrDiverged
	}
	sums := make([]int64, 3*len(b.sizes))
	for k := range b.sizes {
		s := &b.sizes[k]
		s.largestR, s.largestH = max(float64(largest[2*k]), tiny), max(float64(largest[2*k+1]), tiny)
		perR, perH := units/s.largestR, units/s.largestH
		var sumR, sumH, rows int64
		for i := range b.groups {
			g := &b.groups[i]
			for _, row := range g.probes {
				r, h := g.r[k][row], g.h[k][row]
				sumR += int64(math.Abs(float64(r)) * perR)
				sumH += int64(float64(h) * perH)
				rows += int64(min(math.Float32bits(h), 1))
			}
		}
		sums[3*k], sums[3*k+1], sums[3*k+2] = sumR, sumH, rows
	}
	err := b.ranks.AllReduce(ctx, sums)
	for k := range b.sizes {
		s, rows := &b.sizes[k], float64(max(sums[3*k+2], 1))
		s.meanR = max(float64(sums[3*k])/rows/units*s.largestR, tiny)
		s.meanH = max(float64(sums[3*k+1])/rows/units*s.largestH, tiny)
	}
	return err
}

// tiny is a size of derivatives whose inverse, times the units of a pair, is still a float32.
const tiny = 1e-25

// quantizer returns the finest one for an output under which no sum of rows overflows.
func (b *Booster) quantizer(output int, seed uint64) kernel.Quantizer {
	const room, finest = 1 << 30, 1 << 20
	s, units := b.sizes[output], min(room/float64(max(b.data.Rows, 1)), finest)
	sureR, sureH := max(b.Thinning*s.meanR, tiny), max(b.Thinning*s.meanH, tiny)
	return kernel.Quantizer{
		Seed: uint32(seed), RChance: float32(1 / sureR), HChance: float32(1 / sureH),
		RScale: float32(units / max(s.largestR, sureR)), HScale: float32(units / max(s.largestH, sureH)),
	}
}

package nn

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/parallel"
)

// Weighted returns how many of the layers have parameters, which is the most stages they can make.
func (s Spec) Weighted() (count int) {
	for _, item := range s {
		if item.hasTable() || item.Kind == Dense || item.Kind == Conv {
			count++
		}
	}
	return count
}

// Cut divides the layers into stages, so that the busiest has the least work. It returns the first
// layer of each, and the number of layers. Every stage has parameters. present is as for Start.
func (n *Net) Cut(stages int, present float64) []int {
	const perActivation = 8 // the multiplications that moving one costs
	starts, work := []int{0}, []float64{0}
	for i, l := range n.Layers {
		if l.Weights > 0 && l.Offset > 0 {
			starts = append(starts, i)
			work = append(work, 0)
		}
		products := float64(l.Weights * max(l.Out.Height*l.Out.Width, 1))
		if _, width := n.Table(); l.hasTable() {
			products = perActivation * present * float64(width)
		}
		work[len(work)-1] += products + float64(perActivation*l.Out.Size())
	}
	// greedy closes a stage when it is full, or when each run of layers that is left must have its own.
	greedy := func(limit float64) (cuts []int) {
		load := 0.0
		for i, w := range work {
			load += w
			if i == 0 || load > limit || len(work)-i <= stages-len(cuts) {
				cuts, load = append(cuts, starts[i]), w
			}
		}
		return cuts
	}
	low, high := slices.Max(work), slices.Max(work)*float64(len(work)+1)
	for range 50 {
		if middle := (low + high) / 2; len(greedy(middle)) > stages {
			low = middle
		} else {
			high = middle
		}
	}
	return append(greedy(high), len(n.Layers))
}

// Span returns where the parameters of layers from to to−1 start and end.
func (n *Net) Span(from, to int) (start, end int) { return n.Layers[from].Offset, n.Layers[to-1].End() }

// Chain passes numbers between a replica's stages, in order for each part of a batch.
type Chain interface {
	SendFloats(ctx context.Context, to, part int, numbers []float32) error
	ReceiveFloats(ctx context.Context, from, part int, numbers []float32) error
}

// Stage is a Replica's work in some of the layers. A batch goes through the stages in several
// parts, so that all of them have one to work on; their gradients join up to the whole batch's.
type Stage struct {
	// Gradient is that of the stage's own parameters. Only the first stage's has rows.
	Gradient *Gradient

	chain       Chain
	index       int
	first, last bool
	workers     *parallel.Pool
	parts       []part
	threads     []thread
	spreader    *spreader // of the first stage
}

// part is a micro-batch: some rows of a batch.
type part struct {
	pass    *Pass
	message []float32 // labels | weights | activations | Pass.Skipped; on the way back, the gradients of the last two
}

// Parts returns in how many parts a batch goes through the stages. More of them keep the stages
// busier, but each reads all the parameters.
func Parts(batch, stages int) int {
	const minRows, perStage = 16, 4
	return min(batch, max(stages, min(batch/minRows, perStage*stages, maxLayers)))
}

// StageBytes returns at most what a Stage needs beyond a Replica: it keeps a whole batch's activations.
func (n *Net) StageBytes(batch int) (bytes int64) {
	for i := range len(n.Layers) + 1 {
		bytes += 4 * 4 * int64(batch) * int64(n.width(i))
	}
	if m := n.Layers[0].machine; m != nil {
		bytes += 4 * 3 * int64(batch) * int64(len(m.Fields)*m.width)
	}
	return bytes
}

// NewStage prepares one of the stages that Cut made, for batches of up to batch rows.
func (n *Net) NewStage(o Objective, batch int, cuts []int, index int, chain Chain, workers *parallel.Pool) *Stage {
	s := &Stage{Gradient: n.newGradient(cuts[index], cuts[index+1]), chain: chain, index: index, workers: workers}
	s.first, s.last = index == 0, index == len(cuts)-2
	parts := Parts(batch, len(cuts)-1)
	partRows := (batch + parts - 1) / parts
	for range parts {
		message := make([]float32, partRows*(2+n.skips()+max(n.width(cuts[index]), n.width(cuts[index+1]))))
		s.parts = append(s.parts, part{n.NewPass(partRows, cuts[index], cuts[index+1], true), message})
	}
	threads, _, _ := n.Plan(batch, min(parts, workers.Size()))
	for i := range threads {
		h := thread{criterion: NewCriterion(o.Loss, partRows), gradient: s.Gradient.Dense}
		if i > 0 {
			h.gradient = kernel.Floats(len(s.Gradient.Dense))
		}
		s.threads = append(s.threads, h)
	}
	if s.first {
		s.spreader = n.newSpreader(s.Gradient, batch, 1, o.Penalty)
	}
	return s
}

// Gradients is like Replica.Gradients, but takes the stage's own parameters, and only the first stage needs
// the batch. All stages call it at once, and the last returns the loss.
func (s *Stage) Gradients(ctx context.Context, parameters []float32, b *Batch, rows int, seed uint64) (float64, error) {
	parts := min(len(s.parts), rows)
	threads := min(len(s.threads), parts)
	if s.first {
		s.spreader.begin(b)
	}
	forward := func(_, i int) error {
		from, to := partRange(rows, i, parts)
		s.parts[i].pass.Begin(b, from, to-from, seed)
		return s.forward(ctx, parameters, i)
	}
	if !s.last {
		if err := s.workers.ForErr(ctx, parts, forward); err != nil {
			return 0, err
		}
	}
	err := s.workers.ForErr(ctx, threads, func(_, first int) (err error) {
		h := &s.threads[first]
		h.loss = 0
		for i := first; i < parts && err == nil; i += threads {
			if s.last { // its backward pass follows each forward pass at once
				err = forward(0, i)
			}
			if err == nil {
				err = s.backward(ctx, parameters, h, i, i > first)
			}
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	if threads == 0 {
		clear(s.Gradient.Dense)
	}
	total := 0.0
	for i, h := range s.threads[:threads] {
		total += h.loss
		if i > 0 {
			kernel.AddScaled(s.Gradient.Dense, h.gradient, 1)
		}
	}
	if s.first {
		s.Gradient.touch(b)
		s.spreader.spread(parameters, 0, 1)
		s.spreader.penaliseShared(parameters)
	}
	return total, nil
}

func (s *Stage) forward(ctx context.Context, parameters []float32, i int) error {
	p, message := s.parts[i].pass, s.parts[i].message
	if s.first {
		copy(message, p.batch.Labels[p.first:][:p.rows])
		copy(message[p.rows:], p.batch.Weights[p.first:][:p.rows])
	} else {
		message = message[:2*p.rows+len(p.Values(p.From))+len(p.Skipped())]
		if err := s.chain.ReceiveFloats(ctx, s.index-1, i, message); err != nil {
			return err
		}
		p.unpack(p.Values(p.From), message[2*p.rows:])
	}
	p.Forward(parameters)
	if s.last {
		return nil
	}
	return s.chain.SendFloats(ctx, s.index+1, i, p.pack(message[:2*p.rows], p.Values(p.To)))
}

func (s *Stage) backward(ctx context.Context, parameters []float32, h *thread, i int, add bool) error {
	p, message := s.parts[i].pass, s.parts[i].message
	if s.last {
		h.loss += h.criterion.Gradients(p.Deltas(p.To), p.Values(p.To), message[:p.rows], message[p.rows:2*p.rows])
	} else {
		message = message[:len(p.Deltas(p.To))+len(p.Skipped())]
		if err := s.chain.ReceiveFloats(ctx, s.index+1, i, message); err != nil {
			return err
		}
		p.unpack(p.Deltas(p.To), message)
	}
	p.Backward(parameters, h.gradient, add)
	if !s.first {
		return s.chain.SendFloats(ctx, s.index-1, i, p.pack(message[:0], p.Deltas(p.From)))
	}
	s.spreader.take(p)
	return nil
}

// pack appends to a message what crosses a cut: a layer's values or deltas, and Skipped.
func (p *Pass) pack(message, numbers []float32) []float32 {
	return append(append(message, numbers...), p.Skipped()...)
}

func (p *Pass) unpack(numbers, message []float32) {
	copy(p.Skipped(), message[copy(numbers, message):])
}

package nn

import (
	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/parallel"
)

// Replica computes the gradients of batches, each goroutine taking some of the rows. Its results
// depend on the size of the pool only through rounding. It allocates nothing once it is warm.
type Replica struct {
	Gradient *Gradient

	threads         []thread
	chunk           int // the rows of one Pass
	spreader        *spreader
	compute, reduce *parallel.Loop

	parameters []float32
	batch      *Batch
	seed       uint64
	busy       int // threads
}

// thread is one goroutine's share of a batch.
type thread struct {
	pass      *Pass
	criterion *Criterion
	gradient  []float32
	loss      float64
}

// minWork is the multiplications that are worth a goroutine of their own.
const minWork = 100_000

// Plan returns how a Replica divides a batch among up to maxThreads goroutines: how many it uses,
// how many rows each takes through the net at a time, and the bytes that needs.
func (n *Net) Plan(batch, maxThreads int) (threads, chunk int, bytes int64) {
	const cached = 100_000 // numbers
	rows, width := n.Table()
	dense, activations, work := n.Size-rows*width, 0, 16*width
	sums := width // of a row, in the first layer
	if m := n.Machine(); m != nil {
		sums *= len(m.Fields)
		activations, work = 4*sums+5*width, 64*sums // such loops are far slower than a product's
	}
	for i, l := range n.Layers {
		activations += 2 * n.width(i+1)
		if !l.hasTable() {
			work += l.Weights * max(l.Out.Height*l.Out.Width, 1)
		}
	}
	// Each thread also has a gradient to write and to add, which a few rows do not repay.
	threads = max(1, min(maxThreads, batch, batch*work/(minWork+8*dense)))
	// Activations should stay in the cache, unless reading the parameters once more costs more.
	chunk = min((batch+threads-1)/threads, max(cached, 8*dense)/activations+1)
	return threads, chunk, 4 * int64(threads*(dense+chunk*(2*activations+2*n.width(0)))+rows+batch*sums)
}

// Objective is what training minimises. Only a factorisation machine has a Penalty.
type Objective struct {
	Loss    loss.Loss
	Penalty *Penalty
}

// NewReplica prepares for batches of up to batch rows.
func (n *Net) NewReplica(o Objective, batch int, workers *parallel.Pool) *Replica {
	return n.NewReplicaInParts(o, batch, workers.Size(), workers)
}

// NewReplicaInParts is NewReplica with a batch in up to so many parts, and so with the same results on any pool.
func (n *Net) NewReplicaInParts(o Objective, batch, parts int, workers *parallel.Pool) *Replica {
	threads, chunk, _ := n.Plan(batch, parts)
	r := &Replica{Gradient: n.newGradient(0, len(n.Layers)), chunk: chunk}
	r.spreader = n.newSpreader(r.Gradient, batch, threads, o.Penalty)
	for i := range threads {
		h := thread{n.NewPass(chunk, 0, len(n.Layers), true), NewCriterion(o.Loss, chunk), r.Gradient.Dense, 0}
		if i > 0 {
			h.gradient = kernel.Floats(len(r.Gradient.Dense))
		}
		r.threads = append(r.threads, h)
	}
	r.compute = workers.Prepare(threads, func(_, i int) { r.computePart(i) })
	r.reduce = workers.Prepare(threads, func(_, i int) { r.reducePart(i) })
	return r
}

// Gradients sets Gradient to that of the batch's weighted loss and penalty, and returns the loss. An empty batch
// gives zeros. The parameters are as a Pass takes them, and the seed decides dropout.
func (r *Replica) Gradients(parameters []float32, b *Batch, seed uint64) (total float64) {
	r.parameters, r.batch, r.seed, r.busy = parameters, b, seed, min(len(r.threads), b.Rows())
	r.spreader.begin(b)
	r.Gradient.touch(b)
	if r.busy == 0 {
		clear(r.Gradient.Dense)
		return 0
	}
	r.compute.Run()
	r.reduce.Run()
	r.spreader.penaliseShared(parameters)
	for _, h := range r.threads[:r.busy] {
		total += h.loss
	}
	return total
}

func (r *Replica) computePart(i int) {
	if i >= r.busy {
		return
	}
	h, b, total := &r.threads[i], r.batch, 0.0
	from, to := partRange(b.Rows(), i, r.busy)
	chunks := (to - from + r.chunk - 1) / r.chunk
	for chunk := range chunks {
		first, end := partRange(to-from, chunk, chunks)
		first, end = first+from, end+from
		p := h.pass
		p.Begin(b, first, end-first, r.seed)
		p.Forward(r.parameters)
		total += h.criterion.Gradients(p.Deltas(p.To), p.Values(p.To), b.Labels[first:end], b.Weights[first:end])
		p.Backward(r.parameters, h.gradient, chunk > 0)
		r.spreader.take(p)
	}
	h.loss = total
}

func (r *Replica) reducePart(i int) {
	from, to := partRange(len(r.Gradient.Dense), i, len(r.threads))
	for _, h := range r.threads[1:r.busy] {
		kernel.AddScaled(r.Gradient.Dense[from:to], h.gradient[from:to], 1)
	}
	r.spreader.spread(r.parameters, i, len(r.threads))
}

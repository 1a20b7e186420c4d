package text

import (
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// slab is the weights that a view has for some outputs, without those that are zero.
type slab struct {
	Counts     []uint8 // by feature
	Outputs    []uint8 // counted from the slab's first
	Weights    []float32
	Intercepts []float64
	Variances  []float64 // by term, over some held-out rows, of what it adds to the outputs together

	Passes, Longest int
	Unconverged     bool
}

// place says what a slab is of.
type place struct {
	view    *view
	outputs [2]int
}

// fits reports whether the slab could be that of a place.
func (s *slab) fits(p place) bool {
	width, weights := p.outputs[1]-p.outputs[0], 0
	for _, count := range s.Counts {
		weights += int(count)
	}
	outside := func(output uint8) bool { return int(output) >= width }
	return len(s.Counts) == p.view.features() && len(s.Outputs) == weights && len(s.Weights) == weights &&
		len(s.Intercepts) == width && len(s.Variances) == len(p.view.terms) && !slices.ContainsFunc(s.Outputs, outside)
}

// finish fits the members of the stack on every row, and adds them up.
func (t *training) finish(ctx context.Context, constants []float64) (*model.Model, error) {
	t.views = slices.DeleteFunc(t.views, func(v *view) bool { return len(v.used()) == 0 })
	var places []place
	for _, v := range slices.Backward(t.views) { // runs of characters take longest
		for first := 0; first < t.loss.Outputs; first += kernel.LaneCount {
			places = append(places, place{v, [2]int{first, min(first+kernel.LaneCount, t.loss.Outputs)}})
		}
	}
	slabs, err := runStage(ctx, t, "training", len(places), func(f *onevsrest.Fit, i int) (*slab, error) {
		return t.fitSlab(ctx, f, places[i])
	}, func(s *slab, i int) bool { return s.fits(places[i]) })
	if err != nil {
		return nil, err
	}
	t.fits, t.scratch = nil, nil
	t.env.Budget.Release(t.fitting)
	return t.assemble(places, slabs, constants)
}

func (t *training) fitSlab(ctx context.Context, f *onevsrest.Fit, p place) (*slab, error) {
	width := p.outputs[1] - p.outputs[0]
	s := &slab{Intercepts: make([]float64, width)}
	sums := kernel.MakeTable[float32](width * p.view.features())
	for _, block := range blocks(p.view.used(), p.outputs, t.splits) {
		outcome, err := t.fit(ctx, f, p.view, block)
		if err != nil {
			return nil, err
		}
		s.Passes, s.Longest = s.Passes+outcome.Passes, max(s.Longest, outcome.Passes)
		s.Unconverged = s.Unconverged || !outcome.Converged
		var outputs [kernel.LaneCount]int
		var factors kernel.Lanes
		for k, l := range block {
			outputs[k], factors[k] = l.output-p.outputs[0], float32(l.member.weight)
			s.Intercepts[outputs[k]] += float64(factors[k] * f.Intercepts[k])
		}
		for j := range f.Weights {
			own := sums[j*width:][:width]
			for k, weight := range f.Weights[j][:len(block)] {
				own[outputs[k]] += float32(factors[k] * weight)
			}
		}
	}
	some, err := p.view.held.Read(0, new([]byte))
	for _, term := range p.view.terms {
		first := term.First - p.view.terms[0].First
		s.Variances = append(s.Variances, variance(&some, sums[first*width:][:term.Keys.Len()*width], first, width))
	}
	s.keep(sums, t.negligible(p.view), p.view.scale)
	return s, err
}

// negligible returns the size under which a weight of a view is dropped. A text's values have the length 1, so
// that is about what all such weights together would add to a score.
func (t *training) negligible(v *view) float32 {
	if v.corpus == nil || t.loss.Outputs == 1 {
		return 0
	}
	return 0.05
}

// keep takes the weights that count, by feature and then output, for values that are smaller by a scale.
// It spoils them.
func (s *slab) keep(weights []float32, negligible float32, scale float64) {
	width := len(s.Intercepts)
	s.Counts, s.Outputs = make([]uint8, len(weights)/width), make([]uint8, len(weights))
	n := 0
	for j := range s.Counts {
		start := n
		for k, weight := range weights[j*width:][:width] {
			s.Outputs[n], weights[n] = uint8(k), weight
			n += int((math.Float32bits(negligible) - math.Float32bits(weight)&math.MaxInt32) >> 31) // if it is larger
		}
		s.Counts[j] = uint8(n - start)
	}
	s.Outputs, s.Weights = slices.Clone(s.Outputs[:n]), make([]float32, n)
	for i, weight := range weights[:n] {
		s.Weights[i] = short(float64(weight) * scale)
	}
}

// short rounds to eight significant bits, which is far finer than a weight is known, and makes files small.
func short(x float64) float32 {
	const dropped = 1 << 16
	return math.Float32frombits((math.Float32bits(float32(x)) + dropped/2) &^ (dropped - 1))
}

// variance returns that of the scores of some rows, summed over the outputs, given the weights from a first feature on.
func variance(rows *matrix.Rows, weights []float32, first, width int) (total float64) {
	const maxRows = 1000
	n := min(len(rows.Ends), maxRows)
	sums, scores := make([]float64, width), make([]float32, width)
	for row := range n {
		clear(scores)
		ids, values := rows.Row(row)
		for i, id := range ids {
			if at := (int(id) - first) * width; at >= 0 && at < len(weights) {
				kernel.AddScaled(scores, weights[at:], values[i])
			}
		}
		for k, z := range scores {
			sums[k] += float64(z)
			total += float64(z) * float64(z) // the product is exact, fused or not
		}
	}
	for _, sum := range sums {
		total -= sum * sum / float64(n)
	}
	return max(total, 0) / float64(n)
}

// assemble makes the model of all slabs.
func (t *training) assemble(places []place, slabs []*slab, intercepts []float64) (*model.Model, error) {
	pipeline := &feature.Pipeline{Columns: t.pipeline.Columns}
	firsts := map[*view]int{}
	for _, v := range t.views {
		firsts[v] = pipeline.Features()
		for _, term := range v.terms {
			pipeline.Append(new(*term))
		}
	}
	starts := make([]int, pipeline.Features()+2) // one too far on, until the weights are in place
	for i, s := range slabs {
		for j, count := range s.Counts {
			starts[firsts[places[i].view]+j+2] += int(count)
		}
	}
	for j := range starts[1:] {
		starts[j+1] += starts[j]
	}
	total := starts[len(starts)-1]
	if err := t.env.Budget.Require(perWeight*int64(total), modelWeights, fewerKeys...); err != nil {
		return nil, err
	}
	sparse := &model.Sparsity{Starts: starts[:len(starts)-1], Outputs: make([]uint16, total)}
	linear := &model.Linear{Intercepts: intercepts, Weights: make([]float64, total), Sparse: sparse}
	m := t.newModel(pipeline, linear)
	variances := map[*feature.Term]float64{}
	for i, s := range slabs {
		p := places[i]
		s.place(linear, starts[firsts[p.view]+1:], p.outputs[0])
		for j, term := range p.view.terms {
			variances[term] += s.Variances[j] / float64(t.loss.Outputs)
		}
		t.result.Passes += s.Passes
		m.Training.Iterations = max(m.Training.Iterations, s.Longest)
		m.Training.Converged = m.Training.Converged && !s.Unconverged
	}
	for _, v := range t.views {
		for _, term := range v.terms {
			m.Importance = append(m.Importance, math.Sqrt(variances[term]))
		}
	}
	if t.loss.Outputs == 1 {
		linear.Weights, linear.Sparse = linear.Dense(), nil
	}
	return m, nil
}

// place moves the slab into a model, given the next free place of each of its features, and its first output.
func (s *slab) place(l *model.Linear, next []int, first int) {
	i := 0
	for j, count := range s.Counts {
		for range count {
			l.Weights[next[j]], l.Sparse.Outputs[next[j]] = float64(s.Weights[i]), uint16(first+int(s.Outputs[i]))
			next[j]++
			i++
		}
	}
	for k, intercept := range s.Intercepts {
		l.Intercepts[first+k] += intercept
	}
	s.Counts, s.Outputs, s.Weights = nil, nil, nil
}

// newModel returns a model without what fitting has found out.
func (t *training) newModel(pipeline *feature.Pipeline, predictor model.Predictor) *model.Model {
	d, o := t.design, t.options
	m := &model.Model{
		Label: d.Label, Loss: t.loss, Threshold: t.threshold, Pipeline: pipeline, Predictor: predictor,
		Layout: learn.Layout(d, slices.Repeat([]bool{true}, len(d.Columns))),
		Training: t.job.WithRecency(model.Training{
			Rows: d.Live, Style: t.style, MinCount: float64(config.MinCount.Get(o)), ClassWeight: config.ClassWeight.Get(o),
			Cost: t.job.Cost(d.Label), Solver: model.StackSolver, Converged: true,
		}),
	}
	if v := t.result.Validation; v != nil && v.Loss() != nil {
		m.Training.Objective = *v.Loss()
	}
	return m
}

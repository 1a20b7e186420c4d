package nn

import "github.com/covey-ml/covey/internal/base/parallel"

// Scorer runs some layers forward on many rows at a time, on all goroutines of a pool.
type Scorer struct {
	net      *Net
	from, to int
	workers  *parallel.Pool
	chunk    int
	passes   []*Pass // by goroutine
	out      []float32
}

// NewScorer prepares for layers from to to−1, whose parameters must then stay the same.
func (n *Net) NewScorer(from, to int, workers *parallel.Pool) *Scorer {
	_, chunk, _ := n.Plan(64, 1)
	return &Scorer{net: n, from: from, to: to, workers: workers, chunk: chunk, passes: make([]*Pass, workers.Size())}
}

// crossing returns how many numbers of a row pass from one range of layers to the next, before some layer.
func (n *Net) crossing(layer int) int {
	if layer == len(n.Layers) {
		return n.Outputs()
	}
	return n.width(layer) + n.skips()
}

// Score returns what the layers give for a batch, or if they are not the first, for what those before them gave.
// After the last layer that is each row's outputs. It is valid until the next call.
func (s *Scorer) Score(parameters []float32, b *Batch, in []float32) []float32 {
	ins, outs := s.net.crossing(s.from), s.net.crossing(s.to)
	var rows int
	if s.from == 0 {
		rows = b.Rows()
	} else {
		rows = len(in) / ins
	}
	s.out = resized(s.out, rows*outs)
	s.workers.For((rows+s.chunk-1)/s.chunk, func(worker, i int) {
		if s.passes[worker] == nil {
			s.passes[worker] = s.net.NewPass(s.chunk, s.from, s.to, false)
		}
		p, first := s.passes[worker], i*s.chunk
		p.Begin(b, first, min(s.chunk, rows-first), 0)
		if s.from > 0 {
			p.unpack(p.Values(s.from), in[first*ins:])
		}
		p.Forward(parameters)
		out := s.out[first*outs:][:p.rows*outs]
		copy(out[copy(out, p.Values(s.to)):], p.Skipped())
	})
	return s.out
}

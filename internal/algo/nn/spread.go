package nn

import (
	"github.com/covey-ml/covey/internal/base/kernel"
)

// Penalty is the L2 penalty of a factorisation machine. Each row of a batch pays for its own features, times its
// weight, so a step costs only the rows of the table that it touches, and the sum is the same however a batch is
// divided.
type Penalty struct {
	// Factors and Linear are, by feature, what one row pays for the square of such a weight, twice over.
	Factors, Linear []float32
	// Shared is the same for the weights of pairs and the heads, which every row pays for.
	Shared float32
}

// spreader turns the gradient of the first layer's sums, for a whole batch, into that of the table's rows.
type spreader struct {
	*Gradient
	layer   *Layer
	penalty *Penalty // or nil
	batch   *Batch

	deltas    []float32 // of the sums, as the passes lay them out
	sources   []uint32  // by entry of the batch, its row of deltas
	toFactors []float32 // by row of the batch, if features of one field interact
	lanes     []float32 // two rows, with ones in the lanes of factors and in those of linear weights
	products  []kernel.RowSums
}

// newSpreader prepares for batches of up to some rows, and for so many parts of the work.
func (n *Net) newSpreader(g *Gradient, rows, parts int, penalty *Penalty) *spreader {
	s := &spreader{Gradient: g, layer: &n.Layers[0], penalty: penalty}
	m := s.layer.machine
	if m == nil {
		s.deltas = kernel.Floats(rows * g.width)
		return s
	}
	s.deltas, s.toFactors = kernel.Floats(rows*len(m.Fields)*g.width), kernel.Floats(rows*g.width)
	s.lanes, s.products = make([]float32, 2*g.width), make([]kernel.RowSums, parts)
	kernel.Fill(s.lanes[:m.factors], 1)
	kernel.Fill(s.lanes[g.width+m.factors:], 1)
	return s
}

// begin starts on a batch. Then touch and the calls of take may run at once.
func (s *spreader) begin(b *Batch) {
	s.batch = b
	if s.width > 0 {
		s.sources = resized(s.sources, len(b.Features))
	}
}

// take takes the rows of a pass that has gone backward through the first layer.
func (s *spreader) take(p *Pass) {
	b, m := s.batch, p.machine
	if s.width == 0 {
		return
	}
	if m == nil {
		copy(s.deltas[p.first*s.width:], p.Deltas(1))
		for row := p.first; row < p.first+p.rows; row++ {
			for i := b.start(row); i < b.Ends[row]; i++ {
				s.sources[i] = uint32(row)
			}
		}
		return
	}
	var deep []float32
	if p.net.skips() > 0 {
		deep = p.Deltas(1)
	}
	base := p.first * len(m.Fields)
	m.sumDeltas(s.deltas[base*s.width:], deep)
	sources := s.sources[b.start(p.first):][:len(m.gather.To)]
	for i, sum := range m.gather.To {
		sources[i] = uint32(base) + sum
	}
	if m.anyMany {
		copy(s.toFactors[p.first*s.width:], m.field(m.toFactors, 0))
	}
}

// spread computes one of several parts of the touched rows. The parameters start with the table.
func (s *spreader) spread(parameters []float32, part, parts int) {
	from, to := partRange(len(s.Rows), part, parts)
	if from == to {
		return
	}
	b, m, values := s.batch, s.layer.machine, s.Values[from*s.width:to*s.width]
	clear(values)
	sums := kernel.RowSums{Width: s.width, To: s.places, From: s.sources, By: b.Values}
	sums.Add(values, from, s.deltas)
	if m == nil {
		return
	}
	products, tableRows := &s.products[part], b.tableRows()
	products.Width = s.width
	products.Reset()
	for row := 0; row < b.Rows() && m.anyMany; row++ { // a feature does not meet itself
		for i := b.start(row); i < b.Ends[row]; i++ {
			if place := int(s.places[i]); place >= from && place < to && m.Fields[m.fieldOf[b.Features[i]]].Many {
				products.Append(uint32(place), tableRows[i], uint32(row), -b.Values[i]*b.Values[i])
			}
		}
	}
	products.AddProducts(values, from, parameters, s.toFactors)
	if s.penalty == nil {
		return
	}
	count := to - from
	places, rows, prices := resized(products.To, count), resized(products.From, count), resized(products.By, count)
	products.To, products.From, products.By = places, rows, prices
	products.Other = resized(products.Other, count)
	clear(products.Other)
	uses, features := s.uses[from:to], s.Rows[from:to]
	for i, use := range uses {
		places[i], rows[i] = uint32(i), use.tableRow
	}
	for kind, price := range [][]float32{s.penalty.Factors, s.penalty.Linear} {
		for i, use := range uses {
			prices[i] = use.weight * price[features[i]]
		}
		products.AddProducts(values, 0, parameters, s.lanes[kind*s.width:])
	}
}

// penaliseShared adds the penalty of a machine's other weights. The parameters end where Dense does.
func (s *spreader) penaliseShared(parameters []float32) {
	if m := s.layer.machine; m != nil && s.penalty != nil {
		weights := parameters[len(parameters)-len(s.Dense):]
		kernel.AddScaled(s.Dense[:m.pairs+m.heads], weights, s.penalty.Shared*sumOf(s.batch.Weights))
	}
}

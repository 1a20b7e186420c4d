package nn

import (
	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// Gradient is that of a net's parameters: some rows of the embedding table, and all that follows it.
type Gradient struct {
	Rows   []uint32  // the features touched, each once
	Values []float32 // of those rows
	Dense  []float32

	width     int
	positions []int32  // by feature, its place in Rows counted from 1
	places    []uint32 // by entry of the batch, the same counted from 0
	uses      []use    // by place
}

// use is where a feature's row lies in the parameters, and the weight of the batch's rows that have it.
type use struct {
	tableRow uint32
	weight   float32
}

// newGradient returns a gradient of zeros for layers from to to−1.
func (n *Net) newGradient(from, to int) *Gradient {
	start, end := n.Span(from, to)
	if from > 0 {
		return &Gradient{Dense: kernel.Floats(end - start)}
	}
	rows, width := n.Table()
	return &Gradient{Dense: kernel.Floats(end - rows*width), width: width, positions: kernel.MakeLarge[int32](rows)}
}

// touch makes the batch's features the gradient's rows. Their values are left to a spreader.
func (g *Gradient) touch(b *Batch) {
	positions := g.positions
	for _, row := range g.Rows {
		positions[row] = 0
	}
	if g.width == 0 {
		return
	}
	entries, tableRows := len(b.Features), b.tableRows()
	rows, uses := resized(g.Rows, entries), resized(g.uses, entries)
	places := resized(g.places, entries)
	count := int32(0)
	// Whether a feature is new is too random to branch on, so each is written past the end, and kept if it is.
	for i, feature := range b.Features {
		rows[count], uses[count] = feature, use{tableRow: tableRows[i]}
		position := positions[feature]
		isNew := (position - 1) >> 31
		count -= isNew
		position |= count & isNew
		positions[feature], places[i] = position, uint32(position-1)
	}
	for row, weight := range b.Weights {
		for _, place := range places[b.start(row):b.Ends[row]] {
			uses[place].weight += weight
		}
	}
	g.Rows, g.uses, g.places = rows[:count], uses[:count], places
	g.Values = resized(g.Values, len(g.Rows)*g.width)
}

// partRange returns one of some nearly equal parts of n things.
func partRange(n, part, parts int) (from, to int) { return n * part / parts, n * (part + 1) / parts }

// Criterion turns scores into their gradient. It belongs to one goroutine.
type Criterion struct {
	loss             loss.Loss
	firsts, seconds  [][]float32 // by output
	numbers, results []float32
}

// NewCriterion makes room for the given number of rows.
func NewCriterion(l loss.Loss, rows int) *Criterion {
	k := l.Outputs
	return &Criterion{l, make([][]float32, k), make([][]float32, k), make([]float32, 2*rows*k), make([]float32, rows)}
}

// Gradients sets deltas to the gradient of the rows' weighted loss, which it returns.
func (c *Criterion) Gradients(deltas, scores, labels, weights []float32) (total float64) {
	const negligible = 1e-15 // smaller ones would lead to subnormal numbers, which are slow
	rows, outputs := len(labels), c.loss.Outputs
	for k := range outputs {
		c.firsts[k], c.seconds[k] = c.numbers[k*rows:][:rows], c.numbers[(outputs+k)*rows:][:rows]
	}
	kernel.Transpose(c.numbers, scores, rows, outputs, rows, outputs)
	c.loss.Gradients(c.results[:rows], c.firsts, c.seconds, labels)
	for row, weight := range weights {
		total += float64(weight) * float64(c.results[row])
		for k, firsts := range c.firsts {
			delta := firsts[row] * weight
			if delta > -negligible && delta < negligible {
				delta = 0
			}
			deltas[row*outputs+k] = delta
		}
	}
	return total
}

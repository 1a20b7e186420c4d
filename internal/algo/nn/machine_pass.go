package nn

import (
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// machinePass is a Pass's work in a factorisation machine. The fields' sums lie by field and then by row, so
// that each step is one long loop over all rows, and the pairs are matrix products.
type machinePass struct {
	*machine
	rows     int
	training bool
	spelled  bool // pairMatrix is set; only training changes the parameters of a pass

	gather, within kernel.RowSums // of all entries, and of those in fields with Many
	sums           []float32      // by field, row and lane
	partners       []float32      // likewise: the weighted sum of the fields that each one meets
	pairMatrix     []float32
	pairGradient   []float32
	scaled         []float32 // sums times toFactors
	zeros          []float32
	multiplier     kernel.Multiplier

	// By row and lane.
	total, products, squares []float32
	toFactors, toLinear      []float32 // the gradient of products/2 and of total; each is 0 in the other's lanes
}

func (m *machine) newPass(rows int, training bool) *machinePass {
	span, fields := rows*m.width, len(m.Fields)
	p := &machinePass{
		machine: m, training: training, gather: kernel.RowSums{Width: m.width}, within: kernel.RowSums{Width: m.width},
		sums: kernel.Floats(fields * span), zeros: kernel.Floats(max(span, fields)),
		total: kernel.Floats(span), products: kernel.Floats(span), squares: kernel.Floats(span),
	}
	if training {
		p.toFactors, p.toLinear = kernel.Floats(span), kernel.Floats(span)
	}
	if m.Pairs {
		p.partners, p.pairMatrix = kernel.Floats(fields*span), kernel.Floats(fields*fields)
	}
	if m.Pairs && training {
		p.scaled, p.pairGradient = kernel.Floats(fields*span), kernel.Floats(fields*fields)
	}
	return p
}

// field returns one field's part of numbers that lie as sums does.
func (p *machinePass) field(x []float32, f int) []float32 {
	span := p.rows * p.width
	return x[f*span:][:span]
}

// embed sets sums, and in squares what the features of a field would add by meeting themselves.
func (p *machinePass) embed(table []float32, b *Batch, first, rows int) {
	start, end := b.start(first), b.start(first+rows)
	p.rows = rows
	to := resized(p.gather.To, end-start)
	p.gather.To, p.gather.From, p.gather.By = to, b.tableRows()[start:end], b.Values[start:end]
	fieldOf := p.fieldOf
	for row := range rows {
		features, _ := b.Row(first + row)
		own := to[:len(features)]
		for i, feature := range features {
			own[i] = uint32(int(fieldOf[feature])*rows + row)
		}
		to = to[len(features):]
	}
	sums := p.sums[:len(p.Fields)*rows*p.width]
	clear(sums)
	p.gather.Add(sums, 0, table)

	clear(p.field(p.squares, 0))
	p.within.Reset()
	for row := 0; row < rows && p.anyMany; row++ {
		for i := b.start(first + row); i < b.Ends[first+row]; i++ {
			if p.Fields[fieldOf[b.Features[i]]].Many {
				from := p.gather.From[i-start]
				p.within.Append(uint32(row), from, from, b.Values[i]*b.Values[i])
			}
		}
	}
	p.within.AddProducts(p.field(p.squares, 0), 0, table, table)
}

// forward sets the machine's outputs for the rows that embed took.
func (p *machinePass) forward(outputs, dense []float32) {
	pairs, heads, biases := p.split(dense)
	fields, span := len(p.Fields), p.rows*p.width
	total, products, squares := p.total[:span], p.products[:span], p.squares[:span]
	copy(total, p.sums)
	for f := 1; f < fields; f++ {
		kernel.AddScaled(total, p.field(p.sums, f), 1)
	}
	clear(products)
	if p.Pairs {
		if p.training || !p.spelled {
			p.spellPairs(p.pairMatrix, pairs)
			p.spelled = true
		}
		p.multiplier.Multiply(matrix(p.partners, span), matrix(p.pairMatrix, fields), matrix(p.sums, span), p.zeros,
			fields, span, fields)
		for f := range fields {
			kernel.MultiplyAdd(products, p.field(p.sums, f), p.field(p.partners, f), products)
		}
	} else {
		kernel.MultiplyAdd(products, total, total, products)
		for f, field := range p.Fields {
			if own := p.field(p.sums, f); !field.Many {
				kernel.MultiplyAdd(squares, own, own, squares)
			}
		}
	}
	kernel.AddScaled(products, squares, -1)
	for row := range p.rows {
		p.outputs(outputs[row*p.Outputs:], total[row*p.width:], products[row*p.width:], heads, biases)
	}
}

// sideBySide writes the sums by row and then field, for the layers that follow.
func (p *machinePass) sideBySide(dst []float32) {
	for f := range p.Fields {
		for row := range p.rows {
			copy(dst[(row*len(p.Fields)+f)*p.width:][:p.width], p.sums[(f*p.rows+row)*p.width:])
		}
	}
}

// backward adds to the gradient of what follows the table, given that of the outputs.
func (p *machinePass) backward(gradient, dense, deltas []float32) {
	_, heads, _ := p.split(dense)
	toPairs, toHeads, toBiases := p.split(gradient)
	for row := range p.rows {
		delta, toFactors := deltas[row*p.Outputs:][:p.Outputs], p.toFactors[row*p.width:][:p.factors]
		for c, d := range delta {
			p.toLinear[row*p.width+p.factors+c] = d
			toBiases[c] += d
		}
		if p.heads == 0 {
			for k := range toFactors {
				toFactors[k] = delta[0]
			}
			continue
		}
		clear(toFactors)
		for c, d := range delta {
			kernel.AddScaled(toFactors, heads[c*p.factors:], d)
			kernel.AddScaled(toHeads[c*p.factors:][:p.factors], p.products[row*p.width:], d/2)
		}
	}
	if !p.Pairs {
		return
	}
	fields, span := len(p.Fields), p.rows*p.width
	for f := range fields {
		kernel.MultiplyAdd(p.field(p.scaled, f), p.field(p.sums, f), p.toFactors, p.zeros)
	}
	p.multiplier.Multiply(matrix(p.pairGradient, fields), matrix(p.scaled, span), transposed(p.sums, span), p.zeros,
		fields, fields, span)
	for f := 1; f < fields; f++ {
		kernel.AddScaled(toPairs[f*(f-1)/2:][:f], p.pairGradient[f*fields:], 1)
	}
}

// sumDeltas sets the gradient of sums. deep is that of what sideBySide wrote, or nil. It comes last, as it
// overwrites what backward left.
func (p *machinePass) sumDeltas(dst, deep []float32) {
	span := p.rows * p.width
	common, negated := p.products[:span], p.squares[:span]
	if !p.Pairs {
		kernel.MultiplyAdd(common, p.total, p.toFactors, p.toLinear)
		clear(negated)
		kernel.AddScaled(negated, p.toFactors, -1)
	}
	for f, field := range p.Fields {
		switch own := p.field(dst, f); {
		case p.Pairs:
			kernel.MultiplyAdd(own, p.field(p.partners, f), p.toFactors, p.toLinear)
		case field.Many:
			copy(own, common)
		default:
			kernel.MultiplyAdd(own, p.field(p.sums, f), negated, common)
		}
		for row := 0; row < p.rows && deep != nil; row++ {
			kernel.AddScaled(dst[(f*p.rows+row)*p.width:][:p.width], deep[(row*len(p.Fields)+f)*p.width:], 1)
		}
	}
}

// resized returns a slice of n elements with no particular content.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

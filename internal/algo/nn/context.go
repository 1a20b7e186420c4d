package nn

import (
	"github.com/covey-ml/covey/internal/base/kernel"
)

// Context scores rows that share some features, in a net that is a factorisation machine alone. It computes what
// those features add, and what any other would meet in them, once. It belongs to one goroutine.
type Context struct {
	*machine
	MachineWeights

	outputs  []float32       // of the shared features alone
	sums     kernel.PairSums // a field's partner is the weighted sum of the shared embeddings that it meets
	products []float32
}

// MaxOwn is the most features that a row of a Context has of its own. Their pairs are visited one by one, so with
// more a Pass is faster.
const MaxOwn = kernel.MaxPairRows

// NewContext returns a Context without shared features, or nil if the net has other layers than a machine.
func (n *Net) NewContext(parameters []float32) *Context {
	m := n.Layers[0].machine
	if m == nil || len(n.Layers) > 1 {
		return nil
	}
	c := &Context{machine: m, MachineWeights: n.MachineWeights(parameters), products: kernel.Floats(m.width)}
	c.sums = kernel.PairSums{
		Width: m.width, Fields: len(m.Fields), Table: parameters, FieldOf: m.fieldOf, Weights: c.Pairs,
		Partners: kernel.Floats(len(m.Fields) * m.width),
	}
	return c
}

// Share takes the features of the one row with which a pass has just gone forward.
func (c *Context) Share(p *Pass) {
	c.outputs = append(c.outputs[:0], p.Values(p.To)...)
	fields := len(c.Fields)
	p.multiplier.Multiply(matrix(c.sums.Partners, c.width), matrix(c.Pairs, fields),
		matrix(p.machine.sums, c.width), p.machine.zeros, fields, c.width, fields)
}

// Score appends to dst the outputs of a row that has some other features beside the shared ones.
func (c *Context) Score(dst []float32, features []uint32, values []float32) []float32 {
	c.sums.Sum(features, values)
	for k, output := range c.outputs {
		dst = append(dst, output+c.sums.Total[c.factors+k]+c.headOf(k, c.sums.Products, c.Heads))
	}
	return dst
}

// Contribution appends to dst what one of the shared features adds to each output: its linear part, and half of
// each pair that it is in.
func (c *Context) Contribution(dst []float32, feature uint32, value float32) []float32 {
	field, row := int(c.fieldOf[feature]), c.sums.Table[int(feature)*c.width:][:c.width]
	for k, partner := range c.sums.Partners[field*c.width:][:c.factors] {
		if c.Fields[field].Many { // it does not meet itself
			partner -= value * row[k]
		}
		c.products[k] = row[k] * partner
	}
	for k := range c.Outputs {
		dst = append(dst, value*(row[c.factors+k]+c.headOf(k, c.products, c.Heads)/2))
	}
	return dst
}

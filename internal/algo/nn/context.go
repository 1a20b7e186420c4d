package nn

import (
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Context scores rows that share some features, in a net that is a factorisation machine alone. It computes what
// those features add, and what any other would meet in them, once. It belongs to one goroutine.
type Context struct {
	*machine
	MachineWeights
	table []float32

	outputs  []float32 // of the shared features alone
	partners []float32 // by field: the weighted sum of the shared embeddings that it meets
	met      []float32 // the same for each of a row's own features, with the row's earlier ones
	products []float32
	sums     kernel.RowSums
}

// MaxOwn is the most features that a row of a Context has of its own. Their pairs are visited one by one, so with
// more a Pass is faster.
const MaxOwn = 24

// NewContext returns a Context without shared features, or nil if the net has other layers than a machine.
func (n *Net) NewContext(parameters []float32) *Context {
	m := n.Layers[0].machine
	if m == nil || len(n.Layers) > 1 {
		return nil
	}
	return &Context{
		machine: m, MachineWeights: n.MachineWeights(parameters), table: parameters[:n.Layers[0].Weights],
		partners: kernel.Floats(len(m.Fields) * m.width), met: kernel.Floats(MaxOwn * m.width),
		products: kernel.Floats(m.width), sums: kernel.RowSums{Width: m.width},
	}
}

// Share takes the features of the one row with which a pass has just gone forward.
func (c *Context) Share(p *Pass) {
	c.outputs = append(c.outputs[:0], p.Values(p.To)...)
	fields := len(c.Fields)
	p.multiplier.Multiply(matrix(c.partners, c.width), matrix(c.Pairs, fields),
		matrix(p.machine.sums, c.width), p.machine.zeros, fields, c.width, fields)
	for partner := range slices.Chunk(c.partners, c.width) {
		kernel.Fill(partner[c.factors:], 1) // so that the products have the linear weights too
	}
}

// Score appends to dst the outputs of a row that has some other features beside the shared ones.
func (c *Context) Score(dst []float32, features []uint32, values []float32) []float32 {
	width, s, fields := c.width, &c.sums, len(c.Fields)
	pairs := len(features) * (len(features) - 1) / 2
	to, from, by := resized(s.To, pairs), resized(s.From, pairs), resized(s.By, pairs)
	s.To, s.From, s.By = to, from, by
	var own [MaxOwn]uint8
	next := 0
	for i, feature := range features {
		own[i] = c.fieldOf[feature]
		copy(c.met[i*width:][:width], c.partners[int(own[i])*width:])
	}
	for j, earlier := range features { // in this order, no addition waits for the one before
		weights, value := c.Pairs[int(own[j])*fields:][:fields], values[j]
		for i := j + 1; i < len(features); i++ {
			to[next], from[next], by[next] = uint32(i), earlier, weights[own[i]]*value
			next++
		}
	}
	s.Add(c.met, 0, c.table)
	for i := 1; i < len(features); i++ {
		for k := c.factors; k < width; k++ {
			c.met[i*width+k] = 1
		}
	}

	clear(c.products)
	products := kernel.RowSums{Width: width, To: firstRow[:len(features)], From: features, By: values, Other: eachRow[:]}
	products.AddProducts(c.products, 0, c.table, c.met)
	for k, output := range c.outputs {
		dst = append(dst, output+c.products[c.factors+k]+c.headOf(k, c.products, c.Heads))
	}
	return dst
}

// Contribution appends to dst what one of the shared features adds to each output: its linear part, and half of
// each pair that it is in.
func (c *Context) Contribution(dst []float32, feature uint32, value float32) []float32 {
	field, row := int(c.fieldOf[feature]), c.table[int(feature)*c.width:][:c.width]
	for k, partner := range c.partners[field*c.width:][:c.factors] {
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

// Lists of rows for Score: 0, 0, 0, … and 0, 1, 2, …
var (
	firstRow [MaxOwn]uint32
	eachRow  = func() (rows [MaxOwn]uint32) {
		for i := range rows {
			rows[i] = uint32(i)
		}
		return rows
	}()
)

// resized returns a slice of n elements with no particular content.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

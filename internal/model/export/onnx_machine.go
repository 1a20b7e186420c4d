package export

import (
	"slices"
	"sort"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/export/onnx"
)

// runMachine returns the sums of a factorisation machine's fields side by side, and its outputs.
func (e *exporter) runMachine(n *model.Network, terms []*feature.Term, all []features) (sums, outputs onnx.Value) {
	fields, weights := n.Net.Machine().Fields, n.Net.MachineWeights(n.Parameters)
	_, width := n.Net.Table()
	table, zeros := scaledTable(n), make([]float32, width)
	var each, squares []onnx.Value
	for f, field := range fields {
		count := len(terms)
		if f+1 < len(fields) {
			count = sort.Search(count, func(i int) bool { return terms[i].First >= fields[f+1].First })
		}
		each = append(each, weigh(e, terms[:count], all[:count], table, zeros, onnx.Float))
		if field.Many {
			squares = append(squares, e.squares(terms[:count], all[:count], table, width))
		}
		terms, all = terms[count:], all[count:]
	}
	sums = e.OpWith("Concat", axis(1), each...)
	byField := e.Op("Reshape", sums, e.integers(-1, int64(len(fields)), int64(width)))
	overFields := func(x onnx.Value) onnx.Value { return e.flatten(e.Op("ReduceSum", x, e.integers(1))) }
	partners := e.Op("MatMul", e.Constant(onnx.NewTensor(weights.Pairs, len(fields), len(fields))), byField)
	products := overFields(e.Op("Mul", byField, partners))
	for _, own := range squares { // a feature does not meet itself
		products = e.Op("Sub", products, own)
	}

	// Each pair has been counted twice. The linear weights are in the last lanes.
	count := len(weights.Biases)
	factors := width - count
	heads, linear := make([]float32, width*count), make([]float32, width*count)
	for c := range count {
		linear[(factors+c)*count+c] = 1
		for k := range factors {
			heads[k*count+c] = weights.Heads[c*factors+k] / 2
		}
	}
	outputs = e.Op("Gemm", overFields(byField), e.Constant(onnx.NewTensor(linear, width, count)),
		e.Constant(onnx.NewTensor(weights.Biases)))
	return sums, e.Op("Gemm", products, e.Constant(onnx.NewTensor(heads, width, count)), outputs)
}

// squares returns the sum, over some terms' features, of the square of each one's row times its value.
func (e *exporter) squares(terms []*feature.Term, all []features, table []float32, width int) onnx.Value {
	last := terms[len(terms)-1]
	squared := slices.Clone(table[:(last.First+last.Keys.Len())*width])
	kernel.Multiply(squared, squared)
	all = slices.Clone(all)
	for i, f := range all {
		if f.values != "" {
			all[i].values = e.Op("Mul", f.values, f.values)
		}
	}
	return weigh(e, terms, all, squared, make([]float32, width), onnx.Float)
}

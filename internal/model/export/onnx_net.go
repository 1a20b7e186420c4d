package export

import (
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/export/onnx"
)

// runNet returns a net's scores. Between layers an image has ONNX's order, with channels before
// pixels, and is turned from and to Covey's where it meets a plain vector.
func (e *exporter) runNet(n *model.Network, terms []*feature.Term, all []features) onnx.Value {
	layers, shape := n.Net.Layers, nn.Shape{}
	var x, machine onnx.Value
	switch first := &layers[0]; first.Kind {
	case nn.Embed:
		x, layers = weigh(e, terms, all, scaledTable(n), n.Parameters[first.Weights:first.End()], onnx.Float), layers[1:]
	case nn.Factors:
		x, machine = e.runMachine(n, terms, all)
		layers = layers[1:]
	default:
		if x = e.spellOut(terms, all); len(n.Scales) > 0 {
			x = e.Op("Mul", x, e.Constant(onnx.NewTensor(n.Scales)))
		}
	}
	for _, l := range layers {
		if want := l.In; l.Kind == nn.Dense || l.Kind == nn.Image {
			x, shape = e.plain(x, shape), nn.Shape{}
		} else if shape.Height == 0 && want.Height > 0 {
			x, shape = e.transpose(e.Op("Reshape", x, e.integers(-1, int64(want.Height), int64(want.Width), int64(want.Channels))), 0, 3, 1, 2), want
		}
		x = e.layer(n, &l, x)
	}
	switch {
	case machine == "":
	case len(layers) == 0:
		x = machine
	default:
		x = e.Op("Add", x, machine)
	}
	return e.Op("Add", e.Op("Mul", e.cast(x, onnx.Double), e.doubles(n.Spread)), e.doubles(n.Center))
}

// scaledTable returns the embedding table for features that are not yet scaled.
func scaledTable(n *model.Network) []float32 {
	rows, width := n.Net.Table()
	table := slices.Clone(n.Parameters[:rows*width])
	for i := 0; len(n.Scales) > 0 && i < len(table); i++ {
		table[i] *= n.Scales[i/width]
	}
	return table
}

// spellOut returns every feature's value.
func (e *exporter) spellOut(terms []*feature.Term, all []features) onnx.Value {
	parts := make([]onnx.Value, len(terms))
	for i, f := range all {
		if f.index == "" {
			parts[i] = e.cast(f.values, onnx.Float)
			continue
		}
		parts[i] = e.cast(e.Op("Equal", f.index, e.integers(count(terms[i].Keys.Len())...)), onnx.Float)
		if f.values != "" {
			parts[i] = e.Op("Mul", parts[i], e.cast(f.values, onnx.Float))
		}
	}
	return e.OpWith("Concat", axis(1), parts...)
}

func (e *exporter) plain(x onnx.Value, shape nn.Shape) onnx.Value {
	if shape.Height == 0 {
		return x
	}
	return e.flatten(e.transpose(x, 0, 2, 3, 1))
}

func (e *exporter) transpose(x onnx.Value, order ...int) onnx.Value {
	return e.OpWith("Transpose", []onnx.Attribute{{Name: "perm", Value: order}}, x)
}

func (e *exporter) layer(n *model.Network, l *nn.Layer, x onnx.Value) onnx.Value {
	weights, biases := n.Parameters[l.Offset:][:l.Weights], n.Parameters[l.Offset+l.Weights:l.End()]
	switch l.Kind {
	case nn.Dense:
		return e.Op("Gemm", x, e.Constant(onnx.NewTensor(weights, l.In.Size(), len(biases))), e.Constant(onnx.NewTensor(biases)))
	case nn.Conv:
		filters := e.Constant(onnx.NewTensor(weights, l.Size[1], l.Size[1], l.In.Channels, len(biases)))
		return e.Op("Conv", x, e.transpose(filters, 3, 2, 0, 1), e.Constant(onnx.NewTensor(biases)))
	case nn.Pool:
		square := []int{l.Size[0], l.Size[0]}
		return e.OpWith("MaxPool", []onnx.Attribute{{Name: "kernel_shape", Value: square}, {Name: "strides", Value: square}}, x)
	case nn.Pad:
		border := int64(l.Size[0])
		return e.Op("Pad", x, e.integers(0, 0, border, border, 0, 0, border, border))
	case nn.ReLU:
		return e.Op("Relu", x)
	case nn.Tanh:
		return e.Op("Tanh", x)
	case nn.Sigmoid:
		return e.Op("Sigmoid", x)
	}
	return x // dropout and a change of shape
}

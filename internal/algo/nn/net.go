// Package nn is neural nets over one flat vector of parameters. A Net is only a shape; a Pass runs
// a range of its layers on activations of its own; a Replica gives a batch's gradient on several
// goroutines; and an Optimizer applies gradients, whoever computed them.
package nn

import (
	"errors"
	"fmt"
	"sync"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Layer is an item of a spec in its place. Its parameters are Weights, by input and then output
// channel, followed by Biases: one for each output channel, or what a Machine has after its table.
type Layer struct {
	Item
	In, Out Shape
	Offset  int // of its parameters
	Weights int // 0 for a layer without parameters
	Biases  int

	machine *machine
	pooling *kernel.Pooling
	conv    *convolution
	pooled  *pooledConvolution // of a convolution that a pool follows
}

// End returns the offset that follows the layer's parameters.
func (l *Layer) End() int { return l.Offset + l.Weights + l.Biases }

// Net is a chain of layers, the last of which gives the scores.
type Net struct {
	Layers []Layer
	Size   int // parameters

	byLines   bool // a Pass that does not train keeps no whole images
	tabulated sync.Once
}

// Limits that keep every offset within an int32 or an int.
const (
	maxActivations = 1 << 26
	maxParameters  = 1 << 36
)

// New lays a spec out over inputs of some shape. Its errors name the layer and the shapes.
// The machine is for a spec that starts with a factorisation machine.
func New(spec Spec, input Shape, m Machine) (*Net, error) {
	n, shape, activations := new(Net), input, 0
	for i, item := range spec {
		l := Layer{Item: item, In: shape, Offset: n.Size}
		err := l.layOut(i == 0)
		if err == nil && l.Kind == Factors {
			err = l.layOutMachine(m, len(spec) > 1)
		}
		activations += l.Out.Size()
		if err == nil && (activations > maxActivations || l.End() > maxParameters) {
			err = fmt.Errorf("would give %s with %d parameters, which is too large", l.Out, l.End()-l.Offset)
		}
		if err != nil {
			return nil, fmt.Errorf("layer %d, %s, gets %s and %w", i+1, item, shape, err)
		}
		n.Layers = append(n.Layers, l)
		n.Size, shape = l.End(), l.Out
	}
	n.byLines = n.scoresByLines()
	return n, nil
}

// tabulate makes the tables of offsets in whole images, which may be large.
func (n *Net) tabulate() {
	for i := range n.Layers {
		switch l := &n.Layers[i]; l.Kind {
		case Pool:
			l.pooling = kernel.NewPooling(l.In.Height, l.In.Width, l.In.Channels, l.Size[0], l.In.Width, 1)
		case Conv:
			l.conv = newConvolution(l.In, l.Out, l.Size[1])
		}
	}
	n.findPools()
}

func (l *Layer) layOut(first bool) error {
	in := l.In
	l.Out = in
	switch {
	case l.hasTable() && !first:
		return errors.New("can only be the first layer")
	case !l.hasTable() && (in.Size() == 0 || in.Size() > maxActivations):
		return fmt.Errorf("needs from 1 to %d inputs; start with embed:N", maxActivations)
	case l.spatial() && in.Height == 0:
		return errors.New("needs an image; put image:HxW before it")
	}
	switch l.Kind {
	case Image:
		l.Out = ImageShape(l.Size)
		if l.Out.Size() != in.Size() {
			return fmt.Errorf("needs %d numbers, not %d", l.Out.Size(), in.Size())
		}
	case Embed, Dense:
		l.Out, l.Weights, l.Biases = Shape{Channels: l.Size[0]}, in.Size()*l.Size[0], l.Size[0]
	case Pad:
		l.Out.Height, l.Out.Width = in.Height+2*l.Size[0], in.Width+2*l.Size[0]
		if l.Out.Height*l.Out.Width > maxActivations {
			return fmt.Errorf("would give %s, which is too large", l.Out)
		}
	case Conv, Pool:
		side := l.Size[len(l.Size)-1]
		if side > min(in.Height, in.Width) {
			return fmt.Errorf("needs at least %dx%d pixels; use a smaller square, or put pad:N before it", side, side)
		}
		if l.Kind == Pool {
			l.Out.Height, l.Out.Width = in.Height/side, in.Width/side
			break
		}
		l.Out = Shape{in.Height - side + 1, in.Width - side + 1, l.Size[0]}
		l.Weights, l.Biases = side*side*in.Channels*l.Size[0], l.Size[0]
	}
	return nil
}

// Spec returns the layers as New takes them.
func (n *Net) Spec() (spec Spec) {
	for _, l := range n.Layers {
		spec = append(spec, l.Item)
	}
	return spec
}

// Outputs returns the number of scores.
func (n *Net) Outputs() int { return n.Layers[len(n.Layers)-1].Out.Size() }

// InputWidth returns how many weights each input has to itself, with which the parameters start. A net that takes its
// inputs as an image has none.
func (n *Net) InputWidth() int {
	if _, width := n.Table(); width > 0 {
		return width
	}
	for _, l := range n.Layers {
		if l.In.Height > 0 {
			break
		}
		if l.Kind == Dense {
			return l.Out.Channels
		}
	}
	return 0
}

// Table returns the rows and the width of the embedding table, with which the parameters start.
// A net without one has no rows.
func (n *Net) Table() (rows, width int) {
	switch l := &n.Layers[0]; l.Kind {
	case Embed:
		return l.In.Size(), l.Out.Channels
	case Factors:
		return l.In.Size(), l.machine.width
	}
	return 0, 0
}

package nn

import "github.com/covey-ml/covey/internal/base/kernel"

// Pass holds the activations of some rows in layers From to To−1, and if it trains their
// gradients. It belongs to one goroutine, and allocates nothing once it is warm.
//
// Values and deltas are numbered by the layer that they enter; the last are the scores.
//
// The parameters that it is given end with those of its last layer, and need kernel.Slack. They may start with
// those of its first layer, and their embedding table need have only the rows that the batch names.
type Pass struct {
	From, To int

	net            *Net
	training       bool
	rows, first    int // first is the place in the batch, which with the seed decides dropout
	seed           uint64
	batch          *Batch
	values, deltas [][]float32
	scratch        [][]float32      // by layer: a pool's argmax, or a convolution's transposed weights
	sums           []kernel.Product // by layer, for its biases
	argmax         []*pooledScratch // by layer, of a convolution whose pool is in the pass too
	runs           []*lineRun       // by the layer that starts one; no values are kept within it
	machine        *machinePass
	skipped        []float32 // the outputs of a machine that other layers follow, and then their gradient
	zeros          []float32
	multiplier     kernel.Multiplier
	bag            kernel.Product
	positions      []int // 0, 1, 2, …
}

// NewPass makes room for the given rows in a range of layers. Without training, dropout does nothing
// and there is no Backward, and the parameters must stay the same.
func (n *Net) NewPass(rows, from, to int, training bool) *Pass {
	count := len(n.Layers) + 1
	p := &Pass{
		From: from, To: to, net: n, training: training, bag: columnSums(0, n.Layers[0].Out.Channels),
		values: make([][]float32, count), deltas: make([][]float32, count), scratch: make([][]float32, count),
		sums: make([]kernel.Product, count), argmax: make([]*pooledScratch, count), runs: make([]*lineRun, count),
	}
	byLines, widest := n.byLines && !training, 0
	if !byLines {
		n.tabulated.Do(n.tabulate)
	}
	for i := from; i <= to; i = p.after(i) {
		if byLines {
			p.runs[i] = newLineRun(n.Layers[i:to])
		}
		p.values[i] = kernel.Floats(rows * n.width(i))
		if training {
			p.deltas[i] = kernel.Floats(rows * n.width(i))
		}
		widest = max(widest, n.width(i))
	}
	for i := from; i < to; i = p.after(i) {
		switch l := &n.Layers[i]; {
		case p.runs[i] != nil:
		case l.Kind == Factors:
			p.machine = l.machine.newPass(rows, training)
		case l.Kind == Pool:
			p.scratch[i] = kernel.Floats(rows * l.Out.Size())
		case l.pooled != nil && l.pooled.pool < to && training:
			p.argmax[i] = l.pooled.newScratch(l, &n.Layers[l.pooled.pool])
		case l.Kind == Conv && training:
			p.scratch[i] = kernel.Floats(l.Weights)
		case l.Kind == Dense || l.Kind == Embed:
			p.sums[i] = columnSums(rows, l.Out.Channels)
		}
	}
	p.zeros, p.skipped = kernel.Floats(widest), make([]float32, rows*n.skips())
	return p
}

// after returns the next layer whose values are kept.
func (p *Pass) after(layer int) int {
	if r := p.runs[layer]; r != nil {
		return layer + len(r.layers)
	}
	return layer + 1
}

// width returns how many numbers of a row a Pass keeps before a layer, or after the last.
func (n *Net) width(layer int) int {
	switch {
	case layer > 0:
		return n.Layers[layer-1].Out.Size()
	case n.Layers[0].hasTable():
		return 0
	}
	return n.Layers[0].In.Size()
}

// Values returns the present rows' activations before a layer.
func (p *Pass) Values(layer int) []float32 { return p.values[layer][:p.rows*p.net.width(layer)] }

// Deltas returns the gradient with respect to Values.
func (p *Pass) Deltas(layer int) []float32 { return p.deltas[layer][:p.rows*p.net.width(layer)] }

// Skipped returns the numbers that go past the layers which follow a machine: its outputs on the way forward, and
// their gradient on the way back. Whoever fills Values(From) or Deltas(To) between two passes copies these too.
func (p *Pass) Skipped() []float32 { return p.skipped[:p.rows*p.net.skips()] }

// Begin starts on some rows of a batch, from its row first. If From is 0 they are the input;
// otherwise the batch is not used, and the caller fills Values(From). The seed should differ
// from batch to batch.
func (p *Pass) Begin(b *Batch, first, rows int, seed uint64) {
	p.batch, p.first, p.rows, p.seed = b, first, rows, seed
	width := p.net.width(0)
	if p.From > 0 || width == 0 {
		return
	}
	clear(p.Values(0))
	for row := range rows {
		features, values := b.Row(first + row)
		dense, values := p.values[0][row*width:][:width], values[:len(features)]
		for i, feature := range features {
			dense[feature] = values[i]
		}
	}
}

// Forward computes Values(To).
func (p *Pass) Forward(parameters []float32) {
	for i := p.From; i < p.To; i = p.after(i) {
		if p.runs[i] != nil {
			p.forwardByLines(i, parameters)
			continue
		}
		l, in, out := &p.net.Layers[i], p.Values(i), p.Values(i+1)
		weights, biases := p.split(l, parameters)
		ins, outs := p.net.width(i), l.Out.Size()
		switch l.Kind {
		case Embed:
			p.embed(out, weights, biases)
		case Factors:
			p.machine.embed(weights, p.batch, p.first, p.rows)
			if p.net.skips() > 0 {
				p.machine.sideBySide(out)
				out = p.Skipped()
			}
			p.machine.forward(out, biases)
		case Dense:
			p.multiplier.Multiply(matrix(out, outs), matrix(in, ins), matrix(weights, outs), biases, p.rows, outs, ins)
		case Conv:
			for row := range p.rows {
				l.conv.forward.Run(out[row*outs:], in[row*ins:], weights, biases)
			}
		case Pool:
			for row := range p.rows {
				l.pooling.Forward(out[row*outs:], p.scratch[i][row*outs:], in[row*ins:])
			}
		case Pad:
			for row := range p.rows {
				l.crop(in[row*ins:], out[row*outs:], true)
			}
		case Dropout:
			p.drop(i, out, in)
		case ReLU, Tanh, Sigmoid, Image:
			l.activate(out, in)
		}
	}
	if p.To == len(p.net.Layers) {
		kernel.AddScaled(p.Values(p.To)[:len(p.Skipped())], p.Skipped(), 1)
	}
}

// Backward goes from Deltas(To), which the caller fills, to Deltas(From) if From is not 0. It sets
// the layers' part of gradient, or with add adds to it. The gradient ends as the parameters do. It lacks
// the embedding table, whose rows are left to a spreader.
func (p *Pass) Backward(parameters, gradient []float32, add bool) {
	if p.To == len(p.net.Layers) {
		copy(p.Skipped(), p.Deltas(p.To))
	}
	start, absent := p.zeros, p.net.Layers[p.To-1].End()-len(gradient)
	if add {
		start = nil
	}
	for i := p.To - 1; i >= p.From; i-- {
		l, in, back, delta := &p.net.Layers[i], p.Values(i), p.Deltas(i), p.Deltas(i+1)
		weights, biases := p.split(l, parameters)
		ins, outs := p.net.width(i), l.Out.Size()
		// Nothing needs the gradient of what comes before the first parameters.
		if l.Offset == 0 && l.End() == 0 {
			return
		}
		toBiases := gradient[l.Offset+l.Weights-absent : l.End()-absent]
		switch l.Kind {
		case Factors:
			if !add {
				clear(toBiases)
			}
			if p.net.skips() > 0 {
				delta = p.Skipped()
			}
			p.machine.backward(toBiases, biases, delta)
		case Embed, Dense:
			sums := p.sums[i]
			sums.ACols = sums.ACols[:p.rows]
			sums.Run(toBiases, one, delta, start)
			if l.Kind == Embed {
				break
			}
			toWeights := matrix(gradient[l.Offset-absent:], outs)
			p.multiplier.Multiply(toWeights, transposed(in, ins), matrix(delta, outs), start, ins, outs, p.rows)
			if l.Offset > 0 {
				p.multiplier.Multiply(matrix(back, ins), matrix(delta, outs), transposed(weights, outs), p.zeros,
					p.rows, ins, outs)
			}
		case Conv:
			p.convolveBack(i, weights, gradient[l.Offset-absent:l.End()-absent], add)
		case Pool:
			if i > 0 && p.argmax[i-1] != nil { // it reads this layer's own deltas
				break
			}
			for row := range p.rows {
				l.pooling.Backward(back[row*ins:], p.scratch[i][row*outs:], delta[row*outs:])
			}
		case Pad:
			for row := range p.rows {
				l.crop(back[row*ins:], delta[row*outs:], false)
			}
		case ReLU:
			kernel.Gate(back, delta, in)
		case Tanh, Sigmoid:
			kernel.Slope(back, delta, p.Values(i+1), l.low())
		case Dropout, Image:
			p.drop(i, back, delta)
		}
	}
}

func (p *Pass) convolveBack(layer int, weights, gradient []float32, add bool) {
	l := &p.net.Layers[layer]
	ins, outs, taps := l.In.Size(), l.Out.Size(), l.Weights/l.Out.Channels
	if !add {
		clear(gradient)
	}
	if p.argmax[layer] != nil {
		p.convolvePooledBack(layer, weights, gradient)
		return
	}
	if l.Offset > 0 {
		kernel.Transpose(p.scratch[layer], weights, taps, l.Out.Channels, taps, l.Out.Channels)
	}
	for row := range p.rows {
		var back []float32
		if l.Offset > 0 {
			back = p.deltas[layer][row*ins:][:ins]
		}
		in, delta := p.values[layer][row*ins:], p.deltas[layer+1][row*outs:]
		l.conv.backward(gradient, gradient[l.Weights:], back, in, delta, p.scratch[layer])
	}
}

func (p *Pass) embed(out, table, biases []float32) {
	width := len(biases)
	for row := range p.rows {
		_, values := p.batch.Row(p.first + row)
		features := p.batch.tableRows()[p.batch.start(p.first+row):][:len(values)]
		if len(features) > len(p.positions) {
			p.positions, p.bag.BRows = kernel.Strided(nil, 2*len(features), 1), make([]int, 2*len(features))
		}
		p.bag.ACols = p.positions[:len(features)]
		for i, feature := range features {
			p.bag.BRows[i] = int(feature) * width
			_ = table[p.bag.BRows[i]:][:1:1] // the kernel does not check
		}
		p.bag.Run(out[row*width:], values, table, biases)
	}
}

// drop applies a layer's dropout, to values or to their gradient alike.
func (p *Pass) drop(layer int, dst, x []float32) {
	l := &p.net.Layers[layer]
	if !p.training || l.Share == 0 {
		copy(dst, x)
		return
	}
	for row, size := 0, l.In.Size(); row < p.rows; row++ {
		h := (p.seed + uint64(layer)<<56) * 0x9e3779b97f4a7c15
		h = (h ^ h>>32 + uint64(p.first+row)) * 0xbf58476d1ce4e5b9
		kernel.Drop(dst[row*size:][:size], x[row*size:], l.Share, uint32((h^h>>29)*0x94d049bb133111eb>>32))
	}
}

// split finds a layer's parameters by their distance from the end.
func (p *Pass) split(l *Layer, parameters []float32) (weights, biases []float32) {
	end := len(parameters) - (p.net.Layers[p.To-1].End() - l.End())
	start := end - l.Biases - l.Weights
	if l.hasTable() {
		start = 0
	}
	return parameters[start : end-l.Biases], parameters[end-l.Biases : end]
}

// activate applies a layer that takes each number alone, outside training.
func (l *Layer) activate(out, in []float32) {
	switch l.Kind {
	case ReLU:
		kernel.Gate(out, in, in)
	case Tanh, Sigmoid:
		kernel.Squash(out, in, l.low())
	default:
		copy(out, in)
	}
}

// low returns the lower end of an activation's range.
func (l *Layer) low() float32 {
	if l.Kind == Tanh {
		return -1
	}
	return 0
}

func matrix(values []float32, stride int) kernel.Matrix {
	return kernel.Matrix{Values: values, Stride: stride}
}

func transposed(values []float32, stride int) kernel.Matrix {
	return kernel.Matrix{Values: values, Stride: stride, Transposed: true}
}

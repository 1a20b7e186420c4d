package nn

import (
	"math"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// A few parameters can describe huge activations, as a wide border before a wide pool does. Such a net is scored by
// lines: an image goes through the layers from top to bottom, and each keeps only the lines that it still needs.

// pieceSize is about how many numbers a layer hands on at once.
const pieceSize = 512

// lineLayer is a layer that takes its input in pieces.
type lineLayer struct {
	*Layer
	next            func(piece []float32)
	weights, biases []float32

	window []float32 // the latest lines of the input
	filled int       // numbers of the window
	taken  int       // whole lines of this image
	out    []float32
	band   kernel.Product // a convolution's, for some pixels of a line
}

// lineRun is the layers between two that need their whole input.
type lineRun struct {
	layers []*lineLayer
	out    []float32 // the part of the result that is still to come
}

// flows reports whether a layer can take its input in pieces.
func (l *Layer) flows() bool { return l.Kind != Dense && !l.hasTable() }

// lineSizes returns the numbers in a lineLayer's window and out.
func (l *Layer) lineSizes() (window, out int) {
	line := l.In.Width * l.In.Channels
	switch l.Kind {
	case Conv:
		return l.Size[1] * line, min(l.Out.Width, max(1, pieceSize/l.Out.Channels)) * l.Out.Channels
	case Pool:
		return line, l.Out.Width * l.Out.Channels
	case Pad:
		return line, pieceSize
	}
	return 0, pieceSize
}

// scoringBytes returns about what scoring one row takes beside the parameters, with whole images and by lines.
func (n *Net) scoringBytes() (whole, byLines int) {
	const perPixel = 64 // of the tables of offsets
	whole, byLines = 4*n.width(0), 4*n.width(0)
	for i, l := range n.Layers {
		whole += 4 * l.Out.Size()
		if l.Kind == Conv || l.Kind == Pool {
			whole += 4*l.In.Size() + perPixel*l.In.Height*l.In.Width
		}
		if l.flows() {
			window, out := l.lineSizes()
			byLines += 4*window + perPixel*pieceSize + 4*out
		}
		if !l.flows() || i+1 == len(n.Layers) || !n.Layers[i+1].flows() {
			byLines += 4 * l.Out.Size()
		}
	}
	return whole, byLines
}

// scoresByLines reports whether whole images would take memory out of proportion to the parameters.
func (n *Net) scoresByLines() bool {
	const free, perParameter = 8 << 20, 256
	whole, byLines := n.scoringBytes()
	return whole > max(free+perParameter*n.Size, byLines)
}

// ScoringBytes returns about what scoring one row takes beside the parameters.
func (n *Net) ScoringBytes() int {
	whole, byLines := n.scoringBytes()
	if n.byLines {
		return byLines
	}
	return whole
}

// newLineRun takes the layers that flow from the start of some, and returns nil if there are none.
func newLineRun(layers []Layer) *lineRun {
	r := new(lineRun)
	for i := 0; i < len(layers) && layers[i].flows(); i++ {
		l := &lineLayer{Layer: &layers[i], next: r.collect}
		window, out := l.lineSizes()
		l.window, l.out = kernel.Floats(window), kernel.Floats(out)
		if l.Kind == Conv {
			l.band = newConvolution(l.In, Shape{1, out / l.Out.Channels, l.Out.Channels}, l.Size[1]).forward
		}
		if i > 0 {
			r.layers[i-1].next = l.take
		}
		r.layers = append(r.layers, l)
	}
	if r.layers == nil {
		return nil
	}
	return r
}

func (r *lineRun) collect(piece []float32) { r.out = r.out[copy(r.out, piece):] }

// forwardByLines computes the values after the run that starts at a layer.
func (p *Pass) forwardByLines(first int, parameters []float32) {
	r := p.runs[first]
	ins := p.net.width(first)
	r.out = p.Values(p.after(first))
	for row := range p.rows {
		for _, l := range r.layers {
			l.weights, l.biases = p.split(l.Layer, parameters)
			l.filled, l.taken = 0, 0
		}
		r.layers[0].take(p.Values(first)[row*ins:][:ins])
	}
}

// take passes on all that follows from the next numbers of the input.
func (l *lineLayer) take(in []float32) {
	for len(in) > 0 {
		if !l.spatial() {
			n := min(len(in), pieceSize)
			l.activate(l.out[:n], in[:n])
			l.next(l.out[:n])
			in = in[n:]
			continue
		}
		n := copy(l.window[l.filled:], in)
		if in, l.filled = in[n:], l.filled+n; l.filled < len(l.window) {
			return
		}
		switch l.Kind {
		case Conv:
			l.convolveLine()
		case Pool:
			l.poolLine()
		default:
			l.padLine()
		}
		l.filled = copy(l.window, l.window[l.In.Width*l.In.Channels:])
		l.taken++
	}
}

func (l *lineLayer) convolveLine() {
	for x := 0; x < l.Out.Width; x += len(l.band.CRows) {
		band, pixels := l.band, min(len(l.band.CRows), l.Out.Width-x)
		band.CRows = band.CRows[:pixels]
		band.Run(l.out, l.window[x*l.In.Channels:], l.weights, l.biases)
		l.next(l.out[:pixels*l.Out.Channels])
	}
}

func (l *lineLayer) poolLine() {
	side, channels := l.Size[0], l.In.Channels
	if l.taken%side == 0 {
		kernel.Fill(l.out, float32(math.Inf(-1)))
	}
	for x := range l.Out.Width * side {
		maxima := l.out[x/side*channels:][:channels]
		for c, value := range l.window[x*channels:][:channels] {
			maxima[c] = max(maxima[c], value)
		}
	}
	if l.taken%side == side-1 {
		l.next(l.out)
	}
}

func (l *lineLayer) padLine() {
	beside, above := l.Size[0]*l.In.Channels, l.Size[0]*l.Out.Width*l.In.Channels
	if l.taken == 0 {
		l.passZeros(above)
	}
	l.passZeros(beside)
	l.next(l.window)
	l.passZeros(beside)
	if l.taken == l.In.Height-1 {
		l.passZeros(above)
	}
}

// passZeros is for a border, which never writes its out.
func (l *lineLayer) passZeros(count int) {
	for ; count > 0; count -= pieceSize {
		l.next(l.out[:min(count, pieceSize)])
	}
}

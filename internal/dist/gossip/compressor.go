package gossip

import (
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/mesh"
)

// compressor sends a node's parameters as their difference from a copy that it and its listeners keep alike.
// What quantisation leaves out stays in the difference, and so is sent later (Koloskova et al., CHOCO-SGD).
type compressor struct {
	own     []float32
	theirs  map[int][]float32 // by sender
	message []byte
}

func newCompressor(parameters []float32, senders []int) *compressor {
	c := &compressor{own: append(kernel.Floats(len(parameters))[:0], parameters...), theirs: map[int][]float32{}}
	for _, rank := range senders {
		c.theirs[rank] = slices.Clone(parameters)
	}
	return c
}

// encode returns a round's message, which is valid until the next, and adds it to the node's own copy.
func (c *compressor) encode(parameters []float32, spans []Span, round int64) []byte {
	c.message = c.message[:0]
	for _, span := range spans {
		c.message = appendQuantised(c.message, parameters[span.From:span.To], c.own[span.From:span.To], round)
	}
	addSpans(c.own, c.message, spans, round)
	return c.message
}

// decode brings the copy of a sender's parameters up to date, and returns it.
func (c *compressor) decode(m mesh.Message, spans []Span, round int64) []float32 {
	theirs := c.theirs[m.Rank]
	if m.Whole {
		copy(kernel.View[byte](theirs), m.Body)
	} else {
		addSpans(theirs, m.Body, spans, round)
	}
	return theirs
}

func addSpans(x []float32, message []byte, spans []Span, round int64) {
	for _, span := range spans {
		addQuantised(x[span.From:span.To], message, round)
		message = message[quantisedBytes(span.To-span.From):]
	}
}

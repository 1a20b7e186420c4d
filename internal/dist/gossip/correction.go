package gossip

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/dist/topology"
)

// correction cancels the part of a node's steps that is peculiar to its data. It sums how far averaging pulls
// the node back, and adds that to every step, until there is no pull.
//
// Since πW = π, Σᵢ πᵢ·cᵢ stays zero, on one-way links too. So the corrections never move the consensus, and
// at rest the nodes agree and their scaled steps cancel. If W changes that sum is no longer zero, and all
// nodes must start again from zero in the same round. Their messages carry that round to all in time.
type correction struct {
	values    []float32
	gain      float32 // β
	holdUntil int64   // the last round in which the values stay zero
	senders   []int   // those heard in the last round
	whole     topology.Graph
	wholeGain float64
}

func newCorrection(size int, g topology.Graph, rank int) *correction {
	return &correction{
		values: kernel.Floats(size), holdUntil: -1, senders: g.Senders(rank), whole: g, wholeGain: gainFor(g),
	}
}

func (c *correction) apply(parameters []float32, spans []Span) {
	for _, span := range spans {
		if span.Steps > 0 {
			kernel.AddScaled(parameters[span.From:span.To], c.values[span.From:span.To], float32(span.Steps))
		}
	}
}

// restart holds the values at zero for longer than a message takes to cross the mesh.
func (c *correction) restart(round int64) { c.hold(round + int64(c.whole.Size())) }

func (c *correction) hold(until int64) {
	if until > c.holdUntil {
		c.holdUntil = until
		clear(c.values)
	}
}

// adapt sets the gain for the nodes that are alive. A loss never raises it: a broken one-way ring has harmless
// eigenvalues, but each node along it would amplify the noise of the one before.
func (c *correction) adapt(living topology.Graph, round int64) {
	if c.gain != 0 {
		c.restart(round)
	}
	gain := c.wholeGain
	if !living.Equal(c.whole) {
		gain = min(gain, gainFor(living))
	}
	c.gain = float32(gain)
}

// follow takes note of a round's messages, and returns the gain for that round.
func (c *correction) follow(round int64, heard []mesh.Message) float32 {
	if !slices.EqualFunc(c.senders, heard, func(rank int, m mesh.Message) bool { return rank == m.Rank }) {
		c.restart(round)
	}
	c.senders = c.senders[:0]
	for _, message := range heard {
		c.senders = append(c.senders, message.Rank)
		c.hold(message.Mark)
	}
	if round <= c.holdUntil {
		return 0
	}
	return c.gain
}

// maxGain has a correction follow its node's steps within a few rounds.
const maxGain = 0.5

// gainFor returns β for a graph. One-way links give W complex eigenvalues, and with too high a gain the
// disagreement along those grows. The result is half the gain at which it would, or maxGain.
func gainFor(g topology.Graph) float64 {
	const margin, halvings = 2, 40
	values := g.Eigenvalues()
	if values == nil {
		return math.SmallestNonzeroFloat32
	}
	low, high := 0.0, margin*maxGain
	for range halvings {
		middle := (low + high) / 2
		if slices.ContainsFunc(values, func(value complex128) bool { return grows(value, middle) }) {
			high = middle
		} else {
			low = middle
		}
	}
	return high / margin
}

// grows reports whether the disagreement along an eigenvalue μ does: whether (t − 1)(t − μ) + β(1 − μ)t has
// a root outside the unit circle.
func grows(value complex128, gain float64) bool {
	const consensus = 1e-9
	if cmplx.Abs(1-value) < consensus {
		return false
	}
	mean := (1 + value - complex(gain, 0)*(1-value)) / 2
	spread := cmplx.Sqrt(mean*mean - value)
	return max(cmplx.Abs(mean+spread), cmplx.Abs(mean-spread)) > 1
}

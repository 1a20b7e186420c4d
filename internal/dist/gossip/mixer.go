// Package gossip is the averaging of decentralised SGD. In each round a node broadcasts its parameters xᵢ,
// and averages those that it hears by the W of package topology, over the nodes that are alive.
//
// With a step uᵢ of its optimiser, scaled by 1/(n·πᵢ) where π is W's stationary vector, the plain update
// (Lian et al.) is
//
//	xᵢ ← Σⱼ Wᵢⱼ·xⱼ − uᵢ
//
// and the corrected update is
//
//	zᵢ = xᵢ − uᵢ + cᵢ,   xᵢ ← Σⱼ Wᵢⱼ·zⱼ,   cᵢ ← cᵢ + β·(xᵢ − zᵢ)
//
// A round of agreement averages without a step or a correction.
package gossip

import (
	"context"
	"errors"
	"math"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/dist/topology"
)

// MaxStepScale caps 1/(n·πᵢ). Beyond it a node's steps would wreck its model.
const MaxStepScale = 10

// Mixer averages one node's parameters with those that it hears. A round is Begin, Pack, Send, Wait and Mix.
// The plain update takes its step after Mix, and the corrected one before Pack.
type Mixer struct {
	// Round is the one that comes next, or is under way.
	Round int64
	// Bits counts what the node has broadcast.
	Bits int64
	// Distance is the root mean square of ‖xᵢ − xⱼ‖/‖xᵢ‖ over the models heard in the latest epoch's last
	// round, or nil if there were none.
	Distance *float64

	node       *mesh.Node
	rank       int
	schedule   Schedule
	parameters []float32
	correction *correction // nil for the plain update
	compressor *compressor // nil unless the schedule is compressed

	turn   Turn
	spans  []Span   // of this round
	parts  [][]byte // what Send sends of them
	heard  []mesh.Message
	theirs [][]float32 // by message, a whole model or the spans joined
	pull   []float32
	apart  []float32

	version int
	living  topology.Graph
	scale   float64
	nodes   int
}

var errModelSize = errors.New("a neighbour sent a model that does not fit; " +
	"check that all nodes run the same build of Covey")

// cached is how many numbers are averaged at a time.
const cached = 2048

// NewMixer starts at round 0, unless all nodes set another Round. Under compression all nodes must start
// from the same parameters, or Resume.
func NewMixer(node *mesh.Node, rank int, s Schedule, corrected bool, parameters []float32) *Mixer {
	m := &Mixer{
		node: node, rank: rank, schedule: s, parameters: parameters, version: -1,
		pull: kernel.Floats(cached), apart: kernel.Floats(cached),
	}
	senders := node.Graph.Senders(rank)
	if corrected {
		m.correction = newCorrection(len(parameters), node.Graph, rank)
	}
	if s.Compressed {
		m.compressor = newCompressor(parameters, senders)
	}
	return m
}

// State returns the vectors that a checkpoint must hold beside the parameters. Each is of their size.
func (m *Mixer) State() (vectors [][]float32) {
	if m.correction != nil {
		vectors = append(vectors, m.correction.values)
	}
	if m.compressor != nil {
		vectors = append(vectors, m.compressor.own)
	}
	return vectors
}

// Settled reports whether the node hears all that it should, and knows of no recent change.
func (m *Mixer) Settled() bool {
	return len(m.heard) == len(m.node.Graph.Senders(m.rank)) && (m.correction == nil || m.correction.holdUntil < m.Round)
}

// Resume goes on from a round. It keeps a State that has been restored if all nodes were Settled in that round.
func (m *Mixer) Resume(round int64, settled bool) {
	m.Round = round
	if !settled {
		m.forget()
	}
	if m.compressor != nil {
		m.node.SendWholeNext()
	}
}

func (m *Mixer) forget() {
	if m.correction != nil {
		clear(m.correction.values)
	}
	if m.compressor != nil {
		copy(m.compressor.own, m.parameters)
	}
}

// Begin starts a round, and returns what it is for. If the node has just rejoined, it first replaces the
// parameters and Round by a neighbour's, and says so.
func (m *Mixer) Begin(ctx context.Context) (turn Turn, adopted bool, err error) {
	round, theirs, err := m.node.Begin(ctx, m.Round)
	if err != nil {
		return turn, false, err
	}
	if theirs != nil && len(theirs) != len(m.parameters) || round < 0 {
		return turn, false, errModelSize
	}
	if theirs != nil {
		copy(m.parameters, theirs)
		m.forget()
		if m.correction != nil {
			m.correction.restart(round)
		}
	}
	m.Round, m.turn = round, m.schedule.Turn(round)
	m.spans = m.schedule.appendSpans(m.spans[:0], m.turn)
	return m.turn, theirs != nil, nil
}

// Spans returns the parameters that this round averages.
func (m *Mixer) Spans() []Span { return m.spans }

// Pack corrects the parameters, and makes the round's message.
func (m *Mixer) Pack() {
	if m.correction != nil {
		m.correction.apply(m.parameters, m.spans)
	}
	m.parts = m.parts[:0]
	if m.compressor != nil {
		m.parts = append(m.parts, m.compressor.encode(m.parameters, m.spans, m.Round))
	} else {
		for _, span := range m.spans {
			m.parts = append(m.parts, kernel.View[byte](m.parameters[span.From:span.To]))
		}
	}
}

// Send broadcasts the message.
func (m *Mixer) Send(ctx context.Context) {
	var mark int64
	if m.correction != nil {
		mark = m.correction.holdUntil
	}
	m.Bits += 8 * int64(m.node.Broadcast(ctx, m.Round, mark, m.public(), m.parts...))
}

// public returns the parameters as the listeners know them.
func (m *Mixer) public() []float32 {
	if m.compressor != nil {
		return m.compressor.own
	}
	return m.parameters
}

// Wait waits for the neighbours' messages.
func (m *Mixer) Wait(ctx context.Context) (err error) {
	m.heard, err = m.node.Collect(ctx, m.Round)
	size := m.schedule.bytes(m.spans)
	for _, message := range m.heard {
		if message.Whole && len(message.Body) != 4*len(m.parameters) || !message.Whole && len(message.Body) != size {
			return errModelSize
		}
	}
	return err
}

// Mix moves the parameters by Σⱼ Wᵢⱼ·(xⱼ − xᵢ), as far as listeners know each x, and ends the round. That leaves
// Σᵢ πᵢ·xᵢ as it is, however coarse the compression.
func (m *Mixer) Mix() {
	m.theirs = m.theirs[:0]
	for _, message := range m.heard {
		if m.compressor != nil {
			m.theirs = append(m.theirs, m.compressor.decode(message, m.spans, m.Round))
		} else {
			m.theirs = append(m.theirs, kernel.View[float32](message.Body))
		}
	}
	if m.turn.Judged && (m.turn.Step+1)%m.schedule.Steps == 0 {
		m.Distance = m.measureDistance()
	}
	var gain float32
	if m.correction != nil {
		m.refresh()
		gain = m.correction.follow(m.Round, m.heard)
	}
	joined := 0 // the place of a span in a message that is not whole
	for _, span := range m.spans {
		for at := span.From; at < span.To && len(m.heard) > 0; at += cached {
			pull := m.measurePull(at, min(at+cached, span.To), joined+at-span.From)
			kernel.AddScaled(m.parameters[at:at+len(pull)], pull, 1)
			if gain > 0 && span.Steps > 0 {
				kernel.AddScaled(m.correction.values[at:at+len(pull)], pull, gain/float32(span.Period))
			}
		}
		joined += span.To - span.From
	}
	m.Round++
}

// measurePull sums differences, so that its rounding errors shrink as the nodes agree.
func (m *Mixer) measurePull(from, to, joined int) []float32 {
	own, pull, apart := m.public()[from:to], m.pull[:to-from], m.apart[:to-from]
	clear(pull)
	for _, theirs := range m.theirs {
		if len(theirs) == len(m.parameters) {
			copy(apart, theirs[from:])
		} else {
			copy(apart, theirs[joined:])
		}
		kernel.AddScaled(apart, own, -1)
		kernel.AddScaled(pull, apart, 1/float32(len(m.theirs)+1))
	}
	return pull
}

func (m *Mixer) measureDistance() *float64 {
	if len(m.theirs) == 0 {
		return nil
	}
	var apart, size float64
	for _, theirs := range m.theirs {
		for k, x := range m.parameters {
			d := float64(x) - float64(theirs[k])
			apart += d * d
			size += float64(x) * float64(x)
		}
	}
	return new(math.Sqrt(apart / max(size, math.SmallestNonzeroFloat32)))
}

// StepScale returns 1/(n·πᵢ), not capped, and n: the nodes that are alive, as far as this one knows.
func (m *Mixer) StepScale() (scale float64, nodes int) {
	m.refresh()
	return m.scale, m.nodes
}

// refresh follows the changes of the graph.
func (m *Mixer) refresh() {
	g, version := m.node.Living(m.version)
	if version == m.version {
		return
	}
	m.version = version
	if g.Equal(m.living) {
		return
	}
	m.living, m.scale, m.nodes = g, g.StepScales()[m.rank], 0
	for rank := range g.Size() {
		m.nodes += min(1, len(g.Hears(rank)))
	}
	if m.correction != nil {
		m.correction.adapt(g, m.Round)
	}
}

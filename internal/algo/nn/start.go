package nn

import (
	"math"
	"math/rand/v2"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Starter makes seeded first parameters that keep the activations' variance about level. It makes them in order, a
// block at a time, so that a rank need keep only its own.
type Starter struct {
	net     *Net
	random  *rand.PCG
	present float64
	done    int
}

// NewStarter starts on the parameters. present is how many features an average row has.
func (n *Net) NewStarter(seed uint64, present float64) *Starter {
	return &Starter{net: n, random: rand.NewPCG(seed, 0x6e6574), present: max(present, 1)}
}

// Start returns all that a Starter makes.
func (n *Net) Start(seed uint64, present float64) []float32 {
	parameters := kernel.Floats(n.Size)
	n.NewStarter(seed, present).Next(parameters)
	return parameters
}

// Next fills a block with the parameters that follow those made so far.
func (s *Starter) Next(block []float32) {
	clear(block)
	part := func(from, size int) []float32 {
		clamp := func(offset int) int { return max(0, min(offset-s.done, len(block))) }
		return block[clamp(from):clamp(from+size)]
	}
	for i := range s.net.Layers {
		l := &s.net.Layers[i]
		switch m, weights := l.machine, part(l.Offset, l.Weights); {
		case m != nil:
			s.fill(weights, 0.01/s.present/math.Sqrt(float64(m.factors)))
			for j := range weights {
				if (s.done+j)%m.width >= m.factors {
					weights[j] = 0
				}
			}
			// So a field meets as much from all the others together as it would from one.
			kernel.Fill(part(l.Weights, m.pairs), float32(1/math.Sqrt(float64(len(m.Fields)-1))))
			s.fill(part(l.Weights+m.pairs, m.heads), 1)
		case l.Kind == Embed: // rows that are seldom touched keep their start, which must then be too small to matter
			s.fill(weights, 0.01/s.present)
		case l.Weights > 0:
			s.fill(weights, s.net.gain(i)*float64(l.Out.Channels)/float64(l.Weights))
		}
	}
	s.done += len(block)
}

func (s *Starter) fill(weights []float32, variance float64) {
	reach := float32(math.Sqrt(3*variance)) / (1 << 31)
	for j := range weights {
		weights[j] = float32(int32(s.random.Uint64())) * reach
	}
}

// gain makes up for the half of a layer's variance that a ReLU after it takes away.
func (n *Net) gain(layer int) float64 {
	for _, l := range n.Layers[layer+1:] {
		if l.Kind == ReLU {
			return 2
		} else if l.Weights > 0 {
			return 1
		}
	}
	return 0.1 // the scores start near their biases
}

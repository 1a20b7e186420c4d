package meshnode

import (
	"math"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/gossip"
	"github.com/covey-ml/covey/internal/learn/neural"
)

// penalty applies a linear model's l1·|w| + ½·l2·w² by a proximal step after each averaging. That is the same
// on all nodes, so it needs no step scale. The methods of a nil penalty, which is a net's, do nothing.
//
// Noisy steps would move a weight off zero all the time. So under L1 they are added to a sum, and the weight is
// by how much that exceeds a bound. The part within the bound decays so fast as to balance a gradient of l1.
// The sums thus average the gradients over some rounds, and rest where the objective is least.
type penalty struct {
	sums, weights []float32 // the same, without L1
	scales        []float32
	outputs       int
	dense         bool    // every step reads all weights
	bound, l2     float32 // at a scale of 1; l2 is for a step at the first rate
	window        float32 // the steps over which sums decay
}

func newPenalty(t *neural.Training, s gossip.Schedule, nodes int) *penalty {
	const minWindow = 100
	network, how, settings := t.Net.Network, t.Net.Model.Training, t.Settings
	// This is how far the nodes' mean moves in a step for each unit of the gradient of all rows' loss.
	step := settings.Rate / (1 - settings.Momentum) * settings.RowWeight / float64(nodes) / float64(s.Steps)
	window := float64(max(minWindow, s.Steps))
	p := &penalty{
		sums: t.Parameters, weights: t.Parameters, scales: network.Scales,
		outputs: t.Net.Model.Loss.Outputs, dense: s.Table == 0,
		bound: float32(window * step * how.L1 / network.Spread), l2: float32(step * how.L2), window: float32(window),
	}
	if p.isSparse() {
		p.sums = kernel.Floats(len(p.weights))
		copy(p.sums, p.weights)
		for k, weight := range p.weights[:len(p.scales)*p.outputs] {
			if weight != 0 {
				p.sums[k] += withSign(p.bound*p.scales[k/p.outputs], weight)
			}
		}
	}
	return p
}

func (p *penalty) isSparse() bool { return p != nil && p.bound > 0 }

func withSign(size, of float32) float32 {
	return math.Float32frombits(math.Float32bits(size) | math.Float32bits(of)&(1<<31))
}

// shrink takes the proximal step on some spans, at a share of the first rate.
func (p *penalty) shrink(spans []gossip.Span, rateScale float64) {
	const negligible = 1e-20 // smaller sums would become subnormal, and slow
	if p == nil || p.bound == 0 && p.l2 == 0 {
		return
	}
	for _, span := range spans {
		steps := float32(float64(span.Steps) * rateScale)
		decay, end := 1+steps/p.window, min(span.To, len(p.scales)*p.outputs)
		for j := span.From / p.outputs; j*p.outputs < end && steps > 0; j++ {
			bound, kept := p.bound*p.scales[j], 1/(1+steps*p.l2*p.scales[j]*p.scales[j])
			sums := p.sums[max(j*p.outputs, span.From):min((j+1)*p.outputs, end)]
			for k, sum := range sums {
				switch size := max(sum, -sum); {
				case size < negligible:
					sums[k] = 0
				case size <= bound*decay:
					sums[k] = sum / decay
				default:
					sums[k] = withSign(bound+(size-bound*decay)*kept, sum)
				}
			}
		}
	}
}

// setWeights makes all weights from the sums.
func (p *penalty) setWeights() {
	if !p.isSparse() {
		return
	}
	for j := range p.scales {
		p.setFeature(j)
	}
	p.setIntercepts()
}

// setWeightsFor makes those that a batch needs.
func (p *penalty) setWeightsFor(b *nn.Batch) {
	if !p.isSparse() || p.dense {
		p.setWeights()
		return
	}
	for _, j := range b.Features {
		p.setFeature(int(j))
	}
	p.setIntercepts()
}

func (p *penalty) setFeature(j int) {
	bound := p.bound * p.scales[j]
	for k := j * p.outputs; k < (j+1)*p.outputs; k++ {
		p.weights[k] = p.sums[k] - max(-bound, min(p.sums[k], bound))
	}
}

func (p *penalty) setIntercepts() {
	first := len(p.scales) * p.outputs
	copy(p.weights[first:], p.sums[first:])
}

package nn

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/covey-ml/covey/internal/base/kernel"
)

func TestScoresByLinesAreThoseOfWholeImages(t *testing.T) {
	const rows = 3
	for layers, input := range map[string]Shape{
		"conv:3x2,tanh,conv:5x3,3":                                    {6, 7, 2},
		"pad:2,conv:9x3,dropout:0.5,relu,pool:3,sigmoid,3":            {7, 6, 3},
		"pad:40,conv:20x2,pool:7,pad:1,pool:2,3":                      {3, 2, 1},
		"conv:600x1,pool:2,conv:3x2":                                  {5, 4, 1},
		"pad:1,image:4x9x2,conv:2x2,12,image:3x4,pad:1,pool:2,relu,3": {4, 4, 2},
		"embed:24,relu,image:4x3x2,conv:2x2,3":                        {Channels: 30},
	} {
		n, random := mustNet(t, layers, input), rand.New(rand.NewPCG(1, 2))
		parameters, b := kernel.Floats(n.Size), randomBatch(rows, input.Size(), 0.7, softmax3)
		for i := range parameters {
			parameters[i] = float32(random.NormFloat64() / 2)
		}
		var scores [2][]float32
		for i := range scores {
			n.byLines = i == 1
			p := n.NewPass(rows, 0, len(n.Layers), false)
			for range 2 { // nothing may be left of the first
				p.Begin(b, 0, rows, 0)
				p.Forward(parameters)
			}
			scores[i] = p.Values(p.To)
		}
		for i, want := range scores[0] {
			if got := scores[1][i]; !(math.Abs(float64(got-want)) <= 1e-5*(1+math.Abs(float64(want)))) {
				t.Errorf("%s: score %d is %v, not %v", layers, i, got, want)
			}
		}
	}
}

package stack

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

// drawn has labels that are drawn from 2 times the first member and ½ times the second. The third is noise, and
// the last is the first's opposite.
func drawn(softmax bool) *Problem {
	const rows, outputs = 4000, 4
	rng := rand.New(rand.NewPCG(1, 1))
	p := &Problem{Outputs: outputs, Softmax: softmax, Members: make([]Member, 4)}
	for range rows {
		var labels []uint16
		best := math.Inf(-1)
		for k := range uint16(outputs) {
			a, b := rng.NormFloat64(), rng.NormFloat64()
			for i, score := range []float64{a, b, rng.NormFloat64(), -a} {
				p.Members[i].Scores = append(p.Members[i].Scores, float32(score))
			}
			z := 2*a + b/2 - math.Log(rng.ExpFloat64()) // with Gumbel noise
			if softmax && z > best {
				best, labels = z, []uint16{k}
			} else if !softmax && z > -math.Log(rng.ExpFloat64()) {
				labels = append(labels, k)
			}
		}
		p.Labels, p.Weights = append(p.Labels, labels), append(p.Weights, 1)
	}
	return p
}

func TestTheStackFindsTheWeightsThatDrewTheLabels(t *testing.T) {
	for _, softmax := range []bool{true, false} {
		w, err := drawn(softmax).Solve(t.Context())
		testenv.Must(t, err)
		if math.Abs(w[0]-2) > 0.12 || math.Abs(w[1]-0.5) > 0.07 || w[2] != 0 || w[3] != 0 {
			t.Errorf("with softmax %t the weights are %v", softmax, w)
		}
	}
}

func TestAMemberWithoutMistakesGetsAFiniteWeight(t *testing.T) {
	p := &Problem{Outputs: 1, Members: []Member{{Scores: []float32{1, -1}}}, Labels: [][]uint16{{0}, {}}, Weights: []float64{10, 10}}
	w, err := p.Solve(t.Context())
	testenv.Must(t, err)
	if slope := ridge*w[0] - 20/(1+math.Exp(w[0])); math.Abs(slope) > 0.05 {
		t.Errorf("the weight %v leaves the slope %v", w[0], slope)
	}
}

func TestMembersWithoutMistakesAreNotAllLeftOutAtAnyScale(t *testing.T) {
	for _, scale := range []float32{0.1, 1, 30, 1000} {
		for _, softmax := range []bool{true, false} {
			sure := Member{Scores: []float32{scale, -scale, -scale, scale}}
			p := &Problem{Outputs: 2, Softmax: softmax, Members: []Member{sure, sure, sure}}
			p.Labels, p.Weights = [][]uint16{{0}, {1}}, []float64{300, 300}
			w, err := p.Solve(t.Context())
			testenv.Must(t, err)
			if score := (w[0] + w[1] + w[2]) * float64(scale); score < 1 {
				t.Errorf("at the scale %v, with softmax %t, the weights are %v", scale, softmax, w)
			}
		}
	}
}

func TestNoThresholdHasABetterF1(t *testing.T) {
	p, z := drawn(false), make([]float32, 4)
	weights := []float64{2, 0.5, 0, 0}
	f1 := func(threshold float64) float64 {
		var found, both float64
		for row, labels := range p.Labels {
			p.Scores(z, weights, row)
			both += float64(len(labels))
			for k, score := range z {
				if 1/(1+math.Exp(-float64(score))) >= threshold {
					both++
					found += float64(len(slices.DeleteFunc(slices.Clone(labels), func(l uint16) bool { return int(l) != k })))
				}
			}
		}
		return 2 * found / both
	}
	best := f1(p.BestThreshold(weights))
	for i := 1; i <= 10; i++ {
		if other := f1(float64(i) / 20); other > best+1e-9 {
			t.Errorf("%v gives %v, over %v", float64(i)/20, other, best)
		}
	}
}

package nn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/testenv"
)

const machineFeatures = 14

var machineFields = []Field{{0, false}, {3, true}, {8, false}, {9, true}}

// eachMachine visits factorisation machines of every kind, with parameters of which none is small.
func eachMachine(t *testing.T, visit func(t *testing.T, n *Net, l loss.Loss, parameters []float32)) {
	for _, layers := range []string{"fm:3", "fm:15", "fm:9,5,tanh,%d"} {
		for _, l := range []loss.Loss{{Kind: loss.Logistic, Outputs: 1}, softmax3} {
			for _, pairs := range []bool{false, true} {
				layers := strings.Replace(layers, "%d", strconv.Itoa(l.Outputs), 1)
				t.Run(fmt.Sprint(layers, l.Kind, pairs), func(t *testing.T) {
					spec, err := ParseSpec(layers)
					testenv.Must(t, err)
					n, err := New(spec, Shape{Channels: machineFeatures}, Machine{machineFields, pairs, l.Outputs})
					testenv.Must(t, err)
					parameters, random := kernel.Floats(n.Size), rand.New(rand.NewPCG(5, 6))
					for i := range parameters {
						parameters[i] = float32(0.3 * random.NormFloat64())
					}
					visit(t, n, l, parameters)
				})
			}
		}
	}
}

// byDefinition returns a machine's outputs from every pair of a row's features.
func byDefinition(n *Net, parameters []float32, features []uint32, values []float32) (outputs []float32) {
	m := n.Layers[0].machine
	pairs, heads, biases := m.split(parameters[n.Layers[0].Weights:])
	for c, sum := range biases {
		for i, a := range features {
			sum += values[i] * parameters[int(a)*m.width+m.factors+c]
			for j, b := range features[:i] {
				weight := values[i] * values[j]
				switch f, g := int(m.fieldOf[a]), int(m.fieldOf[b]); {
				case f == g && !m.Fields[f].Many:
					weight = 0
				case f != g && m.Pairs:
					weight *= pairs[f*(f-1)/2+g]
				}
				for k := range m.factors {
					product := weight * parameters[int(a)*m.width+k] * parameters[int(b)*m.width+k]
					if len(biases) > 1 {
						product *= heads[c*m.factors+k]
					}
					sum += product
				}
			}
		}
		outputs = append(outputs, sum)
	}
	return outputs
}

func TestAMachineMatchesItsDefinition(t *testing.T) {
	eachMachine(t, func(t *testing.T, n *Net, l loss.Loss, parameters []float32) {
		const rows = 70
		b := randomBatch(rows, machineFeatures, 0.5, l)
		if len(n.Layers) > 1 { // which then add nothing
			clear(parameters[n.Layers[len(n.Layers)-1].Offset:])
		}
		var want []float32
		for row := range rows {
			features, values := b.Row(row)
			want = append(want, byDefinition(n, parameters, features, values)...)
		}
		requireClose(t, "the output", n.NewScorer(0, len(n.Layers), newPool(t, 2)).Score(parameters, b, nil), want)
	})
}

func TestAContextGivesTheScoreOfTheWholeRow(t *testing.T) {
	eachMachine(t, func(t *testing.T, n *Net, l loss.Loss, parameters []float32) {
		c := n.NewContext(parameters)
		if (c == nil) != (len(n.Layers) > 1) {
			t.Fatalf("the context is %v", c)
		}
		b, p := randomBatch(20, machineFeatures, 0.6, l), n.NewPass(1, 0, len(n.Layers), false)
		for row := 0; row < b.Rows() && c != nil; row++ {
			features, values := b.Row(row)
			cut := row % (len(features) + 1)
			var shared Batch
			shared.Add(features[cut:], values[cut:], 0, 0)
			p.Begin(&shared, 0, 1, 0)
			p.Forward(parameters)
			c.Share(p)
			requireClose(t, "the output", c.Score(nil, features[:cut], values[:cut]), byDefinition(n, parameters, features, values))
			sum := slices.Clone(c.Biases)
			for i, feature := range shared.Features {
				kernel.AddScaled(sum, c.Contribution(nil, feature, shared.Values[i]), 1)
			}
			requireClose(t, "the sum of the contributions", sum, p.Values(p.To))
		}
	})
}

// penaltyOf returns what a batch pays for the parameters.
func penaltyOf(n *Net, p *Penalty, parameters []float32, b *Batch) (sum float64) {
	m := n.Layers[0].machine
	for row, weight := range b.Weights {
		pay := func(weights []float32, price float32) {
			for _, x := range weights {
				sum += float64(weight*price) * float64(x) * float64(x) / 2
			}
		}
		features, _ := b.Row(row)
		for _, j := range features {
			pay(parameters[int(j)*m.width:][:m.factors], p.Factors[j])
			pay(parameters[int(j)*m.width:][m.factors:m.width], p.Linear[j])
		}
		pay(parameters[n.Layers[0].Weights:][:m.pairs+m.heads], p.Shared)
	}
	return sum
}

func TestAMachinesGradientsMatchDifferences(t *testing.T) {
	penalty := &Penalty{Shared: 0.3}
	for j := range machineFeatures {
		penalty.Factors, penalty.Linear = append(penalty.Factors, 0.1*float32(j%4)), append(penalty.Linear, 0.2*float32(j%3))
	}
	eachMachine(t, func(t *testing.T, n *Net, l loss.Loss, parameters []float32) {
		const rows, step = 11, 1e-2
		b, r := randomBatch(rows, machineFeatures, 0.5, l), n.NewReplica(Objective{l, penalty}, rows, newPool(t, 1))
		objective := func() float64 { return r.Gradients(parameters, b, 5) + penaltyOf(n, penalty, parameters, b) }
		objective()
		for i, want := range whole(n, r.Gradient) {
			x := parameters[i]
			parameters[i] = x + step
			above := objective()
			parameters[i] = x - step
			estimate := (above - objective()) / (2 * step)
			parameters[i] = x
			if math.Abs(estimate-float64(want)) > 1e-4+0.01*math.Abs(estimate) {
				t.Fatalf("gradient %d is %g, want %g", i, want, estimate)
			}
		}
	})
}

func TestThreadsAndAPartOfTheTableGiveAMachineOneGradient(t *testing.T) {
	penalty := &Penalty{slices.Repeat([]float32{0.1}, machineFeatures), slices.Repeat([]float32{0.2}, machineFeatures), 0.3}
	eachMachine(t, func(t *testing.T, n *Net, l loss.Loss, parameters []float32) {
		const rows = 900
		b, o := randomBatch(rows, machineFeatures-2, 0.5, l), Objective{l, penalty}
		one, several := n.NewReplica(o, rows, newPool(t, 1)), n.NewReplica(o, rows, newPool(t, 3))
		one.Gradients(parameters, b, 5)

		features, width := n.Table()
		var reversed []float32
		for row := features - 3; row >= 0; row-- {
			reversed = append(reversed, parameters[row*width:][:width]...)
		}
		reversed = append(reversed, parameters[features*width:]...)
		for _, feature := range b.Features {
			b.TableRows = append(b.TableRows, uint32(features-3)-feature)
		}
		several.Gradients(slices.Grow(reversed, kernel.Slack), b, 5)
		if len(several.threads) < 2 {
			t.Error("it uses one goroutine")
		}
		requireClose(t, "the gradient", whole(n, several.Gradient), whole(n, one.Gradient))
	})
}

func TestAStarterGivesTheSameParametersInAnyBlocks(t *testing.T) {
	eachMachine(t, func(t *testing.T, n *Net, _ loss.Loss, parameters []float32) {
		s := n.NewStarter(3, 4)
		for block := range slices.Chunk(parameters, 7) {
			s.Next(block)
		}
		if !slices.Equal(parameters, n.Start(3, 4)) {
			t.Error("they differ")
		}
	})
}

package nn

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/testenv"
)

func mustNet(t testing.TB, layers string, input Shape) *Net {
	t.Helper()
	spec, err := ParseSpec(layers)
	testenv.Must(t, err)
	n, err := New(spec, input, Machine{})
	testenv.Must(t, err)
	return n
}

func newPool(t testing.TB, size int) *parallel.Pool {
	c := parallel.NewPool(size)
	t.Cleanup(c.Close)
	return c
}

func randomBatch(rows, inputs int, density float64, l loss.Loss) *Batch {
	b, random := new(Batch), rand.New(rand.NewPCG(3, 4))
	for range rows {
		var features []uint32
		var values []float32
		for j := range inputs {
			if random.Float64() < density {
				features, values = append(features, uint32(j)), append(values, float32(random.NormFloat64()))
			}
		}
		label := float32(random.IntN(max(l.Outputs, 2)))
		if l.Kind.Binary() {
			label = 2*label - 1
		}
		b.Add(features, values, label, (0.5+random.Float32())/float32(rows))
	}
	return b
}

// whole spells a gradient out for every parameter.
func whole(n *Net, g *Gradient) []float32 {
	flat := make([]float32, n.Size)
	copy(flat[n.Size-len(g.Dense):], g.Dense)
	for i, row := range g.Rows {
		copy(flat[int(row)*g.width:], g.Values[i*g.width:][:g.width])
	}
	return flat
}

var softmax3 = loss.Loss{Kind: loss.Softmax, Outputs: 3}

// Each layer stands after one with parameters, so that its gradient to its input is checked too.
var problems = []struct {
	layers string
	input  Shape
	loss   loss.Loss
}{
	{"9,7,3", Shape{Channels: 11}, softmax3},
	{"19,relu,1", Shape{Channels: 5}, loss.Loss{Kind: loss.Logistic, Outputs: 1}},
	{"19,tanh,1", Shape{Channels: 5}, loss.Loss{Kind: loss.Squared, Outputs: 1}},
	{"19,sigmoid,1", Shape{Channels: 5}, loss.Loss{Kind: loss.Poisson, Outputs: 1}},
	{"dropout:0.2,19,dropout:0.4,1", Shape{Channels: 5}, loss.Loss{Kind: loss.Huber, Outputs: 1, Delta: 0.7}},
	{"embed:17,tanh,1", Shape{Channels: 30}, loss.Loss{Kind: loss.Exp, Outputs: 1}},
	{"conv:3x2,conv:5x3,3", Shape{6, 7, 2}, softmax3},
	{"conv:9x1,pool:2,3", Shape{5, 4, 2}, softmax3},
	{"conv:2x1,conv:3x3,pool:2,relu,3", Shape{7, 6, 2}, softmax3},
	{"conv:3x1,conv:2x3,tanh,dropout:0.3,pool:3,3", Shape{8, 9, 1}, softmax3},
	{"12,image:2x3x2,pad:1,conv:2x3,3", Shape{Channels: 4}, softmax3},
}

func TestGradientsMatchDifferences(t *testing.T) {
	for _, problem := range problems {
		for _, rows := range []int{1, 21} {
			n := mustNet(t, problem.layers, problem.input)
			parameters, b := n.Start(1, 0.01), randomBatch(rows, problem.input.Size(), 0.8, problem.loss)
			r := n.NewReplica(Objective{Loss: problem.loss}, rows, newPool(t, 1))
			r.Gradients(parameters, b, 5)
			gradient := whole(n, r.Gradient)
			for i, x := range parameters {
				// A step may cross a kink of ReLU or of a pool; a smaller one then does not.
				var estimates []float64
				for _, step := range []float32{1e-2, 1e-3, 2e-4} {
					parameters[i] = x + step
					above := r.Gradients(parameters, b, 5)
					parameters[i] = x - step
					estimates = append(estimates, (above-r.Gradients(parameters, b, 5))/float64(2*step))
				}
				parameters[i] = x
				want := float64(gradient[i])
				near := func(e float64) bool { return math.Abs(e-want) < 1e-4+0.02*math.Abs(want) }
				if !slices.ContainsFunc(estimates, near) {
					t.Fatalf("%s, %d rows: gradient %d is %g, want one of %g", problem.layers, rows, i, want, estimates)
				}
			}
		}
	}
}

func requireClose(t *testing.T, what string, got, want []float32) {
	t.Helper()
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5*(1+math.Abs(float64(b))) }
	if !slices.EqualFunc(got, want, near) {
		t.Errorf("%s differs: %.4g…, want %.4g…", what, got[:min(8, len(got))], want[:min(8, len(want))])
	}
}

func TestConvolutionMatchesItsDefinition(t *testing.T) {
	const height, width, channels, side, outs = 6, 9, 3, 4, 5
	n := mustNet(t, "conv:5x4", Shape{height, width, channels})
	parameters, b := n.Start(1, 1), randomBatch(1, height*width*channels, 1, softmax3)
	copy(parameters[n.Size-outs:], []float32{1, 2, 3, 4, 5})
	p := n.NewPass(1, 0, 1, false)
	p.Begin(b, 0, 1, 0)
	p.Forward(parameters)
	var want []float32
	for y := range height - side + 1 {
		for x := range width - side + 1 {
			for out := range outs {
				sum := float32(out + 1)
				for tap := range side * side * channels {
					dy, dx := tap/channels/side, tap/channels%side
					sum += b.Values[((y+dy)*width+x+dx)*channels+tap%channels] * parameters[tap*outs+out]
				}
				want = append(want, sum)
			}
		}
	}
	requireClose(t, "the output", p.Values(1), want)
}

var (
	softmax10 = loss.Loss{Kind: loss.Softmax, Outputs: 10}
	larger    = []struct {
		layers  string
		input   Shape
		density float64
	}{
		{ReferenceCNN + ",10", Shape{28, 28, 1}, 0.5},
		{"512,relu,256,relu,10", Shape{Channels: 784}, 0.5},
		{"embed:64,relu,dropout:0.1,200,relu,10", Shape{Channels: 20_000}, 0.002},
	}
)

func TestThreadsAndRangesOfLayersGiveOneGradient(t *testing.T) {
	const rows = 70
	for _, problem := range larger {
		n := mustNet(t, problem.layers, problem.input)
		parameters, b := n.Start(1, 1), randomBatch(rows, problem.input.Size(), problem.density, softmax10)
		r := n.NewReplica(Objective{Loss: softmax10}, rows, newPool(t, 3))
		r.Gradients(parameters, b, 9)
		if len(r.threads) < 2 {
			t.Errorf("%s uses one goroutine", problem.layers)
		}
		const cut = 4 // between the CNN's second convolution and its pool, so its gradient visits every pixel
		front, rear := n.NewPass(rows, 0, cut, true), n.NewPass(rows, cut, len(n.Layers), true)
		g := n.newGradient(0, len(n.Layers))
		front.Begin(b, 0, rows, 9)
		rear.Begin(nil, 0, rows, 9)
		_, end := n.Span(0, cut)
		front.Forward(parameters[:end])
		copy(rear.Values(cut), front.Values(cut))
		rear.Forward(parameters)
		NewCriterion(softmax10, rows).Gradients(rear.Deltas(rear.To), rear.Values(rear.To), b.Labels, b.Weights)
		rear.Backward(parameters, g.Dense, false)
		copy(front.Deltas(cut), rear.Deltas(cut))
		front.Backward(parameters[:end], g.Dense[:len(g.Dense)-(n.Size-end)], false)
		s := n.newSpreader(g, rows, 1, nil)
		s.begin(b)
		g.touch(b)
		s.take(front)
		s.spread(parameters, 0, 1)
		requireClose(t, problem.layers, whole(n, r.Gradient), whole(n, g))
	}
}

func TestAStepAllocatesNothingAndLowersTheLoss(t *testing.T) {
	for i, problem := range larger {
		n, workers := mustNet(t, problem.layers, problem.input), newPool(t, 2)
		parameters, b := n.Start(1, 1), randomBatch(40, problem.input.Size(), problem.density, softmax10)
		r, o := n.NewReplica(Objective{Loss: softmax10}, 40, workers), NewOptimizer(n.Size, []Method{SGD, Adagrad, Adam}[i], 0.002, workers)
		before, first, last := slices.Clone(parameters), r.Gradients(parameters, b, 1), 0.0
		allocations := testing.AllocsPerRun(5, func() {
			last = r.Gradients(parameters, b, 1)
			o.Update(parameters, r.Gradient)
		})
		if allocations > 0 || last >= first {
			t.Errorf("%s: %g allocations a step; the loss went from %g to %g", problem.layers, allocations, first, last)
		}
		rows, width := n.Table()
		for row := range rows {
			if moved := before[row*width] != parameters[row*width]; moved && !slices.Contains(b.Features, uint32(row)) {
				t.Fatalf("row %d moved though it is in no row of the batch", row)
			}
		}
	}
}

func TestAdamsFirstStepsAreTheRate(t *testing.T) {
	n := mustNet(t, "1", Shape{Channels: 1})
	parameters, g, o := make([]float32, 2), n.newGradient(0, 1), NewOptimizer(n.Size, Adam, 0.1, newPool(t, 1))
	copy(g.Dense, []float32{3, -0.01})
	for range 3 {
		o.Update(parameters, g)
	}
	requireClose(t, "the parameters", parameters, []float32{-0.3, 0.3})
}

func TestReferenceCNNHasItsPublishedSize(t *testing.T) {
	n := mustNet(t, ReferenceCNN+",10", Shape{28, 28, 1})
	if n.Size != 21_840 || n.Spec().String() != ReferenceCNN+",dense:10" {
		t.Errorf("%s has %d parameters", n.Spec(), n.Size)
	}
}

func TestWrongSpecsNameTheLayerAndTheShapes(t *testing.T) {
	for layers, want := range map[string]string{
		"relu,dence:3":                  `layer 2, "dence:3", is none of dense:N`,
		"":                              `layer 1, "", is none of`,
		"conv:8":                        "must be written like conv:32x3",
		"dense:0":                       "with sizes from 1 to",
		"relu:2":                        "must be written like relu",
		"dropout:1":                     "from 0 to under 1",
		"dropout:nan":                   "from 0 to under 1",
		"pool:1":                        "like pool:2",
		"conv:4x5,pool:4,conv:4x7":      "layer 3, conv:4x7, gets 6x6x4 and needs at least 7x7 pixels",
		"20,pool:2":                     "layer 2, pool:2, gets 20 and needs an image",
		"20,image:4x4":                  "layer 2, image:4x4, gets 20 and needs 16 numbers, not 20",
		"relu,embed:4":                  "layer 2, embed:4, gets 28x28x1 and can only be the first layer",
		"conv:1000000x1":                "too large",
		"pad:1000000":                   "too large",
		"1000000,1000000":               "too large",
		"image:1048576x1048576x1048576": "needs",
	} {
		spec, err := ParseSpec(layers)
		if err == nil {
			_, err = New(spec, Shape{28, 28, 1}, Machine{})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", layers, err, want)
		}
	}
}

func BenchmarkStep(b *testing.B) {
	for name, c := range map[string][2]int{"CNN64": {0, 64}, "CNN1": {0, 1}, "MLP128": {1, 128}, "Embed128": {2, 128}} {
		b.Run(name, func(b *testing.B) {
			p, rows := larger[c[0]], c[1]
			n, workers := mustNet(b, p.layers, p.input), newPool(b, 1)
			parameters, batch := n.Start(1, 1), randomBatch(rows, p.input.Size(), p.density, softmax10)
			r, o := n.NewReplica(Objective{Loss: softmax10}, rows, workers), NewOptimizer(n.Size, Adam, 1e-6, workers)
			for b.Loop() {
				r.Gradients(parameters, batch, uint64(o.Steps))
				o.Update(parameters, r.Gradient)
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

func TestCutBalancesWork(t *testing.T) {
	for _, c := range []struct {
		layers string
		input  Shape
		want   []int
	}{
		{ReferenceCNN + ",10", Shape{28, 28, 1}, []int{0, 3, 11}},
		{"64,64,64,64,64,64", Shape{Channels: 64}, []int{0, 2, 4, 6}},
		{"16,relu,16,relu,16,500,relu,500", Shape{Channels: 16}, []int{0, 7, 8}},
		{"dropout:0.1,500,8,8,8", Shape{Channels: 500}, []int{0, 2, 3, 4, 5}},
		{"embed:32,256,256,1", Shape{Channels: 1 << 20}, []int{0, 2, 4}}, // few of its rows are visited
		{"8,8", Shape{Channels: 4}, []int{0, 2}},
	} {
		if got := mustNet(t, c.layers, c.input).Cut(len(c.want)-1, 10); !slices.Equal(got, c.want) {
			t.Errorf("%s is cut at %v, want %v", c.layers, got, c.want)
		}
	}
}

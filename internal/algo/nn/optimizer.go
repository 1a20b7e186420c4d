package nn

import (
	"math"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/parallel"
)

// Method is an optimiser, as --optimizer names it.
type Method string

// The methods.
const (
	SGD     Method = "sgd"
	Adagrad Method = "adagrad"
	Adam    Method = "adam"
)

// Moments returns how many numbers the method keeps for each parameter.
func (m Method) Moments() int {
	if m == Adam {
		return 2
	}
	return 1
}

// Optimizer applies gradients to parameters. Rows of the embedding table that a gradient does not
// touch keep their values and their moments.
type Optimizer struct {
	Method   Method
	Rate     float64
	Momentum float64 // of SGD
	Epsilon  float64 // is added to the root by which Adagrad and Adam divide
	// Others is how many replicas take steps like this one's. Adagrad counts each gradient for them
	// too, and so takes steps as long as those of a server that gets all of them.
	Others int
	// Steps and Moments are its state.
	Steps   int64
	Moments [][]float32

	step       kernel.Step
	parameters []float32
	gradient   *Gradient
	loop       *parallel.Loop
	parts      int
}

// DefaultEpsilon is an Epsilon that only keeps a division from being by zero.
const DefaultEpsilon = 1e-8

// NewOptimizer starts on so many parameters.
func NewOptimizer(size int, method Method, rate float64, workers *parallel.Pool) *Optimizer {
	const minPart = 8192
	o := &Optimizer{Method: method, Rate: rate, Epsilon: DefaultEpsilon, parts: max(1, min(workers.Size(), size/minPart))}
	for range method.Moments() {
		o.Moments = append(o.Moments, kernel.Floats(size))
	}
	o.loop = workers.Prepare(o.parts, func(_, i int) { o.updatePart(i) })
	return o
}

// Restart forgets all steps.
func (o *Optimizer) Restart() {
	o.Steps = 0
	for _, moment := range o.Moments {
		clear(moment)
	}
}

// Update takes one step. The parameters and the moments both end where the gradient does.
func (o *Optimizer) Update(parameters []float32, g *Gradient) {
	const keep, keepSquares = 0.9, 0.999 // Adam's, from Kingma and Ba
	const minParallel = 50_000           // fewer are cheaper to update than to move between cores
	o.Steps++
	o.step = kernel.Step{
		Rate: float32(o.Rate), Epsilon: float32(o.Epsilon),
		Keep: float32(o.Momentum), KeepSquares: 1, Take: 1, TakeSquares: float32(1 + o.Others),
	}
	if o.Method == Adam {
		// The averages start from zero, which these factors make up for.
		steps := float64(o.Steps)
		filled := math.Sqrt(1 - math.Pow(keepSquares, steps))
		o.step = kernel.Step{
			Rate: float32(o.Rate * filled / (1 - math.Pow(keep, steps))), Epsilon: float32(o.Epsilon * filled),
			Keep: keep, KeepSquares: keepSquares, Take: 1 - keep, TakeSquares: 1 - keepSquares,
		}
	}
	o.parameters, o.gradient = parameters, g
	if len(g.Dense)+len(g.Values) >= minParallel {
		o.loop.Run()
		return
	}
	for i := range o.parts {
		o.updatePart(i)
	}
}

func (o *Optimizer) updatePart(part int) {
	const ahead = 4 // rows
	g := o.gradient
	from, to := partRange(len(g.Dense), part, o.parts)
	o.apply(o.parameters[len(o.parameters)-len(g.Dense)+from:], len(o.Moments[0])-len(g.Dense)+from, g.Dense[from:to])
	from, to = partRange(len(g.Rows), part, o.parts)
	if o.Method == Adagrad {
		o.step.AdagradRows(o.parameters, g.Values[from*g.width:to*g.width], o.Moments[0], g.Rows[from:to])
		return
	}
	for ; from < to; from++ {
		if from+ahead < to {
			for _, moment := range o.Moments {
				kernel.Fetch(moment[int(g.Rows[from+ahead])*g.width:][:g.width])
			}
		}
		offset := int(g.Rows[from]) * g.width
		o.apply(o.parameters[offset:], offset, g.Values[from*g.width:][:g.width])
	}
}

// apply updates some weights, whose moments lie at an offset.
func (o *Optimizer) apply(weights []float32, offset int, g []float32) {
	switch weights, first := weights[:len(g)], o.Moments[0][offset:]; o.Method {
	case SGD:
		o.step.Momentum(weights, g, first)
	case Adagrad:
		o.step.Adagrad(weights, g, first)
	case Adam:
		o.step.Adam(weights, g, first, o.Moments[1][offset:])
	}
}

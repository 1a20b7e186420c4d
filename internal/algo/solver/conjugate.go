package solver

import (
	"context"
	"math"
)

// conjugateBytes is the memory of a conjugate for each feature.
const conjugateBytes = 96

// maxProducts is the most multiplications by the Hessian in one check of a lane.
const maxProducts = 1000

// conjugate minimises one lane's quadratic model with its penalty. Each |w| is smoothed to √(w² + δ²), and
// Newton's method on that, with an estimate of each weight's sign as a dual variable, solves its systems
// by conjugate gradients (Fountoulakis and Gondzio, 2016). Without L1 one system is enough.
type conjugate struct {
	*newton
	lane                  *lane
	objective, negligible float64 // the lane's share

	start    featureSums // at the run's weights
	states   []featureState
	products int
	gain     float64 // from the run's weights to the lane's end

	direction []float64
	product   []float64 // of the loss's Hessian and the direction
}

// featureState is a feature's part of a conjugate.
type featureState struct {
	weight, gradient float64 // the gradient is that of the loss's model
	sign             float64
	// These belong to the system that is being solved.
	curvature    float64 // of the penalty
	residual     float64
	step, change float64 // of the weight, and of the gradient
}

// solve sets the lane's end and the gain. It takes no step if the subgradient can hide only a negligible one.
func (c *conjugate) solve(ctx context.Context) error {
	l := c.lane
	features, weights, end := len(l.scales), l.of(l.Weights), l.of(l.end)
	c.start = featureSums{make([]float64, features), make([]float64, features), make([]float64, features)}
	if err := c.sumFeatures(ctx, l, c.start); err != nil {
		return err
	}
	copy(end, weights)
	c.states = make([]featureState, features)
	hidden := c.sum(func(j int, f *featureState) float64 {
		f.weight, f.gradient = weights[j], c.start.grad[j]
		return c.hiddenAtWeight(j, f)
	})
	c.direction, c.product = make([]float64, features), make([]float64, features)
	for hidden > c.negligible && c.products < maxProducts {
		if err := c.solveSystem(ctx); err != nil {
			return err
		}
		if !c.takeStep() {
			break
		}
		hidden = c.sum(c.hiddenAtWeight)
	}
	c.gain = c.sum(c.gainOf)
	c.each(func(j int, f *featureState) {
		// Smoothing has left small weights where there should be none.
		l1, _ := c.penalty(j)
		if end[j] = f.weight; math.Abs(float64(c.start.hess[j]*f.weight)-f.gradient) < l1 {
			end[j] = 0
		}
	})
	return nil
}

// sum adds up a term for each feature that can move, in the same order on any number of threads.
func (c *conjugate) sum(term func(j int, f *featureState) float64) (total float64) {
	l, parts := c.lane, make([]float64, spans(len(c.states)))
	c.Workers.For(len(parts), func(_, i int) {
		part := 0.0
		for j, to := spanOf(i, len(c.states)); j < to; j++ {
			if c.start.hess[j] > 0 && (l.Excluded == nil || !l.Excluded[j]) && (j > 0 || !l.NoIntercept) {
				part += term(j, &c.states[j])
			}
		}
		parts[i] = part
	})
	for _, part := range parts {
		total += part
	}
	return total
}

func (c *conjugate) each(visit func(j int, f *featureState)) {
	c.sum(func(j int, f *featureState) float64 {
		visit(j, f)
		return 0
	})
}

func (c *conjugate) penalty(j int) (l1, l2 float64) {
	if j == 0 {
		return 0, 0
	}
	return c.lane.penalty(j)
}

// smoothed returns √(w² + δ²). A change of δ in every weight is negligible to the penalty and to the loss.
func (c *conjugate) smoothed(j int, w float64) float64 {
	l1, _ := c.penalty(j)
	share := c.negligible / float64(4*len(c.states))
	return math.Sqrt(float64(w*w) + min(share*share/(l1*l1), share/c.start.hess[j]))
}

// hidden estimates the most that a feature with a slope g could gain, however flat the loss is along
// some step of it and others. That is its rows' part of the objective, less what the penalty holds back.
func (c *conjugate) hidden(j int, g float64) float64 {
	const flattest = 1e-10 // the least curvature, as a share of the feature's own, that float32 values can show
	if g == 0 || j == 0 {
		return 0
	}
	l1, l2 := c.penalty(j)
	unopposed := math.Abs(g) / (math.Abs(g) + l1)
	rows := c.objective * min(c.start.mass[j]/c.start.mass[0], 1)
	return min(rows*unopposed*unopposed, g*g/(l2+float64(flattest*c.start.hess[j]))/2)
}

// hiddenAtWeight is hidden for the subgradient. A small weight may count as zero instead, at the price of its penalty.
func (c *conjugate) hiddenAtWeight(j int, f *featureState) float64 {
	l1, l2 := c.penalty(j)
	g := f.gradient + float64(l2*f.weight)
	opposed := max(-l1, min(g, l1))
	asZero := c.hidden(j, g-opposed) + float64(l1*math.Abs(f.weight)) + float64(opposed*f.weight)
	return min(asZero, c.hidden(j, g+math.Copysign(l1, f.weight)))
}

// gainOf returns a feature's term in the model's fall from the run's weights.
func (c *conjugate) gainOf(j int, f *featureState) float64 {
	w := c.lane.of(c.lane.Weights)[j]
	d := f.weight - w
	gain := -float64(d * (c.start.grad[j] + f.gradient) / 2)
	if j > 0 {
		gain -= c.lane.penaltyRise(j, w, d)
	}
	return gain
}

// solveSystem finds the Newton step by conjugate gradients with a diagonal preconditioner.
func (c *conjugate) solveSystem(ctx context.Context) error {
	hidden := c.sum(func(j int, f *featureState) float64 {
		l1, l2 := c.penalty(j)
		size := c.smoothed(j, f.weight)
		f.curvature = l2 + l1*(1-f.sign*f.weight/size)/size
		f.residual = f.gradient + float64(l2*f.weight) + l1*f.weight/size
		f.step, f.change = 0, 0
		return c.hidden(j, f.residual)
	})
	enough := c.negligible / 2
	if c.lane.L1 > 0 {
		enough = max(enough, hidden/10)
	}
	scaled := func(j int, f *featureState) float64 { return f.residual / (c.start.hess[j] + f.curvature) }
	for before := math.Inf(1); c.products < maxProducts; {
		norm := c.sum(func(j int, f *featureState) float64 { return float64(f.residual * scaled(j, f)) })
		slope := c.sum(func(j int, f *featureState) float64 {
			// Rows are scored in float32, and the product must be that of this very direction.
			c.direction[j] = float64(float32(float64(norm/before*c.direction[j]) - scaled(j, f)))
			return float64(c.direction[j] * f.residual)
		})
		if err := c.multiply(ctx); err != nil {
			return err
		}
		curvature := c.sum(func(j int, f *featureState) float64 {
			return float64(c.direction[j] * (c.product[j] + float64(f.curvature*c.direction[j])))
		})
		if !(slope < 0 && curvature > 0) {
			return nil
		}
		length := -slope / curvature
		hidden = c.sum(func(j int, f *featureState) float64 {
			step, change := float64(length*c.direction[j]), float64(length*c.product[j])
			f.step += step
			f.change += change
			f.residual += change + float64(f.curvature*step)
			return c.hidden(j, f.residual)
		})
		if before = norm; hidden <= enough {
			return nil
		}
	}
	return nil
}

func (c *conjugate) multiply(ctx context.Context) error {
	c.products++
	if err := c.curve(ctx, c.lane, c.direction); err != nil {
		return err
	}
	return c.sumFeatures(ctx, c.lane, featureSums{grad: c.product})
}

// takeStep takes the system's step, or the longest half of it that lowers the smoothed model, if any does.
func (c *conjugate) takeStep() bool {
	const sure = 0.99 // a sign of 1 would leave no curvature along exact copies of a feature
	for length := 1.0; length >= 0x1p-10; length /= 2 {
		rise := c.sum(func(j int, f *featureState) float64 {
			l1, l2 := c.penalty(j)
			w, d := f.weight, float64(length*f.step)
			smooth := f.gradient + float64(length*f.change/2) + float64(l2*(w+d/2))
			return float64(d*smooth) + float64(l1*(c.smoothed(j, w+d)-c.smoothed(j, w)))
		})
		if rise < 0 {
			c.each(func(j int, f *featureState) {
				size := c.smoothed(j, f.weight)
				sign := (f.weight + float64((1-f.sign*f.weight/size)*f.step)) / size
				f.sign = max(-sure, min(sign, sure))
				f.weight += float64(length * f.step)
				f.gradient += float64(length * f.change)
			})
			return true
		}
	}
	return false
}

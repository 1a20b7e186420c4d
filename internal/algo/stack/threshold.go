package stack

import (
	"github.com/covey-ml/covey/internal/base/kernel"
)

// BestThreshold returns the probability, in hundredths, from which to say yes so that the F1 of all outputs
// together is highest.
func (p *Problem) BestThreshold(weights []float64) float64 {
	const steps = 100
	var predicted, found [steps + 1]float64 // by the probability's hundredths
	actual, z := 0.0, make([]float32, p.Outputs)
	step := func(output int) int { return int(steps / (1 + kernel.Exp64(-float64(z[output])))) }
	for row, weight := range p.Weights {
		p.Scores(z, weights, row)
		for output := range z {
			predicted[step(output)] += weight
		}
		for _, output := range p.Labels[row] {
			found[step(int(output))] += weight
			actual += weight
		}
	}
	best, bestF1 := steps/2, 0.0
	for i := steps - 1; i > 0; i-- {
		predicted[i] += predicted[i+1]
		found[i] += found[i+1]
		// For true probabilities the best is half of the F1, so one over a half would be chance.
		if f1 := 2 * found[i] / (predicted[i] + actual); f1 > bestF1 && i <= steps/2 {
			best, bestF1 = i, f1
		}
	}
	return float64(best) / steps
}

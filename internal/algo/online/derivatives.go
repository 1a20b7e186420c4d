package online

import (
	"math"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// derivatives returns the slope and the curvature of the parabola that stands for a row's weighted loss, given
// its score and the variance of that.
func derivatives(l loss.Loss, score, variance, y, weight float64) (slope, curvature float64) {
	switch l.Kind {
	case loss.Squared:
		slope, curvature = score-y, 1
	case loss.Huber:
		slope = max(-l.Delta, min(score-y, l.Delta))
		curvature = min(1, l.Delta/math.Abs(score-y))
	case loss.Poisson:
		mean := kernel.Exp64(min(score, maxLogMean))
		slope, curvature = mean-y, max(mean, (mean+y)/2) // the mean's own would step far past a high count
	default:
		slope, curvature = logistic(score, variance*weight, y)
	}
	return slope * weight, curvature * weight
}

const maxLogMean = 40

// logistic expands the loss at the score that the row will have once it is learned, which Newton's method finds.
// Where the score is well known, that is the present one.
func logistic(score, variance, y float64) (slope, curvature float64) {
	const near, rounds = 0.25, 30
	for round, at := 1, score; ; round++ {
		p := 1 / (1 + quickExp(-at))
		curvature = float64(p * (1 - p))
		slope = p - y + float64(curvature*(score-at))
		move := score - at - variance*slope/(1+float64(variance*curvature))
		if math.Abs(move) < near || round == rounds {
			return slope, curvature
		}
		at += max(-1, min(move, 1))
	}
}

// quickExp is good to a float32's precision. The next row waits for it, so its terms are summed as a tree.
func quickExp(x float64) float64 {
	const rounder = 0x1.8p52 // adding it leaves the nearest integer in the low bits
	if math.Abs(x) > 700 {
		x = math.Copysign(700, x)
	}
	shifted := float64(x*math.Log2E) + rounder
	x -= float64((shifted - rounder) * math.Ln2)
	x2 := float64(x * x)
	low := 1 + x + float64(x2*(1.0/2+float64(x*(1.0/6))))
	high := 1.0/24 + float64(x*(1.0/120)) + float64(x2*(1.0/720+float64(x*(1.0/5040))))
	return float64((low + float64(float64(x2*x2)*high)) * math.Float64frombits((math.Float64bits(shifted)+1023)<<52))
}

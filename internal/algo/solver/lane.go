package solver

import (
	"math"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// lane is one output of a run: a vector of weights with what the passes keep for it.
type lane struct {
	*run
	first  int       // where its weights start among the run's
	scales []float64 // of the matrix
	table  matrix.Table

	grad, hess []float32 // Newton: every row's first and second derivative
	fixed      [2]kernel.Scale
	largest    [2]float32 // the largest grad and hess on any rank
	step       []float32  // Newton: the last step by code, which grad has yet to follow
	moved      float64    // the run's gain so far in this sweep
	untaken    float64    // what of that was given up by scaling steps back
}

func (l *lane) of(weights []float64) []float64 { return weights[l.first:][:len(l.scales)] }

// penalty returns l1 and l2 for a feature in the matrix's scale.
func (l *lane) penalty(j int) (l1, l2 float64) {
	s := l.scales[j]
	return float64(l.L1 * s), float64(l.L2 * s * s)
}

// maxStep bounds a step, since curvature can vanish far from the optimum. It grows with the weight
// so that one which must become large gets there by doubling.
func (l *lane) maxStep(w float64) float64 {
	if l.Loss.Kind.Residual() {
		return 1e6
	}
	w = math.Abs(w)
	if w > 1 {
		return w
	}
	return 1
}

// prox returns the step from w that minimises g·d + ½·h·d² and the penalty, and whether it is free
// of the kink at zero and of maxStep.
func (l *lane) prox(j int, w, g, h float64) (d float64, free bool) {
	if l.Excluded != nil && l.Excluded[j] {
		return 0, false
	}
	l1, l2 := l.penalty(j)
	if math.Abs(float64(h*w)-g) <= l1 {
		return -w, false
	}
	d = unboundedStep(w, g, h, l1, l2)
	if maxStep := l.maxStep(w); !(math.Abs(d) <= maxStep) {
		return math.Copysign(maxStep, d), false
	}
	return d, true
}

// unboundedStep is the step of prox where it is at most 1 and no feature is excluded. It has no branch, since
// which features stay at zero cannot be predicted.
func unboundedStep(w, g, h, l1, l2 float64) float64 {
	const tiny = 0x1p-1000
	pull := float64(h*w) - g
	above, below := pull-l1, pull+l1
	return (above+math.Abs(above)+(below-math.Abs(below)))/(float64(2*(h+l2))+tiny) - w
}

// isLongStep reports a long step of a feature with real values. A row with a huge value hides the
// gradient of the others behind its own curvature, while its score walks off by about 1 a sweep.
func (l *lane) isLongStep(w, d float64) bool {
	return math.Abs(d) > 0.5 && math.Abs(d) > math.Abs(w)/100 && !l.Loss.Kind.Residual()
}

// penaltyRise returns what a step adds to the penalty.
func (l *lane) penaltyRise(j int, w, d float64) float64 {
	l1, l2 := l.penalty(j)
	return rise(w, d, l1, l2)
}

// rise is penaltyRise for a loop that already has the feature's penalties.
func rise(w, d, l1, l2 float64) float64 {
	return float64(l1*(math.Abs(w+d)-math.Abs(w))) + float64(l2*d*(w+d/2))
}

// totalPenalty returns the penalty on features from to to−1 at the trial point.
func (l *lane) totalPenalty(from, to int) float64 {
	var sizes, squares float64
	for j, v := range l.of(l.trial)[from:to] {
		w := float64(v * l.scales[from+j])
		sizes, squares = sizes+math.Abs(w), squares+float64(w*w)
	}
	if l.L2 == 0 { // the squares may have overflowed
		squares = 0
	}
	return float64(l.L1*sizes) + float64(l.L2*squares/2)
}

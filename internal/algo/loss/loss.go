// Package loss has the losses that learners minimise, with their first and second derivatives.
// Training computes them in float32, with the same bits on every machine.
package loss

import (
	"fmt"
	"math"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// Kind names a loss as --loss does.
type Kind string

// The kinds, with the loss of a score z for a label y.
const (
	Logistic Kind = "logistic" // ln(1 + exp(−y·z)), y = ±1
	Exp      Kind = "exp"      // exp(−y·z), y = ±1
	Softmax  Kind = "softmax"  // ln Σ exp(zₖ) − z_y
	Squared  Kind = "squared"  // ½(z − y)²
	Huber    Kind = "huber"    // as Squared up to |z − y| = δ, straight beyond
	Poisson  Kind = "poisson"  // exp(z) − y − y·(z − ln y): half the deviance
)

// Soft is what --loss logistic means for labels that are probabilities: ln(1 + exp(z)) − y·z, y in [0, 1].
// Its models predict a number.
const Soft Kind = "soft-logistic"

// Labels is the sum of a logistic loss for each class, of which a row may have any number.
const Labels Kind = "multi-label-logistic"

// Flag returns the value of --loss that gives the loss.
func (k Kind) Flag() Kind {
	if k == Soft || k == Labels {
		return Logistic
	}
	return k
}

// For returns the loss that a value of --loss means for a task.
func (k Kind) For(t task.Task) Kind {
	if k == Logistic && t == task.Regression {
		return Soft
	}
	return k
}

// Kinds lists the values of --loss.
var Kinds = []Kind{Logistic, Softmax, Squared, Poisson, Exp, Huber}

// Binary reports whether the loss is for two classes.
func (k Kind) Binary() bool { return k == Logistic || k == Exp }

// Classifies reports whether the loss is for classes.
func (k Kind) Classifies() bool { return k.Binary() || k == Softmax || k == Labels }

// Bounded reports whether no first derivative exceeds 1 in size.
func (k Kind) Bounded() bool { return k == Logistic || k == Soft || k == Softmax }

// Residual reports whether the loss depends only on z − y, so that labels can be rescaled.
func (k Kind) Residual() bool { return k == Squared || k == Huber }

// Loss is a kind with its parameters.
type Loss struct {
	Kind    Kind    `json:"kind"`
	Outputs int     `json:"outputs"`         // scores a row: the classes of Softmax and Labels, else 1
	Delta   float64 `json:"delta,omitempty"` // of Huber
}

// Gradients turns the scores in r (by output, then row) into first derivatives, and fills h with
// curvatures and values with the rows' losses. y is ±1, a class or a number.
func (l Loss) Gradients(values []float32, r, h [][]float32, y []float32) {
	switch l.Kind {
	case Logistic:
		kernel.Logistic(values, r[0], h[0], r[0], y)
	case Soft:
		softLogistic(values, r[0], h[0], y)
	case Softmax:
		softmax(values, r, h, y)
	case Exp:
		exponential(values, r[0], h[0], y)
	case Poisson:
		poisson(values, r[0], h[0], y)
	case Squared:
		kernel.Huber(values, r[0], h[0], y, math.MaxFloat32)
	case Huber:
		kernel.Huber(values, r[0], h[0], y, float32(l.Delta))
	}
}

// tile is how many rows have their scratch on the stack at once.
const tile = 256

// softLogistic takes the loss of the nearer class, and corrects it for the other class's share.
func softLogistic(values, r, h, y []float32) {
	var signs, scores [tile]float32
	for from := 0; from < len(r); from += tile {
		n := copy(scores[:], r[from:])
		for i, label := range y[from:][:n] {
			signs[i] = float32(math.Copysign(1, float64(label)-0.5))
		}
		kernel.Logistic(values[from:], r[from:], h[from:], scores[:n], signs[:])
		for i, label := range y[from:][:n] {
			other := signs[i] * min(label, 1-label) // an exact product
			values[from+i] += float32(other * scores[i])
			r[from+i] += other
		}
	}
}

func exponential(values, r, h, y []float32) {
	for i, z := range r {
		h[i] = -y[i] * z
	}
	kernel.Exp(h)
	for i, e := range h {
		values[i], r[i] = e, -y[i]*e
	}
}

func poisson(values, r, h, y []float32) {
	copy(h, r)
	kernel.Exp(h)
	var buffer [tile]float64
	for from := 0; from < len(h); from += tile {
		logs := buffer[:min(tile, len(h)-from)]
		means, labels := h[from:][:len(logs)], y[from:][:len(logs)]
		for i, mean := range means {
			// From the mean and not the score, so that the mean's rounding cancels near the label.
			logs[i] = float64(labels[i])/float64(mean) + 0x1p-1000 // a label of 0 has a logarithm too
		}
		kernel.Logs(logs)
		for i, mean := range means {
			label := float64(labels[i])
			values[from+i], r[from+i] = float32(float64(mean)+(float64(label*logs[i])-label)), mean-labels[i]
		}
	}
}

// softmax doubles each class's curvature p(1 − p), which bounds the whole Hessian, because all
// classes step at once.
func softmax(values []float32, r, h [][]float32, y []float32) {
	top, others := values, h[0]
	copy(top, r[0])
	for _, z := range r[1:] {
		kernel.RaiseTo(top, z)
	}
	for _, z := range r {
		kernel.AddScaled(z, top, -1)
	}
	for i, class := range y {
		values[i] = -r[int(class)][i]
	}
	for _, z := range r {
		kernel.Exp(z)
	}
	own := h[1]
	for i, class := range y {
		own[i], r[int(class)][i] = r[int(class)][i], 0
	}
	clear(others)
	for _, e := range r {
		kernel.AddScaled(others, e, 1)
	}
	inverse := own
	var buffer [tile]float64
	for from := 0; from < len(y); from += tile {
		totals := buffer[:min(tile, len(y)-from)]
		for k := range totals {
			i := from + k
			totals[k] = float64(own[i]) + float64(others[i])
			inverse[i], r[int(y[i])][i] = float32(1/totals[k]), -others[i] // p − 1 without cancellation
		}
		kernel.Logs(totals)
		for k, log := range totals {
			values[from+k] += float32(log)
		}
	}
	for _, e := range r {
		kernel.Multiply(e, inverse)
	}
	for class, d := range r {
		kernel.SoftmaxCurvature(h[class], d)
	}
}

// Predict turns a row's scores, in place, into its prediction: the probability of the positive
// class, of every class, or the number.
func (l Loss) Predict(scores []float64) {
	switch z := scores[0]; l.Kind {
	case Logistic, Soft, Exp, Labels:
		for k, z := range scores {
			scores[k] = 1 / (1 + kernel.Exp64(-l.LogOdds(z)))
		}
	case Poisson:
		scores[0] = kernel.Exp64(z)
	case Softmax:
		total := 0.0
		for _, v := range scores {
			z = max(z, v)
		}
		for k := range scores {
			scores[k] = kernel.Exp64(scores[k] - z)
			total += scores[k]
		}
		for k := range scores {
			scores[k] /= total
		}
	}
}

// LogOdds returns the log odds of the positive class for a score.
func (l Loss) LogOdds(z float64) float64 {
	if l.Kind == Exp {
		return 2 * z
	}
	return z
}

// Admits returns an error if a number cannot be the label under this loss.
func (k Kind) Admits(y float64) error {
	const mostCount = 1e15
	if k == Poisson && (y < 0 || y > mostCount) {
		return fmt.Errorf("the label %g is not a count from 0 to %g, as the poisson loss needs", y, mostCount)
	}
	if k == Soft && (y < 0 || y > 1) {
		return fmt.Errorf("the label %g is not a probability from 0 to 1; the logistic loss takes those, or two classes", y)
	}
	return nil
}

// Package metric scores predictions against labels. Its results are the same, bit for bit, on
// every machine and in whatever order rows are added and accumulators merged.
//
// To that end sums are exact, exp and log are not the math package's, and products are wrapped
// in float64() so that the compiler does not fuse them with additions.
package metric

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// Spec says what is predicted.
type Spec struct {
	Task       task.Task
	Classes    []string  // nil for numbers; of two, the negative and then the positive
	Threshold  float64   // of two classes, the positive is predicted from this probability up
	Optional   bool      // with several labels a row: none may be predicted
	Poisson    bool      // report the Poisson deviance
	Soft       bool      // report the log loss of numbers, which are probabilities
	HuberDelta float64   // report the Huber loss, if above 0
	Cost       task.Cost // report the mean cost, unless this is zero
	// ClassWeights, by class, asks for Report.ClassWeighted.
	ClassWeights []float64
}

// Accumulator gathers the rows of one task, on one goroutine. Its memory grows with the rows
// only for two classes and for the Huber loss, by 16 bytes a row, or twice that with class weights.
//
// A row of weight 0 is counted and has no other effect. A NaN, or a weight that is negative or
// infinite, leaves the report with nothing but its count of rows.
type Accumulator struct {
	// Last is what came of the last row that had weight.
	Last Outcome

	spec    Spec
	rows    int64
	invalid int64 // rows with a NaN or a bad weight
	weight  Sum
	loss    Sum // log loss or squared error

	cells map[cell]expansion // of the confusion matrix, for more than two classes

	first, leading Sum // the labels that are their row's most probable, and among its recallDepth most probable

	outcomes [2][2]Sum // the confusion matrix of two classes
	bands    [len(thresholds) + 1]band
	scores   []score   // since the last EndFold
	folds    [][]score // before it

	absolute, deviance, huber Sum
	crossEntropy              Sum
	labels, squaredLabels     Sum
	labelsByLogs, predictions Sum // Σ y·ln y, and of the predictions
	pairs                     sample

	classWeighted *Accumulator // the same rows with their class weights, if there are any
}

type cell struct{ actual, predicted int32 }

// thresholds include the edges of the calibration bins, so that one set of bands serves both.
var thresholds = [...]float64{0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}

// band holds the rows whose probability is from one threshold up to the next.
type band struct {
	rows                          int64
	negative, positive, predicted Sum
}

func (b *band) merge(other *band) {
	b.rows += other.rows
	b.negative.Merge(&other.negative)
	b.positive.Merge(&other.positive)
	b.predicted.Merge(&other.predicted)
}

// New returns an empty accumulator.
func New(t Spec) *Accumulator {
	t.Classes = slices.Clone(t.Classes)
	a := &Accumulator{spec: t, cells: map[cell]expansion{}}
	if t.ClassWeights != nil {
		t.ClassWeights = nil
		a.classWeighted = New(t)
	}
	return a
}

// EndFold says that the rows to come are scored by another model, so that they are not ranked against
// those so far.
func (a *Accumulator) EndFold() {
	a.folds, a.scores = append(a.folds, a.scores), nil
	if a.classWeighted != nil {
		a.classWeighted.EndFold()
	}
}

// countRow counts a row and reports whether it has any effect on the metrics.
func (a *Accumulator) countRow(weight float64, valid bool) bool {
	a.rows++
	switch {
	case weight == 0:
		return false
	case valid && weight > 0 && weight <= math.MaxFloat64:
		a.weight.Add(weight)
		return true
	}
	a.invalid++
	return false
}

// AddBinary adds a row of a task with two classes, given the log odds of the positive one.
func (a *Accumulator) AddBinary(positive bool, logOdds, weight float64) {
	if a.classWeighted != nil {
		a.classWeighted.AddBinary(positive, logOdds, weight*a.spec.ClassWeights[kernel.OneIf(positive)])
	}
	if !a.countRow(weight, !math.IsNaN(logOdds)) {
		return
	}
	// The probability has the bits that scoring gives, so that both put a row on one side of a threshold.
	oddsAgainst := kernel.Exp64(-logOdds)
	probability, loss := 1/(1+oddsAgainst), log1p(min(oddsAgainst, 1/oddsAgainst))
	if positive == (logOdds < 0) {
		loss += math.Abs(logOdds)
	}
	a.loss.Add(float64(weight * loss))
	a.Last = Outcome{Loss: loss}
	a.addProbability(positive, probability, logOdds, weight)
}

// addProbability takes the log odds too, which order rows as their probabilities would without rounding.
func (a *Accumulator) addProbability(positive bool, probability, logOdds, weight float64) {
	reached := 0
	for _, threshold := range &thresholds {
		reached += kernel.OneIf(probability >= threshold)
	}
	b := &a.bands[reached]
	b.rows++
	b.predicted.Add(float64(weight * probability))
	if positive {
		b.positive.Add(weight)
	} else {
		b.negative.Add(weight)
	}
	a.Last.Value, a.Last.Predicted = logOdds, uint16(kernel.OneIf(probability >= a.spec.Threshold))
	a.outcomes[kernel.OneIf(positive)][a.Last.Predicted].Add(weight)
	a.scores = append(a.scores, newScore(positive, logOdds, weight))
}

// minProbability keeps the log loss finite where a probability has been rounded to 0.
const minProbability = 0x1p-52

// AddClasses adds a row given the index of its class and a probability for each of the task's
// classes. Of more than two, the first with the highest probability is predicted.
func (a *Accumulator) AddClasses(class int, probabilities []float64, weight float64) {
	if a.classWeighted != nil {
		a.classWeighted.AddClasses(class, probabilities, weight*a.spec.ClassWeights[class])
	}
	predicted, total := 0, 0.0
	for i, p := range probabilities {
		total += p
		if p > probabilities[predicted] {
			predicted = i
		}
	}
	if !a.countRow(weight, total > 0 && total <= math.MaxFloat64) {
		return
	}
	a.Last = Outcome{Loss: -kernel.Log(max(probabilities[class], minProbability)), Predicted: uint16(predicted)}
	a.loss.Add(float64(weight * a.Last.Loss))
	if a.spec.Task == task.Binary {
		odds := max(math.SmallestNonzeroFloat64, min(probabilities[1]/probabilities[0], math.MaxFloat64))
		a.addProbability(class == 1, probabilities[1], kernel.Log(odds), weight)
		return
	}
	at := cell{int32(class), int32(predicted)}
	a.cells[at] = a.cells[at].plus(weight)
}

// AddNumber adds a row of a task without classes. For Poisson the prediction is the mean, not
// its logarithm.
func (a *Accumulator) AddNumber(label, prediction, weight float64) {
	residual := math.Abs(label - prediction)
	if !a.countRow(weight, !math.IsNaN(residual)) {
		return
	}
	a.Last = Outcome{Value: prediction}
	a.loss.Add(float64(weight * residual * residual))
	a.absolute.Add(float64(weight * residual))
	a.predictions.Add(float64(weight * prediction))
	a.pairs.add(Point{prediction, label})

	// These are exact, because R² takes the difference of two sums that may be nearly equal.
	square := float64(label * label)
	a.labels.addProduct(weight, label)
	a.squaredLabels.addProduct(weight, square)
	a.squaredLabels.addProduct(weight, math.FMA(label, label, -square))

	if a.spec.Poisson {
		a.deviance.Add(float64(weight * poissonDeviance(label, prediction)))
		a.labelsByLogs.Add(float64(weight * xLogX(label)))
	}
	if a.spec.Soft {
		positive, negative := kernel.Log(max(prediction, minProbability)), kernel.Log(max(1-prediction, minProbability))
		a.Last.Loss = -(float64(label*positive) + float64((1-label)*negative))
		a.crossEntropy.Add(float64(weight * a.Last.Loss))
	}
	if a.spec.HuberDelta > 0 {
		a.huber.Add(float64(weight * huberLoss(residual, a.spec.HuberDelta)))
		a.scores = append(a.scores, newScore(true, label, weight))
	}
}

// Merge adds the rows of another accumulator of the same task, which is left as it is. That one must
// not have ended a fold.
func (a *Accumulator) Merge(b *Accumulator) {
	if a.classWeighted != nil {
		a.classWeighted.Merge(b.classWeighted)
	}
	counts := b.counts()
	for i, count := range a.counts() {
		*count += *counts[i]
	}
	theirs := b.sums()
	for i, sum := range a.sums() {
		sum.Merge(theirs[i])
	}
	for at, parts := range b.cells {
		for _, part := range slices.Clone(parts) {
			a.cells[at] = a.cells[at].plus(part)
		}
	}
	a.scores = append(a.scores, b.scores...)
	for _, pair := range b.pairs.list() {
		a.pairs.add(pair)
	}
}

// counts lists every count of rows of the accumulator.
func (a *Accumulator) counts() []*int64 {
	counts := []*int64{&a.rows, &a.invalid}
	for i := range a.bands {
		counts = append(counts, &a.bands[i].rows)
	}
	return counts
}

// sums lists every Sum of the accumulator.
func (a *Accumulator) sums() []*Sum {
	sums := []*Sum{
		&a.weight, &a.loss, &a.absolute, &a.deviance, &a.huber, &a.labels, &a.squaredLabels, &a.labelsByLogs, &a.predictions,
		&a.crossEntropy, &a.first, &a.leading,
		&a.outcomes[0][0], &a.outcomes[0][1], &a.outcomes[1][0], &a.outcomes[1][1],
	}
	for i := range a.bands {
		b := &a.bands[i]
		sums = append(sums, &b.negative, &b.positive, &b.predicted)
	}
	return sums
}

// log1p returns ln(1 + x) for x in [0, 1]. The quotient undoes the rounding of 1 + x.
func log1p(x float64) float64 {
	rounded := 1 + x
	if rounded == 1 {
		return x
	}
	return float64(kernel.Log(rounded) * (x / (rounded - 1)))
}

// poissonDeviance is NaN for a count that the mean cannot give.
func poissonDeviance(count, mean float64) float64 {
	ratio := count / mean
	switch {
	case count == 0 && mean >= 0:
		return 2 * mean
	case count > 0 && ratio > 0 && ratio <= math.MaxFloat64:
		return 2 * max(float64(count*kernel.Log(ratio))-(count-mean), 0)
	}
	return math.NaN()
}

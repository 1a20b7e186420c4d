package metric

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// With several labels a row, the cells hold these weights for each class, in place of a predicted class.
const (
	rowsWith = iota
	rowsPredicted
	rowsFound
)

// recallDepth is how many of a row's most probable labels count for Report.RecallAt5.
const recallDepth = 5

// AddLabels adds a row that has any number of classes, in rising order, given the log odds of every class.
func (a *Accumulator) AddLabels(classes []uint16, logOdds []float64, weight float64) {
	if !a.countRow(weight, !slices.ContainsFunc(logOdds, math.IsNaN)) {
		return
	}
	a.Last = Outcome{}
	count := func(class int, kind int32) {
		at := cell{int32(class), kind}
		a.cells[at] = a.cells[at].plus(weight)
	}
	best, loss := slices.Index(logOdds, slices.Max(logOdds)), 0.0
	for class, z := range logOdds {
		_, has := slices.BinarySearch(classes, uint16(class))
		oddsAgainst := kernel.Exp64(-z)
		loss += log1p(min(oddsAgainst, 1/oddsAgainst))
		if has == (z < 0) {
			loss += math.Abs(z)
		}
		predicted := 1/(1+oddsAgainst) >= a.spec.Threshold || class == best && !a.spec.Optional
		if predicted {
			count(class, rowsPredicted)
			a.Last.Predicted++
		}
		if predicted && has {
			count(class, rowsFound)
			a.Last.Found++
		}
	}
	a.loss.Add(float64(weight * loss))
	a.Last.Loss = loss
	for _, class := range classes {
		count(int(class), rowsWith)
		ahead := 0
		for other, z := range logOdds {
			ahead += kernel.OneIf(z > logOdds[class] || z == logOdds[class] && other < int(class))
		}
		a.Last.First += uint16(kernel.OneIf(ahead == 0))
		a.Last.Leading += uint16(kernel.OneIf(ahead < recallDepth))
		a.first.Add(float64(weight * float64(kernel.OneIf(ahead == 0))))
		a.leading.Add(float64(weight * float64(kernel.OneIf(ahead < recallDepth))))
	}
}

func (a *Accumulator) reportLabels(r *Report, weight float64) {
	var totals [3]Sum
	var baseline, f1, present float64
	for class := range r.Classes {
		var own [3]float64
		for kind := range own {
			parts := a.cells[cell{int32(class), int32(kind)}]
			parts.addTo(&totals[kind])
			own[kind] = parts.value()
		}
		r.Labels = append(r.Labels, LabelCounts{r.Classes[class], own[rowsWith], own[rowsPredicted], own[rowsFound]})
		baseline += entropy(own[rowsWith], max(weight-own[rowsWith], 0))
		if both := own[rowsWith] + own[rowsPredicted]; both > 0 {
			f1, present = f1+2*own[rowsFound]/both, present+1
		}
	}
	with, predicted, found := totals[rowsWith].Value(), totals[rowsPredicted].Value(), totals[rowsFound].Value()
	r.several, r.BaselineLoss = true, finite(baseline)
	r.PrecisionAt1, r.RecallAt5 = finite(a.first.Value()/weight), finite(a.leading.Value()/with)
	r.Precision, r.Recall = finite(found/predicted), finite(found/with)
	r.F1, r.MacroF1 = finite(2*found/(with+predicted)), finite(f1/present)
}

package metric

import (
	"math"
	"math/big"
	"slices"

	"github.com/covey-ml/covey/internal/algo/task"
)

// Report holds the metrics that apply to a task and that the rows define; none is NaN or
// infinite. All but the counts of rows are weighted, and losses are means.
type Report struct {
	Rows int64 `json:"rows"`

	LogLoss  *float64 `json:"log_loss,omitempty"`
	Accuracy *float64 `json:"accuracy,omitempty"`
	AUC      *float64 `json:"auc,omitempty"`
	// AveragePrecision is the mean, over the positives, of the precision from their score up.
	AveragePrecision *float64 `json:"average_precision,omitempty"`
	// For more than two classes, precision and recall are plain averages over the classes that
	// occur or are predicted, in which 0 of 0 counts as 0.
	Precision *float64 `json:"precision,omitempty"`
	Recall    *float64 `json:"recall,omitempty"`
	// With several labels a row, those two and F1 count all labels together, and MacroF1 is a plain average.
	F1      *float64 `json:"f1,omitempty"`
	MacroF1 *float64 `json:"macro_f1,omitempty"`
	// PrecisionAt1 is the share of rows that have their most probable label, and RecallAt5 the share of labels that
	// are among their row's five most probable.
	PrecisionAt1 *float64 `json:"precision_at_1,omitempty"`
	RecallAt5    *float64 `json:"recall_at_5,omitempty"`
	several      bool

	Classes   []string    `json:"classes,omitempty"`
	Confusion [][]float64 `json:"confusion,omitempty"` // by true class, then by predicted class
	// ConfusionCells stands in for Confusion past maxDenseClasses.
	ConfusionCells []ConfusionCell `json:"confusion_cells,omitempty"`

	Calibration        []CalibrationBin `json:"calibration,omitempty"`
	CalibrationByCount []CalibrationBin `json:"calibration_by_count,omitempty"`
	Thresholds         []ThresholdPoint `json:"thresholds,omitempty"`

	Cost         *float64 `json:"cost,omitempty"`
	BaselineCost *float64 `json:"baseline_cost,omitempty"` // of predicting the cheaper class for every row

	RMSE      *float64 `json:"rmse,omitempty"`
	MAE       *float64 `json:"mae,omitempty"`
	R2        *float64 `json:"r2,omitempty"`
	Deviance  *float64 `json:"deviance,omitempty"`
	HuberLoss *float64 `json:"huber_loss,omitempty"`

	// BaselineLoss is what Loss would be for the best constant on the same rows.
	BaselineLoss *float64 `json:"baseline_loss,omitempty"`
	loss         *float64
	// Of two classes these are the share of positives and the mean probability. More have none.
	MeanLabel      *float64 `json:"mean_label,omitempty"`
	MeanPrediction *float64 `json:"mean_prediction,omitempty"`

	// Ranking is set by whoever knows the rows' groups.
	Ranking

	// ClassWeighted has the metrics of the same rows with their class weights, if there are any.
	ClassWeighted *Report `json:"class_weighted,omitempty"`

	// These are for charts.
	ROC    []Point          `json:"-"` // the false and the true positive rate, where there is an AUC
	Bands  []CalibrationBin `json:"-"` // Calibration with finer bins near 0 and 1
	Pairs  []Point          `json:"-"` // a random sample of the distinct pairs of prediction and label
	Labels []LabelCounts    `json:"-"` // with several labels a row
}

// LabelCounts has the weight of the rows that have a class, of those for which it is predicted, and of those with both.
type LabelCounts struct {
	Class                  string
	Rows, Predicted, Found float64
}

// CalibrationBin describes the rows with a probability of at least From and below To (or of 1).
// In bins of equal count, From and To are the least and the greatest probability.
type CalibrationBin struct {
	From      float64 `json:"from"`
	To        float64 `json:"to"`
	Rows      int64   `json:"rows"`
	Predicted float64 `json:"predicted"` // their mean probability
	Observed  float64 `json:"observed"`  // the share of them that is positive
}

// ThresholdPoint is what predicting the positive class from a given probability up would give.
type ThresholdPoint struct {
	Threshold float64  `json:"threshold"`
	Precision *float64 `json:"precision,omitempty"`
	Recall    *float64 `json:"recall,omitempty"`
}

// Summary returns the report with only its single numbers.
func (r Report) Summary() Report {
	r.Classes, r.Confusion, r.ConfusionCells, r.Thresholds, r.Labels = nil, nil, nil, nil, nil
	r.Calibration, r.CalibrationByCount, r.ROC, r.Bands, r.Pairs = nil, nil, nil, nil, nil
	if r.ClassWeighted != nil {
		r.ClassWeighted = new(r.ClassWeighted.Summary())
	}
	return r
}

// Report returns the metrics of the rows so far. More may be added afterwards.
func (a *Accumulator) Report() Report {
	r := Report{Rows: a.rows}
	weight := a.weight.Value()
	if a.invalid > 0 || weight == 0 || math.IsInf(weight, 0) {
		return r
	}
	if a.spec.Task == task.Regression {
		a.reportNumbers(&r, weight)
		return r
	}
	r.Classes = slices.Clone(a.spec.Classes)
	r.LogLoss = finite(a.loss.Value() / weight)
	r.loss = r.LogLoss
	if a.classWeighted != nil {
		r.ClassWeighted = new(a.classWeighted.Report())
	}
	switch a.spec.Task {
	case task.Binary:
		a.reportBinary(&r, weight)
	case task.Multilabel:
		a.reportLabels(&r, weight)
	default:
		a.reportClasses(&r, weight)
	}
	return r
}

// sortedScores returns those of each fold that has any, and of all together.
func (a *Accumulator) sortedScores() (folds [][]score, all []score) {
	for _, scores := range append(slices.Clip(a.folds), a.scores) {
		if len(scores) > 0 {
			sortScores(scores)
			folds = append(folds, scores)
		}
	}
	if len(folds) == 1 {
		return folds, folds[0]
	}
	all = slices.Concat(folds...)
	sortScores(all)
	return folds, all
}

func finite(x float64) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return &x
}

func total(a, b *Sum) float64 {
	both := *a
	both.Merge(b)
	return both.Value()
}

func (a *Accumulator) reportBinary(r *Report, weight float64) {
	negatives, positives := &a.outcomes[0], &a.outcomes[1]
	r.Confusion = [][]float64{
		{negatives[0].Value(), negatives[1].Value()},
		{positives[0].Value(), positives[1].Value()},
	}
	allNegatives, allPositives := total(&negatives[0], &negatives[1]), total(&positives[0], &positives[1])
	r.Accuracy = finite(total(&negatives[0], &positives[1]) / weight)
	r.Precision = finite(positives[1].Value() / total(&negatives[1], &positives[1]))
	r.Recall = finite(positives[1].Value() / allPositives)
	r.BaselineLoss = finite(entropy(allNegatives, allPositives))
	reportCost(r, a.spec.Cost, weight)
	folds, scores := a.sortedScores()
	reportRanking(r, folds, allNegatives, allPositives)
	r.CalibrationByCount = calibrateByCount(scores, weight)

	var above band
	r.Thresholds = make([]ThresholdPoint, len(thresholds))
	for i, threshold := range slices.Backward(thresholds[:]) {
		above.merge(&a.bands[i+1])
		found := above.positive.Value()
		r.Thresholds[i] = ThresholdPoint{
			threshold, finite(found / total(&above.positive, &above.negative)), finite(found / allPositives),
		}
	}

	above.merge(&a.bands[0])
	r.MeanLabel, r.MeanPrediction = finite(allPositives/weight), finite(above.predicted.Value()/weight)

	next := 0
	for tenth := range 10 {
		from, to := float64(tenth)/10, float64(tenth+1)/10
		var bin band
		for ; next < len(a.bands) && (next == 0 || thresholds[next-1] < to); next++ {
			bin.merge(&a.bands[next])
		}
		r.Calibration = bin.appendTo(r.Calibration, from, to)
	}
	edges := slices.Concat([]float64{0}, thresholds[:], []float64{1})
	for i := range a.bands {
		r.Bands = a.bands[i].appendTo(r.Bands, edges[i], edges[i+1])
	}
}

// appendTo appends the band as a bin, unless it is empty.
func (b *band) appendTo(bins []CalibrationBin, from, to float64) []CalibrationBin {
	if b.rows == 0 {
		return bins
	}
	size := total(&b.positive, &b.negative)
	return append(bins, CalibrationBin{from, to, b.rows, b.predicted.Value() / size, b.positive.Value() / size})
}

func (a *Accumulator) reportClasses(r *Report, weight float64) {
	classes := len(r.Classes)
	a.reportConfusion(r)
	actual, predicted := make([]Sum, classes), make([]Sum, classes)
	var right Sum
	for at, parts := range a.cells {
		parts.addTo(&actual[at.actual])
		parts.addTo(&predicted[at.predicted])
		if at.actual == at.predicted {
			parts.addTo(&right)
		}
	}
	var precision, recall, present float64
	weights := make([]float64, classes)
	for class := range classes {
		actual, predicted := actual[class].Value(), predicted[class].Value()
		weights[class] = actual
		if actual > 0 || predicted > 0 {
			present++
		}
		if found := a.cells[cell{int32(class), int32(class)}].value(); found > 0 {
			precision += found / predicted
			recall += found / actual
		}
	}
	r.Accuracy, r.Precision, r.Recall = finite(right.Value()/weight), finite(precision/present), finite(recall/present)
	r.BaselineLoss = finite(entropy(weights...))
}

func (a *Accumulator) reportNumbers(r *Report, weight float64) {
	r.RMSE = finite(math.Sqrt(a.loss.Value() / weight))
	r.Pairs = a.pairs.list()
	r.MAE = finite(a.absolute.Value() / weight)
	squares, mean := a.totalSumOfSquares(), a.labels.Value()/weight
	r.R2 = finite(1 - a.loss.Value()/squares)
	r.MeanLabel, r.MeanPrediction = finite(mean), finite(a.predictions.Value()/weight)
	r.loss, r.BaselineLoss = r.RMSE, finite(math.Sqrt(squares/weight))
	if a.spec.Soft {
		r.LogLoss = finite(a.crossEntropy.Value() / weight)
		r.loss, r.BaselineLoss = r.LogLoss, finite(entropy(mean, 1-mean))
	}
	if a.spec.Poisson {
		r.Deviance = finite(a.deviance.Value() / weight)
		r.loss, r.BaselineLoss = r.Deviance, finite(2*max(a.labelsByLogs.Value()/weight-xLogX(mean), 0))
	}
	if a.spec.HuberDelta > 0 {
		_, labels := a.sortedScores()
		r.HuberLoss = finite(a.huber.Value() / weight)
		r.loss, r.BaselineLoss = r.HuberLoss, finite(leastHuberLoss(labels, weight, a.spec.HuberDelta))
	}
	if squares == 0 && !a.spec.Soft { // without the rounding of the others
		r.BaselineLoss = new(0.0)
	}
}

// totalSumOfSquares returns Σ w·(y − ȳ)², as (Σw·Σwy² − (Σwy)²)/Σw.
func (a *Accumulator) totalSumOfSquares() float64 {
	if a.labels.nonFinite != 0 || a.squaredLabels.nonFinite != 0 {
		return math.NaN()
	}
	product := func(x, y *Sum) *big.Float {
		return new(big.Float).SetPrec(2*limbCount*limbBits).Mul(x.exact(), y.exact())
	}
	spread := product(&a.weight, &a.squaredLabels)
	spread.Sub(spread, product(&a.labels, &a.labels))
	value, _ := spread.Quo(spread, a.weight.exact()).Float64()
	return max(value, 0)
}

// Task returns the task that the report measures.
func (r *Report) Task() task.Task {
	if r.several {
		return task.Multilabel
	}
	return task.Of(len(r.Classes))
}

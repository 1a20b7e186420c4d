package metric

import (
	"cmp"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// estimator returns a metric of one of the two models, or NaN, and adds each row's influence on it to terms.
type estimator func(rows []PairedRow, side int, terms []float64) float64

// ofRow is a number that a row has under one model.
type ofRow func(label float64, o *Outcome) float64

func one(float64, *Outcome) float64 { return 1 }

func is(condition bool) float64 { return float64(kernel.OneIf(condition)) }

// estimators returns those of the task, by key.
func (p Pairing) estimators() map[string]estimator {
	spec, all := p.Spec, map[string]estimator{}
	if spec.Task != task.Regression || spec.Soft {
		all["log_loss"] = ratio(func(_ float64, o *Outcome) float64 { return o.Loss }, one)
	}
	right := func(y float64, o *Outcome) float64 { return is(y == float64(o.Predicted)) }
	label := func(y float64, _ *Outcome) float64 { return y }
	predicted := func(_ float64, o *Outcome) float64 { return float64(o.Predicted) }
	switch spec.Task {
	case task.Regression:
		addOfNumbers(all, spec)
	case task.Binary:
		found := func(y float64, o *Outcome) float64 { return y * float64(o.Predicted) }
		all["accuracy"], all["precision"], all["recall"] = ratio(right, one), ratio(found, predicted), ratio(found, label)
		all["auc"], all["average_precision"] = aucOf, averagePrecisionOf
		all["mean_prediction"] = ratio(func(_ float64, o *Outcome) float64 { return 1 / (1 + kernel.Exp64(-o.Value)) }, one)
		if cost := spec.Cost; cost != (task.Cost{}) {
			all["cost"] = ratio(func(y float64, o *Outcome) float64 {
				return (1 - right(y, o)) * [2]float64{cost.FalsePositive, cost.FalseNegative}[int(y)]
			}, one)
		}
	case task.Multiclass:
		all["accuracy"] = ratio(right, one)
		all["precision"], all["recall"] = macro(len(spec.Classes), true), macro(len(spec.Classes), false)
	case task.Multilabel:
		found := func(_ float64, o *Outcome) float64 { return float64(o.Found) }
		all["precision"], all["recall"] = ratio(found, predicted), ratio(found, label)
		all["f1"] = ratio(found, func(y float64, o *Outcome) float64 { return (y + float64(o.Predicted)) / 2 })
		all["precision_at_1"] = ratio(func(_ float64, o *Outcome) float64 { return float64(o.First) }, one)
		all["recall_at_5"] = ratio(func(_ float64, o *Outcome) float64 { return float64(o.Leading) }, label)
	}
	if p.Ranks {
		for _, name := range names {
			if name.Of(&Report{Ranking: Ranking{NDCG: new(0.0), HitRate: new(0.0), MRR: new(0.0), GroupAUC: new(0.0)}}) != nil {
				all[name.Key] = withinGroups(name, p.Grades)
			}
		}
	}
	return all
}

func addOfNumbers(all map[string]estimator, spec Spec) {
	squared := func(y float64, o *Outcome) float64 { return (y - o.Value) * (y - o.Value) }
	all["mae"] = ratio(func(y float64, o *Outcome) float64 { return math.Abs(y - o.Value) }, one)
	all["mean_prediction"] = ratio(func(_ float64, o *Outcome) float64 { return o.Value }, one)
	all["rmse"] = func(rows []PairedRow, side int, terms []float64) float64 {
		root := math.Sqrt(ratio(squared, one)(rows, side, terms))
		for i := 0; i < len(terms) && root > 0; i++ {
			terms[i] /= 2 * root
		}
		return root
	}
	all["r2"] = func(rows []PairedRow, side int, terms []float64) float64 {
		mean := ratio(func(y float64, _ *Outcome) float64 { return y }, one)(rows, side, make([]float64, len(rows)))
		spread := func(y float64, _ *Outcome) float64 { return (y - mean) * (y - mean) }
		return ratio(func(y float64, o *Outcome) float64 { return spread(y, o) - squared(y, o) }, spread)(rows, side, terms)
	}
	if spec.Poisson {
		all["deviance"] = ratio(func(y float64, o *Outcome) float64 { return poissonDeviance(y, o.Value) }, one)
	}
	if delta := spec.HuberDelta; delta > 0 {
		all["huber_loss"] = ratio(func(y float64, o *Outcome) float64 { return huberLoss(math.Abs(y-o.Value), delta) }, one)
	}
}

// ratio is the estimator of one weighted sum over another.
func ratio(above, below ofRow) estimator {
	return func(rows []PairedRow, side int, terms []float64) float64 {
		var top, bottom float64
		for i := range rows {
			r := &rows[i]
			top += float64(r.Weight * above(r.Label, &r.Of[side]))
			bottom += float64(r.Weight * below(r.Label, &r.Of[side]))
		}
		value := top / bottom
		for i := range rows {
			r := &rows[i]
			terms[i] += r.Weight * (above(r.Label, &r.Of[side]) - float64(value*below(r.Label, &r.Of[side]))) / bottom
		}
		return value
	}
}

// macro is the estimator of the mean precision or recall of the classes that occur or are predicted.
func macro(classes int, precision bool) estimator {
	return func(rows []PairedRow, side int, terms []float64) (value float64) {
		classOf := func(r *PairedRow) int {
			if precision {
				return int(r.Of[side].Predicted)
			}
			return int(r.Label)
		}
		found, totals, met := make([]float64, classes), make([]float64, classes), make([]float64, classes)
		for i := range rows {
			r := &rows[i]
			found[classOf(r)] += r.Weight * is(r.Label == float64(r.Of[side].Predicted))
			totals[classOf(r)] += r.Weight
			met[int(r.Label)], met[r.Of[side].Predicted] = 1, 1
		}
		present := 0.0
		for class, total := range totals {
			if present += met[class]; total > 0 {
				value += found[class] / total
			}
		}
		for i := range rows {
			r, class := &rows[i], classOf(&rows[i])
			terms[i] += r.Weight * (is(r.Label == float64(r.Of[side].Predicted)) - found[class]/totals[class]) /
				totals[class] / present
		}
		return value / present
	}
}

// tie is the rows that have one score, with the weights of their negatives and positives.
type tie struct {
	rows    []rankedRow
	weights [2]float64
}

type rankedRow struct {
	score float64
	row   int
}

// tiesOf returns them from the highest score down, and the weights of all negatives and positives.
func tiesOf(rows []PairedRow, side int) (all []tie, totals [2]float64) {
	ranked := make([]rankedRow, len(rows))
	for i := range rows {
		ranked[i] = rankedRow{rows[i].Of[side].Value, i}
	}
	slices.SortFunc(ranked, func(a, b rankedRow) int { return cmp.Compare(b.score, a.score) })
	for from, to := 0, 0; from < len(ranked); from = to {
		var t tie
		for ; to < len(ranked) && (to == from || ranked[to].score == ranked[from].score); to++ {
			r := &rows[ranked[to].row]
			t.weights[int(r.Label)] += r.Weight
			totals[int(r.Label)] += r.Weight
		}
		t.rows = ranked[from:to]
		all = append(all, t)
	}
	return all, totals
}

// aucOf has DeLong's terms: the share of the other class that a row is ranked right against.
func aucOf(rows []PairedRow, side int, terms []float64) (auc float64) {
	ties, totals := tiesOf(rows, side)
	var above [2]float64
	for _, t := range ties {
		right := [2]float64{(above[1] + t.weights[1]/2) / totals[1], 1 - (above[0]+t.weights[0]/2)/totals[0]}
		for _, r := range t.rows {
			terms[r.row] = right[int(rows[r.row].Label)]
		}
		auc += float64(t.weights[1] / totals[1] * right[1])
		above[0], above[1] = above[0]+t.weights[0], above[1]+t.weights[1]
	}
	for i := range rows {
		terms[i] = rows[i].Weight * (terms[i] - auc) / totals[int(rows[i].Label)]
	}
	return auc
}

// averagePrecisionOf has terms for a positive's own precision, and for what any row does to that of those below it.
func averagePrecisionOf(rows []PairedRow, side int, terms []float64) (value float64) {
	ties, totals := tiesOf(rows, side)
	if totals[0] == 0 || totals[1] == 0 {
		return math.NaN()
	}
	precisions, reached := make([]float64, len(ties)), make([]float64, len(ties))
	var found, weight float64
	for i, t := range ties {
		found, weight = found+t.weights[1], weight+t.weights[0]+t.weights[1]
		precisions[i], reached[i] = found/weight, weight
		value += float64(t.weights[1] / totals[1] * precisions[i])
	}
	var effects [2]float64 // of a negative and of a positive, on the positives from this score down
	for i, t := range slices.Backward(ties) {
		effects[0] -= t.weights[1] * precisions[i] / reached[i]
		effects[1] += t.weights[1] * (1 - precisions[i]) / reached[i]
		for _, r := range t.rows {
			y := rows[r.row].Label
			terms[r.row] = rows[r.row].Weight * (effects[int(y)] + float64(y*(precisions[i]-value))) / totals[1]
		}
	}
	return value
}

// withinGroups is the estimator of one of Ranking's metrics. A group's term is its first row's.
func withinGroups(name Name, grades []float64) estimator {
	return func(rows []PairedRow, side int, terms []float64) float64 {
		var firsts []int
		var groups [][]Candidate
		places := map[int32]int{}
		for i, r := range rows {
			if r.Group < 0 {
				continue
			}
			place, known := places[r.Group]
			if !known {
				place, places[r.Group] = len(groups), len(groups)
				firsts, groups = append(firsts, i), append(groups, nil)
			}
			if grades != nil {
				r.Label = grades[int(r.Label)]
			}
			groups[place] = append(groups[place], Candidate{r.Of[side].Value, r.Label})
		}
		var defined []int
		sum := 0.0
		for g, first := range firsts {
			if own := name.Of(&Report{Ranking: Rank(groups[g : g+1])}); own != nil {
				terms[first], sum, defined = *own, sum+*own, append(defined, first)
			}
		}
		count := float64(len(defined))
		for _, first := range defined {
			terms[first] = (terms[first] - sum/count) / count
		}
		return sum / count
	}
}

package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
)

// tileHints has the metrics that get a tile, by key.
var tileHints = map[string]string{
	"log_loss": "lower is better", "deviance": "Poisson; lower is better", "huber_loss": "lower is better",
	"baseline_loss": "that of the best constant", "auc": "0.5 is chance, 1 is perfect", "average_precision": "",
	"accuracy": "of rows are predicted right", "precision": "", "recall": "", "cost": "",
	"precision_at_1": "of rows have their most probable label", "recall_at_5": "of labels are among their row's first five",
	"f1":   "of all labels together",
	"rmse": "root mean squared error", "mae": "mean absolute error", "r2": "share of variance explained",
	"ndcg_at_10": "1 is the best order", "hit_rate_at_10": "share of groups with a relevant row there",
	"mrr": "1 ÷ the first relevant row's rank", "group_auc": "0.5 is chance, 1 is perfect",
}

func metricTitle(name metric.Name) string { return strings.ToUpper(name.Title[:1]) + name.Title[1:] }

func metricText(name metric.Name, r *metric.Report) string {
	value := name.Of(r)
	if value == nil {
		return none
	}
	switch name.Key {
	case "accuracy", "precision", "recall":
		return percent(*value)
	case "auc", "average_precision", "r2":
		return ofOne(*value)
	}
	return number(*value)
}

func metricTiles(r *metric.Report) (tiles []fact) {
	for _, name := range r.Names() {
		hint, shown := tileHints[name.Key]
		switch {
		case !shown:
			continue
		case name.Key == "average_precision":
			hint = number(*r.MeanLabel) + " is chance"
		case name.Key == "cost" && r.BaselineCost != nil:
			hint = "one class for all rows costs " + number(*r.BaselineCost)
		case hint == "" && r.Task() == task.Multilabel:
			hint = "of all labels together"
		case hint == "" && r.Task() == task.Binary:
			hint = "of " + quote(r.Classes[1])
		}
		tiles = append(tiles, fact{metricTitle(name), metricText(name, r), cmp.Or(hint, "mean over classes")})
	}
	return tiles
}

// qualityCards shows how predictions compare with labels.
func qualityCards(r *metric.Report, threshold float64) []card {
	switch r.Task() {
	case task.Regression:
		return scatterCards(r)
	case task.Multilabel:
		return []card{labelsCard(r)}
	case task.Binary:
		matrix := confusionCard(r)
		matrix.Caption += fmt.Sprintf(" %s is predicted from a probability of %s up.", quote(r.Classes[1]), number(threshold))
		return []card{rocCard(r, threshold), calibrationCard(r), matrix, equalBinsCard(r), classWeightedCard(r)}
	}
	return []card{confusionCard(r), mistakesCard(r), recallCard(r), classWeightedCard(r)}
}

// labelsCard shows how well each of the most frequent labels is found.
func labelsCard(r *metric.Report) card {
	const maxLabels = 24
	labels := slices.Clone(r.Labels)
	slices.SortStableFunc(labels, func(a, b metric.LabelCounts) int { return cmp.Compare(b.Rows, a.Rows) })
	labels, more := firstOf(labels, maxLabels, "labels")
	share := func(part, all float64) cell {
		if all == 0 {
			return cell{Text: none}
		}
		return cell{Text: percent(part / all)}
	}
	g := newGrid("<Label", "Rows", "Precision", "Recall")
	for _, l := range labels {
		g.add(false, words(l.Class), figure(l.Rows), share(l.Found, l.Predicted), share(l.Found, l.Rows))
	}
	return card{
		Title: "By label", Table: g,
		Caption: "The share of a label's predictions that are right, and of its rows that are found. The most frequent come first." + more,
	}
}

func classWeightedCard(r *metric.Report) card {
	if r.ClassWeighted == nil {
		return card{}
	}
	g := newGrid("<Metric", "As the rows are", "With class weights")
	for _, name := range r.Names() {
		g.add(false, words(metricTitle(name)), cell{Text: metricText(name, r)}, cell{Text: metricText(name, r.ClassWeighted)})
	}
	return card{
		Title: "With class weights", Table: g,
		Caption: "If these rows were sampled down as the training rows were, the last column describes the full data.",
	}
}

func equalBinsCard(r *metric.Report) card {
	g := newGrid("<Up to", "Rows", "Predicted", "Observed")
	for _, bin := range r.CalibrationByCount {
		g.add(false, words(fmt.Sprintf("%.3g", bin.To)), cell{Text: whole(bin.Rows)}, figure(bin.Predicted), figure(bin.Observed))
	}
	return card{
		Title: "Calibration in equal bins", Wide: true, Table: g,
		Caption: "Rows in the order of their probability, a tenth in each bin, so that small probabilities are told apart too.",
	}
}

func rocCard(r *metric.Report, threshold float64) card {
	if r.AUC == nil {
		return card{Title: "ROC curve", Caption: "There is none, since all these rows are of one class."}
	}
	p := &plot{X: axis{Title: "false positive rate"}, Y: axis{Title: "true positive rate"}}
	p.add("chance", guide, 0, point{}, point{X: 1, Y: 1})
	p.add("AUC "+ofOne(*r.AUC), line, 0, r.ROC...)
	rate := func(row []float64) float64 { return row[1] / sum(row) }
	p.add("threshold "+number(threshold), spot, 1, point{X: rate(r.Confusion[0]), Y: rate(r.Confusion[1])})
	return card{Title: "ROC curve", Plot: p, Caption: "The share of " + quote(r.Classes[1]) + " that is found, against the share of the other class that is taken for it, as the threshold falls."}
}

func calibrationCard(r *metric.Report) card {
	reach := 0.0
	const few = 30 // rows, under which a band's share is mostly noise
	var firm, thin []point
	for _, band := range r.Bands {
		q := point{X: band.Predicted, Y: band.Observed}
		reach = max(reach, q.X, q.Y)
		if band.Rows >= few {
			firm = append(firm, q)
		} else {
			thin = append(thin, q)
		}
	}
	reach = min(1, 1.1*reach)
	p := &plot{X: axis{Title: "predicted probability"}, Y: axis{Title: "observed share"}}
	p.add("ideal", guide, 0, point{}, point{X: reach, Y: reach})
	p.add("", line, 0, firm...)
	p.add("a band of rows", dots, 0, firm...)
	p.add(fmt.Sprintf("under %d rows", few), specks, 0, thin...)
	return card{Title: "Calibration", Plot: p, Caption: "Rows in bands by their probability of " + quote(r.Classes[1]) + ". Below the diagonal, the model promises more than it finds."}
}

func scatterCards(r *metric.Report) []card {
	if len(r.Pairs) == 0 {
		return nil
	}
	least, most := math.Inf(1), math.Inf(-1)
	errors := make([]point, len(r.Pairs))
	for i, q := range r.Pairs {
		least, most, errors[i] = min(least, q.X, q.Y), max(most, q.X, q.Y), point{X: q.X, Y: q.Y - q.X}
	}
	both := &plot{X: axis{Title: "predicted"}, Y: axis{Title: "observed"}}
	both.add("", specks, 0, r.Pairs...)
	both.add("a perfect prediction", guide, 0, point{X: least, Y: least}, point{X: most, Y: most})
	left := &plot{X: axis{Title: "predicted"}, Y: axis{Title: "observed − predicted"}}
	left.add("", specks, 0, errors...)
	left.add("no error", guide, 0, point{X: least}, point{X: most})
	caption := "A dot for each distinct pair of prediction and label."
	if len(r.Pairs) == metric.MaxPairs {
		caption = fmt.Sprintf("A random %s of the distinct pairs of prediction and label.", whole(metric.MaxPairs))
	}
	return []card{
		{Title: "Predicted against observed", Plot: both, Caption: caption},
		{Title: "Errors", Plot: left, Caption: "The same rows. A slope or a bend is a pattern that the model misses."},
	}
}

func sum(values []float64) (total float64) {
	for _, x := range values {
		total += x
	}
	return total
}

// confusionCard shows all classes or, of many, the most frequent ones and a column for the rest.
func confusionCard(r *metric.Report) card {
	const maxClasses, narrow = 12, 4
	shown, totals := make([]int, len(r.Classes)), make([]float64, len(r.Classes))
	for class := range shown {
		shown[class] = class
	}
	cells := r.NonZeroCells()
	for _, at := range cells {
		totals[at.Actual] += at.Weight
	}
	c := card{Title: "Confusion matrix", Wide: len(shown) > narrow, Caption: "Rows by their true class (down) and the predicted one (across). The shade is the share of the true class."}
	if sum(totals) != float64(r.Rows) {
		c.Caption += " Each row counts with its weight."
	}
	cut := len(shown) > maxClasses
	if cut {
		slices.SortStableFunc(shown, func(a, b int) int { return cmp.Compare(totals[b], totals[a]) })
		c.Caption += fmt.Sprintf(" These are the %d most frequent of %s classes; --json has them all.", maxClasses, whole(len(shown)))
	}
	shown, rest := shown[:min(len(shown), maxClasses)], shown[min(len(shown), maxClasses):]
	c.Table = &grid{Class: "matrix", Head: []cell{words("true ↓")}}
	for _, actual := range shown {
		c.Table.Head = append(c.Table.Head, cell{Text: r.Classes[actual]})
		shade := func(weight float64, class string) cell {
			if weight > 0 {
				class += fmt.Sprintf("h%.0f", math.Ceil(5*math.Sqrt(min(weight/totals[actual], 1))))
			}
			return cell{number(weight), class}
		}
		weights := make([]float64, len(r.Classes))
		for _, at := range cells {
			if at.Actual == actual {
				weights[at.Predicted] = at.Weight
			}
		}
		row := []cell{words(r.Classes[actual])}
		for _, predicted := range shown {
			row = append(row, shade(weights[predicted], map[bool]string{true: "right "}[actual == predicted]))
		}
		if others := 0.0; cut {
			for _, predicted := range rest {
				others += weights[predicted]
			}
			row = append(row, shade(others, ""))
		}
		c.Table.add(false, row...)
	}
	if cut {
		c.Table.Head = append(c.Table.Head, cell{Text: "(any other)"})
	}
	return c
}

const maxBars = 12

func mistakesCard(r *metric.Report) card {
	var bars []bar
	for _, at := range r.NonZeroCells() {
		if at.Actual != at.Predicted {
			name := clip(36, r.Classes[at.Actual]) + " → " + clip(36, r.Classes[at.Predicted])
			bars = append(bars, bar{Name: name, Value: at.Weight, Text: number(at.Weight)})
		}
	}
	if bars == nil {
		return card{}
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(b.Value, a.Value) })
	bars, more := firstOf(bars, maxBars, "kinds of mistake")
	return card{Title: "Most frequent mistakes", Bars: bars, Caption: "The true class, and the class that it was taken for." + more}
}

func recallCard(r *metric.Report) card {
	var order []int
	totals, found := make([]float64, len(r.Classes)), make([]float64, len(r.Classes))
	for _, at := range r.NonZeroCells() {
		if totals[at.Actual] == 0 {
			order = append(order, at.Actual)
		}
		totals[at.Actual] += at.Weight
		if at.Actual == at.Predicted {
			found[at.Actual] = at.Weight
		}
	}
	recall := func(class int) float64 { return found[class] / totals[class] }
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(recall(a), recall(b)), cmp.Compare(totals[b], totals[a]))
	})
	order, more := firstOf(order, maxBars, "classes")
	c := card{Title: "Recall by class", Caption: "The share of each class that is found, the lowest first." + more}
	for _, class := range order {
		c.Bars = append(c.Bars, bar{Name: r.Classes[class], Value: recall(class), Text: percent(recall(class)) + " of " + number(totals[class])})
	}
	return c
}

package metric

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// Outcome is what came of one row under one model.
type Outcome struct {
	Loss  float64 // the log loss, if there is one
	Value float64 // the log odds of two classes, or the number; of more classes, what rows are ranked by
	// Predicted is the class. With several labels a row it counts them, and the others count the row's labels that
	// are predicted, that are the most probable, and that are among the first five.
	Predicted, Found, First, Leading uint16
}

// PairedRow is a row that two models have scored.
type PairedRow struct {
	Label  float64 // the class or the number; with several labels a row, how many it has
	Weight float64
	Group  int32 // from 0; −1 for none. Rows of one group need not be independent.
	By     int32 // for the caller
	Of     [2]Outcome
}

// Difference is a metric of two models on the same rows.
type Difference struct {
	Metric     string  `json:"metric"`
	Title      string  `json:"-"`
	Old        float64 `json:"old"`
	New        float64 `json:"new"`
	Difference float64 `json:"difference"`
	// Interval is the 95% confidence interval of the difference. It is nil if the rows cannot give one.
	Interval *[2]float64 `json:"interval,omitempty"`
	Verdict  Verdict     `json:"verdict,omitempty"` // of New, if there is an interval and the metric has a good side
}

// Verdict says on which side of zero an interval lies.
type Verdict string

// The verdicts.
const (
	Better  Verdict = "better"
	Worse   Verdict = "worse"
	Unclear Verdict = "unclear"
)

// Pairing says how to compare two models.
type Pairing struct {
	Spec Spec
	// Ranks asks for the metrics within groups. Grades then has the relevance of each class, or is nil for numbers.
	Ranks  bool
	Grades []float64
}

// Metrics returns the keys of those that Compare gives where the rows define them, the loss first.
func (p Pairing) Metrics() (keys []string) {
	estimators := p.estimators()
	for _, name := range names {
		if estimators[name.Key] != nil && name.Key != "mean_prediction" {
			keys = append(keys, name.Key)
		}
	}
	return keys
}

// Compare returns the difference in each metric that some rows define, in the order of Report.Names.
//
// Each metric is close to a sum of one term for each row, its influence. The interval is Student's for the sum of the
// differences between the two models' terms, with a group's rows taken together.
func (p Pairing) Compare(rows []PairedRow) (all []Difference) {
	estimators := p.estimators()
	differ := slices.ContainsFunc(rows, func(r PairedRow) bool { return r.Of[0] != r.Of[1] })
	before, after := make([]float64, len(rows)), make([]float64, len(rows))
	for _, name := range names {
		estimate := estimators[name.Key]
		if estimate == nil {
			continue
		}
		clear(before)
		clear(after)
		d := Difference{Metric: name.Key, Title: name.Title, Old: estimate(rows, 0, before), New: estimate(rows, 1, after)}
		if d.Difference = d.New - d.Old; finite(d.Difference) == nil {
			continue
		}
		for i := range after {
			after[i] -= before[i]
		}
		units := byUnit(rows, after)
		margin := marginOfRuns(units)
		if margin == 0 && differ { // no unit shows what the odd one might, which by the rule of three is 3 in so many
			margin = 3 / float64(len(units))
		}
		if finite(margin) != nil {
			d.Interval = &[2]float64{d.Difference - margin, d.Difference + margin}
			d.Verdict = verdict(name.Key, *d.Interval)
		}
		all = append(all, d)
	}
	return all
}

// LowerIsBetter reports that of a metric's key.
func LowerIsBetter(key string) bool {
	return slices.Contains([]string{"log_loss", "deviance", "huber_loss", "rmse", "mae", "cost"}, key)
}

func verdict(key string, interval [2]float64) Verdict {
	switch {
	case key == "mean_prediction":
		return ""
	case interval[0] <= 0 && interval[1] >= 0:
		return Unclear
	case (interval[1] < 0) == LowerIsBetter(key):
		return Better
	}
	return Worse
}

// byUnit adds up the terms of each group's rows. Other rows are units of their own.
func byUnit(rows []PairedRow, terms []float64) []float64 {
	if !slices.ContainsFunc(rows, func(r PairedRow) bool { return r.Group >= 0 }) {
		return terms
	}
	var units []float64
	places := map[int32]int{}
	for i, r := range rows {
		place, known := places[r.Group]
		if !known || r.Group < 0 {
			place, places[r.Group], units = len(units), len(units), append(units, 0)
		}
		units[place] += terms[i]
	}
	return units
}

// marginOfRuns is marginOf for terms that may be alike where they lie together, as the rows of a session do. It
// compares neighbouring blocks of them, which leaves out slow change, and believes those only beyond chance.
func marginOfRuns(terms []float64) float64 {
	const fewestPairs, beyondChance = 32, 4 // standard errors
	margin, block := marginOf(terms), int(math.Sqrt(float64(len(terms)))/2)
	if block == 0 || len(terms)/(2*block) < fewestPairs {
		return margin
	}
	steps := make([]float64, len(terms)/(2*block))
	for i, term := range terms[:2*block*len(steps)] {
		steps[i/(2*block)] += float64(term * float64(1-i/block%2*2))
	}
	if wider := marginOf(steps); wider > margin*(1+beyondChance/math.Sqrt(2*float64(len(steps)))) {
		return wider
	}
	return margin
}

// marginOf returns half the width of the interval for a sum of independent terms that add up to 0, or NaN. Where a few
// terms make most of the variance, it is less sure, and so has fewer degrees of freedom (Satterthwaite).
func marginOf(terms []float64) float64 {
	n, largest := float64(len(terms)), 0.0
	for _, term := range terms {
		largest = max(largest, math.Abs(term))
	}
	switch {
	case n < 2:
		return math.NaN()
	case largest == 0:
		return 0
	}
	var squares, fourths float64
	for _, term := range terms {
		square := float64(term / largest * (term / largest))
		squares, fourths = squares+square, fourths+float64(square*square)
	}
	kurtosis := n * fourths / (squares * squares)
	freedom := min(n-1, 2*n/max(kurtosis-1, 1))
	if !(freedom > 0) {
		return math.NaN()
	}
	return distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(0.975) * largest * math.Sqrt(squares*n/(n-1))
}

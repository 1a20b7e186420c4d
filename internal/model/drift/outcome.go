package drift

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// mostClasses is how many an Outcome describes.
const mostClasses = 24

// Outcomes gathers labels or predictions.
type Outcomes struct {
	classes         int
	sums, squares   []float64 // by class
	weight, weight2 float64
	values, weights []float64
	numbers         []int64
}

// NewOutcomes returns none, for a label with so many classes: 0 for a number.
func NewOutcomes(classes int) *Outcomes {
	return &Outcomes{classes: classes, sums: make([]float64, classes), squares: make([]float64, classes)}
}

// Prediction is the number, or the probability of the positive or the predicted class; and that of every class,
// unless there are two and a row has one of them.
type Prediction struct {
	Value         float64
	Probabilities []float64
}

func (p Prediction) of(class int) float64 {
	if p.Probabilities == nil {
		return p.Value
	}
	return p.Probabilities[class]
}

// Add takes a row that has a number in its table. A label is a prediction that is certain.
func (o *Outcomes) Add(p Prediction, weight float64, number int64) {
	o.values, o.weights = append(o.values, bounded(p.Value)), append(o.weights, weight)
	o.numbers = append(o.numbers, number)
	o.weight, o.weight2 = o.weight+weight, o.weight2+float64(weight*weight)
	for class := range o.classes {
		if x := p.of(class); p.Probabilities != nil || class == 1 {
			o.sums[class], o.squares[class] = o.sums[class]+float64(weight*x), o.squares[class]+float64(weight*x*x)
		}
	}
}

// Append adds the rows that follow.
func (o *Outcomes) Append(next *Outcomes) {
	o.values, o.weights = append(o.values, next.values...), append(o.weights, next.weights...)
	o.numbers = append(o.numbers, next.numbers...)
	o.weight, o.weight2 = o.weight+next.weight, o.weight2+next.weight2
	for class := range o.classes {
		o.sums[class], o.squares[class] = o.sums[class]+next.sums[class], o.squares[class]+next.squares[class]
	}
}

// Outcome describes the rows, which stand for a total, or returns nil if they are too few.
func (o *Outcomes) Outcome(total int64) *Outcome {
	all := &Outcome{Values: newHistogram(o.values)}
	if all.Values == nil || !(o.weight2 > 0) {
		return nil
	}
	states := make([]int, len(o.values))
	for i, x := range o.values {
		states[i] = all.Values.bin(x)
	}
	all.Rows, all.Run = feature.Rounded(o.weight*o.weight/o.weight2, 4), runLength(states, o.numbers, total)
	for class, sum := range o.sums {
		all.Means = append(all.Means, newMean(class, 0, sum/o.weight, o.squares[class]/o.weight))
	}
	if o.classes > 0 {
		if all.Means = largest(all.Means); len(all.Means) == 0 {
			return nil
		}
		return all
	}
	all.Means = []Mean{{Class: -1}}
	low, _ := all.bounds()
	var sum, squares float64
	for i, x := range o.values {
		x, share := all.clip(x)-low, o.weights[i]/o.weight
		sum, squares = sum+float64(share*x), squares+float64(share*x*x)
	}
	all.Means[0] = newMean(-1, low, sum, squares)
	return all
}

// newMean is given the mean of some numbers less an origin, and that of their squares.
func newMean(class int, origin, mean, square float64) Mean {
	return Mean{class, origin + feature.Rounded(mean, 4), feature.Rounded(math.Sqrt(max(0, square-float64(mean*mean))), 3)}
}

func largest(means []Mean) []Mean {
	means = slices.DeleteFunc(means, func(m Mean) bool { return m.Mean == 0 })
	slices.SortStableFunc(means, func(a, b Mean) int { return cmp.Compare(b.Mean, a.Mean) })
	return means[:min(len(means), mostClasses)]
}

// ClassShares returns the outcome of labels, given the weight of each class's rows and the sum of their squares.
func ClassShares(weights []float64, squares float64) *Outcome {
	total := 0.0
	for _, weight := range weights {
		total += weight
	}
	if !(squares > 0) {
		return nil
	}
	o := &Outcome{Rows: feature.Rounded(total*total/squares, 4)}
	for class, weight := range weights {
		o.Means = append(o.Means, newMean(class, 0, weight/total, weight/total))
	}
	if len(weights) == 2 {
		o.Means = o.Means[1:]
	} else {
		o.Means = largest(o.Means)
	}
	return o
}

// LabelChange is how the share of a class, or the mean of a number, differs between two trainings.
type LabelChange struct {
	Class   string  `json:"class,omitempty"`
	Before  float64 `json:"before"`
	Now     float64 `json:"now"`
	Changed bool    `json:"changed"` // by much, and beyond chance
	size    float64
}

// CompareLabels returns the largest change between two outcomes with the given classes, or nil if they have nothing
// in common.
func CompareLabels(before, now *Outcome, classesBefore, classesNow []string) (largest *LabelChange) {
	if before == nil || now == nil || (len(classesBefore) == 0) != (len(classesNow) == 0) {
		return nil
	}
	limit := evidenceNeeded(len(now.Means), 1)
	for _, b := range before.Means {
		i := slices.IndexFunc(now.Means, func(m Mean) bool {
			return m.Class < 0 || classesNow[m.Class] == classesBefore[b.Class]
		})
		c := &LabelChange{Before: b.Mean}
		switch {
		case i >= 0:
			c.Now = now.Means[i].Mean
		case len(classesNow) == 2 && len(now.Means) == 1 && classesNow[1-now.Means[0].Class] == classesBefore[b.Class]:
			c.Now = 1 - now.Means[0].Mean
		case len(classesNow) > mostClasses: // it may have fallen just below those that are described
			c.Now = now.Means[len(now.Means)-1].Mean
			if c.Now > c.Before {
				continue
			}
		}
		lowBefore, highBefore := before.bounds()
		lowNow, highNow := now.bounds()
		low, span := min(lowBefore, lowNow), max(highBefore, highNow)-min(lowBefore, lowNow)
		p, q := share{(c.Before - low) / span, before.Rows}, share{(c.Now - low) / span, now.Rows}
		material := math.Abs(c.Now-c.Before) >= materialDeviations*b.Deviation
		if b.Class >= 0 {
			c.Class, material = classesBefore[b.Class], oddsRatio(p.mean, q.mean) >= materialLabelOdds
		}
		c.size = evidence(p, q)
		c.Changed = material && c.size > limit
		if largest == nil || c.Changed && !largest.Changed || c.Changed == largest.Changed && c.size > largest.size {
			largest = c
		}
	}
	return largest
}

// Describe says what the change is, given the name of the earlier model.
func (c *LabelChange) Describe(label, earlier string) string {
	if c.Class == "" {
		return fmt.Sprintf("the mean of %s is %s, and was %s for %s",
			table.Quote(label), number(c.Now), number(c.Before), earlier)
	}
	return fmt.Sprintf("%s is %s in %s of the rows, and was in %s for %s",
		table.Quote(label), table.Quote(c.Class), percent(c.Now), percent(c.Before), earlier)
}

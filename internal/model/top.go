package model

import (
	"cmp"
	"slices"

	"github.com/covey-ml/covey/internal/algo/task"
)

// Ranked is a class with its probability.
type Ranked struct {
	Class       int
	Probability float64
}

// Top returns, in dst's place, the k most probable classes of a prediction, or all if there are fewer.
// Equal ones come in the order of the classes. The model must predict classes, and k be positive.
func (m *Model) Top(dst []Ranked, p Prediction, k int) []Ranked {
	probabilities := p.Probabilities
	if m.Task() == task.Binary {
		probabilities = []float64{1 - p.Value, p.Value}
	}
	return largest(dst, len(probabilities), k, -1, func(class int) float64 { return probabilities[class] })
}

// largest returns, in dst's place, up to k of n values that lie above a bar, each with its index, the largest first.
func largest(dst []Ranked, n, k int, bar float64, value func(i int) float64) []Ranked {
	trim := func(some []Ranked) []Ranked {
		slices.SortFunc(some, func(a, b Ranked) int {
			return cmp.Or(cmp.Compare(b.Probability, a.Probability), a.Class-b.Class)
		})
		return some[:min(k, len(some))]
	}
	dst = dst[:0]
	for i := 0; i < n && k > 0; i++ {
		if value(i) <= bar {
			continue
		}
		if dst = append(dst, Ranked{i, value(i)}); len(dst)/2 == k {
			dst = trim(dst)
			bar = dst[k-1].Probability
		}
	}
	return trim(dst)
}

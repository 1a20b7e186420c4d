package metric

import "github.com/covey-ml/covey/internal/algo/task"

// reportCost sets the mean cost of a confusion matrix, and that of always predicting the cheaper class.
func reportCost(r *Report, c task.Cost, weight float64) {
	if c == (task.Cost{}) {
		return
	}
	negatives, positives := r.Confusion[0], r.Confusion[1]
	r.Cost = finite((float64(c.FalseNegative*positives[0]) + float64(c.FalsePositive*negatives[1])) / weight)
	never, always := c.FalseNegative*(positives[0]+positives[1]), c.FalsePositive*(negatives[0]+negatives[1])
	r.BaselineCost = finite(min(never, always) / weight)
}

package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
)

func checkCosts(_ *Values, value any) string {
	costs := value.(map[string]float64)
	for _, mistake := range slices.Sorted(maps.Keys(costs)) {
		if mistake != "fn" && mistake != "fp" {
			return fmt.Sprintf("--cost takes fn and fp, not %s", table.Quote(mistake))
		}
	}
	return when(len(costs) == 0, "--cost is empty")
}

func inheritCosts(m *model.Model, o *Values) any {
	c := m.Training.Cost
	costs := map[string]float64{"fn": c.FalseNegative, "fp": c.FalsePositive}
	return only(KeepsTwoClasses(m, o) && c != task.Cost{}, costs)
}

// SetsThreshold reports whether the user gave an option that needs two classes.
func SetsThreshold(o *Values) bool { return Threshold.Given(o) || Cost.Given(o) }

// CostOf returns the costs of mistakes, if there are any. One that is left out is 1.
func CostOf(o *Values) task.Cost {
	given := Cost.Get(o)
	if len(given) == 0 {
		return task.Cost{}
	}
	return task.Cost{FalseNegative: cmp.Or(given["fn"], 1), FalsePositive: cmp.Or(given["fp"], 1)}
}

// ThresholdOf returns the threshold that --threshold or else --cost sets, or nil.
func ThresholdOf(o *Values) *float64 {
	switch {
	case Threshold.Given(o) || Threshold.Inherited(o):
		return new(Threshold.Get(o))
	case Cost.Given(o):
		return new(CostOf(o).Threshold())
	}
	return nil
}

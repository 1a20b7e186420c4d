package metric

import (
	"testing"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/testenv"
)

// FuzzAccumulator requires that what decodes can be encoded and decoded again.
func FuzzAccumulator(f *testing.F) {
	classes := New(Spec{Task: task.Multiclass, Classes: []string{"a", "b", "c"}, ClassWeights: []float64{1, 2, 1}})
	classes.AddClasses(1, []float64{0.2, 0.3, 0.5}, 1)
	for _, a := range []*Accumulator{classes, New(Spec{Task: task.Regression})} {
		message, err := a.MarshalBinary()
		testenv.Must(f, err)
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		testenv.LimitAllocation(t, func() {
			var a Accumulator
			if a.UnmarshalBinary(message) == nil {
				again, _ := a.MarshalBinary()
				testenv.Must(t, new(Accumulator).UnmarshalBinary(again))
			}
		})
	})
}

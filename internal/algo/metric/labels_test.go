package metric_test

import (
	"math"
	"testing"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/testenv"
)

func TestMetricsOfSeveralLabelsARow(t *testing.T) {
	spec := metric.Spec{Task: task.Multilabel, Classes: make([]string, 6), Threshold: 0.5, Optional: true}
	a, b := metric.New(spec), metric.New(spec)
	a.AddLabels([]uint16{0, 5}, []float64{2, 1, -1, -2, -3, -4}, 1) // predicts 0 and 1
	b.AddLabels([]uint16{1}, []float64{3, 1, -1, -1, -1, -1}, 2)    // the same
	b.AddLabels(nil, []float64{-1, -1, -1, -1, -1, -1}, 1)
	encoded, err := b.MarshalBinary()
	testenv.Must(t, err)
	testenv.Must(t, b.UnmarshalBinary(encoded))
	a.Merge(b)
	loss := 0.0
	for margin, weight := range map[float64]float64{2: 2, -1: 1, 1: 1 + 10 + 6, 3: 1, -4: 1, -3: 2} {
		loss += weight * math.Log1p(math.Exp(-margin)) / 4
	}
	got := a.Report().Scalars()
	for key, want := range map[string]float64{
		"precision_at_1": 1.0 / 4, "recall_at_5": 3.0 / 4, "precision": 3.0 / 6, "recall": 3.0 / 4, "f1": 6.0 / 10,
		"macro_f1": (2.0/4 + 4.0/5 + 0) / 3, "log_loss": loss, "baseline_loss": math.Ln2 + 2*(math.Log(4)-0.75*math.Log(3)),
	} {
		if math.Abs(got[key]-want) > 1e-12 {
			t.Errorf("%s is %v, not %v", key, got[key], want)
		}
	}
}

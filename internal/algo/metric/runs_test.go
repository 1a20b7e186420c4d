package metric

import (
	"math/rand/v2"
	"testing"

	"github.com/covey-ml/covey/internal/base/kernel"
)

func TestIntervalsAllowForRowsThatAreAlikeInRuns(t *testing.T) {
	const trials = 200
	rng := rand.New(rand.NewPCG(1, 2))
	for _, run := range []int{1, 8} {
		alarms := 0
		for range trials {
			rows, shared := make([]PairedRow, 4000), 0.0
			for i := range rows {
				if i%run == 0 {
					shared = rng.Float64()
				}
				rows[i] = PairedRow{Label: float64(i % 2), Weight: 1, Group: -1, Of: [2]Outcome{{Loss: 0.5}, {Loss: shared}}}
			}
			alarms += kernel.OneIf(Pairing{Spec: binaryTask}.Compare(rows)[0].Verdict != Unclear)
		}
		if alarms < trials/100 || alarms > trials/8 {
			t.Errorf("in runs of %d, equally good models differ in %d of %d trials", run, alarms, trials)
		}
	}
}

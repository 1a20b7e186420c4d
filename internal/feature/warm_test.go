package feature_test

import (
	"testing"

	"github.com/covey-ml/covey/internal/feature"
)

func TestWarmRowDoesNotAllocate(t *testing.T) {
	var all [][]feature.Part
	for _, c := range terms {
		all = append(all, c.parts)
	}
	r := recipeOf(t, all...)
	row := feature.NewRow(r)
	encode := func() {
		fill(t, row, sample)
		if entries, err := row.Encode(); err != nil || len(entries) != r.Features() {
			t.Fatalf("%d of %d features: %v", len(entries), r.Features(), err)
		}
	}
	if encode(); testing.AllocsPerRun(20, encode) > 0 {
		t.Error("a warm row allocates")
	}
}

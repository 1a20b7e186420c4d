package dataloader

import (
	"math"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/spill"
)

// The rows are numbered by their labels, and fill several windows.
func deal(t *testing.T, limit int64, rows int, round uint64) (order []float32) {
	pool := spill.NewPool(limit)
	defer pool.Close()
	d, b := New(pool), new(nn.Batch)
	features, values := make([]uint32, 200), make([]float32, 200)
	for row := range rows {
		b.Reset()
		features[0], values[0] = uint32(row), float32(-row)
		if b.Add(features[:row%200], values[:row%200], float32(row), 2); d.Add(b, 0) != nil {
			t.Fatal("cannot add a row")
		}
	}
	if err := d.Seal(); err != nil || d.Runs() <= windowRuns {
		t.Fatal(err, d.Runs())
	}
	dealer := d.NewIterator()
	for dealer.Shuffle(1, round); dealer.Next(b, 77) == nil && b.Rows() > 0; order = append(order, b.Labels...) {
		for i, label := range b.Labels {
			features, values := b.Row(i)
			if len(features) != int(label)%200 || b.Weights[i] != 2 || len(features) > 0 && (features[0] != uint32(label) || values[0] != -label) {
				t.Fatalf("row %g came back changed", label)
			}
		}
	}
	return order
}

func TestADealHasEachRowOnceWellMixedWhereverTheRowsAre(t *testing.T) {
	const rows, stretch = 45_000, 500
	order := deal(t, math.MaxInt64, rows, 1)
	if !slices.Equal(order, deal(t, 1<<20, rows, 1)) || slices.Equal(order, deal(t, math.MaxInt64, rows, 2)) {
		t.Error("the order must depend on the round and not on the memory")
	}
	for part := range slices.Chunk(order, stretch) {
		if early := len(slices.DeleteFunc(slices.Clone(part), func(row float32) bool { return row >= rows/2 })); early < stretch*0.4 || early > stretch*0.6 {
			t.Errorf("%d of %d rows in a stretch are from the first half", early, stretch)
		}
	}
	if slices.Sort(order); len(order) != rows || len(slices.Compact(order)) != rows {
		t.Error("rows were lost or repeated")
	}
}

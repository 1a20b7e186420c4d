package holdout

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPairsFindManyRowsButNeverOneAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(n int) (hashes []uint64) {
		for range n {
			hashes = append(hashes, random.Uint64())
		}
		return slices.Sorted(slices.Values(hashes))
	}
	old, others := draw(300), draw(3000)
	var pairs []rowPair
	for i := 1; i < len(old); i++ {
		pairs = append(pairs, pairOf(old[i-1], old[i]))
	}
	among := func(hashes ...uint64) int {
		return len(paired(slices.Sorted(slices.Values(slices.Concat(others, hashes))), pairs))
	}
	if found := among(old...); found != len(old) {
		t.Errorf("found %d of %d rows", found, len(old))
	}
	if found := among(old[7], old[100], old[299]); found != 0 {
		t.Errorf("found %d rows without their neighbours", found)
	}
}

package dict_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/testenv"
)

func TestMergeLargeEqualsMerge(t *testing.T) {
	rng, workers := rand.New(rand.NewPCG(1, 1)), parallel.NewPool(3)
	defer workers.Close()
	var parts []*dict.Counted
	var sources []dict.Source
	for _, size := range []int{70_000, 0, 1, 30_000} {
		var index dict.Index
		index.Add(nil)
		var ids []uint32
		for range size {
			prefix := []string{"", "k", "a shared start of some length/"}[rng.IntN(3)]
			ids = append(ids, index.Add(fmt.Append([]byte(prefix), rng.IntN(1+rng.IntN(100_000)))))
		}
		index.CountIDs(ids)
		c := index.Counted()
		parts, sources = append(parts, c), append(sources, dict.Source{Values: c.Len(), Load: func() (*dict.Counted, error) { return c, nil }})
	}
	want, wantIDs := dict.Merge(parts)
	started := new(spill.Pager)
	started.Start()
	defer started.Close()
	for _, pager := range []*spill.Pager{nil, started} {
		got, ids, err := dict.MergeLarge(t.Context(), workers, pager, sources)
		testenv.Must(t, err)
		if !slices.Equal(stringsOf(&got.List), stringsOf(&want.List)) || !slices.Equal(got.Counts, want.Counts) || !reflect.DeepEqual(ids, wantIDs) {
			t.Errorf("paged %t: the values, counts or ids differ", pager.Started())
		}
	}
}

package colstore

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/dist/comm"
)

func randomSummary(random *rand.Rand, values int) *dict.Counted {
	c, seen := &dict.Counted{Counts: []int64{0}}, map[string]bool{}
	c.Append(nil)
	for range values {
		if value := fmt.Sprintf("%.*s%x", random.IntN(2)*12, "a long prefix", random.IntN(values/2+1)); !seen[value] {
			c.Append([]byte(value))
			c.Counts = append(c.Counts, random.Int64N(1+random.Int64N(40)))
			seen[value] = true
		}
	}
	return c
}

func TestRanksMergeAsOneWouldAndMoveLess(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{2, 3, 12} {
		groups, columns, parts := comm.InMemory(size), make([][]*column, size), make([][]*dict.Counted, 4)
		everything := 0 // what a rank would receive if all sent it all
		for rank := range size {
			for i, values := range []int{0, 5, 12_000 * min(rank, 1), 2000} {
				part := randomSummary(random, values)
				parts[i] = append(parts[i], part)
				columns[rank] = append(columns[rank], &column{values: part, renumber: make([][]uint32, 1)})
				for id := range part.Len() {
					everything += len(part.At(id))
				}
			}
		}
		usual, pager := roundValues, new(spill.Pager)
		if size == 3 { // in several rounds
			roundValues = 5000
			pager.Start()
		}
		t.Cleanup(pager.Close)
		var ranks sync.WaitGroup
		for rank, group := range groups {
			ranks.Go(func() {
				workers := parallel.NewPool(1 + rank%2)
				defer workers.Close()
				if err := mergeOverRanks(t.Context(), workers, group, pager, columns[rank]); err != nil {
					t.Error(err)
				}
			})
		}
		ranks.Wait()
		roundValues = usual
		for i := range parts {
			want, renumber := dict.Merge(parts[i])
			for rank := range size {
				got := columns[rank][i]
				same := slices.Equal(got.values.Counts, want.Counts) && slices.Equal(got.renumber[0], renumber[rank])
				for id := 0; same && id < want.Len(); id++ {
					same = bytes.Equal(got.values.At(id), want.At(id))
				}
				if !same {
					t.Errorf("rank %d of %d has another column %d", rank, size, i)
				}
			}
		}
		if received := groups[0].Traffic().Received; size == 12 && received > int64(everything/2) {
			t.Errorf("a rank received %d bytes, and all values together have %d", received, everything)
		}
	}
}

package colstore_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/testenv"
)

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 1))
			sizes := make([]int, 1+rng.IntN(6))
			for i := range sizes {
				sizes[i] = rng.IntN([]int{2, 10, 700}[rng.IntN(3)])
			}
			s := randomSample(seed, []table.Naming{table.ByKey, table.ByKey, table.ByHeader}[seed%3], sizes...)
			set := imported(t, s.batches, 1+rng.IntN(3), []int64{0, 3000, plenty}[rng.IntN(3)])
			s.check(t, set)
			s.check(t, opened(t, written(t, set, 2)))
		})
	}
}

func TestRoundTripOfFullGroupsAndLargeIDs(t *testing.T) {
	s := randomSample(1, table.ByHeader, table.MaxRows, 9000, table.MaxRows-9000, table.MaxRows, 1, table.MaxRows, 5000)
	set := opened(t, written(t, imported(t, s.batches, 1, plenty), 1))
	s.check(t, set)
	if set.Values(set.Column("unique")).Len() <= 1<<16 {
		t.Error("the ids fit in 16 bits")
	}
}

func TestConcatOfStoresAndImports(t *testing.T) {
	s := randomSample(2, table.ByKey, 40, 300, 7, 90, 200)
	set, err := colstore.Concat([]*colstore.Dataset{
		imported(t, s.batches[:1], 1, plenty), opened(t, written(t, imported(t, s.batches[1:3], 2, plenty), 1)),
		imported(t, nil, 1, plenty), imported(t, s.batches[3:], 2, 0),
	})
	testenv.Must(t, err)
	s.check(t, set)
}

func TestConcatRefusesATableThatLacksAColumn(t *testing.T) {
	s := randomSample(3, table.ByHeader, 5, 5)
	lacking := s.batches[1].Columns[0].Name
	s.batches[1].Columns = s.batches[1].Columns[1:]
	sets := []*colstore.Dataset{imported(t, s.batches[:1], 1, plenty), imported(t, s.batches[1:], 1, plenty)}
	_, err := colstore.Concat(sets)
	if err == nil || !strings.Contains(err.Error(), "has no column "+table.Quote(lacking)) {
		t.Errorf("got %v", err)
	}
}

func TestRanksAgreeOnColumnsAndIDs(t *testing.T) {
	s := randomSample(4, table.ByKey, 300, 20, 100)
	sets := []*colstore.Dataset{imported(t, s.batches[:1], 1, plenty),
		imported(t, nil, 1, plenty), imported(t, s.batches[1:], 2, 0)}
	var ranks sync.WaitGroup
	for rank, group := range comm.InMemory(len(sets)) {
		set, workers := sets[rank], newPool(t, 1)
		ranks.Go(func() {
			err := set.Agree(t.Context(), group)
			err = errors.Join(err, set.Load(t.Context(), workers, group, set.Columns()))
			if err != nil {
				t.Error(err)
			}
		})
	}
	ranks.Wait()
	all, before := map[string][]cell{}, 0
	for _, set := range sets {
		s.checkDictionaries(t, set)
		if fmt.Sprint(set.Fields) != fmt.Sprint(sets[0].Fields) {
			t.Errorf("the fields are %v and %v", set.Fields, sets[0].Fields)
		}
		cells, rows := readBack(t, set)
		for name, column := range cells {
			for _, c := range column {
				all[name] = append(all[name], cell{before + c.row, c.text, c.value})
			}
		}
		before += rows
	}
	for name, want := range s.cells {
		if !slices.Equal(all[name], want) {
			t.Errorf("column %s has other cells", name)
		}
	}
}

func TestRepeatedSparseFeaturesAddUp(t *testing.T) {
	b := &table.Batch{Rows: 2, Naming: table.ByKey}
	b.AddColumn(table.Field{Name: "bag", Form: table.Sparse})
	for _, name := range []string{"tea", "milk", "tea", "tea", "jam", "jam", "jam"} {
		b.Columns[0].Cells = append(b.Columns[0].Cells, b.AddText([]byte(name)))
	}
	b.Columns[0].Rows = []uint32{0, 0, 0, 1, 1, 1, 1}
	set := imported(t, []*table.Batch{b}, 1, plenty)
	load(t, set, 0)
	got, _ := readBack(t, set)
	if want := []cell{{0, "tea", 2}, {0, "milk", 1}, {1, "tea", 1}, {1, "jam", 3}}; !slices.Equal(got["bag"], want) {
		t.Errorf("got %v, want %v", got["bag"], want)
	}
}

func TestFillGivesOneIDARow(t *testing.T) {
	c := colstore.Chunk{IDs: []uint32{7, 8, 9}, Rows: []uint32{0, 2, 3}}
	if got, want := c.Fill(5), []uint32{7, 0, 8, 9, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestGroupKnowsTheLineOfEachRow(t *testing.T) {
	s := randomSample(5, table.ByHeader, 4, 3)
	s.batches[1].Origin = table.Origin{Path: "other", Unit: "line", Lines: []int64{2, 5, 6}}
	got, want := imported(t, s.batches, 2, plenty).Groups[0].Origin().Errorf(5, "", "bad").Error(), "other, line 5: bad"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPickGivesTheCellsOfSomeRows(t *testing.T) {
	for seed := range uint64(40) {
		s := randomSample(seed, table.ByKey, 40, 3, 90)
		set := imported(t, s.batches, 2, plenty)
		load(t, set, set.Columns()...)
		rng, picked := rand.New(rand.NewPCG(seed, 2)), []int(nil)
		for row := range set.Groups[0].Rows {
			if rng.IntN(2) == 0 {
				picked = append(picked, row)
			}
		}
		for column, f := range set.Fields {
			var got []cell
			testenv.Must(t, set.Reader(column).Pick(0, picked, new(colstore.Chunk), func(i int, id uint32, value float64) {
				if id != 0 {
					got = append(got, cell{picked[i], string(set.Values(column).At(int(id))), value})
				}
			}))
			want := slices.DeleteFunc(s.cells[f.Name], func(c cell) bool { return !slices.Contains(picked, c.row) })
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d, column %s: got %v, want %v", seed, f.Name, got, want)
			}
		}
	}
}

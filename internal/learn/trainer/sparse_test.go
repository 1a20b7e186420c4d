package trainer_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

// oneHotRows writes the same categories as a table, and as Vowpal Wabbit's lines with a namespace for each and for all.
func oneHotRows(rows int) (csv, apart, together string) {
	rng, sizes := rand.New(rand.NewPCG(1, 1)), []int{2, 3, 5, 40, 700, 3000, 3000, 20_000}
	var texts [3]strings.Builder
	texts[0].WriteString("label,a,b,c,d,e,f,g,h\n")
	for range rows {
		var cells [3]string
		score := rng.IntN(9)
		for column, size := range sizes {
			if cells[0] += ","; rng.IntN(10) == 0 {
				continue
			}
			value := rng.IntN(1 + rng.IntN(1+rng.IntN(size)))
			score += (value+column)%3 - 1
			cells[0] += fmt.Sprint("v", value)
			cells[1] += fmt.Sprintf(" |%c v%d", 'a'+column, value)
			cells[2] += fmt.Sprintf(" %c=v%d", 'a'+column, value)
		}
		for i, between := range []string{"", " |", " |"} {
			fmt.Fprint(&texts[i], min(score/6, 1)&1, between, cells[i], "\n")
		}
	}
	return texts[0].String(), texts[1].String(), texts[2].String()
}

// The rows are enough for bundles to be chosen on a sample, and so to have clashes.
func TestSparseCategoriesReachTheOptimumOfTheirTable(t *testing.T) {
	skipIfShort(t)
	csv, apart, together := oneHotRows(140_000)
	const o = "l1=1 l2=1 tolerance=1e-3"
	table := train(t, 2, fromFiles(writeFile(t, "rows.csv", csv)), o)
	var got *learn.Result
	path := ""
	for _, text := range []string{apart, together} {
		path = writeFile(t, "rows.vw", text)
		got = train(t, 2, fromFiles(path), o)
		wantClose(t, "the objective", got.Model.Training.Objective, table.Model.Training.Objective, 2e-5)
		if got.Passes > 2*table.Passes {
			t.Errorf("%d sweeps, and the table takes %d", got.Passes, table.Passes)
		}
	}
	shared := ingest.Input{Paths: []string{path}, Shared: true}
	wantSameOnRanks(t, []ingest.Input{shared, shared, shared}, o, got)
	wantSameModel(t, "from a store", train(t, 1, fromFiles(importStore(t, fromFiles(path))), o), got)
}

func TestPagingChangesNoModel(t *testing.T) {
	skipIfShort(t)
	var text strings.Builder
	text.WriteString("label,user,site\n")
	for i := range 500_000 {
		user := i * 7 % 350_003
		fmt.Fprintf(&text, "%d,user-number-%d,s%d\n", (user%3+i%5)/4, user, i%5)
	}
	path := writeFile(t, "rows.csv", text.String())
	want := train(t, 2, fromFiles(path), "l2=1,3")
	paged := false
	r := run.Runtime{Threads: 2, Memory: 120 << 20, LimitHeap: func(int64) { paged = true }}
	got, err := tryTrain(t.Context(), r, fromFiles(path), "l2=1,3")
	testenv.Must(t, err)
	if !paged && runtime.GOOS != "windows" {
		t.Error("nothing was paged")
	}
	wantSameModel(t, "in 120 MiB", got, want)
}

package covey_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/bench/clicklog"
	"github.com/covey-ml/covey/internal/testenv"
	"github.com/covey-ml/covey/train"
)

func clickModel(t testing.TB, rows int, o train.Options) *covey.Model {
	var log bytes.Buffer
	must(clicklog.Write(&log, clicklog.TSV(), rows, 1))
	path := filepath.Join(t.TempDir(), "clicks.tsv")
	testenv.Must(t, os.WriteFile(path, log.Bytes(), 0o600))
	return must(train.Files(t.Context(), []string{path}, o)).Model
}

func TestPredictAllocatesOnlyItsResult(t *testing.T) {
	if raceDetector {
		t.Log("under the race detector a sync.Pool drops what it is given")
		return
	}
	clicks := clickModel(t, 500, train.Options{L2: []float64{1}})
	odd := clicklog.Rows(1, 2, true)[0]
	odd["Request ID"], odd["I1"], odd["I2"], odd["C1"], odd["C2"] = "r-1", 2.5, "17", 1005, " a category over eight bytes "
	number := fit(t, []covey.Row{{"y": 1.5, "note": "good tea", "at": monday}, {"y": 2.5, "note": "bad milk", "at": saturday}}, train.Options{Label: "y", Loss: "squared", Text: []string{"note"}})
	for _, c := range []struct {
		m    *covey.Model
		row  covey.Row
		want float64
	}{
		{clicks, clicklog.Rows(1, 2, false)[0], 1},
		{clicks, odd, 1},
		{number, covey.Row{"NOTE": "Good tea", "at": monday}, 0},
	} {
		if got := testing.AllocsPerRun(100, func() { must(c.m.Predict(c.row)) }); got != c.want {
			t.Errorf("%v allocations for %v, want %v", got, c.row, c.want)
		}
	}
}

// BenchmarkPredict scores more rows of the click log than fit in the first two caches.
func BenchmarkPredict(b *testing.B) {
	rows := clicklog.Rows(16384, 2, false)
	for name, o := range map[string]train.Options{"default": {}, "log2": {Bins: "log2", L1: []float64{5}}} {
		b.Run(name, func(b *testing.B) {
			m := clickModel(b, 1_000_000, o)
			must(m.Predict(rows[0])) // builds the tables
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				must(m.Predict(rows[i%len(rows)]))
			}
		})
	}
}

// BenchmarkPredictTrees takes rows of 30 numbers through 500 trees of 31 leaves.
func BenchmarkPredictTrees(b *testing.B) {
	random, rows := rand.New(rand.NewPCG(1, 1)), make([]covey.Row, 16384)
	for i := range rows {
		rows[i] = covey.Row{}
		score := 2 * random.NormFloat64()
		for column := range 30 {
			x := random.NormFloat64()
			rows[i][fmt.Sprint("x", column)], score = x, score+x
		}
		rows[i]["y"] = score > 0
	}
	m := must(train.Rows(b.Context(), slices.Values(rows), train.Options{Label: "y", Model: "trees", Trees: 500, Leaves: 31})).Model
	rows = rows[:1024]
	for i := 0; b.Loop(); i++ {
		must(m.Predict(rows[i%len(rows)]))
	}
}

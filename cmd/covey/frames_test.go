package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/internal/testenv"
)

// columnKind makes a value from a normal number, on which the label depends.
type columnKind struct {
	name  string
	of    arrow.DataType
	value func(z float64) any
}

func columnKinds(t *testing.T) (single, lists []columnKind) {
	newYork, err := time.LoadLocation("America/New_York")
	testenv.Must(t, err)
	float, double := arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64
	integer, text := arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	// The hour follows z, and the day and the fraction of a second are scattered.
	instant := func(z float64, unit time.Duration) time.Time {
		return time.Date(2024, 1, int(math.Float64bits(z)%400), 12, 0, 0, 0, time.UTC).
			Add(time.Duration(z * 4 * float64(time.Hour))).Truncate(unit)
	}
	word := func(z float64) string { return []string{"tea", "Port Alder", "é", "007", "a,\"b\""}[int(z+100)%5] }
	single = []columnKind{
		{"float", double, func(z float64) any { return z }},
		{"tiny", double, func(z float64) any { return z * 1e-12 }},
		{"huge", double, func(z float64) any { return math.Exp(20 + 8*z) }},
		{"price", double, func(z float64) any { return math.Round(z*300) / 100 }},
		{"whole", double, func(z float64) any { return math.Round(z * 2) }},
		{"narrow", double, func(z float64) any { return 48.85 + z/1e4 }},
		{"infinite", double, func(z float64) any {
			if math.Abs(z) > 2 {
				return math.Inf(int(z))
			}
			return z + 0*math.Sqrt(z+1.5) // NaN below −1.5
		}},
		{"float32", float, func(z float64) any { return float32(z) }},
		{"tenths32", float, func(z float64) any { return float32(math.Round(z*10) / 10) }},
		{"count", integer, func(z float64) any { return int64(z * 3) }},
		{"amount", integer, func(z float64) any { return int64(z * 1e9) }},
		{"id", integer, func(z float64) any { return 1<<60 + int64(z*3) }},
		{"flag", arrow.FixedWidthTypes.Boolean, func(z float64) any { return z > 0 }},
		{"word", text, func(z float64) any { return word(z) }},
		{"category", &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text},
			func(z float64) any { return word(z) }},
		{"day", arrow.FixedWidthTypes.Date32, func(z float64) any { return day{instant(z, 24*time.Hour)} }},
		{"wall", &arrow.TimestampType{Unit: arrow.Microsecond},
			func(z float64) any { return wallTime{instant(z, time.Microsecond)} }},
		{"midnight", &arrow.TimestampType{Unit: arrow.Nanosecond},
			func(z float64) any { return wallTime{instant(z, 24*time.Hour)} }},
		{"hour", &arrow.TimestampType{Unit: arrow.Millisecond},
			func(z float64) any { return wallTime{instant(z, time.Hour)} }},
		{"utc", &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "UTC"},
			func(z float64) any { return instant(z, time.Millisecond) }},
		{"zoned", &arrow.TimestampType{Unit: arrow.Nanosecond, TimeZone: "America/New_York"},
			func(z float64) any { return instant(z, time.Second).In(newYork) }},
		{"wait", arrow.FixedWidthTypes.Duration_us,
			func(z float64) any { return time.Duration(z*1e5) * time.Millisecond }},
	}
	return single, []columnKind{
		{"tags", arrow.ListOf(text), func(z float64) any { return []string{word(z), word(3 * z)}[:1+int(z*z)%2] }},
		{"codes", arrow.ListOf(integer), func(z float64) any { return []int64{int64(z * 9), 100 + int64(z)} }},
		{"vector", arrow.ListOf(double), func(z float64) any { return []float64{z, 0, math.Sin(9 * z)} }},
		{"vector32", arrow.ListOf(float), func(z float64) any { return []float32{float32(z), float32(z * z)} }},
		{"counts", arrow.ListOf(double), func(z float64) any { return []float64{math.Round(z * 3), 7} }},
	}
}

// randomFrame has columns of some kinds, and last the label y, which is a class or a float.
func randomFrame(random *rand.Rand, kinds []columnKind, label arrow.DataType) frame {
	var fields []arrow.Field
	missing := make([]float64, len(kinds))
	for i, k := range kinds {
		fields = append(fields, arrow.Field{Name: fmt.Sprintf("c%d_%s", i, k.name), Type: k.of, Nullable: true})
		missing[i] = []float64{0, 0.05, 0.4}[random.IntN(3)]
	}
	f := frame{schema: arrow.NewSchema(append(fields, arrow.Field{Name: "y", Type: label}), nil)}
	for range 60 + random.IntN(600) {
		row, sum := make([]any, len(kinds)), random.NormFloat64()
		for i, k := range kinds {
			if z := random.NormFloat64(); random.Float64() >= missing[i] {
				row[i], sum = k.value(z), sum+z
			}
		}
		y := map[arrow.Type]any{arrow.BOOL: sum > 0, arrow.INT64: int64(max(-1, min(sum, 1))), arrow.FLOAT64: sum,
			arrow.FLOAT32: float32(sum)}[label.ID()]
		f.rows = append(f.rows, append(row, y))
	}
	return f
}

func TestAFrameIsTheSameInEveryFormat(t *testing.T) {
	t.Parallel()
	single, lists := columnKinds(t)
	labels := []arrow.DataType{arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Float64, arrow.PrimitiveTypes.Int64,
		arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Float32}
	options := []string{"", "--timezone Asia/Kolkata", "--bins none", "", "--bins log2", "", ""}
	seeds := 9
	if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 15))
			var kinds []columnKind
			for i := range 4 { // so that each kind has its turn
				kinds = append(kinds, single[(4*seed+i)%len(single)])
			}
			kinds = append(kinds, single[random.IntN(len(single))])
			hasList := seed%3 == 2 // which CSV cannot hold
			if hasList {
				kinds = append(kinds, lists[seed/3*2%len(lists)], lists[(seed/3*2+1)%len(lists)])
			}
			f := randomFrame(random, kinds, labels[seed%len(labels)])
			files := map[string]string{
				"d.jsonl": strings.Join(f.objects(), "\n"), "d.parquet": f.parquet(t, 10+random.Int64N(900)),
			}
			files["d.feather"], files["d.arrows"] = f.arrow(t, 10+random.Int64N(900))
			if !hasList {
				files["d.csv"] = f.csv(t)
			}
			compareFormats(t, f, files, "--label y --l2 1 "+options[seed%len(options)])
		})
	}
}

// compareFormats trains on each file, and scores each with the model of the one before.
func compareFormats(t *testing.T, f frame, files map[string]string, options string) {
	folder, names := newFolder(t, files), slices.Sorted(maps.Keys(files))
	var weights, scores, metrics string
	for i, name := range names {
		outputOf(t, coveyIn(t, folder, "train "+name+" -o m.covey "+options))
		next := names[(i+1)%len(names)]
		exported := string(outputOf(t, coveyIn(t, folder, "export m.covey")))
		// A class is spelled as it was in training: True or true.
		predicted := strings.ToLower(string(outputOf(t, coveyIn(t, folder, "predict m.covey "+next))))
		measured := strings.ToLower(string(outputOf(t, coveyIn(t, folder, "eval m.covey "+next))))
		weights, scores, metrics = cmp.Or(weights, exported), cmp.Or(scores, predicted), cmp.Or(metrics, measured)
		sameLines(t, "the weights from "+name+" and "+names[0], exported, weights)
		sameLines(t, "the scores of "+next+" and "+names[1], predicted, scores)
		sameLines(t, "the metrics of "+next+" and "+names[1], measured, metrics)
	}
	want, err := csv.NewReader(strings.NewReader(scores)).ReadAll()
	testenv.Must(t, err)
	m, err := covey.Load(filepath.Join(folder, "m.covey"))
	testenv.Must(t, err)
	s := startServer(t, folder, "m.covey")
	var served struct{ Predictions []servedPrediction }
	decodeNumbers(t, s.ask("POST "+strings.TrimPrefix(s.URL, "http://"+s.Address), "",
		`{"instances": [`+strings.Join(f.objects(), ",")+"]}", http.StatusOK), &served)
	for i := range f.rows {
		own, err := m.Predict(f.goRow(i))
		testenv.Must(t, err)
		// The last number on a line of predict is the value, or the last class's probability.
		inGo, overHTTP := own.Value, fmt.Sprint(served.Predictions[i].Prediction)
		if classes := m.Classes(); len(classes) > 0 {
			last := len(classes) - 1
			inGo = own.Probabilities[last]
			overHTTP = string(cmp.Or(served.Predictions[i].Probabilities[classes[last]], served.Predictions[i].Probability))
		}
		printed := want[i+1][len(want[i+1])-1]
		if x, _ := strconv.ParseFloat(printed, 64); x != inGo || overHTTP != printed {
			t.Fatalf("%v: predict gives %s, serve %s, and Go %v", f.rows[i], printed, overHTTP, inGo)
		}
	}
}

func sameLines(t *testing.T, what, got, want string) {
	t.Helper()
	a, b := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			t.Fatalf("%s differ on line %d:\n%s\n%s", what, i+1, a[i], b[i])
		}
	}
	if len(a) != len(b) || len(a) < 4 {
		t.Fatalf("%s have %d and %d lines", what, len(a), len(b))
	}
}

// A model of format version 1 counts a duration's own unit, and later ones count seconds.
func TestDurationsUnderBothFormatVersions(t *testing.T) {
	const released = "testdata/released/1/"
	var fields []arrow.Field // in the order of their names, as Parquet's writer needs them
	for _, name := range []string{"age", "bought", "day", "note", "size", "spend", "town"} {
		fields = append(fields, arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true})
	}
	fields = append(fields, arrow.Field{Name: "visits", Type: arrow.FixedWidthTypes.Duration_ms, Nullable: true})
	row := []any{"51", "yes", "2024-03-08 02:00", "late", "large", "13.02", "Yew", 7 * time.Millisecond}
	f := frame{schema: arrow.NewSchema(fields, nil), rows: [][]any{row}}
	files := map[string]string{
		"old.covey": readFile(t, released, "models/logistic.covey"), "table.csv": readFile(t, released, "data/table.csv"),
		"ticks.csv": strings.Replace(f.csv(t), "0.007", "7", 1), "d.parquet": f.parquet(t, 1),
	}
	files["d.feather"], _ = f.arrow(t, 1)
	folder := newFolder(t, files)
	outputOf(t, coveyIn(t, folder, "train table.csv --label bought --columns visits,age --l2 1 -o new.covey"))
	outputOf(t, coveyIn(t, folder, "compare old.covey new.covey table.csv"))
	want := string(outputOf(t, coveyIn(t, folder, "predict old.covey ticks.csv")))
	for _, name := range []string{"d.feather", "d.parquet"} {
		if got := string(outputOf(t, coveyIn(t, folder, "predict old.covey "+name))); got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
		compare := coveyIn(t, folder, "compare old.covey new.covey "+name)
		if err := compare.Run(); err == nil || !strings.Contains(fmt.Sprint(compare.Stderr), "has durations") {
			t.Errorf("compare of %s: %v: %s", name, err, compare.Stderr)
		}
	}
}

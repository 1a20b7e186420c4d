package covey_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/bench/clicklog"
	"github.com/covey-ml/covey/train"
)

// shopRows have a column of each kind.
func shopRows() (rows []covey.Row) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(prefix string, values int) string { return fmt.Sprint(prefix, random.IntN(values)) }
	for range 300 {
		rows = append(rows, covey.Row{
			"label": random.IntN(2) == 0, "grade": pick("g", 3), "price": random.Float64(),
			"user": pick("u", 9), "item": pick("i", 9), "age": random.IntN(60), "place": covey.Row{"town": pick("t", 4)},
			"note": pick("w", 9) + " " + pick("w", 9), "tags": []string{pick("t", 5), pick("t", 5)},
			"at":     monday.Add(time.Duration(random.IntN(500)) * time.Hour),
			"counts": map[string]float64{pick("c", 4): 2, pick("d", 4): random.Float64()},
		})
	}
	return rows
}

func TestCandidatesScoreAsWholeRowsDo(t *testing.T) {
	rows, never := shopRows(), new(0)
	columns := []string{"user", "item", "age", "place.town", "note", "tags", "at", "counts"}
	for _, o := range []train.Options{
		{L2: []float64{1}},
		{L2: []float64{1}, Cross: []string{"user:item", "age:place.town"}, Label: "grade"},
		{Model: "fm", Epochs: 3, Patience: never, Rate: 1},
		{Model: "fm", Epochs: 3, Patience: never, Rate: 1, Label: "grade", Cross: []string{"user:item"}},
		{Model: "fm", Epochs: 3, Patience: never, Label: "price", Layers: "4,relu"},
		{Model: "mlp", Epochs: 3},
	} {
		o.Columns, o.Text = columns, []string{"note"}
		m := must(train.Rows(t.Context(), slices.Values(rows), o)).Model
		random := rand.New(rand.NewPCG(3, 4))
		for _, shared := range rows[:30] {
			context, candidates := covey.Row{}, []covey.Row{{}, {}, {}}
			for _, name := range slices.Sorted(maps.Keys(shared)) {
				inContext := random.IntN(2) == 0
				if inContext {
					context[name] = shared[name]
				}
				for i := 0; i < len(candidates) && (!inContext || name == "counts"); i++ {
					candidates[i][name] = rows[random.IntN(len(rows))][name]
				}
			}
			for i, got := range must(m.PredictCandidates(context, candidates)) {
				want := must(m.Predict(joined(context, candidates[i])))
				if math.Abs(got.Probability-want.Probability)+math.Abs(got.Value-want.Value) > 1e-4 ||
					len(got.Probabilities) != len(want.Probabilities) {
					t.Fatalf("%+v: %v with %v gives %v, want %v", o, context, candidates[i], got, want)
				}
			}
		}
	}
}

func TestPlainCandidatesScoreAsWholeRowsDo(t *testing.T) {
	rows := shopRows()
	for _, row := range rows { // so that a wrong feature shows
		row["price"] = float64(row["age"].(int) + 9*int(row["item"].(string)[1]))
	}
	context := covey.Row{"user": "u1", "tags": []string{"t1"}}
	candidates := []covey.Row{
		{"item": "i1", "age": 3}, {"item": "i2", "age": 40.5}, {"item": "new", "age": nil}, {"age": "17"},
		{"item": "i3", "place.town": "t1"}, {"ITEM": "i4", "age": 8},
	}
	for _, model := range []string{"linear", "fm", "trees"} {
		o := train.Options{Model: model, Label: "price", Columns: []string{"user", "item", "age", "tags", "place.town"}}
		m := must(train.Rows(t.Context(), slices.Values(rows), o)).Model
		for i, got := range must(m.PredictCandidates(context, candidates)) {
			if want := must(m.Predict(joined(context, candidates[i]))); math.Abs(got.Value-want.Value) > 1e-3 {
				t.Errorf("%s: %v gives %v, want %v", model, candidates[i], got.Value, want.Value)
			}
		}
		if _, err := m.PredictCandidates(context, append(candidates[:1:1], covey.Row{"age": "old"})); err == nil {
			t.Errorf("%s: a word was taken as a number", model)
		}
	}
}

// joined returns the whole row. Only the counts may be in both parts.
func joined(context, candidate covey.Row) covey.Row {
	whole := maps.Clone(context)
	maps.Copy(whole, candidate)
	if shared, ok := context["counts"].(map[string]float64); ok {
		counts := maps.Clone(candidate["counts"].(map[string]float64))
		for name, value := range shared {
			counts[name] += value
		}
		whole["counts"] = counts
	}
	return whole
}

func TestUnfitCandidatesAreErrors(t *testing.T) {
	o := train.Options{Columns: []string{"user", "item", "age", "place.town"}, Cross: []string{"user:item"}}
	m := fit(t, shopRows(), o)
	for _, c := range []struct {
		context, candidate covey.Row
		want               string
	}{
		{covey.Row{"age": "old"}, covey.Row{"item": "i1"}, `context: column "age"`},
		{covey.Row{"user": "u1"}, covey.Row{"age": "old"}, `candidate 0: column "age"`},
		{covey.Row{"age": 3}, covey.Row{"Age": 4}, "the context has it too"},
		{covey.Row{"user": "u1"}, covey.Row{"user": nil}, "the context has it too"},
		{covey.Row{"place.twon": "t1"}, covey.Row{"item": "i1"}, "place.town"},
		{covey.Row{"x": 1}, covey.Row{"z": 1}, "candidate 0: "},
	} {
		if _, err := m.PredictCandidates(c.context, []covey.Row{c.candidate}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v with %v: %v, want %s", c.context, c.candidate, err, c.want)
		}
	}
	for _, pair := range [][2]covey.Row{{{"place.twon": "x"}, {"place.town": "t1"}}, {{"place.town": "t1"}, {"place.twon": "x"}}} {
		if _, err := m.PredictCandidates(pair[0], pair[1:]); err != nil {
			t.Errorf("%v: %v", pair, err)
		}
	}
}

func TestCandidatesWithUnknownValuesScoreAsWholeRows(t *testing.T) {
	o := train.Options{Model: "fm", Columns: []string{"user", "item", "age"}}
	m := must(train.Rows(t.Context(), slices.Values(shopRows()), o)).Model
	context, candidates := covey.Row{"user": "u1"}, make([]covey.Row, 1001)
	for i := range candidates {
		candidates[i] = covey.Row{"item": fmt.Sprint("i", i%13), "age": i % 70}
	}
	for i, got := range must(m.PredictCandidates(context, candidates)) {
		if want := must(m.Predict(joined(context, candidates[i]))); math.Abs(got.Probability-want.Probability) > 1e-5 {
			t.Fatalf("candidate %d has %v, want %v", i, got, want)
		}
	}
	candidates[500]["age"], candidates[900]["age"] = "old", "young"
	if _, err := m.PredictCandidates(context, candidates); err == nil || !strings.Contains(err.Error(), "candidate 500:") {
		t.Errorf("got %v, want the first fault", err)
	}
}

// BenchmarkCandidates scores 1,000 ads, for a context of the other 31 columns.
func BenchmarkCandidates(b *testing.B) {
	var rows []covey.Row
	for _, row := range clicklog.Rows(20_000, 1, true) {
		rows = append(rows, row)
	}
	m := must(train.Rows(b.Context(), slices.Values(rows), train.Options{Model: "fm", Epochs: 1, Patience: new(0)})).Model
	context, ads := clicklog.Candidates(1000, 2)
	var whole, ids []covey.Row
	for _, ad := range ads {
		whole, ids = append(whole, ad), append(ids, covey.Row{"C24": ad["C24"]})
	}
	for name, candidates := range map[string][]covey.Row{"eight columns": whole, "an id": ids} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(m.PredictCandidates(context, candidates))
			}
		})
	}
}

package trainer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

func scoreOf(t *testing.T, m *model.Model, r row) float64 {
	t.Helper()
	scores, err := m.NewScorer().Values(r)
	testenv.Must(t, err)
	m.Loss.Predict(scores)
	return scores[0]
}

func drawRows(n int, draw func(i int, rng *rand.Rand) row) ingest.Input {
	rng, rows := rand.New(rand.NewPCG(5, 5)), make([]row, n)
	for i := range rows {
		rows[i] = draw(i, rng)
	}
	return fromRows(rows)
}

func TestNewIDsInheritNothing(t *testing.T) {
	for _, name := range []string{"ad", "ad_id"} {
		m := train(t, 1, drawRows(8000, func(_ int, rng *rand.Rand) row {
			ad := rng.IntN(80)
			return row{name: 1000 + 2*ad, "label": rng.IntN(100) < map[bool]int{true: 50, false: 4}[ad%13 == 1]}
		}), "").Model
		for _, ad := range []int{1029, 1157, 5000} { // beside or above the best ads
			if p := scoreOf(t, m, row{name: ad}); p > 0.1 {
				t.Errorf("the new %s %d scores %v", name, ad, p)
			}
		}
	}
}

func TestTailsHaveFinerBins(t *testing.T) {
	m := train(t, 1, drawRows(30_000, func(_ int, rng *rand.Rand) row {
		x := rng.NormFloat64()
		return row{"amount": 40 * math.Exp(x), "label": rng.IntN(100) < map[bool]int{true: 60, false: 1}[math.Abs(x) > 2.9]}
	}), "").Model
	for x, high := range map[float64]bool{-5: true, -2.3: false, 2.3: false, 5: true} {
		if p := scoreOf(t, m, row{"amount": 40 * math.Exp(x)}); p > 0.3 != high || !high && p > 0.05 {
			t.Errorf("%v deviations out the score is %v", x, p)
		}
	}
}

func TestLinesEndUnlessTheyAreExact(t *testing.T) {
	for _, o := range []flags{"", "model=mlp layers=16,relu rate=0.01"} {
		m := train(t, 1, drawRows(1000, func(_ int, rng *rand.Rand) row {
			north, size := rng.Float64(), rng.Float64()
			return row{"latitude": 42 + north/10, "size": size, "label": 200 + 20*north + 100*size + 20*rng.NormFloat64()}
		}), o).Model
		if price := scoreOf(t, m, row{"latitude": 0, "size": 0.5}); price < 150 || price > 300 {
			t.Errorf("%s: at latitude 0 the price is %v", o, price)
		}
	}
	m := train(t, 1, drawRows(1000, func(_ int, rng *rand.Rand) row {
		x, z := rng.Float64(), rng.Float64()
		return row{"x": x, "z": z, "label": 3*x - 2*z + rng.NormFloat64()/100}
	}), "").Model
	wantClose(t, "a straight line at 50 times its range", scoreOf(t, m, row{"x": 50, "z": 0}), 150, 0.05)
}

func TestNothingOfOneRowIsStored(t *testing.T) {
	rows := func() ingest.Input {
		return drawRows(300, func(i int, rng *rand.Rand) row {
			r := row{
				"row": i * 7 % 300, "email": fmt.Sprint("secret", i, "@example.org"), "town": fmt.Sprint("t", i%7), "ad_id": i % 40,
				"note": "five words are in here", "bag": map[string]float64{"a": 1}, "w": 1 + rng.IntN(9), "label": rng.IntN(2),
			}
			if i%50 == 0 {
				secret := fmt.Sprint("secret", i)
				r["town"], r["note"], r["bag"], r["ad_id"] = secret, "a "+secret, map[string]float64{secret: 1}, 777_000+i
			}
			return r
		})
	}
	secrets := func(o flags) (found []string) {
		pipeline := train(t, 1, rows(), o).Model.Pipeline
		for _, term := range pipeline.Terms {
			for j := range term.Keys.Len() {
				if name := pipeline.Name(term, j); strings.Contains(name, "secret") || strings.Contains(name, "777") || strings.HasPrefix(name, "row") {
					found = append(found, name)
				}
			}
		}
		return found
	}
	for _, o := range []flags{
		"l2=1 ignore=w cross=town:note", "l2=1 weight=w", "model=mlp epochs=1", "model=fm epochs=1",
		"model=trees trees=30 columns=town,ad_id categorical=ad_id cross=town:ad_id",
		"model=trees trees=30 columns=town,ad_id categorical=ad_id weight=w", "model=auto trees=30 l2=1 categorical=ad_id",
	} {
		if found := secrets(o); found != nil {
			t.Errorf("%s: %q", o, found)
		}
	}
	for _, o := range []flags{"l2=1", "model=trees trees=30 columns=town"} {
		if found := secrets(o + " min-count=1"); !slices.Contains(found, "town=secret50") {
			t.Errorf("%s with --min-count 1: %q", o, found)
		}
	}
}

func TestLeakWarningRestsOnOtherRows(t *testing.T) {
	for leaks, code := range map[bool]func(i, label int) int{
		false: func(i, _ int) int { return i }, true: func(i, label int) int { return label*5 + i%5 },
	} {
		runtime, messages := run.Listen(run.Runtime{Threads: 1})
		_, err := tryTrain(t.Context(), runtime, drawRows(400, func(i int, rng *rand.Rand) row {
			label := rng.IntN(2)
			return row{"code": fmt.Sprint("c", code(i, label)), "x": rng.IntN(3), "label": label, "w": 50}
		}), "l2=0.001 min-count=1 categorical=code")
		testenv.Must(t, err)
		if warnings := fmt.Sprint(messages().Warnings); strings.Contains(warnings, "gives away") != leaks {
			t.Errorf("where the leak is %v, the warnings are %s", leaks, warnings)
		}
	}
}

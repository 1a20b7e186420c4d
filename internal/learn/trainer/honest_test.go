package trainer_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

// A world draws the rows to train on, and then those that the model meets in use.
type world func(rng *rand.Rand, n int) (past, fresh []row)

func coin(rng *rand.Rand, logOdds float64) bool { return rng.Float64() < 1/(1+math.Exp(-logOdds)) }

func independentRows(rng *rand.Rand, n int) []row {
	rows := make([]row, n)
	for i := range rows {
		x, z, shop := rng.NormFloat64(), rng.NormFloat64(), rng.IntN(30)
		rows[i] = row{"x": x, "z": z, "shop": fmt.Sprint("s", shop), "y": coin(rng, x+float64(shop%3)/2-1)}
	}
	return rows
}

// driftingRows come from campaigns, each of which runs for a while and has its own rate.
func driftingRows(rng *rand.Rand, n int, stamp func(r row, i int)) (past, fresh []row) {
	rows, effects := independentRows(rng, n+n/4), map[int]float64{}
	for i, r := range rows {
		campaign := i*400/n + rng.IntN(8)
		if _, known := effects[campaign]; !known {
			effects[campaign] = 1.5 * rng.NormFloat64()
		}
		r["campaign"], r["y"] = fmt.Sprint("c", campaign), coin(rng, r["x"].(float64)+effects[campaign])
		stamp(r, i)
	}
	return rows[:n], rows[n:]
}

// customerRows has several rows for each customer, who is known only by measurements unless id is set.
func customerRows(rng *rand.Rand, n int, id bool) (rows []row) {
	for len(rows) < n {
		name, balance, height, own := fmt.Sprint("c", rng.Uint32()), rng.NormFloat64(), rng.NormFloat64(), 3*rng.NormFloat64()
		for range 10 + rng.IntN(10) {
			x := rng.NormFloat64()
			r := row{"balance": balance, "height": height, "x": x, "y": coin(rng, x+balance+own)}
			if id {
				r = row{"customer": name, "x": x, "y": r["y"]}
			}
			rows = append(rows, r)
		}
	}
	return rows
}

func shuffled(rng *rand.Rand, rows []row) []row {
	rng.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return rows
}

// worlds has with each the number of rows that count as one in the sampling error.
var worlds = map[string]struct {
	draw    world
	related float64
}{
	"independent": {func(rng *rand.Rand, n int) ([]row, []row) { return independentRows(rng, n), independentRows(rng, n) }, 1},
	"sorted by label": {func(rng *rand.Rand, n int) ([]row, []row) {
		rows := independentRows(rng, n)
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(fmt.Sprint(a["y"]), fmt.Sprint(b["y"])) })
		for i, r := range rows {
			r["id"] = i
		}
		return rows, independentRows(rng, n)
	}, 1},
	"duplicated": {func(rng *rand.Rand, n int) ([]row, []row) {
		draw := func(n int) []row {
			rows := independentRows(rng, n)
			for _, r := range rows {
				r["device"] = fmt.Sprint("d", rng.IntN(2*n))
			}
			return rows
		}
		return shuffled(rng, slices.Repeat(draw(n/3), 3)), draw(n)
	}, 3},
	"drifting, with a date": {func(rng *rand.Rand, n int) ([]row, []row) {
		return driftingRows(rng, n, func(r row, i int) { r["at"] = time.Unix(1_700_000_000+int64(i)*50_021, 0).UTC() })
	}, 4},
	"drifting, with a counter": {func(rng *rand.Rand, n int) ([]row, []row) {
		return driftingRows(rng, n, func(r row, i int) { r["row"] = i })
	}, 4},
	"drifting, with neither": {func(rng *rand.Rand, n int) ([]row, []row) {
		return driftingRows(rng, n, func(row, int) {})
	}, 4},
	"grouped": {func(rng *rand.Rand, n int) ([]row, []row) {
		return shuffled(rng, customerRows(rng, n, false)), customerRows(rng, n, false)
	}, 8},
	"grouped by an id": {func(rng *rand.Rand, n int) ([]row, []row) {
		return shuffled(rng, customerRows(rng, n, true)), customerRows(rng, n, true)
	}, 8},
}

// logLoss returns the mean and the standard deviation over some rows.
func logLoss(t *testing.T, m *model.Model, rows []row) (mean, deviation float64) {
	scorer, squares := m.NewScorer(), 0.0
	for _, r := range rows {
		p, err := scorer.Values(r)
		testenv.Must(t, err)
		m.Loss.Predict(p)
		loss := -math.Log(map[any]float64{true: p[0], false: 1 - p[0]}[r["y"]])
		mean += loss / float64(len(rows))
		squares += loss * loss / float64(len(rows))
	}
	return mean, math.Sqrt(squares - mean*mean)
}

func TestPrintedLossIsThatOfFreshRows(t *testing.T) {
	skipIfShort(t)
	for name, w := range worlds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed, o := range []flags{"", "", "", "model=mlp layers=16,relu"} {
				past, fresh := w.draw(rand.New(rand.NewPCG(uint64(seed), 7)), []int{3000, 8000, 8000, 8000}[seed])
				trained := train(t, 1, fromRows(past), "label=y "+o)
				printed := trained.Validation
				if _, byID := past[0]["customer"]; byID != (trained.Unseen != nil) {
					t.Fatalf("seed %d: the score on new entities is %+v", seed, trained.Unseen)
				} else if byID {
					printed = trained.Unseen.Validation
				}
				actual, deviation := logLoss(t, trained.Model, fresh)
				standardError := deviation * math.Sqrt(w.related*(1/float64(printed.Rows)+1/float64(len(fresh))))
				if math.Abs(*printed.LogLoss-actual) > 3*standardError {
					t.Errorf("seed %d: %+v prints %.4f, and fresh rows give %.4f ± %.4f", seed, trained.Holdout, *printed.LogLoss, actual, standardError)
				}
			}
		})
	}
}

// This shows that the worlds can tell a hold-out that flatters.
func TestRandomRowsFlatterOnDriftingData(t *testing.T) {
	past, fresh := worlds["drifting, with neither"].draw(rand.New(rand.NewPCG(1, 7)), 8000)
	trained := train(t, 1, fromRows(past), "label=y holdout=random")
	if actual, _ := logLoss(t, trained.Model, fresh); *trained.Validation.LogLoss > actual-0.08 {
		t.Errorf("it prints %v, and fresh rows give %v", *trained.Validation.LogLoss, actual)
	}
}

func TestHoldoutIsTheSameOnRanks(t *testing.T) {
	skipIfShort(t)
	for name, o := range map[string]flags{
		"drifting, with a date": "half-life=300d", "duplicated": "", "grouped": "", "grouped by an id": "",
	} {
		past, _ := worlds[name].draw(rand.New(rand.NewPCG(1, 7)), 3000)
		want := train(t, 2, fromRows(past), "label=y "+o)
		wantSameOnRanks(t, []ingest.Input{fromRows(past[:700]), fromRows(nil), fromRows(past[700:])}, "label=y "+o, want)
	}
}

func TestNetIsRefittedOnTheLatestRows(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	rows := independentRows(rng, 3000)
	for i, r := range rows {
		r["n"] = i
		if i > 2750 && i%2 == 0 {
			r["shop"], r["y"] = "new", true
		}
	}
	const o = "label=y model=mlp layers=16,relu rate=0.01"
	results, errs := trainOnRanks(t, []ingest.Input{fromRows(rows[:1000]), fromRows(rows[1000:])}, o)
	testenv.Must(t, errors.Join(errs...))
	wantSameModel(t, "the other rank", results[1], results[0])
	for _, trained := range []*learn.Result{results[0], train(t, 1, fromRows(rows), o)} {
		loss, _ := logLoss(t, trained.Model, []row{{"x": 0, "z": 0, "shop": "new", "y": true}})
		if loss > 0.3 || trained.Model.Training.Rows != 3000 || trained.Validation.Rows != 300 {
			t.Errorf("the loss for the new shop is %v, after training on %d rows", loss, trained.Model.Training.Rows)
		}
	}
}

func TestHalfLifeFollowsAChange(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	rows := independentRows(rng, 5000)
	for i, r := range rows {
		r["day"], r["y"] = i/10, coin(rng, 2*r["x"].(float64)*math.Copysign(1, float64(i-2000)))
	}
	for _, o := range []flags{"label=y", "label=y l2=10", "label=y model=mlp layers=16,relu rate=0.01"} {
		plain, _ := logLoss(t, train(t, 1, fromRows(rows[:4000]), o+" ignore=day").Model, rows[4000:])
		recent, _ := logLoss(t, train(t, 1, fromRows(rows[:4000]), o+" ignore=day time=day half-life=40").Model, rows[4000:])
		if recent > 0.55 || plain < 0.65 {
			t.Errorf("%s: the loss is %v, and %v with a half-life", o, plain, recent)
		}
	}
}

func TestSearchOnASampleIsNearlyAsGoodAndTheSameOnRanks(t *testing.T) {
	skipIfShort(t)
	rng := rand.New(rand.NewPCG(1, 1))
	effects := make([]float64, 40_000)
	for i := range effects {
		effects[i] = rng.NormFloat64() / 2
	}
	var paths []string
	for _, rows := range []int{100_000, 360_000} {
		text := []byte("label,user,town\n")
		for range rows {
			user, town := rng.IntN(1+rng.IntN(len(effects))), rng.IntN(9)
			text = fmt.Appendf(text, "%t,u%d,t%d\n", coin(rng, effects[user]+float64(town)/9), user, town)
		}
		paths = append(paths, writeFile(t, "rows.csv", string(text)))
	}
	chosen := train(t, 2, fromFiles(paths...), "")
	wantSameOnRanks(t, []ingest.Input{fromFiles(paths[0]), fromFiles(paths[1])}, "", chosen)
	if len(chosen.Members) != 1 || chosen.Validation.Rows < 90_000 {
		t.Fatalf("%d models were validated, on %d rows", len(chosen.Members), chosen.Validation.Rows)
	}
	// The effects' variance of 1/4 makes 4 the best penalty.
	ideal := train(t, 2, fromFiles(paths...), "l2=4 holdout=random")
	wantClose(t, "the validation loss", *chosen.Validation.LogLoss, *ideal.Validation.LogLoss, 0.001)
}

func TestEveryKindOfModelIsScoredOnNewEntities(t *testing.T) {
	skipIfShort(t)
	draw := func(seed uint64) []row {
		rng := rand.New(rand.NewPCG(seed, 7))
		rows := customerRows(rng, 6000, true)
		for _, r := range rows { // which tell who it is, and nothing else
			hash := xxhash.Sum64String(r["customer"].(string))
			r["street"], r["job"] = fmt.Sprint("s", hash%90), fmt.Sprint("j", hash>>20%90)
		}
		return shuffled(rng, rows)
	}
	past, fresh := draw(1), draw(2)
	for _, o := range []flags{"model=trees leaves=6", "model=auto leaves=6 l2=1", "model=mlp layers=32,relu rate=0.01"} {
		trained := train(t, 1, fromRows(past), "label=y "+o)
		if trained.Unseen == nil {
			t.Errorf("%s: there is no score on new entities", o)
			continue
		}
		printed := trained.Unseen.Validation
		actual, deviation := logLoss(t, trained.Model, fresh)
		standardError := deviation * math.Sqrt(8*(1/float64(printed.Rows)+1/float64(len(fresh))))
		if math.Abs(*printed.LogLoss-actual) > 2*standardError {
			t.Errorf("%s: it prints %.4f, and fresh rows give %.4f ± %.4f", o, *printed.LogLoss, actual, standardError)
		}
		if o == "model=trees leaves=6" {
			wantSameOnRanks(t, []ingest.Input{fromRows(past[:700]), fromRows(past[700:])}, "label=y "+o, trained)
		}
	}
}

func TestTextsStreamsAndMeshesAreScoredOnNewEntities(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 7))
	text := "label,author,note\n"
	for range 3000 {
		author := rng.IntN(150)
		text += fmt.Sprintf("%t,a%d,this is a remark on topic%d and on matter%d\n", coin(rng, float64(author%2*4-2)), author, rng.IntN(99), rng.IntN(99))
	}
	for name, got := range map[string]*learn.Result{
		"texts": train(t, 2, filesOf(t, text)[0], "chars=none"), "a mesh": trainMesh(t, filesOf(t, text, text), "epochs=4 batch=256 ignore=note")[0].Result,
		"a stream": train(t, 1, filesOf(t, text)[0], "solver=online ignore=note"),
	} {
		if got.Unseen == nil || *got.Validation.AUC < 0.8 || math.Abs(*got.Unseen.Validation.AUC-0.5) > 0.1 {
			t.Errorf("%s: the AUC is %.3f, and new authors, of whom nothing can be known, have %+v", name, *got.Validation.AUC, got.Unseen)
		}
	}
}

func TestAMeshWarnsOfAColumnThatGivesAwayTheLabel(t *testing.T) {
	text := "label,code,ward\n"
	for i := range 400 {
		text += fmt.Sprintf("%t,c%[1]t,w%d\n", i*i/3%2 == 0, i%7)
	}
	if got := trainMesh(t, filesOf(t, text, text), "epochs=5 batch=128")[1].warnings; !strings.Contains(got, `"code" alone all but gives away`) {
		t.Errorf("the warnings are %q", got)
	}
}

func TestTreesAndNetsWarnOfAColumnThatGivesAwayTheLabel(t *testing.T) {
	type cell func(i int, y bool, rng *rand.Rand) any
	ifPositive := func(y bool, value, otherwise any) any { return map[bool]any{true: value, false: otherwise}[y] }
	for name, c := range map[string]struct {
		leaks bool
		cell  cell
	}{
		"a code":     {true, func(i int, y bool, _ *rand.Rand) any { return fmt.Sprint("c", y, i%5) }},
		"an amount":  {true, func(_ int, y bool, rng *rand.Rand) any { return ifPositive(y, 1+rng.Float64(), rng.Float64()) }},
		"a presence": {true, func(_ int, y bool, rng *rand.Rand) any { return ifPositive(y, rng.Float64(), nil) }},
		"a sign":     {false, func(_ int, y bool, rng *rand.Rand) any { return y != (rng.IntN(8) == 0) }},
		"a constant": {false, func(int, bool, *rand.Rand) any { return "same" }},
		"noise":      {false, func(_ int, _ bool, rng *rand.Rand) any { return rng.Float64() }},
	} {
		for _, o := range fewIfShort(1, []flags{"model=trees trees=2", "model=mlp layers=4,relu patience=0 epochs=1"}) {
			runtime, messages := run.Listen(run.Runtime{Threads: 1})
			_, err := tryTrain(t.Context(), runtime, drawRows(4000, func(i int, rng *rand.Rand) row {
				y := i < 40 // rare, and in order
				return row{"suspect": c.cell(i, y, rng), "x": rng.IntN(3), "label": y}
			}), o)
			testenv.Must(t, err)
			warnings := fmt.Sprint(messages().Warnings)
			if strings.Contains(warnings, `"suspect" alone all but gives away`) != c.leaks {
				t.Errorf("%s, %s: the warnings are %s", name, o, warnings)
			}
		}
	}
}

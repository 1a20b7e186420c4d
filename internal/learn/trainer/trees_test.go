package trainer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/testenv"
)

// curvedRows have labels that no sum of the columns' effects gives, and an id whose values say nothing.
func curvedRows(n int, seed uint64) []row {
	rng := rand.New(rand.NewPCG(seed, 3))
	rows := make([]row, n)
	for i := range rows {
		a, b, shop, item := rng.IntN(2000)-1000, rng.IntN(2000)-1000, rng.IntN(30), rng.IntN(30)
		score := a*b/100_000 + rng.IntN(3) - 1
		rows[i] = row{
			"a": float64(a) / 7, "b": float64(b) / 7, "shop": fmt.Sprint("s", shop), "item": fmt.Sprint("i", item),
			"id": fmt.Sprint("u", rng.IntN(n/3)), "y": score > 0, "amount": score, "count": max(score, 0),
			"class": string(rune('a' + min(max(score+4, 0)/3, 2))),
			"w":     kernel.Scramble(uint64(30*shop+item+1))%2 == 0 != (rng.IntN(10) == 0),
		}
	}
	return rows
}

// tested returns a model's loss on new rows.
func tested(t *testing.T, m *model.Model, rows []row) float64 {
	t.Helper()
	e, err := score.Evaluate(t.Context(), run.Runtime{Threads: 1}, m,
		fromFiles(writeFile(t, "rows.jsonl", jsonLines(t, rows))), score.EvaluateOptions{})
	testenv.Must(t, err)
	return *e.Loss()
}

// treeRecipes grow a few trees, since any difference shows at once.
func treeRecipes() []recipe {
	return []recipe{
		{"trees", predicting("y", "w", "note", "tags", "basket") + " model=trees trees=4 holdout=last"},
		{"trees for classes", predicting("class", "", "note", "tags",
			"basket") + " model=trees trees=2 cross=town:when.weekday"},
		{"blend", predicting("amount", "w", "note", "tags") + " model=auto trees=4 l2=2 iterations=3 cross=none"},
	}
}

func TestSameTreesOnAnyThreadsRanksAndMemory(t *testing.T) {
	var stores []ingest.Input
	var paths []string
	for _, part := range thirds(manyRows()) {
		paths = append(paths, importStore(t, fromRows(part)))
		stores = append(stores, fromFiles(paths[len(paths)-1]))
	}
	all := fromFiles(paths...)
	for i, r := range fewIfShort(1, treeRecipes()) {
		want := train(t, 1, all, r.flags)
		wantSameOnRanks(t, stores, r.flags, want)
		if wantSameModel(t, r.name+" on 7 threads", train(t, 7, all, r.flags), want); i != 1 {
			continue
		}
		tight := run.Runtime{Threads: 2, Memory: 64 << 20}
		got, err := tryTrain(t.Context(), tight, all, r.flags)
		for ; err != nil && strings.Contains(err.Error(), "raise --memory"); got,
			err = tryTrain(t.Context(), tight, all, r.flags) {
			tight.Memory += 2 << 20
		}
		testenv.Must(t, err)
		wantSameModel(t, fmt.Sprint(tight.Memory, " bytes"), got, want)
	}
}

func TestSameTreesWhenARankHasNoRows(t *testing.T) {
	skipIfShort(t)
	in, o := fromFiles(importStore(t, fromRows(mixedRows(300, 1)))), predicting("y", "w")+" model=auto l2=1 leaves=4"
	wantSameOnRanks(t, []ingest.Input{fromRows(nil), in}, o, train(t, 1, in, o))
}

func TestResumingGivesTheSameTrees(t *testing.T) {
	skipIfShort(t)
	in := fromFiles(importStore(t, fromRows(curvedRows(400, 1))))
	for _, o := range []flags{predicting("y", "") + " model=trees rate=0.03",
		predicting("class", "") + " model=auto trees=60 l2=1"} {
		want := train(t, 1, in, o)
		o = o.with("checkpoint=%s", t.TempDir())
		ctx, interrupt := context.WithCancel(t.Context())
		_, err := tryTrain(ctx, run.Runtime{Threads: 1, Progress: func(s run.Stage, done, _ int64) {
			if strings.Contains(s.Name, "trees") && done == 55 {
				interrupt()
			}
		}}, in, o)
		if interrupt(); !errors.Is(err, context.Canceled) {
			t.Fatalf("the interrupted run: %v", err)
		}
		got := train(t, 2, in, o+" resume")
		if wantSameModel(t, "resumed", got, want); got.Passes >= want.Passes {
			t.Errorf("resuming took %d passes, and the whole run %d", got.Passes, want.Passes)
		}
	}
}

func TestTreesLearnWhatALinearModelCannot(t *testing.T) {
	skipIfShort(t)
	rows, fresh := curvedRows(5200, 1), curvedRows(2000, 2)
	for _, o := range []flags{
		predicting("y", ""), predicting("y", "") + " loss=exp", predicting("class", ""), predicting("amount",
			"") + " loss=squared",
		predicting("amount", "") + " loss=huber", predicting("count", "") + " loss=poisson", predicting("w", ""),
	} {
		linear, trees := train(t, 1, fromRows(rows), o+" l2=30"),
			train(t, 1, fromRows(rows), o+" model=trees leaves=12 rate=0.2")
		loss := tested(t, trees.Model, fresh)
		if plain := tested(t, linear.Model, fresh); !(loss < 0.75*plain) {
			t.Errorf("%s: trees have the loss %g, and the linear model %g", o, loss, plain)
		}
		wantClose(t, string(o)+": the validation loss", *trees.Validation.Loss(), loss, 0.25)
		if paired := trees.Model.Label.Name == "w"; paired && !slices.Contains(trees.Crosses, "item:shop") {
			t.Errorf("the crosses are %v", trees.Crosses)
		}
	}
}

func TestTreesForeseeAYearlyHoliday(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 4))
	var rows []row
	for at := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2024; at = at.Add(12 * time.Hour) {
		sales := rng.NormFloat64()
		if at.Month() == time.December && at.Day() > 20 {
			sales += 20
		}
		rows = append(rows, row{"at": at.Format(time.DateTime), "sales": sales})
	}
	cut := len(rows) * 3 / 4
	m := train(t, 1, fromRows(rows[:cut]), "label=sales model=trees trees=50 holdout=last").Model
	if loss := tested(t, m, rows[cut:]); loss > 1.6 { // the month alone leaves 3
		t.Errorf("the next year has the RMSE %g", loss)
	}
}

func TestCategoriesDoNotLeakTheLabel(t *testing.T) {
	rows := curvedRows(3000, 1)
	m := train(t, 2, fromRows(rows), "label=y columns=id,shop model=trees trees=20 leaves=4").Model
	seen, fresh := tested(t, m, rows), tested(t, m, curvedRows(3000, 2))
	if seen < 0.93*fresh || fresh > 0.7 {
		t.Errorf("on columns that say nothing, the loss is %g on the training rows and %g on others", seen, fresh)
	}
}

func TestAutoBlendsTextWithTrees(t *testing.T) {
	skipIfShort(t)
	rows, fresh, o := mixedRows(5100, 1), mixedRows(3000, 2), predicting("y", "")+" leaves=8 rate=0.2"
	blend := train(t, 2, fromRows(rows), o+" model=auto l2=30")
	if _, is := blend.Model.Predictor.(*model.Blend); !is || len(blend.Parts) < 2 {
		t.Fatalf("the model is of the type %s, with the parts %v", blend.Model.Predictor.Type(), blend.Parts)
	}
	loss := tested(t, blend.Model, fresh)
	for _, part := range blend.Model.Parts() {
		if alone := tested(t, part.Model, fresh); alone < loss {
			t.Errorf("the blend has the loss %g, and %s alone %g", loss, part.Predictor.ModelName(), alone)
		}
	}
	loaded, err := model.ReadStream(bytes.NewReader(modelBytes(t, blend.Model)))
	testenv.Must(t, err)
	if !bytes.Equal(modelBytes(t, loaded), modelBytes(t, blend.Model)) || tested(t, loaded, fresh) != loss {
		t.Error("the blend changed on its way through a file")
	}
	further := train(t, 2, fromRows(rows), flags("trees=3 l2=30 init="+saveModel(t, blend)))
	if got, had := further.Model.Parts(), blend.Model.Parts(); len(got) != len(had) || got[0].Weight != had[0].Weight {
		t.Errorf("--init gives the parts %v after %v", got, had)
	}
}

func TestContributionsOfTreesAndBlendsAddUpToTheScore(t *testing.T) {
	rows := mixedRows(600, 1)
	for _, o := range fewIfShort(1, []flags{
		predicting("y", "") + " model=auto l2=10", predicting("amount", "w") + " model=trees", predicting("y",
			"") + " model=trees loss=softmax",
	}) {
		m := train(t, 1, fromRows(rows), o+" trees=30").Model
		scorer, first := m.NewScorer(), math.NaN()
		for _, r := range mixedRows(50, 2) {
			scores, err := scorer.Values(r)
			testenv.Must(t, err)
			rest := scores[0]
			if len(scores) == 2 {
				rest = scores[1] - scores[0]
			}
			for _, c := range scorer.Explain(m.Predict(scores, 0.5), math.MaxInt) {
				rest -= c.Value
			}
			if math.IsNaN(first) {
				first = rest
			}
			if math.Abs(rest-first) > 1e-9 {
				t.Fatalf("%s: the contributions leave %g of one row's score, and %g of another's", o, first, rest)
			}
		}
	}
}

func TestTreesScoreGoValuesAsTheyDoFiles(t *testing.T) {
	m := train(t, 1, fromRows(mixedRows(600, 1)), "label=amount columns=age,price,town,user,rare model=trees trees=30").Model
	rows, scorer, squares := mixedRows(200, 2), m.NewScorer(), 0.0
	for _, r := range rows {
		scores, err := scorer.Values(row{"age": r["age"], "price": r["price"], "town": r["town"], "user": r["user"],
			"rare": r["rare"]})
		testenv.Must(t, err)
		off := scores[0] - r["amount"].(float64)
		squares += off * off
	}
	wantClose(t, "the RMSE", math.Sqrt(squares/float64(len(rows))), tested(t, m, rows), 1e-9)
}

func TestInitAddsTrees(t *testing.T) {
	skipIfShort(t)
	rows, fresh := mixedRows(3000, 1), mixedRows(2000, 2)
	o := predicting("amount", "") + " model=trees cross=town:shop,user:town"
	half, whole := train(t, 1, fromRows(rows), o+" trees=20"), train(t, 1, fromRows(rows), o+" trees=40")
	init := flags("trees=20 init=" + saveModel(t, half))
	further := train(t, 1, fromRows(rows), init)
	if trees := len(further.Model.Predictor.(*model.Trees).Trees); trees != 40 {
		t.Errorf("there are %d trees", trees)
	}
	wantClose(t, "the loss after 20 and 20 trees", tested(t, further.Model, fresh), tested(t, whole.Model, fresh), 0.02)
	shifted := mixedRows(3000, 3)
	for _, r := range shifted {
		r["amount"] = 1.5 * r["amount"].(float64)
	}
	if before, after := tested(t, half.Model, shifted),
		tested(t, train(t, 1, fromRows(shifted), init).Model, shifted); after > 0.8*before {
		t.Errorf("on other rows the loss goes from %g to %g", before, after)
	}
}

func TestALinearModelSaysWhenTreesWouldDoBetter(t *testing.T) {
	skipIfShort(t)
	for o, want := range map[flags]bool{"label=y columns=a,b": true, "label=amount columns=a,b": true,
		"label=w columns=a,b": false} {
		hinted := false
		r := run.Runtime{Threads: 1, Note: func(note string) { hinted = hinted || strings.Contains(note, "--model auto") }}
		_, err := tryTrain(t.Context(), r, fromRows(curvedRows(2000, 1)), o)
		if testenv.Must(t, err); hinted != want {
			t.Errorf("%s: the hint is %v", o, hinted)
		}
	}
}

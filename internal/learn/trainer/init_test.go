package trainer_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/testenv"
)

// noisyRows have labels that their numbers tell little of, so that a model can gain much only by knowing the rows.
func noisyRows(seed uint64, n int) []row {
	rng := rand.New(rand.NewPCG(seed, 5))
	rows := make([]row, n)
	for i := range rows {
		rows[i] = row{}
		for _, name := range strings.Fields("a b c d e f") {
			rows[i][name] = rng.NormFloat64()
		}
		rows[i]["y"] = coin(rng, rows[i]["a"].(float64))
	}
	return rows
}

func TestInitIsNotValidatedOnRowsThatItHasLearned(t *testing.T) {
	skipIfShort(t)
	old, added, fresh := noisyRows(1, 2000), noisyRows(2, 1000), noisyRows(3, 3000)
	for _, o := range []flags{"model=trees trees=60 rate=0.2", "model=mlp layers=64,relu rate=0.01 patience=0 epochs=30"} {
		first := train(t, 1, fromRows(old), "label=y "+o)
		init := flags("init=" + saveModel(t, first))
		if strings.Contains(string(o), "mlp") {
			init += " epochs=2"
		}
		for name, rows := range map[string][]row{"after": slices.Concat(old, added), "before": slices.Concat(added, old)} {
			further := train(t, 1, fromRows(rows), init)
			actual, deviation := logLoss(t, further.Model, fresh)
			printed := further.Validation
			if printed.Rows > 1000 || *printed.LogLoss < actual-2.5*deviation/math.Sqrt(float64(printed.Rows)) {
				t.Errorf("%s, new rows %s: %d rows give %.4f, and fresh ones %.4f", o, name, printed.Rows, *printed.LogLoss, actual)
			}
			if name == "after" && strings.Contains(string(o), "trees") {
				wantSameOnRanks(t, []ingest.Input{fromRows(rows[:2300]), fromRows(rows[2300:])}, init, further)
			}
		}
		mixed := shuffled(rand.New(rand.NewPCG(1, 1)), slices.Concat(old, added))
		for name, rows := range map[string][]row{"the same": old, "shuffled": mixed} {
			if printed := train(t, 1, fromRows(rows), init).Validation; printed != nil {
				t.Errorf("%s: %s rows give the loss %.4f", o, name, *printed.LogLoss)
			}
		}
		if printed := train(t, 1, fromRows(added), init).Validation; printed == nil || printed.Rows < 90 {
			t.Errorf("%s: new rows alone give %+v", o, printed)
		}
	}
}

func TestRowsThatAreAlikeByChanceAreValidatedUnderInit(t *testing.T) {
	draw := func(seed uint64) ingest.Input {
		rows := independentRows(rand.New(rand.NewPCG(seed, 1)), 600)
		for _, r := range rows {
			r["x"], r["z"] = r["x"].(float64) > 0, r["z"].(float64) > 0
		}
		return fromRows(rows)
	}
	init := flags("init=" + saveModel(t, train(t, 1, draw(1), "label=y model=trees trees=3")))
	if printed := train(t, 1, draw(2), init+" trees=3 holdout=random").Validation; printed == nil || printed.Rows != 600 {
		t.Errorf("the metrics are %+v", printed)
	}
}

// userRows have users from first to last, each with a rate of its own, and one of two tastes.
func userRows(seed uint64, n, first, last int) []row {
	rng := rand.New(rand.NewPCG(seed, 9))
	rows := make([]row, n)
	for i := range rows {
		user, item := first+rng.IntN(last-first), rng.IntN(60)
		own := float64(kernel.Scramble(uint64(user+1))%9)/2 - 2
		rows[i] = row{
			"user_id": 1000 + user, "item": fmt.Sprint("Item", item), "x": rng.NormFloat64(),
			"y": coin(rng, own+float64(item%2)-0.5),
		}
	}
	return rows
}

func TestInitKeepsOldValuesAndLearnsNewOnes(t *testing.T) {
	skipIfShort(t)
	oldUsers, newUsers := userRows(3, 2000, 0, 300), userRows(4, 2000, 300, 600)
	for _, o := range []flags{"model=trees trees=30 leaves=6", "model=fm", "model=mlp layers=embed:8,relu rate=0.01"} {
		first := train(t, 1, fromRows(userRows(1, 9000, 0, 300)), "label=y "+o)
		init, today := flags("init="+saveModel(t, first)), userRows(2, 9000, 300, 600)
		if strings.Contains(string(o), "trees") {
			init += " trees=5"
		}
		further := train(t, 1, fromRows(today), init)
		want, _ := logLoss(t, first.Model, oldUsers)
		for name, rows := range map[string][]row{"old": oldUsers, "new": newUsers} {
			if got, _ := logLoss(t, further.Model, rows); got > want+0.05 {
				t.Errorf("%s: %s users have the loss %.4f, and the first model's had %.4f", o, name, got, want)
			}
		}
		results, errs := trainOnRanks(t, []ingest.Input{fromRows(today[:10]), fromRows(today[10:])}, init)
		testenv.Must(t, errors.Join(errs...))
		if got, want := results[1].Model.Pipeline.Features(), further.Model.Pipeline.Features(); got != want {
			t.Errorf("%s: two ranks give %d features, and one %d", o, got, want)
		}
	}
}

// A day's label is told by words that no other day has, or by a combination of two values.
func TestNetsUnderInitLearnNewWordsAndCombinations(t *testing.T) {
	words := func(day, i int) string {
		return fmt.Sprintf("%t,we saw some word%dx%d there,a%d,b%d\n", i%2 == 0, day, i%2, i%3, i%5)
	}
	pairs := func(day, i int) string {
		return fmt.Sprintf("%t,we saw it,a%dx%d,b%d\n", i%2 == i/2%2, day, i%2, i/2%2)
	}
	for _, c := range []struct {
		line func(day, i int) string
		o    flags
		mesh bool
	}{
		{words, "layers=embed:4 rate=0.05", false},
		{words, "layers=dropout:0.1,dense:4 rate=0.05", false},
		{pairs, "layers=4 rate=0.05 cross=a:b", false},
		{words, "l2=0.1", true},
	} {
		fit := func(day int, o flags) *learn.Result {
			text := "label,note,a,b\n"
			for i := range 200 {
				text += c.line(day, i)
			}
			if o += " epochs=10 patience=0"; c.mesh {
				return trainMesh(t, filesOf(t, text, text), o)[0].Result
			}
			return train(t, 1, filesOf(t, text)[0], o)
		}
		further := fit(2, flags("init="+saveModel(t, fit(1, c.o+" text=note"))))
		if loss := further.Epochs[9].Loss; loss > 0.2 {
			t.Errorf("%s: the loss on the second day is %.3f", c.o, loss)
		}
	}
}

func TestTreesWeighOldMeansAgainstFewNewRows(t *testing.T) {
	skipIfShort(t)
	first := train(t, 1, fromRows(userRows(1, 9000, 0, 300)), "label=y model=trees trees=30 leaves=6 cross=user_id:item")
	further := train(t, 1, fromRows(userRows(2, 900, 0, 300)), flags("trees=1 init="+saveModel(t, first)))
	fresh := userRows(3, 3000, 0, 300)
	want, _ := logLoss(t, first.Model, fresh)
	if got, _ := logLoss(t, further.Model, fresh); got > want+0.005 {
		t.Errorf("the loss goes from %.4f to %.4f", want, got)
	}
}

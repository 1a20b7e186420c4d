package trainer_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/testenv"
)

// inflectedRows returns texts whose stems tell their class, and whose words hardly ever recur. They have the labels
// class, odd and tags.
func inflectedRows(n, classes int, seed uint64) (rows []row) {
	word := func(rng *rand.Rand, letters int) string {
		text := make([]rune, letters)
		for i := range text {
			text[i] = 'а' + rng.Int32N(30)
		}
		return string(text)
	}
	rng := rand.New(rand.NewPCG(seed, 1))
	stem := func(class int) string { return word(rand.New(rand.NewPCG(uint64(class), rng.Uint64N(2))), 5) }
	for range n {
		class, other := rng.IntN(classes), rng.IntN(3)
		r := row{"class": fmt.Sprint("c", class), "odd": class%2 == 1, "tags": []int{class}, "shop": fmt.Sprint("s", rng.IntN(4))}
		words := []string{stem(class) + word(rng, 3), word(rng, 6), word(rng, 2) + stem(class), word(rng, 4), "и"}
		if other == 0 {
			r["tags"], words[4] = []int{classes, class}, stem(classes)+word(rng, 2)
		}
		r["text"] = strings.Join(words, " ")
		rows = append(rows, r)
	}
	return rows
}

func scoresOf(t *testing.T, m *model.Model, rows []row) map[string]float64 {
	read, err := model.ReadStream(bytes.NewReader(modelBytes(t, m)))
	testenv.Must(t, err)
	e, err := score.Evaluate(t.Context(), run.Runtime{}, read, fromFiles(writeFile(t, "rows.jsonl", jsonLines(t, rows))), score.EvaluateOptions{})
	testenv.Must(t, err)
	return e.Scalars()
}

var textJobs = []flags{
	"label=class columns=text", "label=odd columns=text,shop class-weight=true=2", "label=tags columns=text,shop",
}

func TestRunsOfCharactersFindStemsAndValidationTellsTheTruth(t *testing.T) {
	rows, test := inflectedRows(800, 20, 1), inflectedRows(800, 20, 2)
	for _, o := range fewIfShort(1, textJobs) {
		result := train(t, 2, fromRows(rows), o)
		got := scoresOf(t, result.Model, test)
		if got["accuracy"]+got["f1"] < 0.97 || got["log_loss"] > *result.Validation.LogLoss+0.03 {
			t.Errorf("%s gives %v, after %v in validation", o, got, result.Validation.Scalars())
		}
		if words := scoresOf(t, train(t, 2, fromRows(rows), o+" chars=none").Model, test); words["log_loss"] < 4*got["log_loss"] {
			t.Errorf("%s gives %v by words alone", o, words)
		}
	}
}

func TestAStacksProfileHasTheScoresOfNewRows(t *testing.T) {
	unrelated := func(n int, seed uint64) []row { // a third of the texts say nothing of their class
		rows, others := inflectedRows(n, 4, seed), inflectedRows(n, 4, seed+100)
		for i := 0; i < n; i += 3 {
			rows[i]["text"] = others[i]["text"]
		}
		return rows
	}
	for _, n := range []int{900, 6000} { // validated on folds, and on a random part
		m := train(t, 2, fromRows(unrelated(n, 1)), "label=class columns=text").Model
		rows := unrelated(1500, 2)
		if got := warningsOn(t, m, rows); got != "" {
			t.Errorf("after %d rows, like ones give %q", n, got)
		}
		rows = slices.DeleteFunc(rows, func(r row) bool { return r["class"] != "c1" })
		if got := warningsOn(t, m, rows); !strings.Contains(got, "the scores have moved") {
			t.Errorf("after %d rows, those of one class give %q", n, got)
		}
	}
}

func TestValidationDataGetsTheMetricsOfEval(t *testing.T) {
	rows, test := inflectedRows(150, 20, 1), inflectedRows(300, 20, 2)
	for _, o := range fewIfShort(1, textJobs) {
		result := train(t, 2, fromRows(rows), o.with("validate=%s", writeFile(t, "test.jsonl", jsonLines(t, test))))
		wantClose(t, string(o), *result.Validation.LogLoss, scoresOf(t, result.Model, test)["log_loss"], 1e-12)
		if loss := *result.Validation.LogLoss; math.Abs(result.Model.Training.Objective-loss) > 0.05*loss {
			t.Errorf("%s: the stack was chosen at the loss %v, and has %v", o, result.Model.Training.Objective, loss)
		}
	}
}

func TestAStackIsTheSameOnAnyThreadsAndRanksAndAfterResuming(t *testing.T) {
	rows := inflectedRows(400, 20, 1)
	for _, o := range fewIfShort(1, textJobs) {
		want := train(t, 1, fromRows(rows), o)
		if want.Model.Training.Solver != model.StackSolver {
			t.Fatalf("%s has the solver %s", o, want.Model.Training.Solver)
		}
		wantSameOnRanks(t, []ingest.Input{fromRows(rows[:90]), fromRows(nil), fromRows(rows[90:])}, o, want)
		o = o.with("checkpoint=%s", t.TempDir())
		wantSameModel(t, "on threads", train(t, 3, fromRows(rows), o), want)
		resumed := 0
		note := func(message string) { resumed += strings.Count(message, "resuming after") }
		got, err := tryTrain(t.Context(), run.Runtime{Note: note}, fromRows(rows), o+" resume=true")
		testenv.Must(t, err)
		if wantSameModel(t, "resumed", got, want); resumed != 2 {
			t.Errorf("%s resumes %d stages", o, resumed)
		}
		if _, err := tryTrain(t.Context(), run.Runtime{}, fromRows(rows[1:]), o+" resume=true"); err == nil {
			t.Errorf("%s resumes on other rows", o)
		}
	}
}

func TestAStackKeepsNothingOfOneRowAlone(t *testing.T) {
	rows := inflectedRows(200, 3, 1)
	rows[7]["text"] = rows[7]["text"].(string) + " secret secret"
	for o, want := range map[flags]bool{"": false, "min-count=1": true} {
		found := false
		for _, term := range train(t, 2, fromRows(rows), textJobs[0]+" "+o).Model.Pipeline.Terms {
			for j := range term.Keys.Len() {
				found = found || bytes.ContainsAny(term.Keys.At(j), "secret")
			}
		}
		if found != want {
			t.Errorf("with %q, the model has the word: %t", o, found)
		}
	}
}

func TestTextsThatSayNothingGiveAConstant(t *testing.T) {
	rows, others := inflectedRows(600, 3, 1), inflectedRows(600, 3, 2)
	for i, r := range rows {
		r["class"] = others[i]["class"]
	}
	got := scoresOf(t, train(t, 2, fromRows(rows), textJobs[0]).Model, inflectedRows(600, 3, 3))
	wantClose(t, "the loss", got["log_loss"], got["baseline_loss"], 0.03)
}

func TestTreesBlendWithAStackOnTheSameHeldOutRows(t *testing.T) {
	skipIfShort(t)
	withAges := func(rows []row) []row {
		for i, r := range rows {
			age := i * 37 % 101
			r["age"], r["y"] = age, r["odd"] == true && i%5 > 0 || age%50 > 40
		}
		return rows
	}
	const o = "model=auto label=y columns=text,age"
	rows := withAges(inflectedRows(1500, 20, 1))
	want := train(t, 2, fromRows(rows), o)
	if parts := want.Model.Parts(); parts[0].Training.Solver != model.StackSolver || len(want.Held) != 5 {
		t.Fatalf("the parts are %+v", want.Parts)
	}
	report, err := learn.MeasureHeld(t.Context(), &run.Env{Runtime: run.Runtime{Ranks: comm.Alone()}}, want.Model, want.Held)
	testenv.Must(t, err)
	wantClose(t, "the loss", *report.LogLoss, scoresOf(t, want.Model, withAges(inflectedRows(1500, 20, 2)))["log_loss"], 0.2)
	wantSameOnRanks(t, []ingest.Input{fromRows(rows[:400]), fromRows(rows[400:])}, o, want)
}

func TestLinesOfNumbersTakeSeveralLabels(t *testing.T) {
	for name, line := range map[string]string{
		"rows.svm": "%s %d:1 %d:1\n", "rows.vw": "%s |f %d %d\n", "rows.ffm": "%s 0:%d:1 1:%d:1\n",
	} {
		var text strings.Builder
		for i := range 120 {
			labels := []string{"3", "3,17", "17,250", "250"}[i%4]
			fmt.Fprintf(&text, line, labels, 1+i%4, 10+i%7)
		}
		trained := train(t, 1, fromFiles(writeFile(t, name, text.String())), "")
		label := trained.Model.Label
		if !label.Several || len(label.Classes) != 3 || *trained.Validation.F1 < 0.99 {
			t.Errorf("%s: the label is %+v, with the metrics %+v", name, label, trained.Validation)
		}
		_, err := tryTrain(t.Context(), run.Runtime{}, fromFiles(writeFile(t, name, text.String()+fmt.Sprintf(line, "0,05", 1, 10))), "")
		if err == nil || !strings.Contains(err.Error(), "line 121") {
			t.Errorf("%s: a decimal comma gives the error %v", name, err)
		}
	}
}

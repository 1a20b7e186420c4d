package trainer_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

const onlineColumns = "solver=online ignore=y,class,amount,count,w "

// onlineRows returns mixedRows, among which a sparse column and a list appear late.
func onlineRows(n int, seed uint64) []row {
	rows := mixedRows(n, seed)
	for i, r := range rows[n*4/5:] {
		r["late_basket"] = map[string]float64{fmt.Sprint("b", i%7): float64(1 + i%3)}
		r["late_tags"] = []string{"one", fmt.Sprint("t", i%5), "one"}
	}
	return rows
}

func TestOnlineDaysEqualTheWeekOnAnyThreads(t *testing.T) {
	rows := onlineRows(16_000, 1)
	for _, o := range fewIfShort(1, []flags{"label=y cross=town:shop,tags:age weight=w", "label=amount", "label=count loss=poisson"}) {
		t.Run(string(o), func(t *testing.T) {
			o = onlineColumns + o
			week := train(t, 1, fromRows(rows), o)
			wantSameModel(t, "on 3 threads", train(t, 3, fromRows(rows), o), week)
			day := train(t, 2, fromRows(rows[:10_500]), o)
			for i, next := range [][]row{rows[10_500:10_501], rows[10_501:12_400], rows[12_400:]} {
				again := []flags{"", o, ""}[i] // options are inherited, and may be repeated
				day = train(t, 2, fromRows(next), again.with("init=%s", saveModel(t, day)))
			}
			if day.Model.Profile.Total >= week.Model.Profile.Total {
				t.Errorf("the last day's profile is of %d rows", day.Model.Profile.Total)
			}
			day.Model.Training.Seen = week.Model.Training.Seen
			if day.Model.Profile = week.Model.Profile; !bytes.Equal(modelBytes(t, day.Model), modelBytes(t, week.Model)) {
				t.Errorf("the days give another model; %s", firstDifference(day.Model, week.Model))
			}
			if week.Model.Pipeline.Column("late_basket") < 0 || week.Model.Pipeline.Column("a_late_key") < 0 {
				t.Errorf("late columns are missing from %q", week.Model.ColumnNames())
			}
		})
	}
}

func TestOnlineIsNearTheExactSolver(t *testing.T) {
	skipIfShort(t)
	rows, fresh := writeFile(t, "rows.jsonl", jsonLines(t, mixedRows(12_000, 2))), writeFile(t, "new.jsonl", jsonLines(t, mixedRows(3000, 3)))
	for _, o := range []flags{"label=y", "label=amount", "label=amount loss=huber", "label=count loss=poisson"} {
		o = onlineColumns + o + " cross=town:shop"
		exact := train(t, 2, fromFiles(rows), o.with("solver=newton validate=%s", fresh))
		got := train(t, 2, fromFiles(rows), o.with("validate=%s", fresh))
		wantClose(t, string(o)+": the loss on new rows", *got.Validation.Loss(), *exact.Validation.Loss(), 0.04)
		printed := train(t, 2, fromFiles(rows), o)
		wantClose(t, string(o)+": the printed loss", *printed.Validation.Loss(), *got.Validation.Loss(), 0.1)
	}
}

// The score that a row had before it was learned is the one that the model of the rows before gives it.
func TestOnlineScoresARowAsTheSavedModelWould(t *testing.T) {
	skipIfShort(t)
	rows := onlineRows(1000, 4)
	model := train(t, 1, fromRows(rows[:900]), onlineColumns+"label=y min-count=1 cross=town:note,when:price,basket:basket")
	for _, r := range rows[900:920] {
		scores, err := model.Model.NewScorer().Values(r)
		testenv.Must(t, err)
		want := math.Log1p(math.Exp(map[any]float64{true: -1, false: 1}[r["y"]] * scores[0]))
		model = train(t, 1, fromRows([]row{r}), flags("init="+saveModel(t, model)))
		wantClose(t, "the progressive loss", model.Online.Loss, want, 1e-3)
	}
}

func clickLines(rows int, line func(i int) string) string {
	var text strings.Builder
	for i := range rows {
		fmt.Fprintf(&text, "%d |site s%d %s\n", 2*((i%5+i%7)%2)-1, i%35, line(i))
	}
	return text.String()
}

func TestOnlineKeepsNoTextOfAValueSeenOnce(t *testing.T) {
	path := writeFile(t, "day.vw", clickLines(500, func(i int) string { return fmt.Sprintf("|user secret%d secret%[1]d", i) }))
	first := train(t, 2, fromFiles(path), "solver=online")
	if first.Features != 35 {
		t.Errorf("%d features have names, want the 35 sites", first.Features)
	}
	// The next day's row is a value's second.
	second := train(t, 1, fromFiles(writeFile(t, "next.vw", "1 |user secret7\n")), flags("init="+saveModel(t, first)))
	if users := second.Model.Pipeline.Terms[1].Keys; users.Len() != 1 || string(users.At(0)) != "secret7" {
		t.Errorf("%d users have names, want secret7 alone", users.Len())
	}
}

func TestOnlineEvictsTheLeastUseful(t *testing.T) {
	skipIfShort(t)
	path := writeFile(t, "day.vw", clickLines(200_000, func(i int) string { return fmt.Sprintf("|noise a%d b%[1]d c%[1]d d%d", i, i/2) }))
	var models [][]byte
	for _, threads := range []int{1, 2} {
		got, err := tryTrain(t.Context(), run.Runtime{Threads: threads, Memory: 72 << 20}, fromFiles(path), "solver=online")
		testenv.Must(t, err)
		if sites := got.Model.Pipeline.Terms[0].Keys.Len(); got.Online.Evicted == 0 || sites != 35 || *got.Validation.LogLoss > 0.05 {
			t.Errorf("evicted %d, kept %d sites of 35, loss %g", got.Online.Evicted, sites, *got.Validation.LogLoss)
		}
		train(t, 1, fromFiles(writeFile(t, "next.vw", "1 |site s1\n")), flags("init="+saveModel(t, got)))
		models = append(models, modelBytes(t, got.Model))
	}
	if !bytes.Equal(models[0], models[1]) {
		t.Error("the threads change what is evicted")
	}
}

func TestOnlineResumesAfterAFailure(t *testing.T) {
	lines := clickLines(40_000, func(i int) string { return fmt.Sprintf("|user u%d", i*i%9001) })
	path, o := writeFile(t, "day.vw", lines+"a fault\n"), flags("solver=online checkpoint-rows=7000").with("checkpoint=%s", t.TempDir())
	if _, err := tryTrain(t.Context(), run.Runtime{Threads: 2}, fromFiles(path), o); err == nil {
		t.Fatal("the fault was not met")
	}
	other := writeFile(t, "other.vw", strings.Replace(lines, "s3 ", "s4 ", 1))
	if _, err := tryTrain(t.Context(), run.Runtime{}, fromFiles(other), o+" resume"); err == nil || !strings.Contains(err.Error(), "other rows") {
		t.Errorf("resuming on other rows: %v", err)
	}
	path = writeFile(t, "mended.vw", lines)
	got, want := train(t, 2, fromFiles(path), o+" resume"), train(t, 1, fromFiles(path), "solver=online")
	if !bytes.Equal(modelBytes(t, got.Model), modelBytes(t, want.Model)) || *got.Online != *want.Online {
		t.Errorf("resuming gives another model, or %+v for %+v", got.Online, want.Online)
	}
}

func TestOnlineInterruptedHasTheModelOfItsRows(t *testing.T) {
	rows, taken := mixedRows(30_000, 5), 0
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	source := table.NewRowSource(func() (row, bool) {
		if taken++; taken == len(rows) {
			cancel()
		}
		return rows[taken%len(rows)], true
	}, false)
	_, err := tryTrain(ctx, run.Runtime{Threads: 1}, ingest.Input{Source: source}, "solver=online label=y columns=town,user,basket,age")
	partial, is := errors.AsType[*learn.InterruptedError](err)
	if !is || !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	rows = append(rows[1:], rows...)
	wantSameModel(t, "interrupted", partial.Result, train(t, 1, fromRows(rows[:partial.Result.Rows]), "solver=online label=y columns=town,user,basket,age"))
}

func TestOnlineBadRowsLeaveNoTrace(t *testing.T) {
	skipIfShort(t)
	lines := clickLines(12_000, func(i int) string { return fmt.Sprintf("|user u%d:%d", i%500, 1+i%3) })
	clean := train(t, 2, fromFiles(writeFile(t, "clean.vw", lines+lines)), "solver=online")
	for bad, fault := range map[string]string{
		"7 |new x\n": "is not one of the model's classes", "|new x\n": "label is missing", "1 |user u1:1e30\n": "is beyond",
	} {
		in := fromFiles(writeFile(t, "bad.vw", lines+bad+lines))
		_, err := tryTrain(t.Context(), run.Runtime{}, in, "solver=online")
		if err == nil || !strings.Contains(err.Error(), "line 12001") || !strings.Contains(err.Error(), fault) {
			t.Errorf("%q: %v", bad, err)
		}
		in.SkipBadRows = true
		if got := train(t, 2, in, "solver=online"); got.Skipped != 1 || !bytes.Equal(modelBytes(t, got.Model), modelBytes(t, clean.Model)) {
			t.Errorf("%q: %d skipped, or another model", bad, got.Skipped)
		}
	}
}

func TestOnlineRefusesWhatItCannotDo(t *testing.T) {
	skipIfShort(t)
	rows := mixedRows(1500, 6)
	sortedBy := func(label string) []row {
		return slices.SortedFunc(slices.Values(rows), func(a, b row) int { return cmp.Compare(fmt.Sprintf("%9v", a[label]), fmt.Sprintf("%9v", b[label])) })
	}
	prior := saveModel(t, train(t, 1, fromRows(rows), onlineColumns+"label=y"))
	for _, c := range []struct {
		rows []row
		o    flags
		want string
	}{
		{sortedBy("y"), "label=y", "sorted by the label"},
		{sortedBy("count"), "label=count loss=poisson", "sorted by the label"},
		{rows, "label=class", "the 4 classes"},
		{rows, "label=y l1=1", "does not take --l1"},
		{rows, "label=y cross=auto", "does not take --cross auto"},
		{rows, flags("bins=log2 init=" + prior), "--bins would change them"},
		{rows, flags("cross=town:shop init=" + prior), "--cross would change them"},
	} {
		_, err := tryTrain(t.Context(), run.Runtime{}, fromRows(c.rows), onlineColumns+c.o)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.o, err, c.want)
		}
	}
	_, errs := trainOnRanks(t, []ingest.Input{fromRows(rows), fromRows(rows)}, onlineColumns+"label=y")
	if err := errors.Join(errs...); err == nil || !strings.Contains(err.Error(), "several workers cannot share it") {
		t.Errorf("on two ranks: %v", err)
	}
}

func TestOnlineGoesOnFromAnotherSolver(t *testing.T) {
	skipIfShort(t)
	rows, fresh := mixedRows(4000, 7), writeFile(t, "new.jsonl", jsonLines(t, mixedRows(2000, 8)))
	o := flags(onlineColumns+"label=y cross=town:shop").with("validate=%s", fresh)
	exact := train(t, 2, fromRows(rows[:3800]), o+" solver=newton l2=5")
	got := train(t, 2, fromRows(rows[3800:]), o.with("init=%s", saveModel(t, exact)))
	wantClose(t, "the loss", *got.Validation.Loss(), *exact.Validation.Loss(), 0.03)
}

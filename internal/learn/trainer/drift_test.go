package trainer_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/testenv"
)

// warningsOn returns those of a pass over some rows.
func warningsOn(t *testing.T, m *model.Model, rows []row) string {
	t.Helper()
	var warnings []string
	r := run.Runtime{Threads: 2, Warn: func(message string) { warnings = append(warnings, message) }}
	_, err := score.Predict(t.Context(), r, m, fromRows(rows), score.PredictOptions{Layout: new(terminal.JSONLayout)}, io.Discard)
	testenv.Must(t, err)
	return strings.Join(warnings, "\n")
}

// steadyRows returns mixedRows of one distribution, with a time that moves on from a row's number.
func steadyRows(n int, seed uint64, first int) []row {
	rows := mixedRows(3000, seed)[:n]
	for i, r := range rows {
		delete(r, "a_late_key")
		r["when"], r["day"] = time.Unix(int64(1_700_000_000+600*(first+i)), 0).UTC(), (first+i)/144
	}
	return rows
}

func changed(rows []row, change func(row)) []row {
	for _, r := range rows {
		change(r)
	}
	return rows
}

func TestEveryKindOfModelTellsShiftsFromFreshRows(t *testing.T) {
	const columns = "columns=age,price,town,shop,user,when,day,note,tags,basket text=note "
	shifts := map[string]func(row){
		`"price" is out of range`:            func(r row) { r["price"] = 100 * r["price"].(float64) },
		`"age" is empty in`:                  func(r row) { delete(r, "age") },
		`"town" has many unseen values`:      func(r row) { r["town"] = strings.Replace(r["town"].(string), "town1", "borough", 1) },
		`"shop" has moved`:                   func(r row) { r["shop"] = strings.Replace(r["shop"].(string), "2", "3", 1) },
		`"when" is out of range.*before 202`: func(r row) { r["when"] = time.Unix(1_700_000, 0).UTC() },
	}
	for _, o := range fewIfShort(1, []flags{
		"label=y l2=1", "label=class l1=3", "label=y solver=online", "label=amount model=trees trees=40", "label=y model=fm epochs=2",
		"label=y model=auto trees=20 l2=1",
	}) {
		m := train(t, 2, fromRows(steadyRows(3000, 1, 0)), columns+o).Model
		for seed, n := range []int{1, 30, 300, 3000} {
			if warnings := warningsOn(t, m, steadyRows(n, uint64(2+seed), 3000*seed)); warnings != "" {
				t.Errorf("%s, %d fresh rows: %s", o, n, warnings)
			}
		}
		all := warningsOn(t, m, changed(steadyRows(1000, 9, 3000), func(r row) {
			for _, shift := range shifts {
				shift(r)
			}
		}))
		for want := range shifts {
			if m.Pipeline.Column(strings.Split(want, `"`)[1]) >= 0 && !regexp.MustCompile(want).MatchString(all) {
				t.Errorf("%s: nothing says that %s:\n%s", o, want, all)
			}
		}
		if m.Profile.Scores == nil || m.Profile.Label == nil {
			t.Errorf("%s: the profile lacks the scores or the label", o)
		}
	}
}

func TestTextsAndSparseFeaturesAreWatched(t *testing.T) {
	m := train(t, 2, fromRows(steadyRows(2000, 1, 0)), "columns=note,tags,basket text=note label=class l2=1").Model
	for want, change := range map[string]func(row){
		"^$":                            func(row) {},
		`"note" has many unseen values`: func(r row) { r["note"] = strings.ReplaceAll(r["note"].(string), "w", "v") },
		`"tags" has many unseen values`: func(r row) { r["tags"] = []string{"new"} },
		`"basket" is out of range.*values of "i\d`: func(r row) {
			for item, amount := range r["basket"].(map[string]float64) {
				r["basket"].(map[string]float64)[item] = 100 * amount
			}
		},
	} {
		if got := warningsOn(t, m, changed(steadyRows(600, 2, 0), change)); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

// variedRows has columns of numbers, of even and of skewed categories of many sizes, and some that a session's rows share.
func variedRows(r *rand.Rand, n, columns, session int) (rows []row) {
	for i := range n {
		own := row{"y": r.IntN(5) == 0}
		for j := range columns {
			name, values := fmt.Sprint("x", j), 2<<(j%13)
			switch {
			case j%7 == 0 && i%session > 0:
				own[name] = rows[i-1][name]
			case r.IntN(20) < j%5:
				own[name] = nil
			case j%3 == 0:
				own[name] = math.Exp(r.NormFloat64() * float64(j%4))
			case j%3 == 1:
				own[name] = fmt.Sprint("v", r.IntN(values))
			default:
				own[name] = fmt.Sprint("v", int(math.Pow(float64(values*values), r.Float64())))
			}
		}
		rows = append(rows, own)
	}
	return rows
}

func TestHundredsOfColumnsRaiseNoFalseAlarm(t *testing.T) {
	skipIfShort(t)
	r := rand.New(rand.NewPCG(1, 1))
	for _, c := range [][2]int{{30, 1}, {300, 10}, {2500, 25}} {
		trained, session := c[0], c[1]
		fresh := variedRows(r, 1200, 200, session)
		m := train(t, 2, fromRows(variedRows(r, trained, 200, session)), "label=y l2=10 iterations=5").Model
		for _, n := range []int{1, 2, 10, 100, 400, 1200} {
			if warnings := warningsOn(t, m, fresh[:n]); warnings != "" {
				t.Errorf("%d rows after %d: %s", n, trained, warnings)
			}
		}
	}
}

func TestAProfileHoldsNothingOfOneRow(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, n := range []int{12, 25, 400, 3000} {
		var rows []row
		for i := range n {
			rows = append(rows, row{
				"y": r.NormFloat64(), "x": r.ExpFloat64(), "whole": r.IntN(n), "town": fmt.Sprint("t", i%2),
				"when": time.Unix(1_600_000_000+r.Int64N(1e8)/3600*3600, 0).UTC(), "tags": []string{"a"},
			})
		}
		rows[0]["town"], rows[0]["tags"], rows[0]["x"] = "secret", slices.Repeat([]string{"secret"}, 50), 987654.0
		m := train(t, 2, fromRows(rows), "label=y l2=1 min-count=1 numeric=whole").Model
		text, _ := json.Marshal(m.Profile)
		if regexp.MustCompile("secret|98765").Match(text) {
			t.Errorf("%d rows: %s", n, text)
		}
		for _, name := range []string{"x", "whole", "when"} {
			counts := map[float64]int{}
			for _, own := range rows {
				x, _ := strconv.ParseFloat(fmt.Sprint(own[name]), 64)
				if when, is := own[name].(time.Time); is {
					x = float64(when.Unix())
				}
				counts[x]++
			}
			h := m.Profile.Columns[m.Pipeline.Column(name)].Numbers
			whole := m.Profile.Rows == n // otherwise a round number may be that of a row which was not looked at
			if h != nil && whole && slices.ContainsFunc(h.Edges, func(x float64) bool { return counts[x] == 1 || x > 1e3 && name == "x" }) {
				t.Errorf("%d rows: %s has the edges %v", n, name, h.Edges)
			}
		}
	}
}

func TestANarrowedModelScoresItsSampleAsTheWholeOneDoes(t *testing.T) {
	var b table.Batch
	testenv.Must(t, fromRows(steadyRows(60, 2, 0)).Source.Next(&b))
	var sample table.Sample
	sample.Add(&b, nil, func(column int) string { return b.Columns[column].Name })
	scores := func(m *model.Model) (all []float64) {
		m.NewScorer().EachRow(&sample, func(own []float64, _ int64) { all = append(all, own...) })
		return all
	}
	for _, o := range fewIfShort(1, []flags{
		"columns=price,user,town,tags,basket l2=1 cross=town:user", "columns=note,user model=auto trees=5", "columns=note,user model=fm epochs=1",
	}) {
		if strings.Contains(string(o), "note") {
			o += " text=note"
		}
		m := train(t, 2, fromRows(steadyRows(500, 1, 0)), o+" label=y").Model
		narrowed := m.Narrowed(&sample, 5, func(n int, body func(int, int)) {
			for i := range n {
				body(0, i)
			}
		})
		if want := scores(m); len(want) != 60 || !slices.Equal(scores(narrowed), want) || narrowed.Pipeline.Features() >= m.Pipeline.Features() {
			t.Errorf("%s: %d of %d features give %v, want %v", o, narrowed.Pipeline.Features(), m.Pipeline.Features(), scores(narrowed), want)
		}
	}
}

package serve

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/drift"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/train"
)

func payment(r *rand.Rand, unit float64) covey.Row {
	amount, site := math.Exp(3+r.NormFloat64()), r.IntN(4)
	return covey.Row{"label": r.Float64() < amount/(amount+400), "amount": amount * unit, "site": fmt.Sprint("s", site), "id": r.Int64()}
}

func paymentServer(t *testing.T) (*running, *covey.Model, *rand.Rand) {
	r := rand.New(rand.NewPCG(1, 1))
	var rows []covey.Row
	for range 3000 {
		rows = append(rows, payment(r, 1))
	}
	m := must(train.Rows(t.Context(), slices.Values(rows), train.Options{L2: []float64{1}, Ignore: []string{"id"}})).Model
	o := options(t, m)
	o.MaxBatch = 1000
	return start(t, o), m, r
}

func (r *running) saidSoFar() (all string) {
	for len(r.said) > 0 {
		all += <-r.said + "\n"
	}
	return all
}

func TestAShiftAfterManyUsualRowsIsLoggedOnce(t *testing.T) {
	s, m, r := paymentServer(t)
	send := func(unit float64) {
		var rows []covey.Row
		for range 500 {
			rows = append(rows, payment(r, unit))
		}
		s.ask(http.MethodPost, predictPath, string(must(json.Marshal(object{"instances": rows}))))
	}
	send(1)
	if metrics := s.ask(http.MethodGet, "/metrics", ""); s.saidSoFar() != "" || regexp.MustCompile(`covey_drift\{.* 1\n`).MatchString(metrics) ||
		!strings.Contains(metrics, `covey_score_count{model="clicks.v2"} 500`) || strings.Contains(metrics, "covey_unknown") {
		t.Errorf("usual rows give %s", metrics)
	}

	// The rest goes past the pacing, so that it does not depend on time.
	var said []string
	inner := must(score.LoadModel(t.Context(), s.path))
	w := newWatch(inner, func(message string) { said = append(said, message) })
	feed := func(rows int, unit float64) {
		for range rows {
			row := payment(r, unit)
			w.add(row, nil, model.Prediction{Value: must(m.Predict(row)).Probability}, 1)
		}
	}
	if feed(50_000, 1); said != nil {
		t.Errorf("usual rows give %q", said)
	}
	if feed(256, 100); len(said) != 2 || !strings.Contains(said[0], `"amount" is out of range`) || !strings.Contains(said[1], "scores have moved") {
		t.Errorf("cents give %q", said)
	}
	feed(3000, 100)
	during := len(drift.Findings(w.window.Checks()))
	if feed(2500, 1); len(said) != 2 || during != 2 || drift.Findings(w.window.Checks()) != nil {
		t.Errorf("%d findings, then %v, and the log has %q", during, drift.Findings(w.window.Checks()), said)
	}
}

func TestUnknownKeysAreEscapedAndBounded(t *testing.T) {
	s, _, _ := paymentServer(t)
	for range 2 {
		s.ask(http.MethodPost, predictPath, `{"instances": [{"site": "s1", "id": 1, "a\"b\\\nc": 1}]}`)
	}
	if said := s.saidSoFar(); strings.Count(said, "\n") != 1 || !strings.Contains(said, "which training did not") {
		t.Errorf("the log has %q", said)
	}
	row := object{"site": "s1"}
	for i := range 300 {
		row[fmt.Sprint(i, strings.Repeat("é", 100))] = 1
	}
	s.ask(http.MethodPost, predictPath, string(must(json.Marshal(object{"instances": []any{row}}))))
	metrics := s.ask(http.MethodGet, "/metrics", "")
	if strings.Count(metrics, "covey_unknown_keys_total{") != maxUnknownKeys+1 || !utf8.ValidString(metrics) ||
		!strings.Contains(metrics, `{key="a\"b\\\nc",model="clicks.v2"} 2`) || !strings.Contains(metrics, `"(other)",model="clicks.v2"} 251`) {
		t.Errorf("the metrics are %s", metrics)
	}
}

func TestExplanationsAreThoseOfTheLibrary(t *testing.T) {
	s, m, _ := paymentServer(t)
	p, all, err := m.Explain(covey.Row{"site": "s1", "amount": 500}, 1)
	if err != nil || len(all) != 1 || !strings.HasPrefix(all[0].Feature, "amount") || all[0].Value <= 0 ||
		p.Probability != must(m.Predict(covey.Row{"site": "s1", "amount": 500})).Probability {
		t.Fatalf("%+v, %+v, %v", p, all, err)
	}
	list := fmt.Sprintf(`[{"feature":%s,"contribution":%v}]`, quote(all[0].Feature), all[0].Value)
	byRow := fmt.Sprintf(`200 {"explanations":[{"prediction":%q,"probability":%v,"contributions":%s}]}`, p.Class, p.Probability, list)
	for body, want := range map[string]string{
		`{"instances": [{"site": "s1", "amount": 500}]}`:              byRow,
		`{"context": {"amount": 500}, "instances": [{"site": "s1"}]}`: byRow,
		`{"inputs": {"site": ["s1"], "amount": [500]}}`: fmt.Sprintf(
			`200 {"outputs":{"prediction":[%q],"probability":[%v],"contributions":[%s]}}`, p.Class, p.Probability, list),
	} {
		if got := s.ask(http.MethodPost, statusPath+":explain?features=1", body); got != want {
			t.Errorf("%s gives %s, want %s", body, got, want)
		}
	}
	if got := s.ask(http.MethodPost, statusPath+":explain?features=0", oneRow); !strings.HasPrefix(got, "400") {
		t.Errorf("no features give %s", got)
	}
}

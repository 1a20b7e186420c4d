package serve

import (
	"fmt"
	"testing"

	"github.com/covey-ml/covey"
)

func TestAContextIsSharedByAllRows(t *testing.T) {
	m := fit(1, "yes", "no")
	r := start(t, options(t, m))
	want := must(m.PredictCandidates(covey.Row{"site": "news"}, []covey.Row{{"age": 21}}))[0].Probability
	for _, body := range []string{
		`{"context": {"site": "news"}, "instances": [{"age": 20}, {"age": 21}]}`,
		`{"instances": [{"age": 20}, {"age": 21}], "cont\u0065xt": {"site": {"b64": "bmV3cw=="}}}`,
		`{"inputs": {"age": [20, 21]}, "context": {"site": "news"}}`,
	} {
		r.expect(r.ask("POST", predictPath, body), "200 ", fmt.Sprint(want))
	}
	for body, want := range map[string]string{
		`{"context": {"age": "old"}, "instances": [{"site": "a"}]}`:    `"context: column \"age\"`,
		`{"context": {"age": {"x": 1}}, "instances": [{"site": "a"}]}`: `"column":"age"`,
		`{"context": {"age": 1, "age": 2}, "instances": []}`:           "twice",
		`{"context": {"age": 1}, "instances": [{}, {"age": 2}]}`:       `"row":1`,
		`{"context": [], "instances": []}`:                             "one object",
		`{"context": {}, "context": {}, "instances": []}`:              "one object",
	} {
		r.expect(r.ask("POST", predictPath, body), "400 ", want)
	}
}

package serve

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/train"
)

func TestTopListsTheClassesThatTheLibraryDoes(t *testing.T) {
	m := fit(1, "b", "a", "c")
	top := must(m.Top(covey.Row{"site": "news"}, 2))
	first := fmt.Sprintf(`{"class":"b","probability":%v}`, top[0].Probability)
	second := fmt.Sprintf(`{"class":%q,"probability":%v}`, top[1].Class, top[1].Probability)
	o := options(t, m)
	o.Top = 1
	r := start(t, o)
	for query, want := range map[string]string{
		"": `"top":[` + first + `]}`, "?top=2": `"top":[` + first + "," + second + `]}`, "?top=0": "400 ", "?top=x": "400 ",
	} {
		if got := r.ask(http.MethodPost, predictPath+query, oneRow); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, without %s", query, got, want)
		}
	}
}

func TestSeveralLabelsAreAListOverHTTPAndInGo(t *testing.T) {
	rows := []covey.Row{
		{"label": []string{"a", "b"}, "site": "news"}, {"label": []string{"c"}, "site": "shop"}, {"label": nil, "site": "mail"},
	}
	var all []covey.Row
	for i := range 60 {
		all = append(all, maps.Clone(rows[i%3]))
		all[i]["visit"] = []string{fmt.Sprint("v", i)} // or all would be copies of three rows
	}
	m := must(train.Rows(t.Context(), slices.Values(all), train.Options{Threshold: 0.5})).Model
	if p := must(m.Predict(rows[0])); !slices.Equal(p.Labels, []string{"a", "b"}) {
		t.Errorf("the library predicts %+v", p)
	}
	got := start(t, options(t, m)).ask(http.MethodPost, predictPath, `{"inputs": {"site": ["news", "shop", "mail"]}}`)
	if !strings.Contains(got, `"prediction":[["a","b"],["c"],[]]`) {
		t.Errorf("the server answers %s", got)
	}
}

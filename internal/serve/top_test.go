package serve

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/covey-ml/covey"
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

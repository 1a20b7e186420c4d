package token

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func runsOf(text string, shortest, longest int) (all []string) {
	for field := range new(Tokenizer).Fields([]byte(text)) {
		for run := range Runs(field, shortest, longest) {
			all = append(all, string(run))
		}
	}
	return all
}

// The runs are a part of Version, so these never change.
func TestRunsOfCharacters(t *testing.T) {
	for _, c := range []struct {
		text              string
		shortest, longest int
		want              string
	}{
		{"Ab\t\nc!", 1, 2, " a|a|ab|b|b | c|c|c!|!|! "},
		{"A\u0308ö&amp;", 4, 5, " äö&| äö& |äö& "},
		{"a\xffb", 3, 3, " a | b "},
		{"我们学习", 3, 5, " 我们| 我们学|我们学|们学习|们学习 |学习 "},
		{"我们学习", 4, 4, " 我们学|我们学习|们学习 "},
		{" \u00a0", 1, 5, ""},
	} {
		if got := strings.Join(runsOf(c.text, c.shortest, c.longest), "|"); got != c.want {
			t.Errorf("%q gives %q, not %q", c.text, got, c.want)
		}
	}
}

func FuzzRunsAreWholeCharacters(f *testing.F) {
	f.Add("Ünï 😀\xf0\x9f ｆ\x00ﷺ &#xd800;")
	f.Fuzz(func(t *testing.T, text string) {
		for _, run := range runsOf(text, 1, 4) {
			if !utf8.ValidString(run) || utf8.RuneCountInString(run) > 4 || strings.Trim(run, " ") == "" {
				t.Fatalf("%q has the run %q", text, run)
			}
		}
	})
}

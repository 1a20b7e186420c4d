package main

import (
	"fmt"
	"strings"
)

// reviews returns short texts in fastText's format. A "not" turns a verdict round, which only pairs
// of words show.
func reviews(below dice) (text []byte) {
	const rows = 2000
	pick := func(list string) string {
		words := strings.Split(list, ",")
		return words[below(len(words))]
	}
	verdicts := [2]string{"bad,awful,dull,poor,dreadful,bland", "good,great,lovely,superb,fine,excellent"}
	endings := [2]string{"never again,what a waste,I want a refund,:(", "will come back,well worth it,thank you,:)"}
	for range rows {
		liked := below(2)
		verdict := pick("really,quite,so,rather") + " " + pick(verdicts[liked])
		if below(5) == 0 {
			verdict = "not " + pick(verdicts[1-liked])
		}
		ending := pick("we went on Monday,we went on Friday,it was raining,my second visit")
		if below(3) == 0 {
			ending = pick(endings[liked])
		}
		if below(20) == 0 {
			liked = 1 - liked
		}
		text = fmt.Appendf(text, "__label__%s The %s was %s, %s\n", []string{"negative", "positive"}[liked], pick("soup,coffee,pizza,service,room,view"), verdict, ending)
	}
	return text
}

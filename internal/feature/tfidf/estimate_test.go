package tfidf_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/tfidf"
	"github.com/covey-ml/covey/internal/feature/token"
)

// letters spells a number without repeating a letter, since the tokenizer shortens such runs.
func letters(n int) string {
	return string([]byte{'a' + byte(n%13), 'n' + byte(n/13%13), 'a' + byte(n/169%13), 'n' + byte(n/2197%13), 'a' + byte(n/28561)})
}

func TestEstimateFindsTheKeysThatEnoughRowsHave(t *testing.T) {
	const rows = 30_000
	texts := &dict.Counted{Counts: []int64{0}}
	texts.Append(nil)
	for row := range rows {
		texts.Append(fmt.Appendf(nil, "own%s own%[1]s shared%s", letters(row), letters(row/2)))
		texts.Counts = append(texts.Counts, 1)
	}
	part := feature.Part{Op: feature.Words, Ngrams: 1, Tokenizer: token.Version}
	for minRows, want := range map[int]float64{1: 1.5 * rows, 2: rows / 2} {
		if got, _ := tfidf.Estimate(t.Context(), part, texts, minRows); math.Abs(float64(got)/want-1) > 0.1 {
			t.Errorf("%d keys are in %d rows, not %v", got, minRows, want)
		}
	}
}

package tfidf

import (
	"context"
	"maps"

	"github.com/cespare/xxhash/v2"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/token"
)

// Estimate returns about how many keys Count would keep of some distinct texts, and the most memory that it would
// take. It takes little itself, since it follows only the keys whose hash is under a limit.
func Estimate(ctx context.Context, part feature.Part, texts *dict.Counted, minRows int) (kept int, bytes int64) {
	const mostFollowed = 1 << 12
	const perKey = 128 // with the spare room of tables that double
	type tally struct{ rows, lastText, size int }
	var tokenizer token.Tokenizer
	followed, halvings := map[uint64]tally{}, 0
	for id := 1; id < texts.Len() && ctx.Err() == nil; id++ {
		for key := range part.TextKeys(&tokenizer, texts.At(id)) {
			hash := xxhash.Sum64(key)
			if hash>>(64-halvings) != 0 {
				continue
			}
			if t := followed[hash]; t.lastText != id {
				followed[hash] = tally{t.rows + int(texts.Counts[id]), id, len(key)}
			}
			if len(followed) > mostFollowed {
				halvings++
				maps.DeleteFunc(followed, func(hash uint64, _ tally) bool { return hash>>(64-halvings) != 0 })
			}
		}
	}
	for _, t := range followed {
		if t.rows >= minRows {
			kept++
		}
		bytes += int64(perKey + 3*t.size)
	}
	return kept << halvings, bytes << halvings
}

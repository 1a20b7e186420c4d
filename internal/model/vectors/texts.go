package vectors

import (
	"sync"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature/token"
)

// Tokens finds the vectors of the tokenizer's tokens. It is safe for concurrent use.
type Tokens struct {
	*Vectors
	Index dict.Index
	Rows  []int // by token

	spellings func() *spellings
}

// ByToken finds the token of each word. Of another tool's words that give one token, such as Paris
// and paris, the first stands for it; those that give several are left out.
func (v *Vectors) ByToken() *Tokens {
	t := &Tokens{Vectors: v, spellings: sync.OnceValue(v.newSpellings)}
	var tokenizer token.Tokenizer
	for row := range v.Len() {
		word := v.Words.At(row)
		if v.Tokenizer != token.Version {
			text, ends := tokenizer.Split(word)
			if len(ends) != 1 {
				continue
			}
			word = text[:ends[0]]
		}
		if int(t.Index.Add(word)) == len(t.Rows) {
			t.Rows = append(t.Rows, row)
		}
	}
	return t
}

// Encoder gives texts their vectors. It belongs to one goroutine.
type Encoder struct {
	tokens    *Tokens
	tokenizer token.Tokenizer
	sum       []float32
	guesses   map[string]guess // for the unknown words met last
	shared    []float32
}

// NewEncoder returns one with an empty text.
func (t *Tokens) NewEncoder() *Encoder {
	return &Encoder{tokens: t, sum: make([]float32, t.Dim), guesses: map[string]guess{}}
}

// weight returns how much a word counts in a text: its smooth inverse frequency (Arora et al. 2017). Zipf's law gives
// the frequency from its place among the words, so any file will do.
func (v *Vectors) weight(row int) float32 {
	const half = 100 // the place of a word that counts half, since about one in a thousand is that word
	return float32(row+1) / float32(row+1+half)
}

// Reset starts another text.
func (e *Encoder) Reset() { clear(e.sum) }

// Add adds the words of a text.
func (e *Encoder) Add(text []byte) {
	t := e.tokens
	e.tokenizer.Phrases(text, 1, func(word []byte) bool {
		if id := t.Index.Find(word); id >= 0 {
			kernel.AddScaled(e.sum, t.Row(t.Rows[id]), t.weight(t.Rows[id]))
		} else if g := e.guess(word); g.vector != nil {
			kernel.AddScaled(e.sum, g.vector, t.weight(g.nearest))
		}
		return true
	})
}

func (e *Encoder) guess(word []byte) guess {
	const remembered, longest = 4096, 256
	if !e.tokens.Chars.Valid() || len(word) > longest {
		return guess{}
	}
	g, known := e.guesses[string(word)]
	if known {
		return g
	}
	if e.shared == nil {
		e.shared = make([]float32, e.tokens.Len())
	}
	if len(e.guesses) == remembered {
		clear(e.guesses)
	}
	g = e.tokens.spellings().guess(word, e.shared)
	e.guesses[string(word)] = g
	return g
}

// Vector ends a text, and returns its vector until Reset. That has the length 1, or is zero and false if the text
// has no known word.
func (e *Encoder) Vector() (_ []float32, ok bool) {
	factor := toUnit(e.sum)
	if !(factor > 0) { // also where the sum has overflowed
		clear(e.sum)
		return e.sum, false
	}
	for k, x := range e.sum {
		e.sum[k] = float32(float64(x) * factor)
	}
	return e.sum, true
}

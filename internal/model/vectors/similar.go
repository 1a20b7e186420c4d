package vectors

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/token"
)

// lexicon finds words as people type them, among the first of a set of vectors.
type lexicon struct {
	upper     dict.Index
	first     []int // by id in upper, the first word that has that form
	same      []int // by word, the first that differs from it only in case
	tokenizer *token.Tokenizer
}

// fold removes differences of case, and of how accents are composed.
func fold(word []byte) []byte { return norm.NFC.Bytes(bytes.ToUpper(word)) }

func (v *Vectors) newLexicon(words int) *lexicon {
	l := &lexicon{same: make([]int, words)}
	for word := range words {
		id := int(l.upper.Add(fold(v.Words.At(word))))
		if id == len(l.first) {
			l.first = append(l.first, word)
		}
		l.same[word] = l.first[id]
	}
	if v.Tokenizer > 0 {
		l.tokenizer = new(token.Tokenizer)
	}
	return l
}

// find ignores case, and then tries what the vectors' tokenizer makes of the word. It returns -1
// for an unknown word.
func (l *lexicon) find(word string) int {
	id := l.upper.Find(fold([]byte(word)))
	if id < 0 && l.tokenizer != nil {
		joined, _ := l.tokenizer.Split([]byte(word))
		id = l.upper.Find(fold(joined))
	}
	if id < 0 {
		return -1
	}
	return l.first[id]
}

// Dot returns the inner product of two vectors.
func Dot(x, y []float32) (sum float64) {
	for k, a := range x {
		sum += float64(a) * float64(y[k])
	}
	return sum
}

// toUnit returns the factor that gives a vector length 1, or 0 if it has no direction.
func toUnit(x []float32) float64 {
	if squared := Dot(x, x); squared > 0 {
		return 1 / math.Sqrt(squared)
	}
	return 0
}

func cosine(x, y []float32) float64 { return Dot(x, y) * toUnit(x) * toUnit(y) }

// Neighbor is a word with the cosine between its vector and a query.
type Neighbor struct {
	Word       string  `json:"word"`
	Similarity float64 `json:"similarity"`
}

// Similar returns the n other words nearest to the sum of some words' unit vectors less those of
// others. A word that is not there as it is spelled is looked for as Evaluate does, and noted.
func (v *Vectors) Similar(plus, minus []string, n int, note func(string)) ([]Neighbor, error) {
	query, asked := make([]float32, v.Dim), map[int]bool{}
	for i, word := range slices.Concat(plus, minus) {
		vector, id, err := v.lookUp(word, note)
		if err != nil {
			return nil, err
		}
		scale := toUnit(vector)
		asked[id] = true
		if i >= len(plus) {
			scale = -scale
		}
		for k, x := range vector {
			query[k] += float32(scale * float64(x))
		}
	}
	const tiny = 1e-10
	if Dot(query, query) < tiny {
		return nil, errors.New("the words' vectors add up to zero, which has no neighbours; choose other words")
	}
	type candidate struct {
		id         int
		similarity float64
	}
	var best []candidate
	least, scale := math.Inf(-1), toUnit(query)
	trim := func() {
		slices.SortStableFunc(best, func(a, b candidate) int { return cmp.Compare(b.similarity, a.similarity) })
		if len(best) > n {
			best, least = best[:n], best[n].similarity
		}
	}
	for id := range v.Len() {
		if s := Dot(query, v.Row(id)) * scale * toUnit(v.Row(id)); s > least && !asked[id] {
			best = append(best, candidate{id, s})
			if len(best)/2 > n {
				trim()
			}
		}
	}
	trim()
	neighbors := make([]Neighbor, len(best))
	for i, c := range best {
		neighbors[i] = Neighbor{string(v.Words.At(c.id)), c.similarity}
	}
	return neighbors, nil
}

// lookUp returns a word's vector, and its id or −1.
func (v *Vectors) lookUp(word string, note func(string)) ([]float32, int, error) {
	for id := range v.Len() {
		if string(v.Words.At(id)) == word {
			return v.Row(id), id, nil
		}
	}
	if id := v.newLexicon(v.Len()).find(word); id >= 0 {
		note(fmt.Sprintf("taking %s as %s", table.Quote(word), table.Quote(v.Words.At(id))))
		return v.Row(id), id, nil
	}
	if text, ends := new(token.Tokenizer).Split([]byte(word)); len(ends) == 1 && v.Chars.Valid() {
		if g := v.newSpellings().guess(text, make([]float32, v.Len())); g.vector != nil {
			note(fmt.Sprintf("%s is unknown; taking the words that are spelled like it, such as %s",
				table.Quote(word), table.Quote(v.Words.At(g.nearest))))
			return g.vector, -1, nil
		}
	}
	return nil, 0, fmt.Errorf("%s is not among the %d words; check its spelling, and give each word as its own argument",
		table.Quote(word), v.Len())
}

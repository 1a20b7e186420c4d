package vectors

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature/token"
)

// spellings finds the words that share runs of characters with an unknown one. It is made from the words alone,
// so a file stores nothing for it.
type spellings struct {
	*Vectors
	runs    dict.Index
	having  [][]uint32 // by run, its words in rising order
	lengths []float32  // by word, of the weights of its runs
}

// eachRun visits those of a token.
func (v *Vectors) eachRun(word []byte, visit func(run []byte)) {
	field := slices.Concat([]byte(" "), bytes.ToValidUTF8(word, nil), []byte(" "))
	for run := range token.Runs(field, v.Chars.Shortest, v.Chars.Longest) {
		visit(run)
	}
}

func (v *Vectors) newSpellings() *spellings {
	s := &spellings{Vectors: v, lengths: make([]float32, v.Len())}
	for word := range uint32(v.Len()) {
		v.eachRun(v.Words.At(int(word)), func(run []byte) {
			id := int(s.runs.Add(run))
			if id == len(s.having) {
				s.having = append(s.having, nil)
			}
			if words := s.having[id]; len(words) == 0 || words[len(words)-1] != word {
				s.having[id] = append(words, word)
			}
		})
	}
	for _, words := range s.having {
		weight := s.weight(words)
		for _, word := range words {
			s.lengths[word] += weight
		}
	}
	for word, squares := range s.lengths {
		s.lengths[word] = float32(math.Sqrt(float64(squares)))
	}
	return s
}

// weight returns the squared inverse frequency of a run that some words have.
func (s *spellings) weight(words []uint32) float32 {
	idf := float32(1 + kernel.Log(float64(s.Len())/float64(max(len(words), 1))))
	return idf * idf
}

// guess is a vector for an unknown word.
type guess struct {
	vector     []float32 // nil if no word is spelled much like it
	nearest    int       // the word that is spelled most like it
	similarity float32   // the cosine of their runs
}

// guess returns the mean of the words that are spelled most like a token. shared has a 0 for each word.
func (s *spellings) guess(word []byte, shared []float32) guess {
	const neighbors, least, common = 5, 0.1, 5000 // runs that more words have say little, and take long
	var ids []int
	var squares float32
	s.eachRun(word, func(run []byte) {
		if id := s.runs.Find(run); id >= 0 {
			ids = append(ids, id)
		} else {
			squares += s.weight(nil)
		}
	})
	slices.Sort(ids)
	var met []uint32
	for _, id := range slices.Compact(ids) {
		words := s.having[id]
		weight := s.weight(words)
		if squares += weight; len(words) > common {
			continue
		}
		for _, other := range words {
			if shared[other] == 0 {
				met = append(met, other)
			}
			shared[other] += weight
		}
	}
	var all []guess
	for _, other := range met {
		if cosine := shared[other] / s.lengths[other] / float32(math.Sqrt(float64(squares))); cosine >= least {
			all = append(all, guess{nearest: int(other), similarity: cosine})
		}
		shared[other] = 0
	}
	if len(all) == 0 {
		return guess{}
	}
	slices.SortFunc(all, func(a, b guess) int {
		return cmp.Or(cmp.Compare(b.similarity, a.similarity), a.nearest-b.nearest)
	})
	return s.mean(all[:min(len(all), neighbors)])
}

// mean gives the first of some words the vector of all. The nearer ones count for much more.
func (s *spellings) mean(words []guess) guess {
	g := words[0]
	g.vector = make([]float32, s.Dim)
	weight := func(w guess) float32 { return w.similarity * w.similarity * w.similarity }
	var total float32
	for _, w := range words {
		total += float32(weight(w))
	}
	for _, w := range words {
		kernel.AddScaled(g.vector, s.Row(w.nearest), weight(w)/total)
	}
	return g
}

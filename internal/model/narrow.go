package model

import (
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// Narrowed returns a model that reads and scores the rows of a sample as m does. Of each term with over so many keys it
// has only those that the rows have, so it needs no table of them all. each runs a loop, perhaps in parallel.
func (m *Model) Narrowed(sample *table.Sample, keys int, each func(n int, body func(worker, i int))) *Model {
	terms := m.Pipeline.Terms
	var large []int
	for i, t := range terms {
		if t.Keys.Len() > keys {
			large = append(large, i)
		}
	}
	if large == nil {
		return m
	}
	met, reader := make([]dict.Index, len(terms)), m.NewReader()
	reader.EachRow(sample, func(int64) {
		for _, i := range large {
			_ = reader.Row.EachKeys(terms[i], func(some []feature.Key) error { // a row that fails here does in scoring too
				for _, key := range some {
					met[i].Add(key.Text)
				}
				return nil
			})
		}
	})
	p := &narrowed{Predictor: m.Predictor, whole: m, ids: make([][]uint32, len(terms))}
	each(len(large), func(_, k int) {
		i, all := large[k], &terms[large[k]].Keys
		p.ids[i] = []uint32{0} // so that the term still has keys
		for id := 1; id < all.Len(); id++ {
			if met[i].Find(all.At(id)) >= 0 {
				p.ids[i] = append(p.ids[i], uint32(id))
			}
		}
	})
	own := m.part(0, 0, 1).Model
	own.Predictor, own.Training, own.Profile = p, m.Training, m.Profile
	for i, t := range terms {
		if t = new(*t); p.ids[i] != nil {
			t.Keys, t.IDF = t.Keys.Select(p.ids[i], nil), nil
		}
		for j := 0; j < len(p.ids[i]) && terms[i].IDF != nil; j++ {
			t.IDF = append(t.IDF, terms[i].IDF[p.ids[i][j]])
		}
		own.Pipeline.Append(t)
	}
	return own
}

// narrowed is a model's Predictor behind a pipeline that has only some of its keys.
type narrowed struct {
	Predictor
	whole *Model
	ids   [][]uint32 // by term, the keys that it has; nil for all
}

// NewRowScorer implements Predictor.
func (p *narrowed) NewRowScorer(m *Model) RowScorer {
	return &narrowedScorer{narrowed: p, terms: m.Pipeline.Terms, scorer: p.Predictor.NewRowScorer(p.whole)}
}

type narrowedScorer struct {
	*narrowed
	terms   []*feature.Term
	scorer  RowScorer
	entries []feature.Entry
}

// Score implements RowScorer.
func (s *narrowedScorer) Score(dst []float64, entries []feature.Entry) ([]float64, error) {
	s.entries = s.entries[:0]
	term := 0
	for _, e := range entries {
		for e.Feature >= s.terms[term].First+s.terms[term].Keys.Len() {
			term++
		}
		id := e.Feature - s.terms[term].First
		if s.ids[term] != nil {
			id = int(s.ids[term][id])
		}
		s.entries = append(s.entries, feature.Entry{Feature: s.whole.Pipeline.Terms[term].First + id, Value: e.Value})
	}
	return s.scorer.Score(dst, s.entries)
}

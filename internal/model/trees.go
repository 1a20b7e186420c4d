package model

import (
	"bytes"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature"
)

// Trees is the Predictor whose scores are sums of decision trees.
type Trees struct {
	Inputs []feature.Input `json:"inputs"`
	// A score is its intercept plus Spread times the sum of its trees.
	Intercepts []float64 `json:"intercepts"`
	Spread     float64   `json:"spread"`
	// Center is what was taken from the labels in training, before they were divided by Spread.
	Center float64 `json:"center,omitempty"`
	Leaves int     `json:"leaves"` // the most that training allowed

	Trees []tree.Tree `json:"-"` // they take turns among the outputs

	layOut sync.Once
	forest *tree.Forest
}

// Forest returns the trees as they are scored.
func (t *Trees) Forest() *tree.Forest {
	t.layOut.Do(func() { t.forest = tree.NewForest(t.Trees, len(t.Intercepts)) })
	return t.forest
}

// Type implements Predictor.
func (*Trees) Type() string { return "trees" }

// ModelName implements Predictor.
func (*Trees) ModelName() string { return "trees" }

// Size implements Predictor. The weights are the leaves' values.
func (t *Trees) Size() (parameters, nonzero int) {
	for _, one := range t.Trees {
		parameters, nonzero = parameters+len(one.Values), nonzero+countNonzero(one.Values)
	}
	return parameters + len(t.Intercepts), nonzero
}

// Finite implements Predictor.
func (t *Trees) Finite() bool {
	infinite := func(one tree.Tree) bool { return notFinite(float64(kernel.MaxAbs(one.Values))) }
	return !slices.ContainsFunc(t.Intercepts, notFinite) && !notFinite(t.Spread) && !slices.ContainsFunc(t.Trees, infinite)
}

// Encode implements Predictor:
//
//	the fields as JSON | the inputs' bins | the trees
func (t *Trees) Encode(e *container.Encoder) {
	text, _ := json.Marshal(t) // its numbers are finite
	e.Packed(text)
	var bins []byte
	for _, in := range t.Inputs {
		bins = append(bins, in.Bins...)
	}
	e.Packed(bins)
	tree.Encode(e, t.Trees)
}

// Decode implements Predictor.
func (t *Trees) Decode(d *container.Decoder, m *Model) bool {
	if !decodeStrictly(d.Header(), t) || len(t.Intercepts) != m.Loss.Outputs || len(t.Inputs) > tree.MaxInputs {
		return false
	}
	terms, size := m.Pipeline.Terms, 0
	for _, in := range t.Inputs {
		if in.Term < 0 || in.Term >= len(terms) || m.Pipeline.Many(terms[in.Term]) || len(in.Edges) >= math.MaxUint8 {
			return false
		}
		size += terms[in.Term].Keys.Len() + 1
	}
	bins := d.Packed(size)
	if len(bins) != size {
		return false
	}
	for i := range t.Inputs {
		in := &t.Inputs[i]
		in.Bins, bins = bins[:terms[in.Term].Keys.Len()+1], bins[terms[in.Term].Keys.Len()+1:]
	}
	t.Trees = tree.Decode(d, len(t.Inputs))
	return len(t.Trees)%m.Loss.Outputs == 0
}

// decodeStrictly reads JSON that has no unknown key.
func decodeStrictly(text []byte, into any) bool {
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	return strict.Decode(into) == nil
}

// treeScorer is the RowScorer of Trees.
type treeScorer struct {
	*Trees
	model   *Model
	terms   []treeTerm
	row     tree.Row
	credits []float64 // by input
}

type treeTerm struct {
	*feature.Term
	end  int // of its features
	code int // of the last row
}

// NewRowScorer implements Predictor.
func (t *Trees) NewRowScorer(m *Model) RowScorer {
	s := &treeScorer{Trees: t, model: m, row: tree.NewRow(len(t.Inputs))}
	for _, term := range m.Pipeline.Terms {
		s.terms = append(s.terms, treeTerm{Term: term, end: term.First + term.Keys.Len()})
	}
	return s
}

// Score implements RowScorer.
func (s *treeScorer) Score(dst []float64, entries []feature.Entry) ([]float64, error) {
	for i := range s.terms {
		t := &s.terms[i]
		for t.code = 0; len(entries) > 0 && entries[0].Feature < t.end; entries = entries[1:] {
			t.code = 1 + entries[0].Feature - t.First
		}
	}
	return s.scoreCodes(dst), nil
}

// scoreFlat is Score given the feature of each term with keys, which is negative for none.
func (s *treeScorer) scoreFlat(dst []float64, features []int32) []float64 {
	for i := range s.terms {
		if t := &s.terms[i]; t.end > t.First {
			t.code, features = max(1+int(features[0])-t.First, 0), features[1:]
		}
	}
	return s.scoreCodes(dst)
}

func (s *treeScorer) scoreCodes(dst []float64) []float64 {
	for i := range s.Inputs {
		in := &s.Inputs[i]
		s.row.Set(i, in.Bins[s.terms[in.Term].code])
	}
	return s.Scores(dst, s.row)
}

// Scores appends to dst those of a row of inputs.
func (t *Trees) Scores(dst []float64, row tree.Row) []float64 {
	for k, intercept := range t.Intercepts {
		dst = append(dst, intercept+float64(t.Spread*t.Forest().Score(row, k)))
	}
	return dst
}

// TreeRow returns the inputs of the last row. The model must be of trees.
func (s *Scorer) TreeRow() tree.Row { return s.predictor.(*treeScorer).row }

// explain credits each term with what the steps that it decided added.
func (s *treeScorer) explain(p Prediction) (all []Contribution) {
	m := s.model
	s.credits = slices.Grow(s.credits[:0], len(s.Inputs))[:len(s.Inputs)]
	sums := make([]float64, len(s.terms))
	for output, factor := range m.explained(p) {
		s.Forest().Attribute(s.credits, s.row, output)
		for i, credit := range s.credits {
			sums[s.Inputs[i].Term] += float64(factor * s.Spread * credit)
		}
	}
	for i, t := range s.terms {
		if sums[i] == 0 {
			continue
		}
		name := m.Pipeline.NoKeyName(t.Term)
		if t.code > 0 {
			name = m.Pipeline.Name(t.Term, t.code-1)
		}
		all = append(all, Contribution{name, sums[i]})
	}
	return all
}

// explained yields the outputs whose sum, each times a factor, is the score behind a prediction.
func (m *Model) explained(p Prediction) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		switch {
		case m.Loss.Kind != loss.Softmax:
			yield(0, m.Loss.LogOdds(1))
		case m.Loss.Outputs > 2:
			yield(p.Class, 1)
		case yield(0, -1):
			yield(1, 1)
		}
	}
}

package model

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/feature"
)

// Blend is the Predictor whose scores are a weighted sum of those of other predictors. Its pipeline has the terms
// of one part after another.
type Blend struct {
	Parts []Part
}

// Part is a model in a blend. Its columns are the blend's.
type Part struct {
	*Model
	Weight float64
}

// partHeader is what a file has of a part before its predictor's own section.
type partHeader struct {
	header
	Weight float64 `json:"weight"`
	Terms  int     `json:"terms"`
}

// NewBlend joins models of one label and loss that were trained on the same columns.
func NewBlend(parts []Part) *Model {
	first := parts[0].Model
	m := &Model{
		Label: first.Label, Loss: first.Loss, Threshold: first.Threshold, Layout: first.Layout,
		Pipeline: new(feature.Pipeline), Training: first.Training,
	}
	m.Layout.Features = nil
	for _, part := range parts {
		m.Layout.Features = append(m.Layout.Features, part.Layout.Features...)
		moved := map[int]int{}
		for i, c := range part.Pipeline.Columns {
			if moved[i] = m.Pipeline.Column(c.Name); moved[i] < 0 {
				moved[i], m.Pipeline.Columns = len(m.Pipeline.Columns), append(m.Pipeline.Columns, new(*c))
			}
		}
		for i, t := range part.Pipeline.Terms {
			m.Pipeline.AppendCopy(t, moved)
			m.Importance = append(m.Importance, part.Weight*part.Importance[i])
		}
	}
	slices.Sort(m.Layout.Features)
	m.Layout.Features = slices.Compact(m.Layout.Features)
	blend, from := new(Blend), 0
	for _, part := range parts {
		own := m.part(from, len(part.Pipeline.Terms), part.Weight)
		own.Predictor, own.Training = part.Predictor, part.Training
		blend.Parts, from = append(blend.Parts, own), from+len(part.Pipeline.Terms)
	}
	m.Predictor = blend
	return m
}

// part returns a model, without its predictor, of some of the terms.
func (m *Model) part(from, terms int, weight float64) Part {
	own := &Model{Label: m.Label, Loss: m.Loss, Threshold: m.Threshold, Layout: m.Layout, Pipeline: new(feature.Pipeline)}
	for _, c := range m.Pipeline.Columns {
		own.Pipeline.Columns = append(own.Pipeline.Columns, new(*c))
	}
	for i := from; i < from+terms; i++ {
		own.Pipeline.Append(new(*m.Pipeline.Terms[i]))
		own.Importance = append(own.Importance, m.Importance[i]/weight)
	}
	return Part{own, weight}
}

// Type implements Predictor.
func (*Blend) Type() string { return "blend" }

// ModelName implements Predictor.
func (*Blend) ModelName() string { return "auto" }

// Size implements Predictor.
func (b *Blend) Size() (parameters, nonzero int) {
	for _, part := range b.Parts {
		parameters, nonzero = parameters+part.Parameters(), nonzero+part.Nonzero()
	}
	return parameters, nonzero
}

// Finite implements Predictor.
func (b *Blend) Finite() bool {
	return !slices.ContainsFunc(b.Parts, func(p Part) bool { return !p.finite() || notFinite(p.Training.Objective) })
}

// Encode implements Predictor:
//
//	parts | for each: its header as JSON, what its predictor writes
func (b *Blend) Encode(e *container.Encoder) {
	e.Int(len(b.Parts))
	for _, part := range b.Parts {
		h := partHeader{header{Type: part.Predictor.Type(), Training: part.Training}, part.Weight, len(part.Pipeline.Terms)}
		if p, ok := part.Predictor.(headerUser); ok {
			p.writeHeader(&h.header)
		}
		text, _ := json.Marshal(h) // its numbers are finite
		e.Packed(text)
		part.Predictor.Encode(e)
		if p, ok := part.Predictor.(restWriter); ok {
			rest := bytes.NewBuffer(e.Data)
			_ = p.writeRest(rest) // from memory, into memory
			e.Data = rest.Bytes()
		}
	}
}

// Decode implements Predictor.
func (b *Blend) Decode(d *container.Decoder, m *Model) bool {
	from, terms := 0, len(m.Pipeline.Terms)
	const maxParts = 64 // each gets a copy of the columns
	for range d.Int(maxParts) {
		var h partHeader
		if !decodeStrictly(d.Header(), &h) || Predictors[h.Type] == nil || h.Type == b.Type() ||
			h.Terms < 0 || h.Terms > terms-from || !(h.Weight > 0) {
			return false
		}
		part := m.part(from, h.Terms, h.Weight)
		part.Predictor, part.Training = Predictors[h.Type](), h.Training
		if p, ok := part.Predictor.(headerUser); ok && p.readHeader(&h.header) != nil ||
			!part.Predictor.Decode(d, part.Model) {
			return false
		}
		b.Parts, from = append(b.Parts, part), from+h.Terms
	}
	return len(b.Parts) > 0 && from == terms
}

// blendScorer is the RowScorer of a Blend.
type blendScorer struct {
	*Blend
	scorers []RowScorer
	entries [][]feature.Entry // by part, those of the last row
	scores  []float64
}

// NewRowScorer implements Predictor.
func (b *Blend) NewRowScorer(*Model) RowScorer {
	s := &blendScorer{Blend: b, entries: make([][]feature.Entry, len(b.Parts))}
	for _, part := range b.Parts {
		s.scorers = append(s.scorers, part.Predictor.NewRowScorer(part.Model))
	}
	return s
}

// Score implements RowScorer.
func (s *blendScorer) Score(dst []float64, entries []feature.Entry) (_ []float64, err error) {
	start, first := len(dst), 0
	dst = append(dst, make([]float64, s.Parts[0].Loss.Outputs)...)
	for i, part := range s.Parts {
		own, end := s.entries[i][:0], first+part.Pipeline.Features()
		for ; len(entries) > 0 && entries[0].Feature < end; entries = entries[1:] {
			own = append(own, feature.Entry{Feature: entries[0].Feature - first, Value: entries[0].Value})
		}
		s.entries[i], first = own, end
		if s.scores, err = s.scorers[i].Score(s.scores[:0], own); err != nil {
			return dst, err
		}
		for k, score := range s.scores {
			dst[start+k] += float64(part.Weight * score)
		}
	}
	return dst, nil
}

// explain adds up the parts' contributions that have one name.
func (s *blendScorer) explain(p Prediction) (all []Contribution) {
	places := map[string]int{}
	for i, part := range s.Parts {
		for _, c := range part.contributions(s.scorers[i], s.entries[i], p, len(s.entries[i])) {
			place, known := places[c.Feature]
			if !known {
				place, places[c.Feature], all = len(all), len(all), append(all, Contribution{Feature: c.Feature})
			}
			all[place].Value += float64(part.Weight * c.Value)
		}
	}
	return all
}

// Parts returns those of a blend, any other model as its only part, and none for nil.
func (m *Model) Parts() []Part {
	if m == nil {
		return nil
	}
	if blend, ok := m.Predictor.(*Blend); ok {
		return blend.Parts
	}
	return []Part{{m, 1}}
}

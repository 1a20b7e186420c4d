package model

import (
	"errors"
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// contextScorer is a RowScorer that can compute once what many rows share.
type contextScorer interface {
	// share takes the shared entries, and reports whether scoreBeside can be used with them.
	share(entries []feature.Entry) bool
	// scoreBeside is Score for the shared entries and some others. It may decline.
	scoreBeside(dst []float64, own []feature.Entry) (scores []float64, done bool)
	// scoreFlatBeside is the same for what a feature.Flat gives.
	scoreFlatBeside(dst []float64, features []int32, values []float64) (scores []float64, done bool)
}

// sharedContext is the values that the candidates of a Scorer have in common.
type sharedContext struct {
	active   bool
	known    bool            // it has a key that the model knows
	columns  []bool          // those that are in entries
	entries  []feature.Entry // in ascending order
	repeated map[string]any  // the values that are encoded with each candidate
	fast     contextScorer   // or nil
	sparse   bool            // a sparse column is among columns, to which a candidate may add
	merged   []feature.Entry
	// flat encodes the candidates that have only the first one's columns. It is nil if those do not suit.
	flat        *feature.Flat
	hasFirst    bool
	flatEntries []feature.Entry
}

// SetContext encodes the values that the following calls of Candidate share. They must not change meanwhile.
func (s *Scorer) SetContext(values map[string]any) error {
	pipeline := s.model.Pipeline
	crossed := make([]bool, len(pipeline.Columns))
	for _, t := range pipeline.Terms {
		for _, part := range t.Parts {
			crossed[part.Column] = crossed[part.Column] || len(t.Parts) > 1
		}
	}
	anyCrossed := slices.Contains(crossed, true)
	c := &s.context
	*c = sharedContext{entries: c.entries[:0], merged: c.merged, flatEntries: c.flatEntries, columns: make([]bool, len(crossed))}
	c.repeated = map[string]any{}
	once := make(map[string]any, len(values))
	for name, value := range values {
		// A cross needs the cells of all its columns, and what a near name means depends on the others in the row.
		switch n := s.nameInfo(name); {
		case n.placed && crossed[n.place.column], !n.placed && (n.isNear || n.read && anyCrossed):
			c.repeated[name] = value
		default:
			once[name] = value
		}
	}
	if err := s.collectValues(c.repeated, nil); err != nil && !s.hasNearName(c.repeated) {
		return err
	}
	if err := s.collectValues(once, nil); err != nil {
		return err
	}
	entries, err := s.row.Encode()
	if err != nil {
		return err
	}
	c.entries, c.known = append(c.entries, entries...), s.known
	for i, column := range pipeline.Columns {
		c.columns[i] = s.has(i)
		c.sparse = c.sparse || c.columns[i] && column.Kind == feature.Sparse
	}
	if fast, ok := s.predictor.(contextScorer); ok && fast.share(c.entries) {
		c.fast = fast
	}
	return nil
}

func (s *Scorer) hasNearName(values map[string]any) bool {
	for name := range values {
		if s.nameInfo(name).isNear {
			return true
		}
	}
	return false
}

// Candidate is Values for a row that also has the values of the context. Of those columns it may add only to
// sparse ones.
func (s *Scorer) Candidate(row map[string]any) ([]float64, error) {
	c := &s.context
	var own []feature.Entry
	if c.encodeFlat(row) {
		features, values := c.flat.Features()
		if c.fast != nil {
			var done bool
			if s.scores, done = c.fast.scoreFlatBeside(s.scores[:0], features, values); done {
				return s.finiteScores()
			}
		}
		own = c.entriesOf(features, values)
	} else {
		var err error
		if own, err = s.encodeCandidate(row); err != nil {
			return nil, err
		}
	}
	done := false
	if c.fast != nil && (!c.sparse || !slices.ContainsFunc(own, c.has)) {
		s.scores, done = c.fast.scoreBeside(s.scores[:0], own)
	}
	if !done {
		var err error
		if s.scores, err = s.predictor.Score(s.scores[:0], c.merge(own)); err != nil {
			return nil, err
		}
	}
	return s.finiteScores()
}

func (c *sharedContext) encodeFlat(row map[string]any) bool {
	if c.flat == nil {
		return false
	}
	present, ok := c.flat.Encode(row)
	return ok && present > 0 && present == len(row)
}

func (c *sharedContext) entriesOf(features []int32, values []float64) []feature.Entry {
	entries, n := slices.Grow(c.flatEntries[:0], len(features))[:len(features)], 0
	for i, j := range features {
		entries[n] = feature.Entry{Feature: int(j), Value: kernel.Values[float64](values).At(i)}
		n += int(^uint32(j) >> 31) // whether a value is known is too random to branch on
	}
	c.flatEntries = entries
	return entries[:n]
}

// encodeCandidate takes any row. The first decides the columns of the flat ones.
func (s *Scorer) encodeCandidate(row map[string]any) ([]feature.Entry, error) {
	c := &s.context
	c.active = true
	err := s.collectValues(row, c.repeated)
	c.active = false
	if err != nil {
		return nil, err
	}
	if !s.known && !c.known {
		return nil, errors.New(s.model.noKnownKey())
	}
	for i, given := range s.given {
		if given == s.rows && c.columns[i] && s.model.Pipeline.Columns[i].Kind != feature.Sparse {
			return nil, errInContext(s.model.Pipeline.Columns[i].Name)
		}
	}
	if !c.hasFirst && len(c.repeated) == 0 {
		columns := make([]bool, len(s.given))
		for i, given := range s.given {
			columns[i] = given == s.rows
		}
		c.flat, c.hasFirst = feature.NewFlatOf(s.model.Pipeline, columns), true
	}
	return s.row.Encode()
}

func errInContext(column string) error {
	return &table.ValueError{Column: column, Reason: "the context has it too; give it in only one of them"}
}

func (c *sharedContext) has(e feature.Entry) bool {
	_, found := slices.BinarySearchFunc(c.entries, e, func(a, b feature.Entry) int { return a.Feature - b.Feature })
	return found
}

// merge returns the shared entries with a row's own. The values of a sparse feature add up.
func (c *sharedContext) merge(own []feature.Entry) []feature.Entry {
	merged, shared := c.merged[:0], c.entries
	for _, e := range own {
		for len(shared) > 0 && shared[0].Feature < e.Feature {
			merged, shared = append(merged, shared[0]), shared[1:]
		}
		if len(shared) > 0 && shared[0].Feature == e.Feature {
			e.Value += shared[0].Value
			shared = shared[1:]
		}
		merged = append(merged, e)
	}
	merged = append(merged, shared...)
	c.merged = merged
	return merged
}

// linearScorer is the RowScorer of a Linear. Its intercepts include the shared entries.
type linearScorer struct {
	*Linear
	beside Linear
}

func (s *linearScorer) share(entries []feature.Entry) bool {
	s.beside.Weights, s.beside.Sparse = s.Weights, s.Sparse
	s.beside.Intercepts, _ = s.Score(s.beside.Intercepts[:0], entries) // it never fails
	return true
}

func (s *linearScorer) scoreBeside(dst []float64, own []feature.Entry) ([]float64, bool) {
	scores, err := s.beside.Score(dst, own)
	return scores, err == nil
}

func (s *linearScorer) scoreFlatBeside(dst []float64, features []int32, values []float64) ([]float64, bool) {
	if s.Sparse != nil {
		return dst, false
	}
	return s.beside.scoreFlat(dst, features, values), true
}

func (s *netScorer) share(entries []feature.Entry) bool {
	if s.context == nil {
		s.context = s.network.Net.NewContext(s.network.Parameters)
	}
	if s.context == nil {
		return false
	}
	if _, err := s.Score(nil, entries); err != nil {
		return false
	}
	s.context.Share(s.pass)
	return true
}

func (s *netScorer) scoreBeside(dst []float64, own []feature.Entry) ([]float64, bool) {
	if len(own) > nn.MaxOwn || s.setInput(own) != nil {
		return dst, false
	}
	s.network.Scale(&s.input)
	s.outputs = s.context.Score(s.outputs[:0], s.input.Features, s.input.Values)
	return s.network.Scores(dst, s.outputs), true
}

// scoreFlatBeside gives an unknown category the first feature with the value 0, so that every row takes the same branches.
func (s *netScorer) scoreFlatBeside(dst []float64, features []int32, values []float64) ([]float64, bool) {
	if len(features) > nn.MaxOwn {
		return dst, false
	}
	b := &s.input
	b.Features, b.Values = b.Features[:0], b.Values[:0]
	for i, j := range features {
		none := j >> 31
		b.Features = append(b.Features, uint32(j&^none))
		b.Values = append(b.Values, float32(none+1)*float32(kernel.Values[float64](values).At(i)))
	}
	s.network.Scale(b)
	s.outputs = s.context.Score(s.outputs[:0], b.Features, b.Values)
	return s.network.Scores(dst, s.outputs), true
}

package model

import (
	"slices"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model/drift"
)

// Reader reads rows as a Scorer does, but keeps their values and does not score them. It belongs to one goroutine.
type Reader struct {
	scorer *Scorer
	// Row has the last row's values.
	Row *feature.Row
}

// NewReader returns a reader. The model needs no parameters for it.
func (m *Model) NewReader() *Reader {
	encoder, row := feature.NewReader(m.Pipeline)
	scorer := m.newScorer(encoder)
	scorer.unknown = func(string) {}
	return &Reader{scorer, row}
}

// Values reads a row of Go values, and those of its context, which may be nil. unknown gets the keys that training
// did not have.
func (r *Reader) Values(row, context map[string]any, unknown func(key string)) error {
	r.scorer.unknown = unknown
	return r.scorer.collectValues(row, context)
}

// Renamed returns a sample of a table whose columns may be matched by position, with the names of training.
func (m *Model) Renamed(sample table.Sample, naming table.Naming) *table.Sample {
	var b table.Batch
	sample.Fill(&b, nil)
	b.Naming, sample.Fields = naming, slices.Clone(sample.Fields)
	names, _ := m.trainingNames(&b) // columns that do not match keep their own
	for i, name := range names {
		sample.Fields[i].Name = name
	}
	return &sample
}

// bindSample is Bind for a batch of a sample, in which a row may be empty, and any column absent.
func (s *Scorer) bindSample(b *table.Batch) error {
	err := s.Bind(b)
	s.binding.typos, s.binding.keyed = nil, false
	return err
}

// EachRow reads the good rows of a sample, and calls visit with each one's number in its table.
func (r *Reader) EachRow(sample *table.Sample, visit func(number int64)) {
	for b, rows := range sample.Batches() {
		if r.scorer.bindSample(b) != nil {
			return
		}
		for i, row := range rows {
			if r.scorer.collect(i) == nil {
				visit(row.Number)
			}
		}
	}
}

// EachRow scores the good rows of a sample, and calls visit with each one's number in its table.
func (s *Scorer) EachRow(sample *table.Sample, visit func(scores []float64, number int64)) {
	for b, rows := range sample.Batches() {
		if s.bindSample(b) != nil {
			return
		}
		for i, row := range rows {
			if scores, err := s.Row(i); err == nil {
				visit(scores, row.Number)
			}
		}
	}
}

// EachPrediction is EachRow with predictions.
func (s *Scorer) EachPrediction(sample *table.Sample, visit func(p drift.Prediction, number int64)) {
	s.EachRow(sample, func(scores []float64, number int64) {
		visit(s.model.Predict(scores, s.model.Threshold).Watched(), number)
	})
}

// Watched returns what package drift takes of a prediction.
func (p Prediction) Watched() drift.Prediction {
	return drift.Prediction{Value: p.Value, Probabilities: p.Probabilities}
}

// Reference returns the model's profile, ready to be compared with, or nil if it has none.
func (m *Model) Reference() *drift.Reference {
	if m.Profile == nil {
		return nil
	}
	return drift.NewReference(m.Profile, m.Pipeline, m.Label.Classes)
}

// AddTo gives a sample the bound batch, with the columns that the model reads under the names that they have in it.
func (s *Scorer) AddTo(sample *table.Sample) {
	names := make([]string, len(s.batch.Columns))
	for i, source := range s.binding.sources {
		p := s.binding.places[i]
		if names[source] = s.binding.names[source]; p.key == nil && !s.binding.near[i] {
			names[source] = s.model.Pipeline.Columns[p.column].Name
		}
	}
	sample.Add(s.batch, nil, func(column int) string { return names[column] })
}

// Watch tells when the batches that a model scores are unlike its training rows. It keeps a sample of them, so it
// costs little however many they are. It is not safe for concurrent use. That of a model without a profile is nil,
// and finds nothing.
type Watch struct {
	reference *drift.Reference
	window    *drift.Window
	reader    *Reader
	scorer    *Scorer
	sample    table.Sample
}

// NewWatch returns a watch that has seen no rows.
func (m *Model) NewWatch() *Watch {
	reference := m.Reference()
	if reference == nil {
		return nil
	}
	return &Watch{reference: reference, window: reference.NewWindow(), reader: m.NewReader(), scorer: m.NewScorer()}
}

// Add takes the batch that is bound to one of the model's scorers.
func (w *Watch) Add(s *Scorer) {
	if w != nil {
		s.AddTo(&w.sample)
	}
}

// Findings judges the batches since it was last called, alone and with the latest before them. It returns only what it
// has not returned before; drift.Warnings words that. A few rows wait for more, unless they are the last.
func (w *Watch) Findings(last bool) []drift.Check {
	const few = 32
	if w == nil || w.sample.Total < few && !last {
		return nil
	}
	tally := w.window.Latest
	w.sample.Thin()
	w.reader.Count(w.reference, tally, &w.sample)
	w.scorer.EachPrediction(&w.sample, func(p drift.Prediction, _ int64) { w.reference.CountScore(tally, p) })
	w.sample = table.Sample{}
	return w.window.Look()
}

// Count adds the rows of a sample to a tally.
func (r *Reader) Count(reference *drift.Reference, tally *drift.Tally, sample *table.Sample) {
	standsFor := float64(sample.Total) / float64(len(sample.Rows))
	r.EachRow(sample, func(int64) { reference.Count(tally, r.Row, standsFor) })
}

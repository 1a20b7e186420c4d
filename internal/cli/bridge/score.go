package bridge

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// score sends each row's numbers, or its contributions.
func (s *server) score(ctx context.Context, q *request) (err error) {
	m := s.model
	if q.Explain > 0 && !m.CanExplain() {
		return errors.New("explain needs a linear model, trees or a factorisation machine without --layers")
	}
	if s.env == nil {
		r := s.Runtime
		r.Note, r.Warn, r.Progress = s.conn.Note, s.conn.Warn, s.conn.Progress
		if s.env, err = run.Start(r); err != nil {
			return err
		}
	}
	if s.session == nil {
		s.session = score.NewSession(s.env, m)
	}
	out := frames{s.conn, outputFrame}
	appendRow := func(dst []byte, scorer *model.Scorer, p model.Prediction) ([]byte, error) {
		if q.Explain > 0 {
			return appendContributions(dst, scorer.Explain(p, q.Explain))
		}
		return appendNumbers(dst, m, p), nil
	}
	if q.Cells != nil {
		b, err := s.row.fill(q)
		if err != nil {
			return err
		}
		return s.session.PredictBatch(b, out, appendRow)
	}
	in := ingest.Input{Paths: q.Paths}
	if len(q.Paths) == 0 {
		if in.Source, err = s.openRows(q, "scoring", columnar.Options{Want: m.Wants, Durations: score.Hints(m).Durations}); err != nil {
			return err
		}
	}
	return s.session.Predict(ctx, in, out, appendRow)
}

// appendNumbers appends float64s: the number, the positive class's probability or those of all classes; and then
// the predicted class, or for several labels a row whether each class is predicted.
func appendNumbers(dst []byte, m *model.Model, p model.Prediction) []byte {
	le := binary.LittleEndian
	if p.Probabilities == nil {
		dst = le.AppendUint64(dst, math.Float64bits(p.Value))
	}
	for _, probability := range p.Probabilities {
		dst = le.AppendUint64(dst, math.Float64bits(probability))
	}
	if !m.Label.Several {
		return le.AppendUint64(dst, math.Float64bits(float64(p.Class)))
	}
	flags := len(dst)
	dst = append(dst, make([]byte, 8*len(p.Probabilities))...)
	for class := range m.Labels(p, m.Threshold) {
		le.PutUint64(dst[flags+8*class:], math.Float64bits(1))
	}
	return dst
}

// appendContributions appends a line of JSON.
func appendContributions(dst []byte, contributions []model.Contribution) ([]byte, error) {
	pairs := make([][2]any, len(contributions))
	for i, c := range contributions {
		pairs[i] = [2]any{c.Feature, c.Value}
	}
	line, err := json.Marshal(pairs)
	return append(append(dst, line...), '\n'), err
}

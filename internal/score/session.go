package score

import (
	"context"
	"errors"
	"io"

	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// Session scores one input after another with the same model.
type Session struct {
	pass    *Pass
	outputs [][]byte // by worker
}

// NewSession prepares a session.
func NewSession(env *run.Env, m *model.Model) *Session {
	s := &Session{pass: NewPass(env, m, false), outputs: make([][]byte, env.Threads)}
	s.pass.everyRow, s.pass.watch = true, m.NewWatch()
	return s
}

// AppendRow appends the output for the row that a scorer last had. Goroutines call it at once.
type AppendRow func(dst []byte, scorer *model.Scorer, p model.Prediction) ([]byte, error)

// Predict writes the output of every row, in order.
func (s *Session) Predict(ctx context.Context, in ingest.Input, w io.Writer, appendRow AppendRow) error {
	p := s.pass
	sources, err := p.open(ctx, in, nil)
	if err != nil {
		return err
	}
	err = p.run(ctx, sources, func(worker int, _ *table.Batch) (rowHandler, error) {
		return s.handler(worker, appendRow), nil
	}, func(worker int) error {
		_, err := w.Write(s.outputs[worker])
		return err
	})
	if fault, bad := errors.AsType[*table.RowError](err); bad {
		return fault // without the advice to skip it, which a session cannot
	} else if err != nil {
		return err
	}
	p.warnOfDrift(in.Source == nil) // a caller's few rows wait for those of its next calls
	return nil
}

// PredictBatch is Predict for a batch that is too small to be worth waking other threads.
func (s *Session) PredictBatch(b *table.Batch, w io.Writer, appendRow AppendRow) error {
	p := s.pass
	if err := p.Scorers[0].Bind(b); err != nil {
		return err
	}
	if err := p.scoreRows(p.Scorers[0], b.Rows, s.handler(0, appendRow), nil); err != nil {
		return err
	}
	p.Rows += int64(b.Rows)
	p.watch.Add(p.Scorers[0])
	p.warnOfDrift(false)
	_, err := w.Write(s.outputs[0])
	return err
}

// handler starts a worker's output for a batch.
func (s *Session) handler(worker int, appendRow AppendRow) rowHandler {
	m, scorer, output := s.pass.model, s.pass.Scorers[worker], &s.outputs[worker]
	*output = (*output)[:0]
	return func(_ int, scores []float64) (err error) {
		*output, err = appendRow(*output, scorer, m.Predict(scores, m.Threshold))
		return err
	}
}

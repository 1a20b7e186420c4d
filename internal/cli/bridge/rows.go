package bridge

import (
	"io"
	"sync"

	"github.com/covey-ml/covey/internal/data/format/arrowfile"
	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/run"
)

// arrowRows is the table.Source of a request's Arrow stream.
type arrowRows struct {
	file    *arrowfile.File
	request *request
	conn    *conn
	stage   run.Stage

	mu    sync.Mutex
	index int
	done  int64
}

func (s *server) openRows(q *request, stage string, o columnar.Options) (table.Source, error) {
	file, err := arrowfile.OpenStream(rowsInput, q.messages[rowsInput], o)
	if err != nil {
		return nil, err
	}
	return &arrowRows{file: file, request: q, conn: s.conn, stage: run.Stage{Name: stage}}, nil
}

func (r *arrowRows) Next(b *table.Batch) error {
	b.Reset()
	r.mu.Lock()
	fill, err := r.file.Cut()
	b.Index = r.index
	if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		r.index++
	}
	r.mu.Unlock()
	if err != nil {
		return err
	}
	if err := fill(b); err != nil {
		return err
	}
	if r.request.Keyed {
		b.Naming = table.ByKey
	}
	r.mu.Lock()
	r.done += int64(b.Rows)
	done := r.done
	r.mu.Unlock()
	r.conn.Progress(r.stage, done, r.request.Rows)
	return nil
}

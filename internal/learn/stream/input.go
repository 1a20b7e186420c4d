package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/featurize"
)

// input is a job's sources, with the first batches if those have been read ahead.
type input struct {
	sources []table.Source
	reading func() (json.RawMessage, error)

	head       []*table.Batch
	rows, size int // of the head
	taken      int // batches of the first source that are in the head
}

func (t *training) openInput(ctx context.Context, spec *featurize.Spec) (err error) {
	hints, budget := t.job.Hints, t.env.Budget
	hints.SpacedTables, hints.Require, hints.Hold = true, budget.RequireForRow, budget.RequireForPart
	hints.Want = func(name string) bool { return !spec.Spares(name) }
	t.input = new(input)
	t.input.sources, t.input.reading, err = ingest.Sources(ctx, t.env, t.job.Input, hints, "reading",
		func(_ *colstore.Dataset, f table.Field) bool { return spec.Wants(f) })
	return err
}

// readAhead extends the head to some rows, or to the end.
func (in *input) readAhead(ctx context.Context, rows int) error {
	b := new(table.Batch)
	for in.rows < rows && len(in.sources) > 0 {
		err := in.sources[0].Next(b)
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			in.sources, in.taken = in.sources[1:], 0
			continue
		}
		if err := cmp.Or(ctx.Err(), ingest.WithRemedy(err)); err != nil {
			return err
		}
		in.head = append(in.head, b.Head(b.Rows))
		in.rows, in.size, in.taken = in.rows+b.Rows, in.size+len(b.Text), in.taken+1
	}
	return nil
}

// first returns a source of copies of the head's first rows.
func (in *input) first(rows int) table.Source {
	s := new(batches)
	for _, b := range in.head {
		if rows <= 0 {
			break
		}
		own := b.Head(min(rows, b.Rows))
		if own.Naming == table.ByKey { // a key of later rows is no column yet
			own.Columns = slices.DeleteFunc(own.Columns, func(c table.Column) bool { return len(c.Cells) == 0 })
		}
		s.rest, rows = append(s.rest, own), rows-b.Rows
	}
	return s
}

// each is table.Each for all rows, the head's first.
func (in *input) each(ctx context.Context, workers int, work, inOrder table.Step) error {
	sources := append([]table.Source{&batches{rest: in.head}}, in.sources...)
	if len(sources) > 1 {
		sources[1] = following{sources[1], in.taken}
	}
	in.head, in.sources = nil, nil
	for _, source := range sources {
		if err := table.Each(ctx, source, workers, work, inOrder); err != nil {
			return err
		}
	}
	return nil
}

// batches is the source of batches that are in memory. It gives each away.
type batches struct {
	mu   sync.Mutex
	rest []*table.Batch
	next int
}

func (s *batches) Next(b *table.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.rest) == 0 {
		return io.EOF
	}
	*b = *s.rest[0]
	b.Index = s.next
	s.rest[0], s.rest, s.next = nil, s.rest[1:], s.next+1
	return nil
}

// following is a source some of whose batches have been taken.
type following struct {
	table.Source
	taken int
}

func (s following) Next(b *table.Batch) error {
	err := s.Source.Next(b)
	b.Index -= s.taken
	return err
}

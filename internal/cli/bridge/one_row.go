package bridge

import (
	"errors"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
)

// oneRow makes a batch of a single row that came in the request itself. Arrow's metadata for it would take several
// times as long to write and to read as the row does to score.
type oneRow struct {
	names  []string // of the last one
	fields []*table.Field
	batch  table.Batch
}

// fill returns the batch that an Arrow stream of the request's row would give.
func (r *oneRow) fill(q *request) (*table.Batch, error) {
	if !slices.Equal(q.Names, r.names) {
		r.names, r.fields = q.Names, nil
		for i, name := range q.Names {
			r.fields = append(r.fields, new(columnar.Bytes(0).Field(columnar.TopName(name, i), columnar.InRow, false)))
		}
		columnar.MakeDistinct(r.fields)
	}
	if len(q.Cells) != len(r.fields) {
		return nil, errors.New("the row does not have a cell for each name")
	}
	b := &r.batch
	b.Reset()
	columnar.Begin(b, rowsInput, 1, 1)
	if q.Keyed {
		b.Naming = table.ByKey
	}
	for i, cell := range q.Cells {
		start := len(b.Text)
		switch value := cell.(type) {
		case string:
			b.Text = append(b.Text, strings.TrimSpace(value)...)
		case float64:
			b.Text = table.AppendNumber(b.Text, value, 64)
		}
		c := &b.Columns[b.AddColumn(*r.fields[i])]
		c.Cells = append(c.Cells, table.Span{Start: uint32(start), End: uint32(len(b.Text))})
	}
	b.Pad()
	return b, nil
}

package parquet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/testenv"
)

type batches struct {
	mu    sync.Mutex
	file  *File
	index int
}

func (s *batches) Next(b *table.Batch) error {
	s.mu.Lock()
	fill, err := s.file.Cut()
	b.Index = s.index
	s.index++
	s.mu.Unlock()
	if err != nil {
		return err
	}
	b.Reset()
	return fill(b)
}

// contents is a file as text. Several cells of a row are formatted [a b], and values [a:1 b:2].
type contents struct {
	fields      []table.Field
	rows        [][]string
	largestText int
	want        func(string) bool
}

func (c *contents) header() string {
	var names []string
	for _, f := range c.fields {
		names = append(names, f.Name)
	}
	return strings.Join(names, "|")
}

func read(data []byte) (*contents, error) {
	return readFrom(bytes.NewReader(data), len(data), nil, 3)
}

func readFrom(r io.ReaderAt, size int, want func(string) bool, workers int) (*contents, error) {
	f, err := Open("test.parquet", r, int64(size), columnar.Options{Want: want})
	if err != nil {
		return nil, err
	}
	c := &contents{want: want}
	err = table.Each(context.Background(), &batches{file: f}, workers, func(int, *table.Batch) error { return nil },
		c.add)
	if err == nil && f.rows != int64(len(c.rows)) {
		panic("Rows is wrong")
	}
	return c, err
}

var errManyRows = fmt.Errorf("more rows than any test writes")

// add panics at a batch that breaks table's rules, since tests of bad files accept any error.
func (c *contents) add(_ int, b *table.Batch) error {
	if b.Rows > table.MaxRows || b.Naming != table.ByHeader || cap(b.Text)-len(b.Text) < table.Padding ||
		b.Origin.First != int64(len(c.rows)+1) || b.Origin.Unit != "row" {
		panic("bad batch")
	}
	if len(c.rows) > 1<<18 {
		return errManyRows
	}
	c.fields, c.largestText = nil, max(c.largestText, len(b.Text))
	rows := make([][]string, b.Rows)
	for i := range b.Columns {
		if c.want != nil && !c.want(b.Columns[i].Name) {
			if len(b.Columns[i].Cells) > 0 {
				panic("cells that are not wanted")
			}
			continue
		}
		b.Untype(i)
		column := b.Columns[i]
		if !slices.IsSorted(column.Rows) || column.Dense() == column.Form.Many() ||
			column.Dense() && len(column.Cells) != b.Rows {
			panic("bad column")
		}
		c.fields = append(c.fields, column.Field)
		cells := make([][]string, b.Rows)
		for i, span := range column.Cells {
			cell, row := string(b.Cell(span)), i
			if !utf8.ValidString(cell) {
				panic("bad cell")
			}
			if column.Form == table.Sparse {
				cell += fmt.Sprint(":", column.Values[i])
			}
			if column.Form.Many() {
				row = int(column.Rows[i])
			}
			cells[row] = append(cells[row], cell)
		}
		for row := range rows {
			if column.Form.Many() {
				rows[row] = append(rows[row], fmt.Sprint(cells[row]))
			} else {
				rows[row] = append(rows[row], cells[row][0])
			}
		}
	}
	c.rows = append(c.rows, rows...)
	return nil
}

func write[T any](t testing.TB, rows []T, options ...library.WriterOption) []byte {
	t.Helper()
	var file bytes.Buffer
	testenv.Must(t, library.Write(&file, rows, options...))
	return file.Bytes()
}

// editFooter returns the file with other metadata.
func editFooter(t testing.TB, data []byte, edit func(*format.FileMetaData)) []byte {
	t.Helper()
	end, metadata := len(data)-trailerSize, new(format.FileMetaData)
	start := end - int(le.Uint32(data[end:]))
	testenv.Must(t, thrift.Unmarshal(new(thrift.CompactProtocol), data[start:end], metadata))
	edit(metadata)
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), metadata)
	testenv.Must(t, err)
	return slices.Concat(data[:start], footer, le.AppendUint32(nil, uint32(len(footer))), []byte(magic))
}

// expect compares a file with its header and rows, whose cells are joined by |.
func expect(t *testing.T, data []byte, want ...string) {
	t.Helper()
	c, err := read(data)
	testenv.Must(t, err)
	got := []string{c.header()}
	for _, row := range c.rows {
		got = append(got, strings.Join(row, "|"))
	}
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d:\n got %.300s\nwant %.300s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d lines, want %d", len(got), len(want))
	}
}

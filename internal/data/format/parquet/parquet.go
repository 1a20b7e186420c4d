// Package parquet reads Parquet files as batches of cells.
//
// parquet-go decodes the metadata, the levels and the values. Pages are framed here, because its own page
// reader allocates whatever a damaged header asks for, takes at most 65,534 columns, and prints warnings
// about fastparquet's files. Cut just fetches pages; the fills decompress and decode them in parallel.
package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
)

const parallelReads = 16

// File is a Parquet file being read from its first row to its last.
type File struct {
	path    string
	options columnar.Options
	source  *source
	columns []*column
	leaves  []*leaf // those that the columns need, each once
	rows    int64

	groups    []rowGroup // not yet begun
	chunks    []*chunk   // of the current row group, one for each of leaves
	left      int64      // rows of it not yet cut
	batchRows int
	cut       int64 // rows of the file cut so far
	end       int64 // the row at which to stop
	err       error
}

// Open reads a file's footer. Path only names the file in errors.
func Open(path string, r io.ReaderAt, size int64, o columnar.Options) (*File, error) {
	return open(path, r, size, o, (*schema).flatten)
}

// OpenLeaves is Open with a column for each leaf, a map's keys too. Its name is the leaf's path, joined by dots.
// Strings keep their outer spaces.
func OpenLeaves(path string, r io.ReaderAt, size int64, o columnar.Options) (*File, error) {
	return open(path, r, size, o, (*schema).addLeaves)
}

func open(path string, r io.ReaderAt, size int64, o columnar.Options, add columnAdder) (*File, error) {
	f := &File{path: path, options: o}
	if err := guard(func() error { return f.open(r, size, o, add) }); err != nil {
		return nil, f.explain(err)
	}
	return f, nil
}

func (f *File) open(r io.ReaderAt, size int64, o columnar.Options, add columnAdder) error {
	source, metadata, err := readFooter(r, size, o)
	if err != nil {
		return err
	}
	columns, leaves, err := readSchema(metadata, o.Durations, add)
	if err != nil {
		return err
	}
	for _, c := range columns {
		if err := f.use(c, o); err != nil {
			return err
		}
	}
	for _, g := range metadata.RowGroups {
		f.rows += g.NumRows
		if g.NumRows < 0 || f.rows < 0 || len(g.Columns) != leaves {
			return damage("a row group does not fit the schema")
		}
		if g.NumRows == 0 && leaves > 0 && g.Columns[0].MetaData.NumValues != 0 {
			return damage("its row counts disagree")
		}
	}
	if metadata.NumRows != f.rows && metadata.NumRows != 0 { // some writers leave the total out
		return damage("its row counts disagree")
	}
	f.source, f.columns, f.groups, f.end = source, columns, metadata.RowGroups, f.rows
	return nil
}

func (f *File) use(c *column, o columnar.Options) (err error) {
	leaves, unreadable := append([]*leaf{c.value}, c.keys...), c.unreadable
	for i := 0; i < len(leaves) && unreadable == ""; i++ {
		unreadable = leaves[i].Unreadable
	}
	if c.wanted, err = o.Reads(c.Name, unreadable); !c.wanted {
		return err
	}
	for _, l := range leaves {
		if l.slot < 0 {
			l.slot, l.column = len(f.leaves), c.Name
			f.leaves = append(f.leaves, l)
		}
	}
	return nil
}

// Cut sets the next rows aside, or returns io.EOF. Calls must not overlap. The function that it
// returns puts those rows into an empty batch, and may run alongside other fills and Cuts.
func (f *File) Cut() (fill func(b *table.Batch) error, err error) {
	if f.err != nil {
		return nil, f.err
	}
	if f.cut >= f.end {
		return nil, io.EOF
	}
	for f.left == 0 && err == nil {
		err = f.beginGroup()
	}
	p := &part{columns: f.columns, path: f.path, first: f.cut + 1}
	if err == nil {
		err = f.take(p)
	}
	if err != nil {
		f.err = f.explain(err)
		return nil, f.err
	}
	return func(b *table.Batch) error { return f.explain(guard(func() error { return p.fill(b) })) }, nil
}

func (f *File) beginGroup() error {
	g := &f.groups[0]
	f.groups, f.left, f.chunks = f.groups[1:], g.NumRows, f.chunks[:0]
	if g.NumRows == 0 {
		return nil
	}
	// Large reads suit remote files, and all columns hold one at the same time.
	window := min(max(32<<20/max(len(f.leaves), 1), 64<<10), 4<<20)
	const usualPage, bookkeeping = 1 << 20, 4 << 10
	bytes, pages := 0.0, int64(0)
	for _, l := range f.leaves {
		c, err := newChunk(f.source, l, &g.Columns[l.index], g.NumRows, window)
		if err != nil {
			return err
		}
		c.options, f.chunks = &f.options, append(f.chunks, c)
		pages += bookkeeping + min(c.plainSize, usualPage)*3/2 // with a dictionary's indexes
		bytes += float64(c.plainSize) + columnar.CellBytes*float64(c.entriesLeft)
	}
	f.batchRows = columnar.BatchRows(g.NumRows, bytes, len(f.leaves))
	return f.options.Require(pages, "a page of each column", "use fewer with --columns, or write smaller row groups")
}

func (f *File) take(p *part) error {
	wanted := int(min(int64(f.batchRows), f.left, f.end-f.cut))
	errs := make([]error, len(f.chunks))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, c := range f.chunks {
		if c.wholeRows() < wanted {
			reads.Go(func() error {
				errs[i] = guard(func() error { return c.fetch(wanted) })
				return nil
			})
		}
	}
	_ = reads.Wait() // errs keeps the order of the columns, so the error reported never varies
	p.rows = wanted
	for i, c := range f.chunks {
		if errs[i] != nil {
			return errs[i]
		}
		p.rows = min(p.rows, c.wholeRows())
	}
	p.runs = make([][]run, len(f.chunks))
	for i, c := range f.chunks {
		p.runs[i] = c.take(p.rows)
	}
	f.left -= int64(p.rows)
	f.cut += int64(p.rows)
	return nil
}

// damage says how a file breaks the format.
type damage string

func (d damage) Error() string {
	return "the Parquet file is damaged or incomplete (" + string(d) + "); copy or export it again"
}

// readError comes from the file's reader, which names the file itself.
type readError struct{ error }

func (f *File) explain(err error) error {
	if e, ok := errors.AsType[readError](err); ok {
		return e.error
	}
	if _, ok := errors.AsType[*table.RowError](err); ok || err == nil {
		return err
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

// guard turns a library's panic over bad bytes into an error.
func guard(do func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = damage("it has an offset or a length that is out of range")
		}
	}()
	return do()
}

// Narrow keeps the rows between two fractions of them all. A bound moves by up to slack to fall
// between row groups; otherwise the pages before it in its group are fetched and not decoded.
func (f *File) Narrow(from, to, slack float64) error {
	first, end := f.rowAt(from, slack), f.rowAt(to, slack)
	for len(f.groups) > 0 && f.cut+f.groups[0].NumRows <= first {
		f.cut += f.groups[0].NumRows
		f.groups = f.groups[1:]
	}
	for f.end = first; f.cut < first && first < end; {
		if _, err := f.Cut(); err != nil {
			return err
		}
	}
	f.end = end
	if first >= end {
		f.end = 0
	}
	return nil
}

func (f *File) rowAt(fraction, slack float64) int64 {
	row, start := int64(math.Round(fraction*float64(f.rows))), int64(0)
	for _, g := range f.groups {
		if end := start + g.NumRows; row < end {
			if end-row < row-start {
				start = end
			}
			break
		}
		start += g.NumRows
	}
	if math.Abs(float64(start-row)) <= slack*float64(f.rows) {
		return start
	}
	return row
}

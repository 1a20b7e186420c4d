package colstore

import (
	"context"
	"iter"
	"slices"
	"sort"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// Chunk is one column of one group. Reusing it saves allocation.
type Chunk struct {
	IDs    []uint32
	Rows   []uint32 // of each cell, never decreasing; empty when cell i belongs to row i
	Values kernel.Values[float64]

	buffer       []byte
	indexes, led []uint32
	ints         intDecoder
}

// Row returns the row of cell i.
func (c *Chunk) Row(i int) int {
	if len(c.Rows) == 0 {
		return i
	}
	return int(c.Rows[i])
}

// Fill gives a chunk of a single-valued column one id a row, with 0 for rows without a cell, and
// one value a row if it has any.
func (c *Chunk) Fill(rows int) []uint32 {
	cells := len(c.IDs)
	c.IDs = append(c.IDs, make([]uint32, rows-min(cells, rows))...)
	for i, row := range slices.Backward(c.Rows) {
		c.IDs[i], c.IDs[row] = 0, c.IDs[i]
	}
	if len(c.Values) > 0 {
		c.Values = append(c.Values, make([]float64, rows-min(cells, rows))...)
		for i, row := range slices.Backward(c.Rows) {
			c.Values[row] = c.Values[i]
		}
	}
	c.Rows = c.Rows[:0]
	return c.IDs[:rows]
}

// grow adds room for a piece's cells and returns it; rows and values are nil unless asked for.
// It writes out the rows and values that earlier or later pieces leave implied.
func (c *Chunk) grow(cells, firstRow int, withRows, withValues bool) (ids, rows []uint32, values []float64) {
	had := len(c.IDs)
	c.IDs = slices.Grow(c.IDs, cells)[:had+cells]
	if withRows || len(c.Rows) > 0 || had != firstRow {
		for i := len(c.Rows); i < had; i++ {
			c.Rows = append(c.Rows, uint32(i))
		}
		c.Rows = slices.Grow(c.Rows, cells)[:had+cells]
		if withRows {
			rows = c.Rows[had:]
		}
		for i := len(rows); i < cells; i++ {
			c.Rows[had+i] = uint32(firstRow + i)
		}
	}
	if withValues || len(c.Values) > 0 {
		implied := len(c.Values)
		c.Values = slices.Grow(c.Values, had+cells-implied)[:had+cells]
		if withValues {
			values = c.Values[had:]
		}
		for i := implied; i < len(c.Values)-len(values); i++ {
			c.Values[i] = 1
		}
	}
	return c.IDs[had:], rows, values
}

// Reader reads one loaded column. It is safe for concurrent use.
type Reader struct {
	set      *Dataset
	column   int
	renumber [][]uint32
}

// Reader returns a reader whose ids index Values(column).
func (d *Dataset) Reader(column int) Reader {
	if text := d.columns[column].text; text != nil {
		return text.Reader(0)
	}
	return Reader{d, column, d.columns[column].renumber}
}

// Mapped returns a reader that yields to[id] in place of each id. to[0] must be 0.
func (d *Dataset) Mapped(column int, to []uint32) Reader {
	if text := d.columns[column].text; text != nil {
		return text.Mapped(0, to)
	}
	return Reader{d, column, d.columns[column].through(to, d.Pager)}
}

// Read fills c with the column's cells in a group.
func (r Reader) Read(group int, c *Chunk) error {
	c.IDs, c.Rows, c.Values = c.IDs[:0], c.Rows[:0], c.Values[:0]
	for _, p := range r.set.Groups[group].chunksOf(r.column) {
		if err := p.cells.appendTo(c, r.renumber[p.source], int(p.firstRow), int(p.rows)); err != nil {
			return err
		}
	}
	return nil
}

// MayHaveValues reports whether some cell of a column may have a value other than 1. It reads none.
func (d *Dataset) MayHaveValues(column int) bool {
	return slices.ContainsFunc(d.Groups, func(g Group) bool {
		return slices.ContainsFunc(g.chunksOf(column), func(p placedChunk) bool {
			plain, is := p.cells.(*plainCells)
			return !is || plain.withValues
		})
	})
}

func (g *Group) chunksOf(column int) []placedChunk {
	first := sort.Search(len(g.chunks), func(i int) bool { return g.chunks[i].column >= column })
	end := first
	for end < len(g.chunks) && g.chunks[end].column == column {
		end++
	}
	return g.chunks[first:end]
}

// Verify loads and reads every column, so that damage anywhere in a store file is an error.
func (d *Dataset) Verify(ctx context.Context, workers *parallel.Pool) error {
	if err := d.Load(ctx, workers, comm.Alone(), d.Columns()); err != nil {
		return err
	}
	chunks := make([]Chunk, workers.Size())
	return workers.ForErr(ctx, len(d.Groups), func(worker, group int) error {
		for column := range d.Groups[group].columns() {
			if err := d.Reader(column).Read(group, &chunks[worker]); err != nil {
				return err
			}
		}
		return nil
	})
}

// columns yields the columns that have a chunk in the group.
func (g *Group) columns() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, p := range g.chunks {
			if (i == 0 || p.column != g.chunks[i-1].column) && !yield(p.column) {
				return
			}
		}
	}
}

// Pick calls visit for the cells that some of a group's rows have, with the row's index among them. The rows rise.
// c is scratch.
func (r Reader) Pick(group int, rows []int, c *Chunk, visit func(i int, id uint32, value float64)) error {
	for _, p := range r.set.Groups[group].chunksOf(r.column) {
		first, _ := slices.BinarySearch(rows, int(p.firstRow))
		end, _ := slices.BinarySearch(rows, int(p.firstRow+p.rows))
		if first == end {
			continue
		}
		var cells cellPicker = c
		if plain, is := p.cells.(*plainCells); is && plain.canPick() {
			data, err := plain.blob.Bytes(&c.buffer)
			if err != nil {
				return err
			}
			cells = plain.picker(data, r.renumber[p.source])
		} else {
			c.IDs, c.Rows, c.Values = c.IDs[:0], c.Rows[:0], c.Values[:0]
			if err := p.cells.appendTo(c, r.renumber[p.source], 0, int(p.rows)); err != nil {
				return err
			}
		}
		for i := first; i < end; i++ {
			from, to := cells.cellsOf(rows[i] - int(p.firstRow))
			for cell := from; cell < to; cell++ {
				id, value := cells.at(cell)
				visit(i, id, value)
			}
		}
	}
	return nil
}

// cellPicker finds single cells of a piece.
type cellPicker interface {
	cellsOf(row int) (from, to int)
	at(cell int) (id uint32, value float64)
}

func (c *Chunk) cellsOf(row int) (from, to int) {
	from, to = table.CellRange(c.Rows, row)
	return from, min(to, len(c.IDs))
}

func (c *Chunk) at(cell int) (uint32, float64) { return c.IDs[cell], c.Values.At(cell) }

package model

import (
	"slices"

	"github.com/covey-ml/covey/internal/table"
)

// cellIndex finds a row's cells without visiting the columns in which it has none.
type cellIndex struct {
	dense []int // the sources with a cell in every row
	ends  []int // by row, in cells
	cells []cellRef
}

type cellRef struct{ source, cell uint32 }

// build indexes the given columns of a batch; a source is a position in that list.
func (x *cellIndex) build(b *table.Batch, columns []int) {
	x.dense, x.ends = x.dense[:0], append(x.ends[:0], make([]int, b.Rows+2)...)
	for source, i := range columns {
		if b.Columns[i].Dense() {
			x.dense = append(x.dense, source)
		}
		for _, row := range b.Columns[i].Rows {
			x.ends[row+2]++
		}
	}
	for row := 2; row < len(x.ends); row++ {
		x.ends[row] += x.ends[row-1]
	}
	x.cells = slices.Grow(x.cells[:0], x.ends[b.Rows+1])[:x.ends[b.Rows+1]]
	for source, i := range columns {
		for cell, row := range b.Columns[i].Rows {
			x.cells[x.ends[row+1]] = cellRef{uint32(source), uint32(cell)}
			x.ends[row+1]++
		}
	}
}

func (x *cellIndex) of(row int) []cellRef { return x.cells[x.ends[row]:x.ends[row+1]] }

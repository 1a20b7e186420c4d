package colstore

import (
	"slices"
	"unsafe"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// plainCells is a chunk as an import leaves it, cheap to write and read: values, 16-bit rows and
// ids of width bytes, each array padded to 8 bytes. For long rows, where each ends replaces the cells' rows.
type plainCells struct {
	blob                 spill.Blob
	cells                int
	rowEnds              uint16 // how many
	width                uint8
	withRows, withValues bool
}

// longRows is the cells a row from which their ends are kept.
const longRows = 8

func padded(size int) int { return (size + 7) &^ 7 }

func appendNarrow[T uint8 | uint16 | uint32](dst []byte, values []uint32) []byte {
	had, size := len(dst), padded(len(values)*int(unsafe.Sizeof(T(0))))
	dst = slices.Grow(dst, size)[:had+size]
	kernel.Narrow(kernel.View[T](dst[had:]), values)
	return dst
}

func (p *plainCells) appendTo(c *Chunk, renumber []uint32, firstRow, _ int) error {
	if p.cells == 0 {
		return nil
	}
	data, err := p.blob.Bytes(&c.buffer)
	if err != nil {
		return err
	}
	ids, rows, values := c.grow(p.cells, firstRow, p.withRows, p.withValues)
	data = data[copy(kernel.View[byte](values), data):]
	data = p.readRows(rows, data, uint32(firstRow))
	switch p.width {
	case 1:
		kernel.LookUp(ids, data, renumber)
	case 2:
		kernel.LookUp(ids, kernel.View[uint16](data), renumber)
	default:
		kernel.LookUp(ids, kernel.View[uint32](data), renumber)
	}
	return nil
}

// readRows returns what follows the rows in data.
func (p *plainCells) readRows(rows []uint32, data []byte, first uint32) []byte {
	if p.rowEnds == 0 {
		for i, row := range kernel.View[uint16](data)[:len(rows)] {
			rows[i] = first + uint32(row)
		}
		return data[padded(2*len(rows)):]
	}
	start := 0
	for i, end := range kernel.View[uint32](data)[:p.rowEnds] {
		row := first + uint32(i)
		// Blocks may run into the next row, which is written later.
		for block := [8]uint32{row, row, row, row, row, row, row, row}; start < int(end) && start+8 <= len(rows); start += 8 {
			*(*[8]uint32)(rows[start:]) = block
		}
		for ; start < int(end); start++ {
			rows[start] = row
		}
		start = int(end)
	}
	return data[padded(4*int(p.rowEnds)):]
}

// picker reads single cells of a chunk, without unpacking the others. Cell i belongs to row i unless there are ends.
type picker struct {
	*plainCells
	values   kernel.Values[float64]
	ends     []uint32
	ids      []byte
	renumber []uint32
}

// canPick reports whether a row's cells can be found without a search.
func (p *plainCells) canPick() bool { return p.cells > 0 && (!p.withRows || p.rowEnds > 0) }

func (p *plainCells) picker(data []byte, renumber []uint32) *picker {
	k := &picker{plainCells: p, renumber: renumber}
	if p.withValues {
		k.values, data = kernel.View[float64](data[:8*p.cells]), data[8*p.cells:]
	}
	k.ends, k.ids = kernel.View[uint32](data[:4*int(p.rowEnds)]), data[padded(4*int(p.rowEnds)):]
	return k
}

func (p *picker) cellsOf(row int) (from, to int) {
	switch {
	case !p.withRows:
		return row, min(row+1, p.cells)
	case row >= len(p.ends):
		return 0, 0
	case row > 0:
		from = int(p.ends[row-1])
	}
	return from, int(p.ends[row])
}

func (p *picker) at(cell int) (id uint32, value float64) {
	switch p.width {
	case 1:
		id = uint32(p.ids[cell])
	case 2:
		id = uint32(kernel.View[uint16](p.ids)[cell])
	default:
		id = kernel.View[uint32](p.ids)[cell]
	}
	return p.renumber[id], p.values.At(cell)
}

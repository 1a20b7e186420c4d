package colstore

import (
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/data/table"
)

// limits bounds the counts that take memory but, as runs, next to none of a file. The reader refuses a store
// that claims more than its size allows, and the writer pads one that would.
type limits struct {
	values int // in all dictionaries; the id of each takes several bits of some chunk
	text   int // the memory of all dictionaries
	cells  int // in one chunk
	slots  int // see slots
	pixels int // of all columns' images, whose zeros have no cells
}

// What a store may claim whatever its size, and what for each byte.
var (
	free    = limits{values: 1 << 16, text: 1 << 24, cells: 1 << 22, slots: 1 << 16, pixels: 1 << 18}
	perByte = limits{values: 8, text: 1024, cells: 1024, slots: 8, pixels: 64}
)

// maxCells bounds a chunk: a group ends before it has this much text.
const maxCells = 1 << 27

func limitsOf(size int64, version uint16) limits {
	l := limits{
		values: free.values + perByte.values*int(size),
		text:   free.text + perByte.text*int(size),
		cells:  min(free.cells+perByte.cells*int(size), maxCells),
		slots:  free.slots + perByte.slots*int(size),
		pixels: free.pixels + perByte.pixels*int(size),
	}
	if version == 1 { // its writer did not pad, and knew one column of images
		l.text, l.cells, l.pixels = container.Unknown, maxCells, max(l.pixels, table.MaxPixels)
	}
	return l
}

// leastSize returns a size of file that has these limits.
func (l limits) leastSize() int64 {
	return int64(1 + max((l.values-free.values)/perByte.values, (l.cells-free.cells)/perByte.cells,
		(l.text-free.text)/perByte.text, (l.slots-free.slots)/perByte.slots, (l.pixels-free.pixels)/perByte.pixels))
}

// pixels counts those of the columns that hold images.
func pixels(fields []table.Field) (total int) {
	for _, f := range fields {
		if f.Shape != nil {
			total += table.Pixels(f.Shape)
		}
	}
	return total
}

// slots counts what an opened store keeps for its groups whether or not they have cells: each itself, and each
// of its columns where those are fixed.
func slots(groups, columns int, naming table.Naming) int {
	if naming == table.ByKey {
		return groups
	}
	return groups * (1 + columns)
}

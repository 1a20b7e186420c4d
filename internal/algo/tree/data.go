package tree

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// Data is one rank's rows. Its inputs are the same on every rank.
type Data struct {
	Bins   []int // by input, one more than its highest bin
	Stride int   // of the records
	Groups []Group
	Rows   int64 // on all ranks; at least those that are trained on
}

// Group is at most 65,536 rows. It has each bin twice: splits read a column, and histograms a row.
type Group struct {
	Rows    int
	Columns []spill.Blob // by input, Padded
	Records spill.Blob   // see Transpose
	Keys    spill.Blob   // a random uint32 for each row, Padded
	// These have a float32 for each row. Without Weights each weighs 1, and without Held none is validated on.
	Labels, Weights, Held spill.Blob
}

// First returns the same rows with only so many of the inputs.
func (d *Data) First(inputs int) *Data { return &Data{d.Bins[:inputs], d.Stride, d.Groups, d.Rows} }

// Padded returns the length that a column of so many rows has.
func Padded(rows int) int { return kernel.RoundUp(rows, kernel.RowBlock) }

// Stride returns the length of a record.
func Stride(inputs int) int { return kernel.RoundUp(inputs, kernel.PanelInputs) }

// Transpose sets a group's records from its columns. The buffer is scratch.
func (g *Group) Transpose(pool *spill.Pool, buffer *[]byte) (err error) {
	stride, rows := Stride(len(g.Columns)), Padded(g.Rows)
	*buffer = slices.Grow((*buffer)[:0], stride*rows)[:stride*rows]
	var buffers [kernel.PanelInputs][]byte
	zeros := make([]byte, rows)
	for first := 0; first < stride; first += kernel.PanelInputs {
		var columns [kernel.PanelInputs][]byte
		for k := range columns {
			if columns[k] = zeros; first+k >= len(g.Columns) {
				continue
			}
			if columns[k], err = g.Columns[first+k].Bytes(&buffers[k]); err != nil {
				return err
			}
		}
		transposePanel((*buffer)[first:], stride, &columns)
	}
	g.Records, err = pool.Put(*buffer)
	return err
}

// transposePanel takes squares of eight by eight bytes, and swaps their quarters, then theirs, and then theirs.
func transposePanel(records []byte, stride int, columns *[kernel.PanelInputs][]byte) {
	swap := func(a, b uint64, shift uint, mask uint64) (uint64, uint64) {
		differ := (a>>shift ^ b) & mask
		return a ^ differ<<shift, b ^ differ
	}
	for row := 0; row < len(columns[0]); row += 8 {
		var w [8]uint64
		for k := range w {
			w[k] = binary.LittleEndian.Uint64(columns[k][row:])
		}
		for k := range 4 {
			w[k], w[k+4] = swap(w[k], w[k+4], 32, 0x00000000ffffffff)
		}
		for _, k := range [...]int{0, 1, 4, 5} {
			w[k], w[k+2] = swap(w[k], w[k+2], 16, 0x0000ffff0000ffff)
		}
		for k := 0; k < 8; k += 2 {
			even, odd := swap(w[k], w[k+1], 8, 0x00ff00ff00ff00ff)
			binary.LittleEndian.PutUint64(records[(row+k)*stride:], even)
			binary.LittleEndian.PutUint64(records[(row+k+1)*stride:], odd)
		}
	}
}

func read[T any](b spill.Blob, buffer *[]byte) ([]T, error) {
	if b.Len() == 0 {
		return nil, nil
	}
	data, err := b.Bytes(buffer)
	return kernel.View[T](data), err
}

// HeldGroup returns a group that is validated on and not trained on, so that it needs no records.
func HeldGroup(columns [][]byte, labels, weights []float32, pool *spill.Pool) (Group, error) {
	keys := slices.Repeat([]uint32{math.MaxUint32}, Padded(len(labels)))
	return newGroup(columns, keys, labels, make([]float32, len(labels)), weights, pool)
}

func newGroup(columns [][]byte, keys []uint32, labels, weights, held []float32, pool *spill.Pool) (g Group, err error) {
	put := func(data []byte) (blob spill.Blob) {
		if err == nil {
			blob, err = pool.Put(data)
		}
		return blob
	}
	rows := len(labels)
	g = Group{
		Rows: rows, Keys: put(kernel.View[byte](keys)), Labels: put(kernel.View[byte](labels)),
		Weights: put(kernel.View[byte](weights)), Held: put(kernel.View[byte](held)),
	}
	for _, column := range columns {
		g.Columns = append(g.Columns, put(append(column, make([]byte, Padded(rows)-rows)...)))
	}
	return g, err
}

// SmallData returns the data of one group, on one rank.
func SmallData(columns [][]byte, labels, weights, held []float32, pool *spill.Pool) (*Data, error) {
	keys := make([]uint32, Padded(len(labels)))
	for row := range keys {
		keys[row] = uint32(kernel.Scramble(uint64(row) + 1))
	}
	g, err := newGroup(columns, keys, labels, weights, held, pool)
	if err != nil {
		return nil, err
	}
	err = g.Transpose(pool, new([]byte))
	d := &Data{Stride: Stride(len(columns)), Groups: []Group{g}, Rows: int64(g.Rows)}
	for _, column := range columns {
		d.Bins = append(d.Bins, int(slices.Max(column))+1)
	}
	return d, err
}

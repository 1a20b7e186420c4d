package matrix

import (
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// Rows is sparse rows, one after another.
type Rows struct {
	Ends   []uint32 // of each row among the entries
	IDs    []uint32
	Values []float32
}

// Row returns the entries of a row.
func (r *Rows) Row(i int) (ids []uint32, values []float32) {
	start := uint32(0)
	if i > 0 {
		start = r.Ends[i-1]
	}
	return r.IDs[start:r.Ends[i]], r.Values[start:r.Ends[i]]
}

// Add appends an entry to the row that End will end.
func (r *Rows) Add(id uint32, value float32) {
	r.IDs, r.Values = append(r.IDs, id), append(r.Values, value)
}

// End ends a row.
func (r *Rows) End() { r.Ends = append(r.Ends, uint32(len(r.IDs))) }

// Append adds a row.
func (r *Rows) Append(ids []uint32, values []float32) {
	r.IDs, r.Values = append(r.IDs, ids...), append(r.Values, values...)
	r.End()
}

// Reset leaves no rows.
func (r *Rows) Reset() { r.Ends, r.IDs, r.Values = r.Ends[:0], r.IDs[:0], r.Values[:0] }

// Chunked is a matrix by row, for solvers that take a row at a time. It lies in a spill pool, in chunks.
type Chunked struct {
	Features int
	Unit     bool  // each row with entries has the length 1
	Firsts   []int // the first row of each chunk, and then the number of rows
	Chunks   []spill.Blob
}

// NewChunked returns a matrix whose chunks are still to be Put.
func NewChunked(features int, firsts []int) *Chunked {
	return &Chunked{Features: features, Firsts: firsts, Chunks: make([]spill.Blob, len(firsts)-1)}
}

// Put stores a chunk. Different chunks may be put at once.
func (m *Chunked) Put(pool *spill.Pool, chunk int, r *Rows) (err error) {
	m.Chunks[chunk], err = pool.Put(kernel.View[byte](r.Ends), kernel.View[byte](r.IDs), kernel.View[byte](r.Values))
	return err
}

// Append adds a chunk at the end, and empties the rows.
func (m *Chunked) Append(pool *spill.Pool, r *Rows) error {
	defer r.Reset()
	m.Firsts, m.Chunks = append(m.Firsts, m.Firsts[len(m.Chunks)]+len(r.Ends)), append(m.Chunks, spill.Blob{})
	return m.Put(pool, len(m.Chunks)-1, r)
}

// Read returns a chunk, which may be in *buffer.
func (m *Chunked) Read(chunk int, buffer *[]byte) (Rows, error) {
	data, err := m.Chunks[chunk].Bytes(buffer)
	if err != nil {
		return Rows{}, err
	}
	words, rows := kernel.View[uint32](data), m.Firsts[chunk+1]-m.Firsts[chunk]
	entries := (len(words) - rows) / 2
	return Rows{words[:rows], words[rows:][:entries], kernel.View[float32](words[rows+entries:])}, nil
}

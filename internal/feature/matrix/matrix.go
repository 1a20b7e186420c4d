// Package matrix is the feature matrix as the linear solvers stream it: row groups in a spill
// pool, with categories in one-hot groups, numbers in dense blocks, and other features in sparse blocks.
package matrix

import (
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// Matrix is one rank's rows. Its features, one-hot groups and blocks are the same on every rank.
type Matrix struct {
	Rows  []int // of each group
	Total int64 // of all ranks
	// Scales has, for each feature, the power of two by which its values were multiplied to bring
	// them within ±1. Feature 0 is the intercept.
	Scales []float64
	OneHot []*OneHotGroup
	Sparse []*SparseBlock
	Dense  []*DenseBlock
	// Lines says that a block has the scaled value of a number that has bins too, and Values that a block has
	// some other feature whose value varies among the rows that have it.
	Lines, Values bool
}

// HasValues reports whether some feature is more than present or absent.
func (m *Matrix) HasValues() bool {
	return m.Lines || m.Values || slices.ContainsFunc(m.OneHot, (*OneHotGroup).HasValues)
}

// Features returns the number of features, the intercept included.
func (m *Matrix) Features() int { return len(m.Scales) }

// Blobs returns where each one-hot group and block keeps its groups.
func (m *Matrix) Blobs() (all [][]spill.Blob) {
	for _, f := range m.OneHot {
		all = append(all, f.Groups)
	}
	for _, b := range m.Sparse {
		all = append(all, b.Groups)
	}
	for _, s := range m.Dense {
		all = append(all, s.Groups)
	}
	return all
}

// OneHotGroup gives each row a code below Codes. The code decides the row's feature in each layer, so
// that one pass serves a number's nested bins, or several small columns.
type OneHotGroup struct {
	Codes  int
	Layers []Layer
	Groups []spill.Blob // 16 or 32 bits a row
}

// Layer is features First to First+Count−1, of which a row has at most one.
type Layer struct {
	First, Count int
	Index        []int32   // each code's feature from First, or −1; nil means code − 1
	Values       []float32 // each code's value; nil means 1
}

// At returns a code's feature, counted from First, or −1, and its value.
func (l *Layer) At(code int) (index int, value float64) {
	index, value = code-1, 1
	if l.Index != nil {
		index = int(l.Index[code])
	}
	if l.Values != nil {
		value = float64(l.Values[code])
	}
	return index, value
}

// Plain reports whether the one-hot group is one layer in which code c is feature c − 1.
func (f *OneHotGroup) Plain() bool {
	return len(f.Layers) == 1 && f.Layers[0].Index == nil && f.Layers[0].Values == nil
}

// HasValues reports whether some layer has.
func (f *OneHotGroup) HasValues() bool {
	return slices.ContainsFunc(f.Layers, func(l Layer) bool { return l.Values != nil })
}

// Wide reports whether codes take 32 bits.
func (f *OneHotGroup) Wide() bool { return f.Codes > 1<<16 }

// Read returns a group's codes, which may be in *buffer.
func (f *OneHotGroup) Read(group int, buffer *[]byte) (kernel.Codes, error) {
	data, err := f.Groups[group].Bytes(buffer)
	return kernel.Codes{Bytes: data, Wide: f.Wide()}, err
}

// SparseBlock is features First to First+Count−1, of which a row may have several.
type SparseBlock struct {
	First, Count int
	Weighted     bool         // entries have values
	Groups       []spill.Blob // as AppendEntries lays them out
}

// Entries are a block's cells in one group, with ids counted from Block.First. Those of one row
// come in an order that depends on that row alone.
type Entries = kernel.Entries

// AppendEntries appends the entries' arrays to dst.
func AppendEntries(dst []byte, e *Entries) []byte {
	dst = append(dst, kernel.View[byte](e.IDs)...)
	dst = append(dst, kernel.View[byte](e.Values)...)
	return append(dst, kernel.View[byte](e.Rows)...)
}

// Read returns a group's entries, which may be in *buffer.
func (b *SparseBlock) Read(group int, buffer *[]byte) (Entries, error) {
	data, err := b.Groups[group].Bytes(buffer)
	return b.entries(data), err
}

func (b *SparseBlock) entries(data []byte) Entries {
	n, values := len(data)/6, 0
	if b.Weighted {
		n, values = len(data)/10, len(data)/10
	}
	return Entries{
		IDs:    kernel.View[uint32](data[:4*n]),
		Values: kernel.View[float32](data[4*n : 4*(n+values)]),
		Rows:   kernel.View[uint16](data[4*(n+values):]),
	}
}

// DenseBlock is features First to First+Count−1, of which every row has a value.
type DenseBlock struct {
	First, Count int
	Groups       Floats
}

// Columns are a dense block's values in one group: by feature, then row.
type Columns []float32

// Read returns a group's values, which may be in *buffer, or none if s is nil.
func (s *DenseBlock) Read(group int, buffer *[]byte) (Columns, error) {
	if s == nil {
		return nil, nil
	}
	return s.Groups.Read(group, buffer)
}

// Gather adds to each row the sum of its values times their features' weights.
func (c Columns) Gather(dst, weights []float32) {
	for j := range len(c) / len(dst) {
		kernel.AddScaled(dst, c[j*len(dst):], weights[j])
	}
}

// Floats is a number for each row, by group.
type Floats []spill.Blob

// Read returns a group's numbers, which may be in *buffer, or nil if f is nil.
func (f Floats) Read(group int, buffer *[]byte) ([]float32, error) {
	if f == nil {
		return nil, nil
	}
	data, err := f[group].Bytes(buffer)
	return kernel.View[float32](data), err
}

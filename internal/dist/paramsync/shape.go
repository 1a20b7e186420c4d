package paramsync

import (
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Shape describes parameters: a table, whose rows move only when touched, and then dense ones.
//
// It is cut into shards, one for each rank. A shard has a contiguous part of the dense parameters.
// Rows are assigned round-robin, because the frequent ones come first.
type Shape struct{ Rows, Width, Dense int }

// Size returns the number of parameters.
func (s Shape) Size() int { return s.Rows*s.Width + s.Dense }

func (s Shape) row(parameters []float32, row uint32) []float32 {
	return parameters[int(row)*s.Width:][:s.Width]
}

func (s Shape) dense(parameters []float32) []float32 { return parameters[len(parameters)-s.Dense:] }

// densePart returns a shard's part of some dense numbers.
func densePart(dense []float32, shard, shards int) []float32 {
	return dense[len(dense)*shard/shards : len(dense)*(shard+1)/shards]
}

// shard returns the shape of one shard.
func (s Shape) shard(shard, shards int) Shape {
	return Shape{(s.Rows + shards - 1 - shard) / shards, s.Width, s.Dense*(shard+1)/shards - s.Dense*shard/shards}
}

// pairRows calls visit with each row of a shard, and with the same row in whole.
func (s Shape) pairRows(part, whole []float32, shard, shards int, visit func(part, whole []float32)) {
	for row := range s.shard(shard, shards).Rows {
		visit(s.row(part, uint32(row)), s.row(whole, uint32(row*shards+shard)))
	}
}

// Gradient has numbers for some rows of a table, each named once, and for all dense parameters.
type Gradient struct {
	Rows          []uint32
	Values, Dense []float32
}

// RowSet gathers rows of a table, and numbers for them.
type RowSet struct {
	Rows   []uint32
	Values []float32

	width     int
	positions []int32 // by row of the table, its position in Rows counted from 1
}

// NewRowSet returns an empty set.
func (s Shape) NewRowSet() *RowSet {
	return &RowSet{width: s.Width, positions: kernel.MakeLarge[int32](s.Rows)}
}

// Clear empties the set.
func (r *RowSet) Clear() {
	for _, row := range r.Rows {
		r.positions[row] = 0
	}
	r.Rows, r.Values = r.Rows[:0], r.Values[:0]
}

// Mark adds a row without numbers, if it is new. Copy gives it some.
func (r *RowSet) Mark(row uint32) {
	if r.positions[row] == 0 {
		r.Rows = append(r.Rows, row)
		r.positions[row] = int32(len(r.Rows))
	}
}

// MarkAll marks some rows, and returns in dst's place the position of each in Rows.
func (r *RowSet) MarkAll(dst, rows []uint32) []uint32 {
	dst = dst[:0]
	for _, row := range rows {
		r.Mark(row)
		dst = append(dst, uint32(r.positions[row]-1))
	}
	return dst
}

// ask appends each row to the message for its shard.
func (r *RowSet) ask(messages []words) {
	for _, row := range r.Rows {
		m := &messages[row%uint32(len(messages))]
		*m = append(*m, row)
	}
}

// makeRoom gives the rows numbers of no particular value.
func (r *RowSet) makeRoom() {
	r.Values = slices.Grow(r.Values[:0], len(r.Rows)*r.width)[:len(r.Rows)*r.width]
}

// Copy sets the numbers of the set's rows to those in a table.
func (r *RowSet) Copy(table []float32) {
	r.Values = slices.Grow(r.Values[:0], len(r.Rows)*r.width)
	for _, row := range r.Rows {
		r.Values = append(r.Values, table[int(row)*r.width:][:r.width]...)
	}
}

// add adds to a row's numbers, which start as zeros.
func (r *RowSet) add(row uint32, values []float32) {
	if r.positions[row] > 0 {
		kernel.AddScaled(r.at(row), values, 1)
		return
	}
	r.Mark(row)
	r.Values = append(r.Values, values...)
}

func (r *RowSet) at(row uint32) []float32 {
	return r.Values[int(r.positions[row]-1)*r.width:][:r.width]
}

// A message with numbers of one shard is, in 32-bit words:
//
//	a header | its dense numbers | for each row: the row, its numbers
type words []uint32

func (w words) plus(numbers []float32) words { return append(w, kernel.View[uint32](numbers)...) }
func (w words) floats() []float32            { return kernel.View[float32](w) }
func (w words) bytes() []byte                { return kernel.View[byte](w) }

// scatter makes each shard's message of a gradient. They must hold only their headers.
func (s Shape) scatter(messages []words, g Gradient) {
	for shard := range messages {
		messages[shard] = messages[shard].plus(densePart(g.Dense, shard, len(messages)))
	}
	for i, row := range g.Rows {
		m := &messages[row%uint32(len(messages))]
		*m = append(*m, row).plus(g.Values[i*s.Width:][:s.Width])
	}
}

// unpack calls visit for each row of a shard's message without its header, and returns the dense
// numbers. It stops, and reports false, where the message does not fit the shard.
func (s Shape) unpack(body words, shard, shards int, visit func(row uint32, values []float32)) ([]float32, bool) {
	dense := s.shard(shard, shards).Dense
	if len(body) < dense || (len(body)-dense)%(1+s.Width) != 0 {
		return nil, false
	}
	for record := range slices.Chunk(body[dense:], 1+s.Width) {
		if !s.inShard(record[0], shard, shards) {
			return nil, false
		}
		visit(record[0], record[1:].floats())
	}
	return body[:dense].floats(), true
}

func (s Shape) allInShard(rows []uint32, shard, shards int) bool {
	foreign := func(row uint32) bool { return !s.inShard(row, shard, shards) }
	return len(rows) <= s.shard(shard, shards).Rows && !slices.ContainsFunc(rows, foreign)
}

func (s Shape) inShard(row uint32, shard, shards int) bool {
	return int(row) < s.Rows && row%uint32(shards) == uint32(shard)
}

package feature

import "slices"

// NewReader returns an Encoder that only reads cells, and the Row in which it leaves all their values.
func NewReader(r *Pipeline) (*Encoder, *Row) {
	r.index()
	plain, noLanes := NewRow(r), &compiled{laneOf: slices.Repeat([]int{-1}, len(r.Columns))}
	return &Encoder{compiled: noLanes, pipeline: r, plain: plain}, plain
}

// Given returns the columns that the row was given cells of, which may have been empty.
func (r *Row) Given() []int { return r.filled }

// Values returns those of the row in a column.
func (r *Row) Values(column int) []Value { return r.values[column] }

// Finder returns a function that reports whether a term has a key.
func (r *Pipeline) Finder(term int) func(key []byte) bool {
	c := r.compile()
	if i := c.laneOf[r.Terms[term].Parts[0].Column]; i >= 0 && c.lanes[i].keys != nil && c.lanes[i].terms[0] == term {
		return func(key []byte) bool { return c.lanes[i].keys.Find(key) >= 0 }
	}
	index := r.index()[term]
	return func(key []byte) bool { return index().Find(key) >= 0 }
}

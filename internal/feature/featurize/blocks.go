package featurize

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"

	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// bagSource is where a term that goes into sparse or dense blocks gets its entries.
type bagSource struct {
	column *codedColumn
	reader chunkReader
	mapping
	weighted bool
	isOne    []bool   // by feature, if weighted: its value is 1 wherever it occurs
	bundled  *bundled // nil if no feature is in a one-hot group
}

const minBlocks, maxBlocks = 4, 64

// position is a feature's place: its block in the low byte, counted from 1, and its id there above.
type position uint64

// assignBlocks spreads features over blocks by falling weight, with about as many blocks as a row has
// features, so that those of one block seldom meet in a row. It returns each term's positions by
// feature, counted from 1.
func (d *Design) assignBlocks(terms []*termData) ([]*matrix.SparseBlock, [][]position) {
	type ranked struct {
		weight      float64
		term, index int32
	}
	var features []ranked
	positions, total := make([][]position, len(terms)), 0.0
	for i, t := range terms {
		positions[i] = spill.Make[position](d.options.Pager, 1+len(t.weights))
		for j, weight := range t.weights {
			if t.slots[j] == 0 { // else it is in a dense block or a bundle
				features, total = append(features, ranked{weight, int32(i), int32(j)}), total+weight
			}
		}
	}
	byWeight := func(a, b ranked) int { return cmp.Compare(b.weight, a.weight) }
	if !slices.IsSortedFunc(features, byWeight) {
		slices.SortFunc(features, func(a, b ranked) int { return cmp.Or(byWeight(a, b), int(a.term-b.term), int(a.index-b.index)) })
	}
	blocks := make([]*matrix.SparseBlock, min(max(minBlocks, int(math.Ceil(total/d.mass))), maxBlocks, len(features)))
	for i := range blocks {
		b := &matrix.SparseBlock{First: d.Matrix.Features(), Groups: make([]spill.Blob, len(d.Set.Groups))}
		for rank := i; rank < len(features); rank += len(blocks) {
			f := features[rank]
			d.number(terms[f.term], int(f.index))
			positions[f.term][1+f.index] = position(b.Count)<<8 | position(1+i)
			b.Count, b.Weighted = b.Count+1, b.Weighted || terms[f.term].bag.weighted
		}
		blocks[i] = b
	}
	return blocks, positions
}

func (d *Design) addBlocks(ctx context.Context, terms []*termData) error {
	terms = slices.DeleteFunc(slices.Clone(terms), func(t *termData) bool { return t.bag == nil })
	blocks, positions := d.assignBlocks(terms)
	if len(blocks) == 0 && !slices.ContainsFunc(terms, func(t *termData) bool { return t.bag.bundled != nil }) {
		return nil
	}
	d.Matrix.Sparse = append(d.Matrix.Sparse, blocks...)
	workers := make([]struct {
		scratch
		entries []matrix.Entries
	}, d.env.Workers.Size())
	return d.env.Workers.ForErr(ctx, len(d.Set.Groups), func(worker, group int) (err error) {
		w := &workers[worker]
		if w.entries == nil {
			w.entries = make([]matrix.Entries, len(blocks))
		}
		weights, err := d.weights.Read(group, &w.buffers[0])
		if err != nil {
			return err
		}
		for i, t := range terms {
			if b := t.bag.bundled; b != nil {
				err = b.write(&w.scratch, d.env.Pool, group, d.Set.Groups[group].Rows, weights)
			} else {
				err = t.bag.reader.Read(group, &w.chunk)
			}
			if err != nil {
				return err
			}
			if len(w.chunk.IDs) > 0 {
				t.distribute(&w.chunk, weights, positions[i], blocks, w.entries)
			}
		}
		for i, b := range blocks {
			e := &w.entries[i]
			w.buffers[1] = matrix.AppendEntries(w.buffers[1][:0], e)
			*e = matrix.Entries{IDs: e.IDs[:0], Values: e.Values[:0], Rows: e.Rows[:0]}
			if b.Groups[group], err = d.env.Pool.Put(w.buffers[1]); err != nil {
				return err
			}
		}
		return nil
	})
}

// distribute appends a chunk's cells to their blocks' entries.
func (t *termData) distribute(c *colstore.Chunk, weights []float32, positions []position, blocks []*matrix.SparseBlock, entries []matrix.Entries) {
	var had [maxBlocks]int
	for i := range entries {
		had[i] = len(entries[i].IDs)
	}
	for cell, j := range c.IDs {
		if t.bag.bundled == nil {
			j = t.bag.featureOf[j]
		}
		row := c.Row(cell)
		if positions[j] == 0 || weights != nil && weights[row] == 0 {
			continue
		}
		block := positions[j]&0xff - 1
		e := &entries[block]
		e.IDs, e.Rows = append(e.IDs, uint32(positions[j]>>8)), append(e.Rows, uint16(row))
		if !blocks[block].Weighted {
			continue
		}
		value := 1.0
		if t.bag.weighted {
			value = t.bag.value(c, cell) * t.scales[j-1]
		}
		e.Values = append(e.Values, float32(value))
	}
	for i := range entries {
		orderRows(&entries[i], had[i])
	}
}

// orderRows sorts each row's entries by id, from the given entry on, so that the order in which a
// file lists a row's features does not reach the rounding of its score.
func orderRows(e *matrix.Entries, first int) {
	for from, to := first, first+1; from < len(e.IDs); from, to = to, to+1 {
		sorted := true
		for ; to < len(e.IDs) && e.Rows[to] == e.Rows[from]; to++ {
			sorted = sorted && e.IDs[to-1] < e.IDs[to]
		}
		switch {
		case sorted:
		case len(e.Values) == 0:
			slices.Sort(e.IDs[from:to])
		default:
			sort.Sort(byID{e.IDs[from:to], e.Values[from:to]})
		}
	}
}

type byID struct {
	ids    []uint32
	values []float32
}

func (s byID) Len() int           { return len(s.ids) }
func (s byID) Less(i, j int) bool { return s.ids[i] < s.ids[j] }
func (s byID) Swap(i, j int) {
	s.ids[i], s.ids[j], s.values[i], s.values[j] = s.ids[j], s.ids[i], s.values[j], s.values[i]
}

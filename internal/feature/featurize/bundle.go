package featurize

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// Where one sparse column holds many categories, those are found again: a bundle is features of value 1 that
// never share a row, and is solved as a one-hot group. Bundles are chosen on a sample, and checked on all rows.

const (
	maxBundles   = 64      // for a term: a row's are the bits of a word
	maxBundled   = 1 << 20 // of a term's features, only so many of the most frequent
	bundleCodes  = 1 << 16
	minOccupancy = 1.0 / 8 // a bundle that fewer rows have is faster in sparse blocks
)

// findBundles returns the features of each of a term's bundles, the most frequent first.
func (d *Design) findBundles(ctx context.Context, t *termData) ([][]int32, error) {
	const sampleCells, minSampled = 1 << 21, 4
	every := int64(math.Ceil(max(t.total/d.mass, 16) * float64(d.Live) / sampleCells))
	least := 0.0 // weight
	if every > 1 {
		least = minSampled * float64(every) * d.mass / float64(d.Live)
	}
	count := sort.Search(min(len(t.weights), maxBundled), func(j int) bool { return t.weights[j] < least })
	rowsOf, rows, err := d.sampleFeatures(ctx, t, count, every)
	if err != nil {
		return nil, err
	}
	for j := range rowsOf {
		if t.slots[j] != 0 || t.bag.weighted && !t.bag.isOne[j] { // it is dense, or has values
			rowsOf[j] = nil
		}
	}
	bundles := d.occupied(t, bundleGreedily(rowsOf, rows))
	if every == 1 || len(bundles) == 0 {
		return bundles, nil
	}
	clashes, err := d.findClashes(ctx, t, bundles, count)
	for i := range bundles {
		bundles[i] = slices.DeleteFunc(bundles[i], func(j int32) bool { return clashes[j] > 0 })
	}
	return d.occupied(t, bundles), err
}

// occupied keeps the bundles that enough rows have.
func (d *Design) occupied(t *termData, bundles [][]int32) [][]int32 {
	return slices.DeleteFunc(bundles, func(bundle []int32) bool {
		weight := 0.0
		for _, j := range bundle {
			weight += t.weights[j]
		}
		return weight < minOccupancy*d.mass
	})
}

// sampleFeatures takes one run of rows in so many, from all ranks. It returns the rows of each of a term's first
// features, and the number of rows.
func (d *Design) sampleFeatures(ctx context.Context, t *termData, count int, every int64) ([][]uint32, int, error) {
	const run = 4096
	type cell struct{ feature, row uint32 }
	cells := make([][]cell, len(d.Set.Groups))
	err := d.eachGroup(ctx, func(w *scratch, group, rows int) error {
		first, last := d.firstRows[group]/run, d.firstRows[group+1]/run
		if kernel.RoundUp(first, every) > last {
			return nil
		}
		weights, err := d.weightsOf(w, group)
		if err := cmp.Or(err, t.bag.reader.Read(group, &w.chunk)); err != nil {
			return err
		}
		places := make([]uint32, rows) // in the sample, from 1
		for row, number := range d.numbered(group, weights) {
			if n := int64(number - 1); n/run%every == 0 {
				places[row] = uint32(1 + n/run/every*run + n%run)
			}
		}
		for i, id := range w.chunk.IDs {
			if place := places[w.chunk.Row(i)]; place > 0 && t.bag.featureOf[id]-1 < uint32(count) {
				cells[group] = append(cells[group], cell{t.bag.featureOf[id] - 1, place - 1})
			}
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	all, err := d.env.Ranks.AllGather(ctx, kernel.View[byte](slices.Concat(cells...)))
	sizes, total := make([]int, count), 0
	for _, theirs := range all {
		for _, c := range kernel.View[cell](theirs) {
			sizes[c.feature]++
			total++
		}
	}
	rowsOf, room := make([][]uint32, count), make([]uint32, total)
	for j, size := range sizes {
		rowsOf[j], room = room[:0:size], room[size:]
	}
	for _, theirs := range all {
		for _, c := range kernel.View[cell](theirs) {
			rowsOf[c.feature] = append(rowsOf[c.feature], c.row)
		}
	}
	return rowsOf, int(d.Live/every + run), err
}

// bundleGreedily puts each feature that has rows into the fullest bundle that has none of them. That is the one
// least likely to lack them by chance.
func bundleGreedily(rowsOf [][]uint32, rows int) (bundles [][]int32) {
	taken := make([]uint64, rows) // a bit for each bundle that the row has
	var occupancy [maxBundles]int
	for j, own := range rowsOf {
		var closed uint64
		for _, row := range own {
			closed |= taken[row]
		}
		best := len(bundles)
		for i := range bundles {
			if closed>>i&1 == 0 && len(bundles[i]) < bundleCodes-1 && (best == len(bundles) || occupancy[i] > occupancy[best]) {
				best = i
			}
		}
		if len(own) == 0 || best == maxBundles {
			continue
		}
		if best == len(bundles) {
			bundles = append(bundles, nil)
		}
		bundles[best] = append(bundles[best], int32(j))
		occupancy[best] += len(own)
		for _, row := range own {
			taken[row] |= 1 << best
		}
	}
	return bundles
}

// findClashes marks, of a term's first features, those that share a row with a more frequent one of their bundle.
func (d *Design) findClashes(ctx context.Context, t *termData, bundles [][]int32, count int) ([]int64, error) {
	const isMember = 1 << 7
	members := make([]uint32, 1+len(t.weights)) // by feature from 1: itself, above isMember and its bundle
	for i, bundle := range bundles {
		for _, j := range bundle {
			members[1+j] = uint32(j)<<8 | isMember | uint32(i)
		}
	}
	reader := t.bag.column.mapped(compose(spill.Clone(d.options.Pager, t.bag.featureOf), members))
	clashes := make([]int64, count)
	err := d.eachGroup(ctx, func(w *scratch, group, _ int) error {
		weights, err := d.weightsOf(w, group)
		if err := cmp.Or(err, reader.Read(group, &w.chunk)); err != nil {
			return err
		}
		var latest [256]struct{ row, member uint32 } // by bundle; rows count from 1
		ids := w.chunk.IDs[:len(w.chunk.Rows)]
		for i, row := range w.chunk.Rows {
			member := ids[i]
			l := &latest[byte(member)]
			if (l.row^(row+1))|^member&isMember == 0 && weights[row] > 0 {
				atomic.StoreInt64(&clashes[max(member, l.member)>>8], 1)
				member = min(member, l.member)
			}
			l.row, l.member = row+1, member
		}
		return nil
	})
	if err != nil {
		return clashes, err
	}
	return clashes, d.env.Ranks.AllReduce(ctx, clashes)
}

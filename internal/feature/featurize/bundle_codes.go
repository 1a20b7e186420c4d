package featurize

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// bundled is where a term's bundles are in the matrix.
type bundled struct {
	groups []*matrix.OneHotGroup
	// places has, by id, a one-hot group from 1 above what the id adds to its code; or unbundled; or 0 for no feature.
	places []uint32
}

const unbundled = 1

// addBundles gives the matrix one-hot groups for the sparse columns' bundles. addBlocks writes their codes.
func (d *Design) addBundles(ctx context.Context, terms []*termData) error {
	for _, t := range terms {
		if t.bag == nil || !d.Pipeline.Weighted(t.Term) || !d.Pipeline.Many(t.Term) || t.total < d.mass ||
			t.bag.weighted && !slices.Contains(t.bag.isOne, true) {
			continue
		}
		bundles, err := d.findBundles(ctx, t)
		if err != nil {
			return err
		}
		if len(bundles) > 0 {
			t.bag.bundled = d.placeBundles(t, bundles)
			d.Matrix.OneHot = append(d.Matrix.OneHot, t.bag.bundled.groups...)
		}
	}
	return nil
}

// placeBundles numbers the features of a term's bundles, and joins small bundles as small columns are.
func (d *Design) placeBundles(t *termData, bundles [][]int32) *bundled {
	var own []*columnGroup
	features := map[*columnGroup][]int32{}
	for _, bundle := range bundles {
		f := &columnGroup{layers: []matrix.Layer{{First: d.Matrix.Features(), Count: len(bundle)}}, codes: 1 + len(bundle)}
		for _, j := range bundle {
			d.number(t, int(j))
		}
		own, features[f] = append(own, f), bundle
	}
	b, places := new(bundled), slices.Repeat([]uint32{unbundled}, 1+len(t.weights))
	places[0] = 0
	for i, set := range d.join(own) {
		group := joined(set, len(d.Set.Groups))
		b.groups = append(b.groups, group)
		digit := group.Codes
		for _, f := range set {
			digit /= f.codes
			for code, j := range features[f] {
				places[1+j] = uint32(1+i)<<16 | uint32((1+code)*digit)
			}
		}
	}
	b.places = compose(slices.Clone(t.bag.featureOf), places)
	return b
}

// write stores a group's codes, and leaves in w.chunk the cells of the other features.
func (b *bundled) write(w *scratch, pool *spill.Pool, group, rows int, weights []float32) (err error) {
	c := &w.chunk
	for row := len(c.Rows); row < len(c.IDs); row++ {
		c.Rows = append(c.Rows, uint32(row))
	}
	w.narrow = append(w.narrow[:0], make([]uint16, (1+len(b.groups))*rows)...)
	codes, ids, cellRows, places, kept := w.narrow, c.IDs, c.Rows[:len(c.IDs)], b.places, 0
	for i, id := range ids {
		place, row := places[id], cellRows[i]
		codes[int(place>>16)*rows+int(row)] += uint16(place)
		ids[kept], cellRows[kept] = id, row
		if len(c.Values) > 0 {
			c.Values[kept] = c.Values[i]
		}
		if place == unbundled {
			kept++
		}
	}
	c.IDs, c.Rows, c.Values = ids[:kept], cellRows[:kept], c.Values[:min(kept, len(c.Values))]
	for i, f := range b.groups {
		own := codes[(1+i)*rows:][:rows]
		for row, weight := range weights {
			if weight == 0 { // its features may clash
				own[row] = 0
			}
		}
		if f.Groups[group], err = pool.Put(kernel.View[byte](own)); err != nil {
			return err
		}
	}
	return nil
}

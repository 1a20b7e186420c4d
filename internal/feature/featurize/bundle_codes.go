package featurize

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// bundled is where a term's bundles are in the matrix.
type bundled struct {
	groups []*matrix.OneHotGroup
	// reader yields a one-hot group from 1 above what the cell adds to its code, or unbundled plus
	// a feature from 1, or 0 for no feature.
	reader chunkReader
}

const unbundled = 1 << 31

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
	b, places := new(bundled), make([]uint32, 1+len(t.weights))
	for j := 1; j < len(places); j++ {
		places[j] = unbundled + uint32(j)
	}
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
	b.reader = t.bag.column.mapped(compose(spill.Clone(d.options.Pager, t.bag.featureOf), places))
	return b
}

// addCodes adds the cells to their groups' codes, and the other cells to those before the first group's.
func addCodes(codes []uint16, stride int, places, rows []uint32) {
	for i, row := range rows[:len(places)] {
		group := places[i] >> 16 &^ uint32(int32(places[i])>>31)
		codes[int(group)*stride+int(row)] += uint16(places[i])
	}
}

func keepUnbundled(c *colstore.Chunk) {
	kept := 0
	for i, value := range c.Values {
		c.Values[kept] = value
		kept += int(c.IDs[i] / unbundled)
	}
	c.Values, kept = c.Values[:kept], 0
	ids, rows := c.IDs, c.Rows[:len(c.IDs)]
	for i, place := range ids {
		ids[kept], rows[kept] = place-unbundled, rows[i]
		kept += int(place / unbundled)
	}
	c.IDs, c.Rows = ids[:kept], rows[:kept]
}

// write stores a group's codes, and leaves in w.chunk the cells of the other features, with those from 1 as ids.
func (b *bundled) write(w *scratch, pool *spill.Pool, group, rows int, weights []float32) (err error) {
	c := &w.chunk
	if err := b.reader.Read(group, c); err != nil {
		return err
	}
	for row := len(c.Rows); row < len(c.IDs); row++ {
		c.Rows = append(c.Rows, uint32(row))
	}
	stride := rows&^63 + 96 // an odd number of cache lines, so that the groups fall into different sets
	w.narrow = append(w.narrow[:0], make([]uint16, (1+len(b.groups))*stride)...)
	addCodes(w.narrow, stride, c.IDs, c.Rows)
	keepUnbundled(c)
	for i, f := range b.groups {
		own := w.narrow[(1+i)*stride:][:rows]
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

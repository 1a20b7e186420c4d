package featurize

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// columnGroup is a one-hot group of one column, before it is joined with others.
type columnGroup struct {
	terms   []*termData
	layers  []matrix.Layer // by term; addOneHot sets First
	codes   int
	weights []float64   // of each code's rows, but for code 0
	reader  chunkReader // yields codes
}

// maxCodes is as many codes as keep a one-hot group's sums in the processor's nearest caches.
const maxCodes = 4096

// arrange gives a column's terms to one-hot groups, or to blocks where they overlap, where the column
// is nearly always empty, or where they have values. A line stays with its column's bins if its
// values are few enough to tabulate.
func (d *Design) arrange(c *codedColumn, maps []mapping) {
	const rare = 32
	var together []int
	filled := 0.0
	for _, t := range c.terms {
		filled = max(filled, t.total)
	}
	for i, t := range c.terms {
		switch {
		case t.Keys.Len() == 0:
		case c.set.Fields[c.index].Form.Many() && !c.single || filled < d.mass/rare ||
			d.weighted(t) && (len(c.terms) == 1 || maps[i].valueOf == nil || len(c.counts()) > maxCodes):
			t.bag = c.bag(t, maps[i], d.weighted(t))
		case maps[i].valueOf == nil && (len(c.terms) == 1 || t.Keys.Len() > maxCodes):
			c.oneHot = append(c.oneHot, &columnGroup{
				terms: c.terms[i : i+1], layers: []matrix.Layer{{Count: t.Keys.Len()}}, codes: 1 + t.Keys.Len(),
				weights: t.codeWeights, reader: c.mapped(maps[i].featureOf),
			})
		default:
			if values := maps[i].valueOf; values != nil {
				t.scales = []float64{scaleFor(max(slices.Max(values), -slices.Min(values)))}
			}
			together = append(together, i)
		}
	}
	if len(together) > 0 {
		c.oneHot = append(c.oneHot, c.layered(together, maps))
	}
}

// layered makes a code of each combination of features that the column's values give. Codes are
// ordered by those features, not by the values, so that rows without weight change nothing.
func (c *codedColumn) layered(terms []int, maps []mapping) *columnGroup {
	var combinations dict.Index
	codeOf := make([]uint32, len(c.counts()))
	var key []byte
	for id := range codeOf {
		key = key[:0]
		for _, i := range terms {
			if key = binary.BigEndian.AppendUint32(key, maps[i].featureOf[id]); maps[i].valueOf != nil {
				key = binary.BigEndian.AppendUint32(key, math.Float32bits(float32(maps[i].valueOf[id]*c.terms[i].scales[0])))
			}
		}
		codeOf[id] = combinations.Add(key)
	}
	ones := slices.Repeat([]int64{1}, combinations.Len())
	sorted, renumber := dict.Merge([]*dict.Counted{{List: combinations.List, Counts: ones}})
	f := &columnGroup{codes: sorted.Len(), weights: make([]float64, sorted.Len())}
	for id, code := range codeOf {
		codeOf[id] = renumber[0][code]
		f.weights[codeOf[id]] += float64(float64(c.counts()[id]) * c.summary.Unit)
	}
	f.weights[0], f.reader = 0, c.mapped(codeOf)
	offset := 0
	for _, i := range terms {
		layer := matrix.Layer{Count: c.terms[i].Keys.Len(), Index: slices.Repeat([]int32{-1}, sorted.Len())}
		if maps[i].valueOf != nil {
			layer.Values = make([]float32, sorted.Len())
		}
		for code := 1; code < sorted.Len(); code++ {
			key := sorted.At(code)[offset:]
			if layer.Index[code] = int32(binary.BigEndian.Uint32(key)) - 1; layer.Values != nil {
				layer.Values[code] = math.Float32frombits(binary.BigEndian.Uint32(key[4:]))
			}
		}
		if offset += 4; layer.Values != nil {
			offset += 4
		}
		f.terms, f.layers = append(f.terms, c.terms[i]), append(f.layers, layer)
	}
	return f
}

// join packs small one-hot groups into sets that share one code a row, and so one pass. A set stays
// small enough that stepping its layers, code by code, costs little beside the pass.
func (d *Design) join(own []*columnGroup) (sets [][]*columnGroup) {
	own = slices.Clone(own)
	slices.SortStableFunc(own, func(a, b *columnGroup) int { return b.codes - a.codes })
	type room struct{ codes, layers int }
	var rooms []room
	const window = 64 // sets still tried, which keeps very wide tables from taking quadratic time
	for _, f := range own {
		fits := func(r room) bool {
			codes := r.codes * f.codes
			return codes <= maxCodes && int64(codes*(r.layers+len(f.layers))) <= d.Live/32
		}
		first := max(0, len(rooms)-window)
		i := first + slices.IndexFunc(rooms[first:], fits)
		if i < first {
			i, rooms, sets = len(rooms), append(rooms, room{1, 0}), append(sets, nil)
		}
		rooms[i], sets[i] = room{rooms[i].codes * f.codes, rooms[i].layers + len(f.layers)}, append(sets[i], f)
	}
	return sets
}

// joined returns the one-hot group whose code is those of a set as digits, the last one lowest.
func joined(set []*columnGroup, rowGroups int) *matrix.OneHotGroup {
	f := &matrix.OneHotGroup{Codes: 1, Groups: make([]spill.Blob, rowGroups)}
	for _, own := range set {
		f.Codes *= own.codes
	}
	place := f.Codes
	for _, own := range set {
		place /= own.codes
		for _, layer := range own.layers {
			if len(set) > 1 {
				layer = spread(&layer, f.Codes, func(code int) int { return code / place % own.codes })
			}
			f.Layers = append(f.Layers, layer)
		}
	}
	return f
}

func spread(own *matrix.Layer, codes int, digit func(code int) int) matrix.Layer {
	layer := matrix.Layer{First: own.First, Count: own.Count, Index: make([]int32, codes)}
	for code := range codes {
		j, value := own.At(digit(code))
		if layer.Index[code] = int32(j); own.Values != nil {
			layer.Values = append(layer.Values, float32(value))
		}
	}
	return layer
}

func (d *Design) addOneHot(ctx context.Context, columns []*codedColumn) error {
	var own []*columnGroup
	for _, c := range columns {
		own = append(own, c.oneHot...)
	}
	for _, f := range own {
		for i, t := range f.terms {
			f.layers[i].First = int(t.slots[0])
		}
	}
	sets, groups := d.join(own), len(d.Set.Groups)
	oneHot := make([]*matrix.OneHotGroup, len(sets))
	for i, set := range sets {
		oneHot[i] = joined(set, groups)
	}
	d.Matrix.OneHot = append(d.Matrix.OneHot, oneHot...)
	// Taking the sets in turn keeps one column's table from ids to codes in cache.
	workers := make([]scratch, d.env.Workers.Size())
	err := d.env.Workers.ForErr(ctx, len(sets)*groups, func(worker, i int) error {
		return d.writeCodes(&workers[worker], sets[i/groups], oneHot[i/groups], i%groups)
	})
	for _, f := range own {
		f.reader = nil
	}
	return err
}

func (d *Design) writeCodes(w *scratch, set []*columnGroup, f *matrix.OneHotGroup, group int) (err error) {
	var codes []uint32
	for i, own := range set {
		if i == 1 {
			w.codes = append(w.codes[:0], codes...)
		}
		if codes, err = d.idsOf(w, own.reader, group); err != nil {
			return err
		}
		if base := uint32(own.codes); i > 0 {
			for row, digit := range codes[:len(w.codes)] {
				w.codes[row] = w.codes[row]*base + digit
			}
			codes = w.codes
		}
	}
	data := kernel.View[byte](codes)
	if !f.Wide() {
		w.narrow = slices.Grow(w.narrow[:0], len(codes))[:len(codes)]
		kernel.Narrow(w.narrow, codes)
		data = kernel.View[byte](w.narrow)
	}
	f.Groups[group], err = d.env.Pool.Put(data)
	return err
}

package featurize

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature"
)

// mapping gives each id or level of a column its feature in one term, counted from 1, and its value.
type mapping struct {
	featureOf []uint32  // 0 is none
	valueOf   []float64 // nil means 1, unless the term is a line that must read each row's number
}

// needsTwoRows reports whether a value in one row only is no feature.
func (d *Design) needsTwoRows() bool { return d.options.MinCount == 0 && d.Live >= manyRows }

// LeastRows returns the fewest rows that give a feature.
func (d *Design) LeastRows() int {
	if d.needsTwoRows() {
		return 2
	}
	return int(d.options.MinCount)
}

// countRows counts the rows of each value, where their weights do not tell.
func (d *Design) countRows(ctx context.Context, columns []*codedColumn) error {
	if d.weights == nil || !d.needsTwoRows() {
		return nil
	}
	err := d.env.Workers.ForErr(ctx, len(columns), func(_, i int) error {
		c := columns[i]
		c.rows = spill.Make[int64](c.set.Pager, len(c.counts()))
		return d.countWeighted(ctx, c.mapped(c.identity()), c.rows)
	})
	for i := 0; i < len(columns) && err == nil; i++ {
		err = d.env.Ranks.AllReduce(ctx, columns[i].rows)
	}
	return err
}

// countWeighted counts, by id, this rank's cells in rows that have weight.
func (d *Design) countWeighted(ctx context.Context, cells chunkReader, rows []int64) error {
	return d.eachChunk(ctx, cells, func(chunk *colstore.Chunk, weights []float32) {
		for cell, id := range chunk.IDs {
			if weights[chunk.Row(cell)] > 0 {
				rows[id]++
			}
		}
	})
}

// rowsByKey returns how many rows have each key, given the key of each level or id.
func (c *codedColumn) rowsByKey(keys *dict.Counted, keyOf []uint32) []int64 {
	switch {
	case c.rows == nil:
		return keys.Counts
	case keyOf == nil:
		return c.rows
	}
	rows := make([]int64, keys.Len())
	for id, key := range keyOf {
		rows[key] += c.rows[id]
	}
	return rows
}

// code finds the keys of a column's terms and decides how each enters the matrix.
func (d *Design) code(c *codedColumn) {
	maps := make([]mapping, len(c.terms))
	bins := map[[2]float64]bool{}
	var values []feature.Value
	for i, t := range c.terms {
		keys := &c.summary.Counted
		var keyOf []uint32
		if c.column != nil && !t.Parts[0].HasTextKeys(c.column, c.summary) {
			if values == nil {
				values = c.parse()
			}
			keys, keyOf, maps[i].valueOf = c.keys(&t.Parts[0], values)
		}
		maps[i].featureOf = compose(keyOf, d.choose(t, keys, c.rowsByKey(keys, keyOf), c.summary.Unit, bins))
	}
	if !d.options.pipelineOnly {
		d.arrange(c, maps)
	}
}

// parse returns the value of each level or id; Place is −1 for those that are missing or have no weight.
func (c *codedColumn) parse() []feature.Value {
	values := slices.Repeat([]feature.Value{{Place: -1}}, len(c.counts()))
	for id, count := range c.counts() {
		if count == 0 {
			continue
		}
		if c.levels != nil {
			values[id] = c.levels.value(id)
		} else if present, _ := c.column.Parse(c.summary.At(id), &values[id]); present { // the schema left no faults
			values[id].Place = 0
		}
	}
	return values
}

// keys returns a part's distinct keys, and the key and value of each level or id.
func (c *codedColumn) keys(part *feature.Part, values []feature.Value) (keys *dict.Counted, keyOf []uint32, valueOf []float64) {
	var index dict.Index
	index.Add(nil)
	buffer, counts := make([]byte, 0, 64), []int64{0}
	keyOf = make([]uint32, len(values))
	if part.Op == feature.Linear && c.levels.discrete {
		valueOf = make([]float64, len(values))
	}
	for id, count := range c.counts() {
		if values[id].Place < 0 || part.Op == feature.Exact && !c.levels.isExact(id) {
			continue
		}
		key, value := part.Key(c.column, &values[id], buffer)
		keyOf[id] = index.Add(key)
		if index.Len() > len(counts) {
			counts = append(counts, 0)
		}
		counts[keyOf[id]] += count
		if valueOf != nil {
			valueOf[id] = value
		}
	}
	counts[0] = 0
	return &dict.Counted{List: index.List, Counts: counts}, keyOf, valueOf
}

// choose makes features of the keys that occur often enough, the most frequent first, and returns
// each key's feature counted from 1. A bin whose bounds are in bins repeats a coarser one.
func (d *Design) choose(t *termData, keys *dict.Counted, rows []int64, unit float64, bins map[[2]float64]bool) []uint32 {
	op, minWeight, minRows := t.Parts[0].Op, 0.0, int64(0)
	if len(t.Parts) > 1 || op == feature.Category || op.OfText() || op == feature.Exact {
		minWeight = d.options.MinCount * d.unit
	}
	if d.needsTwoRows() {
		minRows = 2
	}
	inert := 0.0 // the weight up to which L1 keeps a feature at zero
	if !d.weighted(t) && len(d.classWeight) > 0 {
		inert = d.options.MinL1 / slices.Max(d.classWeight)
	}
	pager := d.options.Pager
	kept := spill.Make[uint32](pager, keys.Len())[:0]
	defer spill.Free(pager, kept)
	total, occurring := 0.0, 0
	for id, count := range keys.Counts {
		weight := float64(count) * unit
		if total += weight; count == 0 || weight < minWeight*(1-1e-6) || rows[id] < minRows {
			continue
		}
		if op == feature.Bins && len(t.Parts) == 1 {
			bounds := t.Parts[0].Bounds(keys.At(id))
			if bins[bounds] {
				continue
			}
			bins[bounds] = true
		}
		if occurring++; weight > inert {
			kept = append(kept, uint32(id))
		}
	}
	t.total, t.occurring = t.total+total, t.occurring+occurring
	sortByCount(kept, keys)
	featureOf := spill.Make[uint32](pager, keys.Len())
	t.codeWeights = spill.Make[float64](pager, 1+len(kept))
	t.weights = t.codeWeights[1:]
	for j, id := range kept {
		featureOf[id], t.weights[j] = uint32(j+1), float64(keys.Counts[id])*unit
	}
	t.Keys = keys.Select(kept, pager)
	return featureOf
}

func sortByCount(ids []uint32, keys *dict.Counted) {
	slices.SortFunc(ids, func(a, b uint32) int {
		if keys.Counts[a] != keys.Counts[b] {
			return cmp.Compare(keys.Counts[b], keys.Counts[a])
		}
		return bytes.Compare(keys.At(int(a)), keys.At(int(b)))
	})
}

// compose returns second after first, in first's place. A nil first maps each id to itself.
func compose(first, second []uint32) []uint32 {
	if first == nil {
		return second
	}
	for id, between := range first {
		first[id] = second[between]
	}
	return first
}

// scaleFor returns the power of two that brings values up to largest within ±1.
func scaleFor(largest float64) float64 {
	fraction, exponent := math.Frexp(largest)
	if fraction == 0.5 {
		exponent--
	}
	return math.Ldexp(1, -max(-100, min(exponent, 1022)))
}

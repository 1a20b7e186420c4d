package featurize

import (
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// value returns the value of a chunk's cell.
func (b *bagSource) value(c *colstore.Chunk, cell int) float64 {
	if b.valueOf != nil {
		return b.valueOf[c.IDs[cell]]
	}
	return c.Values.At(cell)
}

// eachValue visits the terms' entries, a term on a goroutine. It numbers their features from
// starts[term].
func (d *Design) eachValue(ctx context.Context, terms []*termData, starts []int, body func(feature int, value, weight float64)) error {
	return d.env.Workers.ForErr(ctx, len(terms), func(_, i int) error {
		bag := terms[i].bag
		return d.eachChunk(ctx, bag.reader, func(c *colstore.Chunk, weights []float32) {
			for cell, id := range c.IDs {
				if j, weight := bag.featureOf[id], weights[c.Row(cell)]; j > 0 && weight > 0 {
					body(starts[i]+int(j)-1, bag.value(c, cell), float64(weight))
				}
			}
		})
	})
}

// measureValues finds the scales of the overlapping terms that have values, and which of their
// features are dense.
func (d *Design) measureValues(ctx context.Context, terms []*termData) error {
	terms = slices.DeleteFunc(slices.Clone(terms), func(t *termData) bool { return t.bag == nil || !t.bag.weighted })
	starts := []int{0}
	for _, t := range terms {
		starts = append(starts, starts[len(starts)-1]+t.Keys.Len())
	}
	// Each feature's highest value and its lowest one negated, so that both are maxima.
	ranges := slices.Repeat([][2]float64{{-math.MaxFloat64, -math.MaxFloat64}}, starts[len(terms)])
	err := d.eachValue(ctx, terms, starts, func(j int, value, _ float64) {
		if r := &ranges[j]; value > r[0] || -value > r[1] {
			*r = [2]float64{max(r[0], value), max(r[1], -value)}
		}
	})
	if err != nil || len(terms) == 0 {
		return err
	}
	if err := comm.AllReduceMax(ctx, d.env.Ranks, kernel.View[float64](ranges)); err != nil {
		return err
	}
	varied := func(r [2]float64) bool { return r != [2]float64{1, -1} }
	for i, t := range terms {
		t.bag.weighted = slices.ContainsFunc(ranges[starts[i]:starts[i+1]], varied)
	}
	if !slices.ContainsFunc(ranges, varied) {
		return nil
	}
	// Moments are taken about the middle of the range, or an offset would drown the spread.
	middles, scales := make([]float64, len(ranges)), make([]float64, len(ranges))
	for j, r := range ranges {
		middles[j], scales[j] = r[0]/2-r[1]/2, scaleFor(r[0]/2+r[1]/2)
	}
	fixed, sums := kernel.NewScale(4*d.maxWeight, d.allRows), make([][2]int64, len(ranges))
	err = d.eachValue(ctx, terms, starts, func(j int, value, weight float64) {
		y := float64((value - middles[j]) * scales[j])
		sums[j][0] += fixed.Fix(float64(y * weight))
		sums[j][1] += fixed.Fix(float64(y * y * weight))
	})
	if err != nil {
		return err
	}
	err = d.env.Ranks.AllReduce(ctx, kernel.View[int64](sums))
	for i, t := range terms {
		for index := 0; t.bag.weighted && index < len(t.weights); index++ {
			j := starts[i] + index
			mean, square := float64(sums[j][0])*fixed.Unit()/t.weights[index], float64(sums[j][1])*fixed.Unit()/t.weights[index]
			deviation := math.Sqrt(max(0, square-float64(mean*mean))) / scales[j]
			d.describeValues(t, index, -ranges[j][1], ranges[j][0], middles[j]+mean/scales[j], deviation)
		}
	}
	return err
}

// describeValues takes a term's next feature, given its values in the rows that have it.
func (d *Design) describeValues(t *termData, j int, lowest, highest, mean, deviation float64) {
	t.bag.isOne = append(t.bag.isOne, lowest == 1 && highest == 1)
	share, center := min(1, t.weights[j]/d.mass), 0.0
	if lowest < highest {
		binned := t.Parts[0].Op == feature.Linear && d.options.Style.Bins != feature.BinsNone
		d.Matrix.Lines, d.Matrix.Values = d.Matrix.Lines || binned, d.Matrix.Values || !binned
	}
	dense := d.options.Dense && share >= 0.5
	if dense && d.options.Centered {
		center = float64(mean * share)
	}
	reach := max(highest-center, center-lowest)
	if share < 1-1e-9 {
		reach = max(reach, math.Abs(center))
	} else {
		share = 1
	}
	scale := scaleFor(min(reach, math.MaxFloat64))
	mean, deviation = mean*scale, deviation*scale
	t.scales = append(t.scales, scale)
	t.variances = append(t.variances, float64(share*deviation*deviation)+float64(share*(1-share)*mean*mean))
	if dense {
		t.dense = append(t.dense, denseFeature{t, j, center})
	}
}

// denseFeature is a feature with values that most rows have. The matrix holds them less center.
type denseFeature struct {
	term   *termData
	index  int
	center float64
}

// denseWidth keeps a dense block's Hessian about as cheap as its features would be in blocks.
const denseWidth = 64

func (d *Design) addDense(ctx context.Context, terms []*termData) error {
	var all []denseFeature
	for _, t := range terms {
		all = append(all, t.dense...)
	}
	if len(all) == 0 {
		return nil
	}
	first := d.Matrix.Features()
	for _, f := range all {
		d.number(f.term, f.index)
	}
	var blocks []*matrix.DenseBlock
	for from := 0; from < len(all); from += denseWidth {
		blocks = append(blocks, &matrix.DenseBlock{First: first + from, Count: min(denseWidth, len(all)-from), Groups: make([]spill.Blob, len(d.Set.Groups))})
	}
	d.Matrix.Dense = append(d.Matrix.Dense, blocks...)
	return d.eachGroup(ctx, func(w *scratch, group, rows int) error {
		weights, err := d.weights.Read(group, &w.buffers[0])
		w.floats = slices.Grow(w.floats[:0], len(all)*rows)[:len(all)*rows]
		for i, f := range all {
			kernel.Fill(w.floats[i*rows:][:rows], float32(-f.center*f.term.scales[f.index]))
		}
		for _, t := range terms {
			if len(t.dense) == 0 || err != nil {
				continue
			}
			c := &w.chunk
			err = t.bag.reader.Read(group, c)
			for cell, id := range c.IDs {
				if j := int(t.bag.featureOf[id]) - 1; err == nil && j >= 0 && t.slots[j] > 0 {
					i, scale := int(t.slots[j])-first, t.scales[j]
					w.floats[i*rows+c.Row(cell)] = float32(t.bag.value(c, cell)*scale - all[i].center*scale) // exact products
				}
			}
		}
		for row, weight := range weights { // such a row may lie far outside the scale
			for i := 0; weight == 0 && i < len(all); i++ {
				w.floats[i*rows+row] = 0
			}
		}
		for _, block := range blocks {
			if err == nil {
				block.Groups[group], err = d.env.Pool.Put(kernel.View[byte](w.floats[(block.First-first)*rows:][:block.Count*rows]))
			}
		}
		return err
	})
}

// Offset returns what the centring of dense features adds to one output's intercept in the matrix.
func (d *Design) Offset(weights []float64) (offset float64) {
	for _, t := range d.terms {
		for _, f := range t.dense {
			offset += float64(weights[t.slots[f.index]] * (t.scales[f.index] * f.center))
		}
	}
	return offset
}

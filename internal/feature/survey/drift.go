package survey

import (
	"cmp"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// The rows are cut into spans, and each span into parts. Drift shows as spans that differ by more than
// the parts within them do, which a few related rows in a run cannot bring about.
const (
	spans, parts = 8, 8
	blocks       = spans * parts
)

// block is sums over a part, of the column's levels x and the label's levels y.
type block struct {
	Rows, X, XX, Y, YY, XY int64
	First                  float64 // of its numbers
	HasFirst               bool
}

func (b *block) append(next *block) {
	b.Rows += next.Rows
	b.X, b.XX, b.Y, b.YY, b.XY = b.X+next.X, b.XX+next.XX, b.Y+next.Y, b.YY+next.YY, b.XY+next.XY
	if !b.HasFirst {
		b.First, b.HasFirst = next.First, next.HasFirst
	}
}

// levelsOf returns a small integer for each cell: its number's place in the column's range, or else a hash.
func (t *Table) levelsOf(dst []int32, c *Column, cells *Cells, labels []Label) []int32 {
	const levels = 1 << 12
	dst = slices.Grow(dst[:0], len(labels))[:len(labels)]
	switch {
	case c == t.label:
		for row, label := range labels {
			dst[row] = label.Level
		}
	case len(cells.Numbers) > 0 && (c.Many || len(c.Range) == 2):
		low, scale := 0.0, 2.0*levels // halves keep differences finite
		if len(c.Range) == 2 {
			low, scale = c.Range[0]/2, levels/max(c.Range[1]/2-c.Range[0]/2, 1e-300)
		}
		for row, x := range cells.Numbers[:len(dst)] {
			place := (x/2 - low) * scale
			dst[row] = int32(min(place, levels)) & int32(-kernel.OneIf(place > 0))
		}
	default:
		for row, key := range cells.Keys[:len(dst)] {
			dst[row] = int32(key % levels)
		}
	}
	return dst
}

// addToBlocks adds the levels of rows that are numbered from first.
func (t *Table) addToBlocks(all *[blocks]block, c *Column, w *tallier, labels []Label, first int64) {
	for from := 0; from < len(labels); {
		index := (first + int64(from)) * blocks / t.Rows
		to := int(min(((index+1)*t.Rows+blocks-1)/blocks-first, int64(len(labels))))
		b := blockOf(w.levels[from:to], labels[from:to])
		for row := from; row < to && c.HasNumbers() && !b.HasFirst; row++ {
			b.First, b.HasFirst = w.Numbers[row], !math.IsNaN(w.Numbers[row])
		}
		all[index].append(&b)
		from = to
	}
}

func blockOf(levels []int32, labels []Label) block {
	var sumX, sumXX, sumY, sumYY, sumXY int64
	for row, label := range labels[:len(levels)] {
		x, y := int64(levels[row]), int64(label.Level)
		sumX, sumXX, sumY, sumYY, sumXY = sumX+x, sumXX+x*x, sumY+y, sumYY+y*y, sumXY+x*y
	}
	return block{Rows: int64(len(levels)), X: sumX, XX: sumXX, Y: sumY, YY: sumYY, XY: sumXY}
}

// trend compares the first numbers of every two blocks.
func trend(all *[blocks]block) int {
	const pairs = blocks * (blocks - 1) / 2
	var rises, falls int64
	for i, a := range all {
		for _, b := range all[i+1:] {
			rises += int64(kernel.OneIf(a.HasFirst && b.HasFirst && b.First > a.First))
			falls += int64(kernel.OneIf(a.HasFirst && b.HasFirst && b.First < a.First))
		}
	}
	if max(rises, falls) < pairs*9/10 {
		return 0
	}
	return cmp.Compare(rises, falls)
}

// drift returns the greater F ratio of the blocks' means of x, and of their covariances of x and y.
func drift(all *[blocks]block) float64 {
	var total block
	for i := range all {
		if all[i].Rows == 0 {
			return 0
		}
		total.append(&all[i])
	}
	rows := float64(total.Rows)
	meanX, meanY := float64(total.X)/rows, float64(total.Y)/rows
	varianceX := float64(total.XX)/rows - float64(meanX*meanX)
	varianceY := float64(total.YY)/rows - float64(meanY*meanY)
	var means, covariances [blocks]float64
	for i, b := range all {
		n := float64(b.Rows)
		x, y := float64(b.X)/n, float64(b.Y)/n
		means[i] = x
		covariances[i] = float64(b.XY)/n - float64(x*meanY) - float64(y*meanX) + float64(meanX*meanY)
	}
	noise := varianceX * blocks / rows
	return max(fRatio(&means, noise), fRatio(&covariances, noise*varianceY))
}

// explainedBySpans returns the share of the variance of x that lies between the spans.
func explainedBySpans(all *[blocks]block) float64 {
	var total block
	between := 0.0
	for span := range slices.Chunk(all[:], parts) {
		var own block
		for i := range span {
			own.append(&span[i])
		}
		between += square(float64(own.X)) / float64(max(own.Rows, 1))
		total.append(&own)
	}
	center := square(float64(total.X)) / float64(max(total.Rows, 1))
	return (between - center) / max(float64(total.XX)-center, 1)
}

// fRatio takes a block's variance to be at least noise, that of independent rows.
func fRatio(x *[blocks]float64, noise float64) float64 {
	if !(noise > 1e-9) {
		return 0
	}
	mean := func(x []float64) (sum float64) {
		for _, value := range x {
			sum += value
		}
		return sum / float64(len(x))
	}
	var between, within float64
	for span := range slices.Chunk(x[:], parts) {
		own := mean(span)
		between += float64(parts * square(own-mean(x[:])))
		for _, value := range span {
			within += square(value - own)
		}
	}
	return between / (spans - 1) / max(within/(blocks-spans), noise)
}

func square(x float64) float64 { return float64(x * x) }

// Drifts reports whether any of the profiles drifts. Independent rows do so once in some thousand tables.
func Drifts(profiles []*Profile) bool {
	// This follows the tail of the F distribution with 7 and 56 degrees of freedom.
	limit := 5 + float64(0.6*kernel.Log(float64(2*len(profiles))))
	return slices.ContainsFunc(profiles, func(p *Profile) bool { return p.Drift > limit })
}

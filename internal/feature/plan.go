package feature

import (
	"math"
	"strconv"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/histogram"
)

// The ways to turn a number into features.
const (
	BinsQuantile = "quantile"
	BinsLog2     = "log2"
	BinsNone     = "none"
)

// Style is the choices that shape a column's features.
type Style struct {
	Bins   string    `json:"bins"`
	Ngrams int       `json:"ngrams"`
	Chars  CharRange `json:"chars,omitzero"`
	// Straight keeps a binned number's scaled value as well, so that a regression can fit a line.
	Straight bool `json:"straight,omitempty"`
	// Scaled gives every number its scaled value, such that none lies far out, as a net needs.
	Scaled bool `json:"-"`
}

var resolutions = [...]int{4, 16, 64}

// Numbers is what is known of a column with one number a row. For other columns it has no buckets.
type Numbers struct {
	*histogram.Histogram
	RowWeight float64 // what one row weighs in the histogram
	Integers  Integers
}

// Integers is what a column's numbers stand for.
type Integers int

const (
	// Quantities are like their neighbours.
	Quantities Integers = iota
	// Mixed are like their neighbours in part.
	Mixed
	// Codes are like no others.
	Codes
)

// Plan returns the parts that make the terms of a column, which has the given index.
func Plan(index int, c *Column, h Numbers, style Style) (parts []Part) {
	part := func(op Op) Part { return Part{Column: index, Op: op} }
	switch {
	case c.Kind == Text:
		parts = TextParts(index, style)
	case c.Kind == Date:
		parts = []Part{part(Hour), part(Weekday), part(Month)}
	case c.Kind != Numeric:
		parts = []Part{part(Category)}
	case c.Many:
		parts = []Part{part(Linear)}
	case len(h.Buckets) > 0:
		parts = planNumber(index, h, style)
	}
	if c.Words {
		parts = append(parts, part(Category))
	}
	return parts
}

func planNumber(index int, h Numbers, style Style) (parts []Part) {
	const minRows = 32 // in the finest bins
	minWeight := int64(math.Ceil(minRows * h.RowWeight))
	line := Part{Column: index, Op: Linear}
	switch {
	case h.Integers == Codes:
		return []Part{{Column: index, Op: Exact}}
	case style.Scaled:
		line.Center, line.Spread = boundedMoments(h.Histogram)
		line.ClipTo(h.Histogram)
		parts = append(parts, line)
	case style.Bins == BinsNone:
		parts = append(parts, line)
	case style.Bins == BinsQuantile && style.Straight && len(h.Buckets) > 2:
		line.Center, line.Spread = roundedMoments(h.Histogram)
		line.ClipTo(h.Histogram)
		parts = append(parts, line)
	}
	switch style.Bins {
	case BinsNone:
		return parts
	case BinsLog2:
		return append(parts, Part{Column: index, Op: Log2})
	}
	if !h.Whole {
		h.Histogram = h.Flattened()
	}
	for i, bins := range resolutions {
		if i == len(resolutions)-1 && len(h.Buckets) > bins && h.Total() < int64(bins)*minWeight {
			break
		}
		parts = append(parts, Part{Column: index, Op: Bins, Edges: h.Quantiles(bins)})
		if len(h.Buckets) <= bins {
			return parts
		}
	}
	finest := &parts[len(parts)-1]
	finest.Edges = h.SplitTails(finest.Edges, minWeight)
	return append(parts, Part{Column: index, Op: Exact})
}

// ClipTo lets a scaled line go on as far beyond a histogram's range as that is wide. Other parts stay as they are.
func (p *Part) ClipTo(h *histogram.Histogram) {
	if p.Op == Linear && p.Spread != 0 && len(h.Buckets) > 0 {
		low, high := h.RoundRange()
		width := max(high-low, p.Spread)
		p.Clip = []float64{max(low-width, -math.MaxFloat64), min(high+width, math.MaxFloat64)}
	}
}

// PlanCrossed returns the parts that can stand for a column in a cross, the usual one first.
func PlanCrossed(index int, c *Column, h Numbers, style Style) []Part {
	const bins, fewValues = 16, 32
	switch {
	case h.Integers == Codes:
		return []Part{{Column: index, Op: Exact}}
	case c.Kind != Numeric || c.Many || style.Bins != BinsQuantile:
		style.Ngrams, style.Chars, style.Scaled = 1, CharRange{}, false
		parts := Plan(index, c, h, style)
		return parts[:len(parts)-kernel.OneIf(c.Words)]
	case len(h.Buckets) <= fewValues:
		return []Part{{Column: index, Op: Bins, Edges: h.Quantiles(fewValues)}}
	}
	return []Part{{Column: index, Op: Bins, Edges: h.Quantiles(bins)}}
}

// roundedMoments returns the mean and standard deviation, rounded to be readable in a feature's name.
func roundedMoments(h *histogram.Histogram) (mean, deviation float64) {
	mean, deviation = h.Moments()
	digits := 3
	for size := math.Abs(mean); size > deviation && digits < 17; size /= 10 {
		digits++
	}
	return Rounded(mean, digits), Rounded(deviation, 3)
}

// boundedMoments is roundedMoments with a deviation by which no value lies far out.
func boundedMoments(h *histogram.Histogram) (center, spread float64) {
	const farthest = 16
	low, high := h.Range()
	if low == high {
		return low, max(1, math.Abs(low))
	}
	center, spread = roundedMoments(h)
	reach := max(center/farthest-low/farthest, high/farthest-center/farthest)
	return center, max(spread, Rounded(reach, 3))
}

// Rounded returns a number with so many significant digits, unless that overflows. What is stored is rounded, so that
// it is short and does not depend on a processor's last bits.
func Rounded(x float64, digits int) float64 {
	var buffer [32]byte
	y, err := strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], x, 'e', digits-1, 64)), 64)
	if err != nil {
		return x
	}
	return y + 0 // −0 becomes 0
}

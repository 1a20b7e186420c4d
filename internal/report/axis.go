package report

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-ml/covey/internal/feature"
)

// axis maps values to the range from 0 to 1.
type axis struct {
	Title string
	// Include has values that the axis must reach besides the data, unless it is logarithmic.
	Include []float64
	Whole   bool // ticks are integers
	MayLog  bool // it is logarithmic if the data is positive and spans much
	// Knots, if set, rise and are spaced evenly, and they are the axis's whole range.
	Knots []float64

	from, to float64 // logarithms if log is set
	log      bool
	ticks    []float64
}

// fromZero is an axis for amounts, whose ratios matter.
func fromZero(title string) axis { return axis{Title: title, MayLog: true, Include: []float64{0}} }

// fit sets the range and the ticks, given finite values.
func (a *axis) fit(values []float64) {
	const ticks, wideSpan = 5, 50
	if last := len(a.Knots) - 1; last > 0 {
		a.ticks = nil
		for i := range ticks + 1 {
			a.ticks = append(a.ticks, a.Knots[i*last/ticks])
		}
		a.ticks = slices.Compact(a.ticks)
		return
	}
	if len(values) == 0 {
		values = []float64{0}
	}
	a.from, a.to, a.ticks = slices.Min(values), slices.Max(values), nil
	a.log = a.MayLog && a.from > 0 && a.to > wideSpan*a.from
	if a.log {
		a.from, a.to = math.Floor(math.Log10(a.from)), math.Ceil(math.Log10(a.to))
		for power := a.from; power <= a.to; power += math.Ceil((a.to - a.from) / ticks) {
			a.ticks = append(a.ticks, math.Pow(10, power))
		}
		return
	}
	for _, x := range a.Include {
		a.from, a.to = min(a.from, x), max(a.to, x)
	}
	if size := max(-a.from, a.to); a.to/2-a.from/2 <= max(size*1e-12, 1e-300) { // one value, as good as
		room := size / 10
		if size < 1e-290 {
			room = 1
		}
		a.from, a.to = max(a.from-room, -math.MaxFloat64), min(a.to+room, math.MaxFloat64)
	}
	step := roundStep(a.to/ticks - a.from/ticks)
	if a.Whole {
		step = max(step, 1)
	}
	for i := math.Ceil(a.from/step - 1e-9); i <= a.to/step+1e-9; i++ {
		a.ticks = append(a.ticks, i*step)
	}
}

// roundStep returns 1, 2 or 5 times a power of ten, whichever is near x.
func roundStep(x float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(x)))
	for _, factor := range []float64{1, 2, 5} {
		if x <= 1.4*factor*power {
			return factor * power
		}
	}
	return 10 * power
}

func (a *axis) place(x float64) float64 {
	if last := len(a.Knots) - 1; last > 0 {
		i, _ := slices.BinarySearch(a.Knots, x)
		i = min(max(i, 1), last)
		return (float64(i-1) + between(x, a.Knots[i-1], a.Knots[i])) / float64(last)
	}
	if a.log {
		x = math.Log10(x)
	}
	return between(x, a.from, a.to)
}

// between halves its terms so that their differences stay finite.
func between(x, from, to float64) float64 { return (x/2 - from/2) / (to/2 - from/2) }

// labels formats the ticks briefly, with the digits that it takes to tell them apart.
func (a *axis) labels() []string {
	labels := make([]string, len(a.ticks))
	for digits := 4; ; digits++ {
		for i, x := range a.ticks {
			labels[i] = brief(x, digits)
		}
		if digits == 17 || a.preciseEnough(digits) {
			return labels
		}
	}
}

func (a *axis) preciseEnough(digits int) bool {
	for i := 1; i < len(a.ticks); i++ {
		for _, x := range a.ticks[i-1 : i+1] {
			if math.Abs(feature.Rounded(x, digits)-x) > (a.ticks[i]-a.ticks[i-1])/50 {
				return false
			}
		}
	}
	return true
}

func brief(x float64, digits int) string {
	suffix := ""
	switch size := math.Abs(x); {
	case size == 0:
		return "0"
	case size >= 1e12:
	case size >= 1e9:
		x, suffix = x/1e9, "G"
	case size >= 1e6:
		x, suffix = x/1e6, "M"
	case size >= 1e4:
		x, suffix = x/1e3, "k"
	}
	return strings.ReplaceAll(strconv.FormatFloat(x, 'g', digits, 64), "-", "−") + suffix
}

package drift

import (
	"math"
	"slices"
	"sort"

	"github.com/covey-ml/covey/internal/feature"
)

// minNumbers is how many a histogram needs.
const minNumbers = 20

// huge bounds the numbers, so that their differences and squares are finite.
const huge = 1e150

func bounded(x float64) float64 { return max(-huge, min(x, huge)) }

// bin returns the number of edges that are not above x.
func (h *Histogram) bin(x float64) int {
	return sort.Search(len(h.Edges), func(i int) bool { return h.Edges[i] > x })
}

// newHistogram returns that of some numbers, with about a tenth in each bin, or nil if they are too few.
func newHistogram(numbers []float64) *Histogram {
	const bins = 10
	n := len(numbers)
	if n < minNumbers {
		return nil
	}
	sorted := slices.Clone(numbers)
	slices.Sort(sorted)
	trimmed, band := max(2, n/1000), max(2, n/50)
	low, high := sorted[trimmed], sorted[n-1-trimmed]
	margin := (high - low) / bins
	if margin == 0 {
		margin = max(math.Abs(high), 1) / bins
	}
	margin = max(margin, math.Abs(low)*1e-9, math.Abs(high)*1e-9, 1e-150)
	h := &Histogram{Edges: []float64{roundBetween(low-margin, low, sorted)}}
	top := roundBetween(high, high+margin, sorted)
	cut := func(edge float64) {
		if edge > h.Edges[len(h.Edges)-1] && edge > low && edge <= high {
			h.Edges = append(h.Edges, edge)
		}
	}
	for k := 1; k < bins; k++ {
		from, to := sorted[max(k*n/bins-band, 0)], sorted[min(k*n/bins+band, n-1)]
		if from < to {
			cut(roundBetween(from, to, sorted))
			continue
		}
		// A value that is so common gets a bin of its own.
		cut(from)
		if next := sort.Search(n, func(i int) bool { return sorted[i] > from }); next+2 < n {
			cut(roundBetween(from, sorted[next+2], sorted))
		}
	}
	h.Edges = append(h.Edges, top)
	h.Counts = make([]int, len(h.Edges)+1)
	for _, x := range sorted {
		h.Counts[h.bin(x)]++
	}
	return h
}

// roundBetween returns a number in (from, to] with few digits, which is not that of just one of some sorted numbers.
// If they are too close for that, it returns −∞.
func roundBetween(from, to float64, sorted []float64) float64 {
	isSingle := func(x float64) bool {
		i, found := slices.BinarySearch(sorted, x)
		return found && (i+1 == len(sorted) || sorted[i+1] != x)
	}
	if from < 0 && to >= 0 && !isSingle(0) {
		return 0
	}
	for digits := range 16 {
		for _, part := range [...]float64{0.5, 0.25, 0.75, 1} {
			if x := feature.Rounded(from+float64(part*(to-from)), digits+1); x > from && x <= to && !isSingle(x) {
				return x
			}
		}
	}
	return math.Inf(-1)
}

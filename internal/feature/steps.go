package feature

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature/histogram"
)

// steps is all the terms of a numeric column as one step function: between two cuts, every number
// has the same features. One search thus replaces a search and a hash lookup for each term.
type steps struct {
	cuts     []uint64 // where each step begins, as ordinals; the first, 0, stands for the empty cell
	features []int32  // by step and then term, −1 for none
	counts   []uint16 // the steps of 0, 1, 2, …, which are most values of most columns
}

// maxCounts bounds steps.counts.
const maxCounts = 4096

// newSteps asks Part.Key about the first number of each step.
func newSteps(c *Column, terms []*Term) steps {
	lowest, highest := histogram.Ordinal(-math.MaxFloat64), histogram.Ordinal(math.MaxFloat64)
	cuts, indexes := []uint64{lowest, histogram.Ordinal(0)}, make([]*dict.Index, len(terms))
	for i, t := range terms {
		cuts, indexes[i] = appendCuts(cuts, t), dict.NewIndex(t.Keys)
	}
	slices.Sort(cuts)
	s := steps{cuts: []uint64{0}, features: slices.Repeat([]int32{-1}, len(terms))}
	var buffer [binary.MaxVarintLen64]byte
	var v Value
	features := make([]int32, len(terms))
	for _, cut := range slices.Compact(cuts) {
		if cut < lowest || cut > highest {
			continue
		}
		v.Number = histogram.FromOrdinal(cut)
		for i, t := range terms {
			key, _ := t.Parts[0].Key(c, &v, buffer[:0])
			if features[i] = int32(indexes[i].Find(key)); features[i] >= 0 {
				features[i] += int32(t.First)
			}
		}
		if !slices.Equal(features, s.features[len(s.features)-len(terms):]) {
			s.cuts, s.features = append(s.cuts, cut), append(s.features, features...)
		}
	}
	highestCut := histogram.FromOrdinal(s.cuts[len(s.cuts)-1]) // few numbers lie far beyond it
	for n, step := 0, 0; n < min(maxCounts, 64*len(s.cuts)) && !(float64(n) > 4*max(highestCut, 16)); n++ {
		for step+1 < len(s.cuts) && s.cuts[step+1] <= histogram.Ordinal(float64(n)) {
			step++
		}
		if step > math.MaxUint16 {
			break
		}
		s.counts = append(s.counts, uint16(step))
	}
	return s
}

// appendCuts appends every ordinal at which a term's feature may change.
func appendCuts(cuts []uint64, t *Term) []uint64 {
	p := &t.Parts[0]
	for _, edge := range p.Edges {
		cuts = append(cuts, histogram.Ordinal(edge))
	}
	if p.Op != Exact && p.Op != Log2 {
		return cuts
	}
	width := uint64(1)
	if p.Op == Log2 {
		width = 1 << 52
	}
	for i := range t.Keys.Len() {
		from := histogram.Ordinal(p.Number(t.Keys.At(i))) &^ (width - 1)
		cuts = append(cuts, from, from+width)
	}
	return cuts
}

// find returns the step of a finite number.
func (s *steps) find(x float64) (step int) {
	if n := uint(int(x)); n < uint(len(s.counts)) && float64(int(n)) == x {
		return int(s.counts[n])
	}
	o := histogram.Ordinal(x)
	for n := len(s.cuts); n > 1; n -= n >> 1 {
		_, below := bits.Sub64(o, s.cuts[step+n>>1], 0) // no branch to mispredict
		step += n >> 1 & int(below-1)
	}
	return step
}

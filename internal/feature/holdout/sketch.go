package holdout

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// Sketch stands for the rows that a model has learned from. A row's features hash to a number from 0 to 1, and those
// under a limit are a sample. Each is stored only together with the next in that order, so that no guess at a single
// row can be confirmed. The sketch is a rowPair with the limit and then the pairs, little-endian. It may be empty.
type Sketch []byte

// sketchRows is the most pairs that a sketch has.
const sketchRows = 1024

// rowPair stands for two rows.
type rowPair struct {
	Place  float32 // the larger hash, coarsely
	Digest uint32
}

func pairOf(a, b uint64) rowPair {
	return rowPair{coarse(fraction(b)), uint32(kernel.Scramble(kernel.Scramble(a)+b) >> 32)}
}

func fraction(hash uint64) float64 { return float64(hash>>11) / (1 << 53) }

// coarse rounds down to four significant bits.
func coarse(x float64) float32 {
	const dropped = 1<<49 - 1
	return float32(math.Float64frombits(math.Float64bits(x) &^ dropped))
}

func (s Sketch) decode() (limit float64, pairs []rowPair) {
	all := make([]rowPair, len(s)/binary.Size(rowPair{}))
	if _, err := binary.Decode(s, binary.LittleEndian, all); err != nil || len(all) == 0 {
		return 0, nil
	}
	return float64(all[0].Place), all[1:]
}

// With returns the sketch of its own rows and of those that a split trains on.
func (s Sketch) With(ctx context.Context, t *survey.Table, columns []*survey.Column, split Split) (Sketch, error) {
	limit := s.limitFor(t.Rows)
	rows, err := hashedRows(ctx, t, columns, limit, split)
	if err != nil {
		return nil, err
	}
	return s.withRows(limit, rows)
}

// limitFor returns the limit of a sketch that takes in a table of so many rows.
func (s Sketch) limitFor(rows int64) float64 {
	own := float64(coarse(min(sketchRows/float64(rows), 1)))
	if limit, _ := s.decode(); limit > 0 && limit < own {
		return limit
	}
	return own
}

// withRows is With for the rows under a limit.
func (s Sketch) withRows(limit float64, rows []hashedRow) (Sketch, error) {
	_, pairs := s.decode()
	seen := paired(distinctHashes(rows), pairs)
	hashes := distinctHashes(slices.DeleteFunc(rows, func(r hashedRow) bool { return !r.Trained || seen[r.Hash] }))
	for i := 1; i < len(hashes); i++ {
		pairs = append(pairs, pairOf(hashes[i-1], hashes[i]))
	}
	return newSketch(limit, pairs)
}

// Union returns the sketch of the rows of several.
func Union(sketches []Sketch) (Sketch, error) {
	limit, all := 1.0, []rowPair(nil)
	for _, s := range sketches {
		if own, pairs := s.decode(); own > 0 {
			limit, all = min(limit, own), append(all, pairs...)
		}
	}
	return newSketch(limit, all)
}

// newSketch returns that of the pairs under a limit, which it lowers if they are too many.
func newSketch(limit float64, pairs []rowPair) (Sketch, error) {
	slices.SortFunc(pairs, func(a, b rowPair) int {
		return cmp.Or(cmp.Compare(a.Place, b.Place), cmp.Compare(a.Digest, b.Digest))
	})
	if pairs = slices.Compact(pairs); len(pairs) > sketchRows {
		limit = min(limit, float64(pairs[sketchRows].Place))
	}
	pairs = slices.DeleteFunc(pairs, func(p rowPair) bool { return !(float64(p.Place) < limit) })
	return binary.Append(nil, binary.LittleEndian, append([]rowPair{{Place: float32(limit)}}, pairs...))
}

// distinctHashes returns those of some rows in ascending order.
func distinctHashes(rows []hashedRow) []uint64 {
	hashes := make([]uint64, len(rows))
	for i, r := range rows {
		hashes[i] = r.Hash
	}
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// paired returns those of some ascending hashes that are in one of the pairs.
func paired(hashes []uint64, pairs []rowPair) map[uint64]bool {
	const reach = 128 // how many other rows may lie between the two
	known, found := map[rowPair]bool{}, map[uint64]bool{}
	for _, p := range pairs {
		known[p] = true
	}
	for i, a := range hashes {
		for _, b := range hashes[i+1 : min(i+1+reach, len(hashes))] {
			if known[pairOf(a, b)] {
				found[a], found[b] = true, true
			}
		}
	}
	return found
}

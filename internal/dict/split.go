package dict

import (
	"bytes"
	"math"
	"sort"

	"github.com/covey-ml/covey/internal/frame"
)

// Several machines merge summaries by splitting them at the same values, each merging one range
// of all of them, and joining the results.

// Split returns the ids, without 0, in each range of values. A bound starts a range, and they rise.
func (c *Counted) Split(bounds [][]byte) [][]uint32 {
	ranges := make([][]uint32, len(bounds)+1)
	for i := range ranges {
		ranges[i] = make([]uint32, 0, c.Len()/len(ranges))
	}
	for id := 1; id < c.Len(); id++ {
		i := sort.Search(len(bounds), func(i int) bool { return bytes.Compare(c.At(id), bounds[i]) < 0 })
		ranges[i] = append(double(ranges[i], 1), uint32(id))
	}
	return ranges
}

// Join returns what Merge would of merged summaries of rising ranges, without comparing values.
func Join(ranges []*Counted) (joined *Counted, renumber [][]uint32) {
	total, textSize := 1, 0
	renumber = make([][]uint32, len(ranges))
	for i, r := range ranges {
		total, textSize, renumber[i] = total+r.Len()-1, textSize+len(r.text), make([]uint32, 1, r.Len())
	}
	text, ends, counts := make([]byte, 0, textSize+wordSize), make([]int, 1, total), make([]int64, 1, total)
	for len(ends) < total {
		most := int64(math.MinInt64)
		for i, r := range ranges {
			if id := len(renumber[i]); id < r.Len() {
				most = max(most, r.Counts[id])
			}
		}
		for i, r := range ranges {
			first := len(renumber[i])
			start, id := r.ends[first-1], first
			for ; id < r.Len() && r.Counts[id] == most; id++ {
				renumber[i] = append(renumber[i], uint32(len(ends)))
				ends, counts = append(ends, len(text)+r.ends[id]-start), append(counts, most)
			}
			text = append(text, r.text[start:r.ends[id-1]]...)
		}
	}
	return &Counted{List{text, ends}, counts}, renumber
}

// EncodePlain writes value 0 and those with the given ids, or all if that is nil. It is several
// times as fast as Encode, and for a network.
func (c *Counted) EncodePlain(e *frame.Encoder, ids []uint32) {
	if ids == nil {
		e.Int(c.Len() - 1)
		for id := 1; id < c.Len(); id++ {
			e.Int(c.ends[id] - c.ends[id-1])
			e.Int(int(c.Counts[id]))
		}
		e.Bytes(c.text)
		return
	}
	e.Int(len(ids))
	size := 0
	for _, id := range ids {
		e.Int(c.ends[id] - c.ends[id-1])
		e.Int(int(c.Counts[id]))
		size += c.ends[id] - c.ends[id-1]
	}
	e.Int(size)
	e.Data = double(e.Data, size)
	for _, id := range ids {
		e.Data = append(e.Data, c.At(int(id))...)
	}
}

// DecodePlain reads what EncodePlain wrote. The result is of use only if the decoder has no error.
func DecodePlain(d *frame.Decoder) *Counted {
	n := 1 + d.Int(d.Len())
	ends, counts := make([]int, n), make([]int64, n)
	for id := 1; id < n; id++ {
		ends[id], counts[id] = ends[id-1]+d.Int(d.Len()), int64(d.Int(1<<50))
	}
	text := d.Bytes()
	d.Require(len(text) == ends[n-1])
	return &Counted{List{append(make([]byte, 0, len(text)+wordSize), text...), ends}, counts}
}

package dict

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"sort"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// Several machines merge summaries by splitting them at the same values, each merging one range
// of all of them, and joining the results.

// Split returns the ids, without 0, in each range of values. A bound starts a range, and they rise.
func (c *Counted) Split(bounds [][]byte) [][]uint32 {
	ranges := make([][]uint32, len(bounds)+1)
	for i := range ranges {
		ranges[i] = make([]uint32, 0, c.Len()/len(ranges)*5/4)
	}
	for id, cuts := 1, newCuts(bounds); id < c.Len(); id++ {
		i := cuts.find(c.At(id))
		ranges[i] = append(ranges[i], uint32(id))
	}
	return ranges
}

// cuts is the bounds of ranges, with the first bytes of each as a number that sorts alike.
type cuts struct {
	bounds [][]byte
	words  []uint64 // by range; that of the first is 0
}

func newCuts(bounds [][]byte) *cuts {
	s := &cuts{bounds, []uint64{0}}
	for _, bound := range bounds {
		s.words = append(s.words, bits.ReverseBytes64(kernel.Word(bound)))
	}
	return s
}

// find returns the range of a value.
func (s *cuts) find(value []byte) (i int) {
	word := bits.ReverseBytes64(kernel.Word(value))
	for n := len(s.words); n > 1; n -= n >> 1 {
		_, below := bits.Sub64(word, s.words[i+n>>1], 0) // no branch to mispredict
		i += n >> 1 & int(below-1)
	}
	if s.words[i] == word {
		return sort.Search(i, func(i int) bool { return bytes.Compare(value, s.bounds[i]) < 0 })
	}
	return i
}

// Join returns what Merge would of merged summaries of rising ranges, without comparing values.
func Join(ranges []*Counted, pager *spill.Pager) (joined *Counted, renumber [][]uint32) {
	total, textSize := 1, 0
	renumber = make([][]uint32, len(ranges))
	for _, r := range ranges {
		total += r.Len() - 1
		textSize += len(r.text)
	}
	ids := spill.Make[uint32](pager, total+len(ranges))
	for i, r := range ranges {
		renumber[i], ids = ids[:1:r.Len()], ids[r.Len():]
	}
	room := makeCounted(pager, total, textSize)
	text, ends, counts := room.text[:0], room.ends[:1], room.Counts[:1]
	for len(ends) < total {
		highest := int64(math.MinInt64)
		for i, r := range ranges {
			if id := len(renumber[i]); id < r.Len() {
				highest = max(highest, r.Counts[id])
			}
		}
		for i, r := range ranges {
			first := len(renumber[i])
			start, id := r.ends[first-1], first
			for ; id < r.Len() && r.Counts[id] == highest; id++ {
				renumber[i] = append(renumber[i], uint32(len(ends)))
				ends = append(ends, len(text)+r.ends[id]-start)
				counts = append(counts, highest)
			}
			text = append(text, r.text[start:r.ends[id-1]]...)
		}
	}
	return &Counted{List{text, ends}, counts}, renumber
}

// AppendPlain appends value 0 and those with the given ids, or all if that is nil. It is several
// times as fast as Encode, and meant for the network.
//
//	values | bytes of text | text | for each value: length, count
func (c *Counted) AppendPlain(data []byte, ids []uint32) []byte {
	n, size := c.Len()-1, len(c.text)
	if ids != nil {
		n, size = len(ids), 0
		for _, id := range ids {
			size += c.ends[id] - c.ends[id-1]
		}
	}
	data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(n)), uint64(size))
	if ids == nil {
		data = append(data, c.text...)
	}
	for _, id := range ids {
		if value := c.At(int(id)); len(value) <= wordSize {
			data = binary.LittleEndian.AppendUint64(data, kernel.Word(value))[:len(data)+len(value)]
		} else {
			data = append(data, value...)
		}
	}
	for i := range n {
		id := i + 1
		if ids != nil {
			id = int(ids[i])
		}
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(c.ends[id]-c.ends[id-1])), uint64(c.Counts[id]))
	}
	return data
}

// PlainSize estimates what AppendPlain appends for the given number of values.
func (c *Counted) PlainSize(values int) int {
	return int(float64(values)*(2.25+1.05*float64(len(c.text))/float64(c.Len()))) + 2*wordSize
}

// CutPlain reads what AppendPlain wrote at the start of data, which the result goes on using.
func CutPlain(data []byte) (c *Counted, rest []byte, err error) {
	d := container.NewDecoder(data)
	n := 1 + d.Int(len(data))
	text := d.Bytes()
	if d.Err() != nil {
		return nil, nil, d.Err()
	}
	ends, counts := kernel.MakeLarge[int](n), kernel.MakeLarge[int64](n)
	rest = data[len(data)-d.Len():]
	for id := 1; id < n; id++ {
		if len(rest) >= 2 && rest[0]|rest[1] < 0x80 {
			ends[id] = ends[id-1] + int(rest[0])
			counts[id] = int64(rest[1])
			rest = rest[2:]
			continue
		}
		d := container.NewDecoder(rest)
		ends[id], counts[id] = ends[id-1]+d.Int(len(text)), int64(d.Int(1<<50))
		if d.Err() != nil {
			return nil, nil, d.Err()
		}
		rest = rest[len(rest)-d.Len():]
	}
	if ends[n-1] != len(text) {
		return nil, nil, container.ErrDamaged
	}
	return &Counted{List{text, ends}, counts}, rest, nil
}

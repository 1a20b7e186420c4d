package dict

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/kernel"
)

// Counted is a column's distinct values and how often each occurs: the summary of a shard.
// Value 0 is always the empty string, and its count is 0.
type Counted struct {
	List
	Counts []int64
}

// Size returns the memory held, in bytes.
func (c *Counted) Size() int64 { return c.List.Size() + 8*int64(cap(c.Counts)) }

// Content returns the least memory that would hold the summary, in bytes.
func (c *Counted) Content() int64 { return int64(len(c.text) + 16*c.Len()) }

// Merge sums summaries into one whose values fall by count, ties rising by bytes, so that it
// does not depend on how the rows were shared out. renumber[p] maps part p's ids to the result's.
func Merge(parts []*Counted) (merged *Counted, renumber [][]uint32) {
	total, textSize := 0, 0
	for _, p := range parts {
		total, textSize = total+p.Len(), textSize+len(p.text)
	}
	entries := make([]entry, 0, total)
	renumber = make([][]uint32, len(parts))
	for p, part := range parts {
		renumber[p] = make([]uint32, part.Len())
		for id := 1; id < part.Len(); id++ {
			entries = append(entries, entry{bits.ReverseBytes64(kernel.Word(part.At(id))), uint32(p), uint32(id)})
		}
	}
	value := func(e entry) []byte { return parts[e.part].At(int(e.id)) }
	spare := make([]entry, len(entries))
	sortByValue(entries, spare, 0, value)

	// Each run of equal values becomes one entry of spare: its negated count and its extent.
	runs := spare[:0]
	for i, e := range entries {
		if i == 0 || e.key != entries[i-1].key || !bytes.Equal(value(e), value(entries[i-1])) {
			runs = append(runs, entry{math.MaxInt64, uint32(i), 0})
		}
		runs[len(runs)-1].key -= uint64(parts[e.part].Counts[e.id])
		runs[len(runs)-1].id++
	}
	sortByKey(runs, make([]entry, len(runs)))

	merged = &Counted{
		List:   List{make([]byte, 0, textSize+wordSize), make([]int, 1, len(runs)+1)},
		Counts: make([]int64, 1, len(runs)+1),
	}
	for _, run := range runs {
		equals := entries[run.part : run.part+run.id]
		for _, e := range equals {
			renumber[e.part][e.id] = uint32(merged.Len())
		}
		merged.text = append(merged.text, value(equals[0])...)
		merged.ends = append(merged.ends, len(merged.text))
		merged.Counts = append(merged.Counts, int64(math.MaxInt64-run.key))
	}
	return merged, renumber
}

type entry struct {
	key      uint64
	part, id uint32
}

// sortByValue orders entries whose keys hold their values' bytes from offset on. Entries with
// equal values end with equal keys.
func sortByValue(entries, spare []entry, offset int, value func(entry) []byte) {
	const deepest = 64
	sortByKey(entries, spare)
	for from, to := 0, 1; from < len(entries); from, to = to, to+1 {
		for to < len(entries) && entries[to].key == entries[from].key {
			to++
		}
		ties := entries[from:to]
		if len(ties) == 1 {
			continue
		}
		if len(ties) < smallSort || offset >= deepest {
			slices.SortFunc(ties, func(a, b entry) int { return bytes.Compare(value(a), value(b)) })
			continue
		}
		for i, e := range ties {
			v := value(e)
			ties[i].key = bits.ReverseBytes64(kernel.Word(v[min(len(v), offset+wordSize):]))
		}
		sortByValue(ties, spare, offset+wordSize, value)
	}
}

const smallSort = 48

// sortByKey is a stable radix sort that looks only at bytes in which keys differ.
func sortByKey(entries, spare []entry) {
	if len(entries) < smallSort {
		for i, e := range entries {
			for ; i > 0 && entries[i-1].key > e.key; i-- {
				entries[i] = entries[i-1]
			}
			entries[i] = e
		}
		return
	}
	var differ uint64
	for _, e := range entries {
		differ |= e.key ^ entries[0].key
	}
	if differ == 0 {
		return
	}
	shift := max(0, bits.Len64(differ)-8) & 63
	var next [256]int
	for _, e := range entries {
		next[byte(e.key>>shift)]++
	}
	sum := 0
	for b, n := range next {
		next[b], sum = sum, sum+n
	}
	for _, e := range entries {
		spare[next[byte(e.key>>shift)]] = e
		next[byte(e.key>>shift)]++
	}
	copy(entries, spare[:len(entries)])
	from := 0
	for _, to := range next {
		if to-from > 1 {
			sortByKey(entries[from:to], spare)
		}
		from = to
	}
}

// Encode writes the summary, its counts as runs.
func (c *Counted) Encode(e *frame.Encoder) {
	c.List.Encode(e)
	var runs frame.Encoder
	for from, to := 0, 1; from < len(c.Counts); from, to = to, to+1 {
		for to < len(c.Counts) && c.Counts[to] == c.Counts[from] {
			to++
		}
		runs.Int(to - from)
		runs.Int(int(c.Counts[from]))
	}
	e.Packed(runs.Data)
}

// DecodeCounted reads what Encode wrote.
func DecodeCounted(payload []byte) (*Counted, error) {
	d := frame.NewDecoder(payload)
	c := &Counted{List: DecodeList(d)}
	c.Counts = make([]int64, 0, c.Len())
	runs := frame.NewDecoder(d.Packed())
	for len(c.Counts) < c.Len() && runs.Err() == nil {
		n, count := runs.Int(c.Len()-len(c.Counts)), runs.Int(1<<50)
		for range n {
			c.Counts = append(c.Counts, int64(count))
		}
	}
	d.Require(runs.Err() == nil && c.Len() > 0 && len(c.At(0)) == 0)
	return c, d.Err()
}

package dict

import (
	"bytes"
	"encoding/binary"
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
	m, entries := merger(parts), make([]entry, 0, total)
	renumber = make([][]uint32, len(parts))
	for p, part := range parts {
		renumber[p] = make([]uint32, part.Len())
		for id := 1; id < part.Len(); id++ {
			value := part.At(id)
			entries = append(entries, entry{bits.ReverseBytes64(kernel.Word(value)), uint32(p)<<classBits | classOf(len(value)), uint32(id)})
		}
	}
	spare := make([]entry, len(entries))
	m.sortByValue(entries, spare, 0)

	// Each run of equal values becomes one entry of spare: its negated count, start and length.
	runs := spare[:0]
	for i, e := range entries {
		if i == 0 || e.key != entries[i-1].key || m.compareTied(e, entries[i-1]) != 0 {
			runs = append(runs, entry{math.MaxInt64, uint32(i), 0})
		}
		runs[len(runs)-1].key -= uint64(parts[e.part()].Counts[e.id])
		runs[len(runs)-1].id++
	}
	sortByKey(runs, make([]entry, len(runs)))

	text, ends, counts := make([]byte, 0, textSize+wordSize), make([]int, len(runs)+1), make([]int64, len(runs)+1)
	for i, run := range runs {
		equals := entries[run.tag:][:run.id]
		for _, e := range equals {
			renumber[e.part()][e.id] = uint32(i + 1)
		}
		if e := equals[0]; e.class() == longClass {
			text = append(text, m.value(e)...)
		} else {
			text = binary.BigEndian.AppendUint64(text, e.key)[:len(text)+int(e.class())-1]
		}
		ends[i+1], counts[i+1] = len(text), int64(math.MaxInt64-run.key)
	}
	return &Counted{List{text, ends}, counts}, renumber
}

// entry stands for a value of a part. A short value is all in its key and class, so that sorting
// need not visit the part.
type entry struct {
	key uint64 // the first bytes
	tag uint32 // the part, above the value's class
	id  uint32
}

func (e entry) part() uint32  { return e.tag >> classBits }
func (e entry) class() uint32 { return e.tag % oneCount }

type merger []*Counted

func (m merger) value(e entry) []byte { return m[e.part()].At(int(e.id)) }

// compareTied compares values whose first words are equal.
func (m merger) compareTied(a, b entry) int {
	if a.class() == longClass && b.class() == longClass {
		return bytes.Compare(m.value(a), m.value(b))
	}
	return int(a.class()) - int(b.class())
}

// sortByValue orders entries whose keys hold their values' bytes from offset on.
func (m merger) sortByValue(entries, spare []entry, offset int) {
	const deepest = 64
	sortByKey(entries, spare)
	for from, to := 0, 1; from < len(entries); from, to = to, to+1 {
		key := entries[from].key
		for to < len(entries) && entries[to].key == key {
			to++
		}
		switch ties := entries[from:to]; {
		case len(ties) == 1:
		case len(ties) < smallSort || offset >= deepest:
			slices.SortFunc(ties, m.compareTied)
		default:
			for i, e := range ties {
				v := m.value(e)
				ties[i].key = bits.ReverseBytes64(kernel.Word(v[min(len(v), offset+wordSize):]))
			}
			m.sortByValue(ties, spare, offset+wordSize)
			for i := range ties {
				ties[i].key = key
			}
		}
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

package dict

import (
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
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
func (c *Counted) Content() int64 { return int64(len(c.text) + ValueSize*c.Len()) }

// ValueSize is the memory of a value beside its text: its end and its count.
const ValueSize = 16

// MostContent bounds the Content of so many values that Encode wrote in so many bytes.
func MostContent(values int, encoded int64) int64 {
	return int64(values)*(ValueSize+maxShared) + min(encoded, math.MaxUint32)*container.MaxExpansion
}

// Merge sums summaries into one sorted by descending count and then by bytes, so that it
// does not depend on how the rows were sharded. renumber[p] maps part p's ids to the result's.
func Merge(parts []*Counted) (merged *Counted, renumber [][]uint32) {
	total := 0
	for _, p := range parts {
		total += p.Len()
	}
	scratch := getScratch(2 * total)
	defer scratchPool.Put(scratch)
	m, entries := merger(parts), (*scratch)[:0:total]
	renumber = make([][]uint32, len(parts))
	for p, part := range parts {
		renumber[p] = make([]uint32, part.Len())
		for id := 1; id < part.Len(); id++ {
			value := part.At(id)
			key := bits.ReverseBytes64(kernel.Word(value))
			entries = append(entries, entry{key, uint32(p)<<classBits | classOf(len(value)), uint32(id)})
		}
	}
	spare := (*scratch)[total:][:len(entries)]
	m.sortByValue(entries, spare, 0)

	// Each run of equal values becomes one entry of spare: its count, its value's size, and its length.
	runs := spare[:0]
	for i, e := range entries {
		if i == 0 || e.key != entries[i-1].key || m.compareTied(e, entries[i-1]) != 0 {
			runs = append(runs, entry{0, m.size(e), 0})
		}
		runs[len(runs)-1].key += uint64(parts[e.part()].Counts[e.id])
		runs[len(runs)-1].id++
	}
	byCount, textSize := newBuckets(runs)
	text := make([]byte, textSize+wordSize)[:textSize]
	ends, counts := make([]int, len(runs)+1), make([]int64, len(runs)+1)
	for _, run := range runs {
		s, first := byCount.of(run.key), entries[0]
		switch {
		case first.class() == longClass:
			copy(text[s.at:], m.value(first))
		case run.tag == wordSize:
			binary.BigEndian.PutUint64(text[s.at:], first.key)
		default:
			copy(text[s.at:][:run.tag], binary.BigEndian.AppendUint64(make([]byte, 0, wordSize), first.key))
		}
		s.id, s.at = s.id+1, s.at+int(run.tag)
		ends[s.id], counts[s.id] = s.at, int64(run.key)
		for _, e := range entries[:run.id] {
			renumber[e.part()][e.id] = uint32(s.id)
		}
		entries = entries[run.id:]
	}
	return &Counted{List{text, ends}, counts}, renumber
}

// scratchPool holds Merge's scratch space, since fresh memory would cost about as much as the sorting.
var scratchPool sync.Pool

func getScratch(n int) *[]entry {
	if scratch, ok := scratchPool.Get().(*[]entry); ok && len(*scratch) >= n {
		return scratch
	}
	return new(kernel.MakeLarge[entry](n))
}

// bucket is the last id and the end of the text so far, among the values of one count.
type bucket struct{ id, at int }

type buckets struct {
	rare     [64]bucket // by count
	frequent map[uint64]*bucket
}

func (s *buckets) of(count uint64) *bucket {
	if count < uint64(len(s.rare)) {
		return &s.rare[count]
	}
	if s.frequent[count] == nil {
		s.frequent[count] = new(bucket)
	}
	return s.frequent[count]
}

// newBuckets makes room for the runs, the greatest count first.
func newBuckets(runs []entry) (s *buckets, textSize int) {
	s = &buckets{frequent: map[uint64]*bucket{}}
	for _, run := range runs {
		own := s.of(run.key)
		own.id, own.at = own.id+1, own.at+int(run.tag)
	}
	var next bucket
	start := func(own *bucket) { *own, next = next, bucket{next.id + own.id, next.at + own.at} }
	for _, count := range slices.Backward(slices.Sorted(maps.Keys(s.frequent))) {
		start(s.frequent[count])
	}
	for count := range slices.Backward(s.rare[:]) {
		start(&s.rare[count])
	}
	return s, next.at
}

// Encode writes the summary, its counts as runs.
func (c *Counted) Encode(e *container.Encoder) {
	c.List.Encode(e)
	var runs container.Encoder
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
func DecodeCounted(payload []byte, limit Limit, pager *spill.Pager) (*Counted, error) {
	d := container.NewDecoder(payload)
	c := &Counted{List: decodeList(d, limit, pager)}
	c.Counts = spill.Make[int64](pager, c.Len())[:0]
	runs := container.NewDecoder(d.Packed(2 * binary.MaxVarintLen64 * c.Len()))
	for len(c.Counts) < c.Len() && runs.Err() == nil {
		n, count := runs.Int(c.Len()-len(c.Counts)), runs.Int(1<<50)
		for range n {
			c.Counts = append(c.Counts, int64(count))
		}
	}
	d.Require(runs.Err() == nil && c.Len() > 0 && len(c.At(0)) == 0)
	return c, d.Err()
}

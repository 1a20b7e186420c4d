package dict

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/table"
)

// Index is a list of distinct strings with a hash table over it. The zero value is empty and
// ready. Lookups are safe for concurrent use while nothing is added.
type Index struct {
	List
	slots []slot // open addressing, a power of two long
	hash  kernel.Hash

	heads   []uint64 // by id, headOf the string; empty until a long one is counted twice
	counts  []int64  // by id, what the slots do not hold; may be short
	pending int      // the most that a slot may have counted
}

// A slot holds a short string and its count itself, so that a lookup touches one cache line.
type slot struct {
	key  uint64
	mark uint32 // the count times oneCount, plus the string's class; 0 when the slot is free
	id   uint32
}

const (
	longClass = wordSize + 2 // shorter strings have their length plus one
	classBits = 4
	oneCount  = 1 << classBits
	maxCount  = 1<<32/oneCount - 1
)

func classOf(size int) uint32 { return uint32(min(size+1, longClass)) }

// salt differs from run to run so that no input is always slow; ids do not depend on it.
var salt = rand.Uint64()

// NewIndex indexes a list of distinct strings.
func NewIndex(l List) *Index {
	x := &Index{List: l}
	x.resize(l.Len())
	for id := range l.Len() {
		x.place(slot{x.hash.Key(l.At(id)), classOf(len(l.At(id))), uint32(id)})
	}
	return x
}

// resize makes more than 2n slots. Homes are a hash's top bits, so going through the old slots in
// order fills the new ones in order, and a string that was at home stays so. Those tend to be the
// earliest and most frequent.
func (x *Index) resize(n int) {
	old, size := x.slots, bits.Len(uint(2*max(n, 2)))
	x.slots = kernel.MakeTable[slot](1 << size)
	x.hash = kernel.Hash{Salt: salt, Shift: uint64(64 - size)}
	for _, s := range old {
		if s.mark != 0 {
			x.place(s)
		}
	}
}

func (x *Index) place(s slot) {
	i := x.hash.Home(s.key)
	for x.slots[i].mark != 0 {
		i = (i + 1) & uint64(len(x.slots)-1)
	}
	x.slots[i] = s
}

// probe returns the slot of a string, or the free slot where it belongs.
func (x *Index) probe(value []byte, key uint64) *slot {
	mask, class := uint64(len(x.slots)-1), classOf(len(value))
	for i := x.hash.Home(key); ; i = (i + 1) & mask {
		s := &x.slots[i]
		if s.mark == 0 ||
			s.key == key && s.mark%oneCount == class && (class < longClass || bytes.Equal(x.At(int(s.id)), value)) {
			return s
		}
	}
}

// Find returns the id of a string, or -1.
func (x *Index) Find(value []byte) int {
	if len(x.slots) > 0 {
		if s := x.probe(value, x.hash.Key(value)); s.mark != 0 {
			return int(s.id)
		}
	}
	return -1
}

// Add returns the id of a string, which gets the next one if it is new.
func (x *Index) Add(value []byte) uint32 {
	x.reserve()
	return x.add(value, x.hash.Key(value)).id
}

// reserve makes room for one more string. A large table fills further than a small one: its
// later strings are rare, and fresh memory costs more than their longer probes.
func (x *Index) reserve() {
	const large = 1 << 14
	if n := x.Len() + 1; 2*n > len(x.slots) && (n < large || 4*n > 3*len(x.slots)) {
		x.resize(len(x.slots) / 2)
	}
}

func (x *Index) add(value []byte, key uint64) *slot {
	s := x.probe(value, key)
	if s.mark == 0 {
		*s = slot{key, classOf(len(value)), uint32(x.Len())}
		x.Append(value)
	}
	return s
}

// Count adds the cells and counts them, and sets ids[i] to the id of cell i. The text must have
// table.Padding. Slots are fetched two blocks of cells ahead, as waiting for memory is most of the work.
func (x *Index) Count(ids []uint32, text []byte, cells []table.Span) {
	const block, ring = 64, 3
	var keys, homes [ring][block]uint64
	fetch := func(first int) {
		if first < len(cells) {
			k, spans := first/block%ring, kernel.View[[2]uint32](cells[first:min(first+block, len(cells))])
			x.hash.Cells(keys[k][:], homes[k][:], text, spans, kernel.View[byte](x.slots))
		}
	}
	x.reserve()
	fetch(0)
	fetch(block)
	for first := 0; first < len(cells); first += block {
		x.pending += block
		if x.pending > maxCount {
			x.drain()
			x.pending = block
		}
		k, end := first/block%ring, min(first+block, len(cells))
		missed, long := x.countAtHome(ids[first:end], cells[first:end], keys[k][:], homes[k][:])
		if long != 0 {
			kernel.PrefetchAt(x.heads, ids[first:end])
		}
		fetch(first + 2*block)
		x.countRest(ids[first:end], text, cells[first:end], keys[k][:], homes[k][:], missed, long)
	}
}

// countRest checks and completes what countAtHome has done. Homes are only a guess: they are stale if the table
// has grown since.
func (x *Index) countRest(ids []uint32, text []byte, cells []table.Span, keys, homes []uint64, missed, long uint64) {
	for wrong := x.differing(ids, text, cells, long); wrong != 0; wrong &= wrong - 1 {
		x.slots[homes[bits.TrailingZeros64(wrong)]].mark -= oneCount
		missed |= wrong & -wrong
	}
	for ; missed != 0; missed &= missed - 1 {
		i := bits.TrailingZeros64(missed)
		x.reserve()
		s := x.add(text[cells[i].Start:cells[i].End], keys[i])
		ids[i] = s.id
		s.mark += oneCount
	}
}

// countAtHome counts the cells whose home has their key and class. It returns a bit for each other cell, and
// for each counted one whose key is only a hash. Which of these a cell is is too random to branch on.
func (x *Index) countAtHome(ids []uint32, cells []table.Span, keys, homes []uint64) (missed, long uint64) {
	slots := x.slots
	ids, keys, homes = ids[:len(cells)], keys[:len(cells)], homes[:len(cells)]
	for i := len(cells) - 1; i >= 0; i-- {
		s, class := &slots[homes[i]], min(cells[i].End-cells[i].Start+1, longClass)
		_, hit := bits.Sub64((s.key^keys[i])|uint64(s.mark%oneCount^class), 1, 0)
		ids[i] = s.id
		s.mark += uint32(hit) * oneCount
		missed, long = 2*missed+1-hit, 2*long+uint64(class+oneCount-longClass)/oneCount
	}
	return missed, long &^ missed
}

// differing returns those of some long cells, a bit for each, that are not the strings of their ids.
func (x *Index) differing(ids []uint32, text []byte, cells []table.Span, some uint64) (wrong uint64) {
	if some == 0 {
		return 0
	}
	for id := len(x.heads); id < x.Len(); id++ {
		x.heads = append(double(x.heads, 1), headOf(kernel.Word(x.At(id)), len(x.At(id))))
	}
	var longer uint64
	for heads := x.heads; some != 0; some &= some - 1 { // no store or branch, so that many loads are under way at once
		i := bits.TrailingZeros64(some)
		size := int(cells[i].End - cells[i].Start)
		difference := heads[ids[i]] ^ headOf(binary.LittleEndian.Uint64(text[cells[i].Start:]), size)
		wrong |= (difference | -difference) >> 63 << (i % 64)
		longer |= uint64(2*wordSize-size) >> 63 << (i % 64)
	}
	for ; longer != 0; longer &= longer - 1 {
		if i := bits.TrailingZeros64(longer); !bytes.Equal(x.At(int(ids[i])), text[cells[i].Start:cells[i].End]) {
			wrong |= longer & -longer
		}
	}
	return wrong
}

// headOf stands for a string's first word and its length. Two strings of up to two words that agree in those and
// in their hash are equal.
func headOf(first uint64, size int) uint64 { return first + uint64(size)*(salt|1) }

// CountIDs counts ids that Add has given.
func (x *Index) CountIDs(ids []uint32) {
	x.growCounts()
	for from, to := 0, 0; from < len(ids); from = to {
		for to < len(ids) && ids[to] == ids[from] {
			to++
		}
		x.counts[ids[from]] += int64(to - from)
	}
}

// Discount takes back one count of an id.
func (x *Index) Discount(id uint32) {
	x.growCounts()
	x.counts[id]--
}

func (x *Index) growCounts() { x.counts = slices.Grow(x.counts, x.Len()-len(x.counts))[:x.Len()] }

// drain moves the slots' counts to the array.
func (x *Index) drain() {
	x.growCounts()
	for i := range x.slots {
		if s := &x.slots[i]; s.mark >= oneCount {
			x.counts[s.id] += int64(s.mark / oneCount)
			s.mark %= oneCount
		}
	}
}

// Counted returns the strings with what Count found. The empty string must have been added first.
func (x *Index) Counted() *Counted {
	x.drain()
	x.counts[0] = 0
	return &Counted{x.List, x.counts}
}

// Size returns the memory held, in bytes.
func (x *Index) Size() int64 {
	return x.List.Size() + int64(16*len(x.slots)+8*cap(x.counts)+8*cap(x.heads))
}

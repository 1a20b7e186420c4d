package dict

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/covey-ml/covey/internal/table"
)

// Index is a list of distinct strings with a hash table over it. The zero value is empty and
// ready. Lookups are safe for concurrent use while nothing is added.
type Index struct {
	List
	slots []slot // open addressing, a power of two long, at most half full
	shift uint8
}

// A slot holds a short string itself, so that most lookups touch one cache line.
type slot struct {
	key  uint64 // the string, or its hash when it is longer than a word
	size uint32 // the string's length plus one; 0 when the slot is free
	id   uint32
}

// The hashes differ from run to run so that no input can be made to collide; ids do not.
var (
	seed = maphash.MakeSeed()
	salt = rand.Uint64()
)

func keyOf(value []byte) uint64 {
	if len(value) > wordSize {
		return maphash.Bytes(seed, value)
	}
	return word(value)
}

func home(key uint64, shift uint8) uint32 {
	hi, lo := bits.Mul64(key^salt, 0x9e3779b97f4a7c15)
	return uint32((hi ^ lo) * 0xbf58476d1ce4e5b9 >> (shift & 63))
}

// NewIndex indexes a list of distinct strings.
func NewIndex(l List) *Index {
	x := &Index{List: l}
	x.resize(l.Len())
	return x
}

// resize makes room for n strings. Strings go in by id, so the earliest, which tend to be the
// most frequent, stay in their home slots.
func (x *Index) resize(n int) {
	size := bits.Len(uint(2 * max(n, 2)))
	x.slots, x.shift = make([]slot, 1<<size), uint8(64-size)
	mask := uint32(len(x.slots) - 1)
	for id := range x.Len() {
		value := x.At(id)
		key := keyOf(value)
		i := home(key, x.shift)
		for x.slots[i].size != 0 {
			i = (i + 1) & mask
		}
		x.slots[i] = slot{key, uint32(len(value) + 1), uint32(id)}
	}
}

// probe returns the slot of a string, or the free slot where it belongs.
func (x *Index) probe(value []byte, key uint64) *slot {
	mask, size := uint32(len(x.slots)-1), uint32(len(value)+1)
	for i := home(key, x.shift); ; i = (i + 1) & mask {
		s := &x.slots[i]
		if s.size == 0 || s.key == key && s.size == size && (len(value) <= wordSize || bytes.Equal(x.At(int(s.id)), value)) {
			return s
		}
	}
}

// Find returns the id of a string, or -1.
func (x *Index) Find(value []byte) int {
	if len(x.slots) > 0 {
		if s := x.probe(value, keyOf(value)); s.size != 0 {
			return int(s.id)
		}
	}
	return -1
}

// Add returns the id of a string, which gets the next one if it is new.
func (x *Index) Add(value []byte) uint32 { return x.add(value, keyOf(value)) }

func (x *Index) add(value []byte, key uint64) uint32 {
	if 2*x.Len() >= len(x.slots) {
		x.resize(x.Len())
	}
	s := x.probe(value, key)
	if s.size == 0 {
		*s = slot{key, uint32(len(value) + 1), uint32(x.Len())}
		x.Append(value)
	}
	return s.id
}

// AddAll sets ids[i] to Add of cell i. The text must have table.Padding.
func (x *Index) AddAll(ids []uint32, text []byte, cells []table.Span) {
	for i, c := range cells {
		ids[i] = x.Add(text[c.Start:c.End])
	}
}

// Size returns the memory held, in bytes.
func (x *Index) Size() int64 { return x.List.Size() + 16*int64(len(x.slots)) }

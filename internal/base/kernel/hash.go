package kernel

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// Hash places byte strings in a table of 2^(64−Shift) slots of 16 bytes.
type Hash struct{ Salt, Shift uint64 }

// WordSize is the length up to which a string is its own key.
const WordSize = 8

var wordMasks = [...]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// Word returns up to the first eight bytes of a string, the first one lowest.
func Word(value []byte) uint64 {
	if cap(value) >= WordSize {
		return binary.LittleEndian.Uint64(value[:WordSize]) & wordMasks[min(len(value), WordSize)]
	}
	var w uint64
	for i, c := range value {
		w |= uint64(c) << (8 * i)
	}
	return w
}

const odd = 0x9e3779b97f4a7c15

func mix(x uint64) uint64 {
	x *= odd
	return x ^ x>>32
}

// Key returns a short string itself, and a hash of a longer one.
func (h Hash) Key(value []byte) uint64 {
	if len(value) <= WordSize {
		return Word(value)
	}
	key, last := h.Salt+uint64(len(value)), len(value)-WordSize
	for i := 0; i < last; i += WordSize {
		key = mix(key ^ binary.LittleEndian.Uint64(value[i:]))
	}
	return mix(key ^ binary.LittleEndian.Uint64(value[last:]))
}

// Home returns the slot of a key.
func (h Hash) Home(key uint64) uint64 { return mix(key^h.Salt) * odd >> (h.Shift & 63) }

// Cells finds the key and home of each cell, given as a start and an end in text, and starts to
// fetch those slots of the table. The cells must lie in text, which needs a spare word of capacity.
func (h Hash) Cells(keys, homes []uint64, text []byte, cells [][2]uint32, table []byte) {
	keys, homes = keys[:len(cells)], homes[:len(cells)]
	if n := vectorPart(len(cells), 1); n > 0 {
		hashCellsAVX2(&keys[0], &homes[0], &text[:len(text)+WordSize][0], &cells[0][0], &table[0], h.Salt, h.Shift, n)
		return
	}
	for i, c := range cells {
		keys[i] = h.Key(text[c[0]:c[1]])
		homes[i] = h.Home(keys[i])
	}
}

// Scramble is a hash that gives different numbers different results, and 0 for 0.
func Scramble(x uint64) uint64 {
	x = (x ^ x>>32) * odd
	x = (x ^ x>>29) * 0xbf58476d1ce4e5b9
	return x ^ x>>32
}

// PrefetchHomes starts to fetch the slot of each key, whose place in the table is the key's share of 2^64.
func PrefetchHomes(table [][2]uint64, keys []uint64) {
	if n := vectorPart(len(keys), 1); n > 0 {
		prefetchHomesAVX2(&table[0][0], &keys[0], uint64(len(table)), n)
		return
	}
	for _, key := range keys {
		home, _ := bits.Mul64(key, uint64(len(table)))
		Prefetch(unsafe.Pointer(&table[home]))
	}
}

// PrefetchAt starts to fetch some entries of a table. Their indexes may be out of range.
func PrefetchAt(table []uint64, indexes []uint32) {
	if n := vectorPart(len(indexes), 1); n > 0 {
		prefetchAtAVX2(unsafe.SliceData(table), &indexes[0], n)
	}
}

// Package dict numbers byte strings: lists of them, a hash index over a list, and the merging
// of counted lists into the one order that every machine agrees on.
package dict

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// List is a sequence of byte strings in two flat arrays, which the collector need not scan.
type List struct {
	text []byte
	ends []int
}

// Len returns the number of strings.
func (l *List) Len() int { return len(l.ends) }

// At returns a string, which the caller must not change.
func (l *List) At(id int) []byte {
	if id == 0 {
		return l.text[:l.ends[0]]
	}
	return l.text[l.ends[id-1]:l.ends[id]]
}

// Append adds a copy of a string.
func (l *List) Append(value []byte) {
	l.text = append(double(l.text, len(value)), value...)
	l.ends = append(double(l.ends, 1), len(l.text))
}

// Grow makes room for exactly so many more strings, and bytes of them.
func (l *List) Grow(strings, bytes int) {
	l.text, l.ends = slices.Grow(l.text, bytes+wordSize), slices.Grow(l.ends, strings+wordSize)
}

// TextSize returns the bytes of the strings.
func (l *List) TextSize() int { return len(l.text) }

// Select returns a list of some of the strings, in the given order, with little spare memory.
func (l *List) Select(ids []uint32, pager *spill.Pager) List {
	size := wordSize
	for _, id := range ids {
		size += len(l.At(int(id)))
	}
	selected := List{spill.Make[byte](pager, size)[:0], spill.Make[int](pager, len(ids))}
	for i, id := range ids {
		selected.text = append(selected.text, l.At(int(id))...)
		selected.ends[i] = len(selected.text)
	}
	return selected
}

// double makes room for n more elements, and for a word to be read past them.
func double[T any](s []T, n int) []T { return kernel.Grow(s, n+wordSize) }

// Plain reports whether every byte of the strings is ASCII above the space.
func (l *List) Plain() bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	text, outside := l.text, uint64(0)
	for ; len(text) >= wordSize && outside&tops == 0; text = text[wordSize:] {
		word := binary.LittleEndian.Uint64(text)
		outside = word | (word - '!'*ones) // a borrow can only follow a byte that is outside
	}
	return outside&tops == 0 && !slices.ContainsFunc(text, func(c byte) bool { return c < '!' || c >= 0x80 })
}

// HasCapitals reports whether some string has a capital letter, or may have one outside ASCII.
func (l *List) HasCapitals() bool {
	return slices.ContainsFunc(l.text, func(c byte) bool { return c-'A' < 26 || c >= 0x80 })
}

// Size returns the memory held, in bytes.
func (l *List) Size() int64 { return int64(cap(l.text) + 8*cap(l.ends)) }

const wordSize = kernel.WordSize

// maxShared bounds a shared prefix, and so what a damaged list can expand to.
const maxShared = 255

// Encode writes the list as three compressed streams: how much of each string starts like the one
// before, the strings' lengths, and their remaining bytes.
func (l *List) Encode(e *container.Encoder) {
	shared, lengths, rests := make([]byte, l.Len()), make([]byte, 0, l.Len()), make([]byte, 0, len(l.text))
	var last []byte
	for id := range shared {
		value := l.At(id)
		limit := min(len(value), len(last), maxShared)
		n := min(bits.TrailingZeros64(kernel.Word(value)^kernel.Word(last))/8, limit)
		for n >= wordSize && n < limit && value[n] == last[n] {
			n++
		}
		shared[id] = byte(n)
		lengths = binary.AppendUvarint(lengths, uint64(len(value)))
		rests = append(rests, value[n:]...)
		last = value
	}
	e.Packed(shared)
	e.Packed(lengths)
	e.Packed(rests)
	e.Claimed += len(l.text) + endSize*l.Len()
}

// endSize is the memory of a string beside its text.
const endSize = 8

// DecodeList reads what Encode wrote of up to so many strings.
func DecodeList(d *container.Decoder, strings int) List {
	return decodeList(d, Limit{strings, container.Unknown}, nil)
}

// Limit is the most strings, and bytes of them, that a list may have.
type Limit struct{ Strings, Text int }

// NoLimit is for a list that this job has encoded.
var NoLimit = Limit{math.MaxInt32, container.Unknown}

// textSize returns the bytes of the strings and of their shared starts, if the lengths fit those starts.
func textSize(shared, lengths []byte) (size, starts int, ok bool) {
	last, at := uint64(0), 0
	for _, n := range shared {
		if at == len(lengths) {
			return 0, 0, false
		}
		length, used := uint64(lengths[at]), 1
		if length >= 0x80 {
			if length, used = binary.Uvarint(lengths[at:]); used <= 0 || length > math.MaxUint32 {
				return 0, 0, false
			}
		}
		if uint64(n) > min(length, last) {
			return 0, 0, false
		}
		size, starts, last, at = size+int(length), starts+int(n), length, at+used
	}
	return size, starts, true
}

func decodeList(d *container.Decoder, limit Limit, pager *spill.Pager) List {
	shared := d.Packed(min(limit.Strings, math.MaxInt32-1))
	lengths := d.Packed(binary.MaxVarintLen32 * len(shared))
	size, starts, ok := textSize(shared, lengths)
	d.Require(ok && size <= limit.Text)
	d.Claim(size + endSize*len(shared))
	rests := d.Packed(size - starts)
	if !d.Require(len(rests) == size-starts) {
		return List{}
	}
	text, ends := spill.Make[byte](pager, size+2*wordSize), spill.Make[int](pager, len(shared))
	last, start := 0, 0
	for id, n := range shared {
		length, used := uint64(lengths[0]), 1
		if length >= 0x80 {
			length, used = binary.Uvarint(lengths)
		}
		rest := int(length) - int(n)
		if length <= wordSize && cap(rests) >= wordSize {
			both := kernel.Word(text[last:last+int(n)]) | binary.LittleEndian.Uint64(rests[:wordSize])<<(8*n)
			binary.LittleEndian.PutUint64(text[start:], both)
		} else {
			copy(text[start:], text[last:last+int(n)])
			copy(text[start+int(n):], rests[:rest])
		}
		lengths, rests = lengths[used:], rests[rest:]
		last, start = start, start+int(length)
		ends[id] = start
	}
	return List{text[:start], ends}
}

package online

import (
	"encoding/binary"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Print is the fingerprint of a feature: 56 bits of a hash of its term and key, then the bit adds, then
// seven bits that are set. Models store prints, so how they are computed never changes.
type Print uint64

const (
	named = 1<<7 - 1
	// adds says that the values of a feature add up where a row has it twice. Otherwise it counts once.
	adds = 1 << 7
)

// MaxMinCount is the most rows that a feature can be asked to have before it is named.
const MaxMinCount = named

// Printer makes the prints of one term.
type Printer struct{ seed, low uint64 }

// NewPrinter returns the printer of the term with a name.
func NewPrinter(name string, valuesAdd bool) Printer {
	p := Printer{uint64(Printer{}.Print([]byte(name))), named}
	if valuesAdd {
		p.low |= adds
	}
	return p
}

// Seed returns a number that differs from term to term.
func (p Printer) Seed() uint64 { return p.seed }

func step(state, word uint64) uint64 {
	state = (state ^ word) * 0x9e3779b97f4a7c15
	return state ^ state>>32
}

func (p Printer) start(size int) uint64 { return p.seed + uint64(size)*0xbf58476d1ce4e5b9 }

func (p Printer) finish(state, last uint64) Print {
	return Print(step(step(state, last), 0)&^0xff | p.low)
}

// Print returns that of a key. It mixes in the key's words, and then its last eight bytes.
func (p Printer) Print(key []byte) Print {
	state := step(p.start(len(key)), kernel.Word(key))
	for i := 8; i < len(key)-8; i += 8 {
		state = step(state, binary.LittleEndian.Uint64(key[i:]))
	}
	return p.finish(state, kernel.Word(key[max(0, len(key)-8):]))
}

var wordMasks = [...]uint64{
	0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1,
	1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1, 1<<64 - 1,
}

// PrintAll is Print for keys that are given by their start and end in text, which has a spare word of capacity.
func (p Printer) PrintAll(dst []Print, text []byte, keys [][2]uint32) {
	text, dst = text[:len(text)+kernel.WordSize], dst[:len(keys)]
	for i, key := range keys {
		start, size := int(key[0]), int(key[1]-key[0])
		if size >= len(wordMasks) {
			dst[i] = p.Print(text[start:key[1]])
			continue
		}
		beyond := (size - 8) &^ ((size - 8) >> 63) // or 0, without a branch
		first := binary.LittleEndian.Uint64(text[start:start+8]) & wordMasks[size]
		last := binary.LittleEndian.Uint64(text[start+beyond:start+beyond+8]) & wordMasks[size]
		dst[i] = p.finish(step(p.start(size), first), last)
	}
}

package kernel

import "encoding/binary"

// Fingerprinter gives a string 56 bits of a hash, above the byte Low. Models store these, so they never change.
type Fingerprinter struct{ Seed, Low uint64 }

// Of returns the fingerprint of a string. It mixes in the length, the words, and the last eight bytes.
func (f Fingerprinter) Of(value []byte) uint64 {
	state := mix((f.Seed + uint64(len(value))*odd) ^ Word(value))
	for i := WordSize; i < len(value)-WordSize; i += WordSize {
		state = mix(state ^ binary.LittleEndian.Uint64(value[i:]))
	}
	return mix(mix(state^Word(value[max(0, len(value)-WordSize):])))&^0xff | f.Low
}

// Cells sets the fingerprint of each cell, given as a start and an end in text. The cells must lie in text, which
// needs a spare word of capacity.
func (f Fingerprinter) Cells(dst []uint64, text []byte, cells [][2]uint32) {
	dst = dst[:len(cells)]
	if n := vectorPart(len(cells), 1); n > 0 {
		fingerprintAVX2(&dst[0], &text[:len(text)+WordSize][0], &cells[0][0], f.Seed, f.Low, n)
		return
	}
	for i, c := range cells {
		dst[i] = f.Of(text[c[0]:c[1]])
	}
}

package kernel

import (
	"encoding/binary"
	"math/bits"
)

// The lowest and the highest bit of each byte in a word.
const lows, highs = 0x0101010101010101, 0x8080808080808080

// CountUpTo reports whether text is ASCII and, if so, how many of its bytes are at most last, which is below 0x7f.
func CountUpTo(text []byte, last byte) (ascii bool, count int) {
	n, high := vectorPart(len(text), 64), uint32(0)
	if n > 0 {
		count, high = countUpToAVX2(&text[0], uint32(last), n)
	}
	ascii, rest := countUpToGo(text[n:], last)
	return ascii && high == 0, count + rest
}

func countUpToGo(text []byte, last byte) (ascii bool, count int) {
	lift := uint64(0x7f-last) * lows // sets the high bit of every greater byte
	var all uint64
	count = len(text)
	for word := binary.LittleEndian; len(text) >= 32; text = text[32:] {
		a, b, c, d := word.Uint64(text), word.Uint64(text[8:]), word.Uint64(text[16:]), word.Uint64(text[24:])
		all |= a | b | c | d
		count -= bits.OnesCount64((a+lift)&highs | (b+lift)&highs>>1 | (c+lift)&highs>>2 | (d+lift)&highs>>3)
	}
	for _, c := range text {
		all |= uint64(c)
		if c > last {
			count--
		}
	}
	return all&highs == 0, count
}

// IsASCII reports whether no byte of text has its high bit set.
func IsASCII(text []byte) bool {
	if len(text) >= 32 {
		ascii, _ := CountUpTo(text, 0)
		return ascii
	}
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&highs == 0
}

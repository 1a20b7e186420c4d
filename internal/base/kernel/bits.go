package kernel

import "encoding/binary"

// RoundUp returns the first multiple of unit that is at least n.
func RoundUp[N int | int64](n, unit N) N { return (n + unit - 1) / unit * unit }

// OneIf returns 1 or 0, which the compiler does without a branch.
func OneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// JoinBits decodes integers. Each symbol's range gives an integer's high bits and how many low bits,
// up to 32, come next in extra. It returns the bits used. extra must be 4 bytes an integer and a word long.
func JoinBits(x []uint32, symbols, extra []byte, ranges *[256][2]uint32) int {
	symbols, extra = symbols[:len(x)], extra[:4*len(x)+WordSize]
	if n := vectorPart(len(x), 1); n > 0 {
		return int(joinBitsAVX2(&x[0], &symbols[0], &extra[0], ranges, n))
	}
	return joinBitsGo(x, symbols, extra, ranges)
}

func joinBitsGo(x []uint32, symbols, extra []byte, ranges *[256][2]uint32) int {
	var used uint
	for i, s := range symbols {
		low := binary.LittleEndian.Uint64(extra[used/8:]) >> (used % 8) & (1<<(ranges[s][1]&63) - 1)
		x[i] = ranges[s][0] | uint32(low)
		used += uint(ranges[s][1])
	}
	return int(used)
}

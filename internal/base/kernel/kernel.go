// Package kernel holds the innermost loops: AVX2 assembly chosen at run time, and for each
// routine a Go version that gives the same bits on every machine.
//
// The Go versions wrap each product in a conversion, which forbids the compiler to fuse it with an
// addition. Assembly takes the whole vectors of a slice and Go takes the rest.
package kernel

//go:generate go run -C gen . -set exact -out ../avx2_amd64.s -stubs ../avx2_amd64.go -pkg kernel

import "slices"

// Find appends to dst the offset of every byte of text that is x or y.
func Find(dst []uint32, text []byte, x, y byte) []uint32 { return find(dst, text, x, y, false) }

// FindBreaks is Find for spaces and control characters too.
func FindBreaks(dst []uint32, text []byte, x, y byte) []uint32 { return find(dst, text, x, y, true) }

func find(dst []uint32, text []byte, x, y byte, blanks bool) []uint32 {
	const block, overrun = 4096, 8
	vector := findAVX2
	if blanks {
		vector = findBreaksAVX2
	}
	done := 0
	for {
		n := vectorPart(min(len(text)-done, block), 64)
		if n == 0 {
			return findGo(dst, text, done, x, y, blanks)
		}
		dst = slices.Grow(dst, n+overrun)
		dst = dst[:len(dst)+vector(&dst[:len(dst)+1][len(dst)], &text[done], n, done, uint32(x), uint32(y))]
		done += n
	}
}

func findGo(dst []uint32, text []byte, from int, x, y byte, blanks bool) []uint32 {
	for i, c := range text[from:] {
		if c == x || c == y || blanks && c <= ' ' {
			dst = append(dst, uint32(from+i))
		}
	}
	return dst
}

// vectorPart returns how many of n elements the assembly takes.
func vectorPart(n, lanes int) int {
	if !hasAVX2 {
		return 0
	}
	return n &^ (lanes - 1)
}

// level is a family of vector instructions with fused multiply-add, which the kernels of gradient
// learners use. Unlike the exact kernels, they agree with their Go versions only up to rounding.
type level int

const (
	portable level = iota
	avx2
	avx512
	neon
)

// fused is the level in use: the last of levels. Tests set it to each of them in turn.
var fused = levels[len(levels)-1]

// Level names the widest vector instructions in use.
func Level() string { return [...]string{"none", "AVX2", "AVX-512", "NEON"}[fused] }

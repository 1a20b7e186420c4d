package gossip

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// A block of differences is rotated by random signs and a Hadamard transform, which makes its numbers nearly
// normal whatever they were. Each is then rounded to ±1 or ±3 times the block's scale. A block is sent as
// the upper half of the scale's float32, and two bits a number.
//
// Decoding sums small integers and rounds one product, so that it gives the same bits on any processor.
const (
	blockNumbers = 64
	blockBytes   = 2 + blockNumbers/4
	// quantisationError is the share of a difference's length that is left.
	quantisationError = 0.35
)

type block [blockNumbers]float32

func quantisedBytes(numbers int) int { return (numbers + blockNumbers - 1) / blockNumbers * blockBytes }

// signsOf returns the random signs of the block at some place. They differ from round to round, so that
// no direction is rounded badly again and again.
func signsOf(round int64, at int) uint64 {
	return rand.NewPCG(uint64(round), kernel.Scramble(uint64(at)+1)).Uint64()
}

// flip negates x if the lowest bit of signs is set.
func flip(x float32, signs uint64) float32 {
	return math.Float32frombits(math.Float32bits(x) ^ uint32(signs)<<31)
}

// transform multiplies a block by the Hadamard matrix. Doing so twice multiplies it by its size.
func (b *block) transform() {
	for i := 0; i < blockNumbers; i += 8 {
		x := (*[8]float32)(b[i:])
		x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7] = hadamard(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7])
	}
	for i := range 8 {
		b[i], b[i+8], b[i+16], b[i+24], b[i+32], b[i+40], b[i+48], b[i+56] =
			hadamard(b[i], b[i+8], b[i+16], b[i+24], b[i+32], b[i+40], b[i+48], b[i+56])
	}
}

func hadamard(a, b, c, d, e, f, g, h float32) (_, _, _, _, _, _, _, _ float32) {
	a, b, c, d, e, f, g, h = a+b, a-b, c+d, c-d, e+f, e-f, g+h, g-h
	a, b, c, d, e, f, g, h = a+c, b+d, a-c, b-d, e+g, f+h, e-g, f-h
	return a + e, b + f, c + g, d + h, a - e, b - f, c - g, d - h
}

// levels has the value of each code: its low bit says that it is large, and its high bit that it is negative.
var levels = [4]float32{1, 3, -1, -3}

// appendQuantised appends x − known.
func appendQuantised(message []byte, x, known []float32, round int64) []byte {
	const negligible = 1e-30 // smaller scales would lead to subnormal numbers, which are slow
	for at := 0; at < len(x); at += blockNumbers {
		var b block
		var squares float64
		signs := signsOf(round, at)
		for k, number := range x[at:min(at+blockNumbers, len(x))] {
			d := number - known[at+k]
			b[k], signs = flip(d, signs), signs>>1
			squares += float64(float64(d) * float64(d))
		}
		b.transform()
		large := math.Float32bits(float32(math.Sqrt(squares))) // the rotated numbers' root mean square
		var codes [blockNumbers / 4]byte
		var product, length float32
		for k, number := range &b {
			bits := math.Float32bits(number)
			size := bits &^ (1 << 31)
			isLarge := (large - size) >> 31
			codes[k/4] |= byte(isLarge|bits>>31<<1) << (k % 4 * 2)
			product += float32(math.Float32frombits(size) * levels[isLarge])
			length += float32(1 + 8*isLarge)
		}
		scale := product / length / blockNumbers // by least squares
		if scale < negligible {
			scale = 0
		}
		message = binary.LittleEndian.AppendUint16(message, uint16(math.Float32bits(scale)>>16))
		message = append(message, codes[:]...)
	}
	return message
}

// addQuantised adds to x the differences with which a message starts.
func addQuantised(x []float32, message []byte, round int64) {
	for at := 0; at < len(x); at, message = at+blockNumbers, message[blockBytes:] {
		scale := math.Float32frombits(uint32(binary.LittleEndian.Uint16(message)) << 16)
		if scale == 0 {
			continue
		}
		var b block
		for i, code := range (*[blockNumbers / 4]byte)(message[2:]) {
			b[4*i], b[4*i+1], b[4*i+2], b[4*i+3] = levels[code&3], levels[code>>2&3], levels[code>>4&3], levels[code>>6]
		}
		b.transform()
		signs, part := signsOf(round, at), x[at:min(at+blockNumbers, len(x))]
		for k := range part {
			part[k] += flip(float32(scale*b[k]), signs)
			signs >>= 1
		}
	}
}

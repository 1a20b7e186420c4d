package colstore

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/huff0"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// A sequence of integers is stored whole, or as the values and lengths of its runs. Each integer
// becomes a symbol, which is Huffman-coded, and extra bits, which are not: below 128 the symbol
// is the integer; above, it gives the bit length and the two bits after the leading one. Ids fall
// by frequency, so those that share a symbol are about equally likely.
//
//	sequence = number of runs (0: stored whole), blocks [, blocks of run lengths − 1]
//	block    = mode, symbols, extra bits       for up to blockLength integers
const (
	directSymbols = 128
	blockLength   = 1 << 16
	shortRun      = 4 // a sequence whose runs are shorter on average is stored whole
)

const (
	plainSymbols = iota
	huffmanSymbols
	oneSymbol
)

// symbolRanges gives each symbol's least integer and its number of extra bits.
var symbolRanges = func() (ranges [256][2]uint32) {
	for s := range uint32(len(ranges)) {
		ranges[s][0] = s
		if s >= directSymbols {
			extra := min((s-directSymbols)/4+5, 29)
			ranges[s] = [2]uint32{(4 + s%4) << extra, extra}
		}
	}
	return ranges
}()

func symbolOf(v uint32) byte {
	extra := bits.Len32(v|directSymbols) - 3
	s := directSymbols + uint32(extra-5)*4 + v>>extra%4
	if v < directSymbols {
		s = v
	}
	return byte(s)
}

type intEncoder struct {
	values, lengths []uint32
	symbols, extra  []byte
	huffman         huff0.Scratch
}

func (c *intEncoder) encode(e *container.Encoder, x []uint32) {
	runs := 1
	for i := 1; i < len(x); i++ {
		if x[i] != x[i-1] {
			runs++
		}
	}
	if runs > len(x)/shortRun {
		e.Int(0)
		c.blocks(e, x)
		return
	}
	c.values, c.lengths = c.values[:0], c.lengths[:0]
	for i, v := range x {
		if i > 0 && v == x[i-1] {
			c.lengths[len(c.lengths)-1]++
		} else {
			c.values, c.lengths = append(c.values, v), append(c.lengths, 0)
		}
	}
	e.Int(runs)
	c.blocks(e, c.values)
	c.blocks(e, c.lengths)
}

func (c *intEncoder) blocks(e *container.Encoder, x []uint32) {
	for block := range slices.Chunk(x, blockLength) {
		c.symbols = slices.Grow(c.symbols[:0], len(block))[:len(block)]
		c.extra = slices.Grow(c.extra[:0], 4*len(block)+8)
		extra := c.extra[:splitSymbols(c.symbols, c.extra[:cap(c.extra)], block)]
		c.huffman.Reuse = huff0.ReusePolicyNone
		switch coded, _, err := huff0.Compress4X(c.symbols, &c.huffman); {
		case err == nil:
			e.Int(huffmanSymbols)
			e.Bytes(coded)
		case slices.Min(c.symbols) == slices.Max(c.symbols):
			e.Int(oneSymbol)
			e.Bytes(c.symbols[:1])
		default:
			e.Int(plainSymbols)
			e.Bytes(c.symbols)
		}
		e.Bytes(extra)
	}
}

// splitSymbols returns how many bytes of extra it filled.
func splitSymbols(symbols, extra []byte, x []uint32) int {
	var pending uint64
	var used, filled uint
	for i, v := range x {
		s := symbolOf(v)
		symbols[i] = s
		pending |= uint64(v-symbolRanges[s][0]) << (used & 63)
		used += uint(symbolRanges[s][1])
		binary.LittleEndian.PutUint64(extra[filled:], pending)
		filled += used / 8
		pending >>= used & 56
		used %= 8
	}
	return int(filled + (used+7)/8)
}

type intDecoder struct {
	values, lengths []uint32
	symbols, extra  []byte
	huffman         *huff0.Scratch
}

// decode fills x.
func (c *intDecoder) decode(d *container.Decoder, x []uint32) {
	if c.begin(d, len(x)) {
		c.finish(d, x)
	}
}

// begin reads the runs of a sequence, and reports whether it can have n integers. It takes memory only in
// proportion to the payload, since each run takes at least a bit.
func (c *intDecoder) begin(d *container.Decoder, n int) bool {
	mostRuns := 8 * d.Len()
	runs := d.Int(min(n, mostRuns))
	c.values, c.lengths = slices.Grow(c.values[:0], runs)[:runs], slices.Grow(c.lengths[:0], runs)[:runs]
	if runs == 0 {
		return d.Require(n/shortRun < mostRuns)
	}
	c.blocks(d, c.values)
	c.blocks(d, c.lengths)
	for _, length := range c.lengths {
		n -= int(length) + 1
	}
	return d.Require(n == 0)
}

// finish fills x with the sequence that begin accepted.
func (c *intDecoder) finish(d *container.Decoder, x []uint32) {
	if len(c.values) == 0 {
		c.blocks(d, x)
	}
	for run, v := range c.values {
		for i := range c.lengths[run] + 1 {
			x[i] = v
		}
		x = x[c.lengths[run]+1:]
	}
}

func (c *intDecoder) blocks(d *container.Decoder, x []uint32) {
	for block := range slices.Chunk(x, blockLength) {
		symbols := c.readSymbols(d, len(block))
		extra := d.Bytes()
		if !d.Require(len(symbols) == len(block)) {
			return
		}
		if len(extra) == 0 {
			for i, s := range symbols {
				block[i] = uint32(s)
			}
			continue
		}
		// Room for the most bits that the symbols can claim spares the loop a check.
		c.extra = slices.Grow(c.extra[:0], 4*len(block)+8)[:4*len(block)+8]
		copy(c.extra, extra)
		d.Require((kernel.JoinBits(block, symbols, c.extra, &symbolRanges)+7)/8 == len(extra))
	}
}

// readSymbols returns nil for damaged input.
func (c *intDecoder) readSymbols(d *container.Decoder, n int) []byte {
	mode, coded := d.Int(oneSymbol), d.Bytes()
	c.symbols = slices.Grow(c.symbols[:0], n)[:n]
	switch {
	case mode == plainSymbols:
		return coded
	case mode == oneSymbol && len(coded) == 1:
		for i := range c.symbols {
			c.symbols[i] = coded[0]
		}
		return c.symbols
	}
	var err error
	c.huffman, coded, err = huff0.ReadTable(coded, c.huffman)
	if err != nil {
		return nil
	}
	symbols, _ := c.huffman.Decoder().Decompress4X(c.symbols[:0:n], coded)
	return symbols
}

package main

import (
	"fmt"

	b "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// codeWidths are the sizes of a code in bytes.
var codeWidths = []uint8{2, 4}

func loadCode(codes, i reg.Register, width uint8, k int) reg.GPVirtual {
	code, from := b.GP64(), at(codes, i, width).Offset(k*int(width))
	if width == 2 {
		b.MOVWLZX(from, code.As32())
	} else {
		b.MOVL(from, code.As32())
	}
	return code
}

// lookUp loads table[codes[i+k]] into lane k. Broadcasts and blends beat the gather instruction
// on AMD and on Intel with current microcode.
func lookUp(table, codes, i reg.Register, width uint8) reg.VecVirtual {
	halves := [2]reg.VecVirtual{b.YMM(), b.YMM()}
	for k := range 8 {
		from := at(table, loadCode(codes, i, width, k), 4)
		if k < 2 {
			b.VBROADCASTSS(from, halves[k])
			continue
		}
		one := b.YMM()
		b.VBROADCASTSS(from, one)
		b.VBLENDPS(op.U8(1<<k), one, halves[k%2], halves[k%2])
	}
	b.VBLENDPS(op.U8(0xaa), halves[1], halves[0], halves[0])
	return halves[0]
}

func gather(width uint8) {
	declare(fmt.Sprintf("gather%dAVX2", 8*width), "func(dst, table *float32, codes *byte, n int)")
	dst, table, codes := argument("dst"), argument("table"), argument("codes")
	loop(8, func(i reg.Register) {
		b.PREFETCHT0(at(codes, i, width).Offset(ahead))
		v := lookUp(table, codes, i, width)
		b.VADDPS(at(dst, i, 4), v, v)
		b.VMOVUPS(v, at(dst, i, 4))
	})
	leave()
}

// ahead is the prefetch distance in bytes; the hardware's own stops at each page's end.
const ahead = 1024

func sweep(lastWidth, width uint8) {
	declare(fmt.Sprintf("sweep%dx%dAVX2", 8*lastWidth, 8*width),
		"func(r, h, step *float32, last, codes *byte, sums *int64, magic *float64, n int)")
	r, h, step := argument("r"), argument("h"), argument("step")
	last, codes, sums := argument("last"), argument("codes"), argument("sums")
	magic := b.YMM()
	b.VBROADCASTF128(op.Mem{Base: argument("magic")}, magic)
	pairs := b.AllocLocal(64)
	loop(8, func(i reg.Register) {
		b.PREFETCHT0(at(r, i, 4).Offset(ahead))
		b.PREFETCHT0(at(h, i, 4).Offset(ahead))
		if width == 4 { // the sums do not fit the near caches
			soon := b.GP64() // a later row, or this one near the end
			b.LEAQ(op.Mem{Base: i, Disp: 32}, soon)
			b.CMPQ(soon, argument("n"))
			b.CMOVQGE(i, soon)
			for k := range 8 {
				code := loadCode(codes, soon, width, k)
				b.ADDQ(code, code)
				b.PREFETCHT0(at(sums, code, 8))
			}
		}
		// All codes are loaded before the first store. Where speculative store bypass is off, as in
		// many virtual machines, a load waits for the addresses of the stores before it.
		words := make([]reg.GPVirtual, width)
		for k := range words {
			words[k] = b.GP64()
			b.MOVQ(at(codes, i, width).Offset(8*k), words[k])
		}
		vr, vh := lookUp(step, last, i, lastWidth), b.YMM()
		b.VMOVUPS(at(h, i, 4), vh)
		b.VMULPS(vh, vr, vr)
		b.VADDPS(at(r, i, 4), vr, vr)
		b.VMOVUPS(vr, at(r, i, 4))
		low := b.YMM()
		b.VUNPCKLPS(vh, vr, low)
		b.VUNPCKHPS(vh, vr, vr)
		b.VMOVUPS(low, pairs)
		b.VMOVUPS(vr, pairs.Offset(32))
		var fixed [8]op.Op
		for k, first := range []int{0, 4, 2, 6} { // the rows that unpacking left side by side
			two, second := b.YMM(), b.XMM()
			b.VCVTPS2PD(pairs.Offset(16*k), two)
			b.VADDPD(magic, two, two)
			b.VPSUBQ(magic, two, two)
			b.VEXTRACTI128(op.U8(1), two, second)
			fixed[first], fixed[first+1] = two.AsX(), second
		}
		for row, pair := range fixed {
			word, code := words[row*int(width)/8], b.GP64()
			if width == 2 {
				b.MOVWLZX(word.As16(), code.As32())
			} else {
				b.MOVL(word.As32(), code.As32())
			}
			if (row+1)*int(width)%8 > 0 {
				b.SHRQ(op.U8(8*width), word)
			}
			b.SHLQ(op.U8(4), code)
			b.ADDQ(sums, code)
			b.VPADDQ(op.Mem{Base: code}, pair, pair)
			b.VMOVDQU(pair, op.Mem{Base: code})
		}
	})
	leave()
}

func narrow(width uint8) {
	declare(fmt.Sprintf("narrow%dAVX2", 8*width), "func(dst *byte, src *uint32, n int)")
	dst, src := argument("dst"), argument("src")
	loop(16, func(i reg.Register) {
		x, upper := loadVector(at(src, i, 4)), b.XMM()
		b.VPACKUSDW(at(src, i, 4).Offset(32), x, x)
		b.VPERMQ(op.U8(0xd8), x, x) // packing interleaves the halves
		if width == 2 {
			b.VMOVDQU(x, at(dst, i, 2))
			return
		}
		b.VEXTRACTI128(op.U8(1), x, upper)
		b.VPACKUSWB(upper, x.AsX(), upper)
		b.VMOVDQU(upper, at(dst, i, 1))
	})
	leave()
}

// declareEntries starts a routine over entries, which have values or not.
func declareEntries(name, arguments string, valued bool) {
	if valued {
		name, arguments = name+"Values", arguments+", values *float32"
	}
	declare(name+"AVX2", "func("+arguments+", ids *uint32, rows *uint16, n int)")
}

// eachEntry runs body on entries, four at a time. Their ids and rows are loaded before the first store, for the
// reason given in sweep.
func eachEntry(valued bool, body func(id, row reg.GPVirtual, value op.Mem)) {
	var values reg.Register
	if valued {
		values = argument("values")
	}
	ids, rows := argument("ids"), argument("rows")
	loop(4, func(i reg.Register) {
		b.PREFETCHT0(at(ids, i, 4).Offset(ahead))
		b.PREFETCHT0(at(rows, i, 2).Offset(ahead))
		if valued {
			b.PREFETCHT0(at(values, i, 4).Offset(ahead))
		}
		// The rows share a word, since registers are short.
		word := b.GP64()
		b.MOVQ(at(rows, i, 2), word)
		var id [4]reg.GPVirtual
		for k := range id {
			id[k] = loadCode(ids, i, 4, k)
		}
		for k := range id {
			row := b.GP64()
			b.MOVWLZX(word.As16(), row.As32())
			if k < 3 {
				b.SHRQ(op.U8(16), word)
			}
			body(id[k], row, at(values, i, 4).Offset(4*k))
		}
	})
	leave()
}

func scatter(valued bool) {
	declareEntries("scatter", "dst, table *float32", valued)
	dst, table := argument("dst"), argument("table")
	eachEntry(valued, func(id, row reg.GPVirtual, value op.Mem) {
		v := b.XMM()
		b.VMOVSS(at(table, id, 4), v)
		if valued {
			b.VMULSS(value, v, v)
		}
		b.VADDSS(at(dst, row, 4), v, v)
		b.VMOVSS(v, at(dst, row, 4))
	})
}

func follow(valued bool) {
	declareEntries("follow", "r, h, step *float32", valued)
	r, h, step := argument("r"), argument("h"), argument("step")
	eachEntry(valued, func(id, row reg.GPVirtual, value op.Mem) {
		v := b.XMM()
		b.VMOVSS(at(step, id, 4), v)
		b.VMULSS(at(h, row, 4), v, v)
		if valued {
			b.VMULSS(value, v, v)
		}
		b.VADDSS(at(r, row, 4), v, v)
		b.VMOVSS(v, at(r, row, 4))
	})
}

func accumulate(valued bool) {
	declareEntries("accumulate", "sums *int64, r, h *float32, magic *float64", valued)
	magic, hMagic := b.XMM(), b.XMM()
	b.VMOVUPD(op.Mem{Base: argument("magic")}, magic)
	b.VUNPCKHPD(magic, magic, hMagic)
	sums, r, h := argument("sums"), argument("r"), argument("h")
	eachEntry(valued, func(id, row reg.GPVirtual, value op.Mem) {
		pair, second := b.XMM(), b.XMM()
		b.VMOVSS(at(r, row, 4), pair)
		b.VBROADCASTSS(at(h, row, 4), second)
		b.VBLENDPS(op.U8(2), second, pair, pair)
		b.VCVTPS2PD(pair, pair)
		if valued {
			b.LEAQ(at(id, id, 2), id)
			b.LEAQ(at(sums, id, 8), id)
			x, third := b.XMM(), b.GP64()
			b.VBROADCASTSS(value, x)
			b.VCVTPS2PD(x, x)
			b.VMULPD(x, pair, pair) // r·x and h·x
			b.VUNPCKHPD(pair, pair, second)
			b.VMULPD(pair, x, x)
			b.VBLENDPD(op.U8(2), x, pair, pair)
			b.VADDSD(hMagic, second, second)
			b.VPSUBQ(hMagic, second, second)
			b.VMOVQ(second, third)
			b.ADDQ(third, op.Mem{Base: id, Disp: 16})
		} else {
			b.SHLQ(op.U8(4), id)
			b.ADDQ(sums, id)
		}
		b.VADDPD(magic, pair, pair)
		b.VPSUBQ(magic, pair, pair)
		b.VPADDQ(op.Mem{Base: id}, pair, pair)
		b.VMOVDQU(pair, op.Mem{Base: id})
	})
}

// squares leaves the magic number in each term, as dot does.
func squares() {
	declare("squaresAVX2", "func(sums *[4]int64, x, h *float32, magic *float64, n int)")
	x, h, magic, sum, zero := argument("x"), argument("h"), b.YMM(), b.YMM(), b.YMM()
	b.VBROADCASTSD(op.Mem{Base: argument("magic")}, magic)
	b.VPXOR(sum, sum, sum)
	b.VPXOR(zero, zero, zero)
	loop(8, func(i reg.Register) {
		v, upper := b.YMM(), b.XMM()
		b.VMOVUPS(at(x, i, 4), v)
		b.VMOVUPS(zero, at(x, i, 4))
		b.VMULPS(v, v, v)
		b.VMULPS(at(h, i, 4), v, v)
		b.VEXTRACTF128(op.U8(1), v, upper)
		for _, half := range []op.Op{v.AsX(), upper} {
			wide := b.YMM()
			b.VCVTPS2PD(half, wide)
			b.VADDPD(magic, wide, wide)
			b.VPADDQ(wide, sum, sum)
		}
	})
	b.VMOVDQU(sum, op.Mem{Base: argument("sums")})
	leave()
}

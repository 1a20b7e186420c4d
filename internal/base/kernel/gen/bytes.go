package main

import (
	b "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// find turns each 64 bytes into a bit mask and writes its positions a burst at a time, without
// a branch for each; it may write a burst past the last one found. With blanks it finds the bytes up to a space too.
func find(name string, burst int, blanks bool) {
	declare(name, "func(dst *uint32, text *byte, n, base int, x, y uint32) int")
	dst, text, base := argument("dst"), argument("text"), b.GP64()
	b.Load(b.Param("base"), base)
	x, y := b.YMM(), b.YMM()
	b.VMOVD(b.Load(b.Param("x"), b.GP32()), x.AsX())
	b.VMOVD(b.Load(b.Param("y"), b.GP32()), y.AsX())
	b.VPBROADCASTB(x.AsX(), x)
	b.VPBROADCASTB(y.AsX(), y)
	found := b.GP64()
	b.XORQ(found, found)
	loop(64, func(i reg.Register) {
		mask, upper := b.GP64(), b.GP64()
		for half, bits := range []reg.GPVirtual{mask, upper} {
			isX, isY := b.YMM(), b.YMM()
			b.VPCMPEQB(at(text, i, 1).Offset(32*half), x, isX)
			b.VPCMPEQB(at(text, i, 1).Offset(32*half), y, isY)
			b.VPOR(isX, isY, isX)
			if blanks {
				b.VMOVDQU(at(text, i, 1).Offset(32*half), isY)
				lowered := b.YMM()
				b.VPMINUB(lanes(0x20202020), isY, lowered)
				b.VPCMPEQB(lowered, isY, isY)
				b.VPOR(isX, isY, isX)
			}
			b.VPMOVMSKB(isX, bits.As32())
		}
		b.SHLQ(op.U8(32), upper)
		b.ORQ(upper, mask)
		out := b.GP64()
		b.LEAQ(at(dst, found, 4), out)
		b.POPCNTQ(mask, upper)
		b.ADDQ(upper, found)
		b.Label("burst")
		for k := range burst {
			position := b.GP64()
			b.TZCNTQ(mask, position)
			b.ADDL(base.As32(), position.As32())
			b.MOVL(position.As32(), op.Mem{Base: out, Disp: 4 * k})
			b.BLSRQ(mask, mask)
		}
		b.LEAQ(op.Mem{Base: out, Disp: 4 * burst}, out)
		b.JNZ(op.LabelRef("burst"))
		b.ADDQ(op.U8(64), base)
	})
	b.Store(found, b.ReturnIndex(0))
	leave()
}

// countUpTo also returns a mask that is 0 if no byte has its high bit set.
func countUpTo() {
	declare("countUpToAVX2", "func(text *byte, last uint32, n int) (count int, high uint32)")
	text, last, all, count := argument("text"), b.YMM(), b.YMM(), b.GP64()
	b.VMOVD(b.Load(b.Param("last"), b.GP32()), last.AsX())
	b.VPBROADCASTB(last.AsX(), last)
	b.VPXOR(all, all, all)
	b.Load(b.Param("n"), count)
	loop(64, func(i reg.Register) {
		for half := range 2 {
			x, greater := loadVector(at(text, i, 1).Offset(32*half)), b.GP64()
			b.VPOR(x, all, all)
			b.VPCMPGTB(last, x, x)
			b.VPMOVMSKB(x, greater.As32())
			b.POPCNTQ(greater, greater)
			b.SUBQ(greater, count)
		}
	})
	high := b.GP32()
	b.VPMOVMSKB(all, high)
	b.Store(count, b.Return("count"))
	b.Store(high, b.Return("high"))
	leave()
}

// hashCells is scalar; it is in assembly for the prefetch, which Go cannot express.
func hashCells() {
	declare("hashCellsAVX2", "func(keys, homes *uint64, text *byte, cells *uint32, table *byte, salt, shift uint64, n int)")
	keys, homes, text, cells := argument("keys"), argument("homes"), argument("text"), argument("cells")
	table, salt, shift := argument("table"), argument("salt"), argument("shift")
	odd, mix := mixer()
	start, size, key := b.GP64(), b.GP64(), b.GP64()
	loop(1, func(i reg.Register) {
		b.MOVL(at(cells, i, 8), start.As32())
		b.MOVL(at(cells, i, 8).Offset(4), size.As32())
		b.SUBQ(start, size)
		b.CMPQ(size, op.U8(8))
		b.JHI(op.LabelRef("long"))
		b.SHLQ(op.U8(3), size)
		b.BZHIQ(size, at(text, start, 1), key)
		b.Label("keyed")
		b.MOVQ(key, at(keys, i, 8))
		b.XORQ(salt, key)
		mix(key)
		b.IMULQ(odd, key)
		b.SHRXQ(shift, key, key)
		b.MOVQ(key, at(homes, i, 8))
		b.ADDQ(key, key)
		b.PREFETCHT0(at(table, key, 8))
	})
	b.RET()

	b.Label("long")
	b.LEAQ(at(salt, size, 1), key)
	b.LEAQ(at(start, size, 1).Offset(-8), size) // where the last word starts
	b.Label("word")
	b.XORQ(at(text, start, 1), key)
	mix(key)
	b.ADDQ(op.U8(8), start)
	b.CMPQ(start, size)
	b.JLT(op.LabelRef("word"))
	b.XORQ(at(text, size, 1), key)
	mix(key)
	b.JMP(op.LabelRef("keyed"))
}

// joinBits is scalar; it is in assembly for the shifts and masks of BMI2.
func joinBits() {
	declare("joinBitsAVX2", "func(x *uint32, symbols, extra *byte, ranges *[256][2]uint32, n int) uint64")
	x, symbols, extra, ranges, used := argument("x"), argument("symbols"), argument("extra"), argument("ranges"), b.GP64()
	b.XORQ(used, used)
	loop(1, func(i reg.Register) {
		symbol, count, value, shift := b.GP64(), b.GP64(), b.GP64(), b.GP64()
		b.MOVBLZX(at(symbols, i, 1), symbol.As32())
		b.MOVL(at(ranges, symbol, 8).Offset(4), count.As32())
		b.MOVQ(used, value)
		b.SHRQ(op.U8(3), value)
		b.MOVL(used.As32(), shift.As32())
		b.ANDL(op.U8(7), shift.As32())
		b.SHRXQ(shift, at(extra, value, 1), value)
		b.BZHIQ(count, value, value)
		b.ADDQ(count, used)
		b.ORL(at(ranges, symbol, 8), value.As32())
		b.MOVL(value.As32(), at(x, i, 4))
	})
	b.Store(used, b.ReturnIndex(0))
	b.RET()
}

func prefetchHomes() {
	declare("prefetchHomesAVX2", "func(table, keys *uint64, slots uint64, n int)")
	table, keys := argument("table"), argument("keys")
	b.Load(b.Param("slots"), reg.RDX)
	loop(1, func(i reg.Register) {
		low, home := b.GP64(), b.GP64()
		b.MULXQ(at(keys, i, 8), low, home)
		b.ADDQ(home, home)
		b.PREFETCHT0(at(table, home, 8))
		b.PREFETCHT0(at(table, home, 8).Offset(32)) // as far as most probes go
	})
	b.RET()
}

func prefetchAt() {
	declare("prefetchAtAVX2", "func(table *uint64, indexes *uint32, n int)")
	table, indexes := argument("table"), argument("indexes")
	loop(1, func(i reg.Register) { b.PREFETCHT0(at(table, loadCode(indexes, i, 4, 0), 8)) })
	b.RET()
}

// fingerprint is scalar; it is in assembly to treat all strings of up to two words without a branch.
func fingerprint() {
	declare("fingerprintAVX2", "func(dst *uint64, text *byte, cells *uint32, seed, low uint64, n int)")
	dst, text, cells, seed, low := argument("dst"), argument("text"), argument("cells"), argument("seed"), argument("low")
	odd, mix := mixer()
	start, size, last, state, word := b.GP64(), b.GP64(), b.GP64(), b.GP64(), b.GP64()
	loop(1, func(i reg.Register) {
		b.MOVL(at(cells, i, 8), start.As32())
		b.MOVL(at(cells, i, 8).Offset(4), size.As32())
		b.LEAQ(op.Mem{Base: size, Disp: -8}, last)
		b.SUBQ(start, size)
		b.MOVQ(size, state)
		b.IMULQ(odd, state)
		b.ADDQ(seed, state)
		b.MOVL(op.U32(8), word.As32())
		b.CMPQ(size, word)
		b.CMOVQLT(start, last)
		b.CMOVQGT(word, size)
		b.SHLQ(op.U8(3), size) // the bits of a word that belong to the string
		b.BZHIQ(size, at(text, start, 1), word)
		b.XORQ(word, state)
		mix(state)
		b.Label("next")
		b.ADDQ(op.U8(8), start)
		b.CMPQ(start, last)
		b.JLT(op.LabelRef("middle"))
		b.BZHIQ(size, at(text, last, 1), word)
		b.XORQ(word, state)
		mix(state)
		mix(state)
		b.ANDQ(op.I32(-256), state)
		b.ORQ(low, state)
		b.MOVQ(state, at(dst, i, 8))
	})
	b.RET()

	b.Label("middle")
	b.XORQ(at(text, start, 1), state)
	mix(state)
	b.JMP(op.LabelRef("next"))
}

// mixer returns the multiplier of package kernel's mix, and what writes that function.
func mixer() (odd reg.GPVirtual, mix func(x reg.GPVirtual)) {
	odd = b.GP64()
	b.MOVQ(op.U64(0x9e3779b97f4a7c15), odd)
	return odd, func(x reg.GPVirtual) {
		high := b.GP64()
		b.IMULQ(odd, x)
		b.MOVQ(x, high)
		b.SHRQ(op.U8(32), high)
		b.XORQ(high, x)
	}
}

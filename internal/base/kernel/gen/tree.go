package main

import (
	b "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// treeSet writes the routines of boosted trees, which equal their Go versions bit for bit.
func treeSet() {
	quantize()
	route()
	selectRows()
	histogram()
	cumulate()
	bestGain()
	walk()
}

func broadcastField(base reg.Register, index int) reg.VecVirtual {
	v := b.YMM()
	b.VBROADCASTSS(op.Mem{Base: base, Disp: 4 * index}, v)
	return v
}

func quantize() {
	declare("quantizeAVX2", "func(pairs *uint64, active *byte, r, h *float32, keys, q *uint32, n int)")
	pairs, active, r, h, keys := argument("pairs"), argument("active"), argument("r"), argument("h"), argument("keys")
	q := argument("q")
	seed, rChance, hChance := broadcastField(q, 0), broadcastField(q, 1), broadcastField(q, 2)
	rScale, hScale := broadcastField(q, 3), broadcastField(q, 4)
	loop(8, func(i reg.Register) {
		x, draw := b.YMM(), b.YMM()
		b.VPXOR(at(keys, i, 4), seed, x)
		for _, factor := range []uint32{0x7feb352d, 0x846ca68b} {
			b.VPMULLD(lanes(factor), x, x)
			b.VPSRLD(op.U8(15), x, draw)
			b.VPXOR(draw, x, x)
		}
		b.VPSRLD(op.U8(16), x, draw)
		b.VPAND(lanes(0xffff), x, x)
		for _, v := range []reg.VecVirtual{draw, x} {
			b.VCVTDQ2PS(v, v)
			b.VADDPS(number(0.5), v, v)
			b.VMULPS(number(1.0/65536), v, v)
		}
		vr, vh, chance, other := loadVector(at(r, i, 4)), loadVector(at(h, i, 4)), b.YMM(), b.YMM()
		b.VPAND(lanes(1<<31-1), vr, chance)
		b.VMULPS(rChance, chance, chance)
		b.VMULPS(hChance, vh, other)
		b.VMAXPS(other, chance, chance)
		b.VMINPS(number(1), chance, chance)
		b.VCMPPS(op.U8(1), chance, draw, other) // draw < chance
		b.VMAXPS(draw, chance, chance)
		for k, v := range []reg.VecVirtual{vr, vh} {
			b.VMULPS([]reg.VecVirtual{rScale, hScale}[k], v, v)
			b.VDIVPS(chance, v, v)
			b.VADDPS(x, v, v)
			b.VROUNDPS(op.U8(9), v, v)
			b.VCVTTPS2DQ(v, v)
			b.VPAND(other, v, v)
			b.VPERMQ(op.U8(0xd8), v, v)
		}
		bits := b.GP32()
		b.VMOVMSKPS(other, bits)
		b.MOVB(bits.As8(), op.Mem{Base: active})
		b.INCQ(active)
		b.VPUNPCKLDQ(vr, vh, x)
		b.VPUNPCKHDQ(vr, vh, vh)
		b.VMOVDQU(x, at(pairs, i, 8))
		b.VMOVDQU(vh, at(pairs, i, 8).Offset(32))
	})
	leave()
}

func route() {
	declare("routeAVX2", "func(leaves, bins *byte, chosen *uint32, rule *[5]byte, n int)")
	leaves, bins, chosen, rule := argument("leaves"), argument("bins"), argument("chosen"), argument("rule")
	var fields [5]reg.VecVirtual
	for k := range fields {
		fields[k] = b.YMM()
		b.VPBROADCASTB(op.Mem{Base: rule, Disp: k}, fields[k])
	}
	from, change, shift, threshold, flip := fields[0], fields[1], fields[2], fields[3], fields[4]
	loop(32, func(i reg.Register) {
		b.PREFETCHT0(at(bins, i, 1).Offset(ahead))
		leaf, high, inside, side := loadVector(at(leaves, i, 1)), b.YMM(), b.YMM(), b.YMM()
		b.VPADDB(at(bins, i, 1), shift, high)
		b.VPCMPGTB(threshold, high, high)
		b.VPCMPEQB(from, leaf, inside)
		b.VPXOR(flip, high, side)
		b.VPAND(inside, side, side)
		b.VPAND(change, inside, inside)
		b.VPAND(inside, high, high)
		b.VPXOR(high, leaf, leaf)
		b.VMOVDQU(leaf, at(leaves, i, 1))
		bits := b.GP32()
		b.VPMOVMSKB(side, bits)
		b.MOVL(bits, op.Mem{Base: chosen})
		b.ADDQ(op.U8(4), chosen)
	})
	leave()
}

func selectRows() {
	declare("selectAVX2", "func(rows *uint16, chosen, active *uint32, places *[256][8]uint16, n int) int")
	rows, chosen, active, places := argument("rows"), argument("chosen"), argument("active"), argument("places")
	count, first := b.GP64(), b.XMM()
	b.XORQ(count, count)
	b.VPXOR(first, first, first)
	loop(1, func(i reg.Register) {
		bits := b.GP64()
		b.MOVL(at(chosen, i, 4), bits.As32())
		b.ANDL(at(active, i, 4), bits.As32())
		var found [4]reg.VecVirtual
		var counts [4]reg.GPVirtual
		for k := range found {
			found[k], counts[k] = b.XMM(), b.GP64()
			b.MOVBLZX(bits.As8(), counts[k].As32())
			b.SHRL(op.U8(8), bits.As32())
			b.ADDL(counts[k].As32(), counts[k].As32())
			b.VPADDW(at(places, counts[k], 8), first, found[k])
			b.VPADDW(lanes(0x00080008), first, first)
			b.POPCNTL(counts[k].As32(), counts[k].As32())
		}
		for k := range found {
			b.VMOVDQU(found[k], at(rows, count, 2))
			b.ADDQ(counts[k], count)
		}
	})
	b.Store(count, b.ReturnIndex(0))
	leave()
}

// histogram loads each row's bins and pair before the stores of the row before, for the reason given in sweep.
func histogram() {
	const binStride, rowsAhead = 264, 24 // as in package kernel
	declare("histogramAVX2", "func(sums *uint64, bins *byte, stride int, pairs *uint64, rows *uint16, n int)")
	// Only these four registers have a second byte of their own.
	word, bin := reg.RAX, reg.RBX
	sums, bins, stride := argument("sums"), argument("bins"), argument("stride")
	pairs, rows := argument("pairs"), argument("rows")
	nextWord, nextPair, pair, row := b.GP64(), b.GP64(), b.GP64(), b.GP64()
	load := func() {
		b.MOVQ(at(pairs, row, 8), nextPair)
		b.IMULQ(stride, row)
		b.MOVQ(at(bins, row, 1), nextWord)
	}
	b.MOVWLZX(op.Mem{Base: rows}, row.As32())
	load()
	b.MOVWLZX(op.Mem{Base: rows, Disp: 2}, row.As32())
	loop(1, func(i reg.Register) {
		b.MOVQ(nextWord, word)
		b.MOVQ(nextPair, pair)
		load()
		b.MOVWLZX(at(rows, i, 2).Offset(2*rowsAhead), row.As32())
		b.PREFETCHT0(at(pairs, row, 8))
		b.IMULQ(stride, row)
		b.PREFETCHT0(at(bins, row, 1))
		b.MOVWLZX(at(rows, i, 2).Offset(4), row.As32())
		for k := range 8 {
			b.MOVBLZX([]reg.Register{reg.AL, reg.AH}[k%2], reg.EBX)
			if k%2 == 1 && k < 7 {
				b.SHRQ(op.U8(16), word)
			}
			b.ADDQ(pair, at(sums, bin, 8).Offset(8*binStride*k))
		}
	})
	b.RET()
}

func cumulate() {
	declare("cumulateAVX2", "func(small, large, sums *uint64, n int)")
	small, large, sums, below, zero := argument("small"), argument("large"), argument("sums"), b.YMM(), b.YMM()
	b.VPXOR(below, below, below)
	b.VPXOR(zero, zero, zero)
	loop(4, func(i reg.Register) {
		x, moved, parent := loadVector(at(sums, i, 8)), b.YMM(), loadVector(at(large, i, 8))
		b.VMOVDQU(zero, at(sums, i, 8))
		b.VPSLLDQ(op.U8(8), x, moved)
		b.VPADDQ(moved, x, x)
		b.VPERMQ(op.U8(0x55), x, moved)
		b.VPBLENDD(op.U8(0x0f), zero, moved, moved)
		b.VPADDQ(moved, x, x)
		b.VPERMQ(op.U8(0xff), x, moved)
		b.VPADDQ(below, x, x)
		b.VPADDQ(moved, below, below)
		b.VPSUBQ(x, parent, parent)
		b.VMOVDQU(x, at(small, i, 8))
		b.VMOVDQU(parent, at(large, i, 8))
	})
	leave()
}

func bestGain() {
	declare("bestGainAVX2", "func(sums *uint64, s *[6]uint32, n int) float32")
	sums, s := argument("sums"), argument("s")
	skipped, best := b.YMM(), b.YMM()
	b.VPBROADCASTQ(op.Mem{Base: s}, skipped)
	allH, allR, penalty, lightest := broadcastField(s, 2), broadcastField(s, 3), broadcastField(s, 4), broadcastField(s, 5)
	b.VPXOR(best, best, best)
	loop(8, func(i reg.Register) {
		first, second := loadVector(at(sums, i, 8)), loadVector(at(sums, i, 8).Offset(32))
		b.VPSUBQ(skipped, first, first)
		b.VPSUBQ(skipped, second, second)
		lowH, lowR, highH, highR, allowed := b.YMM(), b.YMM(), b.YMM(), b.YMM(), b.YMM()
		b.VSHUFPS(op.U8(0x88), second, first, lowH)
		b.VSHUFPS(op.U8(0xdd), second, first, lowR)
		b.VPSUBD(lowH, allH, highH)
		b.VPSUBD(lowR, allR, highR)
		b.VPMINSD(lowH, highH, allowed)
		b.VPCMPGTD(lightest, allowed, allowed)
		for _, v := range []reg.VecVirtual{lowH, highH} {
			b.VCVTDQ2PS(v, v)
			b.VADDPS(penalty, v, v)
		}
		for k, v := range []reg.VecVirtual{lowR, highR} {
			b.VCVTDQ2PS(v, v)
			b.VMULPS(v, v, v)
			b.VMULPS([]reg.VecVirtual{highH, lowH}[k], v, v)
		}
		b.VADDPS(highR, lowR, lowR)
		b.VMULPS(highH, lowH, lowH)
		b.VDIVPS(lowH, lowR, lowR)
		b.VPAND(allowed, lowR, lowR)
		b.VMAXPS(lowR, best, best)
	})
	other := b.XMM()
	b.VEXTRACTF128(op.U8(1), best, other)
	b.VMAXPS(other, best.AsX(), best.AsX())
	for _, order := range []uint8{0x4e, 0xb1} {
		b.VPSHUFD(op.U8(order), best.AsX(), other)
		b.VMAXPS(other, best.AsX(), best.AsX())
	}
	b.Store(best.AsX(), b.ReturnIndex(0))
	leave()
}

// walk keeps a tree in every register that is left, so that the loads of their steps overlap.
func walk() {
	declare("walkAVX2", "func(places *[12]uint32, nodes *uint64, row *byte, n int)")
	nodes, row, x, steps := argument("nodes"), argument("row"), b.GP64(), b.AllocLocal(8)
	var places [12]reg.GPVirtual
	b.MOVQ(b.Load(b.Param("n"), x), steps)
	b.Load(b.Param("places"), x)
	for k := range places {
		places[k] = b.GP64()
		b.MOVL(op.Mem{Base: x, Disp: 4 * k}, places[k].As32())
	}
	b.Label("loop")
	for _, place := range places {
		node := at(nodes, place, 8)
		b.MOVWLZX(node.Offset(4), x.As32())
		b.MOVBLZX(at(row, x, 1), x.As32())
		b.CMPB(node.Offset(6), x.As8())
		b.MOVL(node, place.As32())
		b.ADCL(op.U8(0), place.As32())
	}
	b.DECQ(steps)
	b.JNZ(op.LabelRef("loop"))
	b.Load(b.Param("places"), x)
	for k := range places {
		b.MOVL(places[k].As32(), op.Mem{Base: x, Disp: 4 * k})
	}
	b.RET()
}

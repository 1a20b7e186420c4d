package main

import (
	"math"

	b "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// laneRow returns the address of the table's row for entry i, and that entry's value in every lane.
func laneRow(table, ids, values, i reg.Register) (op.Mem, reg.VecVirtual) {
	row, value := b.GP64(), b.YMM()
	b.MOVL(at(ids, i, 4), row.As32())
	b.SHLQ(op.U8(6), row)
	b.VBROADCASTSS(at(values, i, 4), value)
	return at(table, row, 1), value
}

func combineLanes() {
	declare("combineLanesAVX2", "func(dst, start, table *float32, ids *uint32, values *float32, n int)")
	start, table, ids, values := argument("start"), argument("table"), argument("ids"), argument("values")
	var sums [2][2]reg.VecVirtual
	for half := range 2 {
		sums[0][half], sums[1][half] = b.YMM(), b.YMM()
		b.VMOVUPS(op.Mem{Base: start, Disp: 32 * half}, sums[0][half])
		b.VXORPS(sums[1][half], sums[1][half], sums[1][half])
	}
	n, i := argument("n"), b.GP64()
	b.XORQ(i, i)
	b.Label("loop")
	for odd := range 2 {
		row, value := laneRow(table, ids, values, i)
		for half, sum := range sums[odd] {
			term := b.YMM()
			b.VMULPS(row.Offset(32*half), value, term)
			b.VADDPS(term, sum, sum)
		}
		b.INCQ(i)
		b.CMPQ(i, n)
		if odd == 0 {
			b.JEQ(op.LabelRef("done"))
		}
	}
	b.JLT(op.LabelRef("loop"))
	b.Label("done")
	dst := argument("dst")
	for half, sum := range sums[0] {
		b.VADDPS(sums[1][half], sum, sum)
		b.VMOVUPS(sum, op.Mem{Base: dst, Disp: 32 * half})
	}
	leave()
}

func spreadLanes() {
	declare("spreadLanesAVX2", "func(by, table *float32, ids *uint32, values *float32, n int)")
	by, table, ids, values := argument("by"), argument("table"), argument("ids"), argument("values")
	halves := [2]reg.VecVirtual{b.YMM(), b.YMM()}
	for half, factors := range halves {
		b.VMOVUPS(op.Mem{Base: by, Disp: 32 * half}, factors)
	}
	loop(1, func(i reg.Register) {
		row, value := laneRow(table, ids, values, i)
		for half, factors := range halves {
			term := b.YMM()
			b.VMULPS(factors, value, term)
			b.VADDPS(row.Offset(32*half), term, term)
			b.VMOVUPS(term, row.Offset(32*half))
		}
	})
	leave()
}

// hingeStep knows the order of the fields of kernel.Hinge.
func hingeStep() {
	const steps, intercepts, gains, scalars = 0, 64, 128, 192
	declare("hingeStepAVX2", "func(hinge, multipliers, signs, scores *float32) uint32")
	hinge, multipliers, signs, scores := argument("hinge"), argument("multipliers"), argument("signs"), argument("scores")
	constant, least, curvature, ridge, zero, moved := b.YMM(), b.YMM(), b.YMM(), b.YMM(), b.YMM(), b.YMM()
	for i, scalar := range []reg.VecVirtual{constant, least, curvature, ridge} {
		b.VBROADCASTSS(op.Mem{Base: hinge, Disp: scalars + 4*i}, scalar)
	}
	b.VADDPS(ridge, curvature, curvature)
	b.VXORPS(zero, zero, zero)
	b.VXORPS(moved, moved, moved)
	for half := range 2 {
		in := func(base reg.Register, offset int) op.Mem { return op.Mem{Base: base, Disp: offset + 32*half} }
		addTo := func(field int, x reg.VecVirtual) {
			b.VADDPS(in(hinge, field), x, x)
			b.VMOVUPS(x, in(hinge, field))
		}
		sign, old, change, x := b.YMM(), b.YMM(), b.YMM(), b.YMM()
		b.VMOVUPS(in(signs, 0), sign)
		b.VMOVUPS(in(multipliers, 0), old)
		b.VMOVUPS(in(scores, 0), change)
		b.VSUBPS(sign, change, change)
		b.VMULPS(sign, change, change)
		b.VMULPS(ridge, old, x)
		b.VADDPS(x, change, change)
		b.VDIVPS(curvature, change, change)
		b.VSUBPS(change, old, change)
		b.VMAXPS(zero, change, change)
		b.VSUBPS(old, change, change)
		b.VANDPS(lanes(math.MaxInt32), change, x)
		b.VMULPS(curvature, x, x)
		b.VCMPPS(op.U8(0x1e), least, x, x) // greater
		b.VORPS(x, moved, moved)
		b.VANDPS(x, change, change)
		b.VADDPS(change, old, old)
		b.VMOVUPS(old, in(multipliers, 0))
		b.VMULPS(sign, change, x)
		b.VMOVUPS(x, in(hinge, steps))
		b.VMULPS(constant, x, x)
		addTo(intercepts, x)
		b.VMULPS(change, change, x)
		b.VMULPS(curvature, x, x)
		addTo(gains, x)
	}
	mask := b.GP32()
	b.VMOVMSKPS(moved, mask)
	b.Store(mask, b.ReturnIndex(0))
	leave()
}

// logRatios knows the order of the fields of kernel.Ratios.
func logRatios() {
	const inside, ofTotal, outside, smoothing, totalAt = 0, 64, 128, 192, 256
	declare("logRatiosAVX2", "func(ratios, counts, totals *float32, n int)")
	ratios, counts, totals := argument("ratios"), argument("counts"), argument("totals")
	loop(1, func(reg.Register) {
		for half := range 2 {
			in := func(base reg.Register, offset int) op.Mem { return op.Mem{Base: base, Disp: offset + 32*half} }
			total, above, below := b.YMM(), b.YMM(), b.YMM()
			b.VMOVDQU(in(ratios, totalAt), total)
			b.VPERMPS(op.Mem{Base: totals}, total, total)
			b.VMOVUPS(in(counts, 0), above)
			b.VSUBPS(above, total, below)
			b.VMAXPS(number(0), below, below)
			b.VMULPS(in(ratios, outside), below, below)
			b.VADDPS(in(ratios, smoothing), below, below)
			b.VMULPS(in(ratios, inside), above, above)
			b.VMULPS(in(ratios, ofTotal), total, total)
			b.VADDPS(total, above, above)
			b.VADDPS(in(ratios, smoothing), above, above)
			b.VDIVPS(below, above, above)
			b.VMOVUPS(roughLog(above), in(counts, 0))
		}
		b.ADDQ(op.U8(64), counts)
		b.ADDQ(op.U8(64), totals)
	})
	leave()
}

// roughLog spoils x.
func roughLog(x reg.VecVirtual) reg.VecVirtual {
	exponent, s, series := b.YMM(), b.YMM(), b.YMM()
	b.VPSRLD(op.U8(23), x, exponent)
	b.VPSUBD(lanes(127), exponent, exponent)
	b.VCVTDQ2PS(exponent, exponent)
	b.VMULPS(number(math.Ln2), exponent, exponent)
	b.VANDPS(lanes(1<<23-1), x, x)
	b.VORPS(number(1), x, x)
	b.VSUBPS(number(1), x, s)
	b.VADDPS(number(1), x, x)
	b.VDIVPS(x, s, s)
	b.VMULPS(s, s, x)
	b.VMOVUPS(number(2.0/7), series)
	for _, coefficient := range []float32{2.0 / 5, 2.0 / 3, 2} {
		b.VMULPS(x, series, series)
		b.VADDPS(number(coefficient), series, series)
	}
	b.VMULPS(s, series, series)
	b.VADDPS(exponent, series, series)
	return series
}

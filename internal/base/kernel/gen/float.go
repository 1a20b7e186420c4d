package main

import (
	"math"

	b "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const signBit = 1 << 31

// polynomial evaluates by Horner's rule, the highest power's coefficient first.
func polynomial(x reg.VecVirtual, coefficients ...float32) reg.VecVirtual {
	p := loadVector(number(coefficients[0]))
	for _, c := range coefficients[1:] {
		b.VMULPS(x, p, p)
		b.VADDPS(number(c), p, p)
	}
	return p
}

// exponential overwrites x.
func exponential(x reg.VecVirtual) reg.VecVirtual {
	const limit, rounder = 60, 3 << 22
	b.VMAXPS(number(-limit), x, x)
	b.VMINPS(number(limit), x, x)
	shifted, n, part := b.YMM(), b.YMM(), b.YMM()
	b.VMULPS(number(math.Log2E), x, shifted)
	b.VADDPS(number(rounder), shifted, shifted)
	b.VSUBPS(number(rounder), shifted, n)
	for _, ln2 := range []float32{355.0 / 512, math.Ln2 - 355.0/512} {
		b.VMULPS(number(ln2), n, part)
		b.VSUBPS(part, x, x)
	}
	p := polynomial(x, 1.0/5040, 1.0/720, 1.0/120, 1.0/24, 1.0/6, 1.0/2, 1, 1)
	b.VPSLLD(op.U8(23), shifted, shifted)
	b.VPADDD(shifted, p, p)
	return p
}

func exp() {
	declare("expAVX2", "func(x *float32, n int)")
	x := argument("x")
	loop(8, func(i reg.Register) {
		v := loadVector(at(x, i, 4))
		b.VMOVUPS(exponential(v), at(x, i, 4))
	})
	leave()
}

func logs() {
	declare("logsAVX2", "func(x *float64, n int)")
	x := argument("x")
	loop(4, func(i reg.Register) {
		m, exponent, small, part := loadVector(at(x, i, 8)), b.YMM(), b.YMM(), b.YMM()
		b.VPSRLQ(op.U8(52), m, exponent)
		b.VPOR(double(1<<52), exponent, exponent)
		b.VSUBPD(double(1<<52+1022), exponent, exponent)
		b.VPAND(wideLanes(1<<52-1), m, m)
		b.VPOR(double(0.5), m, m)
		const below = 1
		b.VCMPPD(op.U8(below), double(math.Sqrt2/2), m, small)
		b.VANDPD(small, m, part)
		b.VADDPD(part, m, m)
		b.VANDPD(double(1), small, part)
		b.VSUBPD(part, exponent, exponent)

		s, square, p := b.YMM(), b.YMM(), loadVector(double(2.0/19))
		b.VSUBPD(double(1), m, s)
		b.VADDPD(double(1), m, m)
		b.VDIVPD(m, s, s)
		b.VMULPD(s, s, square)
		for k := 17.0; k > 0; k -= 2 {
			b.VMULPD(square, p, p)
			b.VADDPD(double(2/k), p, p)
		}
		b.VMULPD(s, p, p)
		b.VMULPD(double(math.Ln2), exponent, exponent)
		b.VADDPD(exponent, p, p)
		b.VMOVUPD(p, at(x, i, 8))
	})
	leave()
}

func logistic() {
	declare("logisticAVX2", "func(loss, r, h, z, y *float32, n int)")
	loss, r, h, z, y := argument("loss"), argument("r"), argument("h"), argument("z"), argument("y")
	loop(8, func(i reg.Register) {
		against, wrong, x := b.YMM(), b.YMM(), b.YMM()
		b.VMOVUPS(at(y, i, 4), against)
		b.VXORPS(lanes(signBit), against, against)
		b.VMULPS(at(z, i, 4), against, wrong)
		b.VORPS(lanes(signBit), wrong, x)
		e := exponential(x)

		large, small := b.YMM(), b.YMM()
		b.VADDPS(number(1), e, small)
		b.VMOVUPS(number(1), large)
		b.VDIVPS(small, large, large)
		b.VMULPS(e, large, small)
		b.VMULPS(large, small, x)
		b.VMOVUPS(x, at(h, i, 4))
		b.VBLENDVPS(wrong, small, large, x)
		b.VMULPS(against, x, x)
		b.VMOVUPS(x, at(r, i, 4))

		s, square := b.YMM(), b.YMM()
		b.VADDPS(number(2), e, s)
		b.VDIVPS(s, e, s)
		b.VMULPS(s, s, square)
		p := polynomial(square, 2.0/15, 2.0/13, 2.0/11, 2.0/9, 2.0/7, 2.0/5, 2.0/3, 2)
		b.VMULPS(s, p, p)
		b.VBLENDVPS(wrong, number(0), wrong, wrong)
		b.VADDPS(wrong, p, p)
		b.VMOVUPS(p, at(loss, i, 4))
	})
	leave()
}

func huber() {
	declare("huberAVX2", "func(loss, r, h, y, delta *float32, n int)")
	loss, r, h, y, delta, half := argument("loss"), argument("r"), argument("h"), argument("y"), b.YMM(), b.YMM()
	b.VBROADCASTSS(op.Mem{Base: argument("delta")}, delta)
	b.VMULPS(number(0.5), delta, half)
	loop(8, func(i reg.Register) {
		d, size, within, near, far := loadVector(at(r, i, 4)), b.YMM(), b.YMM(), b.YMM(), b.YMM()
		b.VSUBPS(at(y, i, 4), d, d)
		b.VANDPS(lanes(signBit-1), d, size)
		const atMost = 2
		b.VCMPPS(op.U8(atMost), delta, size, within)
		store := func(dst reg.Register, near op.Op) {
			b.VBLENDVPS(within, near, far, far)
			b.VMOVUPS(far, at(dst, i, 4))
		}
		b.VMULPS(d, d, near)
		b.VMULPS(number(0.5), near, near)
		b.VSUBPS(half, size, far)
		b.VMULPS(delta, far, far)
		store(loss, near)
		b.VANDPS(lanes(signBit), d, far)
		b.VORPS(delta, far, far)
		store(r, d)
		b.VDIVPS(size, delta, far)
		store(h, number(1))
	})
	leave()
}

func softmaxCurvature() {
	declare("softmaxCurvatureAVX2", "func(h, r *float32, n int)")
	h, r := argument("h"), argument("r")
	loop(8, func(i reg.Register) {
		p, rest := loadVector(at(r, i, 4)), loadVector(number(1))
		b.VANDPS(lanes(signBit-1), p, p)
		b.VSUBPS(p, rest, rest)
		b.VMAXPS(number(1e-6), rest, rest)
		b.VADDPS(p, p, p)
		b.VMULPS(rest, p, p)
		b.VMOVUPS(p, at(h, i, 4))
	})
	leave()
}

func raiseTo() {
	declare("raiseToAVX2", "func(dst, x *float32, n int)")
	dst, x := argument("dst"), argument("x")
	loop(8, func(i reg.Register) {
		v := loadVector(at(x, i, 4))
		b.VMAXPS(at(dst, i, 4), v, v)
		b.VMOVUPS(v, at(dst, i, 4))
	})
	leave()
}

func multiply() {
	declare("multiplyAVX2", "func(x, by *float32, n int)")
	x, by := argument("x"), argument("by")
	loop(8, func(i reg.Register) {
		v := loadVector(at(x, i, 4))
		b.VMULPS(at(by, i, 4), v, v)
		b.VMOVUPS(v, at(x, i, 4))
	})
	leave()
}

func maxAbs() {
	declare("maxAbsAVX2", "func(most *[8]uint32, x *float32, n int)")
	x, most := argument("x"), b.YMM()
	b.VPXOR(most, most, most)
	loop(8, func(i reg.Register) {
		v := loadVector(at(x, i, 4))
		b.VPAND(lanes(signBit-1), v, v)
		b.VPMAXUD(v, most, most)
	})
	b.VMOVDQU(most, op.Mem{Base: argument("most")})
	leave()
}

func addScaled() {
	declare("addScaledAVX2", "func(dst, x, by *float32, n int)")
	dst, x, by := argument("dst"), argument("x"), b.YMM()
	b.VBROADCASTSS(op.Mem{Base: argument("by")}, by)
	loop(8, func(i reg.Register) {
		v := b.YMM()
		b.VMULPS(at(x, i, 4), by, v)
		b.VADDPS(at(dst, i, 4), v, v)
		b.VMOVUPS(v, at(dst, i, 4))
	})
	leave()
}

// dot leaves the magic number in each term, for the caller to take out of the sum.
func dot() {
	declare("dotAVX2", "func(sums *[4]int64, x *float64, y *float32, magic *float64, n int)")
	x, y, magic, sum := argument("x"), argument("y"), b.YMM(), b.YMM()
	b.VBROADCASTSD(op.Mem{Base: argument("magic")}, magic)
	b.VPXOR(sum, sum, sum)
	loop(8, func(i reg.Register) {
		for half := range 2 {
			v := b.YMM()
			b.VCVTPS2PD(at(y, i, 4).Offset(16*half), v)
			b.VMULPD(at(x, i, 8).Offset(32*half), v, v)
			b.VADDPD(magic, v, v)
			b.VPADDQ(v, sum, sum)
		}
	})
	b.VMOVDQU(sum, op.Mem{Base: argument("sums")})
	leave()
}

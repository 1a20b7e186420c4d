package main

import (
	b "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// rowsSet writes the routines on rows of tables. Like exactSet's, they do not fuse.
func rowsSet() {
	addRows("addRowsAVX2", false)
	addRows("addRowProductsAVX2", true)
	adagradRows()
	multiplyAdd()
}

// inFrame returns an argument as an operand, which spares a register.
func inFrame(name string) op.Mem {
	resolved, _ := b.Param(name).Resolve()
	return resolved.Addr
}

// adagradRows returns the index of the first row that is outside the table, or else n. k is a Step's constants, and
// size a multiple of 32 bytes.
func adagradRows() {
	const ahead = 8 // rows
	declare("adagradRowsAVX2", "func(table, gradient, squares *float32, rows *uint32, k *[16]float32, tableRows, size, n int) int")
	constant := func(index int) reg.VecVirtual {
		v := b.YMM()
		b.VBROADCASTSS(op.Mem{Base: argument("k"), Disp: 4 * index}, v)
		return v
	}
	rate, keep, take, epsilon, floor := constant(0), constant(2), constant(4), constant(5), constant(6)
	table, g, squares, rows := argument("table"), argument("gradient"), argument("squares"), argument("rows")
	i, row, coming, end := b.GP64(), b.GP64(), b.GP64(), b.GP64()
	b.XORL(i.As32(), i.As32())

	b.Label("row")
	b.MOVL(at(rows, i, 4), row.As32())
	b.CMPQ(row, inFrame("tableRows"))
	b.JAE(op.LabelRef("done"))
	b.IMULQ(inFrame("size"), row)
	b.MOVQ(inFrame("size"), end)
	b.ADDQ(row, end)
	b.LEAQ(op.Mem{Base: i, Disp: ahead}, coming)
	b.CMPQ(coming, inFrame("n"))
	b.CMOVQGE(i, coming)
	b.MOVL(at(rows, coming, 4), coming.As32())
	b.IMULQ(inFrame("size"), coming)

	b.Label("vector")
	b.PREFETCHT0(at(squares, coming, 1))
	b.PREFETCHT0(at(table, coming, 1))
	step, sum, x := loadVector(op.Mem{Base: g}), b.YMM(), b.YMM()
	b.VMULPS(at(squares, row, 1), keep, sum)
	b.VADDPS(floor, sum, sum)
	b.VMULPS(step, step, x)
	b.VMULPS(take, x, x)
	b.VADDPS(x, sum, sum)
	b.VMOVUPS(sum, at(squares, row, 1))
	b.VSQRTPS(sum, sum)
	b.VADDPS(epsilon, sum, sum)
	b.VDIVPS(sum, step, step)
	b.VMULPS(rate, step, step)
	b.VMOVUPS(at(table, row, 1), x)
	b.VSUBPS(step, x, x)
	b.VMOVUPS(x, at(table, row, 1))
	for _, pointer := range []reg.Register{g, row, coming} {
		b.ADDQ(op.U8(32), pointer)
	}
	b.CMPQ(row, end)
	b.JLT(op.LabelRef("vector"))

	b.INCQ(i)
	b.CMPQ(i, inFrame("n"))
	b.JLT(op.LabelRef("row"))
	b.Label("done")
	b.Store(i, b.ReturnIndex(0))
	leave()
}

// addRows returns the index of the first addition whose source is outside its table, or else n. Rows are size
// bytes long.
func addRows(name string, product bool) {
	const ahead = 24 // additions
	signature := "func(dst, a *float32, to, from *uint32, by *float32, first, dstRows, aRows, size, n int"
	if product {
		signature += ", b *float32, other *uint32, bRows int"
	}
	declare(name, signature+") int")
	to, from, by, size := argument("to"), argument("from"), argument("by"), argument("size")
	i, vectors := b.GP64(), argument("size")
	b.ANDQ(op.I8(-32), vectors)
	b.XORL(i.As32(), i.As32())
	address := func(row reg.GPVirtual, table string) {
		b.IMULQ(size, row)
		b.ADDQ(inFrame(table), row)
	}
	source := func(list reg.Register, table string) reg.Register {
		row := b.GP64()
		b.MOVL(at(list, i, 4), row.As32())
		b.CMPQ(row, inFrame(table+"Rows"))
		b.JAE(op.LabelRef("done"))
		address(row, table)
		return row
	}

	b.Label("row")
	coming := b.GP64()
	b.LEAQ(op.Mem{Base: i, Disp: ahead}, coming)
	b.CMPQ(coming, inFrame("n"))
	b.CMOVQGE(i, coming)
	b.MOVL(at(from, coming, 4), coming.As32())
	address(coming, "a")
	b.PREFETCHT0(op.Mem{Base: coming})
	b.PREFETCHT0(at(coming, size, 1).Offset(-1))

	dst := b.GP64()
	b.MOVL(at(to, i, 4), dst.As32())
	b.SUBQ(inFrame("first"), dst)
	b.CMPQ(dst, inFrame("dstRows"))
	b.JAE(op.LabelRef("next"))
	address(dst, "dst")
	x := source(from, "a")
	var y reg.Register
	if product {
		y = source(argument("other"), "b")
	}
	k, scale, v := b.GP64(), b.YMM(), b.YMM()
	b.VBROADCASTSS(at(by, i, 4), scale)
	b.XORL(k.As32(), k.As32())
	b.TESTQ(vectors, vectors)
	b.JZ(op.LabelRef("number"))

	b.Label("vector")
	b.VMULPS(at(x, k, 1), scale, v)
	if product {
		b.VMULPS(at(y, k, 1), v, v)
	}
	b.VADDPS(at(dst, k, 1), v, v)
	b.VMOVUPS(v, at(dst, k, 1))
	b.ADDQ(op.U8(32), k)
	b.CMPQ(k, vectors)
	b.JLT(op.LabelRef("vector"))
	b.CMPQ(k, size)
	b.JGE(op.LabelRef("next"))

	b.Label("number")
	b.VMULSS(at(x, k, 1), scale.AsX(), v.AsX())
	if product {
		b.VMULSS(at(y, k, 1), v.AsX(), v.AsX())
	}
	b.VADDSS(at(dst, k, 1), v.AsX(), v.AsX())
	b.VMOVSS(v.AsX(), at(dst, k, 1))
	b.ADDQ(op.U8(4), k)
	b.CMPQ(k, size)
	b.JLT(op.LabelRef("number"))

	b.Label("next")
	b.INCQ(i)
	b.CMPQ(i, inFrame("n"))
	b.JLT(op.LabelRef("row"))
	b.Label("done")
	b.Store(i, b.ReturnIndex(0))
	leave()
}

func multiplyAdd() {
	declare("multiplyAddAVX2", "func(dst, x, y, z *float32, n int)")
	dst, x, y, z := argument("dst"), argument("x"), argument("y"), argument("z")
	loop(8, func(i reg.Register) {
		v := loadVector(at(x, i, 4))
		b.VMULPS(at(y, i, 4), v, v)
		b.VADDPS(at(z, i, 4), v, v)
		b.VMOVUPS(v, at(dst, i, 4))
	})
	leave()
}

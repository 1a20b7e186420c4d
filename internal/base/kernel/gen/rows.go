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
	pairSums()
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

// pairSums takes sixteen elements of the rows at a time. A table's row has size bytes, and one of weights stride.
func pairSums() {
	declare("pairSumsAVX2", "func(total, products, table, partners, weights, scaled *float32, "+
		"rows *uint32, fields *uint8, by *float32, size, stride, n int)")
	scaled, rows, fields, by := argument("scaled"), argument("rows"), argument("fields"), argument("by")
	k, i, j, row, field, other, earlier := b.GP64(), b.GP64(), b.GP64(), b.GP64(), b.GP64(), b.GP64(), b.GP64()
	two := func() [2]reg.VecVirtual { return [2]reg.VecVirtual{b.YMM(), b.YMM()} }
	total, products, e, met, weight, term := two(), two(), two(), two(), b.YMM(), b.YMM()
	address := func(index reg.GPVirtual, size, table string) {
		b.IMULQ(inFrame(size), index)
		b.ADDQ(inFrame(table), index)
	}
	b.XORL(k.As32(), k.As32())

	b.Label("vector")
	for h := range 2 {
		b.VXORPS(total[h], total[h], total[h])
		b.VXORPS(products[h], products[h], products[h])
	}
	b.XORL(i.As32(), i.As32())

	b.Label("row")
	b.MOVL(at(rows, i, 4), row.As32())
	address(row, "size", "table")
	b.MOVBQZX(at(fields, i, 1), field)
	b.MOVQ(field, other)
	address(other, "size", "partners")
	b.VBROADCASTSS(at(by, i, 4), weight)
	for h := range 2 {
		b.VMULPS(at(row, k, 1).Offset(32*h), weight, e[h])
		b.VMOVUPS(at(other, k, 1).Offset(32*h), met[h])
	}
	address(field, "stride", "weights")
	b.MOVQ(scaled, earlier)
	b.XORL(j.As32(), j.As32())
	b.TESTQ(i, i)
	b.JZ(op.LabelRef("met"))

	b.Label("pair")
	b.MOVBQZX(at(fields, j, 1), other)
	b.VBROADCASTSS(at(field, other, 4), weight)
	for h := range 2 {
		b.VMULPS(op.Mem{Base: earlier, Disp: 32 * h}, weight, term)
		b.VADDPS(term, met[h], met[h])
	}
	b.ADDQ(op.U8(64), earlier)
	b.INCQ(j)
	b.CMPQ(j, i)
	b.JLT(op.LabelRef("pair"))

	b.Label("met")
	for h := range 2 {
		b.VMOVUPS(e[h], op.Mem{Base: earlier, Disp: 32 * h})
		b.VADDPS(e[h], total[h], total[h])
		b.VMULPS(e[h], met[h], met[h])
		b.VADDPS(met[h], products[h], products[h])
	}
	b.INCQ(i)
	b.CMPQ(i, inFrame("n"))
	b.JLT(op.LabelRef("row"))

	for h := range 2 {
		b.VMOVUPS(total[h], at(argument("total"), k, 1).Offset(32*h))
		b.VMOVUPS(products[h], at(argument("products"), k, 1).Offset(32*h))
	}
	b.ADDQ(op.U8(64), k)
	b.CMPQ(k, inFrame("size"))
	b.JLT(op.LabelRef("vector"))
	leave()
}

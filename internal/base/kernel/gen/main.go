// Gen writes the amd64 assembly of package kernel, one set of routines at a time.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"

	b "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	set := flag.String("set", "", "the routines to write: exact, net, embed, tree or rows")
	flag.Parse()
	write := map[string]func(){"exact": exactSet, "net": netSet, "embed": embedSet, "tree": treeSet, "rows": rowsSet}[*set]
	if write == nil {
		log.Fatalf("there is no set %q", *set)
	}
	b.ConstraintExpr("amd64,!purego")
	write()
	b.Generate()
}

// exactSet writes the routines that do the same IEEE operations in the same order as their Go
// versions, so none of them may use fused multiply-add.
func exactSet() {
	find("findAVX2", 6, false)
	find("findBreaksAVX2", 8, true)
	countUpTo()
	hashCells()
	prefetchHomes()
	prefetchAt()
	fingerprint()
	for _, width := range codeWidths {
		gather(width)
		for _, next := range codeWidths {
			sweep(width, next)
		}
	}
	narrow(1)
	narrow(2)
	exp()
	logs()
	logistic()
	huber()
	softmaxCurvature()
	raiseTo()
	multiply()
	maxAbs()
	addScaled()
	dot()
	for _, valued := range []bool{false, true} {
		scatter(valued)
		follow(valued)
		accumulate(valued)
	}
	squares()
	joinBits()
	combineLanes()
	spreadLanes()
	hingeStep()
	logRatios()
}

// declare starts a routine whose pointers do not escape.
func declare(name, signature string) {
	b.TEXT(name, b.NOSPLIT, signature)
	b.Pragma("noescape")
}

func argument(name string) reg.Register { return b.Load(b.Param(name), b.GP64()) }

func at(base, index reg.Register, scale uint8) op.Mem {
	return op.Mem{Base: base, Index: index, Scale: scale}
}

// loop runs body for i = 0, step, … below the argument n, which is a positive multiple of step.
func loop(step uint32, body func(i reg.Register)) { loopBy(op.U32(step), body) }

func loopBy(step op.Op, body func(i reg.Register)) {
	n, i := argument("n"), b.GP64()
	b.XORQ(i, i)
	b.Label("loop")
	body(i)
	b.ADDQ(step, i)
	b.CMPQ(i, n)
	b.JLT(op.LabelRef("loop"))
}

func leave() {
	b.VZEROUPPER()
	b.RET()
}

var constants = map[uint64]op.Mem{}

// wideLanes returns a memory operand that holds the bits in each of four lanes.
func wideLanes(bits uint64) op.Mem { return constant(fmt.Sprintf("wide%016x", bits), bits) }

// lanes is wideLanes for eight.
func lanes(bits uint32) op.Mem {
	return constant(fmt.Sprintf("lanes%08x", bits), uint64(bits)<<32|uint64(bits))
}

func constant(name string, bits uint64) op.Mem {
	if m, ok := constants[bits]; ok {
		return m
	}
	m := b.GLOBL(name, b.RODATA|b.NOPTR)
	for i := range 4 {
		b.DATA(8*i, op.U64(bits))
	}
	constants[bits] = m
	return m
}

func number(x float32) op.Mem { return lanes(math.Float32bits(x)) }

func double(x float64) op.Mem { return wideLanes(math.Float64bits(x)) }

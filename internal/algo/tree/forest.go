package tree

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Forest is trees laid out for scoring one row at a time. The trees take turns among the outputs.
type Forest struct {
	Nodes  []kernel.Node // a tree's root comes before its other nodes
	Values []float32     // by node
	Roots  []uint32      // by tree

	batches [][]batch // by output
}

// batch is trees of like depth that are walked together. Node 0, a leaf that adds nothing, fills up the last.
type batch struct {
	roots [kernel.WalkLanes]uint32
	depth int
}

// NewForest lays out trees.
func NewForest(trees []Tree, outputs int) *Forest {
	f := &Forest{batches: make([][]batch, outputs)}
	f.addLeaf()
	depths, byOutput := make([]int, len(trees)), make([][]int, outputs)
	for i := range trees {
		depths[i] = f.add(&trees[i])
		byOutput[i%outputs] = append(byOutput[i%outputs], i)
	}
	for k, own := range byOutput {
		slices.SortStableFunc(own, func(a, b int) int { return depths[b] - depths[a] })
		for some := range slices.Chunk(own, kernel.WalkLanes) {
			b := batch{depth: depths[some[0]]}
			for lane, i := range some {
				b.roots[lane] = f.Roots[i]
			}
			f.batches[k] = append(f.batches[k], b)
		}
	}
	return f
}

func (f *Forest) addLeaf() uint32 {
	place := uint32(len(f.Nodes))
	f.Nodes, f.Values = append(f.Nodes, kernel.Node{Low: place, Threshold: math.MaxUint8}), append(f.Values, 0)
	return place
}

// add returns the tree's depth.
func (f *Forest) add(t *Tree) int {
	var places [MaxLeaves]uint32
	var depths [MaxLeaves]int
	places[0] = f.addLeaf()
	f.Roots = append(f.Roots, places[0])
	for i, s := range t.Splits {
		parent, rule := places[s.Leaf], t.rule(i)
		places[rule.From] = f.addLeaf()
		places[rule.To] = f.addLeaf()
		f.Nodes[parent] = kernel.Node{Low: places[rule.From], Slot: 2*s.Input + uint16(rule.Shift), Threshold: rule.Threshold}
		f.Values[parent] = s.Value
		depths[rule.From]++
		depths[rule.To] = depths[rule.From]
	}
	for leaf, value := range t.Values {
		f.Values[places[leaf]] = value
	}
	return slices.Max(depths[:])
}

// IsLeaf reports whether a node is one.
func (f *Forest) IsLeaf(node uint32) bool { return f.Nodes[node].Low == node }

// Row has two slots for each input: its bin, and that less 1, by which Missing is the highest.
type Row []uint8

// NewRow returns a row for so many inputs, all of which must be set.
func NewRow(inputs int) Row { return make(Row, 2*max(1, inputs)) }

// Set gives an input a bin.
func (r Row) Set(input int, bin uint8) { r[2*input], r[2*input+1] = bin, bin-1 }

// Bin returns that of an input.
func (r Row) Bin(input int) uint8 { return r[2*input] }

// Score returns the sum of an output's trees. It finds many leaves before it reads their values, so that those
// loads overlap.
func (f *Forest) Score(row Row, output int) float64 {
	var leaves [16][kernel.WalkLanes]uint32
	var even, odd float64
	for some := range slices.Chunk(f.batches[output], len(leaves)) {
		for i := range some {
			leaves[i] = some[i].roots
		}
		for i := range some {
			kernel.Walk(&leaves[i], f.Nodes, row, some[i].depth)
		}
		for i := range some {
			for lane := 0; lane < kernel.WalkLanes; lane += 2 {
				even, odd = even+float64(f.Values[leaves[i][lane]]), odd+float64(f.Values[leaves[i][lane+1]])
			}
		}
	}
	return even + odd
}

// Base returns the sum of the roots of an output's trees.
func (f *Forest) Base(output int) (sum float64) {
	for i := output; i < len(f.Roots); i += len(f.batches) {
		sum += float64(f.Values[f.Roots[i]])
	}
	return sum
}

// Attribute credits each step on a row's paths to the input that decided it. With Base they add up to Score.
func (f *Forest) Attribute(byInput []float64, row Row, output int) {
	clear(byInput)
	for i := output; i < len(f.Roots); i += len(f.batches) {
		for at := f.Roots[i]; !f.IsLeaf(at); {
			node := f.Nodes[at]
			next := node.Low + (uint32(node.Threshold)-uint32(row[node.Slot]))>>31
			byInput[node.Slot/2] += float64(f.Values[next]) - float64(f.Values[at])
			at = next
		}
	}
}

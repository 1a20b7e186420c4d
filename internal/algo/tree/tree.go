// Package tree is gradient boosting of decision trees on inputs of one byte. Derivatives are summed as
// integers and chance comes from each row's key, so the trees are the same on any threads and ranks.
package tree

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// The limits of a tree.
const (
	MaxLeaves = 256
	MaxInputs = 1 << 15
)

// Missing is the bin of a row that has no value.
const Missing = 0

// Split moves the rows of a leaf whose bin is above a threshold to a new leaf.
type Split struct {
	Input       uint16
	Leaf        uint8
	Threshold   uint8
	MissingHigh bool    // rows without a value move too
	Value       float32 // what the leaf would have added, had it stayed whole
}

// Tree starts as the leaf 0, and each split makes the next leaf.
type Tree struct {
	Splits []Split
	Values []float32 // by leaf
}

// rule returns the i-th split as the kernels take it. Taking 1 from a bin makes Missing the highest.
func (t *Tree) rule(i int) kernel.Rule {
	s := t.Splits[i]
	r := kernel.Rule{From: s.Leaf, To: uint8(i + 1), Threshold: s.Threshold}
	if s.MissingHigh {
		r.Shift, r.Threshold = 1, s.Threshold-1
	}
	return r
}

// Encode writes trees, with like fields side by side so that they compress well.
func Encode(e *container.Encoder, trees []Tree) {
	var sizes, leaves, thresholds []byte
	var inputs container.Encoder
	var values []float64
	for _, t := range trees {
		sizes = append(sizes, uint8(len(t.Splits)))
		for _, s := range t.Splits {
			slot := 2 * int(s.Input)
			if s.MissingHigh {
				slot++
			}
			inputs.Int(slot)
			leaves, thresholds, values = append(leaves, s.Leaf), append(thresholds, s.Threshold),
				append(values, float64(s.Value))
		}
		for _, value := range t.Values {
			values = append(values, float64(value))
		}
	}
	for _, field := range [][]byte{sizes, leaves, thresholds, inputs.Data} {
		e.Packed(field)
	}
	e.Floats(values)
	e.Claimed += treeSize * len(trees)
}

// treeSize is the memory of a Tree beside its splits and values.
const treeSize = 48

// Decode reads what Encode wrote of trees on so many inputs. A fault is left in the decoder.
func Decode(d *container.Decoder, inputs int) []Tree {
	sizes, splits := d.Packed(container.Unknown), 0
	d.Claim(treeSize * len(sizes))
	for _, size := range sizes {
		splits += int(size)
	}
	leaves, thresholds := d.Packed(splits), d.Packed(splits)
	slots, values := container.NewDecoder(d.Packed(binary.MaxVarintLen16*splits)), d.Floats(2*splits+len(sizes))
	infinite := func(x float64) bool { return !(math.Abs(x) <= math.MaxFloat32) }
	if !d.Require(len(leaves) == splits && len(thresholds) == splits && len(values) == 2*splits+len(sizes) &&
		!slices.ContainsFunc(values, infinite)) {
		return nil
	}
	trees := make([]Tree, len(sizes))
	for k, size := range sizes {
		t := Tree{make([]Split, size), make([]float32, int(size)+1)}
		for i := range t.Splits {
			slot := slots.Int(2*MaxInputs - 1)
			t.Splits[i] = Split{uint16(slot / 2), leaves[i], thresholds[i], slot%2 == 1, float32(values[i])}
			d.Require(slot/2 < inputs && int(leaves[i]) <= i && int(thresholds[i]) >= slot%2)
		}
		for i := range t.Values {
			t.Values[i] = float32(values[int(size)+i])
		}
		trees[k], leaves, thresholds, values = t, leaves[size:], thresholds[size:], values[2*int(size)+1:]
	}
	d.Require(slots.Err() == nil && slots.Len() == 0)
	return trees
}

// Scaled returns the tree with its values multiplied.
func (t *Tree) Scaled(factor float32) Tree {
	scaled := Tree{slices.Clone(t.Splits), slices.Clone(t.Values)}
	for i := range scaled.Splits {
		scaled.Splits[i].Value *= factor
	}
	for i := range scaled.Values {
		scaled.Values[i] *= factor
	}
	return scaled
}

// Renumber returns the inputs that some split reads, and the trees with their inputs counted among those.
func Renumber(trees []Tree) (renumbered []Tree, used []int) {
	numbers := make([]uint16, MaxInputs)
	for _, t := range trees {
		for _, s := range t.Splits {
			numbers[s.Input] = 1
		}
	}
	for input, read := range numbers {
		if read == 1 {
			numbers[input], used = uint16(len(used)), append(used, input)
		}
	}
	for _, t := range trees {
		t.Splits = slices.Clone(t.Splits)
		for i, s := range t.Splits {
			t.Splits[i].Input = numbers[s.Input]
		}
		renumbered = append(renumbered, t)
	}
	return renumbered, used
}

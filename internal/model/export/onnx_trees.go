package export

import (
	"slices"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/export/onnx"
)

// runTrees returns the scores of trees, given the features of the terms that have keys.
func (e *exporter) runTrees(m *model.Model, trees *model.Trees, all []features, zeros onnx.Value) onnx.Value {
	intercepts := e.doubles(trees.Intercepts...)
	if len(trees.Trees) == 0 {
		return e.Op("Add", zeros, intercepts)
	}
	indexes := make([]onnx.Value, len(m.Pipeline.Terms))
	for i, t := range m.Pipeline.Terms {
		if t.Keys.Len() > 0 {
			indexes[i], all = all[0].index, all[1:]
		} else {
			indexes[i] = e.cast(zeros, onnx.Int64)
		}
	}
	var slots []onnx.Value
	for _, in := range trees.Inputs {
		var table []float32
		for _, bin := range slices.Concat(in.Bins[1:], in.Bins[:1]) { // no key comes last
			table = append(table, float32(bin), float32(bin-1)) // as in a tree.Row
		}
		slots = append(slots, e.flatten(e.Op("Gather", e.Constant(onnx.NewTensor(table, len(in.Bins), 2)), indexes[in.Term])))
	}
	row := e.cast(e.OpWith("Concat", axis(1), append(slots, e.cast(zeros, onnx.Float))...), onnx.Double)
	sums := e.OpWith("TreeEnsembleRegressor", ensemble(trees.Forest(), m.Loss.Outputs), row)
	return e.Op("Add", e.Op("Mul", e.cast(sums, onnx.Double), e.doubles(trees.Spread)), intercepts)
}

// ensemble returns the attributes of a TreeEnsembleRegressor.
func ensemble(f *tree.Forest, outputs int) []onnx.Attribute {
	var trees, nodes, slots, lows, highs, leafTrees, leaves, targets []int
	var thresholds, values []float32
	var modes []string
	for i, root := range f.Roots {
		end := uint32(len(f.Nodes))
		if i+1 < len(f.Roots) {
			end = f.Roots[i+1]
		}
		for at := root; at < end; at++ {
			node, mode := f.Nodes[at], "BRANCH_LEQ"
			low, high := int(node.Low-root), int(node.Low-root)+1
			if f.IsLeaf(at) {
				mode, low, high = "LEAF", 0, 0
				leafTrees, leaves = append(leafTrees, i), append(leaves, int(at-root))
				targets, values = append(targets, i%outputs), append(values, f.Values[at])
			}
			trees, nodes, modes = append(trees, i), append(nodes, int(at-root)), append(modes, mode)
			slots, thresholds = append(slots, int(node.Slot)), append(thresholds, float32(node.Threshold))
			lows, highs = append(lows, low), append(highs, high)
		}
	}
	return []onnx.Attribute{
		{Name: "n_targets", Value: outputs}, {Name: "nodes_treeids", Value: trees}, {Name: "nodes_nodeids", Value: nodes},
		{Name: "nodes_modes", Value: modes}, {Name: "nodes_featureids", Value: slots}, {Name: "nodes_values",
			Value: thresholds},
		{Name: "nodes_truenodeids", Value: lows}, {Name: "nodes_falsenodeids", Value: highs},
		{Name: "target_treeids", Value: leafTrees}, {Name: "target_nodeids", Value: leaves},
		{Name: "target_ids", Value: targets}, {Name: "target_weights", Value: values},
	}
}

package meshnode

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// eachRow visits the training rows, weighted so that those of all nodes come to 1. It is for before the
// settings are chosen.
func (n *node) eachRow(visit func(b *nn.Batch, row int)) error {
	const rowsAtOnce = 256
	t := n.training
	t.Settings.RowWeight = 1 / t.Data.Total.Mass
	rows := t.Data.Train.NewIterator()
	rows.Take(0, t.Data.Train.Runs())
	var b nn.Batch
	for seen := int64(0); seen < t.Data.Train.Count; seen += rowsAtOnce {
		if err := t.NextBatch(rows, &b, rowsAtOnce); err != nil {
			return err
		}
		for row := range b.Rows() {
			visit(&b, row)
		}
	}
	return nil
}

// labelsBetweenNodes returns the share of the label's variance that lies between the nodes, beyond chance.
// Each of many classes counts as a label of 0 or 1.
func (n *node) labelsBetweenNodes(ctx context.Context, group comm.Group) (float64, error) {
	type moments struct {
		Weight, Squares float64
		Sums            []float64
	}
	l := n.training.Net.Loss()
	mine := moments{Sums: make([]float64, l.Outputs)}
	err := n.eachRow(func(b *nn.Batch, row int) {
		weight, output, value := float64(b.Weights[row]), 0, float64(b.Labels[row])
		if l.Kind == loss.Softmax {
			output, value = int(value), 1
		}
		mine.Weight += weight
		mine.Sums[output] += weight * value
		mine.Squares += weight * value * value
	})
	if err != nil {
		return 0, err
	}
	all, err := comm.AllGatherValue(ctx, group, mine)
	if err != nil {
		return 0, err
	}
	var squares, squaredMeans float64
	mean := make([]float64, l.Outputs)
	for _, theirs := range all {
		if theirs.Weight > 0 {
			floats.Add(mean, theirs.Sums)
			squares += theirs.Squares
			squaredMeans += floats.Dot(theirs.Sums, theirs.Sums) / theirs.Weight
		}
	}
	chance := float64(len(all)-1) / float64(n.training.Data.Total.Rows)
	return (squaredMeans-floats.Dot(mean, mean))/(squares-floats.Dot(mean, mean)) - chance, nil
}

// measureFeatures returns means over the rows of all nodes: of k·xⱼ² for each feature, of k, and of the label.
// A node tells nothing of a feature that is in too few of its rows.
func (n *node) measureFeatures(ctx context.Context, group comm.Group) ([]float64, error) {
	const unit, largest = 1 << 24, 1 << 26
	t := n.training
	features := t.Net.Model.Pipeline.Features()
	if err := n.env.Budget.Require(24*int64(features), "the features' scales"); err != nil {
		return nil, err
	}
	means, counts := make([]float64, features+2), make([]int64, features+2)
	err := n.eachRow(func(b *nn.Batch, row int) {
		present, values := b.Row(row)
		weight := float64(b.Weights[row])
		share := weight * float64(len(present)+1) // with the intercept
		for i, j := range present {
			means[j] += share * float64(values[i]) * float64(values[i])
			counts[j]++
		}
		means[features] += share
		means[features+1] += weight * float64(b.Labels[row])
	})
	if err != nil {
		return nil, err
	}
	if t.Net.Loss().Kind != loss.Poisson {
		means[features+1] = 0
	}
	sums := counts
	for j, mean := range means {
		if j < features && counts[j] < minCount(n.job.Options) {
			mean = 0
		}
		sums[j] = int64(min(mean, largest) * unit)
	}
	err = group.AllReduce(ctx, sums)
	for j, sum := range sums {
		means[j] = float64(sum) / unit
	}
	return means, err
}

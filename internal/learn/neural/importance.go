package neural

import (
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// omission is a sampled row without the features of one column.
type omission struct{ column, row int }

// Importance is, by term, the standard deviation over a sample of rank 0's rows of what leaving
// the term's column out does to the best parameters' score. It stands with the column's first term.
func (t *Training) Importance(ctx context.Context) ([]float64, error) {
	const passes, minRows, maxRows = 20_000, 8, 500
	pipeline := t.Net.Model.Pipeline
	terms := pipeline.Terms
	var starts, firsts []int // the terms that begin a column or are a cross, and their first features
	for i, term := range terms {
		if i == 0 || len(term.Parts) > 1 || term.Parts[0].Column != terms[i-1].Parts[0].Column {
			starts, firsts = append(starts, i), append(firsts, term.First)
		}
	}
	var sample nn.Batch
	if t.Env.Ranks.Rank() == 0 { // its rows are a fair sample of all
		rows := t.Data.Train.NewIterator()
		rows.Shuffle(t.Settings.Seed, 0)
		if err := t.NextBatch(rows, &sample, max(minRows, min(passes/len(starts), maxRows))); err != nil {
			return nil, err
		}
	}
	variances, err := t.varianceWithout(ctx, &sample, append(firsts, pipeline.Features()))
	if err != nil {
		return nil, err
	}
	importance := make([]float64, len(terms))
	for i, variance := range variances {
		importance[starts[i]] = math.Sqrt(max(variance, 0)) * t.Net.Network.Spread
	}
	all, err := comm.AllGatherValue(ctx, t.Env.Ranks, importance)
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// varianceWithout returns, for the features between each two bounds, the mean variance of what the outputs lose
// without them.
func (t *Training) varianceWithout(ctx context.Context, sample *nn.Batch, bounds []int) ([]float64, error) {
	columns, rows, outputs := len(bounds)-1, sample.Rows(), t.Net.Model.Loss.Outputs
	var whole []float32
	var inBatch []omission
	means, variances := make([]float64, columns*outputs), make([]float64, columns)
	done := 0 // rows; the whole ones come first, as if without column −1
	err := t.forward(ctx, t.Best, func(b *nn.Batch, size int) error {
		b.Reset()
		for inBatch = inBatch[:0]; b.Rows() < size && done < (columns+1)*rows; done++ {
			o := omission{done/rows - 1, done % rows}
			features, values := sample.Row(o.row)
			from, _ := slices.BinarySearch(features, uint32(bounds[max(o.column, 0)]))
			to, _ := slices.BinarySearch(features, uint32(bounds[o.column+1]))
			if from == to && o.column >= 0 {
				continue
			}
			b.Features, b.Values = append(b.Features, features[:from]...), append(b.Values, values[:from]...)
			b.Add(features[to:], values[to:], 0, 0)
			inBatch = append(inBatch, o)
		}
		return nil
	}, func(_ *nn.Batch, scores []float32) {
		for i, o := range inBatch {
			if o.column < 0 {
				whole = append(whole, scores[i*outputs:][:outputs]...)
				continue
			}
			for k, x := range scores[i*outputs:][:outputs] {
				change := float64(whole[o.row*outputs+k]) - float64(x)
				means[o.column*outputs+k] += change / float64(rows)
				variances[o.column] += change * change / float64(rows*outputs)
			}
		}
	})
	for i, mean := range means {
		variances[i/outputs] -= mean * mean / float64(outputs)
	}
	return variances, err
}

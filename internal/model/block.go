package model

import (
	"slices"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// blockScorer scores a linear model's rows a block at a time, where the batch is a plain table of
// numbers and categories. It adds each row's weights in the order that Scorer.score does.
type blockScorer struct {
	columns  []*table.Column // by column of the pipeline; empty if the batch does not suit
	from, to int             // the rows of the block
	good     bool            // none of them has a bad cell
	scores   []float64       // by row, then output
}

func (s *Scorer) bindBlocks() {
	k, b := &s.block, s.batch
	k.columns, k.from, k.to = k.columns[:0], 0, 0
	n := len(s.model.Pipeline.Columns)
	if s.linear == nil || !s.row.Tabular() || len(s.binding.sources) != n || len(s.cells.dense) != n ||
		cap(b.Text) < len(b.Text)+table.Padding {
		return
	}
	k.columns = append(k.columns, make([]*table.Column, n)...)
	for i, source := range s.binding.sources {
		k.columns[s.binding.places[i].column] = &b.Columns[source]
	}
	if slices.Contains(k.columns, nil) {
		k.columns = k.columns[:0]
	}
}

// fromBlock sets the scores of a row, unless that must be scored alone.
func (s *Scorer) fromBlock(row int) bool {
	k, m := &s.block, s.linear
	if len(k.columns) == 0 {
		return false
	}
	if row < k.from || row >= k.to {
		k.from, k.to, k.scores = row, min(row+feature.BlockRows, s.batch.Rows), k.scores[:0]
		for range k.to - k.from {
			k.scores = append(k.scores, m.Intercepts...)
		}
		k.good = s.row.EncodeBlock(s.batch.Text, k.columns, k.from, k.to, func(features []int32, values []float64) {
			addWeights(k.scores, m.Weights, features, values)
		})
	}
	if k.good {
		s.scores = append(s.scores[:0], k.scores[(row-k.from)*len(m.Intercepts):][:len(m.Intercepts)]...)
	}
	return k.good
}

// addWeights adds one term to the scores of each row.
func addWeights(scores, weights []float64, features []int32, values []float64) {
	if len(scores) == len(features) && values == nil {
		for row, j := range features {
			scores[row] += weightOrZero(weights, j)
		}
		return
	}
	outputs, value := len(scores)/len(features), 1.0
	for row, j := range features {
		if values != nil {
			value = values[row]
		}
		addFeature(scores[row*outputs:][:outputs], weights, j, value)
	}
}

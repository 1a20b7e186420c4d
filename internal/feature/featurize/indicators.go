package featurize

import (
	"context"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/slice"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
)

// A sparse column often holds categories that someone has one-hot encoded: its values are all 1, and with a
// namespace for each category a row has at most one. Such a column is solved as the category would be.

// findIndicators sets which sparse columns have no value but 1, and which of those at most one cell a row.
func (d *Design) findIndicators(ctx context.Context, columns []*codedColumn) error {
	sparse := slice.Filter(columns, func(c *codedColumn) bool { return c.set.Fields[c.index].Form == table.Sparse })
	if len(sparse) == 0 || d.options.pipelineOnly {
		return nil
	}
	type exceptions struct{ values, several int64 }
	found := make([]exceptions, len(sparse))
	err := d.env.Workers.ForErr(ctx, len(sparse), func(_, i int) error {
		c := sparse[i]
		if c.summary.Cells > d.Live && !c.set.MayHaveValues(c.index) {
			found[i].several = 1
			return nil
		}
		return d.eachChunk(ctx, c.set.Reader(c.index), func(chunk *colstore.Chunk, weights []float32) {
			for cell := 0; cell < len(chunk.Values) && found[i].values == 0; cell++ {
				if chunk.Values[cell] != 1 && weights[chunk.Row(cell)] > 0 {
					found[i].values = 1
				}
			}
			for cell, rows := 1, chunk.Rows; cell < len(rows); cell++ {
				if rows[cell] == rows[cell-1] && weights[rows[cell]] > 0 {
					found[i].several = 1
					break
				}
			}
		})
	})
	if err != nil {
		return err
	}
	err = d.env.Ranks.AllReduce(ctx, kernel.View[int64](found))
	for i, c := range sparse {
		c.terms[0].ones = found[i].values == 0
		c.single = found[i] == exceptions{}
	}
	return err
}

// weighted reports whether a term's features have values other than 1.
func (d *Design) weighted(t *termData) bool { return d.Pipeline.Weighted(t.Term) && !t.ones }

// singleReader reads a sparse column in which only rows without weight have several cells, and keeps the first.
type singleReader struct{ chunkReader }

func (r singleReader) Read(group int, c *colstore.Chunk) error {
	err := r.chunkReader.Read(group, c)
	c.Values = c.Values[:0]
	for i := 1; i < len(c.Rows); i++ {
		if c.Rows[i] == c.Rows[i-1] {
			keepFirstOfRow(c)
		}
	}
	return err
}

func keepFirstOfRow(c *colstore.Chunk) {
	kept := 1
	for i, row := range c.Rows {
		if row != c.Rows[kept-1] {
			c.IDs[kept], c.Rows[kept] = c.IDs[i], row
			kept++
		}
	}
	c.IDs, c.Rows = c.IDs[:kept], c.Rows[:kept]
}

package featurize

import (
	"context"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// This file makes the pipelines of nets, which need no matrix.

// Inputs is Build for a net. Each number is also a feature itself, centred and scaled.
func Inputs(ctx context.Context, s *Schema, style feature.Style, minCount float64) (*Design, error) {
	style.Scaled = true
	return Build(ctx, s, Options{Style: style, MinCount: minCount, pipelineOnly: true})
}

// Plan is Build for the first rows of a stream. Any later value of a term gets a feature too, so only columns
// of integers that recur keep their exact values.
func Plan(ctx context.Context, s *Schema, o Options) (*Design, error) {
	o.pipelineOnly, o.noSpikes = true, true
	return Build(ctx, s, o)
}

// WholePipeline returns the pipeline with what training suggests of each term's coverage and density.
func (d *Design) WholePipeline() *feature.Pipeline {
	for _, t := range d.terms {
		covered, fringe := 0.0, d.fringe(t)
		for _, weight := range t.weights {
			if weight > fringe {
				covered += weight
			}
		}
		t.Coverage, t.Density = t.coverage(covered), t.total/d.mass
	}
	return d.Pipeline
}

// Pixels is Build for a net whose features must be the numbers of an image in order: the cells of
// an image column, or of numeric columns, or those of a list of so many numbers.
func Pixels(ctx context.Context, s *Schema) (*Design, error) {
	bare := *s
	bare.Columns = nil
	d, err := Build(ctx, &bare, Options{})
	if err != nil {
		return nil, err
	}
	d.Schema = s
	for i, c := range s.Columns {
		var keys dict.List
		part, count := feature.Part{Column: i, Op: feature.Linear}, 1
		switch {
		case c.Column.Shape != nil:
			part.Op, count = feature.Category, table.Pixels(c.Column.Shape)
		case c.Column.Kind != feature.Numeric:
			return nil, usage.Errorf("column %s is %s, but layers for images take numbers; leave it out with --ignore, or pass --numeric", table.Quote(c.Column.Name), c.Column.Kind)
		case c.Column.Many:
			cells := feature.NewSummary(s.Set.Values(c.Index)).Cells
			if count = int(cells / s.allRows); cells%s.allRows != 0 {
				return nil, usage.Errorf("the lists of column %s differ in length, so they are not images", table.Quote(c.Column.Name))
			}
		}
		if count > table.MaxPixels {
			return nil, usage.Errorf("column %s has %d numbers a row, too many for an image", table.Quote(c.Column.Name), count)
		}
		for place := range count {
			if part.Op == feature.Category {
				keys.Append(strconv.AppendInt(nil, int64(place), 10))
			} else {
				keys.Append(binary.AppendUvarint(nil, uint64(place)))
			}
		}
		c.Column.Range, c.Column.Words = nil, false // a pixel is a finite number
		d.Pipeline.Columns = append(d.Pipeline.Columns, c.Column)
		d.Pipeline.Append(&feature.Term{Parts: []feature.Part{part}, Keys: keys, Coverage: 1})
	}
	return d, nil
}

// Image returns the shape of the schema's only feature column if it holds images, or else nil.
func (s *Schema) Image() []int {
	if len(s.Columns) != 1 {
		return nil
	}
	return slices.Clone(s.Columns[0].Column.Shape)
}

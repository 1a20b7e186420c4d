package featurize

import (
	"context"
	"fmt"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// readLabels stores each row's class or number, and finds how they are distributed.
func (d *Design) readLabels(ctx context.Context) error {
	read := d.readClasses()
	if d.Label.Task() == task.Regression {
		var err error
		if read, err = d.readNumbers(ctx); err != nil {
			return err
		}
	}
	if len(d.labelPoints) == 0 { // only a store can count labels that its rows lack
		return fmt.Errorf("label %s has no values: %w", table.Quote(d.Label.Name), container.ErrDamaged)
	}
	d.labelRows = make([]spill.Blob, len(d.Set.Groups))
	return d.eachGroup(ctx, func(w *scratch, group, _ int) error {
		if _, err := d.idsOf(w, d.Set.Reader(d.LabelColumn), group); err != nil {
			return err
		}
		weights, err := d.weights.Read(group, &w.buffers[0])
		if err != nil {
			return err
		}
		labels := read(&w.chunk)
		for row, weight := range weights {
			if weight == 0 { // its own may be no label, or lie far out
				labels[row] = d.labelPoints[0].y
			}
		}
		d.labelRows[group], err = d.env.Pool.Put(kernel.View[byte](labels))
		return err
	})
}

// labelReader returns the labels of a chunk, in its values.
type labelReader func(c *colstore.Chunk) []float64

func (d *Design) readClasses() labelReader {
	if !d.Label.Task().Classifies() {
		return nil
	}
	classOf, counts := make([]float64, d.labels.Len()), make([]int64, len(d.Label.Classes))
	for id, cell := range d.labels.All() {
		classOf[id], _ = d.Label.Parse(cell) // the schema left no faults
		counts[int(classOf[id])] += d.labels.Counts[id]
	}
	for class, count := range counts {
		d.labelPoints = append(d.labelPoints, weighted{float64(class), float64(count) * d.labels.Unit})
	}
	return func(c *colstore.Chunk) []float64 {
		c.Values = c.Values[:0]
		for _, id := range c.IDs {
			c.Values = append(c.Values, classOf[id])
		}
		return c.Values
	}
}

func (d *Design) readNumbers(ctx context.Context) (labelReader, error) {
	column := &feature.Column{Kind: feature.Numeric}
	labels := &columnHistogram{numbers: d.numbersOf(d.LabelColumn, column, d.labels), cuts: []float64{0}}
	if err := d.describe(ctx, []*columnHistogram{labels}); err != nil {
		return nil, err
	}
	for _, b := range labels.Buckets {
		d.labelPoints = append(d.labelPoints, weighted{b.Middle(), float64(b.Weight) * d.labels.Unit})
	}
	if b := labels.Buckets; d.spec.Loss == "" && len(b) > 0 && b[0].Low >= 0 && b[len(b)-1].High <= 1 {
		d.env.Note("label %s lies from 0 to 1; if it is a probability or a share, --loss logistic keeps predictions in that range",
			table.Quote(d.Label.Name))
	}
	return func(c *colstore.Chunk) []float64 { return labels.values(c, true) }, nil
}

// labelsOf returns each row's class or number.
func (d *Design) labelsOf(w *scratch, group int) ([]float64, error) {
	data, err := d.labelRows[group].Bytes(&w.buffers[2])
	return kernel.View[float64](data), err
}

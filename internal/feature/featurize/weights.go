package featurize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/histogram"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// scratch is one goroutine's buffers.
type scratch struct {
	chunk   colstore.Chunk
	buffers [4][]byte
	floats  []float32
	codes   []uint32
	narrow  []uint16
	scores  [][]float32
	fixed   []int64
	counter histogram.Counter
}

// eachGroup runs body on this rank's groups in parallel.
func (s *Schema) eachGroup(ctx context.Context, body func(w *scratch, group, rows int) error) error {
	workers := make([]scratch, s.env.Workers.Size())
	return s.env.Workers.ForErr(ctx, len(s.Set.Groups), func(worker, group int) error {
		return body(&workers[worker], group, s.Set.Groups[group].Rows)
	})
}

// perRow makes a number for each row. fill is given the rows' weights and changes them in place.
func (s *Schema) perRow(ctx context.Context, fill func(w *scratch, group int, x []float32) error) (matrix.Floats, error) {
	result := make(matrix.Floats, len(s.Set.Groups))
	return result, s.eachGroup(ctx, func(w *scratch, group, _ int) error {
		x, err := s.weightsOf(w, group)
		if err != nil {
			return err
		}
		if err := fill(w, group, x); err != nil {
			return err
		}
		result[group], err = s.env.Pool.Put(kernel.View[byte](x))
		return err
	})
}

// weightsOf returns a copy of a group's weights.
func (s *Schema) weightsOf(w *scratch, group int) ([]float32, error) {
	stored, err := s.weights.Read(group, &w.buffers[0])
	rows := s.Set.Groups[group].Rows
	w.floats = slices.Grow(w.floats[:0], rows)[:rows]
	kernel.Fill(w.floats[copy(w.floats, stored):], 1)
	return w.floats, err
}

// idsOf returns one id a row of a single-valued column.
func (s *Schema) idsOf(w *scratch, r chunkReader, group int) ([]uint32, error) {
	if err := r.Read(group, &w.chunk); err != nil {
		return nil, err
	}
	return w.chunk.Fill(s.Set.Groups[group].Rows), nil
}

func (s *Schema) readWeights(ctx context.Context) error {
	if s.WeightColumn < 0 {
		return nil
	}
	field, cells := s.Set.Fields[s.WeightColumn], s.Set.Values(s.WeightColumn)
	parse := func(cell []byte, value float64) (float64, error) {
		return feature.ParseWeight(cell, value, field.Role == table.Weight)
	}
	err := s.reject(ctx, s.WeightColumn, feature.NewSummary(cells), true, func(cell []byte, value float64) error {
		_, err := parse(cell, value)
		return err
	})
	if err != nil {
		return err
	}
	weightOf := make([]float32, cells.Len())
	for id := range weightOf {
		x, _ := parse(cells.At(id), -1) // a fault leaves 0
		weightOf[id] = float32(x)
		if table.IsTypedNumber(cells.At(id)) {
			weightOf[id] = -1
		}
	}
	// For each group, the heaviest weight and the lightest negated.
	extremes := slices.Repeat([][2]float32{{0, -math.MaxFloat32}}, len(s.Set.Groups)+1)
	s.weights, err = s.perRow(ctx, func(w *scratch, group int, x []float32) error {
		ids, err := s.idsOf(w, s.Set.Reader(s.WeightColumn), group)
		for row, id := range ids {
			weight := weightOf[id]
			if weight < 0 {
				weight = float32(max(0, w.chunk.Values.At(row)))
			}
			x[row] *= weight
			if x[row] > 0 {
				extremes[group] = [2]float32{max(extremes[group][0], x[row]), max(extremes[group][1], -x[row])}
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.checkWeights(ctx, extremes)
}

func (s *Schema) checkWeights(ctx context.Context, extremes [][2]float32) error {
	all := extremes[0]
	for _, e := range extremes {
		all = [2]float32{max(all[0], e[0]), max(all[1], e[1])}
	}
	if err := comm.AllReduceMax(ctx, s.env.Ranks, all[:]); err != nil {
		return err
	}
	s.maxWeight = float64(all[0])
	if s.maxWeight == 0 {
		return fmt.Errorf("every weight in column %s is zero", table.Quote(s.Set.Fields[s.WeightColumn].Name))
	}
	if float64(-all[1]) < 1024*kernel.NewScale(s.maxWeight, s.Rows).Unit() {
		s.env.Warn("the weights range from %g to %g, so the lightest rows round to nothing beside the heaviest",
			-all[1], all[0])
	}
	return nil
}

// summarise weighs the values of loaded columns of a dataset that lines up with the schema's.
func (s *Schema) summarise(ctx context.Context, set *colstore.Dataset, columns []int) ([]*feature.Summary, error) {
	summaries := make([]*feature.Summary, len(columns))
	for i, column := range columns {
		summaries[i] = feature.NewSummary(set.Values(column))
	}
	if s.weights == nil {
		return summaries, nil
	}
	err := s.env.Workers.ForErr(ctx, len(columns), func(worker, i int) error {
		summary, counts := summaries[i], spill.Make[int64](set.Pager, summaries[i].Len())
		summary.Counts, summary.Unit = counts, kernel.NewScale(s.maxWeight, summary.Cells+1).Unit()
		add := func(c *colstore.Chunk, weights []int64) {
			for cell, id := range c.IDs {
				if id > 0 {
					counts[id] += weights[cell]
					counts[0] += min(weights[cell], 1) // carries the number of cells
				}
			}
		}
		return s.eachWeighedChunk(ctx, &s.scratch[worker], set.Reader(columns[i]), summary.Unit, add)
	})
	for _, summary := range summaries {
		if err == nil {
			err = s.env.Ranks.AllReduce(ctx, summary.Counts)
			summary.Cells, summary.Counts[0] = summary.Counts[0], 0
		}
	}
	return summaries, err
}

// eachWeighedChunk reads a column's groups in turn, with each cell's weight in some unit, or nil if
// every row weighs 1.
func (s *Schema) eachWeighedChunk(ctx context.Context, w *scratch, r chunkReader, unit float64,
	body func(c *colstore.Chunk, weights []int64)) error {
	for group := range s.Set.Groups {
		if err := cmp.Or(ctx.Err(), r.Read(group, &w.chunk)); err != nil {
			return err
		}
		if len(w.chunk.IDs) == 0 {
			continue
		}
		weights, err := s.weights.Read(group, &w.buffers[0])
		if err != nil {
			return err
		}
		if weights == nil {
			body(&w.chunk, nil)
			continue
		}
		w.fixed = slices.Grow(w.fixed[:0], len(w.chunk.IDs))[:len(w.chunk.IDs)]
		for cell := range w.fixed {
			w.fixed[cell] = 0
			if weight := float64(weights[w.chunk.Row(cell)]); weight > 0 {
				w.fixed[cell] = max(1, int64(math.RoundToEven(weight/unit)))
			}
		}
		body(&w.chunk, w.fixed)
	}
	return nil
}

func weightAt(weights []int64, cell int) int64 {
	if weights == nil {
		return 1
	}
	return weights[cell]
}

// eachChunk reads a column's groups in turn, with their rows' weights.
func (s *Schema) eachChunk(ctx context.Context, r chunkReader, body func(c *colstore.Chunk, weights []float32)) error {
	var w scratch
	for group := range s.Set.Groups {
		if err := errors.Join(ctx.Err(), r.Read(group, &w.chunk)); err != nil {
			return err
		}
		if len(w.chunk.IDs) == 0 {
			continue
		}
		weights, err := s.weightsOf(&w, group)
		if err != nil {
			return err
		}
		body(&w.chunk, weights)
	}
	return nil
}

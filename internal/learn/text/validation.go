package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/score"
)

// validationRow is a row of the validation data under the pipeline of all views.
type validationRow struct {
	Classes []uint16
	Weight  float64
	Hash    uint64
	IDs     []uint32
	Values  []float32
}

func (t *training) holdValidation(ctx context.Context, set *colstore.Dataset) error {
	rows, err := t.encodeValidation(ctx, set)
	if err != nil {
		return fmt.Errorf("validation data: %w", err)
	}
	if len(rows) == 0 {
		return errors.New("validation data: no row has a weight")
	}
	t.held.to = 1
	for _, r := range rows {
		t.held.add(0, r.Classes, r.Weight)
	}
	for _, v := range t.views {
		w, first := t.newHeldWriter(v, 0), uint32(v.terms[0].First)
		for _, r := range rows {
			for i, id := range r.IDs {
				if id >= first && int(id-first) < v.features() {
					w.rows.Add(id-first, float32(float64(r.Values[i])*v.scale))
				}
			}
			w.endRow()
		}
		if err := w.flush(); err != nil {
			return err
		}
	}
	return nil
}

// sample is the rows with the lowest hashes, which are the same however they come.
type sample struct {
	rows []validationRow
	size int
}

func (s *sample) add(rows ...validationRow) {
	if s.rows = append(s.rows, rows...); len(s.rows) > 2*s.size {
		s.trim()
	}
}

func (s *sample) trim() {
	slices.SortStableFunc(s.rows, func(a, b validationRow) int { return cmp.Compare(a.Hash, b.Hash) })
	s.rows = slices.Delete(s.rows, min(len(s.rows), s.size), len(s.rows))
}

// encodeValidation returns a sample of all ranks' rows that have weight, as eval reads them.
func (t *training) encodeValidation(ctx context.Context, set *colstore.Dataset) ([]validationRow, error) {
	none := &model.Linear{Intercepts: make([]float64, t.loss.Outputs)}
	if t.loss.Outputs == 1 {
		none.Weights = make([]float64, t.pipeline.Features())
	} else {
		none.Sparse = &model.Sparsity{Starts: make([]int, t.pipeline.Features()+1)}
	}
	pass := score.NewPass(t.env, t.newModel(t.pipeline, none), t.job.Input.SkipBadRows)
	density := 1.0
	for _, term := range t.pipeline.Terms {
		density += term.Density
	}
	const entries, fewest = 1 << 22, 500 // which bounds the sample's memory
	mine := sample{size: min(t.maxHeld(), max(fewest, int(entries/density)))}
	batches := make([][]validationRow, len(pass.Scorers))
	err := pass.Labelled(ctx, []table.Source{set.Source(set.Columns())}, func(worker int, r score.LabelledRow) {
		if r.Weight == 0 {
			return
		}
		row := validationRow{Classes: []uint16{uint16(r.Label)}, Weight: r.Weight}
		if t.design.Label.Several {
			row.Classes = slices.Clone(r.Classes)
		}
		for _, e := range pass.Scorers[worker].Entries() {
			row.IDs, row.Values = append(row.IDs, uint32(e.Feature)), append(row.Values, float32(e.Value))
		}
		row.Hash = xxhash.Sum64(kernel.View[byte](row.IDs))
		batches[worker] = append(batches[worker], row)
	}, func(worker int) error {
		mine.add(batches[worker]...)
		batches[worker] = nil
		return nil
	})
	if err != nil {
		return nil, err
	}
	mine.trim()
	all, err := comm.AllGatherValue(ctx, t.env.Ranks, mine.rows)
	mine.rows = slices.Concat(all...)
	mine.trim()
	return mine.rows, err
}

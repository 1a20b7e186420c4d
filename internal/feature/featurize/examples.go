package featurize

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// HasOneText reports whether the column has a text a row.
func (c *Column) HasOneText() bool { return c.Column.Kind == feature.Text && !c.Column.Many }

// WithoutTexts is Build for a learner that makes the terms of texts itself, and needs no matrix.
func WithoutTexts(ctx context.Context, s *Schema, o Options) (*Design, error) {
	o.pipelineOnly, o.withoutTexts = true, true
	return Build(ctx, s, o)
}

// Examples is the rows that have weight, of all ranks.
type Examples struct {
	Labels            []uint32 // ids among the label's values
	Weights, Training []float32
	Trained, Held     []uint8     // a bit for each split
	Texts             [][]uint32  // by column, the ids of its values if it HasOneText
	Others            matrix.Rows // the features of the design's terms
}

// Examples gives every rank all rows, with their weights in training. There may be up to eight splits.
func (d *Design) Examples(ctx context.Context, training matrix.Floats, splits []holdout.Split) (*Examples, error) {
	var columns []int
	for _, t := range d.terms {
		for _, p := range t.Parts {
			columns = append(columns, p.Column)
		}
	}
	slices.Sort(columns)
	// Scoring fixes a pipeline's terms, and this one is still to gain some.
	own := *d
	own.Pipeline = &feature.Pipeline{Columns: d.Pipeline.Columns, Terms: d.Pipeline.Terms}
	src := &keySource{design: &own, terms: d.terms, columns: slices.Compact(columns)}
	src.interrupted, src.rowMemory = ctx.Err, 1<<62
	parts := make([]*Examples, len(d.Set.Groups))
	err := d.env.Workers.ForErr(ctx, len(parts), func(worker, _ int) error {
		keys := src.newScratch()
		if err := src.nextGroup(keys); err != nil {
			return err
		}
		e, live, err := d.examplesOf(&d.scratch[worker], keys.group, training, splits)
		parts[keys.group] = e
		return cmp.Or(err, e.encode(src, keys, live))
	})
	if err != nil {
		return nil, err
	}
	all := []*Examples{d.concatenate(parts)}
	if d.env.Ranks.Size() == 1 {
		return all[0], nil
	}
	all, err = comm.AllGatherValue(ctx, d.env.Ranks, all[0])
	return d.concatenate(all), err
}

// examplesOf returns those of a group without their features, and which of its rows they are.
func (d *Design) examplesOf(w *scratch, group int, training matrix.Floats, splits []holdout.Split) (
	e *Examples, live []int, err error) {
	e = &Examples{Texts: make([][]uint32, len(d.Columns))}
	weights, weightsErr := d.weightsOf(w, group)
	factors, err := training.Read(group, &w.buffers[1])
	if err := cmp.Or(weightsErr, err); err != nil {
		return e, nil, err
	}
	if factors == nil {
		factors = weights
	}
	for row, weight := range weights {
		if weight > 0 {
			live = append(live, row)
		}
	}
	e.Weights, e.Training = Pick(weights, live), Pick(factors, live)
	e.Trained, e.Held = make([]uint8, len(live)), make([]uint8, len(live))
	for bit, split := range splits {
		roles, err := split.Read(group, &w.buffers[3])
		if err != nil {
			return e, nil, err
		}
		for i, row := range live {
			if roles.Trains(row) {
				e.Trained[i] |= 1 << bit
			}
			if roles.Holds(row) {
				e.Held[i] |= 1 << bit
			}
		}
	}
	ids, err := d.idsOf(w, d.Set.Reader(d.LabelColumn), group)
	if err != nil {
		return e, nil, err
	}
	e.Labels = Pick(ids, live)
	for i, c := range d.Columns {
		if !c.HasOneText() {
			continue
		}
		if ids, err = d.idsOf(w, d.Set.Reader(c.Index), group); err != nil {
			return e, nil, err
		}
		e.Texts[i] = Pick(ids, live)
	}
	return e, live, nil
}

// encode sets the features of some rows of the scratch's group.
func (e *Examples) encode(src *keySource, w *keyScratch, rows []int) error {
	for ; len(rows) > 0; w.done++ {
		if err := src.fillRow(w); err != nil {
			return err
		}
		if w.done < rows[0] {
			continue
		}
		entries, err := w.row.Encode()
		if err != nil {
			return src.design.Set.Groups[w.group].Origin().Errorf(w.done, "", "%v", err)
		}
		for _, entry := range entries {
			const largest = 1e18 // whose square is still a float32
			e.Others.Add(uint32(entry.Feature), float32(max(-largest, min(entry.Value, largest))))
		}
		e.Others.End()
		rows = rows[1:]
	}
	return nil
}

func (d *Design) concatenate(parts []*Examples) *Examples {
	all := &Examples{Texts: make([][]uint32, len(d.Columns))}
	for _, e := range parts {
		all.Labels = append(all.Labels, e.Labels...)
		all.Weights, all.Training = append(all.Weights, e.Weights...), append(all.Training, e.Training...)
		all.Trained, all.Held = append(all.Trained, e.Trained...), append(all.Held, e.Held...)
		for i, ids := range e.Texts {
			all.Texts[i] = append(all.Texts[i], ids...)
		}
		for row := range e.Others.Ends {
			all.Others.Append(e.Others.Row(row))
		}
	}
	return all
}

// Pick returns the values at some indexes.
func Pick[T any](values []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = values[index]
	}
	return picked
}

// Pick returns some of the rows, in the order given.
func (e *Examples) Pick(rows []int) *Examples {
	picked := &Examples{
		Labels: Pick(e.Labels, rows), Weights: Pick(e.Weights, rows), Training: Pick(e.Training, rows),
		Trained: Pick(e.Trained, rows), Held: Pick(e.Held, rows), Texts: make([][]uint32, len(e.Texts)),
	}
	for i, ids := range e.Texts {
		if len(ids) > 0 {
			picked.Texts[i] = Pick(ids, rows)
		}
	}
	for _, row := range rows {
		picked.Others.Append(e.Others.Row(row))
	}
	return picked
}

// HasRow reports whether this rank has read the row with some place among the Examples.
func (d *Design) HasRow(place int) bool {
	return int64(place) >= d.firstRows[0] && int64(place) < d.firstRows[len(d.firstRows)-1]
}

// MinRows returns the fewest rows that give a feature.
func (d *Design) MinRows() int {
	if d.needsTwoRows() {
		return 2
	}
	return max(1, int(d.options.MinCount))
}

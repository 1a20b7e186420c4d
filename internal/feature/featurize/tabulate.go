package featurize

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/slice"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/histogram"
)

// This file reads the columns that have one value a row as small integers, for learners that need no matrix.

// Levels is a column whose values are numbered. Level 0 is no value.
type Levels struct {
	Column int // in the pipeline
	// Rows has how many rows with weight each level has, on all ranks.
	Rows []float64
	// Value returns one that has the features of a level with rows, or false if that counts as missing.
	Value func(level int) (feature.Value, bool)
	// Mapped returns a reader that yields to[level] for each cell.
	Mapped func(to []uint32) ChunkReader

	// Edges divides numbers or times into bins of about equal weight.
	Edges []float64
	// Recurring is set for many integers that recur, as ids do. Each then has a level. Codes is set if the label
	// shows too that each is a thing of its own.
	Recurring, Codes bool
}

// ChunkReader reads a column, a group at a time.
type ChunkReader = chunkReader

// Tabulate returns a design without terms, and the levels of its columns: those of the schema that have one
// number, date or category a row. The levels keep apart the bins of an earlier pipeline, which may be nil.
// The schema can still be used for Build.
func Tabulate(ctx context.Context, s *Schema, bins, minCount int, kept *feature.Pipeline) (*Design, []*Levels, error) {
	own := *s
	own.Columns = nil
	d, err := Build(ctx, &own, Options{Kept: kept, MinCount: float64(minCount), pipelineOnly: true})
	if err != nil {
		return nil, nil, err
	}
	for _, c := range s.Columns {
		c.Column, c.reader = new(*c.Column), nil
		d.Columns, d.Pipeline.Columns = append(d.Columns, c), append(d.Pipeline.Columns, c.Column)
	}
	all := make([]*Levels, len(d.Columns))
	var numeric []int
	for i, c := range d.Columns {
		switch kind := c.Column.Kind; {
		case c.Column.Many || c.Summary.Cells == 0:
		case kind == feature.Numeric:
			numeric = append(numeric, i)
		case kind == feature.Categorical:
			all[i] = d.categoryLevels(i)
		case kind == feature.Date:
			if all[i], err = d.hourLevels(ctx, i, bins); err != nil {
				return nil, nil, err
			}
		}
	}
	const batch = 256 // columns whose histograms are in memory at once
	for some := range slices.Chunk(numeric, batch) {
		if err := d.binLevels(ctx, all, some, bins); err != nil {
			return nil, nil, err
		}
	}
	all = slice.Filter(all, func(l *Levels) bool { return l != nil })
	return d, all, d.countLevels(ctx, all)
}

// countLevels counts the rows of each level, where their weights do not tell.
func (d *Design) countLevels(ctx context.Context, all []*Levels) error {
	if d.weights == nil {
		return nil
	}
	counts := make([][]int64, len(all))
	err := d.env.Workers.ForErr(ctx, len(all), func(_, i int) error {
		same := make([]uint32, len(all[i].Rows))
		for level := range same {
			same[level] = uint32(level)
		}
		counts[i] = make([]int64, len(same))
		return d.countWeighted(ctx, all[i].Mapped(same), counts[i])
	})
	for i := 0; i < len(all) && err == nil; i++ {
		err = d.env.Ranks.AllReduce(ctx, counts[i])
		for level, count := range counts[i] {
			all[i].Rows[level] = float64(count)
		}
	}
	return err
}

func (d *Design) newLevels(column int, counts []int64) *Levels {
	l := &Levels{Column: column, Rows: make([]float64, len(counts))}
	for level, count := range counts {
		l.Rows[level] = float64(count) * d.Columns[column].Summary.Unit
	}
	return l
}

func (d *Design) categoryLevels(column int) *Levels {
	c := d.Columns[column]
	l := d.newLevels(column, c.Summary.Counts)
	l.Mapped = func(to []uint32) ChunkReader { return d.Set.Mapped(c.Index, to) }
	l.Value = func(level int) (v feature.Value, present bool) {
		present, _ = c.Column.Parse(c.Summary.At(level), &v) // categories have no faults
		return v, present
	}
	return l
}

// binLevels fills in the levels of some numeric columns.
func (d *Design) binLevels(ctx context.Context, into []*Levels, columns []int, bins int) error {
	all, kept := make([]*columnHistogram, len(columns)), d.keptParts()
	d.env.Workers.For(len(all), func(_, k int) {
		c := d.Columns[columns[k]]
		all[k] = &columnHistogram{numbers: d.numbersOf(c.Index, c.Column, c.Summary), cuts: cutsOf(kept[columns[k]])}
	})
	if err := d.describe(ctx, all); err != nil {
		return err
	}
	if err := d.countRecurring(ctx, all); err != nil {
		return err
	}
	if err := d.classifyIntegers(ctx, columns, all); err != nil {
		return err
	}
	d.env.Workers.For(len(all), func(_, k int) {
		h, c := all[k], d.Columns[columns[k]]
		const fewValues = 32 // which bins tell apart well enough
		guessed := d.spec.Declared(c.Column.Name).Kind == ""
		codes := guessed && h.integers != feature.Quantities
		exact := codes || guessed && h.Whole && h.Discrete() && len(h.Buckets) > fewValues || d.keptValues(columns[k]) > 0
		edges := h.Quantiles(bins)
		cuts := slices.Sorted(slices.Values(slices.Concat(edges, h.cuts)))
		ranges := newNumberLevels(h, cuts, func(b histogram.Bucket) bool { return exact && b.Low == b.High }, d.Set.Rows())
		l := d.newLevels(columns[k], ranges.counts)
		l.Edges, l.Recurring, l.Codes = edges, exact, codes
		l.Value = func(level int) (feature.Value, bool) { return ranges.value(level), true }
		l.Mapped = func(to []uint32) ChunkReader { return ranges.reader(d.Set, c.Index, to, nil) }
		into[columns[k]] = l
	})
	return nil
}

// EachNumbered gives body each group's row numbers, from 1 through all ranks, and 0 for rows without weight.
func (d *Design) EachNumbered(ctx context.Context, body func(group int, numbers []uint64) error) error {
	return d.eachGroup(ctx, func(w *scratch, group, rows int) error {
		weights, err := d.weightsOf(w, group)
		if err != nil {
			return err
		}
		numbers := make([]uint64, rows)
		for row, number := range d.numbered(group, weights) {
			numbers[row] = number
		}
		return body(group, numbers)
	})
}

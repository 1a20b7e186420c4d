package featurize

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/histogram"
)

// planColumns gives each column its parts, and the numeric and date ones their levels.
func (d *Design) planColumns(ctx context.Context) error {
	const batch = 256 // numeric columns whose histograms are in memory at once
	kept := d.keptParts()
	var numeric []int
	var dates []*Column
	for i := range d.Columns {
		switch c := &d.Columns[i]; {
		case c.Column.Kind == feature.Numeric && !c.Column.Many:
			numeric = append(numeric, i)
		case c.Column.Kind == feature.Date && !c.Column.Many:
			dates = append(dates, c)
			fallthrough
		default:
			d.plan(i, feature.Numbers{Histogram: new(histogram.Histogram)}, kept[i])
		}
	}
	for some := range slices.Chunk(numeric, batch) {
		if err := d.planNumbers(ctx, some, kept); err != nil {
			return err
		}
	}
	if err := d.countDates(ctx, dates); err != nil {
		return err
	}
	isHour := func(p feature.Part) bool { return p.Op == feature.Hour }
	for _, c := range dates {
		if !c.levels.hasHours() {
			c.parts = slices.DeleteFunc(c.parts, isHour)
		}
	}
	return nil
}

// keptParts returns, by column, the parts that an earlier pipeline had for it.
func (d *Design) keptParts() [][]feature.Part {
	parts := make([][]feature.Part, len(d.Columns))
	if d.options.Kept == nil {
		return parts
	}
	columns := map[string]int{}
	for i, c := range d.Columns {
		columns[table.Key(c.Column.Name)] = i
	}
	for _, t := range d.options.Kept.Terms {
		part := t.Parts[0]
		old := d.options.Kept.Columns[part.Column]
		i, present := columns[table.Key(old.Name)]
		isWords := part.Op == feature.Category && (old.Kind == feature.Numeric || old.Kind == feature.Date)
		if present && len(t.Parts) == 1 && old.Kind == d.Columns[i].Column.Kind && old.Kind != feature.Date && !isWords {
			part.Column = i
			parts[i] = append(parts[i], part)
		}
	}
	return parts
}

// plan sets a column's parts: none if it is empty.
func (d *Design) plan(column int, h feature.Numbers, kept []feature.Part) {
	c := &d.Columns[column]
	for i := range kept {
		kept[i].ClipTo(h.Histogram)
	}
	c.crossed = feature.PlanCrossed(column, c.Column, h, d.options.Style)
	switch {
	case d.options.withoutTexts && c.HasOneText():
	case kept != nil && c.Column.Words:
		c.parts = slices.Concat(kept, []feature.Part{{Column: column, Op: feature.Category}})
	case kept != nil:
		c.parts = kept
	case c.Summary.Cells > 0:
		c.parts = feature.Plan(column, c.Column, h, d.options.Style)
		if d.options.noSpikes && h.Integers == feature.Quantities && (!h.Whole || !h.Discrete()) {
			c.parts = slices.DeleteFunc(c.parts, func(p feature.Part) bool { return p.Op == feature.Exact })
		}
	}
}

func (d *Design) planNumbers(ctx context.Context, columns []int, kept [][]feature.Part) error {
	all := make([]*columnHistogram, len(columns))
	d.env.Workers.For(len(all), func(_, k int) {
		c := d.Columns[columns[k]]
		all[k] = &columnHistogram{numbers: d.numbersOf(c.Index, c.Column, c.Summary), cuts: cutsOf(kept[columns[k]])}
		if d.options.Style.Bins == feature.BinsLog2 {
			all[k].cuts = cutsOf(append([]feature.Part{{Op: feature.Log2}}, kept[columns[k]]...))
		}
	})
	if err := d.describe(ctx, all); err != nil {
		return err
	}
	if d.options.Style.Bins == feature.BinsQuantile {
		if err := d.countRecurring(ctx, all); err != nil {
			return err
		}
		if err := d.classifyIntegers(ctx, columns, all); err != nil {
			return err
		}
	}
	d.env.Workers.For(len(all), func(_, k int) {
		numbers := feature.Numbers{Histogram: &all[k].Histogram, RowWeight: d.unit / all[k].summary.Unit, Integers: all[k].integers}
		d.plan(columns[k], numbers, kept[columns[k]])
		c := &d.Columns[columns[k]]
		c.levels = d.numberLevels(all[k], c)
	})
	return nil
}

// numberLevels keeps apart what the column's parts do. A line with few numbers gets a level for each.
func (d *Design) numberLevels(counted *columnHistogram, c *Column) *levels {
	has := func(op feature.Op) bool {
		return slices.ContainsFunc(c.parts, func(p feature.Part) bool { return p.Op == op })
	}
	cuts := cutsOf(slices.Concat(c.parts, c.crossed))
	if has(feature.Linear) && len(c.parts) > 1 && len(counted.Buckets) <= maxCodes && counted.Discrete() {
		cuts = nil
		for _, b := range counted.Buckets {
			cuts = append(cuts, b.Low)
		}
	}
	exact := func(histogram.Bucket) bool { return false }
	if has(feature.Exact) {
		exact = d.exactValues(counted, len(c.parts) == 1)
	}
	return newNumberLevels(counted, cuts, exact, d.Set.Rows())
}

// exactValues returns the test for the numbers that get a feature of their own: codes, integers that recur
// and may be codes, and spikes.
func (d *Design) exactValues(c *columnHistogram, alone bool) func(histogram.Bucket) bool {
	frequent := d.frequentWeight(c.summary)
	if c.integers == feature.Codes || alone {
		return func(b histogram.Bucket) bool { return b.Low == b.High }
	}
	if c.integers == feature.Mixed {
		return func(b histogram.Bucket) bool { return b.Weight >= frequent }
	}
	spikes := d.spikes(c)
	return func(b histogram.Bucket) bool { return slices.Contains(spikes, b) }
}

func (d *Design) spikes(c *columnHistogram) []histogram.Bucket {
	return c.Spikes(3 * d.frequentWeight(c.summary))
}

// cutsOf returns the sorted numbers from which some part's key is another.
func cutsOf(parts []feature.Part) (cuts []float64) {
	for _, p := range parts {
		cuts = append(cuts, p.Edges...)
	}
	if slices.ContainsFunc(parts, func(p feature.Part) bool { return p.Op == feature.Log2 }) {
		if cuts == nil {
			return log2Cuts()
		}
		cuts = append(cuts, log2Cuts()...)
	}
	slices.Sort(cuts)
	return cuts
}

var log2Cuts = sync.OnceValue(func() []float64 {
	cuts := []float64{0}
	for exponent := -1022; exponent <= 1023; exponent++ {
		power := math.Ldexp(1, exponent)
		cuts = append(cuts, power, math.Nextafter(-power, 0))
	}
	slices.Sort(cuts)
	return cuts
})

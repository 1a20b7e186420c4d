package survey

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
)

// tally is what some consecutive rows add to a profile.
type tally struct {
	Cells, Runs, Rises, Falls int64
	FirstKey, LastKey         uint64
	First, Last, Low, High    float64 // NaN without numbers
	Fractions                 bool
	Blocks                    [blocks]block
	Values                    []value
}

// tallier is one goroutine's buffers.
type tallier struct {
	Scratch
	sample  valueSample
	labels  []Label
	levels  []int32
	present []float64
}

// tallies returns this rank's tally of each column. Threads share a column where there are too few to go round.
func (t *Table) tallies(ctx context.Context, columns []*Column, scratch []tallier) ([]tally, error) {
	groups := len(t.Set.Groups)
	for _, c := range columns {
		c.kept = make([]spill.Blob, groups)
		if c.index >= 0 && c.set.Values(c.index).Len() > idsPerTask {
			c.parseDictionary(t.Workers)
		}
	}
	cuts := max(1, min(groups, 2*t.Workers.Size()/len(columns)))
	parts := make([]tally, len(columns)*cuts)
	err := t.Workers.ForErr(ctx, len(parts), func(worker, i int) error {
		return t.tally(&scratch[worker], columns[i/cuts], i%cuts*groups/cuts, (i%cuts+1)*groups/cuts, &parts[i])
	})
	whole := make([]tally, len(columns))
	for i := range whole {
		whole[i] = joined(parts[i*cuts:][:cuts])
	}
	return whole, err
}

// tally sets that of a column in a range of groups.
func (t *Table) tally(w *tallier, c *Column, from, to int, into *tally) error {
	nan := math.NaN()
	*into = tally{First: nan, Last: nan, Low: nan, High: nan}
	w.sample.reset()
	for group := from; group < to; group++ {
		if err := cmp.Or(t.load(&w.Scratch, group), c.Read(group, &w.Cells)); err != nil {
			return err
		}
		if err := c.keep(t.Pool, group, &w.Cells); err != nil {
			return err
		}
		labels := w.Labels
		if counted := t.first[group+1] - t.first[group]; int(counted) < len(labels) {
			w.labels = w.dropUncounted(w.labels[:0], counted)
			labels = w.labels
		}
		into.addKeys(w.Keys)
		if c.HasNumbers() {
			w.present = withoutNaN(w.present, w.Numbers)
			into.addNumbers(w.present)
		}
		w.levels = t.levelsOf(w.levels, c, &w.Cells, labels)
		t.addToBlocks(&into.Blocks, c, w, labels, t.first[group])
		w.sample.add(&w.Cells, labels, t.first[group])
	}
	into.Values = w.sample.values()
	return nil
}

// dropUncounted leaves the cells of the rows that count, and appends their labels.
func (w *Scratch) dropUncounted(labels []Label, counted int64) []Label {
	for row, label := range w.Labels {
		if !label.Counts() {
			continue
		}
		w.Keys[len(labels)] = w.Keys[row]
		if len(w.Numbers) > 0 {
			w.Numbers[len(labels)] = w.Numbers[row]
		}
		labels = append(labels, label)
	}
	w.Keys, w.Numbers = w.Keys[:counted], w.Numbers[:min(len(w.Numbers), int(counted))]
	return labels
}

// Missing cells come at random, so the loops over a column's cells do not branch on them.

func (t *tally) addKeys(keys []uint64) {
	for i := 0; i < len(keys) && t.FirstKey == 0; i++ {
		t.FirstKey = keys[i]
	}
	cells, runs, last := t.Cells, t.Runs, t.LastKey
	for _, key := range keys {
		present := int64(kernel.OneIf(key != 0))
		cells += present
		runs += present & int64(kernel.OneIf(key != last))
		last = last&uint64(present-1) | key
	}
	t.Cells, t.Runs, t.LastKey = cells, runs, last
}

func withoutNaN(dst, numbers []float64) []float64 {
	dst = slices.Grow(dst[:0], len(numbers))[:len(numbers)]
	kept := int64(0)
	for _, x := range numbers {
		dst[kept] = x
		kept += int64(kernel.OneIf(!math.IsNaN(x)))
	}
	return dst[:kept]
}

// addNumbers takes no NaN.
func (t *tally) addNumbers(numbers []float64) {
	if len(numbers) == 0 {
		return
	}
	if math.IsNaN(t.Last) {
		t.First, t.Last, t.Low, t.High = numbers[0], numbers[0], numbers[0], numbers[0]
	}
	rises, falls, last := t.Rises, t.Falls, t.Last
	for _, x := range numbers {
		if x < t.Low || x > t.High {
			t.Low, t.High = min(t.Low, x), max(t.High, x)
		}
		rises += int64(kernel.OneIf(x > last))
		falls += int64(kernel.OneIf(x < last))
		last = x
	}
	t.Rises, t.Falls, t.Last = rises, falls, last
	t.Fractions = t.Fractions || slices.ContainsFunc(numbers, func(x float64) bool { return x != math.Trunc(x) })
}

// joined returns the tally of consecutive parts.
func joined(parts []tally) tally {
	total := parts[0]
	for i := 1; i < len(parts); i++ {
		total.append(&parts[i])
	}
	return total
}

// append adds the tally of the rows that follow.
func (t *tally) append(next *tally) {
	t.Cells += next.Cells
	t.Runs += next.Runs - int64(kernel.OneIf(next.Cells > 0 && next.FirstKey == t.LastKey))
	t.FirstKey, t.LastKey = cmp.Or(t.FirstKey, next.FirstKey), cmp.Or(next.LastKey, t.LastKey)
	if !math.IsNaN(next.First) {
		t.addNumbers([]float64{next.First})
		t.Rises, t.Falls, t.Last = t.Rises+next.Rises, t.Falls+next.Falls, next.Last
		t.Low, t.High, t.Fractions = min(t.Low, next.Low), max(t.High, next.High), t.Fractions || next.Fractions
	}
	for i := range t.Blocks {
		t.Blocks[i].append(&next.Blocks[i])
	}
	t.Values = mergeValues(t.Values, next.Values)
}

func (t *tally) profile(c *Column, rows int64) *Profile {
	p := &Profile{
		Column: c, Cells: t.Cells, Runs: t.Runs, Distinct: estimateDistinct(t.Values),
		Low: t.Low, High: t.High, Whole: c.HasNumbers() && !t.Fractions, Rises: t.Rises, Falls: t.Falls,
		Trend: trend(&t.Blocks), Drift: drift(&t.Blocks), Effect: effectOf(t.Values, c.HasNumbers()),
	}
	p.ByPlace, p.Lifetime = explainedBySpans(&t.Blocks), lifetime(t.Values, rows)
	p.Unique = uniqueShare(t.Values, p.Distinct, t.Cells)
	return p
}

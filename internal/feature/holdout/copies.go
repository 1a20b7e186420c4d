package holdout

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// Rows with the same features are copies, or else alike by chance, as the impressions of one ad are. The
// latter will recur in use, so they must be on both sides.

// unitsOfCopies makes a unit of a row and its copies. If there are copies, it also estimates how many rows differ.
func unitsOfCopies(ctx context.Context, t *survey.Table, columns []*survey.Column,
	profiles []*survey.Profile) (_ *units, distinctRows float64, _ error) {
	alone := &units{table: t}
	if len(profiles) == len(columns) && fewCombinations(profiles, t.Rows) {
		return alone, 0, nil
	}
	// A counter would tell apart rows that are copies in all else.
	columns = slices.DeleteFunc(slices.Clone(columns), func(c *survey.Column) bool { return c.Identifies })
	u, err := hashRows(ctx, t, columns)
	if err != nil {
		return nil, 0, err
	}
	if err := u.loosenLarge(ctx); err != nil {
		return nil, 0, err
	}
	sample, err := u.sample(ctx)
	if err != nil {
		return nil, 0, err
	}
	if labelsDiffer(sample) {
		return alone, 0, nil
	}
	distinct := len(slices.CompactFunc(slices.Clone(sample), func(a, b sampledRow) bool { return a.Key == b.Key }))
	u.shared = manyRepeat(len(sample), distinct)
	return u, float64(t.Rows) * float64(distinct) / float64(max(len(sample), 1)), nil
}

// manyRepeat reports whether more than a very few of some rows are like an earlier one.
func manyRepeat(rows, distinct int) bool {
	const veryFew = 200 // one row in so many
	return (rows-distinct)*veryFew > rows
}

// fewCombinations reports whether the columns' values allow so few rows that many must be alike.
func fewCombinations(profiles []*survey.Profile, rows int64) bool {
	const margin, varied = 10, 100
	combinations := 1.0
	for _, p := range profiles {
		if p.Identifies {
			continue
		}
		values := p.Distinct
		if p.Cells < rows {
			values++
		}
		// Texts, lists and measurements have far more values than occur.
		if open := p.Many || p.Kind == feature.Text || p.IsMeasurement(); open && values >= varied {
			return false
		}
		combinations *= values
	}
	return combinations < margin*float64(rows)
}

type sampledRow struct {
	Key   uint64
	Label survey.Label
}

// sample returns all the rows of some units, by key.
func (u *units) sample(ctx context.Context) ([]sampledRow, error) {
	const size = 1 << 16
	t := u.table
	rows, err := survey.Collect(ctx, t, func(w *survey.Scratch, group int) (found []sampledRow, err error) {
		keys, err := u.read(w, group)
		for row, label := range w.Labels {
			if err != nil || !label.Counts() {
				continue
			}
			if place, _ := bits.Mul64(kernel.Scramble(keys[row]), uint64(t.Rows)); place < size {
				found = append(found, sampledRow{keys[row], label})
			}
		}
		return found, err
	})
	slices.SortFunc(rows, func(a, b sampledRow) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), int(a.Label.Level-b.Label.Level), int(a.Label.Class-b.Label.Class))
	})
	return rows, err
}

// labelsDiffer reports whether rows that are alike often differ in label, which copies do not. It looks at
// the smallest sets of such rows: in a file given twice, those are the copies of rows that were unique.
func labelsDiffer(sample []sampledRow) bool {
	var sets [][]sampledRow
	for set := range runs(sample, func(r sampledRow) uint64 { return r.Key }) {
		if len(set) > 1 {
			sets = append(sets, set)
		}
	}
	if len(sets) == 0 {
		return false
	}
	slices.SortStableFunc(sets, func(a, b []sampledRow) int { return len(a) - len(b) })
	const fewSets, timesChance = 30, 10
	size := len(sets[min(fewSets, len(sets)-1)])
	var mixed, chance int
	for i, set := range sets {
		if len(set) > size {
			break
		}
		if slices.ContainsFunc(set, func(r sampledRow) bool { return r.Label != set[0].Label }) {
			mixed++
		}
		if other := sample[kernel.Scramble(uint64(i+1))%uint64(len(sample))]; other.Label != set[0].Label {
			chance++
		}
	}
	return mixed*timesChance > chance
}

package holdout

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// place is where a row stands in an order.
type place struct {
	Time float64 // −∞ if it is missing
	Row  int64
}

func (a place) compare(b place) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Row, b.Row))
}

// places returns the place of each row in a group.
func (o *order) places(t *survey.Table, w *survey.Scratch, group int) ([]place, error) {
	if o.column != nil {
		if err := o.column.Read(group, &w.Cells); err != nil {
			return nil, err
		}
	}
	places := make([]place, len(w.Labels))
	for row, number := range t.Numbered(w, group) {
		places[row].Row = number * int64(o.direction)
		if o.column == nil {
			continue
		}
		places[row].Time = w.Numbers[row]
		if math.IsNaN(w.Numbers[row]) {
			places[row].Time = math.Inf(-1)
		}
	}
	return places, nil
}

// splitLast holds out the latest rows. Part 0 is never held out, and each later part is trained on those before it.
func (p *Plan) splitLast(ctx context.Context, o *order, u *units) ([]Split, error) {
	const windows, tenth = 4, 10
	t := p.table
	w := window{count: 1, folds: p.options.Folds}
	if p.repeats() {
		w = window{windows, tenth}
	}
	cuts, err := w.cutsByClass(ctx, t, o)
	if err != nil {
		return nil, err
	}
	byTime := func(w *survey.Scratch, group int, partOf []uint8) error {
		places, err := o.places(t, w, group)
		for row, at := range places {
			if label := w.Labels[row]; label.Counts() {
				partOf[row] = partAt(cuts[label.Class], at)
			}
		}
		return err
	}
	parts, rows, err := assign(ctx, t, byTime)
	if err == nil && u.shared {
		parts, rows, err = p.joinUnits(ctx, u, parts, t.Rows-rows[0])
	}
	if err != nil {
		return nil, err
	}
	var splits []Split
	for part := 1; part <= w.count; part++ {
		splits = append(splits, Split{parts, 1<<part - 1, 1 << part})
	}
	const minTrained = 10 // one row in so many
	if rows[0]*minTrained < t.Rows && p.Group != "" {
		return nil, usage.Errorf("nearly every value of %s has one of the last rows, so none is left to train on; "+
			"drop --group, or pass --holdout random", table.Quote(p.Group))
	}
	return usable(splits, rows), nil
}

// window is count parts at the end, each with one row in folds.
type window struct{ count, folds int }

// cuts returns where each part after the first starts, given sorted places. Rows of one time stay together
// unless they are most of a part.
func (w window) cuts(sorted []place) []place {
	size := max(1, (len(sorted)+w.folds/2)/w.folds)
	cuts := make([]place, w.count)
	for i := range cuts {
		at := max(1, len(sorted)-(w.count-i)*size)
		if at >= len(sorted) {
			cuts[i] = place{Time: math.Inf(1)}
			continue
		}
		cuts[i] = sorted[at]
		start := place{sorted[at].Time, math.MinInt64}
		if first, _ := slices.BinarySearchFunc(sorted, start, place.compare); first > 0 && at-first <= size/2 {
			cuts[i] = start
		}
	}
	return cuts
}

func partAt(cuts []place, at place) (part uint8) {
	for _, cut := range cuts {
		if at.compare(cut) >= 0 {
			part++
		}
	}
	return part
}

type placedRow struct {
	At      place
	Class   int32
	Sampled bool
}

// cutsByClass gives all classes the same cuts, but for those that would then be all but absent from one side.
func (w window) cutsByClass(ctx context.Context, t *survey.Table, o *order) ([][]place, error) {
	rare := isRare(t)
	rows, err := survey.Collect(ctx, t, func(s *survey.Scratch, group int) (found []placedRow, err error) {
		places, err := o.places(t, s, group)
		for row, number := range t.Numbered(s, group) {
			if class, sampled := s.Labels[row].Class, t.Sampled(number); err == nil && (sampled || rare(class)) {
				found = append(found, placedRow{places[row], class, sampled})
			}
		}
		return found, err
	})
	slices.SortFunc(rows, func(a, b placedRow) int { return a.At.compare(b.At) })
	var sample []place
	byClass := make([][]place, len(t.ClassRows))
	for _, r := range rows {
		byClass[r.Class] = append(byClass[r.Class], r.At)
		if r.Sampled {
			sample = append(sample, r.At)
		}
	}
	common := w.cuts(sample)
	cuts := make([][]place, len(byClass))
	for class, places := range byClass {
		const timesTooFew = 5
		trained, _ := slices.BinarySearchFunc(places, common[0], place.compare)
		held := len(places) - trained
		cuts[class] = common
		if trained*timesTooFew < len(places) || held*timesTooFew*w.folds < len(places)*w.count {
			cuts[class] = w.cuts(places)
		}
	}
	return cuts, err
}

type lateUnit struct {
	Key  uint64
	Part uint8
}

// joinUnits moves every row to the latest part that its unit has a row in. So many rows are past part 0.
func (p *Plan) joinUnits(ctx context.Context, u *units, byTime *parts, late int64) (*parts, []int64, error) {
	const bytesPerRow = 56
	t := p.table
	if err := p.options.Reserve(bytesPerRow*late, "the rows that must stay on one side of the hold-out"); err != nil {
		return nil, nil, err
	}
	read := func(w *survey.Scratch, group int) (keys []uint64, partOf []uint8, err error) {
		keys, keysErr := u.read(w, group)
		partOf, err = byTime.groups[group].Bytes(new([]byte))
		return keys, partOf, cmp.Or(keysErr, err)
	}
	units, err := survey.Collect(ctx, t, func(w *survey.Scratch, group int) (found []lateUnit, err error) {
		keys, partOf, err := read(w, group)
		for row, part := range partOf {
			if err == nil && part > 0 && part != uncounted {
				found = append(found, lateUnit{keys[row], part})
			}
		}
		return found, err
	})
	if err != nil {
		return nil, nil, err
	}
	latest := make(map[uint64]uint8, len(units))
	for _, unit := range units {
		latest[unit.Key] = max(latest[unit.Key], unit.Part)
	}
	return assign(ctx, t, func(w *survey.Scratch, group int, partOf []uint8) error {
		keys, err := u.read(w, group)
		for row := range t.Numbered(w, group) {
			if err == nil {
				partOf[row] = latest[keys[row]]
			}
		}
		return err
	})
}

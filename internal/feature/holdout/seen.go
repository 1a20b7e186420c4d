package holdout

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// A model that training goes on from may have learned from rows that are given again. Its score on those says nothing.

// hashedRow is a row whose hash is under some limit.
type hashedRow struct {
	Hash          uint64
	Number        int64
	Trained, Held bool
}

// hashedRows returns those of all ranks in their order, with their roles in some splits.
func hashedRows(ctx context.Context, t *survey.Table, columns []*survey.Column, limit float64, splits ...Split) (
	[]hashedRow, error) {
	const mostColumns = 16 // tell rows apart as well as all would
	columns = slices.SortedFunc(slices.Values(columns), func(a, b *survey.Column) int {
		return cmp.Compare(saltOf(a), saltOf(b))
	})
	columns = columns[:min(len(columns), mostColumns)]
	return survey.Collect(ctx, t, func(w *survey.Scratch, group int) (found []hashedRow, err error) {
		sums, err := hashGroup(w, group, columns)
		roles := make([]Roles, len(splits))
		for i := 0; i < len(splits) && err == nil; i++ {
			roles[i], err = splits[i].Read(group, new([]byte))
		}
		if err != nil {
			return nil, err
		}
		for row, number := range t.Numbered(w, group) {
			r := hashedRow{Hash: kernel.Scramble(sums[row]), Number: number}
			if fraction(r.Hash) >= limit || sums[row] == 0 {
				continue
			}
			for i := range roles {
				r.Trained, r.Held = r.Trained || roles[i].Trains(row), r.Held || roles[i].Holds(row)
			}
			found = append(found, r)
		}
		return found, nil
	})
}

// overlap is a sample of a table's rows, and which of them a sketch has.
type overlap struct {
	rows   []hashedRow
	seen   map[uint64]bool
	chance float64 // the share of rows that a sketch may have merely because rows are often alike
}

// compare samples a table. With copies, rows that are alike are not so by chance.
func (s Sketch) compare(ctx context.Context, t *survey.Table, columns []*survey.Column, copies bool, splits ...Split) (
	*overlap, error) {
	limit, pairs := s.decode()
	if len(pairs) == 0 {
		return newOverlap(nil, nil, copies), nil
	}
	rows, err := hashedRows(ctx, t, columns, min(limit, 16*sketchRows/float64(t.Rows)), splits...)
	return newOverlap(rows, pairs, copies), err
}

func newOverlap(rows []hashedRow, pairs []rowPair, copies bool) *overlap {
	const few = 0.02
	o := &overlap{rows: rows, seen: paired(distinctHashes(rows), pairs), chance: few}
	counts := map[uint64]int{}
	for _, r := range rows {
		counts[r.Hash]++
	}
	if !copies {
		o.chance += 2 * o.share(func(r hashedRow) bool { return counts[r.Hash] > 1 }, anyRow)
	}
	return o
}

func (o *overlap) heldAreSeen() bool {
	return o.share(o.isSeen, func(r hashedRow) bool { return r.Held }) > o.chance
}

func anyRow(hashedRow) bool { return true }

func (o *overlap) isSeen(r hashedRow) bool { return o.seen[r.Hash] }

// share returns how many of some sampled rows pass a test.
func (o *overlap) share(test, among func(hashedRow) bool) float64 {
	var passed, all float64
	for _, r := range o.rows {
		if among(r) {
			if all++; test(r) {
				passed++
			}
		}
	}
	return passed / max(all, 1)
}

// newSpans returns the bounds of the runs of rows that are new, each from its first number to past its last. A run has
// more sampled rows than a shuffle of the seen and the new would give it.
func (o *overlap) newSpans() (bounds []int64) {
	const unlikely = 0.01
	long, fresh := 1, 1-o.share(o.isSeen, anyRow)
	for expected := float64(len(o.rows)) * fresh; expected > unlikely && long <= len(o.rows); expected *= fresh {
		long++
	}
	for run := range runs(o.rows, o.isSeen) {
		if !o.isSeen(run[0]) && len(run) >= long {
			bounds = append(bounds, run[0].Number, run[len(run)-1].Number+1)
		}
	}
	return bounds
}

// Overlaps reports whether some of a table's rows are the sketch's. The plan for that table may be nil.
func (s Sketch) Overlaps(ctx context.Context, t *survey.Table, columns []*survey.Column, p *Plan) (bool, error) {
	o, err := s.compare(ctx, t, columns, p != nil && p.Copies)
	return err == nil && o.share(o.isSeen, anyRow) > o.chance, err
}

// HoldOutNew holds out no rows that a sketch stands for. If that would leave too few, it sets Seen instead.
func (p *Plan) HoldOutNew(ctx context.Context, columns []*survey.Column, s Sketch) error {
	const fewest = 20 // rows
	const seenPart = uncounted - 1
	if len(p.Splits) == 0 {
		return nil
	}
	o, err := s.compare(ctx, p.table, columns, p.Copies, p.Splits...)
	if err != nil || !o.heldAreSeen() {
		return err
	}
	var splits []Split
	held, before, bounds := uint64(0), p.Splits[0].parts, o.newSpans()
	for _, split := range p.Splits {
		held |= split.held
	}
	parts, rows, err := assign(ctx, p.table, func(w *survey.Scratch, group int, partOf []uint8) error {
		old, err := before.groups[group].Bytes(new([]byte))
		copy(partOf, old)
		for row, number := range p.table.Numbered(w, group) {
			if passed, _ := slices.BinarySearch(bounds, number+1); passed%2 == 0 {
				partOf[row] = seenPart
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	left := int64(0)
	for part, count := range rows {
		left += count * int64(held>>part&1)
	}
	for _, split := range p.Splits {
		splits = append(splits, Split{parts, split.trained | 1<<seenPart, split.held})
	}
	if p.Seen = left < fewest; !p.Seen {
		p.Splits, p.onlyNew = usable(splits, rows), true
		p.Choice.Splits = len(p.Splits)
	}
	return nil
}

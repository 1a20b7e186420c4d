package holdout

import (
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// units gives each row a key. Rows with the same key stay on one side of a split.
type units struct {
	table  *survey.Table
	keys   []spill.Blob    // by group; nil if each row is a unit by itself
	loose  map[uint64]bool // keys whose rows are so many that each goes by itself
	shared bool            // more than a very few units have several rows
}

// read returns the keys of a group's rows.
func (u *units) read(w *survey.Scratch, group int) ([]uint64, error) {
	keys := slices.Grow(w.Keys[:0], len(w.Labels))[:len(w.Labels)]
	w.Keys = keys
	clear(keys)
	if u.keys != nil {
		buffer := kernel.View[byte](keys)
		data, err := u.keys[group].Bytes(&buffer)
		if err != nil {
			return nil, err
		}
		copy(kernel.View[byte](keys), data)
	}
	for row, number := range u.table.Numbered(w, group) {
		if keys[row] == 0 || len(u.loose) > 0 && u.loose[keys[row]] {
			keys[row] = kernel.Scramble(^uint64(number))
		}
	}
	return keys, nil
}

// hashRows makes units of the rows that agree in some columns, whatever their order. A row without values is alone.
func hashRows(ctx context.Context, t *survey.Table, columns []*survey.Column) (*units, error) {
	u := &units{table: t, keys: make([]spill.Blob, len(t.Set.Groups))}
	return u, t.EachGroup(ctx, func(w *survey.Scratch, group int) error {
		sums, err := hashGroup(w, group, columns)
		if err == nil {
			u.keys[group], err = t.Pool.Put(kernel.View[byte](sums))
		}
		return err
	})
}

// hashGroup returns a hash of some columns for each row of the scratch's group, or 0 for a row without values.
func hashGroup(w *survey.Scratch, group int, columns []*survey.Column) ([]uint64, error) {
	sums := make([]uint64, len(w.Labels))
	for _, c := range columns {
		keys, err := c.ReadKeys(group, &w.Cells)
		if err != nil {
			return nil, err
		}
		salt := saltOf(c)
		for row, key := range keys[:len(sums)] {
			sums[row] += key * salt
		}
	}
	return sums, nil
}

func saltOf(c *survey.Column) uint64 { return xxhash.Sum64String(table.Key(c.Name)) | 1 }

// loosenLarge lets the rows of a unit that has a fair share of the table go by themselves.
func (u *units) loosenLarge(ctx context.Context) error {
	const share, minRows = 50, 20
	t := u.table
	sample, err := survey.Collect(ctx, t, func(w *survey.Scratch, group int) (found []uint64, err error) {
		keys, err := u.read(w, group)
		for row, number := range t.Numbered(w, group) {
			if err == nil && t.Sampled(number) {
				found = append(found, keys[row])
			}
		}
		return found, err
	})
	slices.Sort(sample)
	u.loose = map[uint64]bool{}
	for unit := range runs(sample, func(key uint64) uint64 { return key }) {
		if len(unit) > max(minRows, len(sample)/share) {
			u.loose[unit[0]] = true
		}
	}
	return err
}

// unitsOfGroup makes a unit of each of a column's values.
func unitsOfGroup(ctx context.Context, t *survey.Table, column *survey.Column, guessed bool) (*units, error) {
	u, err := hashRows(ctx, t, []*survey.Column{column})
	u.shared = true
	if err != nil || !guessed {
		return u, err
	}
	return u, u.loosenLarge(ctx)
}

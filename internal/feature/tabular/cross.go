package tabular

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// digitBits is the width of each part's code in a combination.
const digitBits = 21

// Cross returns the term whose keys combine those of some terms of one part, and adds it if it is new.
func (t *Table) Cross(ctx context.Context, of []*Term) (*Term, error) {
	var parts []feature.Part
	for _, term := range of {
		parts = append(parts, term.Parts[0])
	}
	if term := t.Find(parts...); term != nil {
		return term, nil
	}
	combinations, rows, err := t.countCombinations(ctx, of)
	if err != nil {
		return nil, err
	}
	term, least := t.newTerm(parts...), t.leastRows(rows)
	if t.LeastRows() > 1 { // a sampled row stands for several, and may still be the only one
		least = max(least, 1.5*t.rowsForEachCounted())
	}
	var kept []uint32
	var key []byte
	codeOf := make(map[uint64]uint32, min(len(combinations), 1<<18))
	old := t.earlier(parts).Keys
	met := make([]bool, old.Len())
	for i, combination := range combinations {
		if rows[i] < least && old.Len() == 0 {
			continue
		}
		key = key[:0]
		for k, part := range of {
			own := part.Keys.At(int(combination>>(digitBits*(len(of)-1-k))&(1<<digitBits-1)) - 1)
			if k < len(of)-1 {
				key = binary.AppendUvarint(key, uint64(len(own)))
			}
			key = append(key, own...)
		}
		if had := old.Find(key); had >= 0 {
			met[had] = true
		} else if rows[i] < least {
			continue
		}
		term.Keys.Append(key)
		kept = append(kept, uint32(i))
		codeOf[combination] = uint32(len(kept))
	}
	for i := 0; i < old.Len() && len(kept) < mostKeys; i++ {
		if !met[i] {
			term.Keys.Append(old.At(i))
			kept, rows = append(kept, uint32(len(rows))), append(rows, 0)
		}
	}
	t.keep(term, kept, rows)
	size := term.Keys.Size() + bytesPerKey*int64(len(kept))
	if err := t.env.Reserve(size, "the combinations of categories", fewerKeys); err != nil {
		return nil, err
	}
	t.Terms = append(t.Terms, term)
	return term, t.eachGroup(ctx, func(w *scratch, group int) error {
		combined, err := t.combine(w, of, group)
		codes := make([]uint32, len(combined))
		for row, combination := range combined {
			codes[row] = codeOf[combination]
		}
		return cmp.Or(err, t.putCodes(w, term, group, codes))
	})
}

// combine returns each row's codes as the digits of one number, or 0 if it lacks one or has no weight.
func (t *Table) combine(w *scratch, of []*Term, group int) ([]uint64, error) {
	keys, err := t.Keys[group].Bytes(&w.buffers[0])
	if err != nil {
		return nil, err
	}
	combined := make([]uint64, t.Set.Groups[group].Rows)
	for k, term := range of {
		codes, err := t.codesOf(w, k, term, group)
		if err != nil {
			return nil, err
		}
		for row, key := range kernel.View[uint32](keys)[:len(combined)] {
			if codes[row] == 0 || key == noKey || k > 0 && combined[row] == 0 {
				combined[row] = 0
			} else {
				combined[row] = combined[row]<<digitBits | uint64(codes[row])
			}
		}
	}
	return combined, nil
}

// countedRows is about the most rows whose combinations are counted.
const countedRows = 1 << 21

func (t *Table) rowsForEachCounted() float64 { return max(1, float64(t.Live)/countedRows) }

// countCombinations returns those of all ranks in rising order, and their rows. Of very many rows it counts a sample,
// which has the frequent ones.
func (t *Table) countCombinations(ctx context.Context, of []*Term) (combinations []uint64, rows []float64, err error) {
	limit := t.keyLimit(countedRows)
	found, err := collect(ctx, t, func(w *scratch, group int) (some []uint64, err error) {
		combined, err := t.combine(w, of, group)
		if err != nil {
			return nil, err
		}
		keys, err := t.Keys[group].Bytes(&w.buffers[0])
		for row, key := range kernel.View[uint32](keys) {
			if key < limit && combined[row] != 0 {
				some = append(some, combined[row])
			}
		}
		return some, err
	})
	slices.Sort(found)
	each := t.rowsForEachCounted()
	for i, combination := range found {
		if i == 0 || combination != found[i-1] {
			combinations, rows = append(combinations, combination), append(rows, 0)
		}
		rows[len(rows)-1] += each
	}
	return combinations, rows, err
}

// keyLimit returns the key below which about so many rows lie.
func (t *Table) keyLimit(rows int) uint32 {
	return uint32(min(float64(rows)/float64(t.Live)*(1<<32), noKey))
}

// collect returns what body finds in the groups of all ranks, in their order.
func collect[T any](ctx context.Context, t *Table, body func(w *scratch, group int) ([]T, error)) ([]T, error) {
	found := make([][]T, len(t.Set.Groups))
	err := t.eachGroup(ctx, func(w *scratch, group int) (err error) {
		found[group], err = body(w, group)
		return err
	})
	if err != nil {
		return nil, err
	}
	all, err := t.env.Ranks.AllGather(ctx, kernel.View[byte](slices.Concat(found...)))
	return kernel.View[T](slices.Concat(all...)), err
}

// Named returns the terms of a cross such as a:b. A date stands for its hour unless it names a part, as in time.day.
func (t *Table) Named(cross string) (terms []*Term, err error) {
	names := strings.Split(cross, ":")
	if len(names) < 2 || len(names) > feature.MaxCrossed {
		return nil, usage.Errorf("the cross %s must have from 2 to %d columns", table.Quote(cross), feature.MaxCrossed)
	}
	for _, name := range names {
		var found *Term
		for _, term := range t.Terms {
			p := term.Parts[0]
			column := table.Key(t.Pipeline.Columns[p.Column].Name)
			own := column == table.Key(name) && (found == nil || p.Op == feature.Exact)
			if len(term.Parts) == 1 && (own || p.Op.OfDate() && column+"."+string(p.Op) == table.Key(name)) {
				found = term
			}
		}
		if found == nil {
			return nil, usage.Errorf("the cross %s names %s, which is no column that trees use", table.Quote(cross),
				table.Quote(name))
		}
		terms = append(terms, found)
	}
	return terms, nil
}

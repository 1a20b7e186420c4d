package featurize

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
)

// NewValues returns, by term, the categories and ids that a pipeline lacks and so many rows of all ranks have, in
// byte order. The columns that it reads must be loaded.
func NewValues(ctx context.Context, env Env, set *colstore.Dataset, p *feature.Pipeline, least int64) (
	[][]string, error) {
	const fewestIDs = 50 // fewer exact numbers are spikes among quantities
	type counts struct{ Rows map[string]int64 }
	mine := make([]counts, len(p.Terms))
	err := env.Workers.ForErr(ctx, len(p.Terms), func(_, i int) (err error) {
		term, part := p.Terms[i], p.Terms[i].Parts[0]
		keys := term.Keys.Len()
		open := part.Op == feature.Category && keys > 0 || part.Op == feature.Exact && keys >= fewestIDs
		if c := p.Columns[part.Column]; open && len(term.Parts) == 1 && c.Shape == nil && set.Column(c.Name) >= 0 {
			mine[i].Rows, err = countUnknown(ctx, set, p, term)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	all, err := comm.AllGatherValue(ctx, env.Ranks, mine)
	if err != nil {
		return nil, err
	}
	found := make([][]string, len(p.Terms))
	for i := range found {
		total := map[string]int64{}
		for _, theirs := range all {
			for key, rows := range theirs[i].Rows {
				total[key] += rows
			}
		}
		maps.DeleteFunc(total, func(_ string, rows int64) bool { return rows < least })
		found[i] = slices.Sorted(maps.Keys(total))
	}
	return found, nil
}

// countUnknown counts this rank's rows for each key that a term of one part lacks.
func countUnknown(ctx context.Context, set *colstore.Dataset, p *feature.Pipeline, term *feature.Term) (
	map[string]int64, error) {
	column := term.Parts[0].Column
	index := set.Column(p.Columns[column].Name)
	values, reader, row := set.Values(index), set.Reader(index), feature.NewRow(p)
	known, rows, inRow := p.Index(term), map[string]int64{}, map[string]bool{}
	count := func(keys []feature.Key) error {
		for _, key := range keys {
			if known.Find(key.Text) < 0 && !inRow[string(key.Text)] {
				inRow[string(key.Text)] = true
				rows[string(key.Text)]++
			}
		}
		return nil
	}
	var chunk colstore.Chunk
	for group := range set.Groups {
		if err := cmp.Or(ctx.Err(), reader.Read(group, &chunk)); err != nil {
			return nil, err
		}
		for cell, id := range chunk.IDs {
			if cell == 0 || chunk.Row(cell) != chunk.Row(cell-1) {
				clear(inRow)
			}
			row.Reset()
			if row.Add(column, values.At(int(id)), chunk.Values.At(cell)) == nil { // training reports bad cells
				_ = row.EachKeys(term, count) // which does not fail
			}
		}
	}
	return rows, nil
}

package featurize

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
)

// keyCounts is keys with their rows. It suits encoding/gob.
type keyCounts struct {
	Keys []string // in byte order, which does not tell that of the rows
	Rows []int64
}

// NewValues returns, by term, the categories, ids, words and combinations that a pipeline lacks and so many rows of all
// ranks have, in byte order. A rank tells the others only of those in leastTold of its own rows. The columns that it
// reads must be loaded.
func NewValues(ctx context.Context, env Env, set *colstore.Dataset, p *feature.Pipeline, least, leastTold int64) (
	[][]string, error) {
	if env.Ranks.Size() == 1 {
		leastTold = least
	}
	mine := make([]keyCounts, len(p.Terms))
	err := env.Workers.ForErr(ctx, len(p.Terms), func(_, i int) (err error) {
		if takesNewKeys(set, p, p.Terms[i]) {
			mine[i], err = countKeys(ctx, set, p, p.Terms[i], p.Index(p.Terms[i]), leastTold)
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
			for j, key := range theirs[i].Keys {
				total[key] += theirs[i].Rows[j]
			}
		}
		for key, rows := range total {
			if rows >= least {
				found[i] = append(found[i], key)
			}
		}
		slices.Sort(found[i])
	}
	return found, nil
}

// takesNewKeys reports whether a dataset has a term's columns, and the term's keys are no fixed set, as bins are.
func takesNewKeys(set *colstore.Dataset, p *feature.Pipeline, term *feature.Term) bool {
	const fewestIDs = 50 // fewer exact numbers are spikes among quantities
	for _, part := range term.Parts {
		if c := p.Columns[part.Column]; c.Shape != nil || part.Scaling != "" || set.Column(c.Name) < 0 {
			return false
		}
	}
	op, keys := term.Parts[0].Op, term.Keys.Len()
	open := len(term.Parts) > 1 || op == feature.Category || op == feature.Words || op == feature.Chars
	return open && keys > 0 || op == feature.Exact && keys >= fewestIDs
}

// countKeys counts this rank's rows for each key of a term that is not known, and leaves out those in too few.
func countKeys(ctx context.Context, set *colstore.Dataset, p *feature.Pipeline, term *feature.Term, known *dict.Index,
	least int64) (counts keyCounts, err error) {
	var unknown dict.Index
	var rows, latest []int64 // by key: how many have it, and the number of the last
	number := int64(0)
	count := func(keys []feature.Key) error { //nolint:unparam // as EachKeys takes it
		for _, key := range keys {
			if known.Find(key.Text) >= 0 {
				continue
			}
			id := unknown.Add(key.Text)
			if int(id) == len(rows) {
				rows, latest = append(rows, 0), append(latest, 0)
			}
			if latest[id] != number {
				rows[id], latest[id] = rows[id]+1, number
			}
		}
		return nil
	}
	err = eachRowOfTerm(ctx, set, p, term, func(row *feature.Row) {
		number++
		_ = row.EachKeys(term, count) // training reports a row with too many
	})
	for id, n := range rows {
		if n >= least {
			counts.Keys = append(counts.Keys, string(unknown.At(id)))
		}
	}
	slices.Sort(counts.Keys)
	for _, key := range counts.Keys {
		counts.Rows = append(counts.Rows, rows[unknown.Find([]byte(key))])
	}
	return counts, err
}

// eachRowOfTerm visits a dataset's rows, with the cells of the columns that a term reads.
func eachRowOfTerm(ctx context.Context, set *colstore.Dataset, p *feature.Pipeline, term *feature.Term,
	visit func(*feature.Row)) error {
	type source struct {
		column, index int // in the pipeline, and in the dataset
		chunk         colstore.Chunk
		cursor        int
	}
	var sources []*source
	for _, part := range term.Parts {
		if !slices.ContainsFunc(sources, func(s *source) bool { return s.column == part.Column }) {
			sources = append(sources, &source{column: part.Column, index: set.Column(p.Columns[part.Column].Name)})
		}
	}
	row := feature.NewRow(p)
	for group := range set.Groups {
		for _, s := range sources {
			if err := cmp.Or(ctx.Err(), set.Reader(s.index).Read(group, &s.chunk)); err != nil {
				return err
			}
			s.cursor = 0
		}
		for at := range set.Groups[group].Rows {
			row.Reset()
			for _, s := range sources {
				for c := &s.chunk; s.cursor < len(c.IDs) && c.Row(s.cursor) == at; s.cursor++ {
					_ = row.Add(s.column, set.Values(s.index).At(int(c.IDs[s.cursor])), c.Values.At(s.cursor)) // training reports bad cells
				}
			}
			visit(row)
		}
	}
	return nil
}

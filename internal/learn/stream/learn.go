package stream

import (
	"cmp"
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/data/table"
)

// learnBatch learns the rows that an encoder holds. Only one call runs at a time.
func (t *training) learnBatch(ctx context.Context, e *encoder) error {
	t.skipped.Merge(e.skipped)
	t.warnOfAbsent(e.batch)
	t.sample(e)
	t.setup.scale(&e.Rows)
	if t.held != nil {
		t.learnHeldOut(e)
	}
	from, err := t.catchUp(e)
	for err == nil && from < e.batch.Rows {
		to := from + int(min(int64(e.batch.Rows-from), t.rowsToCheckpoint()))
		if err = t.learnRows(e, from, to); err == nil && t.rowsToCheckpoint() == 0 {
			err = t.checkpoint(ctx)
		}
		from = to
	}
	return err
}

func (t *training) learnRows(e *encoder, from, to int) error {
	t.admitTerms(e, from, to)
	t.scores = t.scores[:0]
	t.learner.Share = t.shares(e)
	for row := from; row < to; row++ {
		if e.Weights[row] == 0 {
			t.scores = append(t.scores, 0)
			continue
		}
		if t.isFull(int(e.Starts[row+1] - e.Starts[row])) {
			if err := t.evict(int(e.Starts[row+1] - e.Starts[row])); err != nil {
				return err
			}
		}
		t.scores = append(t.scores, t.learner.Learn(&e.Rows, row))
		if err := t.logEntries(e); err != nil {
			return err
		}
		t.setup.Rows++
		t.sampleImportance(e, row)
	}
	t.Rows += int64(to - from)
	t.Cells += int64(e.Starts[to] - e.Starts[from])
	t.digest(e, from, to)
	t.measure(&e.Rows, from)
	t.sampleRows(e, from, to, t.scores)
	return nil
}

// shares returns online.Learner.Share for an encoder's rows.
func (t *training) shares(e *encoder) func(entry uint32) float32 {
	return func(entry uint32) float32 {
		return cmp.Or(e.termOf(entry).Share, t.setup.Share)
	}
}

// admitTerms counts the keys of some rows, and gives the terms that are new a place in the order of their first rows.
func (t *training) admitTerms(e *encoder, from, to int) {
	var late []*keyRun
	firstRow := func(r *keyRun) uint32 {
		first, _ := r.between(from, to)
		return r.rows[first]
	}
	for _, r := range e.runs {
		first, end := r.between(from, to)
		r.term.tally.Keys += int64(end - first)
		if end > first && r.term.number < 0 {
			late = append(late, r)
		}
	}
	slices.SortStableFunc(late, func(a, b *keyRun) int { return cmp.Compare(firstRow(a), firstRow(b)) })
	for _, r := range late {
		if r.term.number >= 0 {
			continue
		}
		t.plan.admit(r.term.pipeline)
		if c := r.term.pipeline.Columns[0]; c.Words {
			t.env.Notef("column %s is new, so its numbers are binned by powers of two and its other cells are categories "+
				"(--categorical, --text, --date)", table.Quote(c.Name))
		}
	}
}

// logEntries takes note of the last row's entries whose features had no name.
func (t *training) logEntries(e *encoder) error {
	l := t.learner
	for _, entry := range l.Unnamed {
		e.termOf(entry).Unnamed++
	}
	for _, entry := range l.Named {
		r, place := e.origin(entry)
		if err := t.names.add(r.term.number, e.batch.Cell(r.keys[place])); err != nil {
			return err
		}
	}
	l.Unnamed, l.Named = l.Unnamed[:0], l.Named[:0]
	return nil
}

// warnOfAbsent tells of a table that lacks a column of the first rows or of --init.
func (t *training) warnOfAbsent(b *table.Batch) {
	if b.Naming == table.ByKey || b.Rows == 0 || b.Origin.Path == t.path {
		return
	}
	t.path = b.Origin.Path
	has := map[string]bool{}
	for _, c := range b.Columns {
		has[table.Key(c.Name)] = true
	}
	for _, c := range t.plan.pipelines[0].Columns {
		if !has[table.Key(c.Name)] {
			t.env.Warnf("%s has no column %s, which earlier rows had", b.Origin.Path, table.Quote(c.Name))
		}
	}
}

// The table of features may take tableShare of the memory, and half as much again while it grows. It is freed before
// the names are read back, so that these may take modelShare.
const tableShare, modelShare, programMemory = 0.48, 0.7, 48 << 20

func (t *training) tableMemory() int64 {
	all := int64(tableShare * float64(max(t.env.Memory-programMemory, 8<<20)))
	if t.held != nil { // whose learner has a table too
		return all / 2
	}
	return all
}

// isFull reports whether memory lacks room for a row of so many entries, and evicting could help.
func (t *training) isFull(entries int) bool {
	names := float64(t.names.modelSize()) / modelShare * tableShare
	return (t.learner.IsFull(entries) || names > float64(t.tableMemory())) && t.learner.Features() > 0
}

// evict drops the least useful features, and their names, until there is room for a row.
func (t *training) evict(entries int) error {
	for t.isFull(entries) {
		t.Evicted += int64(t.learner.Evict())
		kept := newNameLog(t.env.Memory)
		err := t.names.each(func(term int, key []byte) error {
			if _, _, isNamed := t.learner.Feature(t.plan.terms[term].Print(key)); isNamed {
				return kept.add(term, key)
			}
			return nil
		})
		t.names.close()
		if t.names = kept; err != nil {
			return err
		}
	}
	return nil
}

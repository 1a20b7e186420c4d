package tfidf

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/token"
)

// counter is the state of Count.
type counter struct {
	*Corpus
	tokenizer   token.Tokenizer
	fields, all dict.Index
	tallies     []tally // by key of all

	// Units wait here to be looked up together, so that their cache misses overlap.
	text        []byte
	cells, runs []table.Span
	rows        []uint32 // by cell, counted from 1

	chunk []uint32 // as Corpus.chunks has it
}

type tally struct{ rows, lastRow, occurrences uint32 }

// batch is how many units or runs are looked up together.
const batch = 4096

// Count finds the keys of a part in the texts.
func Count(ctx context.Context, part feature.Part, texts Texts, o Options) (*Corpus, error) {
	c := &counter{Corpus: &Corpus{part: part, firsts: texts.Firsts, ends: []uint32{0}}}
	check := func() error { return cmp.Or(ctx.Err(), o.Require(c.memory())) }
	for chunk, end := range texts.Firsts[1:] {
		if err := c.countChunk(texts, texts.Firsts[chunk], end, check); err != nil {
			return nil, err
		}
		blob, err := o.Pool.Put(kernel.View[byte](c.chunk))
		if err != nil {
			return nil, err
		}
		c.chunks = append(c.chunks, blob)
	}
	c.choose(o.MinRows)
	return c.Corpus, nil
}

// memory returns the bytes held, with those that the tables' next growth or choose will take.
func (c *counter) memory() int64 {
	const perKey = 12 + 8
	lists := cap(c.chunk) + cap(c.ends) + cap(c.keysOf)
	return (c.fields.Size()+c.all.Size())*3/2 + int64(perKey*cap(c.tallies)+4*lists+cap(c.text))
}

func (c *counter) countChunk(texts Texts, first, end int, check func() error) error {
	c.chunk = append(c.chunk[:0], make([]uint32, end-first)...)
	for row := first; row < end; row++ {
		for unit := range c.units(texts.At(row)) {
			start := uint32(len(c.text))
			c.text = append(c.text, unit...)
			c.cells = append(c.cells, table.Span{Start: start, End: uint32(len(c.text))})
			c.rows = append(c.rows, uint32(row+1))
			if c.chunk[row-first]++; len(c.cells) < batch {
				continue
			}
			if err := c.lookUp(check); err != nil {
				return err
			}
		}
	}
	return c.lookUp(check)
}

func (c *counter) units(text []byte) iter.Seq[[]byte] {
	if c.part.Op == feature.Words {
		return c.part.TextKeys(&c.tokenizer, text)
	}
	return c.tokenizer.Fields(text)
}

// appendIDs appends those that an index gives some cells of the waiting text.
func (c *counter) appendIDs(ids []uint32, index *dict.Index, cells []table.Span) []uint32 {
	ids = kernel.Grow(ids, len(cells))[:len(ids)+len(cells)]
	index.Count(ids[len(ids)-len(cells):], c.text, cells)
	c.tallies = kernel.Grow(c.tallies, c.all.Len()-len(c.tallies))[:c.all.Len()]
	return ids
}

// lookUp moves the waiting units to the chunk, and counts their keys.
func (c *counter) lookUp(check func() error) error {
	c.text = slices.Grow(c.text, table.Padding)
	start := len(c.chunk)
	if c.part.Op == feature.Words {
		c.chunk = c.appendIDs(c.chunk, &c.all, c.cells)
	} else {
		c.chunk = c.appendIDs(c.chunk, &c.fields, c.cells)
		if err := c.expand(c.chunk[start:], check); err != nil {
			return err
		}
	}
	for i, row := range c.rows {
		keys := c.chunk[start+i:][:1]
		if unit := keys[0]; c.part.Op == feature.Chars {
			keys = c.keysOf[c.ends[unit]:c.ends[unit+1]]
		}
		for _, key := range keys {
			t := &c.tallies[key]
			t.rows += (t.lastRow - row) >> 31
			t.lastRow = row
			t.occurrences++
		}
	}
	c.text, c.cells, c.rows = c.text[:0], c.cells[:0], c.rows[:0]
	return check()
}

// expand finds the runs of the waiting fields that are new.
func (c *counter) expand(fields []uint32, check func() error) error {
	for i, id := range fields {
		if int(id) < len(c.ends)-1 {
			continue
		}
		field := c.text[c.cells[i].Start:c.cells[i].End]
		for run := range token.Runs(field, c.part.Chars.Shortest, c.part.Chars.Longest) {
			start := uint32(cap(c.text) - cap(run))
			if c.runs = append(c.runs, table.Span{Start: start, End: start + uint32(len(run))}); len(c.runs) < batch {
				continue
			}
			c.keysOf, c.runs = c.appendIDs(c.keysOf, &c.all, c.runs), c.runs[:0]
			if err := check(); err != nil {
				return err
			}
		}
		c.ends = append(c.ends, uint32(len(c.keysOf)+len(c.runs)))
	}
	c.keysOf, c.runs = c.appendIDs(c.keysOf, &c.all, c.runs), c.runs[:0]
	return nil
}

// choose numbers the keys that enough rows have, and leaves only those in the units.
func (c *counter) choose(minRows int) {
	kept, places := &dict.Counted{Counts: []int64{0}}, make([]uint32, len(c.tallies))
	kept.Append(nil)
	var all, covered float64
	for id, t := range c.tallies {
		all += float64(t.occurrences)
		if int(t.rows) > minRows {
			covered += float64(t.occurrences)
		}
		if int(t.rows) >= minRows {
			places[id] = uint32(kept.Len())
			kept.Append(c.all.At(id))
			kept.Counts = append(kept.Counts, int64(t.rows))
		}
	}
	rows := c.firsts[len(c.firsts)-1]
	c.Coverage, c.Density = covered/max(all, 1), all/float64(rows)
	// The order of first sight would spell out what one row says.
	sorted, renumber := dict.Merge([]*dict.Counted{kept})
	for id, count := range sorted.Counts[1:] {
		c.Keys.Append(sorted.At(id + 1))
		c.IDF = append(c.IDF, feature.IDF(int(count), rows))
		if count > int64(minRows) {
			c.Marginal++
		}
	}
	units := len(c.ends) - 1
	if c.part.Op == feature.Words {
		units = len(places)
	}
	ends, keysOf := make([]uint32, 1, 1+units), slices.Grow(c.keysOf[:0], c.Keys.Len())
	keep := func(ids ...uint32) {
		for _, id := range ids {
			if places[id] > 0 {
				keysOf = append(keysOf, renumber[0][places[id]]-1)
			}
		}
		ends = append(ends, uint32(len(keysOf)))
	}
	for unit := range c.ends[1:] {
		keep(c.keysOf[c.ends[unit]:c.ends[unit+1]]...)
	}
	for id := 0; c.part.Op == feature.Words && id < len(places); id++ {
		keep(uint32(id))
	}
	c.ends, c.keysOf = ends, keysOf
}

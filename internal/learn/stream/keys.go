package stream

import (
	"encoding/binary"
	"slices"

	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// run starts a term's keys in the batch.
func (e *encoder) run(t *term) *keyRun {
	r := e.runOf[t]
	if r == nil {
		r = &keyRun{term: t}
		e.runOf[t] = r
	}
	r.keys, r.rows, r.values = r.keys[:0], r.rows[:0], r.values[:0]
	e.runs = append(e.runs, r)
	return r
}

func (r *keyRun) add(key table.Span, row int, value float64) {
	r.values.Add(len(r.keys), value)
	r.keys = append(r.keys, key)
	r.rows = append(r.rows, uint32(row))
}

// keep leaves the keys that pass a test.
func (r *keyRun) keep(test func(i int) bool) {
	if r.lent {
		r.keys, r.rows, r.values, r.lent = slices.Clone(r.keys), slices.Clone(r.rows), slices.Clone(r.values), false
	}
	kept := 0
	for i := range r.keys {
		if !test(i) {
			continue
		}
		r.keys[kept], r.rows[kept] = r.keys[i], r.rows[i]
		if len(r.values) > 0 {
			r.values[kept] = r.values[i]
		}
		kept++
	}
	r.keys, r.rows, r.values = r.keys[:kept], r.rows[:kept], r.values[:min(kept, len(r.values))]
}

// between returns the range of the keys of some rows.
func (r *keyRun) between(fromRow, toRow int) (from, to int) {
	from, _ = slices.BinarySearch(r.rows, uint32(fromRow))
	to, _ = slices.BinarySearch(r.rows, uint32(toRow))
	return from, to
}

func (r *keyRun) print(dst []online.Print, b *table.Batch) {
	r.term.Cells(kernel.View[uint64](dst), b.Text, kernel.View[[2]uint32](r.keys))
}

// addColumn makes the keys of a column's terms that are not row-wise.
func (e *encoder) addColumn(c bound) {
	var runs []*keyRun
	for _, t := range c.terms {
		if !t.rowWise {
			runs = append(runs, e.run(t))
		}
	}
	if len(runs) == 0 {
		return
	}
	cells, rows := c.cells, e.rowsOf(c.cells)
	switch r := runs[0]; c.Kind {
	case feature.Sparse:
		r.keys, r.rows, r.values, r.lent = cells.Cells, rows, cells.Values, true // a sparse run never appends
		if !e.isASCII() {
			r.keys = slices.Clone(r.keys)
			feature.SparseKeys(e.batch, r.keys)
		}
	case feature.Categorical:
		e.batch.Pad()
		r.keys = append(r.keys, cells.Cells...)
		c.pipeline.CategoryKeys(c.index, e.batch, r.keys, cells.Values)
		r.dropEmpty(rows)
	default:
		e.addParsed(c, rows, runs)
	}
}

// rowsOf returns the row of each of a column's cells.
func (e *encoder) rowsOf(c *table.Column) []uint32 {
	if !c.Dense() {
		return c.Rows
	}
	for len(e.everyRow) < len(c.Cells) {
		e.everyRow = append(e.everyRow, uint32(len(e.everyRow)))
	}
	return e.everyRow[:len(c.Cells)]
}

// dropEmpty leaves the keys that are not empty, given the rows of all.
func (r *keyRun) dropEmpty(rows []uint32) {
	kept, keys, ownRows := 0, r.keys[:len(rows)], slices.Grow(r.rows, len(rows))[:len(rows)]
	for i, key := range keys {
		keys[kept], ownRows[kept] = key, rows[i]
		kept += int((key.Start - key.End) >> 31)
	}
	r.keys, r.rows = keys[:kept], ownRows[:kept]
}

// keyMemo has the keys of the short cells that a column of a batch has had, since numbers and dates recur.
type keyMemo struct {
	cells [256]struct {
		word uint64
		at   int // in keys
	}
	keys   []parsedKey // for each term in turn
	buffer [binary.MaxVarintLen64]byte
}

type parsedKey struct {
	key   table.Span // empty for none
	value float64
}

// addParsed makes the keys of numbers or dates.
func (e *encoder) addParsed(c bound, rows []uint32, runs []*keyRun) {
	memo := &e.memo
	clear(memo.cells[:])
	memo.keys = memo.keys[:0]
	for i, span := range c.cells.Cells {
		cell, row := e.batch.Cell(span), int(rows[i])
		if len(cell) == 0 {
			continue
		}
		word := dict.AsWord(cell)
		known := &memo.cells[word*0x9e3779b97f4a7c15>>56]
		at := known.at
		if word == 0 || known.word != word {
			if at = len(memo.keys); !e.parse(c, runs, i, row) {
				continue
			}
			if !table.IsTyped(cell) {
				known.word, known.at = word, at
			}
		}
		for j, k := range memo.keys[at:][:len(runs)] {
			if k.key.Start < k.key.End {
				runs[j].add(k.key, row, k.value)
			}
		}
	}
}

// parse adds a cell's keys to the memo, unless it is missing or bad.
func (e *encoder) parse(c bound, runs []*keyRun, i, row int) bool {
	v := feature.Value{Number: c.cells.Values.At(i)}
	present, err := c.Parse(e.batch.Cell(c.cells.Cells[i]), &v)
	if err != nil {
		e.reject(row, c.cells.Name, err)
	}
	for j := 0; present && j < len(runs); j++ {
		key, value := runs[j].term.Parts[0].Key(c.Column, &v, e.memo.buffer[:0])
		e.memo.keys = append(e.memo.keys, parsedKey{e.batch.AddText(key), value})
	}
	return present
}

// addRowWise makes the keys of texts, vectors and crosses, with the code that scoring uses.
func (e *encoder) addRowWise(columns []bound) error {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c bound) bool { return !c.inRow })
	for len(columns) > 0 {
		pipeline := columns[0].pipeline
		own := slices.DeleteFunc(slices.Clone(columns), func(c bound) bool { return c.pipeline != pipeline })
		columns = slices.DeleteFunc(columns, func(c bound) bool { return c.pipeline == pipeline })
		if err := e.addRows(own); err != nil {
			return err
		}
	}
	return nil
}

// addRows is addRowWise for columns of one pipeline.
func (e *encoder) addRows(columns []bound) error {
	const maxText = 1 << 30
	b, pipeline := e.batch, columns[0].pipeline
	if e.rowOf[pipeline] == nil {
		e.rowOf[pipeline] = feature.NewRow(pipeline)
		e.rowOf[pipeline].Interrupted = e.interrupted
	}
	var runs []*keyRun
	for _, c := range columns {
		for _, t := range c.terms {
			if t.rowWise {
				runs = append(runs, e.run(t))
			}
		}
	}
	cells, cursors := e.rowOf[pipeline], make([]int, len(columns))
	for row := range b.Rows {
		cells.Reset()
		for i, c := range columns {
			for from, to := c.cells.CellsOf(row, &cursors[i]); from < to; from++ {
				if err := cells.Add(c.index, b.Cell(c.cells.Cells[from]), c.cells.Values.At(from)); err != nil {
					e.reject(row, c.cells.Name, err)
				}
			}
		}
		for _, r := range runs {
			err := cells.EachKeys(r.term.Term, func(keys []feature.Key) error {
				for _, k := range keys {
					r.add(b.AddText(k.Text), row, k.Value)
				}
				return nil
			})
			if err != nil {
				e.reject(row, "", err)
			}
			if len(b.Text) > maxText {
				return b.Origin.Errorf(row, "", "the rows up to here make over 1 GiB of features for %s", pipeline.Title(r.term.Term))
			}
		}
	}
	return e.interrupted()
}

package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// encoder turns batches into rows of prints, on one goroutine. It keeps the keys until the rows are learned.
type encoder struct {
	online.Rows
	batch   *table.Batch
	runs    []*keyRun // in the order of their terms' seeds, which is that of a row's entries
	origins []uint32  // by entry, its place among all runs' keys; empty if there is one run
	skipped table.Skipped
	hashes  []uint64 // by row, of its features
	units   []uint64 // by row, the key of its unit; empty without a hold-out

	t           *training
	interrupted func() error
	known       map[string]*column // by name as written; nil for no feature
	runOf       map[*term]*keyRun
	rowOf       map[*feature.Pipeline]*feature.Row
	faults      []*table.RowError // by row
	isASCII     func() bool
	memo        keyMemo
	prints      []online.Print
	values      []float32
	next        []uint32
	everyRow    []uint32 // 0, 1, 2, …
}

// keyRun is one term's keys in a batch, which lie in its text.
type keyRun struct {
	term   *term
	keys   []table.Span
	rows   []uint32 // of each key, never decreasing
	values kernel.Values[float64]
	first  uint32 // the number of keys in the runs before
	lent   bool   // the three are the batch's own, and must stay as they are
}

func (t *training) newEncoder(ctx context.Context) *encoder {
	return &encoder{
		t: t, interrupted: ctx.Err,
		known: map[string]*column{}, runOf: map[*term]*keyRun{}, rowOf: map[*feature.Pipeline]*feature.Row{},
	}
}

// bound is a batch's column with the feature column that it is.
type bound struct {
	*column
	cells *table.Column
}

func (e *encoder) encode(b *table.Batch) error {
	e.batch, e.runs, e.skipped = b, e.runs[:0], b.Skipped
	e.faults = append(e.faults[:0], make([]*table.RowError, b.Rows)...)
	e.isASCII = sync.OnceValue(func() bool { return kernel.IsASCII(b.Text) })
	label, weight, columns, err := e.bind()
	if err != nil {
		return err
	}
	e.readLabels(label, weight)
	if err := e.addRowWise(columns); err != nil {
		return err
	}
	for _, c := range columns {
		e.addColumn(c)
	}
	for _, r := range e.runs {
		e.checkValues(r)
	}
	if err := e.dropFaults(); err != nil {
		return err
	}
	e.arrange()
	e.hashRows()
	if e.t.held != nil {
		e.keyUnits(e.t.held.keys)
	}
	return nil
}

// bind finds the batch's label, its weight or nil, and its feature columns.
func (e *encoder) bind() (label, weight *table.Column, columns []bound, err error) {
	b, base := e.batch, e.t.base
	label, weight = findColumn(b, base.Label.Name, table.Label), findColumn(b, base.Layout.Weight, table.Weight)
	if b.Rows > 0 && b.Naming != table.ByKey && (label == nil || weight == nil && base.Layout.Weight != "") {
		name := map[bool]string{true: base.Label.Name, false: base.Layout.Weight}[label == nil]
		return nil, nil, nil, fmt.Errorf("%s has no column %s", b.Origin.Path, table.Quote(name))
	}
	for i := range b.Columns {
		cells := &b.Columns[i]
		if cells == label || cells == weight {
			continue
		}
		c, known := e.known[cells.Name]
		if !known {
			if c, err = e.t.plan.column(cells.Field); err != nil {
				return nil, nil, nil, err
			}
			e.known[cells.Name] = c
		}
		if c == nil || len(cells.Cells) == 0 {
			continue
		}
		if (c.Kind == feature.Sparse) != (cells.Form == table.Sparse) || !c.Many && cells.Form.Many() {
			return nil, nil, nil, fmt.Errorf("%s: column %s has another form than in the rows before, where it was %s",
				b.Origin.Path, table.Quote(cells.Name), c.Kind)
		}
		columns = append(columns, bound{c, cells})
	}
	return label, weight, columns, nil
}

func findColumn(b *table.Batch, name string, role table.Role) *table.Column {
	i := slices.IndexFunc(b.Columns, func(c table.Column) bool { return c.Name == name })
	if key := table.Key(name); i < 0 && name != "" {
		i = slices.IndexFunc(b.Columns, func(c table.Column) bool { return table.Key(c.Name) == key })
	}
	if i < 0 {
		i = slices.IndexFunc(b.Columns, func(c table.Column) bool { return c.Role == role })
	}
	if i < 0 {
		return nil
	}
	return &b.Columns[i]
}

// reject makes a row a bad one.
func (e *encoder) reject(row int, column string, fault error) {
	if e.faults[row] == nil {
		e.faults[row] = e.batch.Origin.Errorf(row, column, "%v", fault)
	}
}

// cellOf returns a row's only cell in a column that may be nil.
func (e *encoder) cellOf(c *table.Column, row int, cursor *int) (cell []byte, value float64) {
	if c == nil {
		return nil, 0
	}
	from, to := c.CellsOf(row, cursor)
	if to-from > 1 {
		e.reject(row, c.Name, errors.New("there are several values"))
	}
	if from == to {
		return nil, 0
	}
	return e.batch.Cell(c.Cells[from]), c.Values.At(from)
}

func (e *encoder) readLabels(label, weight *table.Column) {
	base, classWeights := e.t.base, e.t.plan.classWeights
	e.Labels, e.Weights = e.Labels[:0], e.Weights[:0]
	var recent [16]struct {
		word uint64
		y    float64
	}
	for row, labelAt, weightAt := 0, 0, 0; row < e.batch.Rows; row++ {
		cell, value := e.cellOf(label, row, &labelAt)
		word := dict.AsWord(cell)
		r := &recent[kernel.Scramble(word)%uint64(len(recent))]
		if word == 0 || r.word != word || table.IsTyped(cell) {
			y, err := base.Label.ParseValue(cell, value)
			r.word, r.y = word, y
			if err := cmp.Or(err, base.Loss.Kind.Admits(y)); err != nil {
				e.reject(row, base.Label.Name, err)
				r.word, r.y = 0, 0
			}
		}
		w := 1.0
		if weight != nil || base.Layout.Weight != "" {
			var err error
			cell, value := e.cellOf(weight, row, &weightAt)
			if w, err = feature.ParseWeight(cell, value, base.Layout.Weight == ""); err != nil {
				e.reject(row, cmp.Or(base.Layout.Weight, "weight"), err)
			}
		}
		if len(classWeights) > 0 {
			w *= classWeights[int(r.y)]
		}
		e.Labels, e.Weights = append(e.Labels, r.y), append(e.Weights, w)
	}
}

// checkValues rejects the rows with a value that is too large, and empties the keys of those that are as good as 0.
func (e *encoder) checkValues(r *keyRun) {
	some := false
	for i, x := range r.values {
		if x = math.Abs(x); x < online.MinValue {
			r.keys[i], some = table.Span{}, true
		} else if !(x <= online.MaxValue) {
			e.reject(int(r.rows[i]), r.term.pipeline.Title(r.term.Term),
				fmt.Errorf("the value %g is beyond the ±%g that --solver online takes", r.values[i], online.MaxValue))
		}
	}
	if some {
		r.keep(func(i int) bool { return r.keys[i].Start < r.keys[i].End })
	}
}

// dropFaults returns the first bad row's fault, or leaves such rows without weight and all those without keys.
func (e *encoder) dropFaults() error {
	for row, fault := range e.faults {
		if fault == nil {
			continue
		}
		if !e.t.job.Input.SkipBadRows {
			return fault
		}
		if first := e.skipped.First; first == nil || fault.Line < first.Line {
			e.skipped.First = fault
		}
		e.skipped.Rows++
		e.Weights[row] = 0
	}
	if slices.Contains(e.Weights, 0) {
		for _, r := range e.runs {
			r.keep(func(i int) bool { return e.Weights[r.rows[i]] > 0 })
		}
	}
	return nil
}

// arrange lays the runs' keys out by row.
func (e *encoder) arrange() {
	slices.SortFunc(e.runs, func(a, b *keyRun) int { return cmp.Compare(a.term.Seed, b.term.Seed) })
	e.batch.Pad()
	e.Starts = append(e.Starts[:0], make([]uint32, e.batch.Rows+1)...)
	total, valued := 0, false
	for _, r := range e.runs {
		r.first = uint32(total)
		total, valued = total+len(r.keys), valued || len(r.values) > 0
	}
	e.Prints, e.Values, e.origins = slices.Grow(e.Prints[:0], total)[:total], e.Values[:0], e.origins[:0]
	if len(e.runs) == 1 {
		kernel.RowEnds(e.Starts[1:], e.runs[0].rows)
		e.runs[0].print(e.Prints, e.batch)
		for _, x := range e.runs[0].values {
			e.Values = append(e.Values, float32(x))
		}
		return
	}
	for _, r := range e.runs {
		for _, row := range r.rows {
			e.Starts[row+1]++
		}
	}
	for row := range e.batch.Rows {
		e.Starts[row+1] += e.Starts[row]
	}
	e.origins, e.next = slices.Grow(e.origins, total)[:total], append(e.next[:0], e.Starts...)
	for _, r := range e.runs {
		e.scatter(r)
	}
	if valued {
		e.gatherValues()
	}
}

func (e *encoder) gatherValues() {
	e.values = e.values[:0]
	for _, r := range e.runs {
		for i := range r.keys {
			e.values = append(e.values, float32(r.values.At(i)))
		}
	}
	for _, place := range e.origins {
		e.Values = append(e.Values, e.values[place])
	}
}

func (e *encoder) scatter(r *keyRun) {
	e.prints = slices.Grow(e.prints[:0], len(r.keys))[:len(r.keys)]
	r.print(e.prints, e.batch)
	next, prints, origins, own, first := e.next, e.Prints, e.origins[:len(e.Prints)], e.prints[:len(r.rows)], r.first
	for i, row := range r.rows {
		at := next[row]
		next[row] = at + 1
		prints[at] = own[i]
		origins[at] = first + uint32(i)
	}
}

// origin returns an entry's run, and its place there.
func (e *encoder) origin(entry uint32) (*keyRun, uint32) {
	r := e.runs[0]
	if len(e.origins) > 0 {
		entry = e.origins[entry]
		i := 0
		for n := len(e.runs); n > 1; n -= n >> 1 {
			if e.runs[i+n>>1].first <= entry {
				i += n >> 1
			}
		}
		r = e.runs[i]
	}
	return r, entry - r.first
}

func (e *encoder) termOf(entry uint32) *term {
	r, _ := e.origin(entry)
	return r.term
}

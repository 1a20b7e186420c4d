// Package tabular makes the inputs of decision trees, one byte each, from columns with one value a row.
// A number's input is its bin. A category's are statistics of the other rows that have it, so that no row's
// input has seen its label. Everything is the same on any threads and ranks.
package tabular

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
)

// Folds is the number of parts of the rows, each of which has its statistics from the others.
const Folds = 8

// Table is the terms of some rows.
type Table struct {
	*featurize.Design
	Terms []*Term
	// Keys has a random uint32 for each row, padded, by group. It is noKey for rows without weight.
	Keys []spill.Blob
	// Folds has a byte for each row, by group. It must be set before statistics are taken.
	Folds []spill.Blob
	// Earlier has the terms of a model that training goes on from. They keep their keys.
	Earlier []*Earlier
	// Repeats says that the earlier model has learned from some of these rows.
	Repeats bool

	env     featurize.Env
	levels  map[int]*featurize.Levels // by column
	scratch []scratch                 // by worker
}

const noKey = math.MaxUint32

// Term is a term of a pipeline with each row's code: 0 for no key, and else 1 more than its key's index.
type Term struct {
	*feature.Term
	// Ordered says that codes which are close have values that are. Such a code is a byte, and others are uint32s.
	Ordered bool
	// Tentative says that the term only serves in crosses: its integers may be ids, or quantities.
	Tentative bool
	Rows      []float64    // by code; those of code 0 are not counted
	codes     []spill.Blob // by group, padded
}

type scratch struct {
	chunk   colstore.Chunk
	buffers [4 + feature.MaxCrossed][]byte
	codes   [feature.MaxCrossed][]uint32
	bytes   []byte
}

// New returns a table without terms. It keeps rows in the pool of env.
func New(ctx context.Context, env featurize.Env, d *featurize.Design, levels []*featurize.Levels) (*Table, error) {
	t := &Table{
		Design: d, Keys: make([]spill.Blob, len(d.Set.Groups)), env: env, levels: map[int]*featurize.Levels{},
		scratch: make([]scratch, env.Workers.Size()),
	}
	for _, l := range levels {
		t.levels[l.Column] = l
	}
	return t, d.EachNumbered(ctx, func(group int, numbers []uint64) (err error) {
		keys := slices.Repeat([]uint32{noKey}, tree.Padded(len(numbers)))
		for row, number := range numbers {
			if number > 0 {
				keys[row] = min(uint32(kernel.Scramble(number)>>32), noKey-1)
			}
		}
		t.Keys[group], err = env.Pool.Put(kernel.View[byte](keys))
		return err
	})
}

// Has reports whether a column of the pipeline can have terms.
func (t *Table) Has(column int) bool { return t.levels[column] != nil }

// HasKeys reports whether some column has more than quantities, so that the rows' order and units matter.
func (t *Table) HasKeys() bool {
	for column, l := range t.levels {
		if c := t.Pipeline.Columns[column]; c.Kind != feature.Numeric || c.Words || l.Codes {
			return true
		}
	}
	return false
}

// Release lets go of the dataset, after which only crosses can be added. It returns the memory that was reserved.
func (t *Table) Release() int64 {
	for _, l := range t.levels {
		l.Rows, l.Value, l.Mapped = nil, nil, nil
	}
	return t.Design.Release()
}

// Plan returns the parts that make the terms of the columns. If later rows are to be predicted, no term
// names a day, and spans of time are long.
func (t *Table) Plan(later bool) (parts []feature.Part) {
	const longSpans, leapYear = 16, 366 * 24 * 3600
	keyed := t.HasKeys()
	for column, c := range t.Pipeline.Columns {
		l := t.levels[column]
		add := func(op feature.Op, edges ...float64) {
			parts = append(parts, feature.Part{Column: column, Op: op, Edges: edges})
		}
		switch {
		case l == nil:
		case c.Kind == feature.Categorical:
			add(feature.Category)
		case c.Kind == feature.Date:
			add(feature.Hour)
			add(feature.Weekday)
			add(feature.Month)
			if len(l.Edges) > 0 && l.Edges[len(l.Edges)-1]-l.Edges[0] > leapYear { // or no day of the year recurs
				add(feature.YearDay)
			}
			if later {
				add(feature.Bins, thin(l.Edges, longSpans)...)
				continue
			}
			add(feature.Bins, l.Edges...)
			add(feature.Day)
		default:
			add(feature.Bins, l.Edges...)
			if l.Recurring && (l.Codes || keyed) {
				add(feature.Exact)
			}
			if c.Words {
				add(feature.Category)
			}
		}
	}
	return parts
}

// thin returns the edges of at most so many bins.
func thin(edges []float64, bins int) (fewer []float64) {
	if len(edges) < bins {
		return edges
	}
	for i := 1; i < bins; i++ {
		fewer = append(fewer, edges[i*len(edges)/bins])
	}
	return fewer
}

// Find returns the term with some parts, or nil.
func (t *Table) Find(parts ...feature.Part) *Term {
	for _, term := range t.Terms {
		if slices.EqualFunc(term.Parts, parts, feature.Part.SameKeys) {
			return term
		}
	}
	return nil
}

// Add adds a term for each part that has none. It reads the dataset.
func (t *Table) Add(ctx context.Context, parts []feature.Part) error {
	first, byColumn := len(t.Terms), map[int][]feature.Part{}
	for _, term := range t.Terms {
		byColumn[term.Parts[0].Column] = append(byColumn[term.Parts[0].Column], term.Parts[0])
	}
	size := int64(0)
	for _, p := range parts {
		if !slices.ContainsFunc(byColumn[p.Column], p.SameKeys) {
			byColumn[p.Column] = append(byColumn[p.Column], p)
			t.Terms = append(t.Terms, t.newTerm(p))
			size += bytesPerKey * int64(len(t.levels[p.Column].Rows))
		}
	}
	if err := t.env.Reserve(size, "the categories", fewerKeys); err != nil {
		return err
	}
	terms := t.Terms[first:]
	readers := make([]featurize.ChunkReader, len(terms))
	t.env.Workers.For(len(terms), func(_, i int) {
		l := t.levels[terms[i].Parts[0].Column]
		readers[i] = l.Mapped(t.findKeys(terms[i], l))
	})
	groups := len(t.Set.Groups)
	return t.env.Workers.ForErr(ctx, len(terms)*groups, func(worker, i int) error {
		w, group := &t.scratch[worker], i%groups
		if err := readers[i/groups].Read(group, &w.chunk); err != nil {
			return err
		}
		return t.putCodes(w, terms[i/groups], group, w.chunk.Fill(t.Set.Groups[group].Rows))
	})
}

// What a key takes, with its count and its bins, and how to have fewer.
const (
	bytesPerKey = 48
	fewerKeys   = "make fewer with --ignore, --min-count or --cross none"
)

func (t *Table) newTerm(parts ...feature.Part) *Term {
	op := parts[0].Op
	ordered := len(parts) == 1 && op != feature.Category && op != feature.Exact && op != feature.Day
	return &Term{
		Term: &feature.Term{Parts: parts}, Ordered: ordered, codes: make([]spill.Blob, len(t.Set.Groups)),
		Tentative: len(parts) == 1 && op == feature.Exact && !t.levels[parts[0].Column].Codes,
	}
}

// findKeys gives a term its keys, and returns the code of each level.
func (t *Table) findKeys(term *Term, l *featurize.Levels) []uint32 {
	part, column := &term.Parts[0], t.Pipeline.Columns[l.Column]
	var index dict.Index
	index.Add(nil)
	if term.Ordered { // every key, so that a code means the same for any rows
		keys := map[feature.Op]int{
			feature.Bins: len(part.Edges) + 1, feature.Hour: 24, feature.Weekday: 7, feature.Month: 13, feature.YearDay: feature.YearDayKeys,
		}
		for key := range keys[part.Op] {
			index.Add([]byte{byte(key)})
		}
	}
	codeOf, rows, buffer := make([]uint32, len(l.Rows)), make([]float64, len(l.Rows)+index.Len()), make([]byte, 0, 64)
	for level := 1; level < len(l.Rows); level++ {
		if l.Rows[level] == 0 {
			continue
		}
		if v, present := l.Value(level); present {
			key, _ := part.Key(column, &v, buffer)
			codeOf[level] = index.Add(key)
			rows[codeOf[level]] += l.Rows[level]
		}
	}
	rows = rows[:index.Len()]
	rows[0] = 0
	old := t.earlier(term.Parts).Keys
	for i := 0; i < old.Len() && !term.Ordered; i++ {
		if int(index.Add(old.At(i))) == len(rows) {
			rows = append(rows, 0)
		}
	}
	kept := make([]uint32, len(rows)-1)
	for i := range kept {
		kept[i] = uint32(i + 1)
	}
	if !term.Ordered {
		least := t.leastRows(rows)
		rare := func(id uint32) bool { return rows[id] < least && old.Find(index.At(int(id))) < 0 }
		kept = slices.DeleteFunc(kept, rare)
		slices.SortFunc(kept, func(a, b uint32) int {
			if rows[a] != rows[b] {
				return cmp.Compare(rows[b], rows[a])
			}
			return bytes.Compare(index.At(int(a)), index.At(int(b)))
		})
		kept = kept[:min(len(kept), mostKeys)]
	}
	term.Keys = index.Select(kept, nil)
	renumber := t.keep(term, kept, rows)
	for level, id := range codeOf {
		codeOf[level] = renumber[id]
	}
	return codeOf
}

// mostKeys is the most that a term has.
const mostKeys = 1 << 18

// leastRows returns how many rows a key needs, given those of each: more than LeastRows where keys are very many.
func (t *Table) leastRows(rows []float64) float64 {
	least := float64(t.LeastRows())
	if len(rows) > mostKeys {
		sorted := slices.Sorted(slices.Values(rows))
		least = max(least, math.Nextafter(sorted[len(rows)-mostKeys-1], math.Inf(1)))
	}
	return least
}

// keep notes the rows of a term's keys, given those of all that occur, and returns the code of each of the latter.
func (t *Table) keep(term *Term, kept []uint32, rows []float64) []uint32 {
	codeOf, all, recurring := make([]uint32, len(rows)), 0.0, 0.0
	for _, n := range rows {
		all += n
	}
	term.Rows = make([]float64, len(kept)+1)
	fringe := max(t.leastRows(rows), 1) + 0.5 // up to which a key would not have been kept with one row less
	for i, id := range kept {
		codeOf[id], term.Rows[i+1] = uint32(i+1), rows[id]
		if rows[id] > fringe {
			recurring += rows[id]
		}
	}
	term.Coverage, term.Density = recurring/max(all, math.SmallestNonzeroFloat64), all/float64(t.Live)
	return codeOf
}

func (t *Table) putCodes(w *scratch, term *Term, group int, codes []uint32) (err error) {
	data := kernel.View[byte](codes)
	if term.Ordered {
		data = w.column(len(codes))
		kernel.Narrow(data, codes)
	}
	term.codes[group], err = t.env.Pool.Put(data)
	return err
}

// column returns room for an input's bytes in a group of so many rows.
func (w *scratch) column(rows int) []byte {
	w.bytes = slices.Grow(w.bytes[:0], tree.Padded(rows))[:tree.Padded(rows)]
	clear(w.bytes[rows:])
	return w.bytes
}

// codesOf returns a group's codes, in the scratch's slot.
func (t *Table) codesOf(w *scratch, slot int, term *Term, group int) ([]uint32, error) {
	data, err := term.codes[group].Bytes(&w.buffers[4+slot])
	if err != nil || !term.Ordered {
		return kernel.View[uint32](data), err
	}
	w.codes[slot] = w.codes[slot][:0]
	for _, code := range data[:t.Set.Groups[group].Rows] {
		w.codes[slot] = append(w.codes[slot], uint32(code))
	}
	return w.codes[slot], nil
}

func (t *Table) eachGroup(ctx context.Context, body func(w *scratch, group int) error) error {
	return t.env.Workers.ForErr(ctx, len(t.Set.Groups), func(worker, group int) error {
		return body(&t.scratch[worker], group)
	})
}

// FoldAtRandom sets Folds by the rows' keys.
func (t *Table) FoldAtRandom(ctx context.Context) error {
	t.Folds = make([]spill.Blob, len(t.Keys))
	return t.eachGroup(ctx, func(w *scratch, group int) error {
		keys, err := t.Keys[group].Bytes(&w.buffers[0])
		if err != nil {
			return err
		}
		folds := w.column(t.Set.Groups[group].Rows)
		for row, key := range kernel.View[uint32](keys) {
			folds[row] = uint8(key % Folds)
		}
		t.Folds[group], err = t.env.Pool.Put(folds)
		return err
	})
}

// Distinct returns how many of a term's codes have rows.
func (term *Term) Distinct() (n int) {
	for _, rows := range term.Rows {
		if rows > 0 {
			n++
		}
	}
	return n
}

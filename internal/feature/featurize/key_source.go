package featurize

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// Bytes of scratch.
const (
	threadScratch = 8 << 20 // what the budget has set aside for a thread
	bytesToDeal   = 28      // for each key of a group, while it is put into blocks
	bytesToCount  = 96      // for each key of a batch beside its text, if it is new to the dictionary
	bytesToHold   = 128     // for each value in a feature.Row
)

// keySource yields batches of keys, with a column for each term. Each batch is some rows of one group.
type keySource struct {
	design      *Design
	terms       []*termData
	columns     []int // of the pipeline, those that the terms read
	interrupted func() error
	rowMemory   int64                     // the most that the keys of a batch may take
	allowed     map[*termData]*dict.Index // the only keys of some terms
	next        atomic.Int64

	mu         sync.Mutex
	maxInGroup int64 // keys
}

type keyScratch struct {
	row     *feature.Row
	chunks  []colstore.Chunk
	cursors []int
	buffer  []byte
	cells   [][]feature.Key // the row's, by column of the pipeline, under SplitText

	group, done, rows int // the group at hand, and how many of its rows have been yielded
	weights           []float32
	inBatch, inGroup  int64 // keys
}

// longRowError says that the keys of one row take more than keySource.rowMemory.
type longRowError struct {
	what  string
	term  *termData
	bytes int64
}

func (e *longRowError) Error() string { return e.what }

func (s *keySource) Next(b *table.Batch) error {
	const batchKeys = 1 << 16
	w, ok := b.Scratch.(*keyScratch)
	if !ok {
		w = s.newScratch()
	}
	b.Reset()
	b.Naming, b.Scratch = table.ByKey, w
	var err error
	if w.done == w.rows {
		err = s.nextGroup(w)
	}
	b.Index = w.group*table.MaxRows + w.done
	for i, t := range s.terms {
		f := table.Field{Name: strconv.Itoa(i)}
		if s.design.Pipeline.Weighted(t.Term) {
			f.Form = table.Sparse
		} else if s.design.Pipeline.Many(t.Term) {
			f.Form = table.List
		}
		b.AddColumn(f)
	}
	w.inBatch = 0
	for ; err == nil && w.done < w.rows && w.inBatch < batchKeys; w.done, b.Rows = w.done+1, b.Rows+1 {
		if err = s.fillRow(w); err == nil && (w.weights == nil || w.weights[w.done] > 0) {
			err = s.appendKeys(b, w)
		}
	}
	b.Pad()
	w.inGroup += w.inBatch
	s.mu.Lock()
	defer s.mu.Unlock()
	s.maxInGroup = max(s.maxInGroup, w.inGroup)
	return err
}

func (s *keySource) newScratch() *keyScratch {
	n := len(s.columns)
	w := &keyScratch{row: feature.NewRow(s.design.Pipeline), chunks: make([]colstore.Chunk, n), cursors: make([]int, n)}
	w.row.Interrupted = s.interrupted
	if s.design.spec.SplitText {
		w.cells = make([][]feature.Key, len(s.design.Columns))
	}
	return w
}

func (s *keySource) nextGroup(w *keyScratch) (err error) {
	d := s.design
	w.group = int(s.next.Add(1) - 1)
	if w.group >= len(d.Set.Groups) {
		return io.EOF
	}
	w.done, w.rows, w.inGroup = 0, d.Set.Groups[w.group].Rows, 0
	clear(w.cursors)
	for i, column := range s.columns {
		if err := d.Set.Reader(d.Columns[column].Index).Read(w.group, &w.chunks[i]); err != nil {
			return err
		}
	}
	w.weights, err = d.weights.Read(w.group, &w.buffer)
	return err
}

func (s *keySource) fillRow(w *keyScratch) error {
	w.row.Reset()
	for i, column := range s.columns {
		c, values, from := &w.chunks[i], s.design.Columns[column].Summary, w.cursors[i]
		for w.cursors[i] < len(c.IDs) && c.Row(w.cursors[i]) == w.done {
			w.cursors[i]++
		}
		if bytes := bytesToHold * int64(w.cursors[i]-from); bytes > s.rowMemory {
			reads := func(t *termData) bool {
				return slices.ContainsFunc(t.Parts, func(p feature.Part) bool { return p.Column == column })
			}
			return s.tooLong(w, s.terms[slices.IndexFunc(s.terms, reads)], bytes)
		}
		for cell := from; cell < w.cursors[i]; cell++ {
			_ = w.row.Add(column, values.At(int(c.IDs[cell])), c.Values.At(cell)) // the schema left no faults
		}
		if w.cells != nil {
			w.cells[column] = w.cells[column][:0]
			for _, id := range c.IDs[from:w.cursors[i]] {
				w.cells[column] = append(w.cells[column], feature.Key{Text: values.At(int(id)), Value: 1})
			}
		}
	}
	return nil
}

// eachKeys is feature.Row.EachKeys, but that words are not split again, which could change them.
func (w *keyScratch) eachKeys(t *feature.Term, visit func([]feature.Key) error) error {
	if w.cells != nil && t.IsText() {
		return visit(w.cells[t.Parts[0].Column])
	}
	return w.row.EachKeys(t, visit)
}

func (s *keySource) appendKeys(b *table.Batch, w *keyScratch) error {
	const maxText = 1 << 31
	first, firstText := w.inBatch, len(b.Text)
	for i, t := range s.terms {
		c := &b.Columns[i]
		var repeats repeatFilter
		var excess int64 // the bytes of the keys that there is no room for
		err := w.eachKeys(t.Term, func(keys []feature.Key) error {
			if allowed := s.allowed[t]; allowed != nil {
				keys = slices.DeleteFunc(keys, func(k feature.Key) bool { return allowed.Find(k.Text) < 0 })
			}
			taken := int64(len(b.Text)-firstText) + bytesToCount*(w.inBatch-first)
			switch {
			case taken > s.rowMemory:
				for _, k := range keys {
					excess += int64(len(k.Text)) + bytesToCount
				}
				return nil
			case len(b.Text) > maxText:
				return fmt.Errorf("the row makes over 2 GiB of features for %s; shorten it", s.design.Pipeline.Title(t.Term))
			case c.Form == table.List:
				keys = repeats.filter(keys)
			}
			w.inBatch += int64(len(keys))
			for _, k := range keys {
				c.Cells, c.Rows = append(c.Cells, b.AddText(k.Text)), append(c.Rows, uint32(b.Rows))
				if c.Form == table.Sparse {
					c.Values = append(c.Values, max(-math.MaxFloat64, min(k.Value, math.MaxFloat64)))
				}
			}
			return nil
		})
		if err != nil {
			return s.design.Set.Groups[w.group].Origin().Errorf(w.done, "", "%v", err)
		}
		if excess > 0 {
			return s.tooLong(w, t, s.rowMemory+excess)
		}
	}
	return nil
}

func (s *keySource) tooLong(w *keyScratch, t *termData, bytes int64) error {
	at := s.design.Set.Groups[w.group].Origin().Errorf(w.done, "", "").Place()
	return &longRowError{s.design.describeKeys(t.Term) + " in one row (" + at + ")", t, bytes}
}

// repeatFilter drops the repeats among a row's keys once those are many. Importing drops the others.
type repeatFilter struct {
	count int
	seen  *dict.Index
}

func (f *repeatFilter) filter(keys []feature.Key) []feature.Key {
	const many = 1 << 15
	if f.count += len(keys); f.count < many {
		return keys
	}
	if f.seen == nil {
		f.seen = new(dict.Index)
	}
	var kept []feature.Key
	for _, k := range keys {
		if known := f.seen.Len(); int(f.seen.Add(k.Text)) == known {
			kept = append(kept, k)
		}
	}
	return kept
}

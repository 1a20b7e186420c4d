package feature

import (
	"cmp"
	"slices"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature/token"
)

// Entry is one feature of a row.
type Entry struct {
	Feature int
	Value   float64
}

// Key is a term's key in a row, before it is looked up.
type Key struct {
	Text  []byte
	Value float64
}

// Row collects the cells of one row after another and gives their features. It belongs to one
// goroutine, and allocates nothing once it is warm.
type Row struct {
	// Interrupted, if set, is asked now and then during a long row, which its error ends.
	Interrupted func() error

	pipeline  *Pipeline
	values    [][]Value // by column
	places    []int
	filled    []int // the columns that were given cells
	terms     []int // those that the row may have keys of
	entries   []Entry
	encodes   bool              // only Encode follows Add, so values may be looked up early
	early     [][]Entry         // by term, the features of those; nil if there are none
	keys      [MaxCrossed][]Key // of a cross's parts
	some      []Key             // on their way to a visitor
	text      []byte
	short     [32]byte
	tokenizer token.Tokenizer
	counter   keyCounter
}

// NewRow returns an empty row.
func NewRow(r *Pipeline) *Row {
	return &Row{
		pipeline: r, values: make([][]Value, len(r.Columns)), places: make([]int, len(r.Columns)),
	}
}

// Reset starts the next row.
func (r *Row) Reset() {
	for _, column := range r.filled {
		r.values[column], r.places[column] = r.values[column][:0], 0
	}
	r.filled, r.early = r.filled[:0], nil
}

// Add gives a column of the pipeline a cell, which must stay unchanged until Reset. The value is
// that of a sparse feature or of a typed cell.
func (r *Row) Add(column int, cell []byte, value float64) error {
	return r.AddAt(column, r.places[column], cell, value)
}

// AddAt is Add for a cell with a given place in a vector.
func (r *Row) AddAt(column, place int, cell []byte, value float64) error {
	c := r.pipeline.Columns[column]
	if r.places[column] == 0 {
		r.filled = append(r.filled, column)
	}
	r.places[column] = place + 1
	if !c.Many {
		place = 0
	}
	r.values[column] = append(r.values[column], Value{Number: value, Place: place})
	last := len(r.values[column]) - 1
	present, err := c.Parse(cell, &r.values[column][last])
	if present && last > 0 && !c.Many {
		err = errSecondValue(cell, value)
	}
	if !present || err != nil {
		r.values[column] = r.values[column][:last]
	} else if last == 4*manyKeys && r.encodes {
		return r.lookUpEarly(column)
	}
	return err
}

func errSecondValue(cell []byte, value float64) error {
	return errCell(cell, &Value{Number: value}, "is a second value where training had one")
}

// Encode returns the row's features in rising order, valid until the next call.
func (r *Row) Encode() ([]Entry, error) {
	r.entries = r.entries[:0]
	indexes := r.pipeline.index()
	r.terms = r.terms[:0]
	for _, column := range r.filled {
		if len(r.values[column]) > 0 {
			r.terms = append(r.terms, r.pipeline.termsOf[column]...)
		}
	}
	if !slices.IsSorted(r.terms) {
		slices.Sort(r.terms)
	}
	for _, i := range r.terms {
		t := r.pipeline.Terms[i]
		if t.Parts[0].Scaling != "" {
			if err := r.lookUpScaled(i); err != nil {
				return nil, err
			}
			continue
		}
		first := len(r.entries)
		if r.early != nil {
			r.entries = append(r.entries, r.early[i]...)
		} else if values := r.values[t.Parts[0].Column]; len(t.Parts) == 1 && len(values) == 1 && !t.Parts[0].Op.OfText() {
			r.lookUpOne(t, &values[0], indexes[i]())
			continue
		}
		if err := r.lookUp(i, &r.entries, first); err != nil {
			return nil, err
		}
		if found := r.entries[first:]; len(found) > 1 {
			r.entries = r.entries[:first+mergeRepeats(found, r.pipeline.Weighted(t))]
		}
	}
	return r.entries, nil
}

// lookUp appends a term's features to entries, which has others of them from first on. Some repeats may remain.
func (r *Row) lookUp(i int, entries *[]Entry, first int) error {
	t, index := r.pipeline.Terms[i], r.pipeline.index()[i]()
	var seen []uint64 // a bit for each key of the term, once the row has many
	return r.EachKeys(t, func(keys []Key) error {
		if seen == nil && len(*entries)-first >= manyKeys && !r.pipeline.Weighted(t) {
			seen = make([]uint64, t.Keys.Len()/64+1)
			for _, e := range (*entries)[first:] {
				seen[(e.Feature-t.First)/64] |= 1 << ((e.Feature - t.First) % 64)
			}
		}
		for _, k := range keys {
			j := index.Find(k.Text)
			if j < 0 {
				continue
			}
			if seen != nil {
				if seen[j/64]>>(j%64)&1 != 0 {
					continue
				}
				seen[j/64] |= 1 << (j % 64)
			}
			*entries = append(*entries, Entry{t.First + j, k.Value})
		}
		return nil
	})
}

// lookUpEarly turns all but the last value of a long list into features, unless a cross needs them.
func (r *Row) lookUpEarly(column int) error {
	crosses := func(t *Term) bool {
		return len(t.Parts) > 1 && slices.ContainsFunc(t.Parts, func(p Part) bool { return p.Column == column })
	}
	if slices.ContainsFunc(r.pipeline.Terms, crosses) {
		return nil
	}
	if r.early == nil {
		r.early = make([][]Entry, len(r.pipeline.Terms))
	}
	r.pipeline.index()
	values := r.values[column]
	r.values[column] = values[:len(values)-1]
	for _, i := range r.pipeline.termsOf[column] {
		if err := r.lookUp(i, &r.early[i], 0); err != nil {
			return err
		}
	}
	r.values[column] = append(values[:0], values[len(values)-1])
	return nil
}

// lookUpOne is the usual case of a term with one key.
func (r *Row) lookUpOne(t *Term, v *Value, index *dict.Index) {
	key, value := t.Parts[0].Key(r.pipeline.Columns[t.Parts[0].Column], v, r.short[:0])
	if len(key) == 0 {
		return
	}
	if j := index.Find(key); j >= 0 {
		r.entries = append(r.entries, Entry{t.First + j, value})
	}
}

// mergeRepeats sorts entries, leaves one for each feature at the front, and returns how many.
func mergeRepeats(entries []Entry, add bool) int {
	slices.SortFunc(entries, func(a, b Entry) int {
		if a.Feature != b.Feature {
			return a.Feature - b.Feature
		}
		return cmp.Compare(a.Value, b.Value)
	})
	n := 1
	for _, e := range entries[1:] {
		if e.Feature != entries[n-1].Feature {
			entries[n], n = e, n+1
		} else if add {
			entries[n-1].Value += e.Value
		}
	}
	return n
}

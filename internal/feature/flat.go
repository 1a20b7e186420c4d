package feature

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

// Flat encodes a map with a plain Go value for each column of a tabular pipeline.
// It belongs to one goroutine.
//
// It asks the map for each name, which is faster than ranging over it and finding each key's column.
// The categories' slots are prefetched meanwhile, since most of them are not in the cache.
type Flat struct {
	categories []flatCategory
	numbers    []flatNumber
	names      []*string // by column, in those lists

	features []int32         // by term with keys, and one more for the categories that have no term
	values   []float64       // nil if no term is Linear
	waiting  []*flatCategory // those whose words are yet to be looked up
	spelled  [40]byte
	key      []byte
}

type flatCategory struct {
	name    string
	keys    dict.Fixed
	word    uint64 // of the last row
	at      int    // in features
	byValue bool
	lane    *lane
}

type flatNumber struct {
	name string
	at   int // in features, of its first term
	*lane
	found []int32 // the features of the last row's step
}

// NewFlat returns a Flat that expects the columns' own names, or nil if the pipeline is not tabular.
func NewFlat(r *Pipeline) *Flat {
	if !r.compile().tabular {
		return nil
	}
	return NewFlatOf(r, slices.Repeat([]bool{true}, len(r.Columns)))
}

// NewFlatOf is NewFlat for some columns. It returns nil unless each holds one number or category, and is in no cross.
func NewFlatOf(r *Pipeline, columns []bool) *Flat {
	c, terms := r.compile(), 0
	for column, wanted := range columns {
		if !wanted {
			continue
		}
		if c.laneOf[column] < 0 || c.lanes[c.laneOf[column]].kind == sparseLane {
			return nil
		}
		terms += len(c.lanes[c.laneOf[column]].terms)
	}
	f := &Flat{names: make([]*string, len(columns)), features: make([]int32, terms+1)}
	at := 0
	for i := range c.lanes {
		switch l := &c.lanes[i]; {
		case !columns[l.index]:
			continue
		case l.kind == numberLane:
			if f.numbers = append(f.numbers, flatNumber{l.column.Name, at, l, nil}); l.lines != nil && f.values == nil {
				f.values = slices.Repeat([]float64{1}, terms)
			}
		case len(l.terms) == 0:
			f.categories = append(f.categories, flatCategory{l.column.Name, *l.keys, 0, terms, l.byValue, l})
		default:
			f.categories = append(f.categories, flatCategory{l.column.Name, *l.keys, 0, at, l.byValue, l})
		}
		at += len(c.lanes[i].terms)
	}
	for i := range f.numbers {
		f.names[f.numbers[i].index] = &f.numbers[i].name
	}
	for i := range f.categories {
		f.names[f.categories[i].lane.index] = &f.categories[i].name
	}
	return f
}

// Expect makes name the key under which a column is looked for.
func (f *Flat) Expect(column int, name string) {
	if *f.names[column] != name {
		*f.names[column] = strings.Clone(name)
	}
}

// Encode returns how many of the expected keys the row has. It returns false if a value is bad or of
// a less usual type, and so must be spelled for an Encoder.
func (f *Flat) Encode(row map[string]any) (present int, ok bool) {
	categories, ok := f.readCategories(row)
	if !ok {
		return 0, false
	}
	numbers, ok := f.readNumbers(row)
	if !ok {
		return 0, false
	}
	// Little else happens in these loops, so that many of their loads are under way at once.
	features := f.features
	for i := range f.numbers {
		l := &f.numbers[i]
		own := features[l.at:][:len(l.found)]
		for j, feature := range l.found { //nolint:staticcheck // faster than copy for so few
			own[j] = feature
		}
	}
	for _, c := range f.waiting {
		features[c.at] = c.keys.Peek(c.word)
	}
	for _, c := range f.waiting {
		if features[c.at] == dict.Crowded {
			features[c.at] = c.keys.Probe(c.word)
		}
		if c.lane.mayRespell(c.word) && features[c.at] < 0 {
			cell := binary.LittleEndian.AppendUint64(f.spelled[:0], c.word)[:(bits.Len64(c.word)+7)/8]
			features[c.at] = c.lane.lookUp(cell, 1, &f.key)
		}
	}
	return categories + numbers, true
}

// Features returns, for the last row, the feature of each term with keys, negative for none, and
// their values, or nil if all are 1.
func (f *Flat) Features() ([]int32, []float64) { return f.features[:len(f.features)-1], f.values }

func (f *Flat) readCategories(row map[string]any) (present int, ok bool) {
	f.waiting = f.waiting[:0]
	for i := range f.categories {
		c := &f.categories[i]
		value, has := row[c.name]
		if has {
			present++
		}
		text, _ := value.(string)
		if word := dict.AsWord(View(text)); word != 0 && isOwnKey(word) && hasNoSpace(word, len(text)) && (!c.byValue || isOwnNumeral(word, len(text))) {
			c.keys.Prefetch(word)
			c.word, f.waiting = word, append(f.waiting, c)
			continue
		}
		if f.features[c.at] = -1; value == nil {
			continue
		}
		if cell, ok := f.spell(value); !ok {
			return 0, false
		} else if len(cell) > 0 {
			f.features[c.at] = c.lane.lookUp(cell, 1, &f.key)
		}
	}
	return present, true
}

func (f *Flat) readNumbers(row map[string]any) (present int, ok bool) {
	for i := range f.numbers {
		l := &f.numbers[i]
		value, has := row[l.name]
		if has {
			present++
		}
		step, x := 0, 0.0
		if n, isInt := value.(int); isInt && uint(n) < uint(len(l.steps.counts)) {
			step, x = int(l.steps.counts[n]), float64(n)
		} else if value != nil {
			if step, x, ok = l.stepOf(value); !ok {
				return 0, false
			}
		}
		l.found = l.steps.features[step*len(l.terms):][:len(l.terms)]
		for j, line := range l.lines {
			if line != nil {
				f.values[l.at+j] = line.Scaled(x)
			}
		}
	}
	return present, true
}

// View returns a string's own bytes, which must not be changed.
func View(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// hasNoSpace reports whether an ASCII word of so many bytes is sure to have none at either end.
func hasNoSpace(word uint64, size int) bool {
	return byte(word) > ' ' && word>>(8*uint(size-1)&63) > ' '
}

// spell returns a category as table.Flattener would.
func (f *Flat) spell(value any) ([]byte, bool) {
	switch v := value.(type) {
	case string:
		return bytes.TrimSpace(View(v)), true
	case int:
		return strconv.AppendInt(f.spelled[:0], int64(v), 10), true
	case int64:
		return strconv.AppendInt(f.spelled[:0], v, 10), true
	case float64:
		return table.AppendNumber(f.spelled[:0], v, 64), !math.IsInf(v, 0)
	case json.Number:
		return View(string(v)), isNumeral(View(string(v)), false)
	case bool:
		return strconv.AppendBool(f.spelled[:0], v), true
	}
	return nil, false
}

// stepOf reads a number. An integer converts to the float that its digits would be read as, and a
// float64 is what its shortest spelling would be read as.
func (l *lane) stepOf(value any) (step int, x float64, ok bool) {
	switch v := value.(type) {
	case int:
		x, ok = float64(v), true
	case int64:
		x, ok = float64(v), true
	case float64:
		if math.IsNaN(v) {
			return 0, 0, true
		}
		x, ok = v+0, !math.IsInf(v, 0) // −0 becomes 0
	case json.Number:
		x, ok = table.ParseNumber(View(string(v)))
	case string:
		if v == "" {
			return 0, 0, true
		}
		x, ok = table.ParseNumber(View(v))
	}
	x = l.column.Round(x)
	return l.steps.find(x), x, ok
}

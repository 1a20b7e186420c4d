package survey

import (
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// Column reads a loaded column as one key and one number a row.
type Column struct {
	*feature.Column
	// Identifies is set for a column that tells each row from the others, and so is no feature.
	Identifies bool

	set   *colstore.Dataset
	index int

	profile *Profile // once it is made
	parse   func(cell []byte, value float64) (key uint64, number float64)
	prepare sync.Once
	keys    []uint64  // by id; of a template, one of the constants below
	numbers []float64 // by id; nil if the column has none

	hasTemplates atomic.Bool
	kept         []spill.Blob // by group, the keys of rows that are long
}

// BytesPerValue is what a Column of categories keeps for each value in its dictionary.
const BytesPerValue = 8

// How a template's cells are read.
const (
	byParsing = 1 + iota
	asNumber  // the value
	asTime    // the template's time and the value
	firstKey
)

// Cells is a column's group.
type Cells struct {
	Keys []uint64 // equal for equal values, and 0 for none
	// Numbers has numbers, times in seconds, or NaN. For lists it has the mean hash of the items, from 0 to 1.
	// It is empty for single categories and texts.
	Numbers []float64

	chunk    colstore.Chunk
	keptKeys []byte
}

// NewColumn returns the reader of a loaded column. With the index −1 every cell is missing.
func NewColumn(set *colstore.Dataset, index int, column *feature.Column) *Column {
	c := &Column{Column: column, set: set, index: index}
	c.parse = c.parseCell
	return c
}

// labelColumn has classes by their index. Numbers are rounded, as some formats have them.
func labelColumn(set *colstore.Dataset, label *feature.Label, index int) *Column {
	c := &Column{Column: &feature.Column{Name: label.Name, Kind: feature.Numeric}, set: set, index: index}
	c.parse = func(cell []byte, value float64) (uint64, float64) {
		y, err := label.ParseValue(cell, value)
		if err != nil {
			return 0, math.NaN()
		}
		y = float64(float32(y))
		return keyOfNumber(y), y
	}
	return c
}

// HasNumbers reports whether a row has one number or time.
func (c *Column) HasNumbers() bool {
	return !c.Many && (c.Kind == feature.Numeric || c.Kind == feature.Date)
}

func keyOfNumber(x float64) uint64 { return max(kernel.Scramble(math.Float64bits(x)+1), firstKey) }

func keyOfText(text []byte) uint64 { return max(xxhash.Sum64(text), firstKey) }

func (c *Column) parseCell(cell []byte, value float64) (key uint64, number float64) {
	v := feature.Value{Number: value}
	present, _ := c.Parse(cell, &v) // a bad cell counts as missing
	switch {
	case !present:
		return 0, math.NaN()
	case v.Text != nil && c.Kind == feature.Categorical:
		text, _ := (&feature.Part{Op: feature.Category}).Key(c.Column, &v, nil)
		return keyOfText(text), math.NaN()
	case v.Text != nil:
		return keyOfText(v.Text), math.NaN()
	case c.Kind == feature.Numeric:
		return keyOfNumber(v.Number), v.Number
	}
	t, _ := c.Time(cell, value)
	if !t.HasDay {
		return keyOfNumber(float64(t.Hour)), math.NaN()
	}
	return keyOfTime(t.Unix())
}

// keyOfTime drops fractions of a second, which formats round differently.
func keyOfTime(seconds float64) (uint64, float64) {
	seconds = math.Floor(seconds + 1e-3)
	return keyOfNumber(seconds), seconds
}

// idsPerTask is how many of a dictionary's values one thread parses at a time.
const idsPerTask = 1 << 16

// parseDictionary does so once, on some threads or, without those, on this one.
func (c *Column) parseDictionary(workers *parallel.Pool) {
	c.prepare.Do(func() {
		count := c.set.Values(c.index).Len()
		c.keys = spill.Make[uint64](c.set.Pager, count)
		if c.Kind == feature.Numeric || c.Kind == feature.Date {
			c.numbers = make([]float64, count)
		}
		if workers == nil {
			c.parseValues(0, count)
			return
		}
		workers.For((count+idsPerTask-1)/idsPerTask, func(_, task int) {
			c.parseValues(task*idsPerTask, min((task+1)*idsPerTask, count))
		})
	})
}

func (c *Column) parseValues(from, to int) {
	values := c.set.Values(c.index)
	for id := from; id < to; id++ {
		var number float64
		if cell := values.At(id); table.IsTyped(cell) {
			c.keys[id], number = c.parseTemplate(cell)
			c.hasTemplates.Store(true)
		} else {
			c.keys[id], number = c.parse(cell, 0)
		}
		if c.numbers != nil {
			c.numbers[id] = number
		}
	}
}

func (c *Column) parseTemplate(cell []byte) (how uint64, start float64) {
	switch isNumber := table.IsTypedNumber(cell); {
	case c.Version == 0:
	case isNumber && c.Kind == feature.Numeric:
		if style, _ := table.StyleOf(cell); c.Single || style != table.Shortest32 {
			return asNumber, 0
		}
	case !isNumber && c.Kind == feature.Date && c.DateFormat == "":
		if t, err := c.Time(cell, 0); err == nil && t.HasDay {
			return asTime, t.Unix()
		}
	}
	return byParsing, 0
}

// cell returns the key and the number of a chunk's cell.
func (c *Column) cell(chunk *colstore.Chunk, i int) (key uint64, number float64) {
	id := chunk.IDs[i]
	switch c.keys[id] {
	case asNumber:
		x := c.Round(chunk.Values[i] + 0) // −0 becomes 0
		return keyOfNumber(x), x
	case asTime:
		return keyOfTime(c.numbers[id] + chunk.Values[i])
	case byParsing:
		return c.parse(c.set.Values(c.index).At(int(id)), chunk.Values[i])
	}
	if c.numbers == nil {
		return c.keys[id], math.NaN()
	}
	return c.keys[id], c.numbers[id]
}

// Read fills into with a group's rows.
func (c *Column) Read(group int, into *Cells) error {
	rows, chunk := c.set.Groups[group].Rows, &into.chunk
	into.Keys = slices.Grow(into.Keys[:0], rows)[:rows]
	into.Numbers = slices.Grow(into.Numbers[:0], rows)[:rows]
	if c.index < 0 {
		for row := range rows {
			into.Keys[row], into.Numbers[row] = 0, math.NaN()
		}
		return nil
	}
	c.parseDictionary(nil)
	if err := c.set.Reader(c.index).Read(group, chunk); err != nil {
		return err
	}
	if c.set.Fields[c.index].Form.Many() {
		c.readLists(into)
		return nil
	}
	ids := chunk.Fill(rows)
	if len(chunk.Values) > 0 {
		for row := range ids {
			into.Keys[row], into.Numbers[row] = c.cell(chunk, row)
		}
	} else {
		kernel.LookUp(into.Keys, ids, c.keys)
		if c.numbers != nil {
			kernel.LookUp(into.Numbers, ids, c.numbers)
		}
	}
	if c.numbers == nil {
		into.Numbers = into.Numbers[:0]
	}
	return nil
}

// keep saves the keys that Read has just given, where that is far less than the cells which they came from.
func (c *Column) keep(pool *spill.Pool, group int, read *Cells) (err error) {
	const longRows = 8 // cells
	if c.index >= 0 && len(read.chunk.IDs) >= longRows*len(read.Keys) {
		c.kept[group], err = pool.Put(kernel.View[byte](read.Keys))
	}
	return err
}

// ReadKeys returns the keys that Read gives, perhaps in a buffer of the scratch.
func (c *Column) ReadKeys(group int, w *Cells) ([]uint64, error) {
	if c.kept == nil || c.kept[group].Len() == 0 {
		err := c.Read(group, w)
		return w.Keys, err
	}
	data, err := c.kept[group].Bytes(&w.keptKeys)
	return kernel.View[uint64](data), err
}

// readLists gives the same key to the same items in any order, unless they are a vector's.
func (c *Column) readLists(into *Cells) {
	chunk := &into.chunk
	clear(into.Keys)
	clear(into.Numbers)
	if c.Kind == feature.Sparse && len(chunk.Values) == 0 && len(chunk.Rows) > 0 && !c.hasTemplates.Load() {
		c.readNames(into)
		return
	}
	for from, to := 0, 0; from < len(chunk.IDs); from = to {
		var sum, hashes, items uint64
		for ; to < len(chunk.IDs) && chunk.Row(to) == chunk.Row(from); to++ {
			key, number := c.cell(chunk, to)
			if key == 0 {
				continue
			}
			hashes += key >> 48
			items++
			switch c.Kind {
			case feature.Sparse:
				key += uint64(math.Float32bits(float32(chunk.Values.At(to))))
			case feature.Numeric:
				key = uint64(math.Float32bits(float32(number)))<<32 + items
			}
			sum += kernel.Scramble(key)
		}
		into.setList(chunk.Row(from), sum, hashes, items)
	}
}

// readNames is readLists for sparse features whose values are all 1.
func (c *Column) readNames(into *Cells) {
	const one = 0x3f800000 // as a float32
	var buffer [512]uint64
	var last uint32
	var sum, hashes, items uint64
	for from := 0; from < len(into.chunk.IDs); from += len(buffer) {
		keys := buffer[:min(len(buffer), len(into.chunk.IDs)-from)]
		kernel.LookUp(keys, into.chunk.IDs[from:], c.keys)
		for i, row := range into.chunk.Rows[from:][:len(keys)] {
			if row != last {
				into.setList(int(last), sum, hashes, items)
				last, sum, hashes, items = row, 0, 0, 0
			}
			if key := keys[i]; key != 0 {
				sum, hashes, items = sum+kernel.Scramble(key+one), hashes+key>>48, items+1
			}
		}
	}
	into.setList(int(last), sum, hashes, items)
}

func (c *Cells) setList(row int, key, hashes, items uint64) {
	if items > 1 { // a division takes longer than the rest of a short row
		hashes /= items
	}
	c.Keys[row], c.Numbers[row] = key, float64(int64(hashes))/(1<<16)
}

// NameSaysID reports whether the last word of the column's name is one for identifiers.
func (c *Column) NameSaysID() bool {
	words := wordsOf(c.Name)
	return len(words) > 0 && slices.Contains([]string{"id", "uid", "uuid", "guid", "key", "code"}, words[len(words)-1])
}

// NameSaysTime reports whether the column's name has a word for times.
func (c *Column) NameSaysTime() bool {
	return slices.ContainsFunc(wordsOf(c.Name), func(word string) bool {
		return slices.Contains(strings.Fields(
			"t ts dt time timestamp date datetime epoch step period hour day week month quarter year yr"), word)
	})
}

var word = lazy.Regexp(`\p{Lu}+\p{Ll}*|\p{Ll}+`)

// wordsOf splits names such as user_id and userID.
func wordsOf(name string) []string {
	words := word().FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

package drift

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/feature"
)

// Survey makes the profile of a pipeline's columns from the rows of a sample.
type Survey struct {
	// Skips, unless nil, says which columns to take for empty.
	Skips func(column int) bool

	sources []source
	columns []surveyed
	numbers []int64 // of the rows, in the table
}

// surveyed is what the rows so far had in a column.
type surveyed struct {
	cells      []surveyedCell // of the rows that are not empty
	keys       map[string]*surveyedKey
	rowKeys    []*surveyedKey // of one cell after another, without runs of words
	keyNumbers []float64      // of those, in a sparse column

	looked, known int // keys
}

type surveyedCell struct {
	number        float64
	row           int32
	keysEnd       int32 // in rowKeys
	keys, unknown int32 // with runs of words
}

type surveyedKey struct {
	rows      int
	lastRow   int32
	id        int // in the order in which keys first come
	stretches int // of consecutive rows of the sample
	known     bool
	place     int // among the named values, from 1
}

// NewSurvey returns one without rows.
func NewSurvey(p *feature.Pipeline) *Survey {
	return &Survey{sources: sourcesOf(p), columns: make([]surveyed, len(p.Columns))}
}

// Add takes the next row, which has a number in the table.
func (s *Survey) Add(row *feature.Row, number int64) {
	s.numbers = append(s.numbers, number)
	for _, i := range row.Given() {
		values, source, c := row.Values(i), &s.sources[i], &s.columns[i]
		if len(values) == 0 || s.Skips != nil && s.Skips(i) {
			continue
		}
		cell := surveyedCell{row: int32(len(s.numbers) - 1)}
		cell.number = source.read(row, values, func(key feature.Key) { c.addKey(source, &cell, key) })
		cell.keysEnd = int32(len(c.rowKeys))
		c.looked, c.known = c.looked+int(cell.keys), c.known+int(cell.keys-cell.unknown)
		c.cells = append(c.cells, cell)
	}
}

func (c *surveyed) addKey(source *source, cell *surveyedCell, key feature.Key) {
	cell.keys++
	if !source.isWord(key.Text) {
		if !source.isKnown(key.Text) {
			cell.unknown++
		}
		return
	}
	k := c.keys[string(key.Text)]
	if k == nil {
		if c.keys == nil {
			c.keys = map[string]*surveyedKey{}
		}
		k = &surveyedKey{lastRow: -2, id: len(c.keys), known: source.isKnown(key.Text)}
		c.keys[string(key.Text)] = k
	}
	if !k.known {
		cell.unknown++
	}
	if k.lastRow != cell.row {
		if k.lastRow != cell.row-1 {
			k.stretches++
		}
		k.rows, k.lastRow = k.rows+1, cell.row
	}
	if c.rowKeys = append(c.rowKeys, k); source.Kind == feature.Sparse {
		c.keyNumbers = append(c.keyNumbers, keyNumber(key))
	}
}

// Options are those of a profile.
type Options struct {
	Total   int64    // the rows that the sample stands for
	MinRows int      // that a value needs to be named, if that is more than usual
	Times   []string // columns that are known to be times
}

// Profile returns that of the rows, without scores and label, or nil if there are none. each runs a loop, which it
// may do in parallel.
func (s *Survey) Profile(o Options, each func(n int, body func(worker, i int))) *Profile {
	if len(s.numbers) == 0 {
		return nil
	}
	p := &Profile{Rows: len(s.numbers), Total: o.Total, Columns: make([]Column, len(s.columns))}
	each(len(s.columns), func(_, i int) { p.Columns[i] = s.column(i, o) })
	return p
}

func (s *Survey) column(i int, o Options) Column {
	source, c := &s.sources[i], &s.columns[i]
	var numbers []float64
	for _, cell := range c.cells {
		if !math.IsNaN(cell.number) {
			numbers = append(numbers, cell.number)
		}
	}
	column := Column{Filled: len(c.cells), Numbers: newHistogram(numbers)}
	c.nameValues(&column, o.MinRows)
	column.Run = runLength(c.states(&column, len(s.numbers)), s.numbers, o.Total)
	if source.term != nil {
		unseen := c.unseen(source, &column)
		if column.Run > 0 && !c.isSorted() {
			unseen = max(unseen, c.leaveRunsOut(&column))
		}
		column.Unseen = feature.Rounded(unseen, 3)
	}
	if column.Numbers != nil {
		isTime := source.Kind == feature.Date || slices.Contains(o.Times, source.Name) || isUnixTime(column.Numbers)
		column.MovesOn = source.shape != bag && (isTime || source.shape == scalar && isMonotone(column.Numbers, numbers))
	}
	return column
}

// nameValues keeps all values from some number of rows up, so that no tie is broken by what a value is.
func (c *surveyed) nameValues(column *Column, minRows int) {
	const most, fewestRows, longest = mostValues, 5, 64
	least := max(minRows, fewestRows, column.Filled/200)
	var names []string
	for name := range maps.Keys(c.keys) {
		if c.keys[name].rows >= least && len(name) <= longest && utf8.ValidString(name) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(c.keys[b].rows-c.keys[a].rows, cmp.Compare(a, b)) })
	if len(names) > most && c.keyNumbers == nil {
		least = c.keys[names[most]].rows + 1
	}
	for _, name := range names[:min(len(names), most)] {
		k := c.keys[name]
		if k.rows < least {
			break
		}
		column.Values = append(column.Values, Value{Key: name, Rows: k.rows})
		if k.place = len(column.Values); k.rows == least {
			column.Fringe += k.rows
		}
	}
	if c.keyNumbers == nil {
		return
	}
	keyNumbers := make([][]float64, len(column.Values)+1)
	for from, i := int32(0), 0; i < len(c.cells); from, i = c.cells[i].keysEnd, i+1 {
		var met uint32 // a row counts once
		for j := from; j < c.cells[i].keysEnd; j++ {
			if place := c.rowKeys[j].place; place > 0 && met>>place&1 == 0 {
				keyNumbers[place], met = append(keyNumbers[place], c.keyNumbers[j]), met|1<<place
			}
		}
	}
	for i, own := range keyNumbers[1:] {
		if slices.ContainsFunc(own, func(x float64) bool { return x != 1 }) {
			column.Values[i].Numbers = newHistogram(own)
		}
	}
}

// unseen estimates Column.Unseen. The model knows the sample's keys better than it will know new rows', by as much as
// their share exceeds the term's coverage, which leaves each row out in turn.
func (c *surveyed) unseen(source *source, column *Column) float64 {
	if len(c.cells) == 0 || source.knows == nil && source.shape == bag {
		return 1
	}
	sum, named, from := 0.0, 0, int32(0)
	for _, cell := range c.cells {
		unseen := cell.unknown
		for _, k := range c.rowKeys[from:cell.keysEnd] {
			if k.place > 0 && !k.known {
				unseen--
			}
		}
		sum, from = sum+float64(unseen)/float64(max(cell.keys, 1)), cell.keysEnd
	}
	for _, v := range column.Values {
		named += v.Rows
	}
	filled := float64(len(c.cells))
	optimism := max(0, float64(c.known)/float64(max(c.looked, 1))-source.term.Coverage)
	if source.shape == bag {
		return min(1, sum/filled+optimism)
	}
	unnamed := float64(c.looked-named+column.Fringe) / filled
	return min(unnamed, (sum+float64(optimism*float64(c.looked))+float64(column.Fringe))/filled)
}

// leaveRunsOut returns the share of keys that only one run of rows has, which is what new runs will bring. Those that
// are named join the fringe.
func (c *surveyed) leaveRunsOut(column *Column) float64 {
	single, all, fringe := 0, 0, 0
	for _, k := range c.keys {
		if all += k.rows; k.stretches == 1 && k.rows < len(c.cells) {
			single += k.rows
			fringe += k.rows * min(k.place, 1)
		}
	}
	column.Fringe += fringe
	return float64(single) / float64(max(all, 1))
}

// isSorted reports whether the table seems to be sorted by the column's few categories.
func (c *surveyed) isSorted() bool {
	names := slices.SortedFunc(maps.Keys(c.keys), func(a, b string) int { return c.keys[a].id - c.keys[b].id })
	returns := func(name string) bool { return c.keys[name].stretches > 1 }
	return len(names) <= mostValues && slices.IsSorted(names) && !slices.ContainsFunc(names, returns)
}

// states returns a number for each row: its bin, or else its first key.
func (c *surveyed) states(column *Column, rows int) []int {
	states, from := make([]int, rows), int32(0)
	for _, cell := range c.cells {
		state := 1
		if column.Numbers != nil && !math.IsNaN(cell.number) {
			state += column.Numbers.bin(cell.number)
		} else if cell.keysEnd > from {
			state = -1 - c.rowKeys[from].id
		}
		states[cell.row], from = state, cell.keysEnd
	}
	return states
}

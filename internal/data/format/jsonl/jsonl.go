// Package jsonl parses JSON Lines: an object a line, nested objects as dotted names, and arrays as
// columns with many cells a row.
package jsonl

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
)

const (
	maxDepth = 64
	maxName  = 64 << 10 // bytes of a dotted name
)

// key is a path of keys from the top of a row.
type key struct {
	name     string // dotted
	last     string // the last key, as written
	children map[string]*key
	// first and next are the keys that came first inside this one and after it last time. Rows
	// mostly repeat their order, which saves the look-up.
	first, next *key
	object      int64   // the object in which it last appeared
	column      *column // nil until it has had a value
	lists       lists   // of its last array
}

// lists is the shape of an array.
type lists struct {
	table.Nesting
	row   int64 // that has it
	depth int   // of the list being read
}

func (l *lists) open(row int64) {
	if l.depth == 0 || l.row != row {
		*l = lists{Nesting: table.Nesting{Sides: l.Sides[:0]}, row: row}
	}
	l.depth++
}

func (l *lists) close(length int) {
	l.depth--
	l.Add(l.depth, length)
}

// column is shared by the keys whose names compare equal.
type column struct {
	chunk  int64 // in which index is valid
	index  int
	row    int64 // in which it last had a value
	listed bool  // that value was inside an array
}

// value is a cell of the row being read.
type value struct {
	key   *key
	cell  table.Span
	float bool  // it is written as 2.0, which the cell does not show
	more  int32 // the elements of its array that follow it, in parser.elements
}

// parser is a goroutine's state. It remembers keys from chunk to chunk.
type parser struct {
	*chunk.Piece
	rewritten []byte // numbers that will follow the chunk in Text
	root      *key
	keys      int
	columns   map[string]*column
	values    []value
	elements  []table.Span
	committed int // of those
	fault     string
	at        int // where the syntax went wrong

	chunks, rows, objects int64
}

// Parse is the chunk.Parser of JSON Lines.
func Parse(piece *chunk.Piece) error {
	p := chunk.Work[parser](piece)
	if p.root == nil || p.keys > chunk.MaxColumns/4 { // keys that are data would pile up
		p.root, p.keys, p.columns = &key{}, 0, map[string]*column{}
	}
	p.Piece, p.rewritten = piece, p.rewritten[:0]
	p.chunks++
	p.Naming = table.ByKey
	err := p.EachLine(p.line)
	p.Text = append(p.Text, p.rewritten...)
	for j := range p.Columns {
		if c := &p.Columns[j]; c.Form == table.Single && len(c.Cells) == p.Rows {
			c.Rows = c.Rows[:0]
		}
	}
	return err
}

func (p *parser) line(start, end int) (added bool, fault string) {
	i := skipSpace(p.Text, start)
	if i == end {
		return false, ""
	}
	if p.Text[i] != '{' {
		return false, table.Quote(p.Text[i:end]) + " is not a JSON object; write each row as one object on one line"
	}
	p.values, p.elements, p.fault = p.values[:0], p.elements[:0], ""
	p.rows++
	i = p.object(i, p.root, 1, false)
	if i >= 0 {
		p.at = skipSpace(p.Text, i)
		if p.at == end {
			p.commit()
			return true, ""
		}
	}
	switch {
	case p.fault != "":
		return false, p.fault
	case p.at == end:
		return false, "the JSON object is not closed on its line; write each row as one object on one line"
	}
	excerpt := bytes.ToValidUTF8(p.Text[p.at:min(end, p.at+24)], nil)
	return false, fmt.Sprintf("the JSON is not valid at byte %d, %s; correct it", p.at-start+1, table.Quote(excerpt))
}

// commit adds the values of a row that has been read to its end.
func (p *parser) commit() {
	p.committed = 0
	for _, v := range p.values {
		state := v.key.column
		if state.chunk != p.chunks {
			state.chunk, state.index = p.chunks, p.AddColumn(table.Field{Name: v.key.name})
		}
		c := &p.Columns[state.index]
		if state.listed {
			c.Widen(table.Field{Form: table.List, Floats: v.float})
			p.commitNesting(c, &v.key.lists)
		}
		c.Cells, c.Rows = append(c.Cells, v.cell), append(c.Rows, uint32(p.Rows))
		if v.more > 0 {
			p.commitElements(c, int(v.more))
		}
	}
}

func (p *parser) commitNesting(c *table.Column, l *lists) {
	if l.row == p.rows && len(l.Sides) > 1 {
		c.Nestings = append(c.Nestings, table.Nesting{Row: p.Rows, Sides: slices.Clone(l.Sides), Ragged: l.Ragged})
		l.row = 0
	}
}

func (p *parser) commitElements(c *table.Column, n int) {
	c.Cells = append(c.Cells, p.elements[p.committed:][:n]...)
	p.committed += n
	c.Rows = slices.Grow(c.Rows, n)
	for range n {
		c.Rows = append(c.Rows, uint32(p.Rows))
	}
}

func (p *parser) malformed(at int) int {
	p.at = at
	return -1
}

func (p *parser) refuse(fault string) int {
	p.fault = fault
	return -1
}

const tooDeep = "the JSON is nested deeper than the limit of 64; flatten it"

// object, array and value return the index after what they read, or -1.
func (p *parser) object(i int, parent *key, depth int, inList bool) int {
	if depth > maxDepth {
		return p.refuse(tooDeep)
	}
	text := p.Text
	i = skipSpace(text, i+1)
	if text[i] == '}' {
		return i + 1
	}
	p.objects++
	for object, expected := p.objects, &parent.first; ; i = skipSpace(text, i+1) {
		if text[i] != '"' {
			return p.malformed(i)
		}
		name, next := scanString(text, i)
		if next < 0 {
			return p.malformed(i)
		}
		k := *expected
		if k == nil || k.last != string(text[name.Start:name.End]) {
			k = p.child(parent, text[name.Start:name.End])
			if k == nil {
				return -1
			}
			*expected = k
		}
		expected = &k.next
		if k.object == object {
			return p.duplicate(k)
		}
		k.object = object
		i = skipSpace(text, next)
		if text[i] != ':' {
			return p.malformed(i)
		}
		i = p.value(skipSpace(text, i+1), k, depth, inList)
		if i < 0 {
			return -1
		}
		i = skipSpace(text, i)
		if text[i] == '}' {
			return i + 1
		} else if text[i] != ',' {
			return p.malformed(i)
		}
	}
}

func (p *parser) duplicate(k *key) int {
	return p.refuse("the key " + table.Quote(k.name) + " is in the row twice (letter case aside); remove or rename one")
}

// child finds or makes a key, or returns nil past a limit.
func (p *parser) child(parent *key, name []byte) *key {
	if k := parent.children[string(name)]; k != nil {
		return k
	}
	last := string(name)
	k := &key{name: last, last: last}
	if parent != p.root {
		k.name = parent.name + "." + k.last
	}
	// Long names count for more, since nesting repeats them.
	p.keys += 1 + len(k.name)/256
	if len(k.name) > maxName {
		p.refuse("the key " + table.Quote(k.name) + " is longer than the limit of 64 KiB; make it a value")
		return nil
	} else if p.keys > chunk.MaxColumns+chunk.MaxColumns/4 {
		p.refuse("there are more than the limit of 1,000,000 keys; make such keys the elements of an array")
		return nil
	}
	if parent.children == nil {
		parent.children = map[string]*key{}
	}
	parent.children[k.last] = k
	return k
}

func (p *parser) array(i int, k *key, depth int) int {
	if depth > maxDepth {
		return p.refuse(tooDeep)
	}
	text := p.Text
	i = skipSpace(text, i+1)
	k.lists.open(p.rows)
	if text[i] == ']' {
		k.lists.close(0)
		return i + 1
	}
	for length := 1; ; i, length = skipSpace(text, i+1), length+1 {
		i = p.value(i, k, depth, true)
		if i < 0 {
			return -1
		}
		p.joinElement(k)
		i = skipSpace(text, i)
		if text[i] == ']' {
			k.lists.close(length)
			return i + 1
		} else if text[i] != ',' {
			return p.malformed(i)
		}
	}
}

// joinElement keeps only the cell of an element that follows another, which makes a long array far smaller.
func (p *parser) joinElement(k *key) {
	last := len(p.values) - 1
	if last < 1 || p.values[last].key != k || p.values[last-1].key != k || p.values[last].more > 0 {
		return
	}
	v, element := &p.values[last-1], p.values[last]
	v.float, v.more = v.float || element.float, v.more+1
	p.values, p.elements = p.values[:last], append(p.elements, element.cell)
}

var words = []struct {
	text  string
	empty bool
}{{"true", false}, {"false", false}, {"null", true}, {"NaN", true}, {"Infinity", false}, {"-Infinity", false}}

func (p *parser) value(i int, k *key, depth int, inList bool) (next int) {
	text := p.Text
	var cell table.Span
	float := false
	switch c := text[i]; {
	case c == '{':
		return p.object(i, k, depth+1, inList)
	case c == '[':
		// A key whose array is empty is still there, as one whose value is null.
		next = skipSpace(text, i+1) + 1
		if inList || text[next-1] != ']' || depth >= maxDepth {
			return p.array(i, k, depth+1)
		}
	case c == '"':
		cell, next = scanString(text, i)
		cell = chunk.Trim(text, cell)
	case c-'0' <= 9 || c == '-' && text[i+1] != 'I':
		var end int
		end, next = scanNumber(text, i)
		if end >= 0 {
			cell, float = chunk.Span(i, end), end < next
		} else if next >= 0 {
			start := len(p.rewritten)
			p.rewritten = appendCanonical(p.rewritten, text[i:next])
			cell = chunk.Span(len(text)+start, len(text)+len(p.rewritten))
		}
	default:
		next = -1
		for _, w := range words {
			if end := i + len(w.text); end < len(text) && string(text[i:end]) == w.text {
				next = end
				if !w.empty {
					cell = chunk.Span(i, end)
				}
				break
			}
		}
	}
	if next < 0 {
		return p.malformed(i)
	}
	if k.column == nil {
		k.column = p.columnOf(k.name)
	}
	// A column that is not a list must not get two cells, as from "a.b" beside "a":{"b"}.
	if k.column.row == p.rows && (!inList || !k.column.listed) {
		return p.duplicate(k)
	}
	k.column.row, k.column.listed = p.rows, inList
	p.values = append(p.values, value{key: k, cell: cell, float: float})
	return next
}

func (p *parser) columnOf(name string) *column {
	c := p.columns[table.Key(name)]
	if c == nil {
		c = new(column)
		p.columns[table.Key(name)] = c
	}
	return c
}

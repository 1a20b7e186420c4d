package lines

import (
	"bytes"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/table"
)

// recentNamespace is a short namespace, as dict.AsWord gives it, with its column.
type recentNamespace struct {
	word   uint64
	column int
}

const recentNamespaces = 1 << 10

func placeOf(word uint64) uint64 { return word * 0x9e3779b97f4a7c15 >> 54 }

// addPlain adds the features from a line's first bar on, as vw.namespace would but several times as fast.
// It gives up at a tab, a namespace's scale, a value that is no number, a feature without a name, a bar
// within a word, or a fault.
func (v *vw) addPlain(bar, end int) bool {
	line, row := v.Text[bar:end+1], uint32(v.Rows)
	// The vectors take whole blocks, which may reach into the next line.
	v.breaks = kernel.FindBreaks(v.breaks[:0], v.Text[bar:min(bar+(len(line)+63)&^63, len(v.Text))], ':', ':')
	var c *table.Column
	var namespace []byte
	breaks, ascii, bars := v.breaks, v.ASCII, 0
	for start, k := uint32(0), 0; ; k++ {
		stop, value := breaks[k], 1.0
		next := stop
		if line[stop] == ':' {
			x, end, ok := scanValue(line, int(stop)+1)
			if k++; !ok || end != int(breaks[k]) || start == stop || line[start] == '|' {
				return false
			}
			value, next = x, breaks[k]
		}
		switch first := line[start]; {
		case first == '|':
			namespace, c = line[start+1:stop], nil
			bars++
		case start < stop && value != 0:
			if c == nil {
				if c = v.plainColumn(namespace); c == nil {
					return false
				}
			}
			name := table.Span{Start: uint32(bar) + start, End: uint32(bar) + stop}
			if first == '0' || !ascii || value != 1 || len(c.Values) > 0 {
				v.addNamed(c, name, value)
				break
			}
			c.Cells = append(c.Cells, name)
			c.Rows = append(c.Rows, row)
			if line[next] == ' ' && line[next+1] != '|' {
				k += addWords(c, line, breaks[k:], uint32(bar), row)
				next = breaks[k]
			}
		}
		if line[next] != ' ' {
			return line[next] == '\n' && bars == bytes.Count(line, []byte{'|'})
		}
		start = next + 1
	}
}

// addWords adds the features that follow the space at the first break, for as long as they are bare names with one space
// after each. It returns how many.
func addWords(c *table.Column, line []byte, breaks []uint32, offset, row uint32) int {
	breaks = breaks[:min(len(breaks), 256)]
	had, n, start := len(c.Cells), 0, breaks[0]+1
	c.Cells, c.Rows = slices.Grow(c.Cells, len(breaks)), slices.Grow(c.Rows, len(breaks))
	stops := breaks[1:]
	cells, rows := c.Cells[had:][:len(stops)], c.Rows[had:][:len(stops)]
	for ; n < len(stops) && line[stops[n]] == ' ' && startsBareName[line[start]]; n++ {
		cells[n], rows[n] = table.Span{Start: offset + start, End: offset + stops[n]}, row
		start = stops[n] + 1
	}
	c.Cells, c.Rows = c.Cells[:had+n], c.Rows[:had+n]
	return n
}

// startsBareName marks the bytes that can start a feature's name which has no padding.
var startsBareName = func() (starts [256]bool) {
	for c := byte('!'); c <= '~'; c++ {
		starts[c] = c != '0' && c != '|'
	}
	return starts
}()

// plainColumn is vw.column, with nil for a fault.
func (v *vw) plainColumn(namespace []byte) *table.Column {
	word := kernel.Word(namespace)
	if r := &v.recent[placeOf(word)]; r.word == word && word != 0 && len(namespace) <= kernel.WordSize {
		v.touched = append(v.touched, r.column)
		return &v.Columns[r.column]
	}
	if bytes.IndexByte(namespace, '|') >= 0 {
		return nil
	}
	c, _ := v.column(namespace)
	return c
}

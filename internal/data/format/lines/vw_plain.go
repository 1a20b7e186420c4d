package lines

import (
	"bytes"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/format/chunk"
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
	line := v.Text[bar : end+1]
	// The vectors take whole blocks, which may reach into the next line.
	v.breaks = kernel.FindBreaks(v.breaks[:0], v.Text[bar:min(bar+(len(line)+63)&^63, len(v.Text))], ':', ':')
	v.lone = v.lone[:0]
	var namespace []byte
	breaks, column, bars := v.breaks, 0, 0
	for start, k := uint32(0), 0; ; k++ {
		if line[start] == '|' && v.ASCII {
			if n := v.findLone(line, breaks[k:], start, uint32(bar)); n > 0 {
				k, bars = k+2*n, bars+n
				start = breaks[k-1] + 1
			}
		}
		stop, value := breaks[k], 1.0
		if line[stop] == ':' {
			x, end, ok := scanValue(line, int(stop)+1)
			if k++; !ok || end != int(breaks[k]) || start == stop || line[start] == '|' {
				return false
			}
			value = x
		}
		switch {
		case line[start] == '|':
			namespace, column = line[start+1:stop], 0
			bars++
			v.addLone()
		case start < stop && value != 0:
			if column == 0 {
				if column = v.plainColumn(namespace); column == 0 {
					return false
				}
			}
			c := &v.Columns[column]
			v.addNamed(c, chunk.Span(bar+int(start), bar+int(stop)), value)
			if v.ASCII && len(c.Values) == 0 && line[breaks[k]] == ' ' {
				k += addWords(c, line, breaks[k:], uint32(bar), uint32(v.Rows))
			}
		}
		if line[breaks[k]] != ' ' {
			return line[breaks[k]] == '\n' && bars == bytes.Count(line, []byte{'|'})
		}
		start = breaks[k] + 1
	}
}

// loneFeature is a bare name that is the only one in its namespace.
type loneFeature struct {
	name   table.Span
	column int
}

// findLone lists the recent namespaces from start on that have such a feature and are followed by another. It returns
// how many. Adding them here would be slower, as loads then wait for the addresses of the stores.
func (v *vw) findLone(line []byte, breaks []uint32, start, offset uint32) (n int) {
	lone := slices.Grow(v.lone[:0], len(breaks)/2)[:len(breaks)/2]
	for ; n < len(lone); n++ {
		between, stop := breaks[2*n], breaks[2*n+1]
		if line[between] != ' ' || line[stop] != ' ' || line[stop+1] != '|' || between-start > 1+kernel.WordSize {
			break
		}
		word := kernel.Word(line[start+1 : between])
		r, first := &v.recent[placeOf(word)], line[between+1]
		if r.word != word || word == 0 || !startsBareName[first] && first != '0' {
			break
		}
		lone[n] = loneFeature{table.Span{Start: offset + between + 1, End: offset + stop}, r.column}
		start = stop + 1
	}
	v.lone = lone[:n]
	return n
}

// addLone adds the features that findLone has listed.
func (v *vw) addLone() {
	columns, text, row := v.Columns, v.Text, uint32(v.Rows)
	for _, f := range v.lone {
		v.touched = append(v.touched, f.column)
		c := &columns[f.column]
		// Both bytes are tested at once, so that a lone 0 costs no mispredicted branch.
		if (text[f.name.Start]^'0')|(text[f.name.Start+1]^'0')>>4 == 0 || len(c.Values) > 0 {
			v.addNamed(c, f.name, 1)
			continue
		}
		c.Cells = append(c.Cells, f.name)
		c.Rows = append(c.Rows, row)
	}
	v.lone = v.lone[:0]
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

// plainColumn returns the index of a namespace's column, or 0 for a fault.
func (v *vw) plainColumn(namespace []byte) int {
	word := kernel.Word(namespace)
	if r := &v.recent[placeOf(word)]; r.word == word && word != 0 && len(namespace) <= kernel.WordSize {
		v.touched = append(v.touched, r.column)
		return r.column
	}
	if bytes.IndexByte(namespace, '|') >= 0 {
		return 0
	}
	if _, fault := v.column(namespace); fault != "" {
		return 0
	}
	return v.touched[len(v.touched)-1]
}

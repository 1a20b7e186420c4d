package lines

import (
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
// It gives up at a tab, a namespace's scale, a value that is no number, a feature without a name, or a fault.
func (v *vw) addPlain(bar, end int) bool {
	line, row := v.Text[bar:end+1], uint32(v.Rows)
	// The vectors take whole blocks, which may reach into the next line.
	v.breaks = kernel.FindBreaks(v.breaks[:0], v.Text[bar:min(bar+(len(line)+63)&^63, len(v.Text))], ':', '|')
	breaks, at, ascii := v.breaks[1:], uint32(0), v.ASCII
	for line[at] == '|' {
		var c *table.Column
		namespace := line[at+1 : breaks[0]]
		at, breaks = breaks[0], breaks[1:]
		for line[at] == ' ' {
			start, stop, value := at+1, breaks[0], 1.0
			at, breaks = stop, breaks[1:]
			if line[at] == ':' {
				x, next, ok := scanValue(line, int(at)+1)
				if at, breaks = breaks[0], breaks[1:]; !ok || next != int(at) || start == stop {
					return false
				}
				value = x
			}
			if start == stop || value == 0 {
				continue
			}
			if c == nil {
				if c = v.plainColumn(namespace); c == nil {
					return false
				}
			}
			name := table.Span{Start: uint32(bar) + start, End: uint32(bar) + stop}
			if !ascii || line[start] == '0' {
				if name = v.bare(name); name.Start == name.End {
					continue
				}
			}
			if value != 1 || len(c.Values) > 0 {
				addFeature(c, name, v.Rows, value)
				continue
			}
			c.Cells = append(c.Cells, name)
			c.Rows = append(c.Rows, row)
		}
	}
	return line[at] == '\n'
}

// plainColumn is vw.column, with nil for a fault.
func (v *vw) plainColumn(namespace []byte) *table.Column {
	word := kernel.Word(namespace)
	if r := &v.recent[placeOf(word)]; r.word == word && word != 0 && len(namespace) <= kernel.WordSize {
		v.touched = append(v.touched, r.column)
		return &v.Columns[r.column]
	}
	c, _ := v.column(namespace)
	return c
}

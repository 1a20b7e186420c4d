package lines

import (
	"bytes"

	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
)

// ffmFields is a goroutine's buffers for libffm.
type ffmFields struct {
	columns map[string]int // of the current chunk, by field
	small   [1000]int32    // the same for fields of up to three digits; 0 if not yet known
	triples []triple       // of the current line
}

type triple struct {
	field, index table.Span
	value        float64
}

// ParseLIBFFM is the chunk.Parser of lines of the form
//
//	[label] field:index:value ...
//
// Field 3 is the sparse column f3.
func ParseLIBFFM(p *chunk.Piece) error {
	w := chunk.Work[ffmFields](p)
	w.columns = map[string]int{}
	clear(w.small[:])
	p.Naming = table.ByKey
	p.AddColumn(LabelField)
	return p.EachLine(func(start, end int) (bool, string) {
		text := p.Text
		at, stop := token(text, start, end)
		if at == stop || text[at] == '#' {
			return false, ""
		}
		var label table.Span
		if word := text[at:stop]; bytes.IndexByte(word, ':') < 0 {
			if fault := checkLabel(word, "libffm"); fault != "" {
				return false, fault
			}
			label = labelCell(p, chunk.Span(at, stop))
			at, _ = token(text, stop, end)
		}
		for w.triples = w.triples[:0]; at < end && text[at] != '#'; {
			w.triples = append(w.triples, triple{})
			next, ok := w.triples[len(w.triples)-1].scan(text, at)
			if !ok {
				_, stop = token(text, at, end)
				return false, table.Quote(text[at:stop]) +
					" is not a field, an index and a finite number, with colons between; correct or remove it"
			}
			for at = next; isSpace(text[at]); {
				at++
			}
		}
		p.Columns[0].Cells = append(p.Columns[0].Cells, label)
		for _, t := range w.triples {
			if c := w.column(p, p.Cell(t.field)); t.value != 0 {
				addFeature(c, t.index, p.Rows, t.value)
			}
		}
		return true, ""
	})
}

func (w *ffmFields) column(p *chunk.Piece, field []byte) *table.Column {
	number := 0
	for _, digit := range field[:min(len(field), 4)] {
		number = 10*number + int(digit-'0')
	}
	if number < len(w.small) && w.small[number] != 0 {
		return &p.Columns[w.small[number]]
	}
	j, known := w.columns[string(field)]
	if !known {
		j = p.AddColumn(table.Field{Name: "f" + string(field), Form: table.Sparse})
		w.columns[string(field)] = j
		stagger(&p.Columns[j], j, p.Lines)
	}
	if number < len(w.small) {
		w.small[number] = int32(j)
	}
	return &p.Columns[j]
}

// scan reads the word at text[at], and returns its end.
func (t *triple) scan(text []byte, at int) (end int, ok bool) {
	if t.field, ok = scanIndex(text, at); !ok {
		return 0, false
	}
	if t.index, ok = scanIndex(text, int(t.field.End)+1); !ok {
		return 0, false
	}
	if at = int(t.index.End) + 1; text[at] == '1' && text[at+1] == ' ' {
		t.value = 1
		return at + 1, true
	}
	t.value, end, ok = scanValue(text, at)
	return end, ok && (isSpace(text[end]) || text[end] == '\n')
}

package lines

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
)

// ParseLIBSVM is the chunk.Parser of lines of the form
//
//	[label[,label...]] [qid:ID] index:value ... [# comment]
func ParseLIBSVM(p *chunk.Piece) error {
	p.Naming = table.ByKey
	p.AddColumn(LabelField)
	p.AddColumn(table.Field{Name: "qid", Role: table.Tag})
	p.AddColumn(table.Field{Name: table.DefaultSparse, Form: table.Sparse})
	labels, queries, features := &p.Columns[0], &p.Columns[1], &p.Columns[2]
	text, colons := p.Text, chunk.Work[[]uint32](p)
	err := p.EachLine(func(start, end int) (bool, string) {
		if comment := bytes.IndexByte(text[start:end], '#'); comment >= 0 {
			end = start + comment
		}
		at, stop := token(text, start, end)
		if at == stop {
			return false, ""
		}
		var label, query table.Span
		if word := text[at:stop]; bytes.IndexByte(word, ':') < 0 {
			if fault := checkLabel(word, "LIBSVM"); fault != "" {
				return false, fault
			}
			label = labelCell(p, chunk.Span(at, stop))
			at, stop = token(text, stop, end)
		}
		if bytes.HasPrefix(text[at:stop], []byte("qid:")) {
			query = chunk.Trim(text, chunk.Span(at+len("qid:"), stop))
			at = stop
		}
		if at, _ = token(text, at, end); len(features.Values) == 0 {
			at = addOnes(features, colons, text, at, end, p.Rows)
		}
		if bad := addPairs(features, text, at, end, p.Rows); bad >= 0 {
			dropFeatures(features, p.Rows)
			_, stop = token(text, bad, end)
			return false,
				table.Quote(text[bad:stop]) + " is not an index, a colon and a finite number; correct or remove it"
		}
		labels.Cells, queries.Cells = append(labels.Cells, label), append(queries.Cells, query)
		return true, ""
	})
	dropIfEmpty(p, 1)
	return err
}

func checkLabel(word []byte, format string) (fault string) {
	if isNumber(word) || labelList().Match(word) {
		return ""
	}
	if bytes.IndexByte(word, ',') >= 0 {
		return table.Quote(word) + notALabelList
	}
	return "the label " + table.Quote(word) +
		" is not a finite number; correct it, or give --input-format if the file is not " + format
}

// addOnes adds the pairs such as "17:1 " from text[i] on, the commonest by far, and returns where they end.
// Their colons are found first, so that no pair waits for the length of the one before.
func addOnes(c *table.Column, colons *[]uint32, text []byte, i, end, row int) int {
	const suffix = ':' | '1'<<8 | ' '<<16
	// The vectors take whole blocks, which may reach into the next line.
	*colons = kernel.Find((*colons)[:0], text[i:min(i+(end-i+63)&^63, len(text))], ':', ':')
	had, n, first := len(c.Cells), 0, i
	c.Cells, c.Rows = slices.Grow(c.Cells, len(*colons)), slices.Grow(c.Rows, len(*colons))
	cells, rows := c.Cells[had:][:len(*colons)], c.Rows[had:][:len(*colons)]
	end = min(end, len(text)-12)
	for _, offset := range *colons {
		if i >= end {
			break
		}
		colon, word := first+int(offset), binary.LittleEndian.Uint64(text[i:])
		isIndex := leadingDigits(word) == colon-i && (byte(word)-'1' <= 8 || colon == i+1) // without padding
		if !isIndex || binary.LittleEndian.Uint32(text[colon:])<<8 != suffix<<8 {
			break
		}
		cells[n], rows[n] = chunk.Span(i, colon), uint32(row)
		i, n = colon+3, n+1
	}
	c.Cells, c.Rows = c.Cells[:had+n], c.Rows[:had+n]
	return i
}

// addPairs adds the index:value pairs in text[i:end], and returns where a bad one starts, or -1.
// text[end] is a line feed or starts a comment.
func addPairs(c *table.Column, text []byte, i, end, row int) (bad int) {
	for i < end {
		if isSpace(text[i]) {
			i++
			continue
		}
		start := i
		name, ok := scanIndex(text, i)
		if !ok {
			return start
		}
		value, next, ok := scanValue(text, int(name.End)+1)
		i = next
		if !ok || text[i] == '|' {
			return start
		}
		if value != 0 {
			addFeature(c, name, row, value)
		}
	}
	return -1
}

package lines

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
)

var labelPrefix = []byte("__label__")

// findLabel returns the bounds of the first word in text[at:end] that has the prefix, or -1.
func findLabel(text []byte, at, end int) (start, stop int) {
	for from := at; ; from = start + 1 {
		n := bytes.Index(text[from:end], labelPrefix)
		if n < 0 {
			return -1, -1
		}
		start = from + n
		if before, _ := utf8.DecodeLastRune(text[at:start]); start == at || isSpace(text[start-1]) || unicode.IsSpace(before) {
			start, stop = token(text, start, end)
			if n := bytes.IndexFunc(text[start:stop], unicode.IsSpace); n >= 0 { // such as a no-break space
				stop = start + n
			}
			return start, stop
		}
	}
}

// FastText returns the chunk.Parser of lines of text with words such as __label__spam anywhere
// in them. Empty lines are rows if keepEmpty is set.
func FastText(keepEmpty bool) chunk.Parser {
	return func(p *chunk.Piece) error {
		p.Naming = table.ByKey
		p.AddColumn(LabelField)
		p.AddColumn(TextField)
		labels, texts := &p.Columns[0], &p.Columns[1]
		var joined, words []byte
		return p.EachLine(func(start, end int) (bool, string) {
			line := chunk.Trim(p.Text, chunk.Span(start, end))
			start, end = int(line.Start), int(line.End)
			if start == end && !keepEmpty {
				return false, ""
			}
			var label table.Span
			joined, words = joined[:0], words[:0]
			for at, stop := findLabel(p.Text, start, end); at >= 0; at, stop = findLabel(p.Text, stop, end) {
				label = chunk.Trim(p.Text, chunk.Span(at+len(labelPrefix), stop))
				name := p.Cell(label)
				switch {
				case len(name) == 0:
					return false,
						`"__label__" has no name after it; write the label without a space, as in __label__spam`
				case bytes.Contains(name, labelPrefix):
					return false, table.Quote(p.Text[at:stop]) + " is several labels; put spaces between them"
				case len(joined) > 0:
					joined = append(joined, table.LabelSeparator...)
				}
				joined = append(joined, name...)
				words, start = append(words, bytes.TrimRightFunc(p.Text[start:at], unicode.IsSpace)...), stop
			}
			if len(words) > 0 || len(joined) > len(p.Cell(label)) {
				label = p.AddText(joined)
				start -= copy(p.Text[start-len(words):], words) // those before the last label move up to those after it
			}
			labels.Cells = append(labels.Cells, label)
			texts.Cells = append(texts.Cells, chunk.Trim(p.Text, chunk.Span(start, end)))
			return true, ""
		})
	}
}

package delimited

import (
	"bytes"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/format/chunk"
)

var totalsWord = lazy.Regexp(`^(?i:(grand )?totals?|sum):?$`)

// dropTotals removes a last row that says "Total" and otherwise holds only numbers.
func (l *Layout) dropTotals(p *chunk.Piece) {
	last, numbers, word := p.Rows-1, 0, -1
	if l.header == nil || last < 0 || l.Sampled < 3 {
		return
	}
	for j := range p.Columns {
		switch c := p.Cell(p.Columns[j].Cells[last]); {
		case len(c) == 0:
		case word < 0 && numbers == 0 && totalsWord().Match(c):
			word = j
		case isNumber(c):
			numbers++
		default:
			return
		}
	}
	if word < 0 || numbers == 0 || l.totalsRecur(p.Tail, word) {
		return
	}
	p.Notes.Warn(p.At(lineOf(p, last)), "the last row holds totals and is skipped; move it up if it is data")
	dropRows(p, []int{last})
}

// totalsRecur reports whether the word is in a column more than once, and so one of its values.
func (l *Layout) totalsRecur(tail []byte, column int) bool {
	if len(tail) == chunk.TailSize {
		_, tail, _ = bytes.Cut(tail, newline)
	}
	var cells []cell
	found := 0
	for line := range bytes.Lines(tail) {
		cells, _ = l.cells(cells, line, 0)
		if column < len(cells) && totalsWord().Match(bytes.TrimSpace(line[cells[column].Start:cells[column].End])) {
			found++
		}
	}
	return found > 1
}

func lineOf(p *chunk.Piece, row int) int64 { return p.Origin.Errorf(row, "", "").Line }

// dropRows removes rows, which are given in order.
func dropRows(p *chunk.Piece, rows []int) {
	if len(p.Origin.Lines) == 0 {
		for i := range p.Rows {
			p.Origin.Lines = append(p.Origin.Lines, p.Line+int64(i))
		}
	}
	p.Origin.Lines = without(p.Origin.Lines, rows)
	for j := range p.Columns {
		p.Columns[j].Cells = without(p.Columns[j].Cells, rows)
	}
	p.Rows -= len(rows)
}

func without[T any](all []T, indexes []int) []T {
	kept, from := all[:0], 0
	for _, i := range indexes {
		kept = append(kept, all[from:i]...)
		from = i + 1
	}
	return append(kept, all[from:]...)
}

package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/format/chunk"
	"github.com/covey-ml/covey/internal/kernel"
	"github.com/covey-ml/covey/internal/table"
)

// work holds a goroutine's buffers.
type work struct {
	offsets []uint32
	cells   []cell
	row     []table.Span
	number  []byte
	faults  []numberFault
}

// Parse is the chunk.Parser of the layout.
func (l *Layout) Parse(p *chunk.Piece) error {
	w := chunk.Work[work](p)
	p.Naming = table.ByPosition
	if l.header != nil {
		p.Naming = table.ByHeader
	}
	for _, f := range l.fields {
		p.AddColumn(f)
	}
	var err error
	if !l.parsePlain(p, w) {
		err = l.parseRecords(p, w)
	}
	if p.Last && err == nil {
		l.dropTotals(p)
	}
	// The rows so far precede any fault of parseRecords, so a fault among them is the earlier.
	if numberErr := l.respellNumbers(p, w); numberErr != nil {
		return numberErr
	}
	for n := len(p.Columns); n > l.kept && allEmpty(p.Columns[n-1].Cells); n-- {
		p.Columns = p.Columns[:n-1]
	}
	if len(p.Columns) > l.kept {
		p.Notes.Warn(p.Path, fmt.Sprintf("column %s is empty in the first rows and has values later; add a header if it is not a column", p.Columns[l.kept].Name))
	}
	return err
}

func allEmpty(cells []table.Span) bool {
	return !slices.ContainsFunc(cells, func(s table.Span) bool { return s.Start < s.End })
}

func has(text []byte, c byte) bool { return bytes.IndexByte(text, c) >= 0 }

// parsePlain parses a chunk in which every line is a row of data without quotes, and reports
// whether it is such a chunk.
func (l *Layout) parsePlain(p *chunk.Piece, w *work) bool {
	text, width, rows := p.Text, l.width, p.Lines
	if len(l.delimiter) != 1 || l.delimiter == " " || l.quoting != bare && has(text, '"') {
		return false
	}
	if len(text) > 2*chunk.DefaultSize && bytes.Count(text, []byte(l.delimiter)) != rows*(width-1) {
		return false // a huge row of delimiters would take four times its size in offsets
	}
	// With an offset before the text, cell k lies between offsets k and k+1.
	w.offsets = kernel.Find(append(w.offsets[:0], ^uint32(0)), text, l.delimiter[0], '\n')
	offsets := w.offsets
	if len(offsets) != rows*width+1 {
		return false
	}
	for k := width; k < len(offsets); k += width {
		if text[offsets[k]] != '\n' {
			return false
		}
		if extra := width - len(l.fields); extra > 0 && int(offsets[k]-offsets[k-extra]) != extra {
			return false
		}
	}
	for j := range p.Columns {
		c := &p.Columns[j]
		c.Cells = slices.Grow(c.Cells, rows)[:rows]
	}
	const block = 64 // rows whose offsets stay in the nearest cache while each column takes its own
	for first := 0; first < rows; first += block {
		last := min(first+block, rows)
		for j := range p.Columns {
			gather(p.Columns[j].Cells[first:last], offsets[first*width+j:], width)
		}
	}
	if l.mayBePadded(p) {
		for j := range p.Columns {
			for i, s := range p.Columns[j].Cells {
				p.Columns[j].Cells[i] = chunk.Trim(text, s)
			}
		}
	}
	if !l.onlyData(p, rows) {
		for j := range p.Columns {
			p.Columns[j].Cells = p.Columns[j].Cells[:0]
		}
		return false
	}
	p.Rows = rows
	return true
}

func gather(cells []table.Span, offsets []uint32, stride int) {
	k := 0
	for i := range cells {
		pair := offsets[k : k+2 : k+2]
		cells[i] = table.Span{Start: pair[0] + 1, End: pair[1]}
		k += stride
	}
}

func (l *Layout) mayBePadded(p *chunk.Piece) bool {
	return !p.ASCII || slices.ContainsFunc([]byte(" \t\r\x00\v\f"), func(c byte) bool {
		return c != l.delimiter[0] && has(p.Text, c)
	})
}

// onlyData reports whether no row is empty or starts like the header.
func (l *Layout) onlyData(p *chunk.Piece, rows int) bool {
nextRow:
	for i := range rows {
		for j := range p.Columns {
			if first := p.Cell(p.Columns[j].Cells[i]); len(first) > 0 {
				if l.header.has(first) {
					return false
				}
				continue nextRow
			}
		}
		return false
	}
	return true
}

// parseRecords parses any chunk, a record at a time.
func (l *Layout) parseRecords(p *chunk.Piece, w *work) error {
	text, line := p.Text, p.Line
	returns := has(text, '\r')
	for at := 0; at < len(text); {
		end, _ := l.recordEnd(text, at)
		breaks := bytes.Count(text[at:end], newline)
		if breaks > 0 && l.linesAreRows(text[at:end]) {
			l.warnOfSwallowing(p, line)
		}
		var fault string
		if w.cells, fault = l.cells(w.cells, text[:end+1], at); fault == "" {
			w.row = w.row[:0]
			for _, c := range w.cells {
				s := c.content(text)
				if returns && c.quoted {
					feedReturns(p.Cell(s))
				}
				w.row = append(w.row, s)
			}
			var err error
			if fault, err = l.addRow(p, w.row, line, text[at:end]); err != nil {
				return err
			}
		}
		if fault != "" {
			if err := p.Reject(line, "", fault); err != nil {
				return err
			}
		}
		at, line = end+1, line+int64(breaks)+1
	}
	return nil
}

func (l *Layout) warnOfSwallowing(p *chunk.Piece, line int64) {
	const message = "a quoted cell holds several lines that each look like a row; if they are rows, remove or close the quote"
	if l.width > 1 {
		p.Notes.Warn(p.At(line), message)
	} else {
		p.Notes.Note(p.At(line), message)
	}
}

func feedReturns(text []byte) {
	for i, c := range text {
		if c == '\r' {
			text[i] = '\n'
		}
	}
}

// addRow adds a record's cells to the columns if it is a row of data.
func (l *Layout) addRow(p *chunk.Piece, row []table.Span, line int64, record []byte) (fault string, err error) {
	if l.width > 1 {
		if allEmpty(row) && !has(record, 0) || string(record) == endOfFileMark {
			if len(row) > 1 {
				p.Notes.Note(p.At(line), "rows that hold only separators are passed over")
			}
			return "", nil
		}
		switch l.header.compare(p.Text, row) {
		case sameHeader:
			p.Notes.Note(p.At(line), "rows that repeat the header are passed over")
			return "", nil
		case reorderedHeader:
			return "", errors.New(p.At(line) + ": the header comes again with its columns in another order; pass the parts as separate files")
		}
	}
	if len(row) > l.width || len(row) < l.kept {
		return l.wrongWidth(len(row)), nil
	}
	if n := len(l.fields); len(row) > n && !allEmpty(row[n:]) {
		if fault = l.takeSpill(p, row, line); fault != "" {
			return fault, nil
		}
	}
	for j := range p.Columns {
		var s table.Span
		if j < len(row) {
			s = row[j]
		}
		p.Columns[j].Cells = append(p.Columns[j].Cells, s)
	}
	p.AddRow(line)
	return "", nil
}

// endOfFileMark is the Ctrl-Z with which DOS programs end a file.
const endOfFileMark = "\x1a"

func (l *Layout) wrongWidth(cells int) string {
	switch {
	case cells > chunk.MaxColumns:
		return "the row has more than the limit of 1,000,000 columns; check its delimiter and line ends"
	case cells > l.width:
		return fmt.Sprintf("the row has %d cells where %d are expected; put quotes around cells that hold a %s", cells, l.width, delimiterName(l.delimiter))
	case cells == 1:
		return fmt.Sprintf("the row has 1 cell where %d are expected; complete or remove it", l.kept)
	}
	return fmt.Sprintf("the row has %d cells where %d are expected; complete or remove it", cells, l.kept)
}

// takeSpill deals with cells beyond the last named column. Text got there by being split at a
// delimiter, and is put together again.
func (l *Layout) takeSpill(p *chunk.Piece, row []table.Span, line int64) (fault string) {
	last := len(l.fields) - 1
	name := table.Quote(l.fields[last].Name)
	if own := p.Cell(row[last]); l.numbers.columns[last] == ofNumbers {
		if !table.IsMissing(own) && spellingOf(own) == notNumber {
			return "the row runs past the last named column, " + name + "; put quotes around cells that hold a " + delimiterName(l.delimiter)
		}
		p.Notes.Warn(p.At(line), "cells beyond the last named column, "+name+", are left out; name their columns in the header to keep them")
		return ""
	}
	for allEmpty(row[len(row)-1:]) {
		row = row[:len(row)-1]
	}
	start := len(p.Text)
	for i, s := range row[last:] {
		if i > 0 {
			p.Text = append(p.Text, l.delimiter...)
		}
		p.Text = append(p.Text, p.Cell(s)...)
	}
	row[last] = chunk.Trim(p.Text, chunk.Span(start, len(p.Text)))
	p.Notes.Warn(p.At(line), "cells beyond the last named column, "+name+", are joined to it; name their columns in the header to keep them apart")
	return ""
}

// dropTotals removes a last row that says "Total" and otherwise holds only numbers.
func (l *Layout) dropTotals(p *chunk.Piece) {
	last, numbers, word := p.Rows-1, 0, -1
	if l.header == nil || last < 0 || p.Line <= int64(l.Skip)+1 && last < 2 {
		return
	}
	for j := range p.Columns {
		switch c := p.Cell(p.Columns[j].Cells[last]); {
		case len(c) == 0:
		case word < 0 && numbers == 0 && totalsWord.Match(c):
			word = j
		case spellingOf(c) != notNumber:
			numbers++
		default:
			return
		}
	}
	if word < 0 || numbers == 0 || slices.ContainsFunc(p.Columns[word].Cells[:last], func(s table.Span) bool { return totalsWord.Match(p.Cell(s)) }) {
		return
	}
	p.Notes.Warn(p.At(lineOf(p, last)), "the last row holds totals and is passed over; move it up if it is data")
	dropRows(p, []int{last})
}

func lineOf(p *chunk.Piece, row int) int64 {
	if len(p.Origin.Lines) > 0 {
		return p.Origin.Lines[row]
	}
	return p.Line + int64(row)
}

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
		kept, from = append(kept, all[from:i]...), i+1
	}
	return append(kept, all[from:]...)
}

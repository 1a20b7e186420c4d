package delimited

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
)

// content is what the sample says of a column.
type content uint8

const (
	ofText content = iota
	ofNothing
	ofNumbers
)

// numbers is how a file writes its numbers.
type numbers struct {
	mark    byte // '.' or ','; 0 if it is decided for each value
	assumed bool // the mark is the usual one, and nothing in the file confirms it
	always  bool // the sample has notations that a search for one byte cannot find
	columns []content
	units   []rune // each column's currency or percent sign, or 0
}

// columnStats counts the notations in a column of the sample.
type columnStats struct {
	count                     [unmarked + 1]int
	lists, filled, accounting int
	first                     notation // the first that implies a mark
	unit                      rune
	mixedUnits                bool
}

// isMissing spares long cells the search among the words for a missing value.
func isMissing(cell []byte) bool { return len(cell) < 8 && table.IsMissing(cell) }

func columnStatsOf(rows []record, column int) columnStats {
	c := countNotations(rows, column, 0)
	if c.count[notNumber] > 0 {
		unit, mixed := unitOf(rows, column)
		if unit != 0 {
			c = countNotations(rows, column, unit)
		}
		c.unit, c.mixedUnits = unit, mixed
	}
	return c
}

func countNotations(rows []record, column int, unit rune) (c columnStats) {
	var buffer [maxNumberLen]byte
	for _, r := range rows {
		if column >= len(r.cells) {
			continue
		}
		cell := withoutUnit(buffer[:0], r.cells[column], unit)
		s := notationOf(cell)
		if s == notNumber && isMissing(cell) {
			continue
		}
		c.count[s]++
		c.filled++
		switch {
		case s == notNumber && len(bytes.TrimLeft(cell, "0123456789,.")) == 0:
			c.lists++ // such as 1,2,3 or 1.10.2
		case s != notNumber && (cell[0] == '(' || cell[len(cell)-1] == '-'):
			c.accounting++
		}
		if c.first == notNumber && (s == pointOnly || s == commaOnly) {
			c.first = s
		}
	}
	return c
}

func (c columnStats) content() content {
	switch {
	case c.filled == 0:
		return ofNothing
	case c.count[notNumber]*2 < c.filled && c.lists*50 <= c.filled:
		return ofNumbers
	}
	return ofText
}

// detectNumbers finds the columns of numbers and their decimal mark.
func (l *Layout) detectNumbers(rows []record, h *Hints) {
	n := numbers{columns: make([]content, len(l.fields)), units: make([]rune, len(l.fields))}
	marks := make([]notation, len(l.fields))
	var votes [unmarked + 1]int
	// Columns that will be matched by position may be needed whatever their names.
	inHeader := func(name string) bool { return l.header != nil && l.header.known[table.Key(name)] }
	byName := h.Want != nil && (h.Width == 0 || slices.ContainsFunc(h.Names, inHeader))
	for j, f := range l.fields {
		// Without a header, the name may be another column's if some are left out.
		named := l.header != nil || h.Width == 0 || h.Width == len(l.fields)
		if byName && !h.Want(f.Name) || named && h.Verbatim != "" && table.Key(f.Name) == table.Key(h.Verbatim) {
			continue
		}
		c := columnStatsOf(rows, j)
		n.units[j] = c.unit
		if c.mixedUnits {
			h.Notes.Warn(h.Path, "the numbers of column "+table.Quote(f.Name)+
				" differ in their currency or percent signs and are read as they stand; convert them to one unit")
		}
		n.columns[j] = c.content()
		if n.columns[j] == ofNumbers {
			marks[j] = c.first
			if points, commas := c.count[pointOnly], c.count[commaOnly]; points > commas {
				marks[j] = pointOnly
			} else if commas > points {
				marks[j] = commaOnly
			}
			votes[marks[j]]++
			n.always = n.always || c.accounting > 0 || n.units[j] != 0
		}
	}
	switch {
	case h.Decimal != 0:
		n.mark = h.Decimal
	case votes[commaOnly] > 0 && (votes[pointOnly] == 0 || l.delimiter == ";"):
		n.mark = ','
		h.Notes.Note(h.Path, "numbers have a decimal comma (--decimal overrides)")
	case votes[pointOnly] > 0:
		n.mark = '.'
	case h.FallbackDecimal != 0:
		n.mark = h.FallbackDecimal
	case h.Earlier != nil && h.Earlier.delimiter == l.delimiter:
		n.mark, n.assumed = h.Earlier.numbers.mark, h.Earlier.numbers.assumed
	case l.delimiter != ";":
		n.mark, n.assumed = '.', true
	}
	for j, mark := range marks {
		if mark == commaOnly && n.mark == '.' || mark == pointOnly && n.mark == ',' {
			n.columns[j] = ofText
			h.Notes.Warn(h.Path, "column "+table.Quote(l.fields[j].Name)+" does not use the "+markNames[n.mark]+
				" and is read as it stands (--decimal overrides)")
		}
		if n.units[j] != 0 && n.columns[j] == ofNumbers {
			h.Notes.Note(h.Path, "the numbers of column "+table.Quote(l.fields[j].Name)+" are read without their "+
				string(n.units[j])+" sign")
		}
	}
	l.numbers = n
}

var markNames = map[byte]string{',': "decimal comma", '.': "decimal point"}

// mayNeedNormalizing reports whether a chunk holds any byte that normalizing a number could change.
// OnlySeparators says that it has no marks but its separators.
func (l *Layout) mayNeedNormalizing(p *chunk.Piece, onlySeparators bool) bool {
	text := p.Text
	return l.numbers.always || l.numbers.mark != '.' && has(text, '.') || !onlySeparators && (!p.ASCII ||
		has(text, ' ') || has(text, '\'') || has(text, '(') || has(text, ',') && (l.delimiter != "," || has(text, '"')))
}

// numberFault is a cell that cannot be normalized.
type numberFault struct {
	row, column int
	notation    notation
}

// normalizeNumbers rewrites, in place, the numbers that are not in plain notation.
func (l *Layout) normalizeNumbers(p *chunk.Piece, w *work, onlySeparators bool) error {
	if !l.mayNeedNormalizing(p, onlySeparators) {
		return nil
	}
	w.faults = w.faults[:0]
	for j, content := range l.numbers.columns {
		if content == ofText {
			continue
		}
		cells, noted := p.Columns[j].Cells, false
		for i, s := range cells {
			cell := p.Cell(s)
			if isPlain(cell, l.numbers.mark == '.') || cell[len(cell)-1] == '-' && !l.numbers.always {
				continue
			}
			number := withoutUnit(w.bare[:0], cell, l.numbers.units[j])
			form := notationOf(number)
			mark, ok := l.markFor(number, form)
			if !ok && (content == ofNumbers || form == ambiguous) {
				w.faults = append(w.faults, numberFault{i, j, form})
			}
			if !ok || form == notNumber {
				continue
			}
			if form == ambiguous && l.numbers.assumed && !noted {
				p.Notes.Note(p.At(lineOf(p, i)), "commas in numbers separate thousands (--decimal overrides)")
				noted = true
			}
			w.number, _ = normalize(w.number[:0], number, mark)
			cells[i].End = s.Start + uint32(copy(cell, w.number))
		}
	}
	return l.rejectNumbers(p, w.faults)
}

// isPlain reports whether a cell is sure to need no normalizing.
func isPlain(cell []byte, points bool) bool {
	for i, c := range cell {
		if c-'0' > 9 && (c != '.' || !points) && (c != '-' || i > 0) {
			return false
		}
	}
	return true
}

// markFor returns the decimal mark by which to read a cell, unless it is in doubt.
func (l *Layout) markFor(cell []byte, s notation) (mark byte, ok bool) {
	mark = l.numbers.mark
	switch s {
	case pointOnly:
		return '.', mark != ','
	case commaOnly:
		return ',', mark != '.'
	case ambiguous:
		// Those who write decimal commas do not separate cells with commas.
		return mark, mark != 0 && (!l.numbers.assumed || l.delimiter == "," || !has(cell, ','))
	}
	return '.', true
}

func (l *Layout) rejectNumbers(p *chunk.Piece, faults []numberFault) error {
	if len(faults) == 0 {
		return nil
	}
	slices.SortStableFunc(faults, func(a, b numberFault) int { return cmp.Compare(a.row, b.row) })
	var rows []int
	for _, f := range slices.CompactFunc(faults, func(a, b numberFault) bool { return a.row == b.row }) {
		column := &p.Columns[f.column]
		value := table.Quote(p.Cell(column.Cells[f.row]))
		if f.notation == ambiguous { // the file is in doubt, so skipping the row would not help
			const format = "%s could have decimals or a thousands separator; pass --decimal point or --decimal comma"
			return errors.New(p.Origin.Errorf(f.row, column.Name, format, value).Error())
		}
		reason := value + " does not fit the " + markNames[l.numbers.mark] +
			" by which the file is read; correct the value, or pass --decimal with the other mark"
		if err := p.Reject(lineOf(p, f.row), column.Name, reason); err != nil {
			return err
		}
		rows = append(rows, f.row)
	}
	dropRows(p, rows)
	return nil
}

package delimited

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
)

// Hints is what is known of a file besides its content. The fallbacks apply unless the content
// contradicts them.
type Hints struct {
	Path                         string
	Declared                     bool // a flag or the file's name says that it is delimited
	Forced                       bool // a flag does
	Delimiter, FallbackDelimiter string
	Header, FallbackHeader       *bool
	Decimal, FallbackDecimal     byte     // '.' or ','
	Names                        []string // that the header may have
	Width                        int      // in training; 0 when not scoring
	Prose                        bool     // lines of text are expected
	Spaces                       bool     // may separate cells
	KeepEmpty                    bool     // a row of separators among others is a row
	Verbatim                     string   // a column that has no numbers
	Want                         func(name string) bool
	Earlier                      *Layout // of another part of the same data
	Notes                        *chunk.Notes
}

// Layout is all that is needed to parse any chunk of a file.
type Layout struct {
	dialect
	Skip    int // lines before the first row
	Sampled int // rows from which it was detected

	header  *headerNames // nil if there is none
	fields  []table.Field
	kept    int // the fields after these are left out while they are empty
	numbers numbers

	keepEmpty bool
}

// Width returns the number of cells in a row.
func (l *Layout) Width() int { return l.width }

var separatorLine = lazy.Regexp(`^"?(?i:sep)=([^\n])"?[,;\t]*\n`)

// Sniff detects a file's layout from a sample. The layout is nil if it is plain text.
func Sniff(sample Sample, h Hints) (*Layout, error) {
	skip := 0
	if m := separatorLine().FindSubmatch(sample.Text[:min(len(sample.Text), 4096)]); m != nil {
		sample.Text, skip = sample.Text[len(m[0]):], 1
		h.Declared = true
		h.Delimiter = cmp.Or(h.Delimiter, string(m[1]))
	}
	sn := newSniffer(&h)
	t := sn.chooseDelimiter(sample)
	if t == nil {
		return nil, nil
	}
	if t.width > chunk.MaxColumns {
		return nil, fmt.Errorf("%s: rows have more than the limit of 1,000,000 columns; "+
			"check the delimiter and the line ends, or use a sparse format such as LIBSVM", h.Path)
	}
	l := &Layout{dialect: t.dialect, keepEmpty: h.KeepEmpty}
	rows := t.rows
	// Later parts get a shorter look, unless they have yet to show their decimal mark.
	if e := h.Earlier; len(rows) == trialRows && (e == nil || e.Sampled < manyRows || e.numbers.mark == 0) {
		rows = t.records(sample, math.MaxInt)
	}
	if len(rows) == 0 {
		l.Skip = skip + bytes.Count(sample.Text, newline)
		l.nameByPosition(nil, &h)
		l.detectNumbers(nil, &h)
		return l, nil
	}
	if h.Delimiter == "" && l.width > 1 {
		h.Notes.Note(h.Path,
			"read as "+delimiterName(l.delimiter)+"-separated (--delimiter and --input-format override)")
	} else if h.Delimiter == "" {
		h.Notes.Note(h.Path, "read as CSV with one column (--delimiter and --input-format override)")
	}
	header, first := sn.findHeader(rows, l.width)
	body := rows[first:]
	if header >= 0 {
		l.Skip = rows[first-1].next
		l.nameByHeader(&rows[header], body, &h)
	} else {
		if first > 0 {
			l.Skip = body[0].line
		}
		l.nameByPosition(body, &h)
	}
	l.Skip += skip
	l.Sampled = len(body)
	l.detectNumbers(slices.DeleteFunc(body, func(r record) bool { return !l.fits(len(r.cells)) }), &h)
	return l, nil
}

// chooseDelimiter returns nil for plain text.
func (sn *sniffer) chooseDelimiter(sample Sample) *trial {
	if sn.Delimiter != "" {
		t := try(sample, sn.Delimiter)
		if t.fit() < 0.5 && t.first != 0 {
			t.width = 1
		}
		if t.fitting == 0 && sn.Width == 0 && bestTrial(sample).fit() == 1 {
			sn.Notes.Warn(sn.Path,
				"the delimiter does not occur, so rows have one column; leave out --delimiter to detect it")
		}
		return t
	}
	if e := sn.Earlier; e != nil && e.width > 1 {
		if t := try(sample, e.delimiter); t.width == e.width && t.fit() >= 0.5 {
			if t.quoting == lenient || len(t.rows) < e.Sampled && e.quoting == bare && t.quoting != strict {
				t.quoting = e.quoting
			}
			return t
		}
	}
	t := bestTrial(sample)
	if sn.FallbackDelimiter != "" {
		f := try(sample, sn.FallbackDelimiter)
		fits := f.fit() >= 0.5 && (f.width <= sn.Width || sn.Width == 0 || sn.named(f.rows[0].cells))
		if fits && (f.fit() >= t.fit() || f.width == sn.Width) && (!sn.Prose || sn.isTable(f)) {
			return f
		}
	}
	if colons := sn.tryDoubleColons(sample, t); colons != nil {
		return colons
	}
	isTable := sn.isTable(t)
	if isTable && (t.delimiter != "\t" || t.width == sn.Width || !t.isAligned()) {
		return t
	}
	one := try(sample, "")
	if len(one.rows) == 0 || !isTable && sn.named(one.rows[0].cells) {
		return one
	}
	if spaces := sn.trySpaces(sample); spaces != nil {
		return spaces
	}
	if isTable {
		return t
	}
	if sn.Forced || sn.Header != nil && *sn.Header {
		return one
	}
	if sn.Prose {
		if sn.Declared && slices.ContainsFunc(one.rows, func(r record) bool { return r.quoted > 0 }) {
			return one
		}
		return nil
	}
	if sn.Declared || columnStatsOf(one.rows[min(1, len(one.rows)-1):], 0).content() == ofNumbers {
		return one
	}
	return nil
}

// isTable reports whether a delimiter separates columns, and is not just part of the text.
func (sn *sniffer) isTable(t *trial) bool {
	if t.fitting == 0 {
		return false
	}
	first, body := &t.rows[t.first], t.rows[t.first:]
	if sn.named(first.cells) || len(t.rows[0].cells) > 1 && sn.named(t.rows[0].cells) {
		return true
	}
	headed := t.first < maxTitles && len(body) > 1 && sn.score(first, body[1:]) >= strong
	if t.first > 0 && len(t.rows[0].cells) == 1 && !headed && t.delimiter == "," && isOneColumn(t, sn) {
		return false
	}
	fit := t.fit()
	spaced := count(body, func(r record) bool { return r.spaced > 0 })
	punctuation := t.delimiter > " " && t.delimiter != "|" && spaced*2 >= t.fitting
	switch {
	case sn.Prose:
		separates := !punctuation || sn.Declared && fit == 1 && !isIndex(body)
		return headed && fit >= 0.9 || separates && t.width <= sn.Width && fit >= 0.5 && hasColumnOf(t, isWord)
	case sn.Declared:
		return fit >= 0.5 || headed || len(t.rows[0].cells) > 1 && (t.delimiter == "," || t.delimiter == "\t")
	case headed && t.fitting*2 >= len(body):
		return true
	case t.first > 0 && t.fitting == 1:
		return false
	case fit >= 0.5 && hasColumnOf(t, isNumber):
		return true
	case t.delimiter > " " && t.fitting < 20 && !hasColumnOf(t, isWord):
		return false // a few sentences can have the same punctuation by chance
	case punctuation:
		return fit >= 0.9 && (t.fitting >= 20 || t.width == sn.Width || first.spaced == 0 && t.fitting > 2)
	}
	return fit >= 0.75 || fit >= 0.5 && t.first == 0
}

// isOneColumn reports whether a first line without commas names the one column of a file.
func isOneColumn(t *trial, sn *sniffer) bool {
	if t.rows[0].isComment() {
		return false
	}
	if sn.named(t.rows[0].cells) || t.fit() < 0.8 && t.fitting+t.first < len(t.rows) {
		return true
	}
	return !slices.ContainsFunc(t.rows[1:], func(r record) bool { // decimal commas
		return r.quoted > 0 || r.spaced == 0 && !isNumber(bytes.Join(r.cells, []byte(",")))
	})
}

var wordPattern = lazy.Regexp(`^[-+_]*[\pL\pN][^ ]*$`)

func isWord(cell []byte) bool { return wordPattern().Match(cell) }

// hasColumnOf reports whether the cells of some column, below the first row, are all of a kind.
func hasColumnOf(t *trial, kind func(cell []byte) bool) bool {
	rows := t.rows[min(t.first+1, len(t.rows)-1):]
	for column := range min(t.width, maxScoredColumns) {
		seen, all := false, true
		for _, r := range rows {
			if all && len(r.cells) == t.width && len(r.cells[column]) > 0 {
				seen, all = true, kind(r.cells[column])
			}
		}
		if seen && all {
			return true
		}
	}
	return false
}

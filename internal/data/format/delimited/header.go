package delimited

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/table"
)

const (
	maxTitles        = 100 // rows above a header
	manyRows         = 100
	maxScoredRows    = 1000
	maxScoredColumns = 200
)

// sniffer detects a file's delimiter and header.
type sniffer struct {
	*Hints
	known map[string]bool // keys of the names that a header is expected to have
}

func newSniffer(h *Hints) *sniffer {
	sn := &sniffer{Hints: h, known: map[string]bool{}}
	for _, name := range h.Names {
		sn.known[table.Key(name)] = true
	}
	if h.Earlier != nil && h.Earlier.header != nil {
		maps.Copy(sn.known, h.Earlier.header.known)
	}
	delete(sn.known, "")
	return sn
}

// named reports whether a row has the names that are expected. One word is enough unless many
// are expected; numbers count only if the whole row is such names.
func (sn *sniffer) named(cells [][]byte) bool {
	if len(sn.known) == 0 {
		return false
	}
	found, words, filled, numbers := map[string]bool{}, 0, 0, 0
	for _, c := range cells {
		key := table.Key(string(c))
		number := isNumber(c)
		if key != "" {
			filled++
		}
		switch {
		case sn.known[key] && !found[key]:
			found[key] = true
			if !number {
				words++
			}
		case number:
			numbers++
		}
	}
	if words == 0 {
		return len(found) == filled && filled >= 2 && filled >= len(sn.known)-1
	}
	// A row of data can hold a word that is also a name, but then its numbers give it away.
	return words*3 >= min(len(sn.known), filled) && (words >= numbers || len(sn.known) <= 2)
}

// findHeader finds the header among title lines, export details and rows of units. It returns its
// index, or -1 if there is none, and that of the first row of data.
func (sn *sniffer) findHeader(rows []record, width int) (header, body int) {
	if sn.Header != nil && !*sn.Header {
		for body < len(rows)-1 && rows[body].isStrayComment(width) {
			body++
		}
		return -1, body
	}
	header, score := sn.bestHeader(rows, width)
	if sn.Header == nil && !sn.accepts(score) {
		for width > 1 && body < header && (sn.isTitle(rows[body:], width) || rows[body].isStrayComment(width)) {
			body++
		}
		if body > 0 {
			sn.Notes.Warn(sn.Path, linesUpTo(rows[body].line)+" skipped as a title (--no-header overrides)")
		}
		return -1, body
	}
	body = header + 1
	if width > 1 && body < len(rows) && isSecondHeading(&rows[body], rows[body+1:]) {
		first, second := &rows[header], &rows[body]
		if !sn.named(first.cells) && (sn.named(second.cells) || distinct(second) > distinct(first)) {
			header++
		} else {
			sn.Notes.Warn(fmt.Sprintf("%s, line %d", sn.Path, second.line+1),
				"the row under the header looks like units or a rule and is skipped; move it down if it is data")
		}
		body++
	}
	if header > 0 {
		sn.Notes.Note(sn.Path,
			linesUpTo(rows[header].line)+" skipped as a title above the header (--no-header overrides)")
	}
	if sn.Header == nil {
		sn.Notes.Note(sn.Path, "the first row is a header (--no-header overrides)")
	}
	return header, body
}

func linesUpTo(n int) string {
	if n == 1 {
		return "line 1 is"
	}
	return "lines 1 to " + strconv.Itoa(n) + " are"
}

// accepts reports whether a score makes a header, given what was so in training and other parts.
func (sn *sniffer) accepts(score float64) bool {
	switch {
	case sn.FallbackHeader != nil && !*sn.FallbackHeader:
		return score >= 2*strong
	case sn.Earlier != nil || sn.Width > 0: // the expected names would have made the score certain
		return score >= strong
	}
	return score > 0
}

// bestHeader returns the row most like a header among the first and those below titles.
func (sn *sniffer) bestHeader(rows []record, width int) (best int, score float64) {
	last := 0 // the first row that cannot be a title
	if width > 1 {
		usual, gap := rows[len(rows)*2/3].filled, 0
		for i := range min(len(rows)-1, 12) {
			if rows[i].afterGap {
				gap = i
			}
		}
		for ; last < min(len(rows)-1, maxTitles); last++ {
			r := &rows[last]
			full := r.filled >= usual || r.filled > max(2, width/2)
			if full && len(r.cells) == width && last >= gap && !r.isComment() {
				break
			}
		}
	}
	best = -1
	for i := range last + 1 {
		r := &rows[i]
		if i < last && sn.isTitle(rows[i:], width) {
			continue
		}
		if s := sn.score(r, rows[i+1:]); best < 0 || outranks(r, s, &rows[best], score, width) {
			best, score = i, s
		}
	}
	return best, score
}

// outranks reports whether a row is a likelier header than one above it.
func outranks(r *record, score float64, above *record, aboveScore float64, width int) bool {
	fits := func(r *record) bool { return len(r.cells) >= width-1 && r.used <= width }
	switch {
	case above.isStrayComment(width):
		return true
	case !fits(r):
		return false
	case above.filled == 1 && r.filled > 1 && aboveScore < certain:
		return score > 0 && (score >= 2 || above.used == 1)
	}
	return score >= 2 && (score >= aboveScore || !fits(above))
}

// isTitle reports whether the first of several rows is a lone phrase that is no part of the table.
func (sn *sniffer) isTitle(rows []record, width int) bool {
	r, next := &rows[0], &rows[1]
	switch {
	case r.used > 1 || isNumber(r.cells[0]):
		return false
	case len(r.cells) == 1: // unless R wrote it above an index and one column
		return width > 2 || r.quoted == 0 || next.quoted == 0 || sn.score(next, rows[2:]) > 0
	}
	// A spreadsheet pads a title to the width of the table.
	score := sn.score(r, rows[1:])
	return next.filled > 1 && score < certain && (next.afterGap && score > -2 || width > 2 && score >= strong)
}

// isSecondHeading reports whether a row has no number, and words above the columns of numbers.
func isSecondHeading(r *record, below []record) bool {
	below = below[:min(len(below), maxScoredRows)]
	words, values, marked := 0, 0, false
	if r.filled > 1 && !slices.ContainsFunc(r.cells, func(c []byte) bool { return len(bytes.Trim(c, "-=:")) > 0 }) {
		return true // a rule, as database shells draw
	}
	for column, cell := range r.cells[:min(len(r.cells), maxScoredColumns)] {
		if isMissing(cell) || cell[0] == '#' && len(cell) > 1 {
			continue
		}
		if isNumber(cell) {
			return false
		}
		values++
		if c := columnStatsOf(below, column); c.filled >= 2 && c.count[notNumber] == 0 && leadingDigits(cell) == 0 {
			words++
			marked = marked || unitMark().Match(cell)
		}
	}
	return words >= 2 || marked || words == 1 && values == 1
}

// unitMark matches what only a unit looks like: brackets, or a sign of money, percent or degrees.
var unitMark = lazy.Regexp(`^[(\[]|^\D*[\p{Sc}%‰°]\D*$`)

func distinct(r *record) int {
	names := slices.DeleteFunc(slices.Clone(r.cells), func(c []byte) bool { return len(c) == 0 })
	slices.SortFunc(names, bytes.Compare)
	return len(slices.CompactFunc(names, bytes.Equal))
}

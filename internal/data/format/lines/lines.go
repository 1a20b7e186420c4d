// Package lines parses the formats that have a row a line and no header: LIBSVM, libffm, Vowpal Wabbit,
// fastText and plain text.
package lines

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
)

// The columns that formats have of their own.
var (
	LabelField = table.Field{Name: "label", Role: table.Label}
	TextField  = table.Field{Name: "text", Form: table.Prose}
)

// labelList matches the several labels of a line of LIBSVM, libffm or Vowpal Wabbit.
var labelList = lazy.Regexp(`^(0|[1-9]\d*)(,(0|[1-9]\d*))+$`)

const notALabelList = " is neither a number nor whole numbers between commas, such as 3,17; correct it"

// labelCell returns the cell of a label that has been checked.
func labelCell(p *chunk.Piece, word table.Span) table.Span {
	if !slices.Contains(p.Cell(word), ',') {
		return word
	}
	return p.AddText(bytes.ReplaceAll(p.Cell(word), []byte(","), []byte(table.LabelSeparator)))
}

// ParseText is the chunk.Parser of plain text, in which every line is a row.
func ParseText(p *chunk.Piece) error {
	p.Naming = table.ByKey
	c := &p.Columns[p.AddColumn(TextField)]
	for start := 0; start < len(p.Text); p.Rows++ {
		end := start + bytes.IndexByte(p.Text[start:], '\n')
		c.Cells = append(c.Cells, chunk.Trim(p.Text, chunk.Span(start, end)))
		start = end + 1
	}
	return nil
}

func isNumber(word []byte) bool {
	_, ok := table.ParseNumber(word)
	return ok
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

// token returns the bounds of the first run without spaces in text[at:end]; they are equal if
// there is none.
func token(text []byte, at, end int) (start, stop int) {
	for at < end && isSpace(text[at]) {
		at++
	}
	for stop = at; stop < end && !isSpace(text[stop]); {
		stop++
	}
	return at, stop
}

// dropIfEmpty removes a column that has nothing in it.
func dropIfEmpty(p *chunk.Piece, column int) {
	dropped := p.Columns[column]
	if slices.ContainsFunc(dropped.Cells, func(s table.Span) bool { return s.Start < s.End }) {
		return
	}
	// Rotating keeps the buffers of every column apart.
	last := len(p.Columns) - 1
	copy(p.Columns[column:], p.Columns[column+1:])
	p.Columns[last] = dropped
	p.Columns = p.Columns[:last]
}

// stagger makes room for a cell a line in one of the first columns, each at another offset in its page. Columns that
// grow in step would otherwise compete for the same sets of the cache.
func stagger(c *table.Column, column, lines int) {
	const staggered, cacheLine = 128, 64
	if column < staggered && cap(c.Cells) < lines {
		cells, rows := 2*column*cacheLine/8%512, (2*column+1)*cacheLine/4%1024
		c.Cells = make([]table.Span, cells, cells+2*lines)[cells:]
		c.Rows = make([]uint32, rows, rows+2*lines)[rows:]
	}
}

// addFeature appends a cell to a Sparse column.
func addFeature(c *table.Column, name table.Span, row int, value float64) {
	c.Values.Add(len(c.Cells), value)
	c.Cells, c.Rows = append(c.Cells, name), append(c.Rows, uint32(row))
}

// dropFeatures removes the cells of the last row from a Sparse column.
func dropFeatures(c *table.Column, row int) {
	n := len(c.Rows)
	for n > 0 && c.Rows[n-1] == uint32(row) {
		n--
	}
	c.Cells, c.Rows, c.Values = c.Cells[:n], c.Rows[:n], c.Values[:min(n, len(c.Values))]
}

// leadingDigits returns how many of a word's bytes, from the lowest, are digits.
func leadingDigits(word uint64) int {
	const ones = 0x0101010101010101
	word ^= '0' * ones
	return bits.TrailingZeros64((word|(word+0x76*ones))&(0x80*ones)) / 8
}

// scanIndex returns the digits from text[start] to a colon, without leading zeros.
func scanIndex(text []byte, start int) (index table.Span, ok bool) {
	end := start
	if start+8 <= len(text) {
		end += leadingDigits(binary.LittleEndian.Uint64(text[start:]))
	}
	for text[end]-'0' <= 9 {
		end++
	}
	for text[start] == '0' && start+1 < end {
		start++
	}
	return chunk.Span(start, end), start < end && text[end] == ':'
}

var powersOfTen = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// endsValue marks the bytes that can follow a feature's value.
var endsValue = [256]bool{' ': true, '\t': true, '\n': true, '|': true, '#': true}

// scanValue reads the number at text[i], up to a byte of endsValue, with which text ends. It
// agrees with table.ParseNumber, and finds the end in the same pass.
func scanValue(text []byte, i int) (x float64, end int, ok bool) {
	start := i
	if text[i] == '-' {
		i++
	}
	var mantissa uint64
	first, scale := i, 0
	for ; text[i]-'0' <= 9; i++ {
		mantissa = mantissa*10 + uint64(text[i]-'0')
	}
	digits := i - first
	if text[i] == '.' {
		for i++; text[i]-'0' <= 9; i, scale = i+1, scale+1 {
			mantissa = mantissa*10 + uint64(text[i]-'0')
		}
		digits += scale
	}
	if text[i] == 'e' && text[i+1] == '-' && text[i+2]-'0' <= 9 && text[i+3]-'0' <= 9 { // as printf's %e
		scale += int(text[i+2]-'0')*10 + int(text[i+3]-'0')
		i += 4
	}
	if endsValue[text[i]] && digits > 0 && digits <= 19 && mantissa <= 1<<53 && scale < len(powersOfTen) {
		// Both operands are exact, so the quotient is correctly rounded.
		x = float64(int64(mantissa)) / powersOfTen[scale]
		if text[start] == '-' {
			x = 0 - x
		}
		return x, i, true
	}
	for !endsValue[text[i]] {
		i++
	}
	x, ok = table.ParseNumber(text[start:i])
	return x, i, ok
}

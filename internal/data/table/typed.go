package table

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// A typed cell is a number or a time whose value is in Column.Values. Its text is a template, which
// says how the value is written and which many cells share. So a column can mix typed cells with
// text, and loses nothing by being typed.
//
//	number: mark, 'i' if it is whole or else 'f', style
//	time:   mark, 't', where the clock starts, its length, the time at the last noon or midnight
//
// A time's value is the seconds since then. Stores hold templates.
const typedMark = " \xff" // no other cell starts with a space

// NumberStyle is how a number is written: with so many decimals, or as one of the constants.
type NumberStyle byte

// The styles that have as few digits as read back the same.
const (
	Shortest64 NumberStyle = 64
	Shortest32 NumberStyle = 32 // the value is a float32
)

// MaxTyped bounds the size of a typed number. Larger ones, which may be ids, are text.
const MaxTyped = 1e15

// exactDigits is how many digits always come back from a float64 as they were.
const exactDigits = 15

// AppendNumberTemplate appends the template of some numbers. A reader need not know if they are whole.
func AppendNumberTemplate(dst []byte, style NumberStyle, whole bool) []byte {
	kind := byte('f')
	if whole {
		kind = 'i'
	}
	return append(append(dst, typedMark...), kind, byte(style))
}

// IsTyped reports whether a cell is a template.
func IsTyped(cell []byte) bool { return len(cell) >= 4 && string(cell[:2]) == typedMark }

// IsTypedNumber reports whether a cell is the template of a number.
func IsTypedNumber(cell []byte) bool { return len(cell) == 4 && IsTyped(cell) }

// IsTypedTime reports whether a cell is the template of a time.
func IsTypedTime(cell []byte) bool {
	return len(cell) > timeHeader && IsTyped(cell) && cell[4] >= minClock && cell[4] <= maxClock &&
		timeHeader+int(cell[3])+int(cell[4]) <= len(cell)
}

// StyleOf returns the style of a number's template, and whether the number is known to be whole.
func StyleOf(template []byte) (style NumberStyle, whole bool) {
	return NumberStyle(template[3]), template[2] == 'i'
}

// NumberOf is ParseNumber for a cell that may be typed.
func NumberOf(cell []byte, value float64) (float64, bool) {
	if !IsTypedNumber(cell) {
		return ParseNumber(cell)
	}
	if style, _ := StyleOf(cell); style == Shortest32 {
		return Widen(value), true
	}
	return value, true
}

// TypeNumber reads a number whose text a style gives back. Only an exponent, and digits past the 15th,
// come back in another form: see Respell.
func TypeNumber(cell []byte) (x float64, style NumberStyle, ok bool) {
	x, point, end, ok := parseDecimal(cell)
	if !ok || !(math.Abs(x) < MaxTyped) {
		return 0, 0, false
	}
	start := int(signLength[cell[0]])
	decimals := end - point - 1
	switch {
	case cell[0] == '+' || point == start || decimals == 0 || point > start+1 && cell[start] == '0':
		return 0, 0, false
	case end < len(cell): // 12e34567 is more often a hexadecimal id
		return x, Shortest64, decimals > 0 || !isDigit(cell[end+1])
	case end-start-1 > exactDigits:
		return x, Shortest64, true
	case decimals < 0:
		return x, Shortest64, x != 0 || start == 0
	case cell[end-1] != '0' && decimals < 9:
		return x, Shortest64, true
	}
	return x, NumberStyle(decimals), x != 0 || start == 0
}

// Respell returns a cell as it is after being typed.
func Respell(cell []byte) []byte {
	if len(cell) <= exactDigits && !mayHaveExponent(cell) {
		return cell
	}
	x, style, ok := TypeNumber(cell)
	if !ok {
		return cell
	}
	return AppendStyled(nil, x, style)
}

// mayHaveExponent reports whether a cell has an e, and a point or a sign.
func mayHaveExponent(cell []byte) bool {
	var kinds byte
	for _, c := range cell {
		kinds |= exponentParts[c]
	}
	return kinds == 3
}

var exponentParts = [256]byte{'e': 1, 'E': 1, '.': 2, '+': 2, '-': 2}

// AppendStyled appends the text of a typed number.
func AppendStyled(dst []byte, x float64, style NumberStyle) []byte {
	if style == Shortest64 || style == Shortest32 {
		return AppendNumber(dst, x, int(style))
	}
	return strconv.AppendFloat(dst, x, 'f', int(style), 64)
}

// Widen returns the number that a float32 is read as when it is written as text: 0.7, not 0.69999999.
func Widen(x float64) float64 {
	if x == math.Trunc(x) && math.Abs(x) <= 1<<24 {
		return x
	}
	var buffer [48]byte
	x, _ = ParseNumber(AppendNumber(buffer[:0], x, 32))
	return x
}

const (
	timeHeader         = 5
	minClock, maxClock = 4, 18 // the lengths of 9:05 and 09:05:01.123456789
	halfDay            = 12 * 60 * 60
)

// TypeTime appends the template of a cell that has a clock, such as 9:05 or 21:05:30.25, and returns its
// value. It does not check the rest of the cell.
func TypeTime(dst, cell []byte) (template []byte, seconds float64, ok bool) {
	colon := bytes.IndexByte(cell, ':')
	if colon >= 4 && isDigit(cell[colon-3]) && isDigit(cell[colon-4]) { // 31/Jan/2024:21:05:30
		colon += 1 + bytes.IndexByte(cell[colon+1:], ':')
	}
	if colon < 1 || len(cell) > maxDateLength {
		return dst, 0, false
	}
	s := newDateScanner(cell)
	s.at = colon - 1
	if s.at > 0 && isDigit(cell[s.at-1]) {
		s.at--
	}
	start := s.at
	if start > 0 && strings.IndexByte(" Tt_:", cell[start-1]) < 0 { // the digits are the date's
		return dst, 0, false
	}
	hour, digits := s.number(2)
	if digits == 0 || !s.take(':') || !s.twoDigits(&s.minute) || hour > 23 || s.minute > 59 {
		return dst, 0, false
	}
	nanoseconds := 0
	s.second = 0
	if s.take(':') {
		if !s.twoDigits(&s.second) || s.second > 59 {
			return dst, 0, false
		}
		if s.peek(0) == '.' && isDigit(s.peek(1)) {
			s.at++
			nanoseconds, digits = s.number(9)
			nanoseconds *= int(math.Pow10(9 - digits))
		}
	}
	end := s.at
	if isDigit(s.peek(0)) || hour > 12 && s.meridiem() {
		return dst, 0, false
	}
	template = append(append(dst, typedMark...), 't', byte(start), byte(end-start))
	template = append(template, cell...)
	setClock(template[len(dst)+timeHeader:][start:end], int64(hour/12*halfDay)*1e9)
	return template, TimeValue(int64(hour*3600+s.minute*60+s.second)*1e9 + int64(nanoseconds)), true
}

// TimeValue returns the value of a typed time that is so many nanoseconds after midnight.
func TimeValue(nanoseconds int64) float64 { return float64(nanoseconds%(halfDay*1e9)) / 1e9 }

// setClock writes a time of day over a clock, in the same form.
func setClock(clock []byte, nanoseconds int64) {
	seconds := nanoseconds / 1e9
	full := [maxClock]byte{2: ':', 5: ':', 8: '.'}
	for i, part := range [...]int64{seconds / 3600, seconds / 60 % 60, seconds % 60} {
		full[3*i], full[3*i+1] = '0'+byte(part/10), '0'+byte(part%10)
	}
	for i, rest := len(full)-1, nanoseconds%1e9; i > 8; i, rest = i-1, rest/10 {
		full[i] = '0' + byte(rest%10)
	}
	if clock[1] == ':' {
		copy(clock, full[1:])
	} else {
		copy(clock, full[:])
	}
}

// BaseTime returns the time in a time's template, to which the value is added.
func BaseTime(template []byte) []byte { return template[timeHeader:] }

// AppendText appends a cell as text, given its value if it is typed.
func AppendText(dst, cell []byte, value float64) []byte {
	switch {
	case IsTypedNumber(cell):
		return AppendStyled(dst, value, NumberStyle(cell[3]))
	case !IsTypedTime(cell):
		return append(dst, cell...)
	}
	text := append(dst, BaseTime(cell)...) //nolint:gocritic // dst's length is still needed
	clock := text[len(dst)+int(cell[3]):][:cell[4]]
	if clock[0] == '1' {
		value += halfDay
	}
	setClock(clock, int64(math.Round(value*1e9)))
	return text
}

// Typed reports whether the column may have typed cells.
func (c *Column) Typed() bool { return c.Form != Sparse && len(c.Values) > 0 }

// Untype turns a column's typed cells into text.
func (b *Batch) Untype(column int) {
	c := &b.Columns[column]
	if !c.Typed() {
		return
	}
	for i, span := range c.Cells {
		if start := len(b.Text); IsTyped(b.Cell(span)) {
			b.Text = AppendText(b.Text, b.Cell(span), c.Values[i])
			c.Cells[i] = Span{uint32(start), uint32(len(b.Text))}
		}
	}
	c.Values = c.Values[:0]
	b.Pad()
}

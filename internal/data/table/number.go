package table

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// ParseNumber reads a finite decimal number: an optional sign, digits with an optional point,
// and an optional exponent. Hexadecimal, underscores, NaN and infinities are not numbers.
func ParseNumber(cell []byte) (float64, bool) {
	x, _, _, ok := parseDecimal(cell)
	return x, ok
}

// parseDecimal also returns where the digits before the point end, and where those after it do.
func parseDecimal(cell []byte) (x float64, point, end int, ok bool) {
	const maxDigits = 19 // that fit a uint64
	if len(cell) == 0 {
		return 0, 0, 0, false
	}
	start := int(signLength[cell[0]]) // a branch would be mispredicted for every other number
	var mantissa uint64
	for point = start; point < len(cell) && isDigit(cell[point]); point++ {
		mantissa = mantissa*10 + uint64(cell[point]-'0')
	}
	end = point
	digits, decimals, zeros := point-start, 0, 0
	if point < len(cell) && cell[point] == '.' {
		zeros = leadingZeros(cell[start:])
		mantissa, decimals = appendDigits(mantissa, cell[point+1:])
		end += 1 + decimals
	}
	switch {
	case digits+decimals == 0 || end < len(cell) && cell[end]|0x20 != 'e':
		return 0, 0, 0, false
	case end < len(cell) || digits+decimals-zeros > maxDigits || decimals >= len(powersOfFive):
		x, ok = parseSlowly(cell)
		return x, point, end, ok
	case mantissa == 0:
		return 0, point, end, true
	}
	if x = float64(mantissa); decimals > 0 {
		x = divideByPowerOfTen(mantissa, decimals)
	}
	var sign uint64
	if cell[0] == '-' {
		sign = 1 << 63
	}
	return math.Float64frombits(math.Float64bits(x) | sign), point, end, true
}

var signLength = [256]uint8{'-': 1, '+': 1}

// leadingZeros counts the zeros before the first other digit of a long number with a point.
func leadingZeros(digits []byte) (zeros int) {
	for i := 0; len(digits) > 20 && i < len(digits) && (digits[i] == '0' || digits[i] == '.'); i++ {
		if digits[i] == '0' {
			zeros++
		}
	}
	return zeros
}

// appendDigits appends to a number the digits that start text, eight at a time, and counts them.
func appendDigits(number uint64, text []byte) (_ uint64, n int) {
	for ; n+8 <= len(text); n += 8 {
		digits := binary.LittleEndian.Uint64(text[n:]) ^ 0x3030303030303030
		if (digits|(digits+0x7676767676767676))&0x8080808080808080 != 0 {
			break
		}
		// Neighbouring digits join into pairs, those into fours, and those into the number.
		digits = (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
		digits = (digits*100 + digits>>16) & 0x0000ffff0000ffff
		number = number*1e8 + uint64(uint32(digits*10000+digits>>32))
	}
	for ; n < len(text) && isDigit(text[n]); n++ {
		number = number*10 + uint64(text[n]-'0')
	}
	return number, n
}

var powersOfFive = func() (powers [28]uint64) {
	powers[0] = 1
	for i := range len(powers) - 1 {
		powers[i+1] = 5 * powers[i]
	}
	return powers
}()

// divideByPowerOfTen returns the float nearest to a positive number over 10^power. It takes a third of
// strconv's time on the 17 digits that programs write.
func divideByPowerOfTen(number uint64, power int) float64 {
	five := powersOfFive[power]
	up, down := bits.LeadingZeros64(number), bits.LeadingZeros64(five)
	number <<= up
	quotient, remainder := bits.Div64(number>>2, number<<62, five<<down)
	sticky := min(remainder, 1) // breaks a tie that is none
	return float64(int64(quotient|sticky)) * math.Float64frombits(uint64(1023-62+down-up-power)<<52)
}

func parseSlowly(cell []byte) (float64, bool) {
	// strconv allocates its errors, so the shape of the exponent is checked first.
	if e := bytes.IndexAny(cell, "eE"); e >= 0 && !isInteger(cell[e+1:]) {
		return 0, false
	}
	x, err := strconv.ParseFloat(unsafe.String(&cell[0], len(cell)), 64)
	if err != nil {
		return 0, false
	}
	return x + 0, true // -0 becomes 0
}

func isInteger(cell []byte) bool {
	if len(cell) > 0 && (cell[0] == '-' || cell[0] == '+') {
		cell = cell[1:]
	}
	for _, c := range cell {
		if c-'0' > 9 {
			return false
		}
	}
	return len(cell) > 0
}

// ParseInfinity reads the ways in which programs write an infinity.
func ParseInfinity(cell []byte) (float64, bool) {
	sign := 1
	if len(cell) > 0 && (cell[0] == '-' || cell[0] == '+') {
		if cell[0] == '-' {
			sign = -1
		}
		cell = cell[1:]
	}
	for _, word := range [...]string{"inf", "infinity", "∞", "1.#inf"} {
		if len(cell) == len(word) && strings.EqualFold(string(cell), word) {
			return math.Inf(sign), true
		}
	}
	return 0, false
}

// IsUnit reports whether a character is a percent or currency sign, which a number may carry.
func IsUnit(r rune) bool {
	return r == '%' || r == '$' || r > unicode.MaxASCII && unicode.Is(unicode.Sc, r)
}

// WithoutUnit returns a cell without such a sign at its start or end.
func WithoutUnit(cell []byte) []byte {
	if r, size := utf8.DecodeRune(cell); IsUnit(r) {
		return bytes.TrimSpace(cell[size:])
	}
	if r, size := utf8.DecodeLastRune(cell); IsUnit(r) {
		return bytes.TrimSpace(cell[:len(cell)-size])
	}
	return cell
}

// AppendNumber formats a float of the given size (32 or 64 bits) as a cell, in the fewest digits
// that read back the same and without an exponent where that is reasonable. NaN is empty.
func AppendNumber(dst []byte, x float64, bits int) []byte {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return dst
	case size == 0:
		return append(dst, '0')
	case size < 1e-9 || size >= 1e21:
		return strconv.AppendFloat(dst, x, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, x, 'f', -1, bits)
}

package delimited

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/covey-ml/covey/internal/base/lazy"
)

// Scores are rough log odds that a row is a header.
const (
	strong  = 3.0
	certain = 1000.0
)

var usualName = lazy.Regexp(
	`^(?i:(.*[ _.])?(id|name|label|text|class|target|category|type|date|time|value|title)s?|y)$`)

var nameStart = lazy.Regexp(`^[\pL_#%]`)

// score weighs the evidence that a row names the columns of the rows below it.
func (sn *sniffer) score(r *record, below []record) float64 {
	if sn.named(r.cells) {
		return certain
	}
	// Many columns give their evidence in fewer rows.
	below = below[:min(len(below), maxScoredRows, max(manyRows, 4*maxScoredRows/len(r.cells)))]
	if countsColumns(r, below) {
		return 2 * strong
	}
	// Parts that were joined repeat their header, but rows of words can also just be equal.
	others := slices.DeleteFunc(slices.Clone(below), func(b record) bool {
		return len(r.cells) > 1 && slices.EqualFunc(b.cells, r.cells, bytes.Equal)
	})
	fewRepeats := len(below)-len(others) <= 1+len(below)/100
	if len(others) > 0 && (fewRepeats || slices.ContainsFunc(others[0].cells, isNumber)) {
		below = others
	}
	// A header that is one name short has none for the first column.
	shift := 0
	n := len(r.cells) + 1
	if len(below) > 0 && len(below[0].cells) == n && below[0].used == n && len(below[len(below)/2].cells) == n {
		shift = 1
	}
	total := 0.25 // as in most CSV files
	var values [][]byte
	for column, name := range r.cells[:min(r.used, maxScoredColumns)] {
		values = values[:0]
		for i := range below {
			if row := below[i].cells; column+shift < len(row) && !isMissing(row[column+shift]) {
				values = append(values, row[column+shift])
			}
		}
		if isYear(name) && inYearRun(r.cells, column) && len(values) > 0 && !isYear(values[0]) {
			total++
		} else if column > 0 || len(name) > 0 {
			total += columnScore(name, values)
		}
	}
	return total
}

// countsColumns recognises 0,1,2,…, which pandas writes for columns without names.
func countsColumns(r *record, below []record) bool {
	cells := r.cells[:r.used]
	if len(cells[0]) == 0 {
		cells = cells[1:]
	}
	for i, c := range cells {
		if string(c) != strconv.Itoa(i) {
			return false
		}
	}
	if len(cells) < 2 || len(below) == 0 {
		return false
	}
	// Small whole numbers below could as well have begun so.
	for _, c := range below[0].cells[min(r.used-len(cells), len(below[0].cells)):] {
		if leadingDigits(c) < len(c) && len(cells) > 2 {
			return !hasSmallIntegers(below, r.used-1)
		}
	}
	next := string(below[0].cells[0])
	return len(cells) >= 6 && next != strconv.Itoa(len(cells)) || len(r.cells[0]) == 0 && next == "0"
}

// hasSmallIntegers reports whether a column holds whole numbers, some as small as its own index.
func hasSmallIntegers(rows []record, column int) bool {
	found := false
	for _, r := range rows {
		if column < len(r.cells) && len(r.cells[column]) > 0 {
			n, err := strconv.Atoi(string(r.cells[column]))
			if err != nil {
				return false
			}
			found = found || n == column
		}
	}
	return found
}

func isYear(cell []byte) bool {
	return len(cell) == 4 && leadingDigits(cell) == 4 && string(cell) >= "1900" && string(cell) <= "2100"
}

func inYearRun(cells [][]byte, column int) bool {
	return column > 0 && isYear(cells[column-1]) || column+1 < len(cells) && isYear(cells[column+1])
}

// columnScore weighs the evidence that a cell is the name of the values below it, not one of them.
func columnScore(name []byte, values [][]byte) float64 {
	switch {
	case len(name) == 0:
		return -0.5
	case isNumber(name):
		return -strong
	case isMissing(name):
		return -1
	}
	counts, shapes, numbers := map[string]int{}, map[shape]int{}, count(values, isNumber)
	for _, v := range values {
		counts[string(v)]++
		shapes[shapeOf(v)]++
	}
	own := shapeOf(name)
	switch {
	case counts[string(name)] > 0, counts[strings.ToLower(string(name))] > 1 && !usualName().Match(name):
		return -strong
	case numbers > 0 && numbers*10 >= len(values)*9 && own&startsWithDigit == 0:
		return strong + 1
	}
	score := 0.0
	if usualName().Match(name) && own&sentence == 0 {
		score += 2
	}
	sameLength := len(values) > 0 && !slices.ContainsFunc(values, func(v []byte) bool { return len(v) != len(name) })
	switch {
	case own&sentence != 0 && shapes[sentence]*3 > len(values):
		return -strong - 1.5 // outweighs a rare class beside it
	case own&sentence != 0 || !nameStart().Match(name) || own&digit != 0 && len(name) > 4 && sameLength:
		return score - 1.5 // being unusual does not make such a cell a name
	case len(values) == 0:
		return score
	case shapes[own] == 0 && len(shapes) > 4: // free text comes in every shape
		return score + math.Max(surprise(counts, len(values)), math.Min(surprise(shapes, len(values))+0.25, 2))
	case shapes[own] == 0:
		return score + math.Max(surprise(counts, len(values)), surprise(shapes, len(values))+0.25)
	case own&^(upper|lower|long) != 0: // plain words are names as often as values
		score--
	}
	return score + surprise(counts, len(values))
}

// surprise is minus the logarithm of the chance that one more value is unlike all those counted,
// by Good and Turing's estimate from those seen once.
func surprise[K comparable](counts map[K]int, total int) float64 {
	once := 1 + count(slices.Collect(maps.Values(counts)), func(n int) bool { return n == 1 })
	return math.Min(strong+1, math.Log(float64(total+1)/float64(once)))
}

// shape is the set of a cell's traits.
type shape uint16

const (
	upper shape = 1 << iota
	lower
	digit
	space
	punctuation
	startsWithDigit
	long
	sentence
)

func shapeOf(cell []byte) (s shape) {
	spaces := 0
	for _, r := range string(cell[:min(len(cell), 256)]) {
		switch {
		case unicode.IsUpper(r):
			s |= upper
		case unicode.IsLetter(r) || unicode.IsMark(r):
			s |= lower
		case unicode.IsDigit(r):
			s |= digit
		case r == ' ':
			s |= space
			spaces++
		default:
			s |= punctuation
		}
	}
	if cell[0]-'0' <= 9 {
		s |= startsWithDigit
	}
	if len(cell) > 24 {
		s |= long
	}
	if last := cell[len(cell)-1]; spaces >= 5 || spaces > 0 && (last == '.' || last == '!') {
		return sentence
	}
	return s
}

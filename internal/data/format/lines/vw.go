package lines

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
)

// vwFixed is the number of columns before the namespaces: label, weight and tag.
const vwFixed = 3

// vw is a goroutine's state while it parses Vowpal Wabbit's text format.
type vw struct {
	*chunk.Piece
	namespaces *Namespaces
	columns    map[string]int // of the namespaces in this chunk
	recent     [recentNamespaces]recentNamespace
	touched    []int // the columns that this line has added to
	lone       []loneFeature
	breaks     []uint32 // the offsets of the line's spaces, controls and colons
}

// ParseVW is the chunk.Parser of lines of the form
//
//	[label [weight]] ['tag]|namespace[:scale] feature[:value] ... |namespace ...
func (n *Namespaces) ParseVW(p *chunk.Piece) error {
	v := chunk.Work[vw](p)
	v.Piece, v.namespaces = p, n
	if v.columns == nil {
		v.columns = map[string]int{}
	}
	clear(v.columns)
	clear(v.recent[:])
	p.Naming = table.ByKey
	p.AddColumn(LabelField)
	p.AddColumn(table.Field{Name: "weight", Role: table.Weight})
	p.AddColumn(table.Field{Name: "tag", Role: table.Tag})
	err := p.EachLine(v.line)
	dropIfEmpty(p, 2)
	dropIfEmpty(p, 1)
	return err
}

func (v *vw) line(start, end int) (added bool, fault string) {
	line := v.Text[start:end]
	bar := bytes.IndexByte(line, '|')
	switch {
	case chunk.IsBlank(line):
		return false, ""
	case bytes.IndexByte(line, '\r') >= 0:
		return false, "the line holds a carriage return; use one kind of line end"
	case bar < 0:
		return false, table.Quote(line) +
			` has no "|" before its features; add one, or give --input-format if the file is not Vowpal Wabbit's`
	}
	fixed, fault := v.head(start, start+bar)
	columns := len(v.Columns)
	if fault == "" && !v.addPlain(start+bar, end) {
		v.dropLine(columns)
		for at := start + bar; at < end && fault == ""; {
			at, fault = v.namespace(at + 1)
		}
	}
	if fault != "" {
		v.dropLine(columns)
		return false, fault
	}
	for j, s := range fixed {
		v.Columns[j].Cells = append(v.Columns[j].Cells, s)
	}
	v.touched = v.touched[:0]
	return true, ""
}

// dropLine takes back the features and columns that the current line has added to so many columns.
func (v *vw) dropLine(columns int) {
	for _, column := range v.touched {
		dropFeatures(&v.Columns[column], v.Rows)
	}
	if len(v.Columns) > columns {
		v.Columns = v.Columns[:columns]
		clear(v.recent[:])
		maps.DeleteFunc(v.columns, func(_ string, column int) bool { return column >= columns })
	}
	v.touched = v.touched[:0]
}

// endsName marks the bytes that can follow the name of a feature or namespace.
var endsName = [256]bool{' ': true, '\t': true, '\n': true, '|': true, ':': true}

func nameEnd(text []byte, i int) int {
	for !endsName[text[i]] {
		i++
	}
	return i
}

// wordEnd passes colons too.
func wordEnd(text []byte, i int) int {
	for i = nameEnd(text, i); text[i] == ':'; {
		i = nameEnd(text, i+1)
	}
	return i
}

// namespace reads from after a bar to the next bar or the line's end.
func (v *vw) namespace(i int) (end int, fault string) {
	text, start, scale := v.Text, i, 1.0
	i = nameEnd(text, i)
	namespace := text[start:i]
	if text[i] == ':' {
		stop := wordEnd(text, i)
		weight, ok := table.ParseNumber(text[i+1 : stop])
		if !ok || i == start {
			return 0, table.Quote(text[start:stop]) +
				" is not a namespace with a finite weight; put a space after the bar if it is a feature"
		}
		scale, i = weight, stop
	}
	var c *table.Column
	for anonymous := 0; text[i] != '|' && text[i] != '\n'; {
		if isSpace(text[i]) {
			i++
			continue
		}
		start, i = i, nameEnd(text, i)
		name, value := chunk.Span(start, i), scale
		if text[i] == ':' {
			x, next, ok := scanValue(text, i+1)
			ok = ok && text[next] != '#'
			if !ok {
				next = wordEnd(text, i)
			}
			switch word := text[i+1 : next]; {
			case ok && !math.IsInf(x*scale, 0):
				value *= x
			case ok || len(word) == 0 || !startsLikeName(word) || isNotFinite(word):
				return 0, table.Quote(text[start:next]) +
					" is not a feature with a finite value; correct it, or use = in place of colons inside names"
			default:
				name.End, value = uint32(next), 1 // Vowpal Wabbit does not scale these
			}
			i = next
			if name.Start == name.End { // features without names are numbered
				at := len(v.Text)
				v.Text = strconv.AppendInt(v.Text, int64(anonymous), 10)
				name = chunk.Span(at, len(v.Text))
				anonymous++
			}
		}
		if value == 0 {
			continue
		}
		if c == nil {
			c, fault = v.column(namespace)
			if fault != "" {
				return 0, fault
			}
		}
		v.addNamed(c, name, value)
	}
	return i, ""
}

// addNamed adds a feature without the padding of its name. Numbers are their own hashes in Vowpal Wabbit, so 007 is 7.
func (v *vw) addNamed(c *table.Column, name table.Span, value float64) {
	if v.Text[name.Start] == '0' && isDigits(v.Cell(name)) {
		for name.Start+1 < name.End && v.Text[name.Start] == '0' {
			name.Start++
		}
	}
	if name = chunk.Trim(v.Text, name); name.Start < name.End {
		addFeature(c, name, v.Rows, value)
	}
}

func isDigits(word []byte) bool {
	return len(word) > 0 && !slices.ContainsFunc(word, func(c byte) bool { return c-'0' > 9 })
}

// column returns a namespace's column.
func (v *vw) column(namespace []byte) (c *table.Column, fault string) {
	j, ok := v.columns[string(namespace)]
	if !ok {
		name, fault := v.namespaces.name(string(namespace))
		if fault != "" {
			return nil, fault
		}
		j = v.AddColumn(table.Field{Name: name, Form: table.Sparse})
		v.columns[string(namespace)] = j
		stagger(&v.Columns[j], j, v.Lines)
	}
	if word := dict.AsWord(namespace); word != 0 {
		v.recent[placeOf(word)] = recentNamespace{word, j}
	}
	v.touched = append(v.touched, j)
	return &v.Columns[j], ""
}

// head reads what precedes the first bar. Its last word is the tag if it starts with an
// apostrophe or touches the bar.
func (v *vw) head(start, bar int) (fixed [vwFixed]table.Span, fault string) {
	text, words := v.Text, 0
	for at, stop := token(text, start, bar); at < stop; at, stop = token(text, stop, bar) {
		word := text[at:stop]
		if next, _ := token(text, stop, bar); next == bar && (stop == bar || word[0] == '\'') {
			if words == 0 && word[0] != '\'' && bytes.IndexByte(word, ':') >= 0 && isCostLabel(word) {
				return fixed, checkVWLabel(word)
			}
			if word[0] == '\'' {
				at++
			}
			fixed[2] = chunk.Trim(text, chunk.Span(at, stop))
			break
		}
		switch x, number := table.ParseNumber(word); {
		case words == 0 && !number:
			fault = checkVWLabel(word)
		case words == 1 && (!number || x < 0):
			fault = "the importance " + table.Quote(word) +
				" is not a number of 0 or more; correct it, or start it with ' if it is a tag"
		case words == 2 && number:
			fault = table.Quote(word) +
				" is a base prediction, which is not supported; remove the third number before the bar"
		case words >= 2:
			fault = table.Quote(word) +
				" follows the label and the importance; remove it, or start it with ' if it is a tag"
		}
		if fault != "" {
			return fixed, fault
		}
		fixed[words] = chunk.Trim(text, chunk.Span(at, stop))
		words++
	}
	fixed[0] = labelCell(v.Piece, fixed[0])
	return fixed, ""
}

func isCostLabel(word []byte) bool {
	return !slices.ContainsFunc(bytes.Split(word, []byte(":")), func(part []byte) bool { return !isNumber(part) })
}

func checkVWLabel(word []byte) (fault string) {
	if isNumber(word) || labelList().Match(word) {
		return ""
	}
	const remedy = ", which is not supported; give each line one number or class name"
	switch colons := bytes.Count(word, []byte(":")); {
	case colons == 1:
		return table.Quote(word) + " is a cost-sensitive label" + remedy
	case colons > 1:
		return table.Quote(word) + " is a contextual-bandit label" + remedy
	case bytes.IndexByte(word, ',') >= 0:
		return table.Quote(word) + notALabelList
	case string(word) == "shared" || string(word) == "ccb" || string(word) == "slates":
		return table.Quote(word) + " starts a multi-line example" + remedy
	case !startsLikeName(word) || isNotFinite(word):
		return "the label " + table.Quote(word) + " is neither a finite number nor a name; correct it"
	}
	return ""
}

func startsLikeName(word []byte) bool {
	digits := bytes.TrimLeft(word, "+-.")
	return len(digits) == 0 || digits[0]-'0' > 9
}

func isNotFinite(word []byte) bool {
	word = bytes.TrimLeft(word, "+-")
	return bytes.EqualFold(word, []byte("nan")) || bytes.EqualFold(word, []byte("inf")) ||
		bytes.EqualFold(word, []byte("infinity"))
}

// Package arff reads Weka's ARFF files: a header that declares attributes, then a row a line, written
// out in full or as a sparse list.
package arff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
)

var start = lazy.Regexp(`^(\s*%[^\n]*\n)*\s*(?i:@relation\s[^\n]*\n(\s*%[^\n]*\n)*\s*@attribute\s)`)

// Detect reports whether a text starts as ARFF does.
func Detect(sample []byte) bool { return start().Match(sample) }

var dataLine = lazy.Regexp(`(?im)^[ \t]*@data[ \t\r]*(%.*)?$`)

// HasHeader reports whether some whole lines hold all of a header.
func HasHeader(text []byte) bool { return dataLine().Match(text) }

// Header is all that is needed to parse any chunk of a file.
type Header struct {
	Lines int // before the first row

	fields   []table.Field
	omitted  []string // the value of each attribute that a sparse row leaves out
	weighted bool     // the last of the fields is the rows' weight
}

// Width returns the number of columns.
func (h *Header) Width() int { return len(h.fields) }

var weightedRow = lazy.Regexp(`(?m)[,}][ \t]*\{[^\s{},']+\}[ \t]*$`)

// ParseHeader reads the header from the first lines of a file, which are whole and cleaned.
func ParseHeader(path string, text []byte) (*Header, error) {
	h := new(Header)
	var names []string
	for line := range bytes.Lines(slices.Clone(text)) {
		h.Lines++
		text = text[len(line):]
		s := scanner{text: line, end: len(line) - 1}
		var fault string
		switch keyword := strings.ToLower(s.word()); {
		case keyword == "" && s.atEnd(), keyword == "@relation":
		case keyword == "@attribute":
			name, omitted := "", ""
			name, omitted, fault = s.attribute()
			names, h.omitted = append(names, name), append(h.omitted, omitted)
		case keyword == "@data" && len(names) > 0:
			h.name(names, weightedRow().Match(text))
			return h, nil
		default:
			fault = "an ARFF header has @relation, then an @attribute a line, then @data; correct the line"
		}
		if len(names) > chunk.MaxColumns {
			fault = "there are more than the limit of 1,000,000 attributes; use a sparse format such as LIBSVM"
		}
		if fault != "" {
			return nil, fmt.Errorf("%s, line %d: %s", path, h.Lines, fault)
		}
	}
	return nil, fmt.Errorf("%s: the ARFF header has no @data line; check that the file is whole", path)
}

func (h *Header) name(names []string, weighted bool) {
	if weighted {
		names = append(names, "weight")
	}
	for _, name := range table.DistinctNames(names, nil) {
		h.fields = append(h.fields, table.Field{Name: name})
	}
	if weighted {
		h.weighted, h.fields[len(names)-1].Role = true, table.Weight
	}
}

// word reads a name or a keyword of the header.
func (s *scanner) word() string {
	v, _ := s.value(" \t{")
	return string(s.text[v.Start:v.End])
}

// attribute reads a declaration. It returns the value that stands for 0, which a sparse row leaves out.
func (s *scanner) attribute() (name, omitted, fault string) {
	name = s.word()
	if name == "" {
		return "", "", "the attribute has no name; give it one"
	}
	if s.take('{') {
		first, fault := s.value(",}")
		return name, string(s.text[first.Start:first.End]), fault
	}
	switch kind := strings.ToLower(s.word()); {
	case strings.HasPrefix(kind, "numeric"), strings.HasPrefix(kind, "real"), strings.HasPrefix(kind, "integer"):
		return name, "0", "" // a range may follow
	case kind == "string" || kind == "date":
		return name, "", ""
	case kind == "relational":
		return "", "", "the attribute " + table.Quote(name) + " is relational, which is not supported; flatten it"
	default:
		return "", "", "the type " + table.Quote(kind) + " is not known; use numeric, string, date or {values}"
	}
}

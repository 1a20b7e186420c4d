package xlsx

import (
	"archive/zip"
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/covey-ml/covey/internal/base/lazy"
)

// richText is a string, whole or in runs of one font. Its phonetic guides are left out.
type richText struct {
	Text string   `xml:"t"`
	Runs []string `xml:"r>t"`
}

func (r richText) String() string { return unescape(r.Text + strings.Join(r.Runs, "")) }

// escapes are UTF-16 code units, as a workbook writes those that XML cannot hold.
var escapes = lazy.Regexp(`(_x[[:xdigit:]]{4}_)+`)

func unescape(text string) string {
	if !strings.Contains(text, "_x") {
		return text
	}
	return escapes().ReplaceAllStringFunc(text, func(run string) string {
		var units []uint16
		for ; run != ""; run = run[len("_x0000_"):] {
			unit, _ := strconv.ParseUint(run[2:6], 16, 16) // it has matched
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
}

// sharedStrings are those to which cells refer by number.
type sharedStrings struct {
	text []byte
	ends []int
}

// StringBytes returns about the most memory that a workbook's shared strings take.
func StringBytes(archive *zip.Reader) int64 {
	if f := findPart(archive, stringsPart); f != nil {
		return int64(f.UncompressedSize64)
	}
	return 0
}

func (w *Workbook) readStrings() error {
	size := StringBytes(w.archive)
	if size == 0 {
		return nil
	}
	s := &w.strings
	s.text = make([]byte, 0, size)
	return w.eachElement(stringsPart, func(d *xml.Decoder, start xml.StartElement) error {
		if start.Name.Local != "si" {
			return nil
		}
		var item richText
		err := d.DecodeElement(&item, &start)
		s.text = append(s.text, item.String()...)
		s.ends = append(s.ends, len(s.text))
		return err
	})
}

func (s *sharedStrings) at(number string) (string, error) {
	i, err := strconv.Atoi(strings.TrimSpace(number))
	if err != nil || i < 0 || i >= len(s.ends) {
		return "", fmt.Errorf("there is no shared string %.20q", number)
	}
	start := 0
	if i > 0 {
		start = s.ends[i-1]
	}
	return string(s.text[start:s.ends[i]]), nil
}

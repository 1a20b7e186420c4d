package xlsx

import (
	"encoding/xml"
	"math"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/base/lazy"
)

// kind is what a format displays. A date is stored as a number of days, and only its cell's format says so.
type kind uint8

const (
	plain kind = iota
	date
	clock
	dateTime
)

var (
	elapsed = lazy.Regexp(`(?i)\[(h+|m+|s+)\]`)
	literal = lazy.Regexp(`"[^"]*"|[\\_*].|\[[^\]]*\]|(?i:general|am/pm|a/p)`)
)

// kindOfCode classifies a custom format. A duration stays a number of days.
func kindOfCode(code string) kind {
	letters := strings.ToLower(literal().ReplaceAllString(code, ""))
	hasTime := strings.ContainsAny(letters, "hs")
	switch hasDate := strings.ContainsAny(letters, "yd") || !hasTime && strings.Contains(letters, "m"); {
	case elapsed().MatchString(code):
		return plain
	case hasDate && hasTime:
		return dateTime
	case hasDate:
		return date
	case hasTime:
		return clock
	}
	return plain
}

// kindOfID classifies a built-in format, by ECMA-376 part 1, 18.8.30.
func kindOfID(id int) kind {
	switch {
	case id == 22:
		return dateTime
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47:
		return clock
	case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58:
		return date
	}
	return plain
}

// numberFormat is a custom format, or a style's reference to any.
type numberFormat struct {
	ID   int    `xml:"numFmtId,attr"`
	Code string `xml:"formatCode,attr"`
}

func (w *Workbook) readStyles() error {
	if findPart(w.archive, stylesPart) == nil {
		return nil
	}
	var styles struct {
		Custom []numberFormat `xml:"numFmts>numFmt"`
		Cells  []numberFormat `xml:"cellXfs>xf"`
	}
	err := w.eachElement(stylesPart, func(d *xml.Decoder, start xml.StartElement) error {
		return d.DecodeElement(&styles, &start)
	})
	custom := map[int]kind{}
	for _, format := range styles.Custom {
		custom[format.ID] = kindOfCode(format.Code)
	}
	for _, style := range styles.Cells {
		k, isCustom := custom[style.ID]
		if !isCustom {
			k = kindOfID(style.ID)
		}
		w.kinds = append(w.kinds, k)
	}
	return err
}

// calendar turns numbers of days into ISO 8601.
type calendar struct{ from1904 bool }

// format returns a date or a time, if a number of some kind is one.
func (c calendar) format(days float64, k kind) (string, bool) {
	const lastDay = 2958466 // of the year 9999
	if k == plain || !(math.Abs(days) < lastDay) {
		return "", false
	}
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if c.from1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	} else if days >= 1 && days < 60 { // Excel counts a 29 February 1900
		epoch = epoch.AddDate(0, 0, 1)
	}
	const day = 24 * 60 * 60 * 1000
	milliseconds := int64(math.Round(days * day))
	t := time.UnixMilli(epoch.UnixMilli() + milliseconds).UTC()
	switch {
	case k == clock && milliseconds < day:
		return t.Format("15:04:05.999"), true
	case k == date && milliseconds%day == 0:
		return t.Format(time.DateOnly), true
	}
	return t.Format("2006-01-02T15:04:05.999"), true
}

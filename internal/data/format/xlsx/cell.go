package xlsx

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// The size of a sheet.
const (
	maxRows    = 1 << 20
	maxColumns = 1 << 14
)

type cell struct {
	Place  string   `xml:"r,attr"` // such as B7; without it, the cell follows the one before
	Type   string   `xml:"t,attr"`
	Style  int      `xml:"s,attr"`
	Value  string   `xml:"v"`
	Inline richText `xml:"is"`
}

// column returns the cell's column from 0, given that of the cell before.
func (c *cell) column(before int) (int, error) {
	number := before + 2
	if c.Place != "" {
		number = 0
		for _, letter := range strings.ToUpper(strings.TrimRight(c.Place, "0123456789")) {
			if letter < 'A' || letter > 'Z' || number > maxColumns {
				number = 0
				break
			}
			number = 26*number + int(letter-'A') + 1
		}
	}
	if number < 1 || number > maxColumns {
		return 0, fmt.Errorf("the cell %.20q is outside the sheet", c.Place)
	}
	return number - 1, nil
}

// text returns a cell's value, whatever its format displays, and a date in ISO 8601.
func (w *Workbook) text(c *cell) (string, error) {
	switch {
	case c.Type == "inlineStr" && c.Value == "":
		return c.Inline.String(), nil
	case c.Value == "":
		return "", nil
	case c.Type == "s":
		return w.strings.at(c.Value)
	case c.Type == "b" && c.Value == "1":
		return "TRUE", nil
	case c.Type == "b" && c.Value == "0":
		return "FALSE", nil
	case c.Type != "" && c.Type != "n":
		return unescape(c.Value), nil
	}
	x, err := strconv.ParseFloat(c.Value, 64)
	if err != nil {
		return c.Value, nil //nolint:nilerr // it stays text
	}
	if c.Style >= 0 && c.Style < len(w.kinds) {
		if moment, ok := w.calendar.format(x, w.kinds[c.Style]); ok {
			return moment, nil
		}
	}
	return formatNumber(x, c.Value), nil
}

// formatNumber rounds to Excel's 15 digits, as it does. A number of more whole digits may be an id, and stays as stored.
func formatNumber(x float64, stored string) string {
	const digits = 15
	if !(math.Abs(x) < 1e15) {
		return stored
	}
	if plain := strconv.FormatFloat(x, 'f', -1, 64); len(plain)-strings.Count(plain, ".") <= digits {
		return plain
	}
	return strconv.FormatFloat(x, 'G', digits, 64)
}

package feature

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/covey-ml/covey/internal/data/table"
)

// Kind is what a column's cells mean.
type Kind string

// The kinds.
const (
	Numeric     Kind = "numeric"
	Categorical Kind = "categorical"
	Text        Kind = "text"
	Date        Kind = "date"
	Sparse      Kind = "sparse" // named features with values, as in LIBSVM and VW files
)

// Version is the present set of rules for what a cell means. Columns of format version 1 have 0: they
// compare categories as text, take times by the clock as written, and refuse infinities.
const Version = 2

// Column says how to read the cells of one column.
type Column struct {
	Name    string `json:"name"`
	Kind    Kind   `json:"kind"`
	Many    bool   `json:"many,omitempty"` // a row may have several cells; numbers then form a vector
	Version int    `json:"version,omitempty"`
	Shape   []int  `json:"shape,omitempty"`

	// ByValue is set for categories that are all numerals of different value. Their keys are then
	// the shortest spellings.
	ByValue bool `json:"by_value,omitempty"`
	// AnyCase is set for categories whose letter case means nothing.
	AnyCase bool `json:"any_case,omitempty"`
	// Boolean is set for categories or numbers that are only true and false, in some spelling.
	Boolean bool `json:"boolean,omitempty"`
	// Apart lists the categories that match only as they are written: NA among countries, or 007 beside 7.
	Apart []string `json:"apart,omitempty"`

	// Words is set for numbers or dates among which training met words. Each is then a category.
	Words bool `json:"words,omitempty"`
	// Single is set for numbers that are rounded to float32, so that it is no matter whether they were before.
	Single bool `json:"single,omitempty"`
	// Range has the numbers that stand for −∞ and +∞.
	Range []float64 `json:"range,omitempty"`

	DateFormat string `json:"date_format,omitempty"`
	// Timezone is the zone whose clock gives hours and weekdays. Without it that is UTC. Zoned then
	// says that training had times of other zones, so that a time without a zone is ambiguous, and Bare that
	// it had times without a zone, so that one of another zone is.
	Timezone string `json:"timezone,omitempty"`
	Zoned    bool   `json:"zoned,omitempty"`
	Bare     bool   `json:"bare,omitempty"`

	dates     table.DateFormat
	zone      *time.Location
	apart     map[string]bool
	spellings func() *spellings // nil if each category has only the spelling of its key
}

// IsTabular reports whether a row has one number, date or category.
func (c *Column) IsTabular() bool { return !c.Many && c.Kind != Text && c.Kind != Sparse }

// Prepare must be called once the fields are set.
func (c *Column) Prepare() (err error) {
	c.apart = nil
	if len(c.Apart) > 0 {
		c.apart = map[string]bool{}
	}
	for _, text := range c.Apart {
		c.apart[text] = true
	}
	c.zone, err = table.LoadZone(cmp.Or(c.Timezone, "UTC"))
	if err != nil {
		return err
	}
	c.dates, err = table.NewDateFormat(c.DateFormat)
	return err
}

// Value is a cell that has been read according to its column's kind.
type Value struct {
	Text   []byte  // of a numeric or date column, set only for a word
	Number float64 // or the value of a sparse feature, or Column.HourOf a date
	Date   table.Date
	Place  int // among the cells of its row
}

// Parse reads a cell into v and reports whether it holds a value. v.Number must be the value that came
// with the cell, if any. v.Text may point into the cell.
func (c *Column) Parse(cell []byte, v *Value) (bool, error) {
	if len(cell) == 0 {
		return false, nil
	}
	switch c.Kind {
	case Numeric:
		return c.parseNumber(cell, v)
	case Date:
		return c.parseDate(cell, v)
	case Sparse:
		v.Text = composed(cell)
		return true, nil
	}
	if table.IsTyped(cell) {
		cell = table.AppendText(nil, cell, v.Number)
	} else if c.Version > 0 {
		cell = table.Respell(cell)
	}
	if c.Kind == Categorical {
		cell = category(cell)
	}
	v.Text = cell
	return !c.isMissing(cell), nil
}

// isMissing reports whether a category or a text stands for no value.
func (c *Column) isMissing(cell []byte) bool {
	if c.Version == 0 || c.Kind == Text {
		return c.Version > 0 && table.IsNull(cell)
	}
	return table.IsMissing(cell) && !c.apart[string(cell)]
}

func (c *Column) parseNumber(cell []byte, v *Value) (bool, error) {
	v.Text = nil
	x, ok := ReadNumber(cell)
	switch {
	case ok:
	case table.IsTypedNumber(cell):
		x = v.Number + 0 // −0 becomes 0
		if style, _ := table.StyleOf(cell); style == table.Shortest32 && !c.Single {
			x = table.Widen(x)
		}
	default:
		if x, ok = c.numberOfWord(cell); !ok {
			return c.parseWord(cell, v, "%s is not a number")
		}
	}
	v.Number = c.Round(x)
	return true, nil
}

// ReadNumber reads a number, with or without a currency or percent sign.
func ReadNumber(cell []byte) (float64, bool) {
	if x, ok := table.ParseNumber(cell); ok || table.IsTyped(cell) {
		return x, ok
	}
	return table.ParseNumber(table.WithoutUnit(cell))
}

func (c *Column) numberOfWord(cell []byte) (float64, bool) {
	if x, infinite := table.ParseInfinity(cell); infinite && len(c.Range) == 2 {
		return max(c.Range[0], min(x, c.Range[1])), true
	}
	if is, known := truthOf(cell); known && c.Boolean {
		if is {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// Numbers are rounded to float32 only between these sizes, where it has its full precision.
const (
	MinSingle = 1e-37
	MaxSingle = 1e38
)

// Round returns a finite number at the column's precision.
func (c *Column) Round(x float64) float64 {
	if size := math.Abs(x); c.Single && size > MinSingle && size < MaxSingle {
		return float64(float32(x))
	}
	return x
}

// parseWord reads a cell that is not of the column's kind, for the reason in format.
func (c *Column) parseWord(cell []byte, v *Value, format string) (bool, error) {
	if table.IsTyped(cell) {
		cell = table.AppendText(nil, cell, v.Number)
	}
	switch {
	case table.IsMissing(cell):
		return false, nil
	case c.Words:
		v.Text = bytes.ToLower(composed(cell))
		return true, nil
	}
	return false, fmt.Errorf(format, table.Quote(cell))
}

func (c *Column) parseDate(cell []byte, v *Value) (bool, error) {
	v.Text = nil
	t, err := c.Time(cell, v.Number)
	if errors.Is(err, table.ErrAmbiguousDate) {
		return false, errCell(cell, v, "could have the day or the month first; train with --date COLUMN=dmy or =mdy")
	}
	if err != nil {
		return c.parseWord(cell, v, "%s is not a date in the column's format")
	}
	switch {
	case c.Timezone != "" || !t.HasDay || t.Hour < 0 || c.Version == 0:
	case c.Zoned && !t.Zoned:
		return false, errCell(cell, v, "has no time zone, and the times of training have; "+
			"add its offset, or train with --timezone ZONE to read such times in that zone")
	case c.Bare && t.Offset != 0:
		return false, errCell(cell, v, "has a time zone, and the times of training have none; "+
			"remove it, or train with --timezone ZONE to say which zone they are in")
	}
	v.Date, v.Number = c.DateOf(t), c.HourOf(t)
	return true, nil
}

func errCell(cell []byte, v *Value, fault string) error {
	return fmt.Errorf("%s %s", table.Quote(table.AppendText(nil, cell, v.Number)), fault)
}

// Time reads a cell of a date column, given its value if it is typed.
func (c *Column) Time(cell []byte, value float64) (table.Time, error) {
	return c.dates.ParseValue(cell, value)
}

// DateOf returns a time by the column's clock. A day without a time of day is its midnight.
func (c *Column) DateOf(t table.Time) table.Date {
	switch {
	case c.Version == 0 || !t.HasDay:
	case t.Hour < 0:
		t.Hour = 0
	case t.Zoned && (t.Offset != 0 || c.Timezone != ""):
		return t.In(c.zone)
	}
	return t.Date
}

// Clock returns the zone whose clock gives a date's hours and days, or "" if times are taken as written.
func (c *Column) Clock() string {
	if c.Kind != Date || c.Version == 0 || c.Bare && c.Timezone == "" {
		return ""
	}
	return cmp.Or(c.Timezone, "UTC")
}

// NeedsText reports whether the column can be trained on only once a template's cells are text.
func (c *Column) NeedsText(template []byte) bool {
	switch c.Kind {
	case Numeric:
		return !table.IsTypedNumber(template)
	case Date:
		_, err := c.Time(template, 0)
		return err != nil || !c.dates.AddsValues() || table.IsTypedNumber(template) && !c.dates.IsUnix()
	}
	return true
}

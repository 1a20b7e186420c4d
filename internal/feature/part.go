package feature

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/data/table"
)

// Op is how a value becomes a key.
type Op string

// The ops.
const (
	Category Op = "category" // the text itself; among numbers or dates, a word
	Words    Op = "words"    // each run of up to Ngrams tokens
	Chars    Op = "chars"    // each run of characters between spaces, those included
	Bins     Op = "bins"     // the number of Edges not above the number
	Exact    Op = "exact"    // the number itself
	Log2     Op = "log2"     // the number's sign and binary exponent: for integers, the bit length
	Linear   Op = "linear"   // the cell's place in its row, with the value (number − Center)/Spread
	Hour     Op = "hour"
	Weekday  Op = "weekday"
	Month    Op = "month"
	Day      Op = "day"     // of the calendar
	YearDay  Op = "yearday" // of the year, in steps of two days
)

var opsOfKind = map[Kind][]Op{
	Categorical: {Category},
	Sparse:      {Category},
	Text:        {Words, Chars},
	Numeric:     {Bins, Exact, Log2, Linear, Category},
	Date:        {Hour, Weekday, Month, Day, YearDay, Bins, Category},
}

// OfDate reports whether the op takes a part of a date.
func (o Op) OfDate() bool { return o == Hour || o == Weekday || o == Month || o == Day || o == YearDay }

// OfText reports whether the op gives many keys for a text.
func (o Op) OfText() bool { return o == Words || o == Chars }

// The most columns in a cross, and the most words or characters in a run.
const (
	MaxCrossed = 3
	MaxNgrams  = 8
)

// Part is an op applied to a column.
type Part struct {
	Column    int       `json:"column"`
	Op        Op        `json:"op"`
	Edges     []float64 `json:"edges,omitempty"`
	Center    float64   `json:"center,omitempty"`
	Spread    float64   `json:"spread,omitempty"` // 0 leaves the number as it is
	Clip      []float64 `json:"clip,omitempty"`   // the lowest and highest number that is scaled; others count as those
	Ngrams    int       `json:"ngrams,omitempty"`
	Chars     CharRange `json:"chars,omitzero"`
	Scaling   Scaling   `json:"scaling,omitempty"`
	Tokenizer int       `json:"tokenizer,omitempty"`
}

// SameKeys reports whether equal keys of two parts mean the same feature.
func (p Part) SameKeys(other Part) bool {
	return p.Column == other.Column && p.Op == other.Op && slices.Equal(p.Edges, other.Edges) &&
		p.Center == other.Center && p.Spread == other.Spread && p.Tokenizer == other.Tokenizer && p.Scaling == other.Scaling
}

// Key returns the key of v, or none, and the feature's value. The key is v.Text or is appended to
// buffer. The ops of text, which have many keys, are handled by Row.
func (p *Part) Key(c *Column, v *Value, buffer []byte) (key []byte, value float64) {
	if p.Op != Category && v.Text != nil || (p.Op == Bins || p.Op == Day || p.Op == YearDay) && math.IsNaN(v.Number) {
		return nil, 0
	}
	switch p.Op {
	case Category:
		if c.Kind == Sparse {
			return v.Text, v.Number
		}
		return c.categoryKey(v.Text, buffer), 1
	case Bins:
		return append(buffer, byte(edgesUpTo(p.Edges, v.Number))), 1
	case Exact:
		return binary.BigEndian.AppendUint64(buffer, math.Float64bits(v.Number)), 1
	case Day:
		return binary.AppendVarint(buffer, int64(math.Floor(v.Number/secondsOfDay))), 1
	case YearDay:
		return append(buffer, yearDayKey(v.Number)), 1
	case Log2:
		// The sign and exponent of a float are its first twelve bits.
		return binary.BigEndian.AppendUint16(buffer, uint16(math.Float64bits(v.Number)>>52)), 1
	case Linear:
		return binary.AppendUvarint(buffer, uint64(v.Place)), p.Scaled(v.Number)
	}
	field := v.Date.Month
	switch p.Op {
	case Hour:
		field = v.Date.Hour
	case Weekday:
		field = v.Date.Weekday
	}
	if field < 0 {
		return nil, 0
	}
	return append(buffer, byte(field)), 1
}

// YearDayKeys is how many keys YearDay has.
const YearDayKeys = 183

// yearDayKey takes every fourth year for a leap year, as all from 1901 to 2099 are.
func yearDayKey(seconds float64) byte {
	const fourYears = 1461 // days, and so one year in quarters of a day
	quarters := 4*int64(math.Floor(seconds/secondsOfDay)) + 2
	return byte((quarters%fourYears + fourYears) % fourYears / 8)
}

// Scaled returns the value of a number under Linear.
func (p *Part) Scaled(x float64) float64 {
	if p.Spread == 0 {
		return x
	}
	if len(p.Clip) == 2 {
		x = max(p.Clip[0], min(x, p.Clip[1]))
	}
	return max(-math.MaxFloat64, min((x-p.Center)/p.Spread, math.MaxFloat64))
}

func edgesUpTo(edges []float64, x float64) int {
	from, to := 0, len(edges)
	for from < to {
		if middle := (from + to) / 2; edges[middle] <= x {
			from = middle + 1
		} else {
			to = middle
		}
	}
	return from
}

// Name returns a feature in readable form, such as "age in [30, 35)".
func (r *Pipeline) Name(t *Term, index int) string { return r.KeyName(t, t.Keys.At(index)) }

// KeyName is Name for the feature with a given key.
func (r *Pipeline) KeyName(t *Term, key []byte) string {
	names := make([]string, len(t.Parts))
	for i, own := range t.SplitKey(key) {
		names[i] = t.Parts[i].name(r.Columns[t.Parts[i].Column], own)
	}
	return strings.Join(names, " & ")
}

// NoKeyName says of a row that it has none of a term's keys.
func (r *Pipeline) NoKeyName(t *Term) string {
	if op := t.Parts[0].Op; len(t.Parts) == 1 && op != Category && op != Exact && op != Day {
		return r.Title(t) + " is missing"
	}
	return r.Title(t) + " is new or missing"
}

func (p *Part) name(c *Column, key []byte) string {
	small := 0 // a bin, or a part of a date
	if len(key) > 0 {
		small = int(key[0])
	}
	switch p.Op {
	case Category:
		if c.Kind == Sparse && c.Name == table.DefaultSparse {
			return string(key)
		}
		if c.Kind == Sparse {
			return c.Name + "^" + string(key)
		}
		return c.Name + "=" + string(key)
	case Words:
		return c.Name + " has " + string(key)
	case Chars:
		return c.Name + " contains " + strconv.Quote(string(key))
	case Bins:
		if c.Kind == Date {
			return binName(c.Name, p.Edges, min(small, len(p.Edges)), spellTime)
		}
		return binName(c.Name, p.Edges, min(small, len(p.Edges)), spell)
	case Day:
		day, _ := binary.Varint(key)
		return c.Name + ".day=" + spellTime(float64(day)*secondsOfDay)
	case YearDay:
		return fmt.Sprintf("%s.yearday in [%d, %d)", c.Name, 2*small+1, 2*small+3)
	case Exact:
		if c.Single {
			return c.Name + "=" + string(table.AppendNumber(nil, p.Number(key), 32))
		}
		return c.Name + "=" + spell(p.Number(key))
	case Log2:
		return log2Name(c.Name, p.Number(key))
	case Linear:
		name := c.Name
		if place, _ := binary.Uvarint(key); c.Many {
			name += "[" + strconv.FormatUint(place, 10) + "]"
		}
		if p.Spread == 0 {
			return name
		}
		return fmt.Sprintf("(%s - %s) / %s", name, spell(p.Center), spell(p.Spread))
	case Weekday:
		return c.Name + ".weekday=" + time.Weekday((small+1)%7).String()
	case Month:
		return c.Name + ".month=" + time.Month(small).String()
	default:
		return c.Name + ".hour=" + strconv.Itoa(small)
	}
}

func spell(x float64) string { return string(table.AppendNumber(nil, x, 64)) }

func binName(column string, edges []float64, bin int, spell func(float64) string) string {
	switch {
	case len(edges) == 0:
		return column + " is present"
	case bin == 0:
		return column + " < " + spell(edges[0])
	case bin == len(edges):
		return column + " >= " + spell(edges[bin-1])
	}
	return fmt.Sprintf("%s in [%s, %s)", column, spell(edges[bin-1]), spell(edges[bin]))
}

func log2Name(column string, power float64) string {
	switch {
	case power == 0:
		return column + "=0"
	case power < 0:
		return fmt.Sprintf("%s in (%s, %s]", column, spell(2*power), spell(power))
	}
	return fmt.Sprintf("%s in [%s, %s)", column, spell(power), spell(2*power))
}

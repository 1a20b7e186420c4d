package columnar

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/data/table"
)

const (
	secondsPerDay = 24 * 60 * 60
	localLayout   = "2006-01-02T15:04:05.999999999"
)

// divide returns a quotient that is rounded down, and its remainder.
func divide(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

// Date returns the type of days, which are counted in some unit from 1970.
func Date(width int, unit time.Duration) *Type {
	perDay := int64(24 * time.Hour / unit)
	return &Type{width: width, convert: func(o *output, a Array, from int) {
		known := map[int64]table.Span{}
		for i := range o.cells {
			day, _ := divide(signed(a.value(from+i, width)), perDay)
			cell, ok := known[day]
			if !ok {
				cell = o.grown(time.Unix(day*secondsPerDay, 0).UTC().AppendFormat(o.text, time.DateOnly))
				known[day] = cell
			}
			o.cells[i] = cell
		}
	}}
}

// Clock returns the type of times of day.
func Clock(width int, unit time.Duration) *Type {
	return times(width, "15:04:05.999999999", ticks(unit))
}

// Timestamp returns the type of times that are counted from 1970. Without a zone they are as a clock showed them.
func Timestamp(unit time.Duration, zone string) *Type {
	if zone == "" {
		return times(8, localLayout, ticks(unit))
	}
	t := times(8, time.RFC3339Nano, ticks(unit))
	t.local = !slices.Contains(namesOfUTC, strings.TrimPrefix(strings.ToLower(zone), "etc/"))
	return t
}

var namesOfUTC = []string{"utc", "gmt", "z", "zulu", "uct", "universal", "+00:00", "-00:00", "+0000", "+00"}

// Int96 returns the type of times that are nanoseconds since midnight and a Julian day.
func Int96() *Type {
	const julianDayOf1970 = 2440588
	return times(12, time.RFC3339Nano, func(v []byte) (int64, int64) {
		seconds, nanoseconds := divide(signed(v[:8]), 1e9)
		return (signed(v[8:])-julianDayOf1970)*secondsPerDay + seconds, nanoseconds
	})
}

// timeReader returns a value's seconds since 1970, and the nanoseconds after those.
type timeReader func(v []byte) (seconds, nanoseconds int64)

func ticks(unit time.Duration) timeReader {
	perSecond := int64(time.Second / unit)
	return func(v []byte) (int64, int64) {
		seconds, rest := divide(signed(v), perSecond)
		return seconds, rest * int64(unit)
	}
}

// times returns a type of typed times. Those of half a day that have equally many decimals share a template.
func times(width int, layout string, read timeReader) *Type {
	return &Type{width: width, typed: true, convert: func(o *output, a Array, from int) {
		templates := map[int64]table.Span{}
		var text []byte
		for i := range o.cells {
			seconds, nanoseconds := read(a.value(from+i, width))
			half, since := divide(seconds, secondsPerDay/2)
			key := half*10 + decimals(nanoseconds)
			template, known := templates[key]
			if !known {
				text = time.Unix(seconds, nanoseconds).UTC().AppendFormat(text[:0], layout)
				longer, _, _ := table.TypeTime(o.text, text) // every layout has a clock
				template = o.grown(longer)
				templates[key] = template
			}
			o.cells[i], o.numbers[i] = template, table.TimeValue(since*1e9+nanoseconds)
		}
	}}
}

// decimals counts those that a fraction of a second needs.
func decimals(nanoseconds int64) int64 {
	if nanoseconds == 0 {
		return 0
	}
	n := int64(9)
	for ; nanoseconds%10 == 0; nanoseconds /= 10 {
		n--
	}
	return n
}

// Durations says how lengths of time are read.
type Durations uint8

// The ways to read them.
const (
	InSeconds Durations = iota
	InTicks             // of their own unit, as models of format version 1 learnt them
	InDoubt             // two models take the same rows, and differ in this
)

// Choose returns the type of a column of durations.
func (d Durations) Choose(seconds, ticks *Type) *Type {
	switch d {
	case InSeconds:
		return seconds
	case InTicks:
		return ticks
	default:
		return Unreadable("has durations, which a model of format version 1 reads in other units; run eval for each model")
	}
}

// Duration returns the type of lengths of time, whose cells are seconds.
func Duration(unit time.Duration) *Type {
	return lengths(8, func(v []byte) float64 { return table.Seconds(signed(v), unit) })
}

// Interval returns the type of lengths of time that have three parts. A month is 30 days, as in SQL.
func Interval(width int, read func(v []byte) (months, days int64, rest time.Duration)) *Type {
	return lengths(width, func(v []byte) float64 {
		months, days, rest := read(v)
		seconds := (30*months+days)*secondsPerDay + int64(rest/time.Second)
		if rest %= time.Second; seconds > -9e9 && seconds < 9e9 { // the nanoseconds fit
			return table.Seconds(seconds*1e9+int64(rest), time.Nanosecond)
		}
		return float64(seconds) + rest.Seconds()
	})
}

// IntervalText returns the type of Parquet's intervals as ISO 8601 writes them: see InTicks.
func IntervalText() *Type {
	return asText(12, func(dst, v []byte) []byte {
		dst = fmt.Appendf(dst, "P%dM%dDT", le.Uint32(v), le.Uint32(v[4:]))
		return append(table.AppendNumber(dst, float64(le.Uint32(v[8:]))/1000, 64), 'S')
	})
}

func lengths(width int, seconds func(v []byte) float64) *Type {
	return &Type{Numeric: true, width: width, typed: true, fractional: true, convert: func(o *output, a Array, from int) {
		for i := range o.numbers {
			o.numbers[i] = seconds(a.value(from+i, width))
		}
		o.setFloats(table.Shortest64)
	}}
}

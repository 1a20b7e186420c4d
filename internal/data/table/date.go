package table

import (
	"errors"
	"math"
	"slices"
	"time"
)

// Date is what features take from a date or time.
// A part that the cell does not give is -1: Hour without a time of day, Month and Weekday for a
// time alone, and Weekday under a pattern that lacks the day or the year.
type Date struct {
	Month   int // 1 to 12
	Weekday int // 0 is Monday
	Hour    int // 0 to 23
}

// Time is a date or time as it is written.
type Time struct {
	Date
	// Clock is the seconds since 1970 that its clock shows, as if that were UTC, if HasDay.
	Clock  float64
	HasDay bool
	// Offset is the seconds by which its clock is ahead of UTC, if Zoned.
	Offset int
	Zoned  bool
}

// Plus returns the time of a typed cell, given the time of its template and its value.
func (t Time) Plus(seconds float64) Time {
	t.Hour = min(t.Hour+max(int(seconds), 0)/3600, 23) // whatever value a store has
	t.Clock += seconds
	return t
}

// Unix returns the seconds since 1970. A time without a zone is taken as UTC.
func (t Time) Unix() float64 { return t.Clock - float64(t.Offset) }

// In returns the same instant by the clock of a zone.
func (t Time) In(zone *time.Location) Date {
	there := time.Unix(int64(math.Floor(t.Unix())), 0).In(zone)
	return Date{int(there.Month()), weekdayOf(there), there.Hour()}
}

// The errors of DateFormat.Parse.
var (
	ErrNotDate       = errors.New("not a date")
	ErrAmbiguousDate = errors.New("the order of day, month and year is unclear")
)

// dateOrder is the order of the parts of a date that is written in digits alone.
type dateOrder uint8

const (
	evidentOrder dateOrder = iota
	dayFirst
	monthFirst
	yearFirst
)

// DateFormat reads the cells of a date column. The zero value is the format "".
type DateFormat struct {
	order     dateOrder
	perSecond float64 // ticks of a Unix time, or 0
	pattern   []dateItem
}

// NewDateFormat returns the format that spec names:
//
//	""            any common form that is unambiguous by itself
//	dmy, mdy      the same, with 01/02/2024 and its like read only in that order
//	ymd           the same as "", and also 24/01/31, 20240131 and 2024013112
//	unix, unix-ms seconds or milliseconds since 1970, in UTC
//	a pattern     as for strftime (%d/%m/%Y), Java and spreadsheets (dd/MM/yyyy) or Go (02/01/2006)
//
// Every format also reads ISO 8601 dates. Two-digit years run from 1969 to 2068.
func NewDateFormat(spec string) (DateFormat, error) {
	switch spec {
	case "":
		return DateFormat{}, nil
	case "dmy":
		return DateFormat{order: dayFirst}, nil
	case "mdy":
		return DateFormat{order: monthFirst}, nil
	case "ymd":
		return DateFormat{order: yearFirst}, nil
	case "unix":
		return DateFormat{perSecond: 1}, nil
	case "unix-ms":
		return DateFormat{perSecond: 1000}, nil
	}
	pattern, err := compileDatePattern(spec)
	return DateFormat{pattern: pattern}, err
}

// Parse reads a cell without allocating. Its error is ErrNotDate or ErrAmbiguousDate.
func (f DateFormat) Parse(cell []byte) (Time, error) {
	switch {
	case f.perSecond != 0:
		if ticks, ok := ParseNumber(cell); ok {
			return unixTime(ticks / f.perSecond)
		}
	case f.pattern != nil:
		if s := newDateScanner(cell); s.match(f.pattern) {
			if date, err := s.date(); err == nil {
				return date, nil
			}
		}
	default:
		return parseCommonDate(cell, f.order)
	}
	if len(cell) < len(time.DateOnly) || cell[4] != '-' || cell[7] != '-' {
		return Time{}, ErrNotDate
	}
	return parseCommonDate(cell, evidentOrder)
}

// ParseValue is Parse for a cell that may be typed.
func (f DateFormat) ParseValue(cell []byte, value float64) (Time, error) {
	switch {
	case !IsTyped(cell):
		return f.Parse(cell)
	case IsTypedNumber(cell) && f.perSecond != 0:
		return unixTime(value / f.perSecond)
	case IsTypedTime(cell) && f.AddsValues():
		t, err := f.Parse(BaseTime(cell))
		return t.Plus(value), err
	}
	return f.Parse(AppendText(nil, cell, value))
}

// AddsValues reports whether a typed time is the time of its template plus its value. It is not under
// a pattern in which the first colon is no clock's.
func (f DateFormat) AddsValues() bool {
	colon := slices.Index(f.pattern, ':')
	return colon < 0 || colon > 0 && f.pattern[colon-1] == itemHour
}

// IsUnix reports whether the format reads numbers as the time since 1970.
func (f DateFormat) IsUnix() bool { return f.perSecond != 0 }

func unixTime(seconds float64) (Time, error) {
	const year1, year10000 = -62135596800, 253402300800
	if seconds < year1 || seconds >= year10000 {
		return Time{}, ErrNotDate
	}
	t := Time{Clock: seconds, HasDay: true, Zoned: true}
	t.Date = t.In(time.UTC)
	return t, nil
}

func weekdayOf(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

const absent = -1

// dateParts holds what a cell says, unchecked. Parts that it does not give are absent.
type dateParts struct {
	year, month, day, yearDay, weekday int
	hour, minute, second               int
	halfDay                            int // 0 for AM, 12 for PM
	offset                             int // seconds ahead of UTC
	shortYear, zoned                   bool
}

func (p *dateParts) setYear(year, digits int) {
	p.year, p.shortYear = year, digits == 2
	switch {
	case p.shortYear && year < 69:
		p.year += 2000
	case p.shortYear:
		p.year += 1900
	}
}

// date checks the parts against the calendar and the clock.
func (p *dateParts) date() (Time, error) {
	hour, ok := p.hourOfDay()
	if !ok || !p.onCalendar() {
		return Time{}, ErrNotDate
	}
	date := Time{Date: Date{p.month, p.weekday, hour % 24}}
	if p.year == absent || p.yearDay == absent && (p.month == absent || p.day == absent) {
		return date, nil
	}
	month, day := p.month, p.day
	if p.yearDay != absent {
		month, day = 1, p.yearDay
	}
	t := time.Date(p.year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if p.weekday != absent && p.weekday != weekdayOf(t) {
		if p.shortYear { // of another century
			return date, nil
		}
		return Time{}, ErrNotDate
	}
	date.Clock = float64(t.Unix() + int64(max(hour, 0)*3600+max(p.minute, 0)*60+min(max(p.second, 0), 59)))
	if hour == 24 {
		t = t.Add(24 * time.Hour)
	}
	date.Month, date.Weekday, date.HasDay = int(t.Month()), weekdayOf(t), true
	date.Offset, date.Zoned = p.offset, p.zoned
	return date, nil
}

// hourOfDay returns 24 for the midnight that ends a day.
func (p *dateParts) hourOfDay() (int, bool) {
	switch {
	case p.minute > 59 || p.second > 60:
		return 0, false
	case p.hour != absent && p.halfDay != absent:
		return p.hour%12 + p.halfDay, p.hour <= 12
	}
	return p.hour, p.hour < 24 || p.hour == 24 && p.minute <= 0 && p.second <= 0
}

func (p *dateParts) onCalendar() bool {
	switch {
	case p.month == 0 || p.month > 12 || p.day == 0 || p.day > 31 || p.yearDay == 0:
		return false
	case p.yearDay > 337+daysIn(2, p.year):
		return false
	}
	return p.month == absent || p.day <= daysIn(p.month, p.year)
}

// daysIn returns 0 for a month that does not exist. An absent year may be a leap year.
func daysIn(month, year int) int {
	switch {
	case month < 1 || month > 12:
		return 0
	case month == 2 && (year == absent || year%4 == 0 && (year%100 != 0 || year%400 == 0)):
		return 29
	}
	return int([...]uint8{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1])
}

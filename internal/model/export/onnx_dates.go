package export

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model/export/onnx"
)

// A date comes as seconds since 1970. Doubles hold whole seconds exactly, and carry NaN through to a look-up that
// finds nothing.

const hour, day = 3600, 24 * 3600

const fourYears = 1461 // days

// date notes a column's clock, and returns what Column.HourOf does.
func (e *exporter) date(column int, x onnx.Value) onnx.Value {
	c := e.Pipeline.Columns[column]
	e.clocks[column] = e.inZone(c, e.Op("Floor", x))
	clock := e.inZone(c, e.Op("Floor", e.Op("Add", x, e.doubles(feature.ClockSlack))))
	return e.Op("Mul", e.quotient(clock, hour), e.doubles(hour))
}

// inZone adds to some seconds the offset that a column's zone has then.
func (e *exporter) inZone(c *feature.Column, seconds onnx.Value) onnx.Value {
	if c.Timezone == "" {
		return seconds
	}
	zone, _ := table.LoadZone(c.Timezone) // the model was loaded with it
	changes, offsets := offsetsOf(zone)
	passed := e.Op("ReduceSum", e.cast(e.Op("GreaterOrEqual", seconds, e.doubles(changes...)), onnx.Int64), e.integers(1))
	return e.Op("Add", seconds, e.Op("Gather", e.doubles(offsets...), passed))
}

// offsetsOf returns when a zone's offset changes up to the year 2100, and the offsets before, between and after.
func offsetsOf(zone *time.Location) (changes, offsets []float64) {
	const lastYear = 2100
	at := time.Date(1800, 1, 1, 0, 0, 0, 0, zone)
	_, offset := at.Zone()
	changes, offsets = []float64{-math.MaxFloat64}, []float64{0, float64(offset)}
	for {
		_, end := at.ZoneBounds()
		if end.IsZero() || end.Year() > lastYear {
			return changes, offsets
		}
		// A zone that follows a rule is said to end with each year too, and a leap year a day early.
		if at = at.Add(time.Hour); end.After(at) {
			at = end
		}
		if _, offset = at.Zone(); float64(offset) != offsets[len(offsets)-1] {
			changes, offsets = append(changes, float64(at.Unix())), append(offsets, float64(offset))
		}
	}
}

func (e *exporter) plus(x onnx.Value, y float64) onnx.Value  { return e.Op("Add", x, e.doubles(y)) }
func (e *exporter) times(x onnx.Value, y float64) onnx.Value { return e.Op("Mul", x, e.doubles(y)) }

// quotient rounds down. Half is added so that a runtime which multiplies by the reciprocal is right too.
func (e *exporter) quotient(whole onnx.Value, divisor float64) onnx.Value {
	return e.Op("Floor", e.Op("Div", e.plus(whole, 0.5), e.doubles(divisor)))
}

func (e *exporter) remainder(whole onnx.Value, divisor float64) onnx.Value {
	return e.Op("Sub", whole, e.times(e.quotient(whole, divisor), divisor))
}

// partOfDate returns the index of a part of a date among keys.
func (e *exporter) partOfDate(p *feature.Part, keys *dict.Index) onnx.Value {
	const thursday = 3 // 1 January 1970
	clock := e.clocks[p.Column]
	var x onnx.Value
	switch p.Op {
	case feature.Hour:
		x = e.remainder(e.quotient(clock, hour), 24)
	case feature.Weekday:
		x = e.remainder(e.plus(e.quotient(clock, day), thursday), 7)
	case feature.Month:
		x = e.month(e.quotient(clock, day))
	case feature.YearDay:
		x = e.quotient(e.remainder(e.plus(e.times(e.quotient(e.inputs[p.Column], day), 4), 2), fourYears), 8)
	default:
		x = e.quotient(e.inputs[p.Column], day)
	}
	numbers := make([]float64, keys.Len())
	for j := range numbers {
		numbers[j] = float64(keys.At(j)[0])
		if days, _ := binary.Varint(keys.At(j)); p.Op == feature.Day {
			numbers[j] = float64(days)
		}
	}
	return e.lookUp(x, onnx.NewTensor(numbers), count(len(numbers)), len(numbers))
}

// month returns that of a day since 1970, from 1 to 12. Its years start in March, so a leap day ends one.
func (e *exporter) month(days onnx.Value) onnx.Value {
	const sinceYear0, fourCenturies = 719468, 146097
	within := func(days onnx.Value, fourTimes float64) onnx.Value {
		return e.quotient(e.remainder(e.plus(e.times(days, 4), 3), fourTimes), 4)
	}
	ofYear := within(within(e.plus(days, sinceYear0), fourCenturies), fourYears)
	sinceMarch := e.quotient(e.plus(e.times(ofYear, 5), 2), 153)
	return e.plus(e.remainder(e.plus(sinceMarch, 2), 12), 1)
}

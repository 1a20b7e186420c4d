package parquet

import (
	"encoding/binary"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/covey-ml/covey/internal/data/format/arrowfile"
	"github.com/covey-ml/covey/internal/data/format/columnar"
)

var le = binary.LittleEndian

// widthOf returns the bytes of a value, or 0 for booleans and where it varies.
func widthOf(e *format.SchemaElement) int {
	switch e.Type.V {
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return int(e.TypeLength.V)
	}
	return 0
}

// typeOf returns the type of a leaf, given what the file's Arrow schema says of it.
func typeOf(e *format.SchemaElement, meaning arrowfile.Meaning, durations columnar.Durations) *columnar.Type {
	physical, width := physicalType(e), widthOf(e)
	integer := e.Type.V == format.Int32 || e.Type.V == format.Int64
	fixed := func(n int) bool { return e.Type.V == format.FixedLenByteArray && width == n }
	as := func(fits bool, name string, t *columnar.Type) *columnar.Type {
		if !fits || physical.Unreadable != "" {
			return columnar.Unreadable("has an unusual kind of " + name + " type")
		}
		return t
	}
	switch t := logicalType(e).(type) {
	case *format.IntType:
		if !t.IsSigned {
			return as(integer, "INT", columnar.Integer(max(width, 1), true))
		}
	case *format.DecimalType:
		bytes := e.Type.V == format.ByteArray || e.Type.V == format.FixedLenByteArray
		d := columnar.Decimal{Width: width, Precision: int(t.Precision), Scale: int(t.Scale), BigEndian: bytes}
		return as(integer || bytes, "DECIMAL", d.Type())
	case *format.Float16Type:
		return as(fixed(2), "FLOAT16", columnar.Float(2))
	case *format.UUIDType:
		return as(fixed(16), "UUID", columnar.UUID())
	case *format.DateType:
		return as(e.Type.V == format.Int32, "DATE", columnar.Date(4, 24*time.Hour))
	case *format.TimeType:
		return as(integer && t.Unit.Value != nil, "TIME", columnar.Clock(width, unitOf(t.Unit)))
	case *format.TimestampType:
		zone := meaning.Zone
		if zone == "" && t.IsAdjustedToUTC {
			zone = "UTC"
		}
		return as(e.Type.V == format.Int64 && t.Unit.Value != nil, "TIMESTAMP", columnar.Timestamp(unitOf(t.Unit), zone))
	}
	switch interval := e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval; {
	case interval:
		return as(fixed(12), "INTERVAL", durations.Choose(columnar.Interval(12, readInterval), columnar.IntervalText()))
	case meaning.Duration != 0 && e.Type.V == format.Int64:
		return durations.Choose(columnar.Duration(meaning.Duration), physical)
	case meaning.Bits == 128 && fixed(16): // as Polars writes them
		return columnar.Decimal{Width: 16, Unsigned: !meaning.Signed}.Type()
	}
	return physical
}

func physicalType(e *format.SchemaElement) *columnar.Type {
	switch width := widthOf(e); e.Type.V {
	case format.Boolean:
		return columnar.Bool()
	case format.Int32, format.Int64:
		return columnar.Integer(width, false)
	case format.Int96:
		return columnar.Int96()
	case format.Float, format.Double:
		return columnar.Float(width)
	case format.ByteArray:
		return columnar.Bytes(0)
	case format.FixedLenByteArray:
		if width > 0 {
			return columnar.Bytes(width)
		}
	}
	return columnar.Unreadable("has an unknown type")
}

// logicalType also translates the annotations of older writers.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	millis, micros := format.TimeUnit{Value: &format.MilliSeconds{}}, format.TimeUnit{Value: &format.MicroSeconds{}}
	switch e.ConvertedType.V {
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{Unit: millis, IsAdjustedToUTC: true}
	case deprecated.TimestampMicros:
		return &format.TimestampType{Unit: micros, IsAdjustedToUTC: true}
	}
	return nil
}

func unitOf(unit format.TimeUnit) time.Duration {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.MicroSeconds:
		return time.Microsecond
	}
	return time.Nanosecond
}

func readInterval(v []byte) (months, days int64, rest time.Duration) {
	return int64(le.Uint32(v)), int64(le.Uint32(v[4:])), time.Duration(le.Uint32(v[8:])) * time.Millisecond
}

package arrowfile

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
)

// column is a column of the batches.
type column struct {
	table.Field
	path
	field  int            // of the schema, in which it lies
	value  *columnar.Type // of its leaf
	index  *columnar.Type // of a Spark ML vector's indexes; nil for anything else
	wanted bool
}

// path leads from a field to a leaf.
type path struct {
	steps []step
	place columnar.Place
	keyed bool
}

// step leads into a struct, a list or a map.
type step struct {
	child int            // of a struct; or
	key   *columnar.Type // of a map
}

func (p path) into(s step, place columnar.Place) path {
	return path{append(slices.Clip(p.steps), s), place, p.keyed || s.key != nil}
}

type flattener struct {
	durations columnar.Durations
	field     int
	columns   []*column
}

func columnsOf(schema *arrow.Schema, o columnar.Options) ([]*column, error) {
	s := flattener{durations: o.Durations}
	for i, f := range schema.Fields() {
		s.field = i
		s.flatten(f, columnar.TopName(f.Name, i), path{})
	}
	fields := make([]*table.Field, len(s.columns))
	for i, c := range s.columns {
		fields[i] = &c.Field
	}
	columnar.MakeDistinct(fields)
	for _, c := range s.columns {
		var err error
		if c.wanted, err = o.Reads(c.Name, c.value.Unreadable); err != nil {
			return nil, refusal{err}
		}
	}
	return s.columns, nil
}

func (s *flattener) add(name string, p path, value *columnar.Type) *column {
	c := &column{Field: value.Field(name, p.place, p.keyed), path: p, field: s.field, value: value}
	s.columns = append(s.columns, c)
	return c
}

// flatten adds the columns at and below a field.
func (s *flattener) flatten(f arrow.Field, name string, p path) {
	if extension := extensionOf(f); extension == "arrow.parquet.variant" || extension == "parquet.variant" {
		s.add(name, p, columnar.Unreadable("has the VARIANT type"))
		return
	}
	switch t := f.Type.(type) {
	case *arrow.MapType:
		if key := s.typeOf(t.KeyField()); key.Unreadable != "" {
			s.add(name, p, columnar.Unreadable("is a map with compound keys"))
		} else {
			s.flatten(t.ItemField(), name, p.into(step{key: key}, columnar.InMap))
		}
	case arrow.ListLikeType:
		s.flatten(t.ElemField(), name, p.into(step{}, columnar.InList))
	case *arrow.StructType:
		if index, value := s.sparkVector(t); index != nil && p.place == columnar.InRow {
			c := s.add(name, p, value)
			c.Form, c.index = table.Sparse, index
			return
		}
		for i, child := range t.Fields() {
			s.flatten(child, columnar.ChildName(name, child.Name), p.into(step{child: i}, p.place))
		}
	default:
		s.add(name, p, s.typeOf(f))
	}
}

// extensionOf returns the name of a field's extension type. None is registered, so the field has that
// type's storage.
func extensionOf(f arrow.Field) string {
	name, _ := f.Metadata.GetValue("ARROW:extension:name")
	return name
}

// sparkVector returns the types of a Spark ML vector's indexes and values, or nil.
func (s *flattener) sparkVector(t *arrow.StructType) (index, value *columnar.Type) {
	var names []string
	var numbers []*columnar.Type
	for i, f := range t.Fields() {
		names = append(names, f.Name)
		if list, ok := f.Type.(arrow.ListLikeType); ok && i >= 2 && s.typeOf(list.ElemField()).Numeric {
			numbers = append(numbers, s.typeOf(list.ElemField()))
		}
	}
	if !columnar.IsSparkVector(names) || len(numbers) != 2 {
		return nil, nil
	}
	return numbers[0], numbers[1]
}

// typeOf returns the type of a leaf, or of its dictionary's values.
func (s *flattener) typeOf(f arrow.Field) *columnar.Type {
	if dictionary, ok := f.Type.(*arrow.DictionaryType); ok {
		f.Type = dictionary.ValueType
	}
	id, width := f.Type.ID(), 0
	if fixed, ok := f.Type.(arrow.FixedWidthDataType); ok {
		width = fixed.Bytes()
	}
	switch t := f.Type.(type) {
	case *arrow.TimestampType:
		return columnar.Timestamp(t.Unit.Multiplier(), t.TimeZone)
	case *arrow.Time32Type:
		return columnar.Clock(width, t.Unit.Multiplier())
	case *arrow.Time64Type:
		return columnar.Clock(width, t.Unit.Multiplier())
	case *arrow.DurationType:
		return s.durations.Choose(columnar.Duration(t.Unit.Multiplier()), columnar.Integer(width, false))
	case arrow.DecimalType:
		return columnar.Decimal{Width: width, Precision: int(t.GetPrecision()), Scale: int(t.GetScale())}.Type()
	}
	switch extension := extensionOf(f); {
	case id == arrow.BOOL:
		return columnar.Bool()
	case arrow.IsInteger(id):
		return columnar.Integer(width, arrow.IsUnsignedInteger(id))
	case id == arrow.FLOAT16 || id == arrow.FLOAT32 || id == arrow.FLOAT64:
		return columnar.Float(width)
	case id == arrow.DATE32:
		return columnar.Date(width, 24*time.Hour)
	case id == arrow.DATE64:
		return columnar.Date(width, time.Millisecond)
	case id == arrow.INTERVAL_MONTHS || id == arrow.INTERVAL_DAY_TIME || id == arrow.INTERVAL_MONTH_DAY_NANO:
		return columnar.Interval(width, readInterval)
	case id == arrow.FIXED_SIZE_BINARY && width == 16 && extension == "arrow.uuid":
		return columnar.UUID()
	case id == arrow.FIXED_SIZE_BINARY && width > 0:
		return columnar.Bytes(width)
	case id == arrow.NULL || arrow.IsBaseBinary(id) || id == arrow.STRING_VIEW || id == arrow.BINARY_VIEW:
		return columnar.Bytes(0)
	}
	return columnar.Unreadable("has the type " + f.Type.Name())
}

// readInterval reads months, or days and milliseconds, or months, days and nanoseconds.
func readInterval(v []byte) (months, days int64, rest time.Duration) {
	part := func(i int) int64 { return int64(int32(le.Uint32(v[4*i:]))) }
	switch len(v) {
	case 4:
		return part(0), 0, 0
	case 8:
		return 0, part(0), time.Duration(part(1)) * time.Millisecond
	}
	return part(0), part(1), time.Duration(le.Uint64(v[8:]))
}

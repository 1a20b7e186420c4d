package arrowfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/testenv"
)

var (
	text    = arrow.BinaryTypes.String
	integer = arrow.PrimitiveTypes.Int32
	double  = arrow.PrimitiveTypes.Float64
)

func field(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

// recordOf returns a record batch whose one column, x, has some JSON values.
func recordOf(t testing.TB, of arrow.DataType, values string) arrow.RecordBatch {
	t.Helper()
	a, _, err := array.FromJSON(memory.DefaultAllocator, of, strings.NewReader(values))
	testenv.Must(t, err)
	return array.NewRecordBatch(arrow.NewSchema([]arrow.Field{field("x", of)}, nil), []arrow.Array{a}, int64(a.Len()))
}

// written returns some record batches as a file and as a stream.
func written(t testing.TB, codec ipc.Option, records ...arrow.RecordBatch) [2][]byte {
	t.Helper()
	var file, stream bytes.Buffer
	options := []ipc.Option{ipc.WithSchema(records[0].Schema())}
	if codec != nil {
		options = append(options, codec)
	}
	f, err := ipc.NewFileWriter(&file, options...)
	testenv.Must(t, err)
	s := ipc.NewWriter(&stream, options...)
	for _, record := range records {
		testenv.Must(t, errors.Join(f.Write(record), s.Write(record)))
	}
	testenv.Must(t, errors.Join(f.Close(), s.Close()))
	return [2][]byte{file.Bytes(), stream.Bytes()}
}

func open(data []byte, o columnar.Options) (*File, error) {
	if IsFile(data) {
		return Open("test.arrow", bytes.NewReader(data), int64(len(data)), o)
	}
	return OpenStream("test.arrow", bytes.NewReader(data), o)
}

// read returns rows whose cells are joined by |. Several cells are [a b], and those with values [a:1 b:2].
// It cuts every batch before it fills any.
func read(data []byte, o columnar.Options) (rows []string, err error) {
	f, err := open(data, o)
	var fills []func(*table.Batch) error
	for err == nil && len(fills) < 100 {
		var fill func(*table.Batch) error
		if fill, err = f.Cut(); err == nil {
			fills = append(fills, fill)
		}
	}
	if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return nil, err
	}
	for _, fill := range fills {
		var b table.Batch
		if err := fill(&b); err != nil {
			return nil, err
		}
		if b.Origin.First != int64(len(rows)+1) {
			panic("bad origin")
		}
		rows = append(rows, rowsOf(&b)...)
	}
	return rows, nil
}

func rowsOf(b *table.Batch) []string {
	rows := make([]string, b.Rows)
	for i := range b.Columns {
		b.Untype(i)
		c, cursor := &b.Columns[i], 0
		for row := range rows {
			var cells []string
			for j, end := c.CellsOf(row, &cursor); j < end; j++ {
				cells = append(cells, string(b.Cell(c.Cells[j])))
				if c.Form == table.Sparse {
					cells[len(cells)-1] += fmt.Sprint(":", c.Values[j])
				}
			}
			if i > 0 {
				rows[row] += "|"
			}
			if c.Form.Many() {
				rows[row] += fmt.Sprint(cells)
			} else {
				rows[row] += strings.Join(cells, "")
			}
		}
	}
	return rows
}

func coded(values arrow.DataType) arrow.DataType {
	return &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: values}
}

var (
	item   = arrow.StructOf(field("name", text), field("price", double))
	vector = arrow.StructOf(field("type", integer), field("size", integer),
		field("indices", arrow.ListOf(integer)), field("values", arrow.ListOf(double)))
)

// examples have rows joined by semicolons.
var examples = []struct {
	of           arrow.DataType
	values, want string
}{
	{arrow.Null, `[null, null]`, ";"},
	{arrow.FixedWidthTypes.Boolean, `[true, null, false]`, "true;;false"},
	{arrow.PrimitiveTypes.Int8, `[-128, null, 127]`, "-128;;127"},
	{arrow.PrimitiveTypes.Uint64, `[18446744073709551615, 1]`, "18446744073709551615;1"},
	{arrow.FixedWidthTypes.Float16, `[-2.5, null]`, "-2.5;"},
	{arrow.PrimitiveTypes.Float32, `[0.7, "NaN", "-Inf"]`, "0.7;;-Inf"},
	{&arrow.Decimal128Type{Precision: 30, Scale: 2}, `["-1.5", "12345678901234567890.25"]`,
		"-1.50;12345678901234567890.25"},
	{text, `[" a ", null, "é"]`, "a;;é"},
	{arrow.BinaryTypes.LargeString, `["a", "b"]`, "a;b"},
	{arrow.BinaryTypes.StringView, `["a", null, "longer than a view holds"]`, "a;;longer than a view holds"},
	{arrow.BinaryTypes.Binary, `["/wA=", "YQ=="]`, "ff00;a"},
	{&arrow.FixedSizeBinaryType{ByteWidth: 2}, `["/wA=", null]`, "ff00;"},
	{arrow.FixedWidthTypes.Date32, `["1969-12-31", null]`, "1969-12-31;"},
	{arrow.FixedWidthTypes.Date64, `[86400000]`, "1970-01-02"},
	{arrow.FixedWidthTypes.Time32s, `["13:04:05"]`, "13:04:05"},
	{&arrow.TimestampType{Unit: arrow.Second}, `[1000000000, null]`, "2001-09-09T01:46:40;"},
	{&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "+05:30"}, `[-1]`, "1969-12-31T23:59:59.999999Z"},
	{arrow.FixedWidthTypes.Duration_ms, `[1500, -60000]`, "1.5;-60"},
	{arrow.FixedWidthTypes.MonthDayNanoInterval, `[{"months": 1, "days": 1, "nanoseconds": 500000000}]`, "2678400.5"},
	{coded(text), `["a", null, "b", "a"]`, "a;;b;a"},
	{coded(text), `[null]`, ""},
	{coded(double), `[0.5, null, 0.5]`, "0.5;;0.5"},
	{item, `[{"name": "tea", "price": 3}, null, {"price": 1}]`, "tea|3;|;|1"},
	{arrow.ListOf(item), `[[{"name": "a"}, null, {"name": "b", "price": 2}], null, []]`, "[a  b]|[  2];[]|[];[]|[]"},
	{arrow.LargeListOf(arrow.ListOf(integer)), `[[[1, 2], null, [3]], [[4]]]`, "[1 2 3];[4]"},
	{arrow.FixedSizeListOf(2, double), `[[1, 2], null, [3, 4]]`, "[1 2];[];[3 4]"},
	{arrow.ListViewOf(coded(text)), `[["a", "b"], null, ["a"]]`, "[a b];[];[a]"},
	{arrow.MapOf(text, arrow.PrimitiveTypes.Float32),
		`[[{"key": "milk", "value": 0.1}, {"key": "none", "value": null}], null]`, "[milk:0.1];[]"},
	{arrow.MapOf(integer, arrow.ListOf(integer)),
		`[[{"key": 1, "value": [5, 6]}, {"key": 2, "value": []}, {"key": 3, "value": [7]}]]`, "[1=5 1=6 3=7]"},
	{arrow.MapOf(text, arrow.MapOf(text, integer)), `[[{"key": "a", "value": [{"key": "x", "value": 2}]}]]`, "[a.x:2]"},
	{vector, `[{"indices": [2, 7], "values": [0.5, 3]}, null, {"values": [4, 0, 6]}]`, "[2:0.5 7:3];[];[0:4 2:6]"},
}

func TestTypes(t *testing.T) {
	for i, c := range examples {
		record, codec := recordOf(t, c.of, c.values), []ipc.Option{nil, ipc.WithLZ4(), ipc.WithZstd()}[i%3]
		for _, data := range written(t, codec, record, record.NewSlice(0, 0), record) {
			rows, err := read(data, columnar.Options{})
			if got := strings.Join(rows, ";"); err != nil || got != c.want+";"+c.want {
				t.Errorf("%s: got %q, %v; want %q twice", c.of, got, err, c.want)
			}
		}
	}
}

func TestLongRecordBatchesAreCut(t *testing.T) {
	var values, want []string
	for i := range table.MaxRows + 70 {
		values = append(values, fmt.Sprintf(`{"word": "w%d", "odd": %v, "list": [%d]}`, i, i%2 == 1, i))
		want = append(want, fmt.Sprintf("w%d|%v|[%d]", i, i%2 == 1, i))
	}
	of := arrow.StructOf(field("word", &arrow.DictionaryType{IndexType: integer, ValueType: text}),
		field("odd", arrow.FixedWidthTypes.Boolean), field("list", arrow.ListOf(integer)))
	for _, data := range written(t, nil, recordOf(t, of, "["+strings.Join(values, ",")+"]")) {
		if got, err := read(data, columnar.Options{}); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %d rows, %v", len(got), err)
		}
	}
}

func TestAStreamMayReplaceADictionary(t *testing.T) {
	first, second := recordOf(t, coded(text), `["a", "b"]`), recordOf(t, coded(text), `["c"]`)
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(first.Schema()))
	testenv.Must(t, errors.Join(w.Write(first), w.Write(second), w.Close()))
	if rows, err := read(stream.Bytes(), columnar.Options{}); fmt.Sprint(rows) != "[a b c]" {
		t.Errorf("got %q, %v", rows, err)
	}
}

func TestUnreadableColumnsCanBeLeftOut(t *testing.T) {
	of := arrow.StructOf(field("a", integer), field("b", arrow.RunEndEncodedOf(integer, text)))
	data := written(t, nil, recordOf(t, of, `[{"a": 1, "b": "x"}]`))[0]
	if _, err := read(data, columnar.Options{}); !strings.Contains(fmt.Sprint(err), `"x.b" has the type run_end_encoded`) {
		t.Errorf("got %v", err)
	}
	for _, o := range []columnar.Options{
		{Want: func(name string) bool { return name == "x.a" }}, {Spare: func(string) bool { return true }},
	} {
		if rows, err := read(data, o); fmt.Sprint(rows) != "[1|]" {
			t.Errorf("got %q, %v", rows, err)
		}
	}
}

func TestFaultsOfAStream(t *testing.T) {
	stream := written(t, nil, recordOf(t, text, `["a"]`))[1]
	if _, err := read(slices.Concat(stream, stream), columnar.Options{}); !strings.Contains(fmt.Sprint(err), "more follows") {
		t.Errorf("two streams gave %v", err)
	}
	injected := errors.New("injected")
	f, err := OpenStream("test.arrow", io.MultiReader(bytes.NewReader(stream[:len(stream)-12]), iotest.ErrReader(injected)),
		columnar.Options{})
	testenv.Must(t, err)
	if _, err := f.Cut(); !errors.Is(err, injected) {
		t.Errorf("a failed read gave %v", err)
	}
}

func expectCleanError(t *testing.T, err error) {
	t.Helper()
	if err != nil && (!strings.HasPrefix(err.Error(), "test.arrow") || errors.Is(err, io.EOF) ||
		strings.Contains(err.Error(), "runtime error")) {
		t.Errorf("got %v", err)
	}
}

func TestCutAndFlipped(t *testing.T) {
	of := arrow.StructOf(field("a", arrow.BinaryTypes.StringView), field("b", coded(text)),
		field("c", arrow.MapOf(text, double)))
	record := recordOf(t, of, `[{"a": "longer than a view holds", "b": "x", "c": [{"key": "k", "value": 1}]}, null]`)
	for _, data := range written(t, nil, record) {
		for at := range data {
			_, err := read(data[:at], columnar.Options{})
			if expectCleanError(t, err); err == nil {
				t.Fatalf("the first %d bytes were read", at)
			}
			flipped := slices.Clone(data)
			flipped[at] ^= 0x40 >> (at % 3 * 3)
			_, err = read(flipped, columnar.Options{})
			expectCleanError(t, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for i, c := range examples {
		f.Add(written(f, []ipc.Option{nil, ipc.WithLZ4(), ipc.WithZstd()}[i%3], recordOf(f, c.of, c.values))[i%2])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := read(data, columnar.Options{})
		expectCleanError(t, err)
	})
}

func TestListsOfListsKeepTheirShape(t *testing.T) {
	record := recordOf(t, arrow.ListOf(arrow.ListOf(double)), `[[[1,2,3],[4,5,6]], [[1,2],[3,4],[5,6]], [[1],[2,3]]]`)
	f, err := open(written(t, nil, record)[0], columnar.Options{})
	testenv.Must(t, err)
	fill, err := f.Cut()
	testenv.Must(t, err)
	var b table.Batch
	testenv.Must(t, fill(&b))
	if got := fmt.Sprint(b.Columns[0].Nestings); got != "[{0 [2 3] false} {1 [3 2] false} {2 [2 2] true}]" {
		t.Errorf("the shapes are %s", got)
	}
}

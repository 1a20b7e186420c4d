package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/testenv"
)

func TestRefusals(t *testing.T) {
	data := write(t, []struct{ A, B int32 }{{1, 2}})
	type metadata = format.FileMetaData
	b := func(m *metadata) *format.ColumnChunk { return &m.RowGroups[0].Columns[1] }
	key := &format.EncryptionWithFooterKey{}
	for reason, edit := range map[string]func(*metadata){
		`"B" is compressed with LZO`:      func(m *metadata) { b(m).MetaData.Codec = format.LZO },
		`"B" is kept in another file`:     func(m *metadata) { b(m).FilePath = "part-0" },
		`"B" is encrypted`:                func(m *metadata) { b(m).CryptoMetadata.Value = key },
		`"B" has an unusual kind of UUID`: func(m *metadata) { m.Schema[2].LogicalType.Value = &format.UUIDType{} },
	} {
		edited := editFooter(t, data, edit)
		if _, err := read(edited); err == nil || !strings.HasPrefix(err.Error(), "test.parquet: column "+reason) {
			t.Errorf("got %v, want %s", err, reason)
		}
		_, err := readFrom(bytes.NewReader(edited), len(edited), func(name string) bool { return name == "A" }, 1)
		testenv.Must(t, err)
	}
	if _, err := read(append(data[:len(data)-4:len(data)-4], encryptedMagic...)); err == nil ||
		!strings.Contains(err.Error(), "encrypted") {
		t.Errorf("an encrypted footer gave %v", err)
	}
}

func TestWrongRowCounts(t *testing.T) {
	for _, data := range [][]byte{write(t, make([]struct{ X int32 }, 3)),
		write(t, []struct{ X []int32 }{{[]int32{1, 2, 3}}, {}, {}})} {
		for _, rows := range []int64{-1, 0, 2, 4, 1 << 50} {
			edit := func(m *format.FileMetaData) { m.NumRows, m.RowGroups[0].NumRows = rows, rows }
			if _, err := read(editFooter(t, data, edit)); err == nil {
				t.Errorf("3 rows were read as %d", rows)
			}
		}
	}
}

func samples(t testing.TB) [][]byte {
	rows, _ := mixedRows(12)
	files := [][]byte{write(t, nestedRows)}
	for i, codec := range codecs {
		files = append(files, write(t, rows, library.Compression(codec), library.DataPageVersion(1+i%2)))
	}
	return files
}

func expectCleanError(t *testing.T, err error) {
	t.Helper()
	if err != nil && !errors.Is(err, errManyRows) && (!strings.HasPrefix(err.Error(), "test.parquet") ||
		errors.Is(err, io.EOF) || strings.Contains(err.Error(), "runtime error")) {
		t.Errorf("got %v", err)
	}
}

func TestCutAndFlipped(t *testing.T) {
	for _, data := range samples(t)[:2] {
		whole, err := read(data)
		testenv.Must(t, err)
		source, _, err := readFooter(bytes.NewReader(data), int64(len(data)), columnar.Options{})
		testenv.Must(t, err)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for at := range data {
			if _, err := read(data[:at]); err == nil {
				t.Fatalf("the first %d bytes were read", at)
			}
			flipped := slices.Clone(data)
			flipped[at] ^= 0x80 >> (at % 2 * 6)
			c, err := readFrom(bytes.NewReader(flipped), len(flipped), nil, 1)
			expectCleanError(t, err)
			if err == nil && int64(at) < source.pagesEnd && !slices.EqualFunc(c.rows, whole.rows, slices.Equal) {
				t.Errorf("flipping byte %d changed rows that have checksums", at)
			}
		}
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(len(data))*200<<10 {
			t.Errorf("%d damaged files took %d bytes", len(data), allocated)
		}
	}
}

func TestAPageClaimsNoMoreThanItsCodecCouldGive(t *testing.T) {
	data := write(t, []struct{ X int32 }{{1}}, library.Compression(&library.Snappy))
	var h format.PageHeader
	n, _ := decodeThrift(data[len(magic):], &h)
	h.UncompressedPageSize = 1 << 29
	header, err := thrift.Marshal(new(thrift.CompactProtocol), &h)
	testenv.Must(t, err)
	data = editFooter(t, slices.Replace(data, len(magic), len(magic)+n, header...), func(m *format.FileMetaData) {
		m.RowGroups[0].Columns[0].MetaData.TotalUncompressedSize = 1 << 29
	})
	testenv.LimitAllocation(t, func() { _, err = read(data) })
	if err == nil || !strings.Contains(err.Error(), "impossible size") {
		t.Errorf("got %v", err)
	}
}

// withoutChecksums writes a 0 of the same length over that of each page, which means none.
func withoutChecksums(data []byte) []byte {
	data = slices.Clone(data)
	for rest := data[len(magic):]; ; {
		var h format.PageHeader
		n, ok := decodeThrift(rest, &h)
		if !ok || h.CRC == 0 {
			return data
		}
		sum := binary.AppendVarint(nil, int64(h.CRC))
		copy(rest, bytes.Replace(rest[:n], sum, append(bytes.Repeat([]byte{0x80}, len(sum)-1), 0), 1))
		rest = rest[n+int(h.CompressedPageSize):]
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range samples(f) {
		bare := withoutChecksums(data)
		if _, err := read(bare); err != nil || bytes.Equal(bare, data) {
			f.Fatalf("the checksums stay: %v", err)
		}
		f.Add(bare)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := readFrom(bytes.NewReader(data), len(data), nil, 1)
		expectCleanError(t, err)
	})
}

// FuzzValues tries every encoding on every type.
func FuzzValues(f *testing.F) {
	deltas, err := library.DeltaByteArray.EncodeByteArray(nil, []byte("teateamtear"), []uint32{0, 3, 7, 11})
	testenv.Must(f, err)
	for encoding := range uint8(10) {
		for physical := range uint8(8) {
			f.Add(deltas, encoding, physical, uint16(2))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, encoding, physical uint8, extra uint16) {
		var e format.SchemaElement
		e.Type.V, e.TypeLength.V = format.Type(physical%8), 3
		l, n := &leaf{Type: physicalType(&e), physical: e.Type.V, width: widthOf(&e)}, int(extra)+1
		var values columnar.Array
		err := guard(func() (err error) {
			decodeLevels(data, int(encoding%8)+1, n)
			decodeIndexes(append([]byte{encoding}, data...), n, n)
			values, err = l.decodeValues(format.Encoding(encoding), slices.Clone(data), n)
			return err
		})
		if err != nil {
			return
		}
		var b table.Batch
		b.AddColumn(table.Field{})
		l.Append(&b, &b.Columns[0], values, 0, n)
		b.Untype(0)
		for _, cell := range b.Columns[0].Cells {
			if !utf8.Valid(b.Cell(cell)) {
				t.Errorf("formatted %q", b.Cell(cell))
			}
		}
	})
}

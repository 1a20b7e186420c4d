package parquet

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/covey-ml/covey/internal/data/format/columnar"
)

// A file is laid out as
//
//	"PAR1" | pages … | metadata | its length (4 bytes) | "PAR1"
const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
	trailerSize    = 8
)

// metadata is what is used of a format.FileMetaData. All of that takes 600 bytes for each column of each row group.
type metadata struct {
	Schema           thrift.Slice[format.SchemaElement] `thrift:"2,required"`
	NumRows          int64                              `thrift:"3,required"`
	RowGroups        thrift.Slice[rowGroup]             `thrift:"4,required"`
	KeyValueMetadata thrift.Slice[format.KeyValue]      `thrift:"5,optional"`
}

type rowGroup struct {
	Columns thrift.Slice[columnChunk] `thrift:"1,required"`
	NumRows int64                     `thrift:"3,required"`
}

type columnChunk struct {
	FilePath string `thrift:"1,optional"`
	MetaData struct {
		Type                  format.Type             `thrift:"1,required"`
		Codec                 format.CompressionCodec `thrift:"4,required"`
		NumValues             int64                   `thrift:"5,required"`
		TotalUncompressedSize int64                   `thrift:"6,required"`
		TotalCompressedSize   int64                   `thrift:"7,required"`
		DataPageOffset        int64                   `thrift:"9,required"`
		DictionaryPageOffset  int64                   `thrift:"11,optional"`
	} `thrift:"3,optional"`
	CryptoMetadata format.ColumnCryptoMetaData `thrift:"8,optional"`
}

// source reads ranges of a file. It keeps the file's tail, so that a small file costs one request.
type source struct {
	r         io.ReaderAt
	tail      []byte
	tailStart int64
	pagesEnd  int64
}

// readAt fills p from a range that the caller knows to be inside the file.
func (s *source) readAt(p []byte, offset int64) error {
	if s.tail != nil && offset >= s.tailStart {
		copy(p, s.tail[offset-s.tailStart:])
		return nil
	}
	switch n, err := s.r.ReadAt(p, offset); {
	case n == len(p):
		return nil
	case err == nil || err == io.EOF:
		return damage("it shrank while being read")
	default:
		return readError{err}
	}
}

func readFooter(r io.ReaderAt, size int64, o columnar.Options) (*source, *metadata, error) {
	if size < int64(len(magic))+trailerSize {
		return nil, nil, damage("it is too short")
	}
	tail := make([]byte, min(size, 64<<10))
	s := &source{r: r, tailStart: size - int64(len(tail))}
	if err := s.readAt(tail, s.tailStart); err != nil {
		return nil, nil, err
	}
	s.tail = tail
	trailer := tail[len(tail)-trailerSize:]
	switch string(trailer[4:]) {
	case magic:
	case encryptedMagic:
		return nil, nil,
			errors.New("the Parquet file is encrypted, which Covey cannot read; export it without encryption")
	default:
		return nil, nil, damage("it does not end in " + magic)
	}
	length := int64(binary.LittleEndian.Uint32(trailer))
	s.pagesEnd = size - trailerSize - length
	if s.pagesEnd < int64(len(magic)) || length > maxPageBytes {
		return nil, nil, damage("its footer has an impossible length")
	}
	if err := o.Require(2*length, "the footer", "write fewer columns or row groups"); err != nil {
		return nil, nil, err
	}
	footer := make([]byte, length)
	if err := s.readAt(footer, s.pagesEnd); err != nil {
		return nil, nil, err
	}
	m := new(metadata)
	if _, ok := decodeThrift(footer, m); !ok {
		return nil, nil, damage("its footer cannot be decoded")
	}
	return s, m, nil
}

// decodeThrift reads one structure from the start of data and returns its length.
func decodeThrift(data []byte, into any) (int, bool) {
	r := new(thrift.CompactProtocol).NewReaderFromBytes(data)
	err := thrift.NewDecoder(r).Decode(into)
	return r.BytesRead(), err == nil
}

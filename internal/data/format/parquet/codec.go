package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/covey-ml/covey/internal/base/container"
)

// decompressors fill a buffer of the size expected, and never expand data beyond its capacity.
var decompressors = map[format.CompressionCodec]func(plain, data []byte) ([]byte, error){
	format.Uncompressed: library.Uncompressed.Decode,
	format.Snappy:       expandSnappy,
	format.Gzip:         expandGzip,
	format.Zstd:         expandZstd,
	format.Lz4Raw:       expandLZ4,
	format.Lz4:          expandHadoopLZ4,
	format.Brotli: func(plain, data []byte) ([]byte, error) {
		return readExactly(brotli.NewReader(bytes.NewReader(data)), plain)
	},
}

// expansions has the most bytes that one stands for under each codec. Brotli has no useful bound.
var expansions = map[format.CompressionCodec]int64{
	format.Uncompressed: 1, format.Snappy: 22, format.Gzip: 1032, format.Zstd: container.MaxExpansion,
	format.Lz4Raw: 255, format.Lz4: 255, format.Brotli: maxPageBytes,
}

var errSize = errors.New("unexpected size")

func expandSnappy(plain, data []byte) ([]byte, error) {
	if n, err := snappy.DecodedLen(data); err != nil || n != len(plain) {
		return nil, errSize
	}
	return snappy.Decode(plain, data)
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func expandGzip(plain, data []byte) ([]byte, error) {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if err := r.Reset(bytes.NewReader(data)); err != nil {
		return nil, err
	}
	return readExactly(r, plain)
}

// readExactly reads on to the end, where checksums are.
func readExactly(r io.Reader, plain []byte) ([]byte, error) {
	if _, err := io.ReadFull(r, plain); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(r, make([]byte, 1)); err != io.EOF {
		return nil, errSize
	}
	return plain, nil
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

func expandZstd(plain, data []byte) ([]byte, error) {
	d, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return d.DecodeAll(data, plain[:0])
}

func expandLZ4(plain, data []byte) ([]byte, error) {
	n, err := lz4.UncompressBlock(data, plain)
	return plain[:max(n, 0)], err
}

// expandHadoopLZ4 reads blocks that each follow their two sizes. Some writers put one bare block
// under the same codec's name.
func expandHadoopLZ4(plain, data []byte) ([]byte, error) {
	for in, out := data, plain; len(in) >= 8; {
		plainSize, storedSize := int64(binary.BigEndian.Uint32(in)), int64(binary.BigEndian.Uint32(in[4:]))
		in = in[8:]
		if storedSize > int64(len(in)) {
			break
		}
		n, err := lz4.UncompressBlock(in[:storedSize], out)
		if err != nil || int64(n) != plainSize {
			break
		}
		in, out = in[storedSize:], out[n:]
		if len(in) == 0 && len(out) == 0 {
			return plain, nil
		}
	}
	return expandLZ4(plain, data)
}

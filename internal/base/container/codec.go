package container

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Encoder builds a payload from values that a Decoder reads in the same order.
type Encoder struct {
	Data []byte
	// Claimed is what a Decoder will claim of its allowance.
	Claimed int
}

// Int appends a non-negative integer.
func (e *Encoder) Int(x int) { e.Data = binary.AppendUvarint(e.Data, uint64(x)) }

// Bytes appends a run of bytes with its length.
func (e *Encoder) Bytes(b []byte) {
	e.Int(len(b))
	e.Data = append(e.Data, b...)
}

// Ref appends the place of a section.
func (e *Encoder) Ref(r Ref) {
	e.Int(int(r.Offset))
	e.Int(int(r.Size))
}

// maxBlock is the maximum size of a block before compression.
const maxBlock = 4 << 20

// MaxExpansion is the most bytes that a compressed byte stands for: zstd takes 4 to repeat one for 128 KiB.
const MaxExpansion = 1 << 15

var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20),
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true)) // the options are valid
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true),
			zstd.WithDecoderMaxWindow(maxBlock))
		return d
	})
)

// Packed appends a run of bytes, compressed.
func (e *Encoder) Packed(b []byte) {
	e.Int(len(b))
	e.Claimed += len(b)
	for block := range slices.Chunk(b, maxBlock) {
		if len(block) < minPacked {
			e.Data = append(e.Data, block...)
		} else {
			e.Bytes(compressor().EncodeAll(block, nil))
		}
	}
}

// minPacked is the size under which a block is stored as it is.
const minPacked = 64

// Floats appends numbers, compressed by byte planes: the first bytes of all, then the second, and so on.
func (e *Encoder) Floats(x []float64) {
	e.Int(len(x))
	plane := make([]byte, len(x))
	for shift := 0; shift < 64 && len(x) > 0; shift += 8 {
		for i, v := range x {
			plane[i] = byte(math.Float64bits(v) >> shift)
		}
		e.Packed(plane)
	}
}

// Decoder reads a payload. After a fault it returns zeros and Err returns ErrDamaged.
//
// No number in a payload is believed. Each is read with a limit that follows from what came before, and
// memory is taken only for content that is there.
type Decoder struct {
	// Allowance is the memory that content may still claim. Nothing bounds it at first.
	Allowance int

	data   []byte
	end    int64 // of the last section that Ref located
	failed bool
}

// NewDecoder starts at the beginning of a payload.
func NewDecoder(payload []byte) *Decoder { return &Decoder{Allowance: math.MaxInt, data: payload} }

// Require records a fault unless ok, and reports whether all is well so far.
func (d *Decoder) Require(ok bool) bool {
	if !ok {
		d.data, d.failed = nil, true
	}
	return !d.failed
}

// Claim takes bytes from the allowance, and reports whether all is well so far. Packed claims its own.
func (d *Decoder) Claim(bytes int) bool {
	if d.Require(bytes <= d.Allowance) {
		d.Allowance -= bytes
	}
	return !d.failed
}

// Err returns ErrDamaged after a fault.
func (d *Decoder) Err() error {
	if d.failed {
		return ErrDamaged
	}
	return nil
}

// Len returns the number of bytes left, which bounds the count of anything still to be read.
func (d *Decoder) Len() int { return len(d.data) }

// Int reads an integer from 0 to limit.
func (d *Decoder) Int(limit int) int {
	x, n := binary.Uvarint(d.data)
	if !d.Require(n > 0 && limit >= 0 && x <= uint64(limit)) {
		return 0
	}
	d.data = d.data[n:]
	return int(x)
}

// Take returns the next n bytes of the payload, or nil if there are fewer.
func (d *Decoder) Take(n int) []byte {
	if !d.Require(n >= 0 && n <= len(d.data)) {
		return nil
	}
	b := d.data[:n]
	d.data = d.data[n:]
	return b
}

// Bytes reads a run of bytes, without copying.
func (d *Decoder) Bytes() []byte { return d.Take(d.Int(len(d.data))) }

// Ref reads the place of a section. It must follow the one before, or a small file could list one many times.
func (d *Decoder) Ref() Ref {
	const limit = math.MaxInt / 4
	ref := Ref{int64(d.Int(limit)), int64(d.Int(limit))}
	if !d.Require(ref.Offset >= d.end) {
		return Ref{}
	}
	d.end = ref.Offset + ref.Size + sumSize
	return ref
}

// Unknown is the limit of compressed content whose size nothing before it gives. MaxExpansion still bounds it.
const Unknown = math.MaxInt32 * MaxExpansion

// Header reads a compressed description of what follows. Its names and numbers differ, so it expands
// far less than other content can.
func (d *Decoder) Header() []byte { return d.Packed(1<<20 + 1024*len(d.data)) }

// Packed reads up to limit compressed bytes.
func (d *Decoder) Packed(limit int) []byte {
	var b []byte
	size := d.Int(limit)
	d.Claim(size)
	for len(b) < size && !d.failed {
		n := min(size-len(b), maxBlock)
		if n < minPacked {
			b = append(b, d.Take(n)...)
			continue
		}
		packed := d.Bytes()
		if !d.Require(n <= MaxExpansion*len(packed)) {
			break
		}
		const slack = 16 // lets the decoder copy whole words
		b = slices.Grow(b, n+slack)
		block, err := decompressor().DecodeAll(packed, b[len(b):len(b):len(b)+n+slack])
		if d.Require(err == nil && len(block) == n) {
			b = append(b, block...)
		}
	}
	return b
}

// Floats reads up to limit numbers.
func (d *Decoder) Floats(limit int) []float64 {
	var x []float64
	for n, shift := d.Int(min(limit, d.Allowance/8)), 0; shift < 64 && n > 0; shift += 8 {
		plane := d.Packed(n)
		if !d.Require(len(plane) == n) {
			return nil
		}
		if x == nil {
			x = make([]float64, n)
		}
		for i, b := range plane {
			x[i] = math.Float64frombits(math.Float64bits(x[i]) | uint64(b)<<shift)
		}
	}
	return x
}

// Package container is the format of every file that Covey writes: a kind, a version, and
// checksummed sections that can be read alone.
//
//	"COVEY" kind(1) version(2) | section … | index section | size of the index (8)
//	section = payload, CRC-32C of the payload (4)
//
// Integers are little-endian. The index belongs to the kind and locates the other sections.
package container

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
)

// Kind is what a file holds.
type Kind byte

// The kinds.
const (
	Model      Kind = 'M'
	Store      Kind = 'S'
	Checkpoint Kind = 'C'
	Vectors    Kind = 'V'
)

func (k Kind) String() string {
	switch k {
	case Model:
		return "model"
	case Store:
		return "store"
	case Checkpoint:
		return "checkpoint"
	case Vectors:
		return "vectors file"
	}
	return "file of an unknown kind"
}

const (
	magic       = "COVEY"
	headerSize  = 8
	sumSize     = 4
	trailerSize = 8
)

// ErrDamaged is the cause of every error for content that is cut short or altered.
var ErrDamaged = errors.New("the file is damaged or cut short; copy or make it again")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Ref locates a section's payload.
type Ref struct{ Offset, Size int64 }

// Writer writes a file from start to end. Its first error is kept for Close.
type Writer struct {
	w      io.Writer
	offset int64
	err    error
}

// NewWriter starts a file.
func NewWriter(w io.Writer, kind Kind, version uint16) *Writer {
	f := &Writer{w: w}
	f.write(binary.LittleEndian.AppendUint16(append([]byte(magic), byte(kind)), version))
	return f
}

func (f *Writer) write(data []byte) {
	if f.err == nil {
		_, f.err = f.w.Write(data)
	}
	f.offset += int64(len(data))
}

// Section appends a section.
func (f *Writer) Section(payload []byte) Ref { return f.StreamSection(writing(payload)) }

func writing(payload []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(payload)
		return err
	}
}

// StreamSection appends a section of all that a function writes.
func (f *Writer) StreamSection(write func(io.Writer) error) Ref {
	start, section := f.offset, sectionWriter{file: f}
	if err := write(&section); f.err == nil {
		f.err = err
	}
	ref := Ref{start, f.offset - start}
	f.write(binary.LittleEndian.AppendUint32(nil, section.sum))
	return ref
}

type sectionWriter struct {
	file *Writer
	sum  uint32
}

func (s *sectionWriter) Write(data []byte) (int, error) {
	s.sum = crc32.Update(s.sum, castagnoli, data)
	s.file.write(data)
	return len(data), s.file.err
}

// Size returns the bytes written so far.
func (f *Writer) Size() int64 { return f.offset }

// Err returns the first error so far.
func (f *Writer) Err() error { return f.err }

// Close ends the file with its index and returns the file's size.
func (f *Writer) Close(index []byte) (int64, error) { return f.StreamClose(writing(index)) }

// StreamClose is Close with an index of all that a function writes.
func (f *Writer) StreamClose(write func(io.Writer) error) (int64, error) {
	index := f.StreamSection(write)
	f.write(binary.LittleEndian.AppendUint64(nil, uint64(index.Size)))
	return f.offset, f.err
}

// KindOf returns the kind of a Covey file, or false for any other content.
func KindOf(r io.ReaderAt) (Kind, bool) {
	var header [headerSize]byte
	n, _ := r.ReadAt(header[:], 0)
	// The version's high byte is zero, which distinguishes a Covey file from text that starts alike.
	ok := n == headerSize && string(header[:len(magic)]) == magic && header[headerSize-1] == 0
	return Kind(header[len(magic)]), ok
}

// Reader reads sections. It is safe for concurrent use.
type Reader struct {
	r       io.ReaderAt
	size    int64
	version uint16
}

// Version returns the file's format version.
func (f *Reader) Version() uint16 { return f.version }

// Open checks a file's kind and that its version is from 1 to newest, and returns its index.
func Open(r io.ReaderAt, size int64, kind Kind, newest uint16) (*Reader, []byte, error) {
	f := &Reader{r: r, size: size}
	var word [8]byte
	head := word[:max(0, min(size, headerSize))]
	if err := f.read(head, 0); err != nil {
		return nil, nil, err
	}
	found, version := Kind(word[len(magic)]), binary.LittleEndian.Uint16(word[len(magic)+1:])
	switch {
	case len(head) < len(magic) || string(head[:len(magic)]) != magic:
		return nil, nil, fmt.Errorf("this is not a Covey %v", kind)
	case size < headerSize+sumSize+trailerSize:
		return nil, nil, ErrDamaged
	case found != kind:
		return nil, nil, fmt.Errorf("this is a Covey %v, not a %v", found, kind)
	case version < 1 || version > newest:
		return nil, nil, fmt.Errorf("this %v has format version %d, and this Covey supports versions 1 to %d; upgrade Covey", kind, version, newest)
	}
	f.version = version
	if err := f.read(word[:], size-trailerSize); err != nil {
		return nil, nil, err
	}
	indexSize := int64(binary.LittleEndian.Uint64(word[:]))
	index, err := f.Section(Ref{size - trailerSize - sumSize - indexSize, indexSize}, nil)
	return f, index, err
}

func (f *Reader) read(into []byte, offset int64) error {
	n, err := f.r.ReadAt(into, offset)
	switch {
	case n == len(into):
		return nil
	case errors.Is(err, io.EOF):
		return ErrDamaged
	}
	return err
}

func (f *Reader) holds(ref Ref) bool {
	return ref.Offset >= headerSize && ref.Size >= 0 && ref.Offset <= f.size && ref.Size <= f.size-ref.Offset-sumSize
}

// StreamSection returns a reader of a payload. If that is damaged, the read that reaches its end fails.
func (f *Reader) StreamSection(ref Ref) io.Reader { return &sectionReader{file: f, rest: ref} }

type sectionReader struct {
	file *Reader
	rest Ref
	sum  uint32
}

func (s *sectionReader) Read(into []byte) (int, error) {
	switch {
	case !s.file.holds(s.rest):
		return 0, ErrDamaged
	case s.rest.Size == 0:
		return 0, io.EOF
	}
	into = into[:min(int64(len(into)), s.rest.Size)]
	if err := s.file.read(into, s.rest.Offset); err != nil {
		return 0, err
	}
	s.sum = crc32.Update(s.sum, castagnoli, into)
	s.rest = Ref{s.rest.Offset + int64(len(into)), s.rest.Size - int64(len(into))}
	if s.rest.Size > 0 {
		return len(into), nil
	}
	var sum [sumSize]byte
	if err := s.file.read(sum[:], s.rest.Offset); err != nil || binary.LittleEndian.Uint32(sum[:]) != s.sum {
		return 0, cmp.Or(err, ErrDamaged)
	}
	return len(into), nil
}

// Section returns a checked payload, in buffer if that is large enough.
func (f *Reader) Section(ref Ref, buffer []byte) ([]byte, error) {
	if !f.holds(ref) {
		return nil, ErrDamaged
	}
	buffer = slices.Grow(buffer[:0], int(ref.Size+sumSize))[:ref.Size+sumSize]
	if err := f.read(buffer, ref.Offset); err != nil {
		return nil, err
	}
	payload := buffer[:ref.Size]
	if binary.LittleEndian.Uint32(buffer[ref.Size:]) != crc32.Checksum(payload, castagnoli) {
		return nil, ErrDamaged
	}
	return payload, nil
}

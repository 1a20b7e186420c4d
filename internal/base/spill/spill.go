// Package spill keeps in temporary files what memory has no room for: blobs in a Pool, and arrays in a Pager.
package spill

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/lazy"
)

// Pool holds blobs. It is safe for concurrent use.
type Pool struct {
	mu       sync.Mutex
	limit    int64
	resident int64
	slab     []byte // the unused rest of the latest slab
	files    []*spillFile
	spilled  int64 // bytes in the files that are not in memory again
}

// spillFile has one writer at a time, since file systems make those of one file take turns.
type spillFile struct {
	*os.File
	size int64
	busy atomic.Bool
}

// Blob is an immutable run of bytes in a pool.
type Blob struct {
	data   []byte
	file   *os.File
	offset int64
	size   int
}

// NewPool returns a pool that keeps at most limit bytes in memory.
func NewPool(limit int64) *Pool { return &Pool{limit: limit} }

// SetLimit changes the limit for the blobs still to come.
func (p *Pool) SetLimit(limit int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = limit
}

// Put stores a copy of some parts, one after the other.
func (p *Pool) Put(parts ...[]byte) (Blob, error) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	b, file, err := p.place(size)
	for i, at := 0, 0; i < len(parts) && err == nil; i, at = i+1, at+len(parts[i]) {
		if file == nil {
			copy(b.data[at:], parts[i])
		} else {
			_, err = file.WriteAt(parts[i], b.offset+int64(at))
		}
	}
	if file != nil {
		file.busy.Store(false)
	}
	if err != nil {
		return Blob{}, errCannotSpill(err)
	}
	return b, nil
}

func errCannotSpill(err error) error {
	return fmt.Errorf("cannot spill to disk (set TMPDIR to a folder with room, or raise --memory): %w", err)
}

// place returns room in memory, or else in a file that it marks as busy.
func (p *Pool) place(size int) (Blob, *spillFile, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.resident+int64(size) <= p.limit || size == 0 {
		p.resident += int64(size)
		return Blob{data: p.allocate(size), size: size}, nil, nil
	}
	f, err := p.idleFile()
	if err != nil {
		return Blob{}, nil, err
	}
	f.busy.Store(true)
	f.size += int64(size)
	p.spilled += int64(size)
	return Blob{file: f.File, offset: f.size - int64(size), size: size}, f, nil
}

func (p *Pool) idleFile() (*spillFile, error) {
	if i := slices.IndexFunc(p.files, func(f *spillFile) bool { return !f.busy.Load() }); i >= 0 {
		return p.files[i], nil
	}
	if p.files == nil {
		removeLeftovers()
	}
	file, err := createFile()
	if err != nil {
		return nil, err
	}
	p.files = append(p.files, &spillFile{File: file})
	return p.files[len(p.files)-1], nil
}

func createFile() (*os.File, error) {
	file, err := os.CreateTemp("", filePrefix)
	if err == nil {
		// Without a name the file cannot outlive the process. Windows refuses, so Close tries again.
		_ = os.Remove(file.Name())
	}
	return file, err
}

const filePrefix = "covey-spill-"

var fileName = lazy.Regexp("^" + filePrefix + `\d+$`)

// removeLeftovers clears the files of killed processes. A live one needs no name for its file, and
// Windows refuses to remove a file that is open.
func removeLeftovers() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, e := range entries {
		if e.Type().IsRegular() && fileName().MatchString(e.Name()) {
			_ = os.Remove(filepath.Join(os.TempDir(), e.Name()))
		}
	}
}

// allocate takes memory from a slab. Slabs grow with the pool, so that large pools get huge pages.
func (p *Pool) allocate(size int) []byte {
	const maxSlab, alignment = 8 << 20, 8
	padded := (size + alignment - 1) &^ (alignment - 1)
	if padded > len(p.slab) {
		slab := int(min(p.resident, maxSlab))
		if padded > slab/8 {
			return make([]byte, size, padded)
		}
		p.slab = kernel.MakeLarge[byte](slab)
	}
	data := p.slab[:size:size]
	p.slab = p.slab[padded:]
	return data
}

// Reload moves a blob from disk into memory, if the limit now allows.
func (p *Pool) Reload(b *Blob) error {
	p.mu.Lock()
	if b.file == nil || p.resident+int64(b.size) > p.limit {
		p.mu.Unlock()
		return nil
	}
	p.resident += int64(b.size)
	p.spilled -= int64(b.size)
	buffer := p.allocate(b.size)
	p.mu.Unlock()
	data, err := b.Bytes(&buffer)
	if err == nil {
		*b = Blob{data: data, size: b.size}
	}
	return err
}

// Sizes returns the bytes held in memory and on disk.
func (p *Pool) Sizes() (resident, spilled int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.resident, p.spilled
}

// Close discards the blobs on disk, and forgets those in memory.
func (p *Pool) Close() {
	p.resident, p.slab = 0, nil
	for _, f := range p.files {
		_ = f.Close()
		_ = os.Remove(f.Name())
	}
	p.files = nil
}

// Hold returns a blob of data itself, which belongs to no pool.
func Hold(data []byte) Blob { return Blob{data: data, size: len(data)} }

// Len returns the blob's size.
func (b Blob) Len() int { return b.size }

// Slice returns a part of the blob.
func (b Blob) Slice(from, to int) Blob {
	if b.file == nil {
		return Blob{data: b.data[from:to], size: to - from}
	}
	return Blob{file: b.file, offset: b.offset + int64(from), size: to - from}
}

// Bytes returns the blob's content, which the caller must not change. A blob on disk is read
// into *buffer, which grows as needed.
func (b Blob) Bytes(buffer *[]byte) ([]byte, error) {
	if b.file == nil {
		return b.data, nil
	}
	*buffer = slices.Grow((*buffer)[:0], b.size)[:b.size]
	if _, err := b.file.ReadAt(*buffer, b.offset); err != nil {
		return nil, fmt.Errorf("cannot read back spilled data: %w", err)
	}
	return *buffer, nil
}

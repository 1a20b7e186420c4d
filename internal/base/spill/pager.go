package spill

import (
	"cmp"
	"os"
	"sync"
	"time"
	"unsafe"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Pager makes arrays that are read and written mostly in order, such as the names of features. Once it
// is started, large ones lie in a temporary file that is mapped into memory, and only the pages in use are
// resident. It is safe for concurrent use, and a nil Pager is one that never starts.
type Pager struct {
	mu      sync.Mutex
	stop    chan struct{} // nil until it is started
	file    *os.File
	size    int64
	regions map[*byte]region
	unused  map[int][]int64 // the offsets of freed regions, by size
	err     error
}

type region struct {
	data   []byte
	offset int64
}

// MinPaged is the size in bytes of the smallest array that goes to the file.
const MinPaged = 256 << 10

// Start makes later arrays paged, and reports whether this system can do that.
func (p *Pager) Start() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop == nil && canMap {
		p.stop, p.regions, p.unused = make(chan struct{}), map[*byte]region{}, map[int][]int64{}
		go p.evictUntil(p.stop)
	}
	return canMap
}

// Started reports whether large arrays are paged.
func (p *Pager) Started() bool {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stop != nil
}

// evictUntil hands the pages back to the system's cache of files again and again, so that no pass
// over an array leaves it resident.
func (p *Pager) evictUntil(stop <-chan struct{}) {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		p.mu.Lock()
		for _, r := range p.regions {
			evict(r.data)
		}
		p.mu.Unlock()
	}
}

// Make returns n zeros of a type without pointers, which are valid until Free or Close. If the disk is full
// they are in memory, and Err says so.
func Make[T any](p *Pager, n int) []T {
	size := n * int(unsafe.Sizeof(*new(T)))
	if size >= MinPaged && p.Started() {
		if data := p.allocate(size); data != nil {
			return kernel.View[T](data)[:n:n]
		}
	}
	return kernel.MakeLarge[T](n)
}

// Clone is Make for a copy.
func Clone[T any](p *Pager, s []T) []T { return append(Make[T](p, len(s))[:0], s...) }

// Grow is slices.Grow with Make. It leaves the old array valid.
func Grow[T any](p *Pager, s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(Make[T](p, len(s)+max(n, len(s)/4))[:0], s...)
}

func (p *Pager) allocate(size int) []byte {
	const granule = 64 << 10 // a multiple of every page size
	size = (size + granule - 1) &^ (granule - 1)
	file, offset, err := p.place(size)
	// Writing claims the blocks, without which a full disk would be a crash at some later store.
	zeros := make([]byte, granule)
	for done := 0; done < size && err == nil; done += granule {
		_, err = file.WriteAt(zeros, offset+int64(done))
	}
	var data []byte
	if err == nil {
		data, err = mapFile(file, offset, size)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.err = cmp.Or(p.err, errCannotSpill(err))
		return nil
	}
	p.regions[&data[0]] = region{data, offset}
	return data
}

func (p *Pager) place(size int) (_ *os.File, offset int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if free := p.unused[size]; len(free) > 0 {
		p.unused[size] = free[1:]
		return p.file, free[0], nil
	}
	if p.file == nil {
		p.file, err = createFile()
	}
	p.size += int64(size)
	return p.file, p.size - int64(size), err
}

// Free gives back an array that Make returned, and ignores any other.
func Free[T any](p *Pager, s []T) {
	if !p.Started() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	start := (*byte)(unsafe.Pointer(unsafe.SliceData(s)))
	if r, ours := p.regions[start]; ours {
		delete(p.regions, start)
		unmap(r.data)
		p.unused[len(r.data)] = append(p.unused[len(r.data)], r.offset)
	}
}

// Err returns why some array is in memory that should not be.
func (p *Pager) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// Close frees every array in the file.
func (p *Pager) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stop != nil {
		close(p.stop)
	}
	for _, r := range p.regions {
		unmap(r.data)
	}
	if p.file != nil {
		_ = p.file.Close()
	}
	p.stop, p.file, p.regions = nil, nil, nil
}

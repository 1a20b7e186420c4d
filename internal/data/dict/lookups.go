package dict

import (
	"encoding/binary"
	"unsafe"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Lookups finds many strings of an Index, in no order. A short one waits its turn while its slot is fetched.
type Lookups struct {
	waiting [32]shortString
	count   int
	found   []uint32
}

type shortString struct {
	word uint64
	size int
}

// Add looks a string up, now or later.
func (l *Lookups) Add(x *Index, value []byte) {
	if len(value) > wordSize || len(x.slots) == 0 {
		l.keep(x.Find(value))
		return
	}
	if l.count == len(l.waiting) {
		l.finish(x)
	}
	word := kernel.Word(value)
	kernel.Prefetch(unsafe.Pointer(&x.slots[x.hash.Home(word)]))
	l.waiting[l.count] = shortString{word, len(value)}
	l.count++
}

// Take returns the ids of the strings that were found since the last call, until the next Add.
func (l *Lookups) Take(x *Index) []uint32 {
	l.finish(x)
	found := l.found
	l.found = found[:0]
	return found
}

func (l *Lookups) finish(x *Index) {
	var text [wordSize]byte
	for _, w := range l.waiting[:l.count] {
		binary.LittleEndian.PutUint64(text[:], w.word)
		if s := x.probe(text[:w.size], w.word); s.mark != 0 {
			l.found = append(l.found, s.id)
		}
	}
	l.count = 0
}

func (l *Lookups) keep(id int) {
	if id >= 0 {
		l.found = append(l.found, uint32(id))
	}
}

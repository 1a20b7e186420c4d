package kernel

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// MakeLarge is make for an array without pointers that may be large. It asks for huge pages,
// which spare most page faults and TLB misses, and which Go does not ask for itself.
func MakeLarge[T any](n int) []T {
	const hugePage = 2 << 20
	s := make([]T, n)
	if b := View[byte](s); len(b) >= hugePage {
		_ = unix.Madvise(pages(b), unix.MADV_HUGEPAGE) // only advice
	}
	return s
}

// MakeTable is MakeLarge for an array that is read before it is written. Its pages are claimed at
// once: each would otherwise be mapped to shared zeros, and then copied while all threads pause.
func MakeTable[T any](n int) []T {
	s := MakeLarge[T](n)
	if !Claim(s) {
		clear(s)
	}
	return s
}

// Claim reports whether it has given a large array without pointers its own pages. It changes no value.
func Claim[T any](s []T) bool {
	b := pages(View[byte](s))
	return len(b) >= 32<<10 && unix.Madvise(b, unix.MADV_POPULATE_WRITE) == nil
}

// Discard gives back at once the memory of an array without pointers that is not used again.
func Discard[T any](s []T) { _ = unix.Madvise(pages(View[byte](s)), unix.MADV_DONTNEED) } // only advice

// pages returns the whole pages in b.
func pages(b []byte) []byte {
	page := unix.Getpagesize()
	skip := min(len(b), -int(uintptr(unsafe.Pointer(unsafe.SliceData(b))))&(page-1))
	return b[skip:][:(len(b)-skip)&^(page-1)]
}

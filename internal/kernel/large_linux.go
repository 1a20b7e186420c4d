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
		page := unix.Getpagesize()
		skip := -int(uintptr(unsafe.Pointer(&b[0]))) & (page - 1)
		_ = unix.Madvise(b[skip:][:(len(b)-skip)&^(page-1)], unix.MADV_HUGEPAGE) // only advice
	}
	return s
}

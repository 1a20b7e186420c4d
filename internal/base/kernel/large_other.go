//go:build !linux

package kernel

// MakeLarge is make for an array without pointers that may be large.
func MakeLarge[T any](n int) []T { return make([]T, n) }

// MakeTable is MakeLarge for an array that is read before it is written.
func MakeTable[T any](n int) []T { return make([]T, n) }

// Discard is a hint that an array is not used again.
func Discard[T any]([]T) {}

// Claim does nothing here.
func Claim[T any]([]T) bool { return false }

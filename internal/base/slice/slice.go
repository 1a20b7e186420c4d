// Package slice has what the standard package slices lacks.
package slice

import "slices"

// Filter returns a new slice of the items to keep.
func Filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

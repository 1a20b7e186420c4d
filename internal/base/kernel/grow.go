package kernel

// Grow makes room for n more elements without pointers, by doubling. Append and slices.Grow enlarge a long slice by a
// quarter, which copies it four times as often.
func Grow[T any](s []T, n int) []T {
	if len(s)+n <= cap(s) {
		return s
	}
	return append(MakeLarge[T](2*len(s) + n)[:0], s...)
}

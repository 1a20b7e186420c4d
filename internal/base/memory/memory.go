// Package memory finds how much memory a run may use, and reads and writes sizes.
package memory

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Available returns what the machine, or the cgroup that the process is in, can give it.
func Available() int64 {
	const unknown = 4 << 30
	if size := available(); size > 0 {
		return size
	}
	return unknown
}

// HeapLimit returns what Go's runtime may take of a budget. The rest is for the program's own file, and slack.
func HeapLimit(budget int64) int64 {
	const program = 48 << 20 // nearly all of it is resident where the system caches files in large pages
	return max(budget/2, min(budget/10*9, budget-program))
}

// Parse reads a size such as 512MiB, 1.5G or 2GB. KB, MB, GB and TB are powers of 1,000; the other
// units are powers of 1,024.
func Parse(text string) (int64, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	number := strings.TrimRight(lower, "kmgtib ")
	x, err := strconv.ParseFloat(number, 64)
	x *= unitSize(strings.TrimSpace(lower[len(number):]))
	if err != nil || !(x >= 1 && x < 1<<62) {
		return 0, fmt.Errorf("%q is not a size such as 512MiB or 4GiB", text)
	}
	return int64(x), nil
}

// unitSize returns the bytes in a lower-case unit, or 0 if it is unknown.
func unitSize(unit string) float64 {
	if unit == "" || unit == "b" {
		return 1
	}
	power := strings.IndexByte("kmgt", unit[0]) + 1
	if power == 0 {
		return 0
	}
	base := map[string]float64{"": 1024, "i": 1024, "ib": 1024, "b": 1000}[unit[1:]]
	return math.Pow(base, float64(power))
}

// Format writes a size in whole MiB, rounded up, as Parse reads it.
func Format(size int64) string {
	if size < 1<<20 {
		return fmt.Sprintf("%dB", size)
	}
	return fmt.Sprintf("%dMiB", (size+1<<20-1)>>20)
}

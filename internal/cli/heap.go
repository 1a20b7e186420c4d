package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// prepareHeap sets up the collector for a memory budget, and returns ballast to keep alive. That is never touched and
// so costs no memory, and spares a small heap its first twenty collections.
func prepareHeap(budget int64) (ballast []byte) {
	size := int(min(budget/64, 32<<20))
	debug.SetGCPercent(-1)
	// Later objects take the place of this array, and so its huge pages. That spares a short job most page faults.
	kernel.MakeLarge[byte](size)
	ballast = make([]byte, size)
	runtime.GC()
	debug.SetGCPercent(25) // the heap is a few large arrays without pointers, so collecting often costs little
	return ballast
}

//go:build unix

package spill

import (
	"os"

	"golang.org/x/sys/unix"
)

const canMap = true

func mapFile(f *os.File, offset int64, size int) ([]byte, error) {
	return unix.Mmap(int(f.Fd()), offset, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// evict loses nothing, as the mapping is shared with the file.
func evict(data []byte) { _ = unix.Madvise(data, unix.MADV_DONTNEED) }

func unmap(data []byte) { _ = unix.Munmap(data) }

//go:build engines && linux

package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

// mountSmallDisk puts out on a tmpfs. The mount is in a namespace of this goroutine's thread and the
// processes that it starts. The thread stays locked, and so ends with the test.
func mountSmallDisk(s *site) {
	runtime.LockOSThread()
	s.must(syscall.Unshare(syscall.CLONE_NEWNS))
	s.must(syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	s.must(syscall.Mount("tmpfs", s.out(""), "tmpfs", 0, "size=32m"))
	s.t.Cleanup(func() { s.must(syscall.Unmount(s.out(""), syscall.MNT_DETACH)) })
	s.must(os.Mkdir(s.out("tmp"), 0o700))
}

// leaveRoom shrinks the disk to what it holds and so many pages.
func (s *site) leaveRoom(pages uint64) {
	var disk syscall.Statfs_t
	s.must(syscall.Statfs(s.out(""), &disk))
	s.must(syscall.Mount("", s.out(""), "", syscall.MS_REMOUNT, fmt.Sprintf("nr_blocks=%d", disk.Blocks-disk.Bfree+pages)))
}

// withMoreAndMoreRoom runs the command on a disk that is full at first, until it succeeds.
func withMoreAndMoreRoom(s *site, first, later string) {
	for pages, message := uint64(0), first; ; pages, message = 2*pages+1, later {
		s.leaveRoom(100)
		s.rewind()
		s.leaveRoom(pages)
		cmd, when := s.covey(s.command), fmt.Sprintf("with %d pages free", pages)
		if cmd.Run() == nil && pages > 0 {
			s.wantFinished(when)
			return
		}
		s.wantFailure(cmd, when, message+"no space left on device")
	}
}

const cannotWrite = `covey: cannot write out/\S+: `

func TestEnginelessCommandsOnAFullDisk(t *testing.T) {
	testenv.Need(t, "COVEY_TEST_ENGINES")
	eachWritingCommand(t, mountSmallDisk, func(s *site) { withMoreAndMoreRoom(s, cannotWrite, cannotWrite) })
}

func TestEnginelessSpillingToAFullDisk(t *testing.T) {
	testenv.Need(t, "COVEY_TEST_ENGINES")
	eachSpillingCommand(t, mountSmallDisk, func(s *site) { withMoreAndMoreRoom(s, cannotSpill, "("+cannotSpill+"|"+cannotWrite+")") })
}

package engine

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

func attributes(isWorker bool) *syscall.SysProcAttr {
	if isWorker {
		return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	}
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

// affinity describes the CPUs that this process is bound to.
func affinity() string {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(0, &set) // an empty set stands for all
	return fmt.Sprintf("%x", set)
}

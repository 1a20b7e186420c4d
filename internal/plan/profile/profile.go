// Package profile measures the work and the peak memory of each rank of an unchanged MPI program.
//
// CPU time says nothing, as a waiting rank spins. So each rank runs under perf, and only samples
// outside the MPI library count. The ranks report through the launcher's own output.
package profile

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// Options says what to run.
type Options struct {
	Command []string // a launcher such as mpirun, its options, and the program
	Program string   // the word of Command that is the program; found if empty
	// The command's streams. Stdout and Stderr are written concurrently.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Warn           func(string)
}

// Measure is what a rank's share of the work is measured in.
type Measure string

// The measures.
const (
	Instructions Measure = "instructions"
	Clock        Measure = "clock"
)

// Result is a job's profile.
type Result struct {
	Measure Measure `json:"measure"`
	// Seconds is the run's wall time: that of the longest rank, without the launcher's start.
	Seconds float64 `json:"seconds"`
	// Imbalance is the heaviest load over the mean load.
	Imbalance float64 `json:"imbalance"`
	// Arch is that of every rank, or empty if they differ.
	Arch  string `json:"arch,omitempty"`
	Ranks []Rank `json:"ranks"`
}

// Rank is one rank's work.
type Rank struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	// Load is in proportion to the work, and is the run's Seconds for the heaviest rank.
	Load float64 `json:"load"`
	// Working and InMPI are the CPU seconds sampled outside and inside the MPI library.
	Working      float64 `json:"working_seconds"`
	InMPI        float64 `json:"mpi_seconds"`
	Instructions float64 `json:"instructions,omitempty"` // outside the library
	// Memory is the peak of the rank's processes together; 0 if it could not be measured.
	Memory float64 `json:"memory_bytes,omitempty"`
	Arch   string  `json:"arch"` // as uname -m gives it
}

// ExitError says that the command failed.
type ExitError struct {
	launcher string
	status   int
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s ended with status %d, so no loads were written", e.launcher, e.status)
}

// ExitStatus returns the command's status, which is 128 + N after signal N.
func (e *ExitError) ExitStatus() int { return e.status }

// Run runs the command to its end and returns the profile.
func Run(ctx context.Context, o Options) (*Result, error) {
	mark := rand.Text()
	argv, err := wrap(o.Command, o.Program, mark)
	if err != nil {
		return nil, err
	}
	stdout, stderr := &reportFilter{out: o.Stdout, mark: []byte("\x1e" + mark)}, &reportFilter{out: o.Stderr, mark: []byte("\x1e" + mark)}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = o.Stdin, stdout, stderr
	// A terminal interrupts the launcher too, and on a second signal it would leave its ranks behind.
	cmd.Cancel = func() error {
		time.AfterFunc(3*time.Second, func() { _ = cmd.Process.Signal(syscall.SIGTERM) }) // it may have ended
		return nil
	}
	cmd.WaitDelay = 15 * time.Second
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("%s could not be started (%w); check that it is installed and on the PATH", argv[0], errors.Unwrap(err))
	}
	ended := cmd.Wait()
	if errors.Is(ended, exec.ErrWaitDelay) {
		ended = nil // the job is over, though something that it started keeps its output open
	}
	if err := errors.Join(ctx.Err(), stdout.flush(), stderr.flush()); err != nil {
		return nil, err
	}
	reports, err := parseReports(slices.Concat(stderr.reports, stdout.reports))
	if err != nil {
		return nil, err
	}
	if exit, failed := errors.AsType[*exec.ExitError](ended); failed {
		status := exit.ExitCode()
		if wait, ok := exit.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
			status = 128 + int(wait.Signal())
		}
		return nil, &ExitError{argv[0], status}
	} else if ended != nil {
		return nil, ended
	}
	return combine(reports, o.Warn)
}

func (r *Result) hasMemory() bool {
	return !slices.ContainsFunc(r.Ranks, func(rank Rank) bool { return rank.Memory == 0 })
}

// WriteLoads writes the file that the cloud planner reads. It has memory only if every rank's is known.
func (r *Result) WriteLoads(w io.Writer) error {
	b := bufio.NewWriter(w)
	hasMemory := r.hasMemory()
	if hasMemory {
		fmt.Fprintln(b, "rank,load,memory_mib,arch")
	} else {
		fmt.Fprintln(b, "rank,load,arch")
	}
	for _, rank := range r.Ranks {
		fmt.Fprintf(b, "%d,%.4f,", rank.Rank, rank.Load)
		if hasMemory {
			fmt.Fprintf(b, "%.0f,", math.Ceil(rank.Memory/(1<<20)))
		}
		fmt.Fprintln(b, rank.Arch)
	}
	return b.Flush()
}

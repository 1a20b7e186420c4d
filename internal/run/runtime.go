// Package run is what one rank's work runs on: threads, a memory budget, the other ranks, files and
// a way to report. Nothing in it changes a result, and it prints nothing.
package run

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// Runtime is the caller's description of an Env. Its zero value is usable.
type Runtime struct {
	Threads int        // 0 is all CPUs
	Memory  int64      // bytes; 0 is what the machine has
	Ranks   comm.Group // nil is a single rank
	// Note gets decisions, and Warn what the user should check. Progress gets total −1 if that is
	// unknown. All may be nil, and are called from any goroutine.
	Note, Warn func(message string)
	Progress   func(stage Stage, done, total int64)

	// LimitHeap, if set, is told the part of the budget that is left for the heap, once that is not all of it.
	LimitHeap func(budget int64)

	// Files is where checkpoints and outputs go; nil is DirectFiles.
	Files Files
	// AutoCheckpoints is a folder for checkpoints that the user did not ask for. It is used when the
	// job has no folder of its own.
	AutoCheckpoints string
	// Restarted says that an earlier attempt at this job may have left a checkpoint.
	Restarted bool
	// Now is the clock that paces those checkpoints; nil is time.Now.
	Now func() time.Time
}

// Stage is a phase of the work, for progress.
type Stage struct {
	Name  string
	Bytes bool // whether progress counts bytes
}

// Check refuses impossible threads and memory.
func (r Runtime) Check() error {
	const maxThreads = 4096
	if r.Threads < 0 || r.Threads > maxThreads {
		return usage.Errorf("--threads must be from 1 to %d", maxThreads)
	}
	if r.Memory < 0 {
		return usage.Errorf("--memory must not be negative")
	}
	return nil
}

// Env is a started Runtime.
type Env struct {
	Runtime
	Workers *parallel.Pool
	Budget  *Budget
	// ImageSides is the shape of the images that the job has read, or nil. Later ones are resized to it.
	ImageSides *[]int

	closers *[]func()
}

// Start fills in a runtime's defaults and starts its threads. The caller must close the result.
func Start(r Runtime) (*Env, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	budget, threads, err := newBudget(r.Memory, r.Threads)
	if err != nil {
		return nil, err
	}
	r.Memory, r.Threads, budget.limitHeap = budget.total, threads, r.LimitHeap
	if r.Ranks == nil {
		r.Ranks = comm.Alone()
	}
	if r.Files == nil {
		r.Files = DirectFiles{}
	}
	if r.Now == nil {
		r.Now = time.Now
	}
	if r.Note == nil {
		r.Note = func(string) {}
	}
	if r.Warn == nil {
		r.Warn = func(string) {}
	}
	if r.Progress == nil {
		r.Progress = func(Stage, int64, int64) {}
	}
	workers := parallel.NewPool(threads)
	closers := []func(){workers.Close, budget.Cells.Close, budget.Derived.Close, budget.Pager.Close}
	return &Env{r, workers, budget, new([]int), &closers}, nil
}

// WithRanks returns the same threads and budget in another group of ranks.
func (e *Env) WithRanks(ranks comm.Group) *Env {
	other := *e
	other.Ranks = ranks
	return &other
}

// OnClose adds a function for Close to call.
func (e *Env) OnClose(f func()) { *e.closers = append(*e.closers, f) }

// Close stops the threads and frees what the work opened.
func (e *Env) Close() {
	for _, f := range *e.closers {
		f()
	}
}

// Notef formats a note.
func (e *Env) Notef(format string, args ...any) { e.Note(fmt.Sprintf(format, args...)) }

// Warnf formats a warning.
func (e *Env) Warnf(format string, args ...any) { e.Warn(fmt.Sprintf(format, args...)) }

// Count returns on how many ranks something is true. All ranks must call it.
func (e *Env) Count(ctx context.Context, here bool) (int, error) {
	count := []int64{0}
	if here {
		count[0] = 1
	}
	err := e.Ranks.AllReduce(ctx, count)
	return int(count[0]), err
}

// Messages is a run's notes and warnings, without repeats.
type Messages struct{ Notes, Warnings []string }

// Listen returns a runtime that also keeps its messages, and a function that returns those so far.
func Listen(r Runtime) (Runtime, func() Messages) {
	var mu sync.Mutex
	var kept Messages
	keeping := func(list *[]string, next func(string)) func(string) {
		return func(message string) {
			mu.Lock()
			if !slices.Contains(*list, message) {
				*list = append(*list, message)
			}
			mu.Unlock()
			if next != nil {
				next(message)
			}
		}
	}
	r.Note = keeping(&kept.Notes, r.Note)
	r.Warn = keeping(&kept.Warnings, r.Warn)
	return r, func() Messages {
		mu.Lock()
		defer mu.Unlock()
		return Messages{slices.Clone(kept.Notes), slices.Clone(kept.Warnings)}
	}
}

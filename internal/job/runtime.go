package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"strings"

	"github.com/covey-ml/covey/internal/comm"
	"github.com/covey-ml/covey/internal/design"
	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/storage"
)

// Runtime is what any job runs with. Nothing in it changes a result.
type Runtime struct {
	Threads int        // 0 is all CPUs
	Memory  int64      // bytes; 0 is what the machine has
	Ranks   comm.Group // nil is alone
	// Note gets decisions and Warn what the user should check. Progress gets a stage's name and
	// how far it is; total is −1 if unknown. All may be nil, and are called from any goroutine.
	Note, Warn func(message string)
	Progress   func(stage Stage, done, total int64)

	// Files keeps checkpoints; nil is DirectFiles.
	Files Files
	// Spare is a folder for checkpoints that the user did not ask for, saved only as often as costs
	// little time. It is used when the job has no folder of its own.
	Spare string
	// Restarted says that an earlier try of this very job may have left a checkpoint to go on from.
	Restarted bool
}

// Stage is a stretch of work, and what its progress counts.
type Stage struct {
	Name  string
	Bytes bool
}

func (r Runtime) withDefaults() Runtime {
	r.Threads = cmp.Or(r.Threads, runtime.GOMAXPROCS(0))
	if r.Ranks == nil {
		r.Ranks = comm.Alone()
	}
	if r.Files == nil {
		r.Files = DirectFiles{}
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
	return r
}

func (r Runtime) notef(format string, args ...any) { r.Note(fmt.Sprintf(format, args...)) }
func (r Runtime) warnf(format string, args ...any) { r.Warn(fmt.Sprintf(format, args...)) }

const mostThreads = 4096

// Check refuses what can be refused without reading any data.
func (r Runtime) Check() error {
	if r.Threads < 0 || r.Threads > mostThreads {
		return design.Usagef("--threads must be from 1 to %d", mostThreads)
	}
	if r.Memory < 0 {
		return design.Usagef("--memory must not be negative")
	}
	return nil
}

// Files is the user's side of the file system, where outputs and checkpoints belong. A rank on
// another machine may not see it, so an engine's ranks reach it through the process that started them.
type Files interface {
	MakeFolder(ctx context.Context, folder string) error
	// Names lists the files directly in a folder, which need not exist.
	Names(ctx context.Context, folder string) ([]string, error)
	// Kind is KindOf.
	Kind(ctx context.Context, path string) frame.Kind
	// Read returns a whole file. The error for a missing one matches fs.ErrNotExist.
	Read(ctx context.Context, path string) ([]byte, error)
	// Write replaces a file whole, or not at all.
	Write(ctx context.Context, path string, write func(io.Writer) error) error
	Remove(ctx context.Context, path string) error
}

// DirectFiles is the Files that this process sees.
type DirectFiles struct{}

// MakeFolder implements Files.
func (DirectFiles) MakeFolder(ctx context.Context, folder string) error {
	return storage.MakeFolder(ctx, folder)
}

// Names implements Files.
func (DirectFiles) Names(ctx context.Context, folder string) (names []string, err error) {
	entries, err := storage.List(ctx, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if name := path.Base(strings.ReplaceAll(e.Path, `\`, "/")); e.Path == storage.Join(folder, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Kind implements Files.
func (DirectFiles) Kind(ctx context.Context, path string) frame.Kind { return KindOf(ctx, path) }

// Read implements Files.
func (DirectFiles) Read(ctx context.Context, path string) ([]byte, error) {
	file, err := storage.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Write implements Files.
func (DirectFiles) Write(ctx context.Context, path string, write func(io.Writer) error) error {
	return storage.Write(ctx, path, write)
}

// Remove implements Files.
func (DirectFiles) Remove(ctx context.Context, path string) error { return storage.Remove(ctx, path) }

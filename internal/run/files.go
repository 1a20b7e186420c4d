package run

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// Files is the user's side of the file system, where outputs and checkpoints belong. A rank on
// another machine may not see it, so an engine's ranks reach it through the process that started them.
type Files interface {
	MakeFolder(ctx context.Context, folder string) error
	// Names lists the files directly in a folder, which need not exist.
	Names(ctx context.Context, folder string) ([]string, error)
	// Kind is KindOf.
	Kind(ctx context.Context, path string) container.Kind
	// Read returns a whole file. The error for a missing one matches fs.ErrNotExist.
	Read(ctx context.Context, path string) ([]byte, error)
	// Open is Read for a file that may be too large to hold. Only one may be open at a time.
	Open(ctx context.Context, path string) (File, error)
	// Write replaces a file whole, or not at all.
	Write(ctx context.Context, path string, write func(io.Writer) error) error
	Remove(ctx context.Context, path string) error
}

// File is one that Files has opened.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// DirectFiles is the Files that this process sees.
type DirectFiles struct{}

// MakeFolder implements Files.
func (DirectFiles) MakeFolder(ctx context.Context, folder string) error {
	return vfs.MakeFolder(ctx, folder)
}

// Names implements Files.
func (DirectFiles) Names(ctx context.Context, folder string) (names []string, err error) {
	entries, err := vfs.List(ctx, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if name := path.Base(strings.ReplaceAll(e.Path, `\`, "/")); e.Path == vfs.Join(folder, name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Kind implements Files.
func (DirectFiles) Kind(ctx context.Context, path string) container.Kind { return KindOf(ctx, path) }

// Read implements Files.
func (DirectFiles) Read(ctx context.Context, path string) ([]byte, error) {
	file, err := vfs.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Open implements Files.
func (DirectFiles) Open(ctx context.Context, path string) (File, error) { return vfs.Open(ctx, path) }

// Write implements Files.
func (DirectFiles) Write(ctx context.Context, path string, write func(io.Writer) error) error {
	return vfs.Write(ctx, path, write)
}

// Remove implements Files.
func (DirectFiles) Remove(ctx context.Context, path string) error { return vfs.Remove(ctx, path) }

// KindOf returns the kind of a path that is one of Covey's own files, or 0.
func KindOf(ctx context.Context, path string) container.Kind {
	entries, err := vfs.List(ctx, path)
	if err != nil || len(entries) != 1 {
		return 0
	}
	file, _ := OpenOwn(ctx, entries[0])
	if file == nil {
		return 0
	}
	defer file.Close()
	kind, _ := container.KindOf(file)
	return kind
}

// Checksum returns that of a file's content, or "" for no path.
func Checksum(ctx context.Context, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	file, err := vfs.Open(ctx, path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if file.Size() < 0 {
		return "", usage.Errorf("%s is standard input or a pipe, which cannot be compared with what the others have; save it to a file", path)
	}
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%.8x", sum.Sum(nil)), err
}

// OpenOwn opens one of Covey's own files. It returns nil for any other.
func OpenOwn(ctx context.Context, e vfs.Entry) (vfs.File, error) {
	if e.Size <= 0 {
		return nil, nil
	}
	file, err := vfs.Open(ctx, e.Path)
	if err != nil {
		return nil, err
	}
	if _, ours := container.KindOf(file); !ours {
		return nil, file.Close()
	}
	return file, nil
}

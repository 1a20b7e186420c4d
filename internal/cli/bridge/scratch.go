package bridge

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/covey-ml/covey/internal/cli/outputs"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// scratch is a command's temporary files. This process owns them, so they go even if Python is killed.
type scratch struct {
	mu       sync.Mutex
	prefixes []string // of their paths, before the names that the user knows
	removals []func()
}

func (s *scratch) add(prefix string, remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prefixes, s.removals = append(s.prefixes, prefix), append(s.removals, remove)
}

// folder makes a local folder that only this user can read.
func (s *scratch) folder(parent string) (string, error) {
	parent, err := filepath.Abs(parent)
	if err == nil {
		err = os.MkdirAll(parent, 0o777)
	}
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp(parent, "covey-python-")
	if err != nil {
		return "", fmt.Errorf("cannot make a temporary folder: %w", err)
	}
	s.add(folder+string(filepath.Separator), func() { _ = os.RemoveAll(folder) })
	return folder, nil
}

// stage writes a file under a local or remote folder, and returns its path.
func (s *scratch) stage(ctx context.Context, parent, name string, content io.Reader) (string, error) {
	if outputs.IsRemote(parent) {
		if err := vfs.MakeFolder(ctx, parent); err != nil {
			return "", err
		}
		prefix := vfs.Join(parent, "covey-python-"+rand.Text()+"-")
		s.add(prefix, func() { _ = vfs.Remove(context.WithoutCancel(ctx), prefix+name) })
		return prefix + name, writeFile(ctx, prefix+name, content)
	}
	folder, err := s.folder(parent)
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, name)
	return path, writeFile(ctx, path, content)
}

// hide leaves only the names of temporary files in a text.
func (s *scratch) hide(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.prefixes {
		text = strings.ReplaceAll(text, s.prefixes[len(s.prefixes)-1-i], "") // a later folder may lie in an earlier one
	}
	return text
}

func (s *scratch) clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, remove := range s.removals {
		remove()
	}
	s.removals = nil
}

package checkpoint

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/run"
)

// The names that jobs write. Every other file in a folder is the user's.
var (
	stateName = lazy.Regexp(`^[0-9a-f]{16}-[0-9a-z]+\.state$`)
	modelName = lazy.Regexp(`^((search-|member-\d+-)?iteration-\d{4,}\.covey|latest\.(vectors|covey))$`)
)

// finishedName is the file in which a job that has ended well lists its files, a name a line, as the
// index of a state. Only files in that list are ever removed.
const finishedName = "finished.state"

// folder tells which of the files in a checkpoint folder may go.
type folder struct {
	files run.Files
	path  string
}

// contents is what jobs have left in a folder.
type contents struct {
	names    []string // of states and models
	finished bool
	listed   map[string]bool // by the job that finished
}

func (f folder) read(ctx context.Context) (contents, error) {
	names, err := f.files.Names(ctx, f.path)
	if err != nil {
		return contents{}, err
	}
	c := contents{finished: slices.Contains(names, finishedName), listed: map[string]bool{}}
	c.names = slices.DeleteFunc(names, func(name string) bool {
		return !stateName().MatchString(name) && !modelName().MatchString(name)
	})
	if !c.finished {
		return c, nil
	}
	path := vfs.Join(f.path, finishedName)
	data, err := f.files.Read(ctx, path)
	if err != nil {
		return c, err
	}
	_, list, err := container.Open(bytes.NewReader(data), int64(len(data)), container.Checkpoint, version)
	if err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	for name := range strings.FieldsSeq(string(list)) {
		c.listed[name] = true
	}
	return c, nil
}

// hasState reports whether there is a state of a job, or for "" of any job.
func (c contents) hasState(job string) bool {
	return slices.ContainsFunc(c.names, func(name string) bool {
		return stateName().MatchString(name) && strings.HasPrefix(name, job)
	})
}

// refuseUnfinished fails if a job that starts anew could overwrite a file that no finished job listed.
func (f folder) refuseUnfinished(ctx context.Context) error {
	c, err := f.read(ctx)
	unlisted := slices.IndexFunc(c.names, func(name string) bool { return !c.listed[name] })
	switch {
	case err != nil || unlisted < 0:
		return err
	case c.finished || !c.hasState(""):
		return fmt.Errorf("%s has %s, a name that checkpoints use; move that file, or name another folder",
			f.path, c.names[unlisted])
	}
	return fmt.Errorf("%s has an unfinished checkpoint; add --resume to continue it, or to start anew, "+
		"remove it or name another folder", f.path)
}

// clear removes a finished job's files.
func (f folder) clear(ctx context.Context, c contents) error {
	for _, name := range c.names {
		path := vfs.Join(f.path, name)
		if !c.listed[name] || f.files.Kind(ctx, path) == 0 {
			continue
		}
		if err := f.files.Remove(ctx, path); err != nil {
			return err
		}
	}
	return f.reopen(ctx, c)
}

// reopen makes the checkpoint an unfinished one again.
func (f folder) reopen(ctx context.Context, c contents) error {
	if !c.finished {
		return nil
	}
	return f.files.Remove(ctx, vfs.Join(f.path, finishedName))
}

// finish lets a later job replace the checkpoint.
func (f folder) finish(ctx context.Context) error {
	c, err := f.read(ctx)
	if err != nil || len(c.names) == 0 {
		return err
	}
	return f.files.Write(ctx, vfs.Join(f.path, finishedName), func(w io.Writer) error {
		_, err := container.NewWriter(w, container.Checkpoint, version).Close([]byte(strings.Join(c.names, "\n")))
		return err
	})
}

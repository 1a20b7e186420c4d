package serve

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/model"
)

// version is a model in service. A request keeps the one that it began with.
type version struct {
	number    int // from 1, since the server started
	model     *model.Model
	threshold float64
	classes   [][]byte // as JSON
	scorers   sync.Pool
	watch     *watch
}

// load puts the file's model in service, or fails and changes nothing.
func (s *Server) load(ctx context.Context) error {
	m, err := s.Load(ctx, s.Path)
	if err != nil {
		return err
	}
	v := &version{number: 1, model: m, threshold: m.Threshold, scorers: sync.Pool{New: func() any {
		return m.NewScorer()
	}}}
	if s.Threshold != nil {
		if m.Task() != task.Binary && !m.Label.Several {
			return ErrThreshold
		}
		v.threshold = *s.Threshold
	}
	for _, class := range m.Label.Classes {
		v.classes = append(v.classes, quote(class))
	}
	v.scorers.Put(m.NewScorer()) // the first one builds the model's tables, for which no request should wait
	if !s.NoWatch {
		v.watch = newWatch(m, s.Warn)
	}
	if old := s.current.Load(); old != nil {
		v.number = old.number + 1
	}
	s.current.Store(v)
	s.refused.Store(nil)
	s.metrics.inService(v.number)
	return nil
}

// fileStamp tells a file from another at the same path, and from itself after a change.
type fileStamp struct{ fs.FileInfo } // nil if there is no local file

func stampOf(path string) fileStamp {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return fileStamp{}
	}
	os.SameFile(info, info) // Windows reads a file's identity only when first asked
	return fileStamp{info}
}

func (a fileStamp) equal(b fileStamp) bool {
	if a.FileInfo == nil || b.FileInfo == nil {
		return a.FileInfo == b.FileInfo
	}
	return os.SameFile(a.FileInfo, b.FileInfo) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// watcher is the state of watch.
type watcher struct {
	ticks <-chan time.Time
	seen  fileStamp // taken before the last load, so that no change during it is missed
	polls int       // since then
}

func (s *Server) watch(ctx context.Context) {
	// A refused file is tried again now and then, as the error may have been in reading it.
	const pollsToRetry = 40
	w := &s.watcher
	if w.seen.FileInfo == nil {
		s.Note(s.Path + " is not a local file, so a new model needs a restart")
		return
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.ticks:
		}
		now := stampOf(s.Path)
		changed := !now.equal(w.seen)
		w.polls++
		if changed || s.refused.Load() != nil && w.polls >= pollsToRetry {
			w.seen, w.polls = now, 0
			s.reload(ctx, changed)
		}
	}
}

// reload reports a failure only if the file has changed.
func (s *Server) reload(ctx context.Context, changed bool) {
	err := fmt.Errorf("%s is gone, or is no longer a file", s.Path)
	if s.watcher.seen.FileInfo != nil {
		err = s.load(ctx)
	}
	switch number := s.current.Load().number; {
	case err == nil:
		s.metrics.reloads.WithLabelValues("loaded").Inc()
		s.Note(fmt.Sprintf("reloaded %s as version %d", s.Path, number))
	case changed && ctx.Err() == nil:
		s.metrics.reloads.WithLabelValues("refused").Inc()
		s.metrics.stale.Set(1)
		s.refused.Store(new(err.Error()))
		s.Warn(fmt.Sprintf("still serving version %d: %v", number, err))
	}
}

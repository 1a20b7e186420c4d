package trainer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/config/configtest"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/embed"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

// flakyFolder is a checkpoint folder in memory. The change with the number failAt fails.
type flakyFolder struct {
	files           map[string][]byte
	changes, failAt int
	lastState       string
}

var errNoRoom = errors.New("no room")

func newFlakyFolder() *flakyFolder { return &flakyFolder{files: map[string][]byte{}} }

func (f *flakyFolder) change(do func()) error {
	if f.changes++; f.changes == f.failAt {
		return errNoRoom
	}
	do()
	return nil
}

func (f *flakyFolder) MakeFolder(context.Context, string) error { return f.change(func() {}) }

func (f *flakyFolder) Names(context.Context, string) ([]string, error) {
	return slices.Sorted(maps.Keys(f.files)), nil
}

func (f *flakyFolder) Kind(_ context.Context, name string) container.Kind {
	kind, _ := container.KindOf(bytes.NewReader(f.files[path.Base(name)]))
	return kind
}

func (f *flakyFolder) Read(_ context.Context, name string) ([]byte, error) {
	if content, found := f.files[path.Base(name)]; found {
		return content, nil
	}
	return nil, fs.ErrNotExist
}

type fileInMemory struct{ *bytes.Reader }

func (fileInMemory) Close() error { return nil }

func (f *flakyFolder) Open(ctx context.Context, name string) (run.File, error) {
	content, err := f.Read(ctx, name)
	return fileInMemory{bytes.NewReader(content)}, err
}

func (f *flakyFolder) Write(_ context.Context, name string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return f.change(func() {
		if f.files[path.Base(name)] = content.Bytes(); path.Ext(name) == ".state" {
			f.lastState = path.Base(name)
		}
	})
}

func (f *flakyFolder) Remove(_ context.Context, name string) error {
	return f.change(func() { delete(f.files, path.Base(name)) })
}

// checkpointed is a small job of one learner. Its states have so many sections, all of one size.
type checkpointed struct {
	name     string
	sections int
	// run returns the file that the job makes. With more, it may take further iterations.
	run func(ctx context.Context, f *flakyFolder, resume bool, more int) ([]byte, error)
}

func checkpointedJobs(t testing.TB) []checkpointed {
	var rows strings.Builder
	rows.WriteString("label,town,shop,note\n")
	for i := range 60 {
		fmt.Fprintf(&rows, "%d,t%d,s%d,w%d w%d w%d\n", (i%3+i%4+i/50)%2, i%3, i%4, i%5, i%7, i%2)
	}
	file := filepath.Join(t.TempDir(), "rows.csv")
	testenv.Must(t, os.WriteFile(file, []byte(rows.String()), 0o600))
	runtime := func(f *flakyFolder) run.Runtime { return run.Runtime{Threads: 1, Memory: 1 << 30, Files: f} }
	training := func(name string, sections int, options flags, limit int) checkpointed {
		return checkpointed{name, sections, func(ctx context.Context, f *flakyFolder, resume bool, more int) ([]byte, error) {
			o := options + flags(fmt.Sprint(limit+more))
			o = o.with("ignore=note checkpoint=saved resume=%t", resume)
			trained, err := tryTrain(ctx, runtime(f), fromFiles(file), o)
			if err != nil {
				return nil, err
			}
			var made bytes.Buffer
			err = trained.Model.Write(&made)
			return made.Bytes(), err
		}}
	}
	embedding := func(ctx context.Context, f *flakyFolder, resume bool, _ int) ([]byte, error) {
		o := fmt.Sprint("dim=2 window=2 negatives=2 text=note min-count=1 epochs=3 checkpoint=saved resume=", resume)
		embedded, err := embed.Train(ctx, runtime(f), fromFiles(file), configtest.Embed(o))
		if err != nil {
			return nil, err
		}
		var made bytes.Buffer
		err = embedded.Vectors.Write(&made)
		return made.Bytes(), err
	}
	return []checkpointed{
		training("newton", 0, "l1=0.1 tolerance=0 iterations=", 3),
		training("boom", 0, "l1=0.1 solver=boom tolerance=0 iterations=", 3),
		training("set", 0, "l2=0.1,1 keep-models=kept iterations=", 2),
		training("net", 4, "layers=2,tanh optimizer=adam batch=8 epochs=", 3),
		{"vectors", 1, embedding},
		training("trees", 0, "model=trees leaves=3 trees=", 101),
		training("search", 0, "cross=auto iterations=", 2),
	}
}

// A run that fails at a change leaves what a kill just before it would.
func TestAFailureOfAnyCheckpointWriteIsReturnedAndCanBeResumed(t *testing.T) {
	for _, c := range checkpointedJobs(t) {
		t.Run(c.name, func(t *testing.T) {
			whole := newFlakyFolder()
			want, err := c.run(t.Context(), whole, false, 0)
			if err != nil || whole.changes < 7 {
				t.Fatalf("%v after %d changes", err, whole.changes)
			}
			// The folder is empty, or has the checkpoint of a finished run, which is removed first.
			var list bytes.Buffer
			names := strings.Join(slices.Collect(maps.Keys(whole.files)), "\n")
			_, err = container.NewWriter(&list, container.Checkpoint, 2).Close([]byte(names))
			testenv.Must(t, err)
			whole.files["finished.state"] = list.Bytes()
			for _, earlier := range []map[string][]byte{{}, whole.files} {
				for at := 1; at <= whole.changes+len(earlier); at++ {
					if testing.Short() && at%4 != 0 {
						continue
					}
					f := &flakyFolder{files: maps.Clone(earlier), failAt: at}
					if _, err := c.run(t.Context(), f, false, 0); !errors.Is(err, errNoRoom) || f.changes != at {
						t.Fatalf("after a failure of change %d: %v, and %d changes in all", at, err, f.changes)
					}
					if got, err := c.run(t.Context(), f, true, 0); err != nil || !bytes.Equal(got, want) {
						t.Fatalf("resuming after a failure of change %d gives another result: %v", at, err)
					}
					if len(earlier) > 0 && at > len(earlier) {
						break // the rest is as from an empty folder
					}
				}
			}
		})
	}
}

func TestAnyDamageToAStateIsAnErrorThatNamesIt(t *testing.T) {
	for _, c := range checkpointedJobs(t) {
		if c.name != "newton" && c.sections == 0 {
			continue
		}
		f := newFlakyFolder()
		if _, err := c.run(t.Context(), f, false, 0); err != nil {
			t.Fatal(err)
		}
		name, state := f.lastState, f.files[f.lastState]
		for i := 0; i < len(state); i += 1 + len(state)/40 {
			flipped := slices.Clone(state)
			flipped[i] ^= 1 << (i % 8)
			for damage, data := range map[string][]byte{"cut": state[:i], "flipped": flipped} {
				f.files[name] = data
				if _, err := c.run(t.Context(), f, true, 0); err == nil || !strings.Contains(err.Error(), name) {
					t.Fatalf("%s, %s at %d: %v", c.name, damage, i, err)
				}
			}
		}
	}
}

func TestResumingGivesTheSameModel(t *testing.T) {
	in := fromFiles(importStore(t, fromRows(mixedRows(400, 6))))
	for _, r := range fewIfShort(1, recipes()) {
		t.Run(r.name, func(t *testing.T) {
			r.flags += " iterations=6"
			want := train(t, 1, in, r.flags)
			r.flags = r.with("checkpoint=%s", t.TempDir())
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			var iterations atomic.Int64
			_, err := tryTrain(ctx, run.Runtime{Threads: 1, Progress: func(s run.Stage, _, _ int64) {
				if !s.Bytes && iterations.Add(1) == 3 {
					interrupt()
				}
			}}, in, r.flags)
			if !errors.Is(err, context.Canceled) {
				t.Fatalf("the interrupted run: %v", err)
			}
			r.flags += " resume"
			got := train(t, 2, in, r.flags)
			if wantSameModel(t, "resumed", got, want); got.Passes >= want.Passes {
				t.Errorf("resuming took %d passes, and the whole run %d", got.Passes, want.Passes)
			}
		})
	}
}

func TestAnAutomaticCheckpointServesARestartAndTheUser(t *testing.T) {
	skipIfShort(t)
	in, folder := fromFiles(importStore(t, fromRows(mixedRows(400, 6)))), t.TempDir()
	o := predicting("y", "w") + " l1=0.1 iterations=6 tolerance=0"
	trainWith := func(r run.Runtime, o flags) *learn.Result {
		trained, err := tryTrain(t.Context(), r, in, o)
		testenv.Must(t, err)
		return trained
	}
	var now time.Time // a checkpoint is due after every third iteration
	want := trainWith(run.Runtime{
		Threads: 1, AutoCheckpoints: folder, Now: func() time.Time { return now },
		Progress: func(s run.Stage, _, _ int64) {
			if s.Name == "training" {
				now = now.Add(400 * time.Millisecond)
			}
		},
	}, o)
	if saved, _ := os.ReadDir(folder); len(saved) != 1 {
		t.Fatalf("the folder has %v, want one state and no model", saved)
	}
	for way, got := range map[string]*learn.Result{
		"restarted": trainWith(run.Runtime{AutoCheckpoints: folder, Restarted: true}, o),
		"resumed":   trainWith(run.Runtime{}, o.with("checkpoint=%s resume", folder)),
	} {
		wantSameModel(t, way, got, want)
		if got.Passes >= want.Passes {
			t.Errorf("%s, it took %d passes, and the whole run %d", way, got.Passes, want.Passes)
		}
	}
}

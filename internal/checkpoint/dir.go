// Package checkpoint keeps a job's checkpoint folder, for any learner. The folder has models that a
// user can take, and a state file for each stage of the job. A state's name starts with the job's
// fingerprint, so it is used only by a job that would have reached it anyway.
package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/run"
)

const (
	version     = 2
	stateSuffix = ".state"
)

// Dir is a checkpoint folder. Only rank 0 touches it, and sends what it restores to the others.
type Dir struct {
	// Joins says that an earlier part of the job has opened the folder, so that Open leaves it as it is.
	Joins bool

	env         *run.Env
	folder, job string
	automatic   bool // the user did not ask for checkpoints
	resume      bool // the user asked to resume
	restarted   bool
	node        bool // of a mesh

	started, lastSaved time.Time
	spent              time.Duration // on saving
}

// New returns the folder of --checkpoint, or else the automatic one, or nil if there is neither.
func New(env *run.Env, o *config.Values) *Dir {
	own := config.Checkpoint.Get(o)
	if own == "" && env.AutoCheckpoints == "" {
		return nil
	}
	d := &Dir{env: env, folder: cmp.Or(own, env.AutoCheckpoints), automatic: own == ""}
	d.resume, d.restarted = config.Resume.Get(o), env.Restarted
	return d
}

// OfNode returns the folder of a node of a mesh, or nil without --checkpoint. A node that rejoins
// keeps what it saved before, and does not resume from it.
func OfNode(env *run.Env, o *config.Values, rank int, rejoins bool) *Dir {
	if !config.Checkpoint.Given(o) {
		return nil
	}
	d := New(env, o)
	d.folder, d.node = nodeFolder(d.folder, rank), true
	if rejoins {
		d.resume, d.restarted = false, true
	}
	return d
}

// Automatic reports whether the user did not ask for these checkpoints.
func (d *Dir) Automatic() bool { return d.automatic }

// Writes reports whether this rank is the one that writes.
func (d *Dir) Writes() bool { return d.env.Ranks.Rank() == 0 }

func (d *Dir) stateFile(stage string) string { return vfs.Join(d.folder, d.job+"-"+stage+stateSuffix) }

// Open names the job by all that decides its result, which must not depend on the ranks. --resume
// also accepts states that are named by an alias.
func (d *Dir) Open(ctx context.Context, job Fingerprint, aliases ...Fingerprint) error {
	if !d.Writes() {
		return nil
	}
	d.started = d.env.Now()
	d.lastSaved = d.started
	if d.Joins {
		d.job = job.String()
		return nil
	}
	if err := d.env.Files.MakeFolder(ctx, d.folder); err != nil {
		return err
	}
	f := folder{d.env.Files, d.folder}
	found, err := f.read(ctx)
	if err != nil {
		return err
	}
	d.job = job.String()
	for _, alias := range aliases {
		if d.resume && found.hasState(alias.String()) {
			d.job = alias.String()
		}
	}
	switch {
	case (d.resume || d.restarted) && found.hasState(d.job):
		return f.reopen(ctx, found)
	case d.resume && found.hasState(""):
		return errOtherJob(d.folder, "")
	case d.resume:
		d.env.Warnf("%s has no checkpoint to resume, so training starts anew", d.folder)
	case d.node && (!d.restarted || found.hasState("")): // Use has checked the folder of any other job
		if err := f.refuseUnfinished(ctx); err != nil {
			return err
		}
	}
	return f.clear(ctx, found)
}

func errOtherJob(folder, detail string) error {
	return fmt.Errorf("the checkpoint in %s was made from other data or options%s; "+
		"repeat that command, or name another folder", folder, detail)
}

// Restore has every rank decode a stage's state, if the job resumes and there is one.
func (d *Dir) Restore(ctx context.Context, stage string, decode func(*container.Reader, *container.Decoder) error) (err error) {
	if !d.resume && !d.restarted {
		return nil
	}
	var data []byte
	name := d.folder
	if d.Writes() {
		name = d.stateFile(stage)
		data, err = d.env.Files.Read(ctx, name)
		if err == nil && len(data) == 0 {
			err = container.ErrDamaged
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	all, err := d.env.Ranks.AllGather(ctx, data)
	if err != nil || len(all[0]) == 0 {
		return err
	}
	file, index, err := container.Open(bytes.NewReader(all[0]), int64(len(all[0])), container.Checkpoint, version)
	if err == nil {
		err = decode(file, container.NewDecoder(index))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// RestoreIndex is Restore for a state that may be too large to hold. All ranks get its index, but only rank 0
// its file, which that reads as it goes.
func (d *Dir) RestoreIndex(ctx context.Context, stage string, decode func(*container.Reader, *container.Decoder) error) error {
	if !d.resume && !d.restarted {
		return nil
	}
	var file *container.Reader
	var index []byte
	name := d.folder
	if d.Writes() {
		name = d.stateFile(stage)
		content, err := d.env.Files.Open(ctx, name)
		if err == nil {
			defer content.Close()
			file, index, err = container.Open(content, content.Size(), container.Checkpoint, version)
		}
		if err == nil && len(index) == 0 {
			err = container.ErrDamaged
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	all, err := d.env.Ranks.AllGather(ctx, index)
	if err != nil || len(all[0]) == 0 {
		return err
	}
	if err := decode(file, container.NewDecoder(all[0])); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Charge counts time against what automatic checkpoints may take.
func (d *Dir) Charge(spent time.Duration) { d.spent += spent }

// Due reports whether to save a state now. Automatic checkpoints may take 2% of the time. A stage's
// last state may take as much again, because with it a restart repeats none of the stage.
func (d *Dir) Due(last bool) bool {
	const pause = time.Second
	elapsed := d.env.Now().Sub(d.started)
	switch {
	case !d.automatic:
		return true
	case last:
		return elapsed >= 5*pause && d.spent < elapsed/25
	}
	return d.env.Now().Sub(d.lastSaved) >= pause && d.spent < elapsed/50
}

// Encode writes a state's sections and its index.
type Encode func(file *container.Writer, index *container.Encoder)

// CollectAndSave saves a state that all ranks must first collect, if rank 0 finds it due.
func (d *Dir) CollectAndSave(ctx context.Context, stage string, collect func(context.Context) error, encode Encode) error {
	if due, err := d.Collect(ctx, collect); err != nil || !due || !d.Writes() {
		return err
	}
	return d.Save(ctx, stage, encode)
}

// Collect has all ranks collect a state if rank 0 finds one due, and reports whether it does.
func (d *Dir) Collect(ctx context.Context, collect func(context.Context) error) (bool, error) {
	due, err := d.env.Count(ctx, d.Writes() && d.Due(false))
	if err != nil || due == 0 {
		return false, err
	}
	start := d.env.Now()
	err = collect(ctx)
	d.Charge(d.env.Now().Sub(start))
	return true, err
}

// Save writes a stage's state. An interrupt does not cut it short.
func (d *Dir) Save(ctx context.Context, stage string, encode Encode) error {
	start := d.env.Now()
	err := d.env.Files.Write(context.WithoutCancel(ctx), d.stateFile(stage), func(w io.Writer) error {
		var index container.Encoder
		file := container.NewWriter(w, container.Checkpoint, version)
		encode(file, &index)
		_, err := file.Close(index.Data)
		return err
	})
	d.lastSaved = d.env.Now()
	d.Charge(d.env.Now().Sub(start))
	return err
}

// SaveModel writes a file for the user to take, if the folder is the user's. The name must match modelName.
func (d *Dir) SaveModel(ctx context.Context, name string, write func(io.Writer) error) error {
	if d.automatic || !d.Writes() {
		return nil
	}
	return d.env.Files.Write(context.WithoutCancel(ctx), vfs.Join(d.folder, name), write)
}

// ModelName returns the name of the model after an iteration or epoch.
func ModelName(iteration int) string { return fmt.Sprintf("iteration-%04d.covey", iteration) }

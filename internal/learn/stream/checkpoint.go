package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/score"
)

// A checkpoint is the model of the rows so far, with the run's progress in its state. Resuming reads those rows
// again, to see that they are the same, and learns from the next. The folder's state file has the latest
// rows, for the metrics:
//
//	rows of the run | rows learned | their scores, labels and weights | the scores of the sample by hash

const checkpointName, checkpointStage = "latest.covey", "online"

type checkpoints struct {
	dir      *checkpoint.Dir // nil without --checkpoint
	saved    int64           // the rows at the last one
	features int             // and its features
	target   *progress       // that of the checkpoint, while its rows are read again
	scores   []float64       // of its sample by hash
}

func (c *checkpoints) isCatchingUp() bool { return c.target != nil }

// openCheckpoints returns the model to resume from, if there is one.
func (t *training) openCheckpoints(ctx context.Context) (*model.Model, error) {
	o := t.options
	if !config.Checkpoint.Given(o) {
		return nil, nil
	}
	dir, spec := checkpoint.New(t.env, o), config.Spec(o)
	t.checkpoints.dir = dir
	job := checkpoint.NewFingerprint("online", o).Add("columns", spec)
	if prior := t.job.Prior; prior != nil {
		job.Add("prior rows", prior.Training.Rows).Add("prior objective", prior.Training.Objective)
	}
	if err := dir.Open(ctx, job.Options(config.Bins, config.Ngrams, config.MinCount, config.Cross)); err != nil {
		return nil, err
	}
	rows := 0
	err := dir.Restore(ctx, checkpointStage, func(_ *container.Reader, d *container.Decoder) error {
		rows, t.latest.added = d.Int(math.MaxInt), d.Int(math.MaxInt)
		t.latest.rows = kernel.View[scored](d.Floats(3 * maxLatest))
		t.checkpoints.scores = d.Floats(holdout.MaxStreamRows)
		d.Require(len(t.latest.rows) == min(t.latest.added, maxLatest))
		return d.Err()
	})
	path := vfs.Join(config.Checkpoint.Get(o), checkpointName)
	if err != nil || rows == 0 || t.env.Files.Kind(ctx, path) != container.Model {
		t.latest = latest{}
		return nil, err
	}
	m, err := score.LoadModelInto(ctx, path, t.env.Budget.Cells)
	if err != nil {
		return nil, err
	}
	var saved setup
	if m.State == nil || json.Unmarshal(m.State.Header, &saved) != nil || saved.Run == nil || saved.Run.Rows <= 0 {
		return nil, fmt.Errorf("%s: %w", path, container.ErrDamaged)
	}
	if saved.Run.Rows != int64(rows) { // the job ended between the two files
		t.latest, t.checkpoints.scores = latest{}, nil
	}
	t.checkpoints.target = saved.Run
	t.env.Notef("resuming after %s", plural.Count(saved.Run.Rows, "row"))
	return m, nil
}

// catchUp passes over the rows of a batch that the checkpoint has learned, and returns how many.
func (t *training) catchUp(e *encoder) (int, error) {
	c := &t.checkpoints
	if c.target == nil {
		return 0, nil
	}
	rows := int(min(int64(e.batch.Rows), c.target.Rows-t.Rows))
	t.digest(e, 0, rows)
	t.sampleRows(e, 0, rows, nil)
	if t.Rows += int64(rows); t.Rows < c.target.Rows {
		return rows, nil
	}
	if t.Digest != c.target.Digest {
		return 0, t.errOtherRows()
	}
	for i := range min(len(c.scores), len(t.byHash.Rows)) {
		t.byHash.Rows[i].Score = c.scores[i]
	}
	t.progress, c.saved, c.target = *c.target, t.Rows, nil
	return rows, nil
}

func (t *training) errOtherRows() error {
	folder := config.Checkpoint.Get(t.options)
	return fmt.Errorf("the checkpoint in %s was made from other rows; repeat that command, or to go on with new rows, "+
		"copy %s out of that folder and pass it to --init", folder, checkpointName)
}

// digest adds some rows to the run's.
func (t *training) digest(e *encoder, from, to int) {
	for row := from; row < to && t.checkpoints.dir != nil; row++ {
		sum := e.hashes[row] + math.Float64bits(e.Labels[row]) + kernel.Scramble(math.Float64bits(e.Weights[row]))
		t.Digest = kernel.Scramble(t.Digest + sum)
	}
}

// rowsToCheckpoint returns how many rows are left until the next. Saving takes time for each feature, so by
// default there are many rows for each.
func (t *training) rowsToCheckpoint() int64 {
	if t.checkpoints.dir == nil {
		return math.MaxInt64
	}
	every := config.CheckpointRows.Or(t.options, max(1_000_000, 2*t.checkpoints.features))
	return max(0, t.checkpoints.saved+int64(every)-t.Rows)
}

func (t *training) checkpoint(ctx context.Context) error {
	features := t.learner.Features()
	m, err := t.snapshot()
	if err != nil {
		return err
	}
	defer t.statePool.Close()
	t.checkpoints.saved, t.checkpoints.features = t.Rows, features
	blocks := m.State.Blocks
	err = t.saveCheckpoint(ctx, m)
	return cmp.Or(t.refill(t.learner, blocks), err)
}

// saveCheckpoint saves a snapshot, if there is a folder for it.
func (t *training) saveCheckpoint(ctx context.Context, m *model.Model) error {
	dir := t.checkpoints.dir
	if dir == nil {
		return nil
	}
	own, marked := m.State.Header, t.setup
	defer func() { m.State.Header = own }()
	marked.Run = &t.progress
	var err error
	if m.State.Header, err = json.Marshal(marked); err != nil {
		return err
	}
	err = dir.Save(ctx, checkpointStage, func(_ *container.Writer, e *container.Encoder) {
		e.Int(int(t.Rows))
		e.Int(t.latest.added)
		e.Floats(kernel.View[float64](t.latest.rows))
		scores := make([]float64, len(t.byHash.Rows))
		for i, r := range t.byHash.Rows {
			scores[i] = r.Score
		}
		e.Floats(scores)
	})
	if err != nil {
		return err
	}
	return dir.SaveModel(ctx, checkpointName, m.Write)
}

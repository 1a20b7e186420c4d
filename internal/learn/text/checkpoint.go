package text

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/model"
)

// A checkpoint has a state for each stage that has ended, whose index is the stage's results in encoding/gob.

func (t *training) openCheckpoints(ctx context.Context) error {
	t.checkpoints = t.job.Checkpoints(t.env)
	if t.checkpoints == nil {
		return nil
	}
	f := checkpoint.NewFingerprint("text", t.options).Label(t.design.Label).Terms(t.pipeline).Options(config.Seed)
	digest := sha256.New()
	add := func(_ int, ids []uint32, values []float32) {
		digest.Write(kernel.View[byte](ids))
		digest.Write(kernel.View[byte](values))
	}
	for _, v := range t.views {
		for _, m := range []*matrix.Chunked{v.matrix, v.held} {
			if err := onevsrest.EachRow(ctx, m, new([]byte), add); err != nil {
				return err
			}
		}
	}
	for _, id := range t.examples.LabelOf {
		digest.Write(append(kernel.View[byte](slices.Clone(t.examples.Labels[id])), 0xff, 0xff))
	}
	f.Add("rows", digest.Sum(nil)).Add("weights", kernel.View[byte](t.examples.Weights)).Add("splits", t.examples.Splits)
	f.Add("held classes", fmt.Sprint(t.held.classes)).Add("held weights", t.held.weights)
	return t.checkpoints.Open(ctx, f)
}

func (t *training) stateName(stage string) string {
	f := checkpoint.NewFingerprint(stage, new(config.Values))
	return f.Add("iterations", config.Iterations.Get(t.options)).String()
}

// restore reads a stage's results, if the job resumes and has them. fit says whether they are usable.
func (t *training) restore(ctx context.Context, stage string, results any, fit func() bool) error {
	if t.checkpoints == nil {
		return nil
	}
	return t.checkpoints.Restore(ctx, t.stateName(stage), func(_ *container.Reader, index *container.Decoder) error {
		if !index.Require(comm.Decode(index.Bytes(), results) == nil && fit()) {
			return index.Err()
		}
		t.env.Notef("resuming after %s", stage)
		return nil
	})
}

func (t *training) save(ctx context.Context, stage string, results any) error {
	if dir := t.checkpoints; dir == nil || !dir.Writes() || !dir.Due(true) {
		return nil
	}
	return t.checkpoints.Save(ctx, t.stateName(stage), func(_ *container.Writer, index *container.Encoder) {
		index.Bytes(comm.Encode(results))
	})
}

func (t *training) saveModel(ctx context.Context, m *model.Model) error {
	if t.checkpoints == nil {
		return nil
	}
	return t.checkpoints.SaveModel(ctx, checkpoint.ModelName(m.Training.Iterations), m.Write)
}

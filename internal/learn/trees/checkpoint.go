package trees

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature/holdout"
)

// A job's checkpoints are a state for each run of boosters, and now and then a model. Training is deterministic, so
// resuming runs the job again, and each run takes its first trees from its state instead of growing them.
//
// A state has only an index: for each split, the trees that the run has added.

// savedEvery is the number of rounds from one checkpoint to the next.
const savedEvery = 50

func (t *training) openCheckpoints(ctx context.Context) error {
	if t.checkpoints = t.job.Checkpoints(t.env); t.checkpoints == nil {
		return nil
	}
	digest, err := t.table.Digest(ctx, t.target.Labels, t.weights[holdout.Split{}])
	if err != nil {
		return err
	}
	var prior container.Encoder
	tree.Encode(&prior, t.prior)
	inputs, _ := json.Marshal(t.inputs) // its numbers are finite
	f := checkpoint.NewFingerprint("trees", t.options).Label(t.table.Label).Loss(t.target.Loss).
		Add("data", digest).Add("inputs", inputs).Add("start", t.start).Add("prior", prior.Data)
	return t.checkpoints.Open(ctx, f)
}

// state is the checkpoint of one run.
type state struct {
	*stage
	name     string
	trees    [][]tree.Tree // by split, those that were restored
	restored int           // rounds
}

func (s *stage) openState(ctx context.Context, title string, settings settings) (*state, error) {
	st := &state{stage: s}
	if s.checkpoints == nil {
		return st, nil
	}
	f := checkpoint.NewFingerprint("stage", new(config.Values)).Add("settings", fmt.Sprint(settings))
	for _, split := range s.splits {
		f.Add("split", split.Fingerprint())
	}
	st.name = f.String()
	return st, s.checkpoints.Restore(ctx, st.name, func(_ *container.Reader, d *container.Decoder) error {
		st.restored = math.MaxInt
		for range s.splits {
			trees := tree.Decode(d, settings.inputs)
			st.trees, st.restored = append(st.trees, trees), min(st.restored, len(trees)/s.target.Loss.Outputs)
		}
		if d.Err() == nil {
			s.env.Notef("resuming %s after %s", title, plural.Count(st.restored, "round"))
		}
		return d.Err()
	})
}

// save keeps the trees of so many rounds if that is due, and a model of them if they are of every row.
func (s *state) save(ctx context.Context, rounds int, last bool) error {
	dir := s.checkpoints
	if dir == nil || !dir.Writes() || rounds <= s.restored || !last && !dir.Automatic() && rounds%savedEvery != 0 ||
		!dir.Due(last) {
		return nil
	}
	name := checkpoint.ModelName(rounds)
	if s.splits[0] != (holdout.Split{}) {
		name = "search-" + name
	}
	err := dir.SaveModel(ctx, name, func(w io.Writer) error {
		m, _ := s.prunedModel(rounds)
		return m.Write(w)
	})
	if err != nil {
		return err
	}
	return dir.Save(ctx, s.name, func(_ *container.Writer, index *container.Encoder) {
		for _, b := range s.boosters {
			tree.Encode(index, b.Trees[len(s.prior):])
		}
	})
}

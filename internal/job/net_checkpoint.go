package job

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/kernel"
)

// A net's checkpoint has a model for each epoch, and the state after the latest:
//
//	sections  parameters | the best parameters | each of the optimiser's moments; as little-endian float32
//	index     netState as JSON | the place of each section
//
// Under Downpour the moments are the servers'.
const netStage = "net"

type netState struct {
	course
	Steps int64
	Rate  float64
}

func (t *netTrainer) vectorsOfState() [][]float32 {
	return append([][]float32{t.parameters, t.best}, t.optimizer.Moments...)
}

// openCheckpoint restores the state if it may. It returns nil if no checkpoints are kept.
func (t *netTrainer) openCheckpoint(ctx context.Context) (*shelf, error) {
	s := t.newShelf(t.Checkpoint, t.Resume)
	if s == nil {
		return nil, nil
	}
	checksums := []int64{int64(t.rows.Checksum), int64(t.held.Checksum)}
	if err := t.Ranks.Sum(ctx, checksums); err != nil {
		return nil, err
	}
	err := s.open(ctx, []any{
		t.model, t.total.Rows, t.total.Held, uint32(checksums[0]), uint32(checksums[1]), crc32.ChecksumIEEE(kernel.View[byte](t.parameters)),
		t.ClassWeight, t.Batch, t.Optimizer, t.Rate, t.Momentum, t.Patience, t.Seed, t.Sync == Downpour,
	})
	if err != nil {
		return nil, err
	}
	return s, s.restore(ctx, netStage, t.decodeState)
}

func (s *stepper) save(ctx context.Context, to *shelf) error {
	if to == nil {
		return nil
	}
	epoch := len(s.History)
	err := to.offer(ctx, fmt.Sprintf("iteration-%04d.covey", epoch), func(w io.Writer) error { return s.modelOf(s.parameters, epoch).Write(w) })
	if err != nil {
		return err
	}
	state, err := json.Marshal(netState{s.course, s.optimizer.Steps, s.optimizer.Rate})
	if err != nil {
		return err
	}
	return to.saveTogether(ctx, netStage, func() error { return s.collectMoments(ctx) }, func(file *frame.Writer, index *frame.Encoder) {
		index.Bytes(state)
		for _, vector := range s.vectorsOfState() {
			index.Ref(file.Section(kernel.View[byte](vector)))
		}
	})
}

func (t *netTrainer) decodeState(file *frame.Reader, index *frame.Decoder) error {
	state := netState{course: course{best: t.best}}
	if json.Unmarshal(index.Bytes(), &state) != nil || !state.sound(*t.Patience > 0) {
		return frame.ErrDamaged
	}
	if len(state.History) > t.Epochs { // a run with this limit would never have got there
		return nil
	}
	for _, vector := range t.vectorsOfState() {
		section, err := file.Section(index.Ref(), nil)
		if err != nil || !index.Require(len(section) == 4*len(vector)) {
			return cmp.Or(err, frame.ErrDamaged)
		}
		copy(kernel.View[byte](vector), section)
	}
	t.course, t.optimizer.Steps, t.optimizer.Rate = state.course, state.Steps, state.Rate
	t.notef("resuming after %s", Count(len(t.History), "epoch"))
	return nil
}

func (s *netState) sound(validated bool) bool {
	return s.Best >= 1 && s.Best <= len(s.History) && s.Steps > 0 && s.Steps < math.MaxInt64/2 && s.Rate >= 0 &&
		(!validated || s.History[s.Best-1].ValidationLoss != nil)
}

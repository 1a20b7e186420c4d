package job

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"

	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/kernel"
	"github.com/covey-ml/covey/internal/storage"
)

// netSaver keeps a model for each epoch, and the state after the latest. A nil netSaver keeps none.
//
// The state file, in the envelope of package frame:
//
//	sections  parameters | the best parameters | each of the optimiser's moments; as little-endian float32
//	index     netState as JSON | the place of each section
type netSaver struct {
	*netTrainer
	folder, name string
}

type netState struct {
	course
	Steps int64
	Rate  float64
}

func (t *netTrainer) vectorsOfState() [][]float32 {
	return append([][]float32{t.parameters, t.best}, t.optimizer.Moments...)
}

// openCheckpoint restores the state if it may.
func (t *netTrainer) openCheckpoint(ctx context.Context) (*netSaver, error) {
	stock := &saver{trainer: t.trainer, folder: cmp.Or(t.Checkpoint, t.Spare), resume: t.Resume || t.Restarted}
	if stock.folder == "" {
		return nil, nil
	}
	settings, err := json.Marshal([]any{
		t.model, t.total, t.rows.Checksum, t.held.Checksum, crc32.ChecksumIEEE(kernel.View[byte](t.parameters)),
		t.ClassWeight, t.Batch, t.Optimizer, t.Rate, t.Momentum, t.Patience, t.Seed,
	})
	if err != nil {
		return nil, err
	}
	stock.job = fmt.Sprintf("%.8x", sha256.Sum256(settings))
	if err := t.Files.MakeFolder(ctx, stock.folder); err != nil {
		return nil, err
	}
	if err := stock.takeStock(ctx); err != nil {
		return nil, err
	}
	s := &netSaver{t, stock.folder, storage.Join(stock.folder, stock.job+"-net"+stateSuffix)}
	if !stock.resume {
		return s, nil
	}
	file, err := t.Files.Read(ctx, s.name)
	if err == nil {
		err = s.restore(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return s, nil
}

func (s *netSaver) save(ctx context.Context) error {
	if s == nil {
		return nil
	}
	// An interrupt must not cut short the saving of an epoch that has been done.
	ctx = context.WithoutCancel(ctx)
	if epoch := len(s.History); s.Checkpoint != "" {
		if err := s.Files.Write(ctx, storage.Join(s.folder, fmt.Sprintf("iteration-%04d.covey", epoch)), s.modelOf(s.parameters, epoch).Write); err != nil {
			return err
		}
	}
	state, err := json.Marshal(netState{s.course, s.optimizer.Steps, s.optimizer.Rate})
	if err != nil {
		return err
	}
	return s.Files.Write(ctx, s.name, func(w io.Writer) error {
		var index frame.Encoder
		file := frame.NewWriter(w, frame.Checkpoint, checkpointVersion)
		index.Bytes(state)
		for _, vector := range s.vectorsOfState() {
			index.Ref(file.Section(kernel.View[byte](vector)))
		}
		_, err := file.Close(index.Data)
		return err
	})
}

func (s *netSaver) restore(data []byte) error {
	file, index, err := frame.Open(bytes.NewReader(data), int64(len(data)), frame.Checkpoint, checkpointVersion)
	if err != nil {
		return err
	}
	d, state := frame.NewDecoder(index), netState{course: course{best: s.best}}
	if json.Unmarshal(d.Bytes(), &state) != nil || !state.sound(*s.Patience > 0) {
		return frame.ErrDamaged
	}
	if len(state.History) > s.Epochs { // a run with this limit would never have got there
		return nil
	}
	for _, vector := range s.vectorsOfState() {
		section, err := file.Section(d.Ref(), nil)
		if err != nil || !d.Require(len(section) == 4*len(vector)) {
			return cmp.Or(err, frame.ErrDamaged)
		}
		copy(kernel.View[byte](vector), section)
	}
	s.course, s.optimizer.Steps, s.optimizer.Rate = state.course, state.Steps, state.Rate
	s.notef("resuming after %s", Count(len(s.History), "epoch"))
	return nil
}

func (s *netState) sound(validated bool) bool {
	return s.Best >= 1 && s.Best <= len(s.History) && s.Steps > 0 && s.Steps < math.MaxInt64/2 && s.Rate >= 0 &&
		(!validated || s.History[s.Best-1].ValidationLoss != nil)
}

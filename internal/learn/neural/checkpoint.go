package neural

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// A net's checkpoint has a model for each epoch, and the state after the latest:
//
//	sections  parameters | the best parameters | each of the optimiser's moments; as little-endian float32
//	index     savedState as JSON | the place of each section
//
// Under Downpour the moments are the servers'.
const stage = "net"

type savedState struct {
	StartLoss float64       `json:"start_loss"`
	Epochs    []learn.Epoch `json:"epochs"`
	Best      int           `json:"best_epoch"`
	Steps     int64         `json:"steps"`
	Rate      float64       `json:"rate"`
}

func (s *savedState) valid(validated bool) bool {
	for i, e := range s.Epochs {
		if e.Epoch != i+1 || validated && e.ValidationLoss == nil {
			return false
		}
	}
	return s.Best >= 1 && s.Best <= len(s.Epochs) && s.Steps > 0 && s.Steps < math.MaxInt64/2 && s.Rate >= 0
}

// Fingerprint returns that of the net and its settings. addData adds what stands between the two.
func (t *Training) Fingerprint(of string, addData func(checkpoint.Fingerprint)) checkpoint.Fingerprint {
	m, network, s := t.Net.Model, t.Net.Network, t.Settings
	f := checkpoint.NewFingerprint(of, t.Job.Options).Label(m.Label).Loss(m.Loss).Add("threshold", m.Threshold)
	f.Terms(m.Pipeline).Add("layers", network.Layers)
	f.Add("scale of scores", []float64{network.Center, network.Spread}).Add("scales", kernel.View[byte](network.Scales))
	addData(f)
	f.Chosen(config.Optimizer, s.Optimizer).Chosen(config.Rate, s.Rate).Chosen(config.Momentum, s.Momentum)
	return f.Chosen(config.Batch, s.Batch).Chosen(config.Patience, s.Patience).Options(config.Seed)
}

// openCheckpoints restores the state if it may. It returns nil if no checkpoints are kept.
func openCheckpoints(ctx context.Context, t *Training) (*checkpoint.Dir, error) {
	dir := checkpoint.New(t.Env, t.Job.Options)
	if dir == nil {
		return nil, nil
	}
	checksums := []int64{int64(t.Data.Train.Checksum), int64(t.Data.Held.Checksum)}
	if err := t.Env.Ranks.AllReduce(ctx, checksums); err != nil {
		return nil, err
	}
	f := t.Fingerprint("net", func(f checkpoint.Fingerprint) {
		f.Add("start", t.firstChecksum)
		f.Add("rows", []int64{t.Data.Total.Rows, int64(uint32(checksums[0]))})
		f.Add("held", []int64{t.Data.Total.Held, int64(uint32(checksums[1]))})
	})
	f.Add("downpour", config.Sync.Get(t.Job.Options) == config.Downpour)
	for _, size := range t.Net.Network.Image {
		f.Add("image", size)
	}
	if err := t.Adopt(ctx, f, stage); err != nil {
		return nil, err
	}
	if err := dir.Open(ctx, f); err != nil {
		return nil, err
	}
	return dir, dir.RestoreIndex(ctx, stage, func(file *container.Reader, index *container.Decoder) error {
		var s savedState
		if json.Unmarshal(index.Bytes(), &s) != nil || !s.valid(t.Settings.Patience > 0) {
			return container.ErrDamaged
		}
		if len(s.Epochs) > t.Settings.Epochs { // a run with this limit would never have got there
			return t.RefuseFewerEpochs(len(s.Epochs))
		}
		if err := t.DecodeVectors(ctx, file, index); err != nil {
			return err
		}
		t.History = History{StartLoss: s.StartLoss, Epochs: s.Epochs, Best: s.Best}
		t.Optimizer.Steps, t.Optimizer.Rate = s.Steps, s.Rate
		t.Env.Notef("resuming after %s", plural.Count(len(s.Epochs), "epoch"))
		return nil
	})
}

func saveEpoch(ctx context.Context, t *Training, dir *checkpoint.Dir, collect func(context.Context) error) error {
	h := t.History
	return t.Save(ctx, dir, stage, savedState{h.StartLoss, h.Epochs, h.Best, t.Optimizer.Steps, t.Optimizer.Rate}, collect)
}

func (t *Training) stateVectors() [][]float32 {
	return slices.Concat([][]float32{t.Parameters, t.Best}, t.Optimizer.Moments, t.Extra)
}

// Save writes the latest epoch's model, and a state. All ranks first collect the optimiser's moments.
func (t *Training) Save(ctx context.Context, dir *checkpoint.Dir, stage string, state any, collect func(context.Context) error) error {
	epoch := len(t.History.Epochs)
	err := t.withModel(ctx, t.Model(epoch), t.Parameters, func(m *model.Model) error {
		return dir.SaveModel(ctx, checkpoint.ModelName(epoch), m.Write)
	})
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(state)
	if err != nil {
		return err
	}
	due, err := dir.Collect(ctx, collect)
	if err != nil || !due {
		return err
	}
	vectors := t.stateVectors()
	return t.group.partition.Gather(ctx, vectors, func(stream paramsync.Stream) error {
		return dir.Save(ctx, stage, func(file *container.Writer, index *container.Encoder) {
			index.Bytes(encoded)
			for i := range vectors {
				index.Ref(file.StreamSection(func(w io.Writer) error { return stream(w, i) }))
			}
		})
	})
}

// DecodeVectors restores the sections that Save wrote. Only rank 0 needs the file.
func (t *Training) DecodeVectors(ctx context.Context, file *container.Reader, index *container.Decoder) error {
	p := t.group.partition
	for _, vector := range t.stateVectors() {
		ref := index.Ref()
		if !index.Require(ref.Size == 4*int64(p.Size)) {
			return container.ErrDamaged
		}
		var section io.Reader
		if p.Ranks.Rank() == 0 {
			section = file.StreamSection(ref)
		}
		if err := p.Scatter(ctx, vector, section); err != nil {
			return err
		}
	}
	return nil
}

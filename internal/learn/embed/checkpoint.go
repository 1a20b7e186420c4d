package embed

import (
	"context"
	"io"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/model/vectors"
)

// A checkpoint of word vectors has the latest epoch's vectors, and its state:
//
//	sections  the parameters | under Downpour, the servers' sums of squares
//	index     epochs done | loss | the place of each section
const (
	stage = "embed"
	// LatestVectors is the name of those vectors.
	LatestVectors = "latest.vectors"
)

// openCheckpoints restores the state if it may. It returns nil if no checkpoints are kept.
func (t *training) openCheckpoints(ctx context.Context) (*checkpoint.Dir, error) {
	dir := checkpoint.New(t.env, t.options)
	if dir == nil {
		return nil, nil
	}
	checksum := []int64{int64(t.corpus.Checksum)}
	if err := t.env.Ranks.AllReduce(ctx, checksum); err != nil {
		return nil, err
	}
	f := checkpoint.NewFingerprint("vectors", t.options)
	f.Add("text", []int64{t.corpus.Total, int64(uint32(checksum[0]))}).Add("words", t.corpus.Words.Len())
	f.Options(config.CBOW, config.Dim, config.Window, config.Negatives, config.EmbedMinCount, config.Sample)
	f.Options(config.EmbedRate, config.EmbedEpochs, config.Seed).Add("downpour", t.sync.Downpour)
	if t.prior != nil {
		f.Add("init", t.prior.checksum)
	}
	if err := dir.Open(ctx, f); err != nil {
		return nil, err
	}
	return dir, dir.Restore(ctx, stage, t.decodeState)
}

func (t *training) save(ctx context.Context, dir *checkpoint.Dir, collect func(context.Context) error) error {
	if dir == nil {
		return nil
	}
	err := dir.SaveModel(ctx, LatestVectors, func(w io.Writer) error {
		return t.vectors(make([]float32, 0, t.corpus.Words.Len()*t.settings.Dim)).Write(w)
	})
	if err != nil {
		return err
	}
	return dir.CollectAndSave(ctx, stage, collect, func(file *container.Writer, index *container.Encoder) {
		index.Int(t.done)
		index.Floats([]float64{t.loss})
		vectors.WriteValues(file, index, t.model.Parameters)
		vectors.WriteValues(file, index, t.squares)
	})
}

func (t *training) decodeState(file *container.Reader, index *container.Decoder) error {
	done := index.Int(t.epochs)
	loss := index.Floats(1)
	if !index.Require(len(loss) == 1) {
		return index.Err()
	}
	for _, values := range [][]float32{t.model.Parameters, t.squares} {
		if err := vectors.ReadValues(file, index, values); err != nil {
			return err
		}
	}
	t.done, t.loss = done, loss[0]
	t.env.Notef("resuming after %s", plural.Count(t.done, "epoch"))
	return nil
}

package neural

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// withModel calls use on rank 0 with a model that can be written, whose parameters are those of which each rank
// passes its part.
func (t *Training) withModel(ctx context.Context, m *model.Model, own []float32, use func(*model.Model) error) error {
	if t.Net.Network.Linear {
		return use(Finished(m, own))
	}
	return t.group.partition.Gather(ctx, [][]float32{own}, func(stream paramsync.Stream) error {
		streamed := m.WithParameters(nil)
		streamed.Profile = m.Profile
		streamed.Predictor.(*model.Network).Remote = &model.Remote{Write: func(w io.Writer) error { return stream(w, 0) }}
		return use(streamed)
	})
}

// setModel gives a result its model, whose parameters are those of which each rank passes its part. If the job
// allows, they stay on the ranks.
func (t *Training) setModel(ctx context.Context, r *learn.Result, m *model.Model, own []float32) error {
	p := t.group.partition
	if p.Whole() {
		r.Model = m.WithParameters(own)
		return nil
	}
	if err := t.scoreSample(ctx, own); err != nil {
		return err
	}
	// A report draws its charts from all the parameters, if rank 0 has room for them.
	wanted := !t.Job.Streams || t.Job.Record && t.Env.Budget.Free() > 4*int64(p.Size)
	var whole []float32
	err := p.Gather(ctx, [][]float32{own}, func(stream paramsync.Stream) error {
		if !wanted {
			return nil
		}
		whole = kernel.Floats(p.Size)
		return stream(bytes.NewBuffer(kernel.View[byte](whole)[:0]), 0)
	})
	if err != nil {
		return err
	}
	if !t.Job.Streams {
		all, err := t.Env.Ranks.AllGather(ctx, kernel.View[byte](whole))
		if err != nil {
			return err
		}
		r.Model = m.WithParameters(append(kernel.Floats(p.Size)[:0], kernel.View[float32](all[0])...))
		return nil
	}
	nonzero := []int64{p.Own().CountNonzero(own)}
	if err := t.Env.Ranks.AllReduce(ctx, nonzero); err != nil {
		return err
	}
	r.Model = m.WithParameters(whole)
	r.Model.Predictor.(*model.Network).Remote = &model.Remote{Nonzero: int(nonzero[0])}
	r.Gather = func(ctx context.Context, use func(*model.Model) error) error {
		return t.withModel(ctx, r.Model, own, use)
	}
	return nil
}

// KeepLastGood saves the best parameters, if an epoch has given some, and adds that to the error of a divergence.
// Every rank calls it.
func (t *Training) KeepLastGood(ctx context.Context, epoch int, err error) error {
	path := t.Job.LastGood
	if epoch == 0 || path == "" {
		return err
	}
	failure := t.withModel(ctx, t.Model(epoch), t.Best, func(m *model.Model) error {
		return t.Env.Files.Write(ctx, path, m.Write)
	})
	if failure != nil {
		return fmt.Errorf("%w (the last good model could not be saved: %w)", err, failure)
	}
	return fmt.Errorf("%w (the last good model, of epoch %d, is in %s)", err, epoch, path)
}

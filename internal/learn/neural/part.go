package neural

import (
	"cmp"
	"context"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
)

// Part is the learner of a factorisation machine as a part of a blend. It needs Job.Shared.
type Part struct{}

// Check implements learn.Learner.
func (Part) Check(*learn.Job) error { return nil }

// A column of ids has at least minIDs values, and with under minPartRows rows their vectors learn nothing.
const minIDs, minPartRows = 50, 5000

// Suits reports whether the data may have several columns of ids. Only its features tell for sure.
func (Part) Suits(s *featurize.Schema) bool {
	columns := 0
	for _, c := range s.Columns {
		discrete := c.Column.Kind == feature.Categorical || c.Column.Kind == feature.Numeric
		if discrete && !c.Column.Many && c.Summary != nil && c.Summary.Len() >= minIDs {
			columns++
		}
	}
	return columns >= 2 && s.Rows >= minPartRows && s.Image() == nil
}

// idColumns counts the columns that give most rows one of many features.
func idColumns(pipeline *feature.Pipeline) (count int) {
	for _, t := range pipeline.Terms {
		if t.NamesValuesOf(t.Parts[0].Column) && !pipeline.Many(t) && t.Keys.Len() >= minIDs && t.Density >= 0.5 {
			count++
		}
	}
	return count
}

// Fit implements learn.Learner. It returns learn.ErrUnsuited unless there are several columns of ids.
func (Part) Fit(ctx context.Context, env *run.Env, blend *learn.Job) (*learn.Result, error) {
	job := new(*blend)
	job.Options = blend.Options.Without(config.Rate.Option, config.Cross.Option) // they are the other parts'
	config.Model.Set(job.Options, config.FM)
	t, err := NewTraining(env, job)
	if err != nil {
		return nil, err
	}
	pool := spill.NewPool(env.Budget.Free() / 4)
	defer pool.Close()
	if err := t.preparePart(ctx, pool); err != nil {
		return nil, err
	}
	held := t.Data.Held
	if t, err = t.replicated(ctx, pool); err != nil {
		return nil, err
	}
	t.chooseSettings()
	if err := t.Reserve(t.Settings.Batch); err != nil {
		return nil, err
	}
	defer env.Budget.Release(t.reserved)
	t.Start()
	validated, result, err := t.fit(ctx, nil)
	if err != nil {
		return nil, err
	}
	result.Sync = nil
	if t.Data.heldOnce() {
		scored, err := validated.scoreRows(ctx, validated.Best, held)
		result.Held = []featurize.Held{scored}
		return result, err
	}
	return result, nil
}

func (t *Training) preparePart(ctx context.Context, pool *spill.Pool) (err error) {
	env, job, schema := t.Env, t.Job, t.Job.Shared.Schema
	if job.Prior != nil {
		t.Net = NetOf(job.Prior)
		err = t.Net.AddValues(ctx, env, schema.Set, 1)
	} else {
		t.Net, err = netOfSchema(ctx, env, job, schema)
	}
	if err != nil {
		return err
	}
	t.Data = &Data{env: env, job: job, net: t.Net, pool: pool, staysInOrder: schema.Rows <= maxReplicated}
	if err := t.Data.encodeAll(ctx, schema.Set, job.Shared.Validation, t.group); err != nil {
		return err
	}
	if job.Prior == nil && !t.Data.HasValidation && !t.Data.heldOnce() { // a class is too rare
		return learn.ErrUnsuited
	}
	return t.AgreeOnData(ctx, env.Ranks)
}

func (d *Data) heldOnce() bool { return d.Holdout != nil && len(d.Holdout.Splits) == 1 }

// maxReplicated is the most rows that every rank trains on alone. So few gain little from more ranks, and the blend
// is then the same on any.
const maxReplicated = 2_000_000

// replicated gives every rank all rows, if they have stayed in order, and returns the training of one rank.
func (t *Training) replicated(ctx context.Context, pool *spill.Pool) (*Training, error) {
	if !t.Data.staysInOrder || t.Env.Ranks.Size() == 1 {
		return t, nil
	}
	alone, err := NewTraining(t.Env.WithRanks(comm.Alone()), t.Job)
	if err != nil {
		return nil, err
	}
	data := *t.Data
	data.env, data.Mass, data.allMass = alone.Env, 0, 0
	data.Train, data.Held = dataloader.New(pool), dataloader.New(pool)
	addTrain := func(b *nn.Batch, row int) error {
		data.Mass += float64(b.Weights[row]) * data.classWeight(b.Labels[row])
		return data.Train.Add(b, row)
	}
	err = cmp.Or(t.Data.broadcast(ctx, t.Data.Train, addTrain), t.Data.broadcast(ctx, t.Data.Held, data.Held.Add))
	if err == nil && data.all != nil {
		data.all = dataloader.New(pool)
		err = t.Data.broadcast(ctx, t.Data.all, data.addToAll)
	}
	alone.Net, alone.Data = t.Net, &data
	return alone, cmp.Or(err, data.Train.Seal(), data.Held.Seal(), data.count(ctx, alone.Env.Ranks))
}

// broadcast passes the rows of each rank in turn to receive, on all ranks.
func (d *Data) broadcast(ctx context.Context, rows *dataloader.Rows, receive rowSink) error {
	const runsAtOnce = 64
	if err := rows.Seal(); err != nil {
		return err
	}
	ranks := d.env.Ranks
	runs, err := comm.AllGatherValue(ctx, ranks, rows.Runs())
	if err != nil {
		return err
	}
	var b nn.Batch
	var buffer []byte
	for from, count := range runs {
		for first := 0; first < count; first += runsAtOnce {
			var words []uint32
			for run := first; run < min(first+runsAtOnce, count) && from == ranks.Rank(); run++ {
				if err := rows.Read(&b, run, &buffer); err != nil {
					return err
				}
				for row := range b.Rows() {
					words = dataloader.Pack(words, &b, row)
				}
			}
			all, err := ranks.AllGather(ctx, kernel.View[byte](words))
			if err != nil {
				return err
			}
			dataloader.Unpack(&b, kernel.View[uint32](all[from]))
			if err := eachRowOf(&b, receive); err != nil {
				return err
			}
		}
	}
	return nil
}

// scoreRows returns some rows in their order, with the scores of some parameters.
func (t *Training) scoreRows(ctx context.Context, parameters []float32, rows *dataloader.Rows) (
	held featurize.Held, err error) {
	var buffer []byte
	next := 0 // run
	err = t.forward(ctx, parameters, func(b *nn.Batch, _ int) error {
		if b.Reset(); next == rows.Runs() {
			return nil
		}
		err := rows.Read(b, next, &buffer)
		t.Net.Network.Scale(b)
		next++
		return err
	}, func(b *nn.Batch, outputs []float32) {
		held.Scores = t.Net.Network.Scores(held.Scores, outputs)
		for row, label := range b.Labels {
			held.Labels = append(held.Labels, t.Net.target(label))
			held.Weights = append(held.Weights, float64(b.Weights[row]))
		}
	})
	return held, err
}

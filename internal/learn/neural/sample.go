package neural

import (
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model/drift"
)

// TakeSample gives the job that of some ranks' rows, once the net is decided.
func (t *Training) TakeSample(ctx context.Context, ranks comm.Group, set *colstore.Dataset) (err error) {
	if d := t.Net.design; d != nil && d.Set == set {
		t.Job.Samples.Training, err = d.Sampled(ctx)
		return err
	}
	m := t.Net.Model
	label := set.Column(m.Label.Name)
	isWeight := func(f table.Field) bool { return f.Role == table.Weight }
	if m.Layout.Weight != "" || slices.ContainsFunc(set.Fields, isWeight) || label >= 0 && set.Typed(label) {
		label = -1
	}
	env := learn.FeaturizeEnv(t.Env.WithRanks(ranks))
	t.Job.Samples.Training, err = featurize.SampleOf(ctx, env, set, m.Label, label)
	return err
}

// scoreSample scores the job's sample with parameters of which each rank passes its part, as no one rank can later.
func (t *Training) scoreSample(ctx context.Context, own []float32) error {
	samples, m := t.Job.Samples, t.Net.Model
	if t.Job.Shared != nil {
		return nil
	}
	pool := spill.NewPool(math.MaxInt64)
	defer pool.Close()
	rows := dataloader.New(pool)
	var numbers []int64
	if t.Env.Ranks.Rank() == 0 {
		var b nn.Batch
		scorer := m.NewScorer()
		scorer.EachRow(m.Renamed(samples.Training.Sample, samples.Training.Naming), func(_ []float64, number int64) {
			features, values := scorer.Input()
			b.Add(features, values, 0, 1)
			numbers = append(numbers, number)
		})
		if err := eachRowOf(&b, rows.Add); err != nil {
			return err
		}
	}
	if err := rows.Seal(); err != nil {
		return err
	}
	scored, err := t.scoreRows(ctx, own, rows)
	if err != nil {
		return err
	}
	outcomes := drift.NewOutcomes(len(m.Label.Classes))
	for i, number := range numbers {
		outcomes.Add(m.Predict(scored.Scores[i*m.Loss.Outputs:][:m.Loss.Outputs], m.Threshold).Watched(), 1, number)
	}
	type sent struct{ Scores *drift.Outcome }
	all, err := comm.AllGatherValue(ctx, t.Env.Ranks, sent{outcomes.Outcome(samples.Training.Total)})
	if err == nil {
		samples.Scores, samples.Scored = all[0].Scores, true
	}
	return err
}

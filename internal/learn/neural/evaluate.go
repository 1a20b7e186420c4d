package neural

import (
	"context"
	"math"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/score"
)

// Evaluation is how a net does on some rows.
type Evaluation struct {
	Metrics    *metric.Accumulator
	Loss, Mass metric.Sum // in the net's units, with class weights unless the rows are from --validate
}

// MeanLoss returns the loss for each unit of weight.
func (e *Evaluation) MeanLoss() float64 { return e.Loss.Value() / e.Mass.Value() }

// evaluator is one goroutine's means of measuring rows.
type evaluator struct {
	t         *Training
	criterion *nn.Criterion
	deltas    []float32
	scores    []float64
	weighted  bool // by class
	total     Evaluation
}

// measuredRows is how many an evaluator takes at a time.
const measuredRows = 64

func (t *Training) newEvaluator(rows *dataloader.Rows) *evaluator {
	l := t.Net.Loss()
	return &evaluator{
		t: t, criterion: nn.NewCriterion(l, measuredRows), deltas: make([]float32, measuredRows*l.Outputs),
		// Held-out rows have the training rows' balance of classes, so choices must weigh them alike.
		weighted: !t.Data.HasValidation || rows != t.Data.Held,
		total:    Evaluation{Metrics: metric.New(score.MetricSpec(t.Net.Model))},
	}
}

// add measures some rows. It overwrites their weights.
func (e *evaluator) add(outputs, labels, weights []float32) {
	net := e.t.Net
	width := net.Model.Loss.Outputs
	for row, label := range labels {
		e.scores = net.Network.Scores(e.scores[:0], outputs[row*width:][:width])
		featurize.Record(e.total.Metrics, net.Model.Loss, e.scores, net.target(label), float64(weights[row]))
		if e.weighted {
			weights[row] *= float32(e.t.Data.classWeight(label))
		}
		e.total.Mass.Add(float64(weights[row]))
	}
	sum := e.criterion.Gradients(e.deltas, outputs, labels, weights)
	if math.IsNaN(sum) {
		sum = math.Inf(1)
	}
	e.total.Loss.Add(min(sum, math.MaxFloat32*1e30))
}

// sampleOf returns a function that gives the rows of every step-th group of runs, in batches.
func (t *Training) sampleOf(rows *dataloader.Rows, step int) func(b *nn.Batch, size int) error {
	const runs = 8
	iterator, next := rows.NewIterator(), 0
	return func(b *nn.Batch, size int) error {
		err := iterator.Next(b, size)
		if err == nil && b.Rows() == 0 && next < rows.Runs() {
			iterator.Take(next, min(next+runs, rows.Runs()))
			next += step * runs
			err = iterator.Next(b, size)
		}
		t.Net.Network.Scale(b)
		return err
	}
}

// Evaluate scores every step-th group of runs of rows, on all ranks, each with its part of the same parameters.
func (t *Training) Evaluate(ctx context.Context, parameters []float32, rows *dataloader.Rows, step int) (Evaluation, error) {
	evaluators, width := make([]*evaluator, t.Env.Threads), t.Net.Model.Loss.Outputs
	err := t.forward(ctx, parameters, t.sampleOf(rows, step), func(b *nn.Batch, outputs []float32) {
		t.Env.Workers.For((b.Rows()+measuredRows-1)/measuredRows, func(worker, i int) {
			if evaluators[worker] == nil {
				evaluators[worker] = t.newEvaluator(rows)
			}
			from, to := i*measuredRows, min((i+1)*measuredRows, b.Rows())
			evaluators[worker].add(outputs[from*width:to*width], b.Labels[from:to], b.Weights[from:to])
		})
	})
	if err != nil {
		return Evaluation{}, err
	}
	mine := Evaluation{Metrics: metric.New(score.MetricSpec(t.Net.Model))}
	for _, e := range evaluators {
		if e != nil {
			mine.Metrics.Merge(e.total.Metrics)
			mine.Loss.Merge(&e.total.Loss)
			mine.Mass.Merge(&e.total.Mass)
		}
	}
	type sent struct {
		Metrics    *metric.Accumulator
		Loss, Mass float64
	}
	all, err := comm.AllGatherValue(ctx, t.Env.Ranks, sent{mine.Metrics, mine.Loss.Value(), mine.Mass.Value()})
	total := Evaluation{Metrics: metric.New(score.MetricSpec(t.Net.Model))}
	for _, theirs := range all {
		total.Metrics.Merge(theirs.Metrics)
		total.Loss.Add(theirs.Loss)
		total.Mass.Add(theirs.Mass)
	}
	return total, err
}

package text

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/run"
)

// lane is a member's fit of one output under one split.
type lane struct {
	member        *member
	output, split int
}

// blocks returns the lanes of some members, outputs and splits, in the groups that are fitted at once.
func blocks(members []*member, outputs [2]int, splits ...int) (all [][]lane) {
	var machines, bayes []lane
	for _, m := range members {
		for _, split := range splits {
			for output := outputs[0]; output < outputs[1]; output++ {
				if m.method == onevsrest.SVM {
					machines = append(machines, lane{m, output, split})
				} else {
					bayes = append(bayes, lane{m, output, split})
				}
			}
		}
	}
	all = slices.AppendSeq(all, slices.Chunk(machines, kernel.LaneCount))
	return slices.AppendSeq(all, slices.Chunk(bayes, kernel.LaneCount))
}

// fit leaves the weights of a block of a view in a worker's Fit.
func (t *training) fit(ctx context.Context, f *onevsrest.Fit, v *view, block []lane) (onevsrest.Outcome, error) {
	lanes := make([]onevsrest.Lane, len(block))
	for k, l := range block {
		lanes[k] = onevsrest.Lane{Class: t.class(l.output), Split: l.split, Method: l.member.method}
	}
	if block[0].member.method != onevsrest.SVM {
		err := f.Bayes(ctx, v.matrix, &t.examples, lanes, v.totals, t.loss.Outputs == 1)
		return onevsrest.Outcome{Passes: 1, Converged: true}, err
	}
	o := t.options
	return f.SVM(ctx, v.matrix, &t.examples, lanes, onevsrest.Descent{
		Cost: t.cost(), Passes: config.Iterations.Get(o), Tolerance: config.Tolerance.Get(o), Seed: config.Seed.Get(o),
	})
}

// cost returns that of the support vector machines. The more rows a class has, the more of them are outliers, and the
// less each should count. The stack makes up for a cost that is off by a few times.
func (t *training) cost() float32 {
	const rowsAtOne, highest = 800, 2
	rowsOfClass := float64(len(t.rows.Labels)) / float64(t.examples.Classes)
	return float32(min(kernel.Exp64(kernel.Log(rowsAtOne/rowsOfClass)/3), highest))
}

// runStage deals n tasks out to the ranks and their workers, and gives every rank all results, which must suit
// encoding/gob. A checkpoint may have them already; fits says whether one from there has its task's shape.
func runStage[T any](ctx context.Context, t *training, name string, n int,
	task func(f *onevsrest.Fit, i int) (T, error), fits func(result T, i int) bool) ([]T, error) {
	var results []T
	allFit := func() bool {
		ok := len(results) == n
		for i, result := range results {
			ok = ok && fits(result, i)
		}
		return ok
	}
	if err := t.restore(ctx, name, &results, allFit); err != nil || len(results) == n {
		return results, err
	}
	rank, ranks := t.env.Ranks.Rank(), t.env.Ranks.Size()
	mine := make([]T, (n-rank+ranks-1)/ranks)
	var done atomic.Int64
	err := t.env.Workers.ForErr(ctx, len(mine), func(worker, i int) (err error) {
		mine[i], err = task(&t.fits[worker], i*ranks+rank)
		t.env.Progress(run.Stage{Name: name}, done.Add(1), int64(len(mine)))
		return err
	})
	all := [][]T{mine}
	if err == nil && ranks > 1 {
		all, err = comm.AllGatherValue(ctx, t.env.Ranks, mine)
	}
	if err != nil {
		return nil, err
	}
	results = make([]T, n)
	for i := range results {
		results[i] = all[i%ranks][i/ranks]
	}
	return results, t.save(ctx, name, results)
}

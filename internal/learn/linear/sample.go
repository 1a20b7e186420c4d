package linear

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/learn"
)

// A penalty stands for what is believed of the weights before any row is seen, so the best one changes little
// with the number of rows. On large data it is therefore chosen on a sample.

// sampling returns one in how many rows the search takes, given the rows of each class.
func sampling(classRows []int64) int {
	const minRows, minOfClass, minSaving = 150_000, 5000, 3
	var rows int64
	for _, count := range classRows {
		rows += count
	}
	// Classes that are rare among many decide little of the loss.
	typical := slices.Sorted(slices.Values(classRows))[(len(classRows)-1)/2]
	if every := min(rows/minRows, typical/minOfClass); every >= minSaving {
		return int(every)
	}
	return 1
}

// searchOnSample chooses a candidate's penalty on a sample, and validates it on all rows. It returns what it has
// tried on all rows.
func (t *training) searchOnSample(ctx context.Context, base *candidate) ([]*candidate, error) {
	pool := spill.NewPool(t.env.Budget.Free() / 4)
	defer pool.Close()
	sampled, start, err := t.onSample(ctx, base, pool)
	if err != nil {
		return nil, err
	}
	return t.searchOn(ctx, sampled, start, base)
}

// searchedSplits returns how many of the folds the search takes. Where a fit is costly, that is no more than
// hold out enough rows to tell penalties apart.
func (t *training) searchedSplits() int {
	const costlyCells, enoughRows = 1 << 20, 400
	if t.design.Cells/t.design.Mass()*float64(t.design.Live) < costlyCells || len(t.splits) < 2 {
		return len(t.splits)
	}
	wanted := max(enoughRows, 50*int64(len(t.design.Label.Classes)))
	return int(min(int64(len(t.splits)), (wanted*int64(len(t.splits))+t.design.Live-1)/t.design.Live))
}

// searchOnSomeSplits is searchOnSample for few rows of many features.
func (t *training) searchOnSomeSplits(ctx context.Context, base *candidate) ([]*candidate, error) {
	some := t.part()
	some.splits = t.splits[:t.searchedSplits()]
	return t.searchOn(ctx, some, base, base)
}

// part returns a training for a search whose fits are not kept.
func (t *training) part() *training {
	part := *t
	part.checkpoints, part.result, part.waiting, part.rough = nil, learn.Result{}, 0, true
	return &part
}

// searchOn searches from a candidate of a part, and validates the winner in base's place.
func (t *training) searchOn(ctx context.Context, part *training, start, base *candidate) ([]*candidate, error) {
	tried, err := part.searchPenalty(ctx, start)
	if err != nil {
		return nil, err
	}
	t.result.Passes += part.result.Passes
	t.result.Solving += part.result.Solving
	t.waiting += part.waiting
	sortByScore(tried)
	preferSparse(tried)
	best := tried[0].vary(tried[0].l1, tried[0].l2)
	best.target = base.target
	if err := t.tryPenalties(ctx, best); err != nil || t.result.Holdout.Method != holdout.Last {
		return []*candidate{best}, err
	}
	// Under drift, rows repeat each other's errors, so more of them need a stronger penalty.
	stronger := best.vary(round(best.l1*ratio), round(best.l2*ratio))
	tried, err = t.follow(ctx, []penaltyPath{{stronger, best}}, []*candidate{stronger})
	return append(tried, best), err
}

// onSample returns a training on some of the rows, and a candidate for it.
func (t *training) onSample(ctx context.Context, c *candidate, pool *spill.Pool) (*training, *candidate, error) {
	subset, err := t.design.Subset(ctx, t.sampling, pool)
	if err != nil {
		return nil, nil, err
	}
	sampled := t.part()
	sampled.design, sampled.splits, sampled.rowWeights = subset.Design, nil, map[holdout.Split]matrix.Floats{}
	for _, whole := range t.splits {
		split, err := whole.Subset(subset.Rows)
		if err != nil {
			return nil, nil, err
		}
		weights, err := t.weightsFor(ctx, whole)
		if err != nil {
			return nil, nil, err
		}
		sampled.splits = append(sampled.splits, split)
		if sampled.rowWeights[split], err = subset.Rows.Take(weights, 4); err != nil {
			return nil, nil, err
		}
	}
	start := *c
	start.target, err = subset.TargetOf(c.target)
	return sampled, &start, err
}

package linear

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
)

// findCrosses adds crosses to a candidate one at a time, the most promising first, and keeps each
// that lowers the validation loss. It returns base if none does.
func (t *training) findCrosses(ctx context.Context, base *candidate) (*candidate, error) {
	const (
		maxKept  = 16
		patience = 3 // failures in a row
		minGain  = 2e-3
	)
	if base.fits[0].Weights == nil { // released, in a tie
		if err := t.tryPenalties(ctx, base); err != nil {
			return nil, err
		}
	}
	d, best := t.design, base
	used := func(column int) bool { return base.columns[column] }
	sample, err := d.Sample(ctx, base.target, base.fits[0].Weights, config.Seed.Get(t.options), used)
	if err != nil {
		return nil, err
	}
	tried := map[string]bool{}
	for _, cross := range base.crosses {
		tried[d.Pipeline.Title(cross)] = true
	}
	var promising []*feature.Term
	for kept, failures := 0, 0; kept < maxKept && failures < patience; {
		if failures == 0 {
			promising, err = d.RankPairs(ctx, sample, best.target, best.fits[0].Weights, best.fits[0].RowWeights)
			if err != nil {
				return nil, err
			}
		}
		i := slices.IndexFunc(promising, func(term *feature.Term) bool { return !tried[d.Pipeline.Title(term)] })
		if i < 0 {
			break
		}
		title := d.Pipeline.Title(promising[i])
		tried[title] = true
		undo := d.Mark()
		if err := d.Add(ctx, promising[i:i+1]); err != nil {
			return nil, err
		}
		next := best.vary(best.l1, best.l2, promising[i])
		trial := stage{name: "trying the cross " + title, candidates: []*candidate{next}, tolerance: t.searchTolerance()}
		if err := t.try(ctx, trial); err != nil {
			return nil, err
		}
		if next.err != nil || !(next.score < best.score*(1-minGain)) {
			failures++
			undo()
			continue
		}
		t.env.Notef("keeping the cross %s (--cross), which takes the validation loss from %.5g to %.5g",
			title, best.score, next.score)
		if best != base {
			best.release(t.env.Budget.Pager)
		}
		best, failures = next, 0
		kept++
	}
	if best == base {
		t.env.Note("no cross lowers the validation loss")
	}
	return best, nil
}

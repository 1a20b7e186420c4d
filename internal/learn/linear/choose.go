package linear

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/slice"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/learn"
)

// choose returns the candidates, the best first. With only one there is nothing to validate.
func (t *training) choose(ctx context.Context) ([]*candidate, error) {
	all, err := t.candidates(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.openCheckpoints(ctx); err != nil {
		return nil, err
	}
	findCrosses := slices.ContainsFunc(t.members, func(m member) bool { return slices.Contains(m.crosses, config.AutoCross) })
	if t.validation == nil && t.design.Live < learn.MinValidated {
		if findCrosses {
			t.env.Warnf("--cross auto needs at least %d rows, or --validate, to validate crosses on", learn.MinValidated)
		}
		findCrosses = false
		t.fixPenalties(all)
	}
	single := len(all) == 1 && !all[0].auto && !findCrosses && !t.job.AsksForHoldout()
	if !single {
		if err := t.holdOut(ctx); err != nil {
			return nil, err
		}
	}
	if err := t.weighRows(ctx); err != nil {
		return nil, err
	}
	if err := t.reserveMemory(ctx, all, findCrosses); err != nil || single {
		return all, cmp.Or(err, all[0].err)
	}
	ranked, err := t.rank(ctx, all)
	if err != nil || !findCrosses {
		return ranked, err
	}
	crossed, err := t.findCrosses(ctx, ranked[0])
	if err != nil || crossed == ranked[0] {
		return ranked, err
	}
	more := []*candidate{crossed}
	if slices.ContainsFunc(all, func(c *candidate) bool { return c.auto && c.name == crossed.name }) {
		more, err = t.retune(ctx, crossed)
		if err != nil {
			return nil, err
		}
	}
	sortByScore(more)
	if len(all) > 1 {
		more = more[:1]
		more[0].name = strings.TrimSpace(more[0].name + " crossed")
	}
	return append(more, ranked...), nil
}

// fixPenalties sets those that were to be chosen.
func (t *training) fixPenalties(all []*candidate) {
	for _, c := range all {
		switch {
		case !c.auto:
			continue
		case config.Solver.Get(t.options) != solver.Newton:
			c.l1 = 0.1
		case c.kind.Residual():
			c.l2 = 0.01
		default:
			c.l2 = 1
		}
		c.auto = false
		t.env.Notef("%s are too few to choose a penalty by validation; using %s (--l1, --l2)",
			plural.Count(t.design.Live, "row"), c.penalty())
	}
}

// rank fits and validates every candidate, with all that the search for a penalty tries.
func (t *training) rank(ctx context.Context, all []*candidate) ([]*candidate, error) {
	searches := func(c *candidate) bool { return c.auto && c.err == nil }
	ranked := slices.DeleteFunc(slices.Clone(all), searches)
	if err := t.tryListed(ctx, ranked); err != nil {
		return nil, err
	}
	search := t.searchPenalty
	if t.sampling > 1 {
		search = t.searchOnSample
	} else if t.searchedSplits() < len(t.splits) {
		search = t.searchOnSomeSplits
	}
	for _, c := range slice.Filter(all, searches) {
		tried, err := search(ctx, c)
		if err != nil {
			return nil, err
		}
		sortByScore(tried)
		preferSparse(tried)
		if len(all) > 1 { // a member of a set stands once
			tried = tried[:1]
		}
		ranked = append(ranked, tried...)
	}
	if len(all) > 1 {
		sortByScore(ranked)
	}
	if ranked[0].err != nil {
		return nil, fmt.Errorf("every model failed; %s: %w", ranked[0].title(), ranked[0].err)
	}
	for _, c := range ranked {
		if c.err != nil {
			t.env.Warnf("the model %s failed, and the others went on: %v", c.title(), c.err)
		}
	}
	switch {
	case len(all) > 1 || !all[0].auto:
	case t.sampling > 1:
		t.env.Notef("chose %s (--l1, --l2), by a search on one row in %d", ranked[0].penalty(), t.sampling)
	case t.searchedSplits() < len(t.splits):
		t.env.Notef("chose %s (--l1, --l2), by a search on %d of the %d folds", ranked[0].penalty(), t.searchedSplits(), len(t.splits))
	default:
		t.env.Notef("chose %s (--l1, --l2) of %d tried", ranked[0].penalty(), len(ranked))
	}
	return ranked, nil
}

// preferSparse puts first a candidate that is as good as the best, for any practical purpose, with
// a fraction of its weights.
func preferSparse(ranked []*candidate) {
	const tie, fraction = 5e-4, 4
	best := ranked[0]
	for i, c := range ranked {
		if c.err == nil && c.fits[0].Weights != nil && c.score <= best.score*(1+tie) && c.nonzero*fraction < best.nonzero {
			copy(ranked[1:], ranked[:i])
			ranked[0] = c
			return
		}
	}
}

// tryListed fits the members whose penalties the user gave. The first sweeps are much the same for
// all, so among several with one loss the middle penalty goes first and the others start from it.
func (t *training) tryListed(ctx context.Context, listed []*candidate) error {
	const several = 3
	s := stage{name: "starting the set", tolerance: t.searchTolerance(), final: t.validation != nil}
	if s.final {
		s.tolerance = t.tolerance()
	}
	for _, c := range listed {
		c.finished = s.final
	}
	for _, kind := range loss.Kinds {
		alike := slice.Filter(listed, func(c *candidate) bool { return c.kind == kind && c.err == nil })
		if len(alike) < several || t.job.Prior != nil {
			continue
		}
		slices.SortStableFunc(alike, func(a, b *candidate) int { return cmp.Compare(a.l1+a.l2, b.l1+b.l2) })
		middle := alike[len(alike)/2]
		for _, c := range alike {
			c.from = middle
		}
		middle.from = nil
		s.candidates = append(s.candidates, middle)
	}
	if err := t.try(ctx, s); err != nil {
		return err
	}
	s.name = "training the set"
	s.candidates = slice.Filter(listed, func(c *candidate) bool { return c.fits == nil })
	return t.try(ctx, s)
}

// searchTolerance is enough to tell candidates apart, unless the user set one. The winner is
// then solved in full.
func (t *training) searchTolerance() float64 {
	if t.rough {
		return config.Tolerance.Or(t.options, 6*t.tolerance())
	}
	return config.Tolerance.Or(t.options, 2*t.tolerance())
}

// sortByScore puts failures last.
func sortByScore(all []*candidate) {
	slices.SortStableFunc(all, func(a, b *candidate) int {
		switch {
		case a.err == nil && b.err != nil:
			return -1
		case a.err != nil && b.err == nil:
			return 1
		}
		return cmp.Compare(a.score, b.score)
	})
}

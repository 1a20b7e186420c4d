package job

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-ml/covey/internal/design"
	"github.com/covey-ml/covey/internal/kernel"
	"github.com/covey-ml/covey/internal/linear"
	"github.com/covey-ml/covey/internal/loss"
)

const (
	folds = 5
	// Under crossValidated rows every fold is held out in turn, and otherwise only the first.
	crossValidated = 5000
	// Under fewestJudged rows a hold-out says nothing, so the penalty is a fixed one.
	fewestJudged = 20
	// searchTolerance is enough to tell candidates apart; the winner is then solved in full.
	searchTolerance = 1e-2
)

// choose returns the candidates, the best first. With only one there is nothing to judge.
func (t *trainer) choose(ctx context.Context) ([]*candidate, error) {
	all, err := t.candidates(ctx)
	if err != nil {
		return nil, err
	}
	if t.saver, err = t.newSaver(ctx); err != nil {
		return nil, err
	}
	findCrosses := slices.ContainsFunc(t.members(), func(m Member) bool { return slices.Contains(m.Crosses, AutoCross) })
	if t.validation == nil && t.design.Live < fewestJudged {
		findCrosses = false
		t.fixPenalties(all)
	}
	if len(all) == 1 && !all[0].auto && !findCrosses {
		return all, all[0].err
	}
	t.holdOut()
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
		if more, err = t.retune(ctx, crossed); err != nil {
			return nil, err
		}
	}
	if more = byScore(more); len(all) > 1 {
		more[0].name = strings.TrimSpace(more[0].name + " crossed")
		more = more[:1]
	}
	return append(more, ranked...), nil
}

func (t *trainer) fixPenalties(all []*candidate) {
	for _, c := range all {
		if !c.auto {
			continue
		}
		if c.auto, c.l2 = false, 1; t.Solver != linear.Newton {
			c.l1, c.l2 = 0.1, 0
		} else if c.kind.Residual() {
			c.l2 = 0.01
		}
		t.notef("%s are too few to choose a penalty by validation; using %s (--l1, --l2)", Count(t.design.Live, "row"), c.penalty())
	}
}

func (t *trainer) holdOut() {
	switch {
	case t.validation != nil:
		t.splits = allRows
	case t.design.Live < crossValidated:
		for fold := range folds {
			t.splits = append(t.splits, design.Split{Fold: fold, Folds: folds, Seed: t.Seed})
		}
		t.notef("judging by %d-fold cross-validation (--validate), then training on every row", folds)
	default:
		t.splits = []design.Split{{Folds: folds, Seed: t.Seed}}
		t.Note("judging on a fifth of the rows (--validate), then training on every row")
	}
}

// rank fits and judges every candidate, with all that the search for a penalty tries.
func (t *trainer) rank(ctx context.Context, all []*candidate) ([]*candidate, error) {
	ranked := slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return c.auto && c.err == nil })
	if err := t.tryListed(ctx, ranked); err != nil {
		return nil, err
	}
	for _, c := range all {
		if c.auto && c.err == nil {
			tried, err := t.searchPenalty(ctx, c)
			if err != nil {
				return nil, err
			}
			if preferSparse(byScore(tried)); len(all) > 1 { // a member of a set stands once
				tried = tried[:1]
			}
			ranked = append(ranked, tried...)
		}
	}
	if len(all) > 1 {
		ranked = byScore(ranked)
	}
	if ranked[0].err != nil {
		return nil, fmt.Errorf("every model failed; %s: %w", ranked[0].title(), ranked[0].err)
	}
	for _, c := range ranked {
		if c.err != nil {
			t.warnf("the model %s failed, and the others went on: %v", c.title(), c.err)
		}
	}
	if len(all) == 1 && all[0].auto {
		t.notef("chose %s (--l1, --l2) of %d tried", ranked[0].penalty(), len(ranked))
	}
	return ranked, nil
}

// preferSparse puts first a candidate that is as good as the best, for any practical purpose, with
// a fraction of its weights.
func preferSparse(ranked []*candidate) {
	const tie, fraction = 5e-4, 4
	for i, c := range ranked {
		if c.err == nil && c.score <= ranked[0].score*(1+tie) && c.nonzero()*fraction < ranked[0].nonzero() {
			copy(ranked[1:], ranked[:i])
			ranked[0] = c
			return
		}
	}
}

// tryListed fits the members whose penalties the user gave.
func (t *trainer) tryListed(ctx context.Context, listed []*candidate) error {
	s := stage{name: "training the set", candidates: listed, tolerance: t.searchTolerance(), final: t.validation != nil}
	if s.final {
		s.tolerance = t.tolerance()
	}
	for _, c := range listed {
		c.finished = s.final
	}
	if err := t.shareStart(ctx, listed, s.tolerance); err != nil {
		return err
	}
	return t.try(ctx, s)
}

// shareStart spares members the first sweeps, which are much the same for all: it fits the one with
// the middle penalty, and those with the same loss start from there.
func (t *trainer) shareStart(ctx context.Context, listed []*candidate, tolerance float64) error {
	const fewest = 3
	if t.prior != nil {
		return nil
	}
	var leaders []*candidate
	for _, kind := range loss.Kinds {
		alike := slices.DeleteFunc(slices.Clone(listed), func(c *candidate) bool { return c.kind != kind || c.err != nil })
		if len(alike) < fewest {
			continue
		}
		slices.SortStableFunc(alike, func(a, b *candidate) int { return cmp.Compare(a.l1+a.l2, b.l1+b.l2) })
		leader := *alike[len(alike)/2]
		for _, c := range alike {
			c.from = &leader
		}
		leaders = append(leaders, &leader)
	}
	return t.fit(ctx, stage{name: "starting the set", candidates: leaders, splits: t.splits, tolerance: max(tolerance, searchTolerance)})
}

// searchTolerance is looser than the final one, unless the user set that.
func (t *trainer) searchTolerance() float64 {
	if t.Tolerance != nil {
		return *t.Tolerance
	}
	return searchTolerance
}

// byScore sorts failures last.
func byScore(all []*candidate) []*candidate {
	slices.SortStableFunc(all, func(a, b *candidate) int {
		if (a.err == nil) != (b.err == nil) {
			if a.err == nil {
				return -1
			}
			return 1
		}
		return cmp.Compare(a.score, b.score)
	})
	return all
}

// ratio is the step between penalties on a route.
const ratio = 3

// route is candidates with one kind of penalty, from the strongest down.
type route []*candidate

func (p route) best() int {
	best := 0
	for i, c := range p {
		// Among models without weights, the weakest penalty is nearest to having some.
		if c.err == nil && (p[best].err != nil || c.score < p[best].score || best == i-1 && c.nonzero() == 0) {
			best = i
		}
	}
	return best
}

// extend adds the next candidate to try, at the end where the best one is, and returns it. It
// returns nil once the best has worse ones on both sides or the gains have faded.
func (p *route) extend() *candidate {
	const longest, worthwhile = 14, 2e-4
	tried, last := *p, len(*p)-1
	end, inner, factor := tried[last], tried[max(last-1, 0)], 1.0/ratio
	if best := tried.best(); best == 0 && last > 0 {
		end, inner, factor = tried[0], tried[1], ratio
	} else if best != last {
		return nil
	}
	gain := inner.score - end.score
	// Far from the right scale the loss is flat, but its gains grow.
	growing := factor < 1 && end.err == nil && (last < 2 || end.nonzero() == 0 || gain > tried[last-2].score-inner.score)
	solved := end.kind.Classifies() && end.score < 1e-3
	if end.err != nil || len(tried) == longest || solved || !growing && !(gain > worthwhile*end.score) {
		return nil
	}
	next := end.vary(tidy(end.l1*factor), tidy(end.l2*factor))
	if *p = append(tried, next); factor > 1 {
		*p = append(route{next}, tried...)
	}
	return next
}

// vertex returns the candidate at the low point of the parabola, in the logarithm of the penalty,
// through the best one and its neighbours, or nil if that is close to the best one.
func (p route) vertex() *candidate {
	i := p.best()
	if i == 0 || i == len(p)-1 || p[i-1].err != nil || p[i+1].err != nil {
		return nil
	}
	stronger, weaker := p[i-1].score-p[i].score, p[i+1].score-p[i].score
	offset := (weaker - stronger) / (weaker + stronger) / 2
	if !(math.Abs(offset) > 0.15) {
		return nil
	}
	factor := kernel.Exp64(offset * kernel.Log(ratio))
	return p[i].vary(tidy(p[i].l1*factor), tidy(p[i].l2*factor))
}

// tidy rounds a penalty to two digits.
func tidy(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 2, 64), 64)
	return x
}

// searchPenalty follows an L1 route and an L2 route side by side, each fit starting from its
// neighbour, then tries a finer value and a mix of the two. It returns all that it tried.
func (t *trainer) searchPenalty(ctx context.Context, base *candidate) ([]*candidate, error) {
	// An L1 penalty competes with the noise in a feature's gradient, and L2 with its curvature.
	rowWeight := base.target.Mass / float64(t.design.Live)
	l1 := tidy(10 * rowWeight * math.Sqrt(base.target.Variance) * base.target.Spread)
	l2 := tidy(100 * rowWeight * base.target.Curvature)
	routes := []route{{base.vary(l1, 0)}}
	if t.Solver == linear.Newton {
		routes = append(routes, route{base.vary(0, l2)})
	}
	var round []*candidate
	for _, p := range routes {
		round = append(round, p[0])
	}
	tried, err := t.follow(ctx, routes, round)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(a[a.best()].score, b[b.best()].score) })
	best := routes[0][routes[0].best()]
	round = slices.DeleteFunc([]*candidate{routes[0].vertex()}, func(c *candidate) bool { return c == nil })
	if other := routes[len(routes)-1]; len(routes) > 1 && best.err == nil {
		second := other[other.best()]
		round = append(round, best.vary(tidy(best.l1*2/3+second.l1/4), tidy(best.l2*2/3+second.l2/4)))
	}
	return append(tried, round...), t.try(ctx, stage{name: "choosing the penalty", candidates: round, tolerance: t.searchTolerance()})
}

// follow tries a first round of candidates, and extends the routes until each has ended.
func (t *trainer) follow(ctx context.Context, routes []route, round []*candidate) (tried []*candidate, err error) {
	for len(round) > 0 {
		if err := t.try(ctx, stage{name: "choosing the penalty", candidates: round, tolerance: t.searchTolerance()}); err != nil {
			return nil, err
		}
		tried, round = append(tried, round...), nil
		for i := range routes {
			if next := routes[i].extend(); next != nil {
				round = append(round, next)
			}
		}
	}
	return tried, nil
}

// retune rescales the penalty of a candidate that has gained crosses.
func (t *trainer) retune(ctx context.Context, c *candidate) ([]*candidate, error) {
	routes := []route{{c}}
	next := routes[0].extend()
	if next == nil {
		return routes[0], nil
	}
	tried, err := t.follow(ctx, routes, []*candidate{next})
	return append(tried, c), err
}

package linear

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/config"
)

// ratio is the step between penalties on a path.
const ratio = 3

// penaltyPath is candidates with one kind of penalty, from the strongest down.
type penaltyPath []*candidate

func (p penaltyPath) best() int {
	best := 0
	for i, c := range p {
		// Among models without weights, the weakest penalty is nearest to having some.
		if c.err == nil && (p[best].err != nil || c.score < p[best].score || best == i-1 && c.nonzero == 0) {
			best = i
		}
	}
	return best
}

// releaseLosers keeps only the weights that the search can still start from.
func (p penaltyPath) releaseLosers(pager *spill.Pager) {
	best := p.best()
	for i, c := range p {
		if i != best {
			c.release(pager)
		}
	}
}

// extend adds the next candidate to try, at the end where the best one is, and returns it. It
// returns nil once the best has worse ones on both sides or the gains have faded.
func (p *penaltyPath) extend() *candidate {
	const maxLength, minGain = 14, 2e-4
	tried, last := *p, len(*p)-1
	end, inner, factor := tried[last], tried[max(last-1, 0)], 1.0/ratio
	if best := tried.best(); best == 0 && last > 0 {
		end, inner, factor = tried[0], tried[1], ratio
	} else if best != last {
		return nil
	}
	gain := inner.score - end.score
	// Far from the right scale the loss is flat, but its gains grow.
	growing := factor < 1 && (last < 2 || end.nonzero == 0 || gain > tried[last-2].score-inner.score)
	solved := end.kind.Classifies() && end.score < 1e-3
	if end.err != nil || len(tried) == maxLength || solved || !growing && !(gain > minGain*end.score) {
		return nil
	}
	next := end.vary(round(end.l1*factor), round(end.l2*factor))
	if factor > 1 {
		*p = slices.Insert(*p, 0, next)
	} else {
		*p = append(*p, next)
	}
	return next
}

// trails reports whether the path is so far behind a score that it will not catch up, even if its latest gain
// were to come several times more.
func (p penaltyPath) trails(leader float64) bool {
	const margin, gains = 0.02, 4
	best := p.best()
	if len(p) < 2 || p[best].err != nil || p[best].nonzero == 0 {
		return false
	}
	neighbour := p[max(best-1, 0)]
	if best == 0 {
		neighbour = p[1]
	}
	return p[best].score-gains*(neighbour.score-p[best].score) > leader*(1+margin)
}

// vertex returns the candidate at the low point of the parabola, in the logarithm of the penalty,
// through the best one and its neighbours, or nil if that is close to the best one.
func (p penaltyPath) vertex() *candidate {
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
	return p[i].vary(round(p[i].l1*factor), round(p[i].l2*factor))
}

// round keeps two digits of a penalty.
func round(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 2, 64), 64)
	return x
}

// searchPenalty follows an L1 path and an L2 path side by side, each fit starting from its
// neighbour, then tries a finer value and a mix of the two. It returns all that it tried.
func (t *training) searchPenalty(ctx context.Context, base *candidate) ([]*candidate, error) {
	// An L1 penalty competes with the noise in a feature's gradient, and L2 with its curvature.
	rowWeight := base.target.Mass / float64(t.design.Live)
	first := []*candidate{base.vary(round(10*rowWeight*math.Sqrt(base.target.Variance)*base.target.Spread), 0)}
	if config.Solver.Get(t.options) == solver.Newton {
		first = append(first, base.vary(0, round(100*rowWeight*base.target.Curvature)))
	}
	var paths []penaltyPath
	for _, c := range first {
		paths = append(paths, penaltyPath{c})
	}
	tried, err := t.follow(ctx, paths, first)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(paths, func(a, b penaltyPath) int { return cmp.Compare(a[a.best()].score, b[b.best()].score) })
	var last []*candidate
	if vertex := paths[0].vertex(); vertex != nil {
		last = append(last, vertex)
	}
	if best := paths[0][paths[0].best()]; len(paths) > 1 && best.err == nil && !paths[1].trails(best.score) {
		second := paths[1][paths[1].best()]
		last = append(last, best.vary(round(best.l1*2/3+second.l1/4), round(best.l2*2/3+second.l2/4)))
	}
	return append(tried, last...), t.tryPenalties(ctx, last...)
}

func (t *training) tryPenalties(ctx context.Context, candidates ...*candidate) error {
	penalties := make([]string, len(candidates))
	for i, c := range candidates {
		penalties[i] = c.penalty()
	}
	name := "trying " + strings.Join(penalties, " and ")
	return t.try(ctx, stage{name: name, candidates: candidates, tolerance: t.searchTolerance()})
}

// follow tries some first candidates, and extends the paths until each has ended.
func (t *training) follow(ctx context.Context, paths []penaltyPath, next []*candidate) (tried []*candidate, err error) {
	for len(next) > 0 {
		if err := t.tryPenalties(ctx, next...); err != nil {
			return nil, err
		}
		tried = append(tried, next...)
		next = nil
		leader := math.Inf(1)
		for _, c := range tried {
			if c.err == nil {
				leader = min(leader, c.score)
			}
		}
		for i := range paths {
			paths[i].releaseLosers(t.env.Budget.Pager)
			if paths[i].trails(leader) {
				continue
			}
			if c := paths[i].extend(); c != nil {
				next = append(next, c)
			}
		}
	}
	return tried, nil
}

// retune rescales the penalty of a candidate that has gained crosses.
func (t *training) retune(ctx context.Context, c *candidate) ([]*candidate, error) {
	paths := []penaltyPath{{c}}
	next := paths[0].extend()
	if next == nil {
		return paths[0], nil
	}
	tried, err := t.follow(ctx, paths, []*candidate{next})
	return append(tried, c), err
}

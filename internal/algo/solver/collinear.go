package solver

import (
	"context"
	"math"

	"github.com/covey-ml/covey/internal/algo/loss"
)

// Features whose values vary can be so nearly collinear that no one of them can move, though together
// they would gain much. A sweep then creeps, or passes the stopping test. So conjugate gradients look for such
// a step before a run counts as converged, and now and then in a long one.

func (s *Solver) isDueForCheck(r *run) bool {
	const every = 50 // iterations
	isLong := s.Method == Newton && r.Outcome == Unfinished && r.Iterations%every == 0 && s.Tolerance > 0
	return (r.Outcome == Converged || isLong) && s.Matrix.HasValues()
}

// checkCollinear is Newton's, and keeps the rows' derivatives only while it lasts.
func (b *boost) checkCollinear(ctx context.Context, r *run) error {
	n := &newton{b.passes}
	copy(r.trial, r.Weights)
	if err := n.evaluate(ctx, []*run{r}); err != nil {
		return err
	}
	err := n.checkCollinear(ctx, r)
	r.lanes[0].grad, r.lanes[0].hess = nil, nil
	if err != nil || r.Outcome == Converged {
		return err
	}
	copy(r.trial, r.Weights)
	return b.evaluate(ctx, []*run{r})
}

// checkCollinear takes such a step, if one gains more than a fifth of the tolerance as a share of the
// objective, and the run then goes on. The run must be at the point that was evaluated last.
func (n *newton) checkCollinear(ctx context.Context, r *run) error {
	const minFraction = 0x1p-10
	negligible := max(n.Tolerance/5, 10*noise) * r.Objective
	if !r.Loss.Kind.Classifies() { // an exact fit has only rounding left
		negligible = max(negligible, 1e-12*r.Mass)
	}
	outputs, predicted := float64(len(r.lanes)), 0.0
	for _, l := range r.lanes {
		c := &conjugate{newton: n, lane: l, objective: r.Objective / outputs, negligible: negligible / outputs}
		if err := c.solve(ctx); err != nil {
			return err
		}
		predicted += c.gain
	}
	if r.Loss.Kind == loss.Softmax {
		n.centre(r)
	}
	r.extended = false
	for r.fraction = 1; predicted > negligible && r.fraction >= minFraction; r.fraction /= 2 {
		r.place()
		if err := n.evaluate(ctx, []*run{r}); err != nil {
			return err
		}
		if r.Objective-r.objective >= max(r.fraction*predicted/4, negligible/2) {
			r.Remaining = math.Sqrt(2 * predicted / r.Objective)
			r.Weights, r.trial, r.Objective = r.trial, r.Weights, r.objective
			r.History[len(r.History)-1] = r.Objective
			r.Outcome, r.Streak = Unfinished, 0
			return nil
		}
	}
	if r.Outcome == Converged {
		return nil
	}
	copy(r.trial, r.Weights) // the check has overwritten the rows' derivatives
	return n.evaluate(ctx, []*run{r})
}

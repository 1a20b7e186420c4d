// Package solver fits sparse linear models. It minimises
//
//	Σ weightᵢ·loss(xᵢ·w, yᵢ) + l1·‖w‖₁ + ½·l2·‖w‖²
//
// with the intercept unpenalised, for several models in the same passes over the rows.
//
// Every sum over rows is taken in integers, and every product that feeds an addition is wrapped in
// a conversion so that it cannot be fused. The weights are therefore the same, bit for bit, on any
// number of threads and ranks and on any processor.
package solver

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// Method names a solver as --solver does.
type Method string

// The methods.
const (
	Newton Method = "newton"
	Boost  Method = "boost"
	Boom   Method = "boom"
)

// Problem is one model of a set.
type Problem struct {
	Loss        loss.Loss
	L1, L2      float64
	NoIntercept bool
	Excluded    []bool // by feature, those that keep their weight; nil for none
	Labels      matrix.Floats
	RowWeights  matrix.Floats // nil when all are 1
	Mass        float64       // the sum of the row weights on all ranks
	State
	// History has the objective where Solve last took the member up, and after each iteration since.
	History []float64
	// Err is why the member was given up. The others go on.
	Err error
}

// State is all that a solver needs to continue, and what it found.
type State struct {
	// Weights holds each output's features in turn, in the matrix's scale. It is the start too.
	Weights    []float64
	Stepped    []float64 // the last step's end before momentum was added; nil without momentum
	Streak     int       // iterations since momentum last started anew
	Bound      float64   // of the rows' derivatives, for boosting's fixed point
	Iterations int
	Objective  float64
	// Remaining is the norm of the least subgradient, weighted by inverse curvature, over the root
	// of the objective. Its square is about twice the share of the objective that one more step gains.
	Remaining float64
	Outcome   Outcome
}

// Outcome is why a member stopped.
type Outcome int

// The outcomes.
const (
	Unfinished Outcome = iota // it ran out of iterations
	Converged
	Separable // the classes are told apart without error, and no penalty holds the weights
	Stalled   // no step lowers the objective within the precision of the arithmetic
)

// MinTolerance is where the rounding of float32 rows takes over from the subgradient.
const MinTolerance = 1e-6

// Solver holds what the members of a set share.
type Solver struct {
	Matrix     *matrix.Matrix
	Workers    *parallel.Pool
	Ranks      comm.Group
	Method     Method
	Seed       uint64
	Tolerance  float64 // on State.Remaining; 0 runs all iterations
	Iterations int     // the most that a member may have had, those before a resume included
	// Spilled says that reading the rows is slow, so that members should share every pass.
	Spilled bool
	// Pager holds the weights and their copies. Once it has started, the threads also share their largest sums.
	Pager *spill.Pager
	// Observe, if set, is called after each iteration with the number of members that took it.
	// All states are then whole.
	Observe func(members int) error
}

// A stepper is a method's kinds of pass.
type stepper interface {
	// evaluate sets each run's objective at its trial point, and keeps what propose needs.
	evaluate(ctx context.Context, runs []*run) error
	// propose sets each run's end and gain, from the point evaluated last.
	propose(ctx context.Context, runs []*run) error
	// checkCollinear may take a step that propose cannot find. A run that goes on is left evaluated.
	checkCollinear(ctx context.Context, r *run) error
}

// run is a member while it is being solved.
type run struct {
	*Problem
	lanes     []*lane // by output
	trial     []float64
	objective float64     // at trial
	end       []float64   // of the proposed step
	gain      float64     // the squared norm of the least subgradient, weighted by inverse curvature
	predicted float64     // the fall of the objective that the step's model predicts, if it has one
	longStep  atomic.Bool // some lane takes a long step
	fraction  float64     // of the step that trial takes
	extended  bool        // trial has momentum too
}

// ErrNotFinite is a member's error when its objective overflows from the start.
var ErrNotFinite = errors.New("the loss is too large to compute; rescale the label, the weights or the features")

// Cost estimates the memory that solving a member takes on this rank, beyond its weights.
func (s *Solver) Cost(m *Problem) int64 { return s.cost(m, s.Pager.Started()) }

// PagedCost is Cost once the pager has started.
func (s *Solver) PagedCost(m *Problem) int64 { return s.cost(m, true) }

func (s *Solver) cost(m *Problem, paged bool) int64 {
	const copies, table, row = 3 * 8, 4, 2 * 4
	features := int64(s.Matrix.Features())
	sums := 8 * int64(s.largestSums())
	if s.Method != Newton {
		sums = 16 * features
	}
	cost := table*features + sums/4 + sums // with a step
	if !paged || 8*features < spill.MinPaged {
		cost += copies * features
	}
	if !paged || sums < 8*sharedSums {
		cost += sums * int64(min(s.Workers.Size(), max(1, len(s.Matrix.Rows)))-1)
	}
	for _, rows := range s.Matrix.Rows {
		if s.Method == Newton || s.Matrix.HasValues() {
			cost += row * int64(rows)
		}
	}
	cost *= int64(m.Loss.Outputs)
	if s.Matrix.HasValues() {
		cost += conjugateBytes * int64(s.Matrix.Features())
	}
	return cost
}

// largestSums returns how many sums the largest part of the matrix has.
func (s *Solver) largestSums() int {
	largest := 1
	for _, f := range s.Matrix.OneHot {
		largest = max(largest, 2*f.Codes)
	}
	for _, b := range s.Matrix.Sparse {
		largest = max(largest, 3*b.Count)
	}
	for _, d := range s.Matrix.Dense {
		largest = max(largest, (d.Count+1)*(d.Count+2))
	}
	return largest
}

// Solve advances the members until each has an outcome or is out of iterations. If it fails,
// their states are those of a finished iteration or, for some members, the one after.
func (s *Solver) Solve(ctx context.Context, members []*Problem) error {
	var runs []*run
	for _, m := range members {
		if m.Err == nil && m.Outcome == Unfinished {
			runs = append(runs, s.newRun(m))
		}
	}
	defer func(all []*run) {
		for _, r := range all {
			spill.Free(s.Pager, r.trial)
			spill.Free(s.Pager, r.end)
		}
	}(slices.Clone(runs))
	var method stepper = &newton{passes: newPasses(s)}
	if s.Method != Newton {
		method = &boost{passes: newPasses(s)}
	}
	if err := method.evaluate(ctx, runs); err != nil {
		return err
	}
	for _, r := range runs {
		r.Objective, r.History = r.objective, []float64{r.objective}
		if !(r.objective < math.Inf(1)) {
			r.Err = ErrNotFinite
		}
	}
	for {
		runs = slices.DeleteFunc(runs, func(r *run) bool {
			return r.Err != nil || r.Outcome != Unfinished || r.Iterations >= s.Iterations
		})
		if len(runs) == 0 {
			return nil
		}
		if err := s.iterate(ctx, method, runs); err != nil {
			return err
		}
		if s.Observe != nil {
			if err := s.Observe(len(runs)); err != nil {
				return err
			}
		}
	}
}

func (s *Solver) newRun(m *Problem) *run {
	r := &run{Problem: m, trial: spill.Clone(s.Pager, m.Weights), end: spill.Make[float64](s.Pager, len(m.Weights))}
	for output := range m.Loss.Outputs {
		r.lanes = append(r.lanes, &lane{run: r, first: output * s.Matrix.Features(), scales: s.Matrix.Scales})
	}
	return r
}

// noise is the share of the objective that rounding can add to it.
const noise = 1e-7

// iterate takes one step for each run. It tries the step with momentum, then the step alone,
// then halves of it, until the objective falls enough.
func (s *Solver) iterate(ctx context.Context, method stepper, runs []*run) error {
	if err := method.propose(ctx, runs); err != nil {
		return err
	}
	s.Workers.For(len(runs), func(_, i int) {
		r := runs[i]
		r.fraction, r.extended = 1, s.Method != Boost && r.Streak > 0
		r.place()
	})
	for pending := slices.Clone(runs); len(pending) > 0; {
		if err := method.evaluate(ctx, pending); err != nil {
			return err
		}
		pending = slices.DeleteFunc(pending, func(r *run) bool { return s.acceptOrBacktrack(r) })
	}
	for _, r := range runs {
		if s.isDueForCheck(r) {
			if err := method.checkCollinear(ctx, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// converged is the stopping test. Momentum can gain much in a narrow valley where the subgradient is
// small, so the step's real fall must be small too.
func (s *Solver) converged(r *run) bool {
	tolerance := max(s.Tolerance, MinTolerance)
	enough := tolerance * tolerance * r.Objective
	if !r.Loss.Kind.Classifies() { // an exact fit has only rounding left
		enough = max(enough, 1e-12*r.Mass)
	}
	smallFall := r.Objective-r.objective <= max(enough, noise*r.Objective)
	return s.Tolerance > 0 && r.gain <= enough && !r.longStep.Load() && smallFall
}

// place sets the trial point. Momentum (Nesterov's) never carries a weight across or away from
// zero under L1, so that zeros stay exact.
func (r *run) place() {
	switch {
	case r.extended:
		share := float64(r.Streak) / float64(r.Streak+3)
		for j, w := range r.end {
			r.trial[j] = w + float64(share*(w-r.Stepped[j]))
			if r.L1 > 0 && r.trial[j]*w <= 0 {
				r.trial[j] = 0
			}
		}
	case r.fraction == 1:
		copy(r.trial, r.end)
	default:
		for j, w := range r.Weights {
			r.trial[j] = w + float64(r.fraction*(r.end[j]-w))
		}
	}
}

// acceptOrBacktrack accepts the trial point, or places a more careful one and returns false.
func (s *Solver) acceptOrBacktrack(r *run) bool {
	const minFraction = 0x1p-20
	// Without its share of the predicted fall, a few rare features can oscillate for ever.
	short := !(r.objective <= r.Objective+float64(noise*math.Abs(r.Objective))-r.fraction*r.predicted/4)
	switch {
	case short && r.extended:
		r.extended, r.Streak = false, 0
	case short && r.fraction > minFraction:
		r.fraction /= 2
	case short:
		r.Outcome = Stalled
		if s.converged(r) {
			r.Outcome = Converged
		}
		return true
	default:
		s.accept(r)
		return true
	}
	r.place()
	return false
}

func (s *Solver) accept(r *run) {
	r.Remaining = math.Sqrt(max(r.gain, 0) / max(r.Objective, math.SmallestNonzeroFloat32))
	switch {
	case r.Loss.Kind.Classifies() && r.objective < 1e-9*r.Mass:
		r.Outcome = Separable
	case s.converged(r):
		r.Outcome = Converged
	}
	r.Weights, r.trial, r.Objective = r.trial, r.Weights, r.objective
	r.Iterations, r.History = r.Iterations+1, append(r.History, r.Objective)
	r.Streak++
	if r.fraction < 1 {
		r.Streak = 0
	}
	if s.Method != Boost {
		if r.Stepped == nil {
			r.Stepped = spill.Make[float64](s.Pager, len(r.end))
		}
		r.Stepped, r.end = r.end, r.Stepped
	}
}

package radio

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

var sweepTargets = []float64{0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99}

// Result is all that the planner has to say. The plan is nil if only a sweep was asked for.
type Result struct {
	*Plan
	Sweep *Sweep `json:"sweep,omitempty"`
}

// Training is the run of decentralised SGD by which a sweep compares plans.
type Training struct {
	Rounds int64   `json:"rounds"`
	Rate   float64 `json:"rate"` // the learning rate, η
}

// Check returns an error, which names the flag, if a value makes no sense.
func (t Training) Check() error {
	if t.Rounds < 1 {
		return fmt.Errorf("--rounds must be at least 1, not %d", t.Rounds)
	} else if !(t.Rate >= 1e-12 && t.Rate <= 1e12) {
		return fmt.Errorf("--rate must be a learning rate from 1e-12 to 1e12, not %v", t.Rate)
	}
	return nil
}

// bound returns Wang and Joshi's bound on the mean squared gradient over all rounds, and whether the
// rate is small enough for it to apply. The loss's smoothness, the gradients' variance and the
// first loss's height above the least are all taken as 1. It assumes a symmetric W, so for a plan
// with one-way links it is only a guide.
func (t Training) bound(nodes int, lambda float64) (bound float64, applies bool) {
	eta, square := t.Rate, lambda*lambda
	bound = 2/(eta*float64(t.Rounds)) + eta/float64(nodes) + eta*eta*((1+square)/(1-square)-1)
	return bound, eta+5*eta*eta/((1-lambda)*(1-lambda)) <= 1
}

// Sweep is the plans for a range of targets.
type Sweep struct {
	Training
	Plans []Summary `json:"plans"` // by rising target
	// Unmet lists the targets for which no plan was found.
	Unmet []float64 `json:"unmet_targets"`
}

// Summary sums up the plan for one target.
type Summary struct {
	Target           float64 `json:"target"`
	Lambda           float64 `json:"lambda"`
	Seconds          float64 `json:"seconds_per_round"`
	AirSeconds       float64 `json:"air_seconds"` // of all rounds, with those of agreement
	AgreementRounds  int     `json:"agreement_rounds"`
	Bound            float64 `json:"bound"` // see Training.bound
	BoundApplies     bool    `json:"bound_applies"`
	LargestStepScale float64 `json:"largest_step_scale"`
	Exact            bool    `json:"exact"`
}

// Sweep plans for a range of targets and the goal's own, on several threads. Each summary is what Plan
// gives for its target. Progress is called from any goroutine.
func (n *Network) Sweep(ctx context.Context, goal Goal, t Training, threads int, progress func(done, total int64)) (*Sweep, error) {
	if err := errors.Join(n.check(goal), t.Check()); err != nil {
		return nil, err
	}
	targets := slices.Compact(slices.Sorted(slices.Values(append([]float64{goal.Lambda}, sweepTargets...))))
	plans, failures := make([]*Plan, len(targets)), make([]error, len(targets))
	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(max(threads, 1))
	for k, target := range targets {
		own := goal
		own.Lambda = target
		group.Go(func() error {
			plans[k], failures[k] = n.Plan(ctx, own)
			progress(done.Add(1), int64(len(targets)))
			if _, unmet := errors.AsType[*unmetError](failures[k]); unmet {
				return nil
			}
			return failures[k]
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	s := &Sweep{Training: t, Unmet: []float64{}}
	for k, p := range plans {
		if p == nil {
			s.Unmet = append(s.Unmet, targets[k])
			continue
		}
		row := Summary{
			Target: p.Target, Lambda: p.Lambda, Seconds: p.Seconds, AirSeconds: p.TrainingTime(t.Rounds),
			AgreementRounds:  p.AgreementRounds,
			LargestStepScale: slices.Max(p.StepScales), Exact: p.Exact,
		}
		row.Bound, row.BoundApplies = t.bound(len(n.Names), p.Lambda)
		s.Plans = append(s.Plans, row)
	}
	if len(s.Plans) == 0 {
		return nil, failures[len(failures)-1]
	}
	return s, nil
}

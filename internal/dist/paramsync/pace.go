package paramsync

import (
	"cmp"
	"math"
)

// Pace is how stale Downpour's gradients may get.
type Pace struct {
	FetchEvery, PushEvery int // steps
	// Active is how many replicas take steps at once. Each of the others waits for one to end its run. 0 is all.
	Active int
}

// Lag returns the steps of its own by which a replica may be out of date.
func (p Pace) Lag() int { return p.FetchEvery + p.PushEvery }

// active returns how many of some replicas take steps at once.
func (p Pace) active(replicas int) int { return min(cmp.Or(p.Active, replicas), replicas) }

// Turn returns in which of how many turns a replica takes its steps, and how many replicas share a turn.
func (p Pace) Turn(replica, replicas int) (turn, turns, active int) {
	active = p.active(replicas)
	return replica / active, (replicas + active - 1) / active, active
}

// Within returns the pace, no slacker than p, of a run by whose end all replicas together will have taken so many
// steps. Adagrad's steps shrink as 1/√steps, so that many stale ones together go only as far as one early step.
// Shorter intervals come first, as they cost only bytes.
func (p Pace) Within(steps float64, replicas int) Pace {
	const harmless, stepsForEachStale = 16, 24 // the latter bounds the shortest jobs
	stale := int(min(max(harmless, math.Sqrt(steps)/4), steps/stepsForEachStale))
	interval, active := max(stale/(2*replicas), 1), max(stale/2, 1)
	turns := (replicas + active - 1) / active
	return Pace{min(p.FetchEvery, interval), min(p.PushEvery, interval), (replicas + turns - 1) / turns}
}

// Package paramsync keeps the parameters of a gradient learner the same on several ranks: by
// all-reduce of every step's gradients, or through Downpour's sharded parameter servers.
package paramsync

import (
	"context"

	"github.com/covey-ml/covey/internal/dist/comm"
)

// Worker is one replica of a gradient learner. Steps count from 0 in each Run.
type Worker interface {
	// Prefetch marks the rows of the table that a step will touch. Only Downpour calls it: at most
	// once for a step, in order, and under twice FetchEvery steps ahead. If the table is Sharded it does for
	// every step, and the rows then lie in Parameters in the order of the set.
	Prefetch(step int, rows *RowSet) error
	// Gradient returns the gradient of this replica's rows. Its Dense may be overwritten.
	Gradient(ctx context.Context, step int) (Gradient, error)
	// Apply updates the replica's parameters, and returns the rate at which Downpour's servers are
	// to apply the same gradient. It must not change g. Rows of a Sharded table are left to the servers.
	Apply(ctx context.Context, step int, g Gradient) (rate float32, err error)
}

// Synchronizer keeps the parameters of all ranks' workers together.
type Synchronizer interface {
	// Run takes the steps of one epoch, and leaves all ranks with the same parameters. After an
	// error the Synchronizer is of no more use.
	Run(ctx context.Context, steps int, w Worker) error
	// Lockstep reports whether all replicas take each step together. If not, they may take
	// different numbers of steps.
	Lockstep() bool
	// SetPace replaces that of the Config, between runs and alike on all ranks. Only Downpour has one.
	SetPace(p Pace)
	// Parameters returns those with which the present step is to compute.
	Parameters() []float32
	// CollectState writes the servers' sums of squared gradients into the squares given to New.
	// All ranks call it, between runs. Under all-reduce it does nothing.
	CollectState(ctx context.Context) error
	// Staleness returns that of this rank's server, and zero under all-reduce.
	Staleness() Staleness
}

// Config chooses a Synchronizer.
type Config struct {
	Downpour bool // or else all-reduce
	Pace
	// Sharded says that under Downpour a rank has only its own shard of the table, before all dense parameters.
	// Its replica then fetches the rows of each step, and keeps none.
	Sharded bool
	Epsilon float32 // of the servers' Adagrad, if not the usual one
	// Tail is the share of a run's last steps over which Downpour's servers average the dense
	// parameters. The run ends on that mean, which lacks the jitter that stale gradients cause.
	Tail float64
	// Equalize makes all-reduce end a run by copying parameters between ranks. Other threads or
	// processors may round an update differently, so replicas drift though their sums are the same.
	Equalize bool
}

// New starts from parameters and Adagrad's sums of squared gradients, both the same on all ranks.
// The parameters stay the worker's, and change during Run. Under all-reduce squares may be nil.
func New(ranks comm.Group, shape Shape, parameters, squares []float32, c Config) Synchronizer {
	if c.Downpour {
		return newDownpour(ranks, shape, parameters, squares, c)
	}
	return newAllReduce(ranks, shape, parameters, c)
}

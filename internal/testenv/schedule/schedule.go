// Package schedule makes Downpour deterministic, by simulating replicas of about equal speed, each on a machine of
// its own.
package schedule

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/paramsync"
)

// Groups returns so many ranks in memory. The seed decides the order in which servers take requests, and the step at
// which a replica absorbs replies. A server then waits for the replica whose turn it is.
func Groups(size int, seed uint64) []comm.Group {
	groups := comm.InMemory(size)
	for i, g := range groups {
		groups[i] = group{g, seed}
	}
	return groups
}

type group struct {
	comm.Group
	seed uint64
}

var _ paramsync.ScheduledGroup = group{}

func (g group) Wrap(sub comm.Group) comm.Group { return group{sub, g.seed} }

func (g group) NewSchedule() paramsync.Schedule {
	return &schedule{g.Size(), rand.New(rand.NewPCG(g.seed, 0)), rand.New(rand.NewPCG(g.seed, 1+uint64(g.Rank())))}
}

type schedule struct {
	replicas int
	order    *rand.Rand // the same on all servers
	delays   *rand.Rand // of this replica's replies
}

// ReplyReady makes all replies to a fetch take about two steps.
func (sc *schedule) ReplyReady() bool { return sc.delays.IntN(sc.replicas+1) > 0 }

// Serve takes each request from the replica whose simulated clock is furthest behind. This cannot
// deadlock: all servers follow one order, and a replica waits only for replies to earlier requests.
func (sc *schedule) Serve(atOnce int, handle func(replica int) (steps float64, left bool, err error)) error {
	clocks := make([]float64, sc.replicas) // in steps
	for replica := range clocks {
		if clocks[replica] = sc.order.Float64(); replica >= atOnce {
			clocks[replica] = math.Inf(1)
		}
	}
	for active := len(clocks); active > 0; {
		replica := slices.Index(clocks, slices.Min(clocks))
		steps, left, err := handle(replica)
		if err != nil {
			return err
		}
		// A push takes about as long as its steps, and any request takes a moment.
		clocks[replica] += float64((steps + 0.25) * (0.5 + sc.order.Float64()))
		if left && replica+atOnce < len(clocks) {
			clocks[replica+atOnce] = clocks[replica]
		}
		if left {
			clocks[replica] = math.Inf(1)
			active--
		}
	}
	return nil
}

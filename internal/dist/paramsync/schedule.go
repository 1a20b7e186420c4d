package paramsync

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/covey-ml/covey/internal/dist/comm"
)

// Scheduled wraps groups so that Downpour on them, and on their subgroups, is deterministic. It is
// for tests. The seed decides the order in which servers take requests, and the step at which a
// replica absorbs replies. A server then waits for the replica whose turn it is.
func Scheduled(groups []comm.Group, seed uint64) []comm.Group {
	wrapped := make([]comm.Group, len(groups))
	for i, g := range groups {
		wrapped[i] = scheduledGroup{g, seed}
	}
	return wrapped
}

type scheduledGroup struct {
	comm.Group
	seed uint64
}

// schedule simulates replicas of about equal speed, each on a machine of its own.
type schedule struct {
	order  *rand.Rand // the same on all servers
	delays *rand.Rand // of this replica's replies
}

// scheduleOf returns nil unless the group comes from Scheduled.
func scheduleOf(ranks comm.Group) *schedule {
	g, ok := ranks.(scheduledGroup)
	if !ok {
		return nil
	}
	return &schedule{rand.New(rand.NewPCG(g.seed, 0)), rand.New(rand.NewPCG(g.seed, 1+uint64(g.Rank())))}
}

// serve takes each request from the replica whose simulated clock is furthest behind. This cannot
// deadlock: all servers follow one order, and a replica waits only for replies to earlier requests.
// Only so many replicas are active at once.
func (sc *schedule) serve(ctx context.Context, s *server, atOnce int) error {
	clocks := make([]float64, s.ranks.Size()) // in steps
	for replica := range clocks {
		if clocks[replica] = sc.order.Float64(); replica >= atOnce {
			clocks[replica] = math.Inf(1)
		}
	}
	for active := len(clocks); active > 0; {
		replica := slices.Index(clocks, slices.Min(clocks))
		before := s.pushed[replica]
		left, err := s.handle(ctx, replica)
		if err != nil {
			return err
		}
		// A push takes about as long as its steps, and any request takes a moment.
		steps := float64(s.pushed[replica] - before)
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

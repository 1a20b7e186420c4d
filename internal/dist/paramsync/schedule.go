package paramsync

import (
	"context"

	"github.com/covey-ml/covey/internal/dist/comm"
)

// ScheduledGroup is a group that decides what Downpour otherwise leaves to timing, so that a run can be repeated.
type ScheduledGroup interface {
	comm.Group
	// NewSchedule returns that of one Downpour.
	NewSchedule() Schedule
	// Wrap returns a subgroup that is scheduled too.
	Wrap(sub comm.Group) comm.Group
}

// Schedule is one rank's order of events.
type Schedule interface {
	// Serve has the server handle the requests of all replicas, of which so many are active at once. handle returns
	// the steps that a request has pushed, and whether it was the replica's last.
	Serve(atOnce int, handle func(replica int) (steps float64, left bool, err error)) error
	// ReplyReady reports whether the replica takes its next reply now.
	ReplyReady() bool
}

// scheduleOf returns nil unless the group is scheduled.
func scheduleOf(ranks comm.Group) Schedule {
	if g, ok := ranks.(ScheduledGroup); ok {
		return g.NewSchedule()
	}
	return nil
}

// serveBy answers all replicas in a schedule's order.
func (s *server) serveBy(ctx context.Context, schedule Schedule, atOnce int) error {
	return schedule.Serve(atOnce, func(replica int) (float64, bool, error) {
		before := s.pushed[replica]
		left, err := s.handle(ctx, replica)
		return float64(s.pushed[replica] - before), left, err
	})
}

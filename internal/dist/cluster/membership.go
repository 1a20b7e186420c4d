// Package cluster makes a comm.Group of processes. They register with a coordinator, which tells each
// where the others listen, and then link to one another. The first failure ends the whole group.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/covey-ml/covey/internal/dist/link"
)

// Placement is a process's place in a job.
type Placement struct {
	Rank       int
	Size       int           // the number of ranks, or 0 to accept the coordinator's
	Rendezvous string        // the coordinator's host:port, or a shared folder in which it writes that
	Host       string        // the name or address at which others reach this process; found if empty
	Timeout    time.Duration // for the coordinator, for the next rank to join and for a silent peer
	Secret     []byte
	Version    string   // must be the coordinator's
	Options    []string // must be the coordinator's
	CPUs       string   // the processors that it may use, so that ranks can tell that they share them
}

func (p Placement) linkConfig() link.Config { return link.Config{Secret: p.Secret, Timeout: p.Timeout} }

// Membership is a rank that knows where the others are.
type Membership struct {
	Members     []Member       // all ranks, this one included
	Listener    *link.Listener // at this rank's address
	Coordinator *link.Link     // stays open until Close
	OwnCores    bool           // if set before Run, collective calls poll briefly before they sleep

	place  Placement
	jobID  string
	hosted *Coordinator // on rank 0
}

// register starts to listen, claims a rank and waits for the members. The coordinator's deadline and
// its heartbeats bound that wait.
func (p Placement) register(ctx context.Context, l *link.Link, address string) (*Membership, error) {
	coordinator, _, _ := net.SplitHostPort(address)
	// It listens on the interface that reaches the coordinator, unless that is loopback only because
	// this machine resolves its own name so.
	host := cmp.Or(p.Host, l.LocalAddr().String())
	if p.Host == "" && l.LocalAddr().IsLoopback() && !isLoopback(coordinator) {
		host = ""
	}
	listener, err := link.Listen(net.JoinHostPort(host, "0"), p.linkConfig())
	if err != nil {
		Abort(AsFailure(err, Fault), l)
		return nil, err
	}
	me := Member{p.Rank, net.JoinHostPort(host, strconv.Itoa(listener.Port())), hostname(), p.CPUs}
	var all joinReply
	_ = l.SendValue(ctx, joinChannel, joinRequest{protocol, p.Size, p.Version, p.Options, me}) // receiving fails too
	if err := l.ReceiveValue(ctx, joinChannel, &all); err != nil || !all.fits(p) {
		err = cmp.Or(err, errors.New("its list of workers is damaged"))
		listener.Close()
		Abort(Failf(Lost, "%v was stopped", me), l)
		return nil, cmp.Or(ctx.Err(), error(Blame("the rendezvous at "+address, err)))
	}
	for i, m := range all.Members {
		if host, port, _ := net.SplitHostPort(m.Address); host == "" {
			all.Members[i].Address = net.JoinHostPort(coordinator, port)
		}
	}
	return &Membership{Members: all.Members, Listener: listener, Coordinator: l, place: p, jobID: all.JobID}, nil
}

// Rank returns this rank's number.
func (m *Membership) Rank() int { return m.place.Rank }

// Link returns what it takes to dial the other ranks.
func (m *Membership) Link() link.Config { return m.place.linkConfig() }

// Close stops listening and leaves the coordinator.
func (m *Membership) Close() {
	m.Listener.Close()
	m.Coordinator.Close()
	if m.hosted != nil {
		each(m.hosted.Links, (*link.Link).Close) // so that every reply has arrived
		m.hosted.Close()
	}
}

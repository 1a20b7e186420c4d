package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/link"
)

// joinChannel is the channel on which ranks join. Its messages are sent before any other.
const joinChannel comm.Channel = 0

// protocol changes with anything that ranks send to one another.
const protocol = 2

// joinRequest is what a rank tells the coordinator.
type joinRequest struct {
	Protocol, Size int
	Version        string
	Options        []string
	Member         Member
}

// Member is what every rank learns of another.
type Member struct {
	Rank int
	// Address is where it listens. The coordinator passes on an empty host to mean its own.
	Address    string
	Host, CPUs string
}

func (m Member) String() string { return fmt.Sprintf("rank %d on %s", m.Rank, m.Host) }

// joinReply is the coordinator's answer once all have joined.
type joinReply struct {
	Members []Member
	JobID   string // random, so that jobs with one secret cannot link to one another
}

// fits reports whether the reply lists the ranks in order, with this one among them.
func (r joinReply) fits(p Placement) bool {
	for rank, m := range r.Members {
		if m.Rank != rank {
			return false
		}
	}
	return p.Rank >= 0 && p.Rank < len(r.Members) && (p.Size == 0 || p.Size == len(r.Members))
}

// Coordinator tells the ranks of a job about one another.
type Coordinator struct {
	// Address is the host:port that ranks are to dial.
	Address string
	// Members and Links are by rank, and complete once Gather has succeeded.
	Members []Member
	Links   []*link.Link
	// Rejoins, if it is made before Gather, gets the ranks that join again after their link has ended.
	// They are sent the first list of members, and so must listen where they did before.
	Rejoins chan Rejoin

	place    Placement
	listener *link.Listener
	file     string // that holds its address
	open     context.Context
	close    context.CancelFunc
}

// Rejoin is a rank's new link.
type Rejoin struct {
	Rank int
	Link *link.Link
}

// Coordinate listens at host:port. Port 0 is any free one. An empty host is p.Host, or else every
// interface, to be dialled by the machine's name.
func Coordinate(address string, p Placement) (*Coordinator, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	host = cmp.Or(host, p.Host)
	bound := host
	if !isLoopback(host) && isOwn(host) {
		bound = "" // a machine often takes its own name for loopback, where others cannot reach it
	}
	listener, err := link.Listen(net.JoinHostPort(bound, port), p.linkConfig())
	if err != nil {
		return nil, err
	}
	c := &Coordinator{
		Address: net.JoinHostPort(cmp.Or(host, hostname()), strconv.Itoa(listener.Port())),
		Members: make([]Member, p.Size), Links: make([]*link.Link, p.Size), place: p, listener: listener,
	}
	c.open, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Close frees the port and drops the links.
func (c *Coordinator) Close() {
	c.close()
	c.listener.Close()
	if c.file != "" && c.holdsFile() {
		_ = os.Remove(c.file) // one that stays does no harm
	}
}

type handshake[T any] struct {
	link    *link.Link
	message T
}

// handshakes yields the links that a listener accepts, each with its first message, until ctx ends.
func handshakes[T any](ctx context.Context, listener *link.Listener, timeout time.Duration) <-chan handshake[T] {
	all := make(chan handshake[T])
	readFirst := func(l *link.Link) {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if a := (handshake[T]{link: l}); l.ReceiveValue(limited, joinChannel, &a.message) == nil {
			select {
			case all <- a:
				return
			case <-ctx.Done():
			}
		}
		Abort(Failf(Fault, "the greeting was not understood; run the same covey on every worker"), l)
	}
	go func() {
		for l, err := listener.Accept(ctx); err == nil; l, err = listener.Accept(ctx) {
			go readFirst(l)
		}
	}()
	return all
}

// Gather waits up to firstTimeout for the first rank and the timeout for each next, and then tells
// them all of one another. If it fails, every rank that comes gets the cause, which is a *Failure.
func (c *Coordinator) Gather(ctx context.Context, firstTimeout time.Duration) error {
	requests := handshakes[joinRequest](c.open, c.listener, c.place.Timeout)
	deadline, left := time.NewTimer(firstTimeout), make(chan *Failure, c.place.Size)
	defer deadline.Stop()
	var failure *Failure
	// After a refusal it stays a while for those still to come, who would otherwise find a closed port.
	fail := func(f *Failure, links ...*link.Link) {
		deadline.Reset(min(c.place.Timeout, 10*time.Second))
		failure = cmp.Or(failure, f)
		Abort(failure, append(links, c.Links...)...)
	}
	for joined := 0; joined < c.place.Size; {
		select {
		case a := <-requests:
			joined++
			deadline.Reset(c.place.Timeout)
			if f := cmp.Or(failure, c.validate(a.message)); f != nil {
				fail(f, a.link)
				continue
			}
			member := a.message.Member
			c.Members[member.Rank], c.Links[member.Rank] = member, a.link
			go func() {
				<-a.link.Done()
				left <- Blame(member.String(), a.link.Err())
			}()
		case f := <-left:
			if failure == nil {
				fail(f)
				return failure
			}
		case <-deadline.C:
			fail(c.timeoutFailure(joined, firstTimeout))
			return failure
		case <-ctx.Done():
			f := *AsFailure(context.Cause(ctx), Lost)
			f.Joined = joined
			fail(&f)
			return failure
		}
	}
	if failure != nil {
		return failure
	}
	all := joinReply{c.Members, rand.Text()}
	go c.serveRejoins(requests, all)
	each(c.Links, func(l *link.Link) { _ = l.SendValue(c.open, joinChannel, all) }) // the others notice a lost rank
	return nil
}

func (c *Coordinator) serveRejoins(requests <-chan handshake[joinRequest], all joinReply) {
	latest := slices.Clone(c.Links)
	for {
		select {
		case a := <-requests:
			rank := a.message.Member.Rank
			if c.Rejoins == nil || rank < 0 || rank >= len(latest) || latest[rank].Err() == nil {
				go Abort(c.validate(a.message), a.link) // every rank is taken
				continue
			}
			latest[rank] = a.link
			_ = a.link.SendValue(c.open, joinChannel, all) // whoever serves it sees its end
			select {
			case c.Rejoins <- Rejoin{rank, a.link}:
			case <-c.open.Done():
			}
		case <-c.open.Done():
			return
		}
	}
}

// validate returns why a request is refused, or nil.
func (c *Coordinator) validate(message joinRequest) *Failure {
	p, who := c.place, message.Member
	switch {
	case message.Protocol != protocol || message.Version != p.Version:
		return Failf(Fault, "%v runs version %s and the job runs %s; run the same covey on every worker",
			who, message.Version, p.Version)
	case message.Size != 0 && message.Size != p.Size || who.Rank < 0 || who.Rank >= p.Size:
		return Failf(Misuse, "%v expects %d workers and the job has %d; give every worker the same --workers",
			who, max(message.Size, who.Rank+1), p.Size)
	case c.Links[who.Rank] != nil:
		return Failf(Misuse, "two workers claim rank %d, on %s and on %s; give each its own --rank",
			who.Rank, c.Members[who.Rank].Host, who.Host)
	case !slices.Equal(message.Options, p.Options):
		return Failf(Misuse, "%v has other options than rank 0: %s against %s; give every worker the same command",
			who, difference(message.Options, p.Options), difference(p.Options, message.Options))
	}
	return nil
}

// difference describes what sets a apart from b.
func difference(a, b []string) string {
	only := slices.DeleteFunc(slices.Clone(a), func(option string) bool { return slices.Contains(b, option) })
	if len(only) == 0 && len(a) == len(b) { // in another order
		only = a
	}
	return cmp.Or(strings.Join(only, " "), "nothing")
}

func (c *Coordinator) timeoutFailure(joined int, firstTimeout time.Duration) *Failure {
	const shown = 8
	var missing []string
	for rank, l := range c.Links {
		if l == nil {
			missing = append(missing, strconv.Itoa(rank))
		}
	}
	if len(missing) > shown {
		missing = append(missing[:shown], "…")
	}
	if joined > 0 {
		firstTimeout = c.place.Timeout
	}
	f := Failf(Absent, "%d of %d joined at %s within %v (missing: rank %s); "+
		"check that every worker starts and reaches that address, or raise --timeout",
		joined, c.place.Size, c.Address, firstTimeout, strings.Join(missing, ", "))
	f.Joined = joined
	return f
}

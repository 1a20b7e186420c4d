package mesh

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/link"
)

// conn is a link to a neighbour, in a network or in memory.
type conn interface {
	send(ctx context.Context, message []byte) error
	receive(ctx context.Context) ([]byte, error)
	// sendPacket takes over one reference to the packet.
	sendPacket(ctx context.Context, p *packet) error
	packets() <-chan *packet
	// end waits for what was sent to arrive, unless there is a failure to give instead.
	end(failure *cluster.Failure)
}

// peer is a neighbour, for as long as one link to it lasts.
type peer struct {
	conn
	rank   int
	alive  context.Context
	cancel context.CancelFunc
	// These belong to the node's mutex.
	ready    bool // for models
	hasState bool
	// first passes one packet to the rounds, which then take the rest from the link themselves.
	first        chan *packet
	roundChanged chan struct{}
	needsWhole   atomic.Bool // it is to be sent a whole model
	// These belong to the rounds.
	collected int64   // the round after that of its last packet that was collected, or 0
	streaming bool    // first has been used
	asked     bool    // for a whole model, which has yet to come
	fromStart bool    // it has been linked since the bootstrap, and no packet has been collected
	awaited   bool    // its models are waited for
	next      *packet // received, and not yet due

	// The outbox has no bound, so that forwarding never holds up a link. A nil message stands for the
	// bootstrap state, which is slow to encode.
	outbox  comm.Mailbox
	state   func() []byte
	flushed chan struct{}
}

func (p *peer) enqueue(message []byte) { p.outbox.Put(controlChannel, message) }

func (p *peer) write() {
	defer close(p.flushed)
	for {
		message, err := p.outbox.Take(p.alive, controlChannel)
		if err == nil && message == nil {
			message = comm.Encode(control{State: p.state()})
		}
		if err != nil || p.send(p.alive, message) != nil {
			return
		}
	}
}

func (p *peer) leave(failure *cluster.Failure) {
	if failure == nil {
		p.outbox.End(link.ErrEnded)
		<-p.flushed
	}
	p.end(failure)
	p.cancel()
}

func receiveValue(ctx context.Context, c conn, into any) error {
	message, err := c.receive(ctx)
	if err != nil {
		return err
	}
	return comm.Decode(message, into)
}

// hello is the first message on a link, from each end.
type hello struct {
	Rank    int
	Terms   []string
	Digest  [sha256.Size]byte // of the bootstrap state, if it has that
	Failure *cluster.Failure
}

func (h *hello) hasState() bool { return h.Digest != [sha256.Size]byte{} }

// anyRank is the expected rank of a link that was accepted.
const anyRank = -1

// serve serves a new link until it ends.
func (n *Node) serve(c conn, expected int) {
	n.mu.Lock()
	mine, theirs := hello{Rank: n.rank, Terms: n.Terms, Digest: n.digest}, hello{}
	n.mu.Unlock()
	if n.healthy.Err() != nil {
		mine.Failure = cluster.AsFailure(context.Cause(n.healthy), cluster.Lost)
	}
	if c.send(n.open, comm.Encode(mine)) != nil || receiveValue(n.open, c, &theirs) != nil {
		c.end(cluster.Failf(cluster.Lost, "rank %d did not understand the greeting", n.rank))
		return
	}
	if failure := cmp.Or(mine.Failure, n.validate(mine, theirs, expected), theirs.Failure); failure != nil {
		c.end(nil)
		n.refuse(theirs.Rank, failure)
		return
	}
	p := &peer{conn: c, rank: theirs.Rank, hasState: theirs.hasState()}
	p.first, p.flushed = make(chan *packet), make(chan struct{})
	p.roundChanged = make(chan struct{}, 1)
	p.needsWhole.Store(true)
	p.alive, p.cancel = context.WithCancel(n.open)
	defer p.cancel()
	if !n.addPeer(p) {
		c.end(nil)
		return
	}
	go p.write()
	go n.discardStale(p)
	for {
		var item control
		err := receiveValue(p.alive, c, &item)
		if err == nil && !item.valid(n.Graph.Size()) {
			err = comm.Damaged(p.rank)
			c.end(cluster.AsFailure(err, cluster.Fault))
		}
		if err != nil {
			n.mu.Lock()
			n.removePeer(p, err)
			n.mu.Unlock()
			return
		}
		n.handle(p, item)
	}
}

// validate returns why two nodes cannot be neighbours, or nil.
func (n *Node) validate(mine, theirs hello, expected int) *cluster.Failure {
	const remedy = "give every node the same --peers and its own --rank"
	difference := func(a, b hello) string {
		only := slices.DeleteFunc(slices.Clone(a.Terms), func(t string) bool { return slices.Contains(b.Terms, t) })
		return fmt.Sprintf("rank %d has %s", a.Rank, cmp.Or(strings.Join(only, " and "), "no such option"))
	}
	switch {
	case !slices.Equal(mine.Terms, theirs.Terms):
		if mine.Rank > theirs.Rank {
			mine, theirs = theirs, mine
		}
		return cluster.Failf(cluster.Misuse, "the nodes do not match: %s, and %s; give every node the same options "+
			"and files, but for its data", difference(mine, theirs), difference(theirs, mine))
	case expected != anyRank && theirs.Rank != expected:
		return cluster.Failf(cluster.Misuse, "rank %d answers at the address of rank %d; %s",
			theirs.Rank, expected, remedy)
	case !slices.Contains(n.neighbours, theirs.Rank):
		return cluster.Failf(cluster.Misuse, "ranks %d and %d are linked but are no neighbours; %s",
			mine.Rank, theirs.Rank, remedy)
	case mine.hasState() && theirs.hasState() && mine.Digest != theirs.Digest:
		return cluster.Failf(cluster.Misuse, "ranks %d and %d belong to different runs; stop one of them",
			mine.Rank, theirs.Rank)
	}
	return nil
}

// refuse fails the bootstrap. A mesh that is under way only warns, once for each cause.
func (n *Node) refuse(rank int, failure *cluster.Failure) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.notified[rank] = true
	if n.state == nil {
		n.fail(failure)
	} else if fmt.Sprint(n.linkErrors[rank]) != failure.Error() {
		n.linkErrors[rank] = failure
		n.Warn(fmt.Sprintf("rank %d is refused: %v", rank, failure))
	}
}

// addPeer makes a peer the link to its rank, and tells it all that is known.
func (n *Node) addPeer(p *peer) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.left {
		return false
	}
	if old := n.peers[p.rank]; old != nil {
		n.removePeer(old, errors.New("it was started anew"))
		go old.leave(cluster.Failf(cluster.Lost, "another process has taken rank %d", p.rank))
	}
	if n.ready && n.statuses[n.rank].Phase == working && n.statuses[p.rank].Phase != done {
		n.Note(fmt.Sprintf("rank %d is linked to rank %d", p.rank, n.rank))
	}
	n.peers[p.rank] = p
	delete(n.linkErrors, p.rank)
	n.offerState(p) // first, or the statuses would look like those of a bootstrap
	known := slices.DeleteFunc(slices.Clone(n.statuses), func(s status) bool { return s.Seq == 0 })
	p.enqueue(comm.Encode(control{Ready: n.ready, Statuses: known, Posts: slices.Clip(n.posts)}))
	if n.state != nil {
		n.publish(func(*status) {})
	}
	n.wake()
	return true
}

// offerState needs mu.
func (n *Node) offerState(p *peer) {
	if n.state != nil && !p.hasState {
		p.hasState, p.state = true, n.state
		p.enqueue(nil)
	}
}

// removePeer needs mu.
func (n *Node) removePeer(p *peer, cause error) {
	if n.peers[p.rank] != p {
		return
	}
	failure := cluster.Blame(fmt.Sprintf("rank %d", p.rank), cause)
	if n.state == nil {
		n.fail(failure)
	} else if !errors.Is(cause, link.ErrEnded) {
		n.Warn(fmt.Sprintf("%v; rank %d goes on without rank %d", failure, n.rank, p.rank))
	}
	n.peers[p.rank], n.linkErrors[p.rank], n.notified[p.rank] = nil, cause, true
	if n.state != nil {
		n.publish(func(*status) {})
	}
}

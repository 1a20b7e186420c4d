// Package mesh joins nodes that link only to their neighbours in a graph, with no coordinator.
//
// Nodes bootstrap a mesh together: they form a comm.Group, whose messages are forwarded from link to
// link, and agree on a state. Until then any failure ends them all. From then on they exchange
// models in rounds, and go on without whoever is lost. A node that rejoins gets the state from a
// neighbour, and adopts the round and the model of one that it hears.
package mesh

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/topology"
)

// Config is what a node needs besides its place.
type Config struct {
	Graph topology.Graph
	// Terms must be the same on all nodes. Each reads as in "rank 1 has TERM".
	Terms []string
	// Differences says that parts of a model are of use only to a node that has had all since a whole one.
	Differences bool
	// Note gets the links that come up again, and Warn the nodes that are lost, back or refused.
	Note, Warn func(string)
}

// Node is one rank's part in a mesh. Its methods belong to one goroutine.
type Node struct {
	Config
	rank       int
	neighbours []int
	hops       []int // by rank, the neighbour that is nearest to it
	inboxes    []comm.Mailbox
	open       context.Context // ends with Leave
	close      context.CancelFunc
	healthy    context.Context // ends if the bootstrap fails
	fail       context.CancelCauseFunc
	finished   chan struct{}
	rounds

	mu         sync.Mutex
	changed    chan struct{} // closed and replaced when anything below changes
	peers      []*peer       // by rank
	statuses   []status
	version    int         // counts the changes of statuses
	lost       map[int]int // the ranks that the user knows as lost, with the Seq of their status then
	posts      []Post
	posted     map[[2]int64]bool
	state      func() []byte
	digest     [sha256.Size]byte
	ready      bool // for models
	left       bool
	notified   map[int]bool  // the ranks that know of the failure
	linkErrors map[int]error // why a rank's link is not up
}

// Join links a node to its neighbours. It returns when all nodes are there to bootstrap the mesh, or
// with the state of a mesh that is under way. The caller must Leave unless it fails.
func Join(ctx context.Context, p Place, c Config) (_ *Node, state []byte, err error) {
	n := &Node{
		Config: c, rank: p.Rank, inboxes: make([]comm.Mailbox, p.Size), finished: make(chan struct{}),
		changed: make(chan struct{}), peers: make([]*peer, p.Size), statuses: make([]status, p.Size),
		lost:   map[int]int{},
		posted: map[[2]int64]bool{}, notified: map[int]bool{}, linkErrors: map[int]error{},
	}
	n.neighbours, n.hops = neighboursOf(c.Graph, p.Rank), firstHops(c.Graph, p.Rank)
	n.open, n.close = context.WithCancel(context.Background())
	n.healthy, n.fail = context.WithCancelCause(context.Background())
	context.AfterFunc(n.healthy, func() {
		for i := range n.inboxes {
			n.inboxes[i].End(context.Cause(n.healthy))
		}
	})
	if err := p.connect(n); err != nil {
		n.close()
		return nil, nil, err
	}
	if err := n.awaitNodes(ctx, p.Patience); err != nil {
		n.reportFailure(ctx, err)
		n.Leave(cluster.AsFailure(err, cluster.Lost))
		return nil, nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.state != nil {
		state = n.state()
	}
	return n, state, nil
}

func (n *Node) awaitNodes(ctx context.Context, timeout time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	missing := -1
	err := n.await(limited, func() bool {
		if n.state != nil { // the statuses follow it, and tell whether there is a mesh to rejoin
			missing = n.neighbours[0]
			return slices.ContainsFunc(n.statuses, func(s status) bool { return s.Rank != n.rank && s.Phase != absent })
		}
		if i := slices.IndexFunc(n.neighbours, func(rank int) bool { return n.peers[rank] == nil }); i >= 0 {
			missing = n.neighbours[i]
			return false
		}
		if n.statuses[n.rank].Phase == absent {
			n.publish(func(s *status) { s.Phase, s.Hears = working, n.Graph.Senders(n.rank) })
		}
		missing = slices.IndexFunc(n.statuses, func(s status) bool { return s.Phase == absent })
		return missing < 0
	})
	if err == nil || ctx.Err() != nil || n.healthy.Err() != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	reason := ""
	if n.linkErrors[missing] != nil {
		reason = fmt.Sprintf(" (%v)", n.linkErrors[missing])
	}
	return cluster.Failf(cluster.Absent, "rank %d has not joined the mesh within %v%s; "+
		"start every node, with the same --peers and secret, or raise --timeout", missing, timeout, reason)
}

// reportFailure gives the neighbours that are still to come a moment to learn why the mesh failed.
func (n *Node) reportFailure(ctx context.Context, cause error) {
	const maxWait, pause = 2 * time.Second, 10 * time.Millisecond
	n.fail(cause)
	for start := time.Now(); ctx.Err() == nil && time.Since(start) < maxWait; time.Sleep(pause) {
		n.mu.Lock()
		pending := slices.ContainsFunc(n.neighbours, func(r int) bool { return !n.notified[r] && n.peers[r] == nil })
		n.mu.Unlock()
		if !pending {
			return
		}
	}
}

// await calls met, with mu held, until it succeeds.
func (n *Node) await(ctx context.Context, met func() bool) error {
	for n.healthy.Err() == nil && ctx.Err() == nil {
		n.mu.Lock()
		done, changed := met(), n.changed
		n.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-n.healthy.Done():
		case <-ctx.Done():
		}
	}
	return cmp.Or(context.Cause(n.healthy), ctx.Err())
}

// wake needs mu.
func (n *Node) wake() {
	close(n.changed)
	n.changed = make(chan struct{})
}

// Bootstrap starts the rounds, at the same one on all nodes. state is for nodes that rejoin; it is
// called from other goroutines, and must always give the same bytes.
func (n *Node) Bootstrap(state func() []byte) error {
	digest := sha256.Sum256(state())
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.healthy.Err() != nil {
		return context.Cause(n.healthy)
	}
	n.state, n.digest, n.ready, n.begun = state, digest, true, true
	for _, rank := range n.neighbours {
		p := n.peers[rank]
		p.ready, p.awaited, p.fromStart = true, n.Graph.Linked(n.rank, rank), true
		p.needsWhole.Store(false)
	}
	return nil
}

// Leave ends the node's links. A failure is given to the neighbours, and so must hold nothing private.
func (n *Node) Leave(failure *cluster.Failure) {
	n.mu.Lock()
	peers := slices.Clone(n.peers)
	clear(n.peers)
	n.left = true
	n.mu.Unlock()
	var all sync.WaitGroup
	for _, p := range peers {
		if p != nil {
			all.Go(func() { p.leave(failure) })
		}
	}
	all.Wait()
	n.close()
	n.fail(nil)
}

// neighboursOf returns the ranks that a node hears or is heard by.
func neighboursOf(g topology.Graph, rank int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.Senders(rank), g.Listeners(rank)))))
}

// firstHops returns, for each rank, the first step of a shortest way to it.
func firstHops(g topology.Graph, from int) []int {
	hops := slices.Repeat([]int{-1}, g.Size())
	hops[from] = from
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range neighboursOf(g, queue[0]) {
			if hops[next] >= 0 {
				continue
			}
			queue = append(queue, next)
			hops[next] = hops[queue[0]]
			if queue[0] == from {
				hops[next] = next
			}
		}
	}
	return hops
}

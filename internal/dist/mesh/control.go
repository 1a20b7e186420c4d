package mesh

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/topology"
)

// control is any message but a model. Statuses and posts are flooded to every node.
type control struct {
	Ready    bool // for models
	Whole    bool // asks for a whole model
	State    []byte
	Routed   *routed
	Statuses []status
	Posts    []Post
}

type phase int

const (
	absent phase = iota // or not yet in the rounds
	working
	done
)

// status is what a node says of itself. The one with the highest Seq is current.
type status struct {
	Rank, Seq int
	Phase     phase
	Since     int64 // the round at which it last adopted another's model
	Links     []int
	Hears     []int // the neighbours whose models it waits for
}

// Post is what a node has to tell all others about a round.
type Post struct {
	Rank  int    `json:"rank"`
	Round int64  `json:"round"`
	Body  []byte `json:"body"`
}

// routed is a message of Group, which is forwarded from link to link.
type routed struct {
	From, To int
	Channel  comm.Channel
	Body     []byte
}

// valid reports whether the message names only ranks below nodes.
func (item *control) valid(nodes int) bool {
	var ranks []int
	if l := item.Routed; l != nil {
		ranks = append(ranks, l.From, l.To)
	}
	for _, s := range item.Statuses {
		ranks = append(ranks, slices.Concat([]int{s.Rank}, s.Links, s.Hears)...)
	}
	for _, p := range item.Posts {
		ranks = append(ranks, p.Rank)
	}
	return !slices.ContainsFunc(ranks, func(rank int) bool { return rank < 0 || rank >= nodes })
}

// handle acts on a neighbour's message.
func (n *Node) handle(from *peer, item control) {
	n.mu.Lock()
	defer n.mu.Unlock()
	from.ready = from.ready || item.Ready
	if item.Whole {
		from.needsWhole.Store(true)
	}
	if item.State != nil && n.state == nil {
		n.state, n.digest = func() []byte { return item.State }, sha256.Sum256(item.State)
		from.hasState = true
		n.eachPeer(nil, n.offerState)
		n.publish(func(s *status) { s.Phase, s.Hears = absent, nil })
	}
	if item.Routed != nil {
		n.route(item.Routed)
	}
	var fresh control
	for _, s := range item.Statuses {
		switch own := &n.statuses[n.rank]; {
		case s.Rank == n.rank && n.state != nil && (s.Seq > own.Seq || s.Seq == own.Seq && !s.same(own)):
			own.Seq = s.Seq // of an earlier process with this rank
			n.publish(func(*status) {})
		case s.Rank != n.rank && s.Seq > n.statuses[s.Rank].Seq:
			n.statuses[s.Rank] = s
			fresh.Statuses = append(fresh.Statuses, s)
			n.version++
			if n.state == nil && len(s.Links) < len(neighboursOf(n.Graph, s.Rank)) {
				n.fail(cluster.Failf(cluster.Lost, "rank %d lost a neighbour before all nodes had begun", s.Rank))
			}
		}
	}
	fresh.Posts = slices.DeleteFunc(item.Posts, func(p Post) bool { return !n.addPost(p) })
	if len(fresh.Statuses)+len(fresh.Posts) > 0 {
		n.flood(from, fresh)
	}
	if len(fresh.Statuses) > 0 {
		n.logChanges()
	}
	n.wake()
}

func (s *status) same(other *status) bool {
	return s.Phase == other.Phase && s.Since == other.Since &&
		slices.Equal(s.Links, other.Links) && slices.Equal(s.Hears, other.Hears)
}

// The methods from here to route need mu.

func (n *Node) eachPeer(except *peer, do func(*peer)) {
	for _, rank := range n.neighbours {
		if p := n.peers[rank]; p != nil && p != except {
			do(p)
		}
	}
}

func (n *Node) flood(except *peer, item control) {
	message := comm.Encode(item)
	n.eachPeer(except, func(p *peer) { p.enqueue(message) })
}

// publish changes this node's status, and brings its links up to date.
func (n *Node) publish(change func(*status)) {
	s := &n.statuses[n.rank]
	change(s)
	s.Rank, s.Seq, s.Links = n.rank, s.Seq+1, nil
	n.eachPeer(nil, func(p *peer) { s.Links = append(s.Links, p.rank) })
	n.version++
	n.flood(nil, control{Statuses: []status{*s}})
	n.logChanges()
	n.wake()
}

// logChanges tells the user of each node that has left the rounds before their end, or is in them again.
func (n *Node) logChanges() {
	if n.state == nil || n.left || n.statuses[n.rank].Phase != working {
		return
	}
	var changed []int
	for rank, linked := range n.linked() {
		s := n.statuses[rank]
		seq, wasLost := n.lost[rank]
		lost := s.Phase == absent || s.Phase == working && !linked
		switch {
		case lost && !wasLost:
			n.lost[rank], changed = s.Seq, append(changed, rank)
		case !lost && wasLost && s.Seq > seq: // a new link alone may be to a process that has yet to rejoin
			delete(n.lost, rank)
			changed = append(changed, rank)
		}
	}
	for _, rank := range changed {
		rest := fmt.Sprintf("rank %d goes on with %d of %d nodes", n.rank, len(n.statuses)-len(n.lost), len(n.statuses))
		if _, lost := n.lost[rank]; lost {
			n.Warn(fmt.Sprintf("rank %d is lost; %s", rank, rest))
		} else {
			n.Warn(fmt.Sprintf("rank %d is back; %s", rank, rest))
		}
	}
}

// addPost reports whether a post is new.
func (n *Node) addPost(p Post) bool {
	key := [2]int64{int64(p.Rank), p.Round}
	if n.posted[key] {
		return false
	}
	n.posted[key] = true
	n.posts = append(n.posts, p)
	return true
}

// linked marks the nodes that links lead to from this one. The last status of a node that is gone does
// no harm, as the others no longer list it.
func (n *Node) linked() []bool {
	return topology.Reachable(len(n.statuses), n.rank, func(rank int) []int { return n.statuses[rank].Links })
}

// route drops a message if the path is cut, since that fails the bootstrap anyway.
func (n *Node) route(l *routed) {
	if l.To == n.rank {
		n.inboxes[l.From].Put(l.Channel, append(comm.Buffer(len(l.Body))[:0], l.Body...))
	} else if p := n.peers[n.hops[l.To]]; p != nil {
		p.enqueue(comm.Encode(control{Routed: l}))
	}
}

// Group returns all nodes as a group, to be used before Bootstrap.
func (n *Node) Group() comm.Group {
	pipes := make([]comm.Pipe, len(n.inboxes))
	for rank := range pipes {
		pipes[rank] = relayed{n, rank}
	}
	return comm.Over(n.rank, pipes, n.fail)
}

type relayed struct {
	*Node
	other int
}

func (r relayed) Send(_ context.Context, channel comm.Channel, parts ...[]byte) error {
	l := &routed{r.rank, r.other, channel, slices.Concat(parts...)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.route(l)
	return context.Cause(r.healthy)
}

func (r relayed) Receive(ctx context.Context, channel comm.Channel) ([]byte, error) {
	return r.inboxes[r.other].Take(ctx, channel)
}

// Post tells all nodes something about a round, those that come back later included.
func (n *Node) Post(round int64, body []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := (Post{n.rank, round, body}); n.addPost(p) {
		n.flood(nil, control{Posts: []Post{p}})
	}
}

// RestorePosts adds the posts of an earlier run, which must be the same on every node.
func (n *Node) RestorePosts(posts []Post) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range posts {
		n.addPost(p)
	}
}

// Posts returns all posts so far, in the order in which they came.
func (n *Node) Posts() []Post {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clip(n.posts)
}

// AwaitPosts waits for the posts about a round, from every working node whose models get through to
// this one, and that took part in the round which this one has just ended. Those cannot be far behind.
func (n *Node) AwaitPosts(ctx context.Context, round int64) error {
	ended := n.current.Load()
	return n.await(ctx, func() bool {
		linked := n.linked()
		heard := topology.Reachable(len(linked), n.rank, func(rank int) []int { return n.statuses[rank].Hears })
		for rank, s := range n.statuses {
			due := heard[rank] && linked[rank] && s.Phase == working && s.Since <= ended
			if due && !n.posted[[2]int64{int64(rank), round}] {
				return false
			}
		}
		return true
	})
}

// Living returns who waits for whose models now, and a number that changes when that may have.
// If it is still the given one, the graph is empty.
func (n *Node) Living(known int) (g topology.Graph, version int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.version == known {
		return g, known
	}
	hears := make([][]int, len(n.statuses))
	for rank, s := range n.statuses {
		hears[rank] = s.Hears
	}
	g, _ = topology.New(hears) // the ranks are those of Graph
	return g.Restrict(n.linked()), n.version
}

// Finish ends this node's rounds, and waits for the end of all that links lead to. It returns, by
// rank, which nodes have finished.
func (n *Node) Finish(ctx context.Context) (finished []bool, err error) {
	close(n.finished)
	n.refreshPeers()
	n.Broadcast(ctx, lastRound, 0, nil)
	n.mu.Lock()
	n.publish(func(s *status) { s.Phase = done })
	n.mu.Unlock()
	finished = make([]bool, len(n.statuses))
	return finished, n.await(ctx, func() bool {
		for rank, linked := range n.linked() {
			finished[rank] = n.statuses[rank].Phase == done
			if linked && n.statuses[rank].Phase == working {
				return false
			}
		}
		return true
	})
}

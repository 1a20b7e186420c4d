package mesh

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// Rounds cannot deadlock. A node sends before it waits; it waits only on links that have brought a
// model, which then bring one for every round; and a model of a later round ends the wait too. So
// the node that is furthest behind can always go on.

// lastRound marks the empty packet of a node that has finished.
const lastRound = math.MaxInt64

// header is what goes with a model.
type header struct {
	round, mark int64
	whole       bool
}

// packet is a node's model in a round, whole or in part. Listeners in one process share it.
type packet struct {
	header
	buffer []byte
	refs   atomic.Int32
}

func newPacket(h header, buffer []byte) *packet {
	p := &packet{header: h, buffer: buffer}
	p.refs.Store(1)
	return p
}

func pack(h header, parts ...[]byte) *packet {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	buffer := comm.Buffer(size)[:0]
	for _, part := range parts {
		buffer = append(buffer, part...)
	}
	return newPacket(h, buffer)
}

// Message is what a node has heard from another in a round.
type Message struct {
	Rank  int
	Mark  int64 // as given to Broadcast
	Whole bool  // Body is a whole model, and not the parts
	Body  []byte
}

func (p *packet) release() {
	if p != nil && p.refs.Add(-1) == 0 {
		comm.Recycle(p.buffer)
	}
}

// rounds is the state of the exchange of models.
type rounds struct {
	current            atomic.Int64
	begun              bool
	senders, listeners []*peer // in this round
	heard              []Message
	sent               int64
}

// Sent returns the bytes of the models sent so far.
func (n *Node) Sent() int64 { return n.sent }

// Begin starts a round. A node that has come back, or that has heard nobody while the others went
// on, gets a later round and a whole model to adopt instead, which is valid until Collect.
func (n *Node) Begin(ctx context.Context, round int64) (int64, []float32, error) {
	const pause = 2 * time.Millisecond
	for {
		canRejoin := n.refreshPeers()
		alone := !slices.ContainsFunc(n.senders, func(p *peer) bool { return p.awaited })
		var model []float32
		var hears []int
		for _, p := range n.senders {
			if !p.awaited && p.takeFirst() && alone && p.next.whole && p.next.round != lastRound {
				if !n.begun || p.next.round > round+int64(n.Graph.Size()) {
					round, model, n.begun = p.next.round, kernel.View[float32](p.next.buffer), true
				}
			}
			if p.awaited && (p.next == nil || p.next.round != lastRound) {
				hears = append(hears, p.rank)
			}
		}
		switch {
		case ctx.Err() != nil:
			return 0, nil, ctx.Err()
		case n.begun:
			n.setCurrent(round)
			n.publishRound(hears, round, model != nil)
			if model != nil {
				n.SendWholeNext()
			}
			return round, model, nil
		case !canRejoin:
			return 0, nil, cluster.Failf(cluster.Lost,
				"rank %d cannot rejoin, since the nodes that it hears have finished or are lost", n.rank)
		}
		for _, p := range n.senders {
			p.awaited = false // it has finished
		}
		time.Sleep(pause)
	}
}

// setCurrent has discardStale look at its packets again.
func (n *Node) setCurrent(round int64) {
	n.current.Store(round)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.eachPeer(nil, func(p *peer) {
		select {
		case p.roundChanged <- struct{}{}:
		default:
		}
	})
}

func (p *peer) takeFirst() bool {
	select {
	case p.next = <-p.first:
		p.awaited, p.streaming = true, true
	default:
	}
	return p.awaited
}

// discardStale drops a link's packets of past rounds while the rounds do not take them: before the
// first, and after the finish. A neighbour that is behind would otherwise block in sending.
func (n *Node) discardStale(p *peer) {
	var held *packet
	for handed := false; !handed; {
		offer, source := p.first, p.packets()
		if held == nil {
			offer = nil
		} else if held.round >= n.current.Load() {
			source = nil
		}
		select {
		case offer <- held:
			handed = true
		case newer := <-source:
			held.release()
			held = newer
		case <-p.roundChanged:
		case <-n.finished:
			handed = true
		case <-p.alive.Done():
			return
		}
	}
	select {
	case <-n.finished:
	case <-p.alive.Done():
	}
	for p.alive.Err() == nil {
		select {
		case stale := <-p.packets():
			stale.release()
		case <-p.alive.Done():
		}
	}
}

// refreshPeers finds the neighbours that are in the rounds, and reports whether one that this node
// hears is, or may yet be.
func (n *Node) refreshPeers() (canRejoin bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.ready {
		n.ready = true
		n.flood(nil, control{Ready: true})
	}
	n.senders, n.listeners = n.senders[:0], n.listeners[:0]
	for _, rank := range n.neighbours {
		p, heard := n.peers[rank], n.Graph.Linked(n.rank, rank)
		if p != nil && p.ready && heard {
			n.senders = append(n.senders, p)
		}
		if p != nil && p.ready && n.Graph.Linked(rank, n.rank) {
			n.listeners = append(n.listeners, p)
		}
	}
	if n.begun {
		return true
	}
	// Some node must still have a model to hand on, and a sender must be there, linked yet or not.
	linked := n.linked()
	hasModel := func(s status) bool { return linked[s.Rank] && s.Phase == working }
	maySend := func(rank int) bool { return linked[rank] && n.statuses[rank].Phase != done }
	return slices.ContainsFunc(n.statuses, hasModel) && slices.ContainsFunc(n.Graph.Senders(n.rank), maySend)
}

func (n *Node) publishRound(hears []int, round int64, adopted bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if adopted {
		n.publish(func(s *status) { s.Phase, s.Hears, s.Since = working, hears, round })
	} else if !slices.Equal(hears, n.statuses[n.rank].Hears) {
		n.publish(func(s *status) { s.Hears = hears })
	}
}

// SendWholeNext makes the next Broadcast one of the whole model.
func (n *Node) SendWholeNext() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.eachPeer(nil, func(p *peer) { p.needsWhole.Store(true) })
}

// Broadcast sends the listeners a mark and some parts of a model, joined. If one of them lacks what the parts
// build on, all get the whole model instead. It returns the bytes that a radio would have sent.
func (n *Node) Broadcast(ctx context.Context, round, mark int64, whole []float32, parts ...[]byte) int {
	if len(n.listeners) == 0 {
		return 0
	}
	h := header{round: round, mark: mark}
	for _, p := range n.listeners {
		h.whole = p.needsWhole.Swap(false) || h.whole
	}
	if h.whole {
		parts = [][]byte{kernel.View[byte](whole)}
	}
	out := pack(h, parts...)
	defer out.release()
	for _, p := range n.listeners {
		out.refs.Add(1)
		n.sent += int64(len(out.buffer))
		_ = p.sendPacket(ctx, out) // the link's reader reports its end
	}
	return len(out.buffer)
}

// Collect waits for the round's messages of the nodes that this one hears, and leaves out those that
// are lost or ahead. They are in the order of ranks, and valid until the next call.
func (n *Node) Collect(ctx context.Context, round int64) ([]Message, error) {
	n.heard = n.heard[:0]
	for p := n.furthestBehind(round); p != nil; p = n.furthestBehind(round) {
		if err := p.receivePacket(ctx); err != nil {
			return nil, err
		}
	}
	for _, p := range n.senders {
		if !p.awaited || p.next.round != round {
			continue
		}
		if n.Differences && !p.next.whole && !p.fromStart && p.collected != round {
			p.askForWhole()
			continue
		}
		p.collected, p.fromStart = round+1, false
		n.heard = append(n.heard, Message{p.rank, p.next.mark, p.next.whole, p.next.buffer})
	}
	return n.heard, nil
}

// furthestBehind returns the sender whose last packet is the oldest before a round, or nil. Waiting for
// another could leave this one's link full, and so hold up the very node that is waited for.
func (n *Node) furthestBehind(round int64) (last *peer) {
	for _, p := range n.senders {
		if p.awaited && p.next == nil {
			return p
		}
		if p.awaited && p.next.round < round {
			last, round = p, p.next.round
		}
	}
	return last
}

// receivePacket replaces the peer's packet by its next.
func (p *peer) receivePacket(ctx context.Context) error {
	p.next.release()
	var source <-chan *packet = p.first
	if p.streaming {
		source = p.packets()
	}
	select {
	case p.next = <-source:
		p.streaming, p.asked = true, p.asked && !p.next.whole
	case <-p.alive.Done():
		p.next, p.awaited = nil, false
	case <-ctx.Done():
		p.next = nil
		return ctx.Err()
	}
	return nil
}

func (p *peer) askForWhole() {
	if !p.asked {
		p.asked = true
		p.enqueue(comm.Encode(control{Whole: true}))
	}
}

package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/link"
)

// Place is a node's rank, and its way to the others.
type Place struct {
	Rank, Size int
	Patience   time.Duration // bounds the wait for the other nodes at the start
	Version    string        // must be the same on all nodes; the caller puts it among the terms

	connect func(*Node) error
}

// At returns the place of a rank among nodes that listen at the given addresses. It uses the
// listener if that is at its port, and else listens itself.
func At(rank int, addresses []string, listener *link.Listener, c link.Config) Place {
	return Place{Rank: rank, Size: len(addresses), Patience: c.Timeout, connect: func(n *Node) error {
		host, port, err := net.SplitHostPort(addresses[rank])
		if err != nil {
			return err
		}
		if host != "localhost" && net.ParseIP(host) == nil {
			host = "" // a machine often takes its own name for loopback, where others cannot reach it
		}
		if listener == nil || strconv.Itoa(listener.Port()) != port {
			if listener, err = link.Listen(net.JoinHostPort(host, port), c); err != nil {
				return fmt.Errorf("rank %d cannot listen at its address, %s (%w); check --rank and --peers",
					rank, addresses[rank], err)
			}
		}
		context.AfterFunc(n.open, listener.Close)
		go func() {
			for l, err := listener.Accept(n.open); err == nil; l, err = listener.Accept(n.open) {
				go n.serve(overLink(l, len(addresses)), anyRank)
			}
		}()
		for _, other := range n.neighbours {
			if other < rank {
				go n.keepDialling(other, addresses[other], c)
			}
		}
		return nil
	}}
}

// keepDialling links to a lower rank whenever there is no link, as nodes start and return in any order.
func (n *Node) keepDialling(rank int, address string, c link.Config) {
	const maxPause = 250 * time.Millisecond
	for pause := 5 * time.Millisecond; n.open.Err() == nil; pause = min(2*pause, maxPause) {
		l, err := link.Dial(n.open, address, c)
		switch {
		case err == nil:
			n.serve(overLink(l, n.Graph.Size()), rank)
		case errors.Is(err, link.ErrWrongSecret):
			n.refuse(rank, cluster.Failf(cluster.Fault, "what answers at %s, the address of rank %d, "+
				"does not have this job's secret; give every node the same COVEY_SECRET_FILE", address, rank))
		default:
			n.mu.Lock()
			n.linkErrors[rank] = err
			n.mu.Unlock()
		}
		time.Sleep(pause)
	}
}

// A packet on a link is its body, and then its round and its mark in 8 bytes each, and 1 if it is whole.
const headerBytes = 17

const (
	controlChannel comm.Channel = iota
	packetChannel
)

// maxInFlight is how many packets a link holds. In a mesh of n nodes none is n rounds ahead of another.
func maxInFlight(nodes int) int { return nodes + 2 }

type linkConn struct {
	*link.Link
	arrived chan *packet
}

func overLink(l *link.Link, nodes int) conn {
	c := linkConn{l, make(chan *packet, maxInFlight(nodes))}
	go func() {
		for {
			message, err := l.Receive(context.Background(), packetChannel)
			if err != nil {
				return
			}
			end := len(message) - headerBytes
			if end < 0 {
				c.end(cluster.Failf(cluster.Fault, "a model arrived without its round"))
				return
			}
			round, mark := binary.LittleEndian.Uint64(message[end:]), binary.LittleEndian.Uint64(message[end+8:])
			select {
			case c.arrived <- newPacket(header{int64(round), int64(mark), message[end+16] == 1}, message[:end]):
			case <-l.Done():
			}
		}
	}()
	return c
}

func (c linkConn) send(ctx context.Context, message []byte) error {
	return c.Send(ctx, controlChannel, message)
}

func (c linkConn) receive(ctx context.Context) ([]byte, error) { return c.Receive(ctx, controlChannel) }
func (c linkConn) packets() <-chan *packet                     { return c.arrived }

func (c linkConn) sendPacket(ctx context.Context, p *packet) error {
	defer p.release()
	h := make([]byte, headerBytes)
	binary.LittleEndian.PutUint64(h, uint64(p.round))
	binary.LittleEndian.PutUint64(h[8:], uint64(p.mark))
	if p.whole {
		h[16] = 1
	}
	return c.Send(ctx, packetChannel, p.buffer, h)
}

func (c linkConn) end(failure *cluster.Failure) {
	if failure != nil {
		cluster.Abort(failure, c.Link)
	} else {
		c.Close()
	}
}

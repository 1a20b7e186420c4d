package mesh

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/link"
	"github.com/covey-ml/covey/internal/dist/topology"
	"github.com/covey-ml/covey/internal/testenv"
)

// script is a neighbour that sends some messages, calls last, and disconnects.
type script struct {
	messages [][]byte
	last     func()
}

func (*script) send(context.Context, []byte) error        { return nil }
func (*script) sendPacket(context.Context, *packet) error { return nil }
func (*script) packets() <-chan *packet                   { return nil }
func (*script) end(*cluster.Failure)                      {}

func (s *script) receive(context.Context) (message []byte, err error) {
	if len(s.messages) == 0 {
		s.last()
		return nil, io.EOF
	}
	message, s.messages = s.messages[0], s.messages[1:]
	return message, nil
}

// acceptsAll sends rank 0 of three a neighbour's messages, and reports whether it accepted them all.
func acceptsAll(ctx context.Context, messages ...[]byte) (all bool) {
	quiet := func(string) {}
	_, _, _ = Join(ctx, Place{Size: 3, connect: func(n *Node) error {
		n.serve(&script{messages, func() {
			all = true
			n.refreshPeers()
			n.Living(-1)
		}}, anyRank)
		n.fail(nil)
		return io.EOF
	}}, Config{Graph: topology.Full(3), Note: quiet, Warn: quiet})
	return all
}

var (
	helloFrom1 = comm.Encode(hello{Rank: 1})
	state      = comm.Encode(control{State: []byte("charter")})
)

func TestControlMessagesWithUnknownRanksEndTheLink(t *testing.T) {
	for _, item := range []control{
		{Routed: &routed{To: 3}}, {Routed: &routed{From: -1}}, {Posts: []Post{{Rank: 3}}},
		{Statuses: []status{{Rank: 3, Seq: 1}}}, {Statuses: []status{{Rank: 1, Seq: 1, Links: []int{3}}}},
		{Statuses: []status{{Rank: 1, Seq: 1, Hears: []int{-1}}}},
	} {
		if acceptsAll(t.Context(), helloFrom1, state, comm.Encode(item)) {
			t.Errorf("%+v is taken", item)
		}
	}
}

func FuzzControlMessages(f *testing.F) {
	for _, item := range []control{
		{Ready: true, Statuses: []status{{1, 1, working, 0, []int{0, 2}, []int{0}}, {Rank: 0, Seq: 9}}},
		{Routed: &routed{From: 1, To: 2, Body: []byte("on")}, Posts: []Post{{2, 1, []byte("post")}}},
		{Routed: &routed{From: 2, Channel: 7}},
	} {
		if !acceptsAll(f.Context(), helloFrom1, state, comm.Encode(item)) {
			f.Fatalf("%+v is refused", item)
		}
		f.Add(helloFrom1, true, comm.Encode(item))
		f.Add(helloFrom1, false, comm.Encode(item))
	}
	f.Fuzz(func(t *testing.T, first []byte, bootstrapped bool, item []byte) {
		messages := [][]byte{first, item}
		if bootstrapped {
			messages = [][]byte{first, state, item}
		}
		testenv.LimitAllocation(t, func() { acceptsAll(t.Context(), messages...) })
	})
}

// FuzzPackets sends any bytes as a packet. They arrive as one, or the link ends, so that no round waits for ever.
func FuzzPackets(f *testing.F) {
	f.Add([]byte{})
	f.Add(make([]byte, headerBytes-1))
	f.Add(bytes.Repeat([]byte{0xff}, headerBytes+3))
	c := link.Config{Secret: link.NewSecret(), Timeout: time.Minute}
	listener, err := link.Listen("127.0.0.1:0", c)
	testenv.Must(f, err)
	defer listener.Close()
	f.Fuzz(func(t *testing.T, message []byte) {
		sender, err := link.Dial(t.Context(), fmt.Sprintf("127.0.0.1:%d", listener.Port()), c)
		testenv.Must(t, err)
		defer sender.Close()
		receiver, err := listener.Accept(t.Context())
		testenv.Must(t, err)
		defer receiver.Close()
		testenv.Must(t, sender.Send(t.Context(), packetChannel, message))
		select {
		case p := <-overLink(receiver, 2).packets():
			if !bytes.Equal(p.buffer, message[:len(message)-headerBytes]) {
				t.Errorf("the body is %q", p.buffer)
			}
		case <-receiver.Done():
			if len(message) >= headerBytes {
				t.Errorf("the link has ended: %v", receiver.Err())
			}
		}
	})
}

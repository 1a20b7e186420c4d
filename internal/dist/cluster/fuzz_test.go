package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/link"
	"github.com/covey-ml/covey/internal/testenv"
)

// FuzzMessages takes bytes for each message by which ranks meet or give up. It dials nothing.
func FuzzMessages(f *testing.F) {
	for _, rank := range []int{-1, 1, 2, 1 << 40} {
		f.Add(comm.Encode(joinRequest{protocol, 0, "v1", []string{"--l1=1"}, Member{Rank: rank}}))
		f.Add(comm.Encode(joinReply{Members: []Member{{Host: "a"}, {Rank: rank}}}))
		f.Add(comm.Encode(Failure{Kind: Kind(rank), Message: "no room", Joined: -rank}))
	}
	p := Placement{Rank: 1, Size: 2, Version: "v1", Options: []string{"--l1=1"}}
	c := &Coordinator{place: p, Members: make([]Member, p.Size), Links: make([]*link.Link, p.Size)}
	f.Fuzz(func(t *testing.T, message []byte) {
		testenv.LimitAllocation(t, func() {
			var request joinRequest
			taken := comm.Decode(message, &request) == nil && c.validate(request) == nil
			if rank := request.Member.Rank; taken && (rank < 0 || rank >= p.Size) {
				t.Errorf("rank %d may join", rank)
			}
			var reply joinReply
			if comm.Decode(message, &reply) == nil && reply.fits(p) && reply.Members[p.Rank].Rank != p.Rank {
				t.Errorf("the members %v are taken", reply.Members)
			}
			if cause := Blame("rank 1", link.AbortError{Cause: message}); cause.Kind < Fault || cause.Kind > Absent ||
				cause.Message == "" || cause.Joined < 0 {
				t.Errorf("the cause is %#v", cause)
			}
		})
	})
}

func TestAListWithoutThisRankIsRefused(t *testing.T) {
	p := Placement{Rank: 1, Host: "127.0.0.1", Timeout: time.Minute, Secret: link.NewSecret()}
	c, err := Coordinate("127.0.0.1:0", p)
	testenv.Must(t, err)
	defer c.Close()
	go func() {
		asking := <-handshakes[joinRequest](t.Context(), c.listener, p.Timeout)
		_ = asking.link.SendValue(t.Context(), joinChannel, joinReply{Members: []Member{asking.message.Member}})
	}()
	p.Rendezvous = c.Address
	if _, err := Register(t.Context(), p); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

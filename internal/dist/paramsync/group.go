package paramsync

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// The channels that this package uses in a group.
const (
	sumChannel comm.Channel = 0x100 + iota
	requestChannel
	replyChannel
	haltChannel
	causeChannel
	allToAllChannel
	turnChannel
	lookupChannel
	piecesChannel
	firstChainChannel // and one more for each part of a batch
)

// A receiver handles a rank's message, which is valid only during the call.
type receiver func(from int, message []byte) error

// allGather sends all ranks one message, and takes theirs in the order of ranks.
func allGather(ctx context.Context, ranks comm.Group, mine []byte, take receiver) error {
	return exchange(ctx, ranks, sumChannel, func(int) []byte { return mine }, take)
}

// exchange sends each rank its own message, and takes theirs in the order of ranks.
func exchange(ctx context.Context, ranks comm.Group, channel comm.Channel, give func(int) []byte, take receiver) error {
	for step := 1; step < ranks.Size(); step++ {
		to := (ranks.Rank() + step) % ranks.Size()
		if err := ranks.Send(ctx, to, channel, give(to)); err != nil {
			return err
		}
	}
	for from := range ranks.Size() {
		if from == ranks.Rank() {
			if err := take(from, give(from)); err != nil {
				return err
			}
			continue
		}
		message, err := ranks.Receive(ctx, from, channel)
		if err != nil {
			return err
		}
		if err := take(from, message); err != nil {
			return err
		}
		comm.Recycle(message)
	}
	return nil
}

// AllToAll moves data between all ranks in rounds. In each, give appends to the send buffer for each
// rank and reports whether it has more, and take gets what was received in the order of ranks.
func AllToAll(ctx context.Context, ranks comm.Group,
	give func(buffers [][]uint32) (more bool, err error), take func(received []uint32) error) error {
	buffers := make([][]uint32, ranks.Size())
	for busy := []int64{1}; busy[0] > 0; {
		for i := range buffers {
			buffers[i] = buffers[i][:0]
		}
		more, err := give(buffers)
		if err != nil {
			return err
		}
		err = exchange(ctx, ranks, allToAllChannel, func(to int) []byte { return kernel.View[byte](buffers[to]) },
			func(_ int, message []byte) error { return take(kernel.View[uint32](message)) })
		if err != nil {
			return err
		}
		busy[0] = 0
		if more {
			busy[0] = 1
		}
		if err := ranks.AllReduce(ctx, busy); err != nil {
			return err
		}
	}
	return nil
}

// Together does work on every rank. If it ends in the error halt on any, it is cancelled on the
// others and all return halt; the ranks are then out of step, and good only for OneError.
func Together(ctx context.Context, ranks comm.Group, halt error, work func(context.Context) error) error {
	if ranks.Size() == 1 {
		return work(ctx)
	}
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var listeners sync.WaitGroup
	for from := range ranks.Size() {
		listeners.Go(func() {
			if halted, err := ranks.Receive(working, from, haltChannel); err != nil {
				stop(err)
			} else if len(halted) > 0 {
				stop(halt)
			}
		})
	}
	var halted []byte
	err := work(working)
	if errors.Is(err, halt) {
		halted, err = []byte{1}, nil
	}
	for to := 0; to < ranks.Size() && err == nil; to++ {
		err = ranks.Send(ctx, to, haltChannel, halted)
	}
	if err != nil {
		stop(err)
	}
	listeners.Wait()
	return context.Cause(working)
}

// OneError returns rank 0's error on every rank. The others wait for it, so that their ending
// does not cut short what rank 0 has to do first.
func OneError(ctx context.Context, ranks comm.Group, mine error) error {
	if ranks.Rank() == 0 {
		for to := 1; to < ranks.Size(); to++ {
			_ = ranks.Send(ctx, to, causeChannel, []byte(mine.Error())) // a rank that is gone needs no cause
		}
		return mine
	}
	cause, err := ranks.Receive(ctx, 0, causeChannel)
	if err != nil || string(cause) == mine.Error() {
		return mine
	}
	return errors.New(string(cause))
}

// Subgroup returns this rank's view of some of a group's ranks, which are in order and include it.
// A rank may be in several subgroups, each with a tag of its own from 1 to 62.
func Subgroup(ranks comm.Group, members []int, tag int) comm.Group {
	if len(members) == ranks.Size() {
		return ranks
	}
	pipes := make([]comm.Pipe, len(members))
	for i, member := range members {
		pipes[i] = tagged{ranks, member, comm.Channel(tag)}
	}
	// The rank that finds others out of step returns an error, which ends the whole group.
	sub := comm.Over(slices.Index(members, ranks.Rank()), pipes, func(error) {})
	if g, ok := ranks.(ScheduledGroup); ok {
		return g.Wrap(sub)
	}
	return sub
}

// tagged is a pipe of a subgroup. The tag takes the place of a channel's upper bits.
type tagged struct {
	ranks comm.Group
	peer  int
	tag   comm.Channel
}

func (t tagged) channel(c comm.Channel) comm.Channel { return t.tag<<10 | c&(1<<10-1) }

func (t tagged) Send(ctx context.Context, c comm.Channel, parts ...[]byte) error {
	if len(parts) == 1 {
		return t.ranks.Send(ctx, t.peer, t.channel(c), parts[0])
	}
	return t.ranks.Send(ctx, t.peer, t.channel(c), bytes.Join(parts, nil))
}

func (t tagged) Receive(ctx context.Context, c comm.Channel) ([]byte, error) {
	return t.ranks.Receive(ctx, t.peer, t.channel(c))
}

// Chain passes numbers between the ranks that hold one replica's layers. Each part of a batch has
// its own order of messages, and belongs to one goroutine at a time.
type Chain struct{ comm.Group }

// SendFloats sends numbers to a rank.
func (c Chain) SendFloats(ctx context.Context, to, part int, numbers []float32) error {
	return c.Send(ctx, to, firstChainChannel+comm.Channel(part), kernel.View[byte](numbers))
}

// ReceiveAny returns the numbers that a rank sent, however many.
func (c Chain) ReceiveAny(ctx context.Context, from, part int) ([]float32, error) {
	message, err := c.Receive(ctx, from, firstChainChannel+comm.Channel(part))
	return kernel.View[float32](message), err
}

// ReceiveFloats fills numbers with those that a rank sent.
func (c Chain) ReceiveFloats(ctx context.Context, from, part int, numbers []float32) error {
	message, err := c.Receive(ctx, from, firstChainChannel+comm.Channel(part))
	if err == nil && len(message) != 4*len(numbers) {
		return errors.New("the ranks that share a net's layers are out of step")
	}
	copy(kernel.View[byte](numbers), message)
	comm.Recycle(message)
	return err
}

package comm

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"math/bits"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// From this many bytes a sum saves bandwidth rather than messages.
const largeSum = 64 << 10

// Numbers are sent as they lie in memory: every platform that Covey builds for is little-endian.
type number interface{ int64 | float32 }

// call is one collective call. Each of its messages ends in its stamp, by which the receiver checks
// that the sender makes the same call.
type call struct {
	*member
	stamp uint64 // count<<2 | operation
}

const (
	gathering = iota
	summingIntegers
	summingFloats
)

func (m *member) begin(operation uint64, count int) call {
	m.collectives.Add(1)
	return call{m, uint64(count)<<2 | operation}
}

func describe(stamp uint64) string {
	switch stamp & 3 {
	case summingIntegers:
		return fmt.Sprintf("sums %d integers", stamp>>2)
	case summingFloats:
		return fmt.Sprintf("sums %d floats", stamp>>2)
	}
	return "gathers"
}

func (c call) put(ctx context.Context, to int, payload []byte) error {
	return c.send(ctx, to, Collectives, payload, binary.LittleEndian.AppendUint64(nil, c.stamp))
}

// putAll sends each other rank its part, starting where no other sender does.
func (c call) putAll(ctx context.Context, part func(to int) []byte) error {
	c.rounds.Add(1)
	for step := 1; step < c.Size(); step++ {
		to := (c.rank + step) % c.Size()
		if err := c.put(ctx, to, part(to)); err != nil {
			return err
		}
	}
	return nil
}

func (c call) get(ctx context.Context, from int) ([]byte, error) {
	message, err := c.receive(ctx, from, Collectives)
	if err != nil {
		return nil, err
	}
	end := len(message) - 8
	if end < 0 {
		return nil, c.abort(Damaged(from))
	}
	if stamp := binary.LittleEndian.Uint64(message[end:]); stamp != c.stamp {
		return nil, c.abort(fmt.Errorf("the ranks are out of step: rank %d %s while rank %d %s",
			from, describe(stamp), c.rank, describe(c.stamp)))
	}
	return message[:end], nil
}

// abort ends the group with err, and returns it.
func (c call) abort(err error) error {
	c.fail(err)
	return err
}

func (m *member) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	all := make([][]byte, m.Size())
	all[m.rank] = mine
	if m.Size() == 1 {
		return all, nil
	}
	c := m.begin(gathering, 0)
	err := c.putAll(ctx, func(int) []byte { return mine })
	for from := 0; from < len(all) && err == nil; from++ {
		if from != m.rank {
			all[from], err = c.get(ctx, from)
		}
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (m *member) AllReduce(ctx context.Context, x []int64) error {
	return sum(ctx, m, summingIntegers, x)
}

// AllReduceFloats replaces x by its sum over all ranks. Every rank gets the same bits, and so does every
// run on as many ranks.
func AllReduceFloats(ctx context.Context, g Group, x []float32) error {
	return sum(ctx, g.self(), summingFloats, x)
}

func sum[T number](ctx context.Context, m *member, operation uint64, x []T) error {
	if m.Size() == 1 {
		return nil
	}
	c := m.begin(operation, len(x))
	if m.Size() == 2 || len(kernel.View[byte](x)) < largeSum { // for two ranks one swap is also the fewest bytes
		return sumByDoubling(ctx, c, x)
	}
	return sumByParts(ctx, c, x)
}

// merge receives a rank's numbers and adds them to x, or copies them over it.
func merge[T number](ctx context.Context, c call, from int, x []T, add bool) error {
	message, err := c.get(ctx, from)
	if err != nil {
		return err
	}
	defer Recycle(message)
	if len(message) != len(kernel.View[byte](x)) {
		return c.abort(Damaged(from))
	}
	theirs := kernel.View[T](message)
	if !add {
		copy(x, theirs)
		return nil
	}
	// Both ranks of a swap put the operands in one order, which decides between two NaNs.
	a, b := x, theirs[:len(x)]
	if from < c.rank {
		a, b = b, a
	}
	for i := range x {
		x[i] = a[i] + b[i]
	}
	return nil
}

// sumByDoubling takes log₂ size rounds, in which ranks whose numbers differ in one bit swap their
// sums so far. A rank beyond the last power of two sends its numbers to a partner and gets the sum back.
func sumByDoubling[T number](ctx context.Context, c call, x []T) error {
	swap := func(partner int, add bool) error {
		c.rounds.Add(1)
		if err := c.put(ctx, partner, kernel.View[byte](x)); err != nil {
			return err
		}
		return merge(ctx, c, partner, x, add)
	}
	core := 1 << (bits.Len(uint(c.Size())) - 1)
	if c.rank >= core {
		return swap(c.rank-core, false)
	}
	extra := c.rank + core
	if extra < c.Size() {
		c.rounds.Add(1)
		if err := merge(ctx, c, extra, x, true); err != nil {
			return err
		}
	}
	for bit := 1; bit < core; bit *= 2 {
		if err := swap(c.rank^bit, true); err != nil {
			return err
		}
	}
	if extra < c.Size() {
		return c.put(ctx, extra, kernel.View[byte](x))
	}
	return nil
}

// sumByParts is a reduce-scatter and an all-gather: each rank sums one part of x and hands it to
// the others. A rank sends under twice the size of x, however many there are.
func sumByParts[T number](ctx context.Context, c call, x []T) error {
	size := c.Size()
	part := func(rank int) []T { return x[rank*len(x)/size : (rank+1)*len(x)/size] }
	// Each phase sends every peer a part, and then receives a part from each.
	phase := func(sent, received func(peer int) []T, add bool) error {
		err := c.putAll(ctx, func(to int) []byte { return kernel.View[byte](sent(to)) })
		for step := size - 1; step > 0 && err == nil; step-- {
			from := (c.rank + step) % size
			err = merge(ctx, c, from, received(from), add)
		}
		return err
	}
	own := func(int) []T { return part(c.rank) }
	if err := phase(part, own, true); err != nil {
		return err
	}
	return phase(own, part, false)
}

// Encode returns a value as a message. It panics if the value's type does not suit encoding/gob.
func Encode(value any) []byte {
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(value); err != nil {
		panic(err)
	}
	return b.Bytes()
}

// Decode reads what Encode returned, into a pointer to a zero value. That must hold no map, since gob allocates
// whatever size a message states for one.
func Decode(message []byte, into any) error {
	return gob.NewDecoder(bytes.NewReader(message)).Decode(into)
}

// AllGatherValue returns every rank's value in the order of ranks. T must suit encoding/gob.
func AllGatherValue[T any](ctx context.Context, g Group, mine T) ([]T, error) {
	all := make([]T, g.Size())
	all[g.Rank()] = mine
	if g.Size() == 1 {
		return all, nil
	}
	received, err := g.AllGather(ctx, Encode(mine))
	if err != nil {
		return nil, err
	}
	for rank, data := range received {
		if rank == g.Rank() {
			continue
		}
		if err := Decode(data, &all[rank]); err != nil {
			return nil, fmt.Errorf("message from rank %d: %w", rank, err)
		}
	}
	return all, nil
}

// AllReduceMax replaces each element of x by its largest value on any rank.
func AllReduceMax[T float32 | float64 | int](ctx context.Context, g Group, x []T) error {
	all, err := AllGatherValue(ctx, g, x)
	for rank, theirs := range all {
		if len(theirs) != len(x) {
			return fmt.Errorf("ranks %d and %d are out of step", rank, g.Rank())
		}
		for i, v := range theirs {
			x[i] = max(x[i], v)
		}
	}
	return err
}

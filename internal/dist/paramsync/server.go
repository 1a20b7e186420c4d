package paramsync

import (
	"cmp"
	"context"
	"math"
	"sync"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// A replica's requests begin with their kind. Counts of steps may wrap around.
//
//	pushing  | its steps | the others' steps that it knew of | rate | a gradient
//	fetching | rows                 answered by: the others' steps | parameters
//	leaving
const (
	pushing     = iota
	pushingLate // in the tail of a run
	fetching
	leaving
)

// shardOf is a shard's numbers: one for each of its parameters.
type shardOf struct{ table, dense []float32 }

// server keeps one shard of Downpour's parameters, and applies gradients to it by Adagrad.
type server struct {
	ranks        comm.Group
	whole, shape Shape
	epsilon      float32

	mu                  sync.Mutex
	parameters, squares shardOf
	steps               uint32    // of all replicas, in this run
	pushed              []uint32  // steps by replica; each is used only by whoever serves that replica
	mean                []float32 // of the dense parameters after late pushes
	averaged            int
	staleness           Staleness
}

// newServer copies its shard from the numbers given, but works in place on a table that is sharded already.
func newServer(ranks comm.Group, whole Shape, parameters, squares []float32, c Config) *server {
	me, shards := ranks.Rank(), ranks.Size()
	shape := whole.shard(me, shards)
	take := func(numbers []float32) shardOf {
		table := numbers[:shape.Rows*shape.Width]
		if !c.Sharded {
			table = kernel.Floats(len(table))
			whole.pairRows(table, numbers, me, shards, func(part, whole []float32) { copy(part, whole) })
		}
		return shardOf{table, append(kernel.Floats(shape.Dense)[:0], densePart(whole.dense(numbers), me, shards)...)}
	}
	return &server{
		ranks: ranks, whole: whole, shape: shape, parameters: take(parameters), squares: take(squares),
		epsilon: cmp.Or(c.Epsilon, 1e-8),
		pushed:  make([]uint32, shards), mean: make([]float32, shape.Dense),
	}
}

// serve answers one replica until it leaves. Its requests keep their order, so a fetch has all that
// it pushed before.
func (s *server) serve(ctx context.Context, replica int) error {
	for {
		if left, err := s.handle(ctx, replica); left || err != nil {
			return err
		}
	}
}

// handle waits for a replica's next request and answers it.
func (s *server) handle(ctx context.Context, replica int) (left bool, err error) {
	message, err := s.ranks.Receive(ctx, replica, requestChannel)
	if err != nil {
		return false, err
	}
	defer comm.Recycle(message)
	switch request := words(kernel.View[uint32](message)); {
	case len(request) >= 4 && (request[0] == pushing || request[0] == pushingLate):
		if s.apply(replica, request) {
			return false, nil
		}
	case len(request) >= 1 && request[0] == fetching && s.whole.allInShard(request[1:], s.ranks.Rank(), s.ranks.Size()):
		reply := s.read(replica, request[1:])
		defer comm.Recycle(reply)
		return false, s.ranks.Send(ctx, replica, replyChannel, reply)
	case len(request) == 1 && request[0] == leaving:
		return true, nil
	}
	return false, comm.Damaged(replica)
}

// apply takes a replica's push, and reports whether its gradient fits the shard.
func (s *server) apply(replica int, push words) bool {
	kind, steps, othersKnown, gradient := push[0], push[1], push[2], push[4:]
	step := kernel.Step{Rate: math.Float32frombits(push[3]), KeepSquares: 1, TakeSquares: 1, Epsilon: s.epsilon}
	shards := s.ranks.Size()
	s.mu.Lock()
	defer s.mu.Unlock()
	dense, fits := s.whole.unpack(gradient, s.ranks.Rank(), shards, func(row uint32, g []float32) {
		row /= uint32(shards)
		step.Adagrad(s.shape.row(s.parameters.table, row), g, s.shape.row(s.squares.table, row))
	})
	if !fits {
		return false
	}
	step.Adagrad(s.parameters.dense, dense, s.squares.dense)
	missed := int64(s.steps - s.pushed[replica] - othersKnown)
	s.staleness.Merge(Staleness{1, missed, missed, int64(steps)})
	s.steps += steps
	s.pushed[replica] += steps
	if kind == pushingLate {
		s.averaged++
		share := 1 / float32(s.averaged)
		for i, x := range s.parameters.dense {
			s.mean[i] += share * (x - s.mean[i])
		}
	}
	return true
}

func (s *server) read(replica int, rows []uint32) []byte {
	buffer := comm.Buffer(4 * (1 + s.shape.Dense + len(rows)*(1+s.shape.Width)))
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := append(words(kernel.View[uint32](buffer))[:0], s.steps-s.pushed[replica]).plus(s.parameters.dense)
	for _, row := range rows {
		reply = append(reply, row).plus(s.shape.row(s.parameters.table, row/uint32(s.ranks.Size())))
	}
	return buffer
}

package paramsync

import (
	"context"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// workingCopy is parameters with only some rows of their table.
type workingCopy struct {
	buffer []float32 // it ends with the dense parameters, which stay in place unless it must grow
	dense  int
}

// withRows returns the parameters that start with the given rows' numbers.
func (w *workingCopy) withRows(values []float32) []float32 {
	size := len(values) + w.dense
	if size > len(w.buffer) {
		larger := kernel.Floats(size + len(values)/4&^15)
		if w.buffer != nil {
			copy(larger[len(larger)-w.dense:], w.buffer[len(w.buffer)-w.dense:])
		}
		w.buffer = larger
	}
	parameters := w.buffer[len(w.buffer)-size:]
	copy(parameters, values)
	return parameters
}

// Lookup reads rows of a sharded table while no Synchronizer runs.
type Lookup struct {
	// Rows is where a rank marks those that it wants from the next Fetch.
	Rows *RowSet

	ranks             comm.Group
	shape             Shape
	own               []float32
	working           workingCopy
	requests, replies []words // by rank
}

// NewLookup takes this rank's shard of the table, followed by all dense parameters.
func NewLookup(ranks comm.Group, shape Shape, own []float32) *Lookup {
	l := &Lookup{
		Rows: shape.NewRowSet(), ranks: ranks, shape: shape, own: own, working: workingCopy{dense: shape.Dense},
		requests: make([]words, ranks.Size()), replies: make([]words, ranks.Size()),
	}
	copy(l.working.withRows(nil), shape.dense(own))
	return l
}

// Fetch returns the marked rows in their order, followed by the dense parameters. All ranks call it together, until
// none says that it is busy.
func (l *Lookup) Fetch(ctx context.Context, busy bool) (parameters []float32, anyBusy bool, err error) {
	me, shards := l.ranks.Rank(), l.ranks.Size()
	var flag uint32
	if busy {
		flag = 1
	}
	for to := range l.requests {
		l.requests[to] = append(l.requests[to][:0], flag)
	}
	l.Rows.ask(l.requests)
	err = exchange(ctx, l.ranks, lookupChannel, func(to int) []byte { return l.requests[to].bytes() },
		func(from int, message []byte) error {
			request := kernel.View[uint32](message)
			if len(request) == 0 || !l.shape.allInShard(request[1:], me, shards) {
				return comm.Damaged(from)
			}
			anyBusy, l.replies[from] = anyBusy || request[0] > 0, l.replies[from][:0]
			for _, row := range request[1:] {
				l.replies[from] = l.replies[from].plus(l.shape.row(l.own, row/uint32(shards)))
			}
			return nil
		})
	if err != nil || !anyBusy {
		return nil, false, err
	}
	l.Rows.makeRoom()
	err = exchange(ctx, l.ranks, lookupChannel, func(to int) []byte { return l.replies[to].bytes() },
		func(from int, message []byte) error {
			asked, values := l.requests[from][1:], kernel.View[float32](message)
			if len(values) != len(asked)*l.shape.Width {
				return comm.Damaged(from)
			}
			for i, row := range asked {
				copy(l.Rows.at(row), values[i*l.shape.Width:])
			}
			return nil
		})
	parameters = l.working.withRows(l.Rows.Values)
	l.Rows.Clear()
	return parameters, true, err
}

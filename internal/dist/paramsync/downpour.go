package paramsync

import (
	"context"
	"math"
	"runtime"
	"sync"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// downpour is asynchronous SGD through parameter servers (Dean et al., Large Scale Distributed
// Deep Networks). Every rank is a replica and the server of one shard.
//
// A replica waits only if a fetch is still unanswered when the next is due. So what it computes
// with has left the servers less than 2·FetchEvery of its own steps ago, and one fetch is in flight.
type downpour struct {
	Config
	ranks        comm.Group
	shape        Shape
	own, squares []float32 // as New got them
	parameters   []float32 // the replica's: own, or if that is Sharded those of working
	working      workingCopy
	server       *server
	schedule     Schedule // nil unless the group has one
	messages     []words  // by shard

	// What has accrued since the last push.
	rows  *RowSet
	dense []float32
	steps int
	rate  float32
	basis []uint32 // seen, at the first of those steps

	// The fetch in flight, with the replica's parameters as it left.
	replies     chan []byte
	answered    int // shards
	wanted      *RowSet
	denseBefore []float32

	// By shard, how many steps of other replicas the latest reply has, and the parameters in use.
	latest, seen []uint32
}

// Staleness counts, over the pushes that a server took, the steps of other replicas that it had
// applied and that the push's first gradient had not seen.
type Staleness struct {
	Pushes, Sum, Max int64
	Steps            int64 // in those pushes
}

// Merge adds another server's pushes.
func (s *Staleness) Merge(other Staleness) {
	*s = Staleness{s.Pushes + other.Pushes, s.Sum + other.Sum, max(s.Max, other.Max), s.Steps + other.Steps}
}

func newDownpour(ranks comm.Group, shape Shape, parameters, squares []float32, c Config) *downpour {
	shards := ranks.Size()
	return &downpour{
		Config: c, ranks: ranks, shape: shape, own: parameters, squares: squares,
		parameters: parameters, working: workingCopy{dense: shape.Dense},
		server: newServer(ranks, shape, parameters, squares, c), schedule: scheduleOf(ranks),
		messages: make([]words, shards),
		rows:     shape.NewRowSet(), dense: make([]float32, shape.Dense), basis: make([]uint32, shards),
		wanted: shape.NewRowSet(), denseBefore: make([]float32, shape.Dense),
		latest: make([]uint32, shards), seen: make([]uint32, shards),
	}
}

func (*downpour) Lockstep() bool          { return false }
func (d *downpour) SetPace(p Pace)        { d.Pace = p }
func (d *downpour) Parameters() []float32 { return d.parameters }
func (d *downpour) Staleness() Staleness  { return d.server.staleness }

func (d *downpour) CollectState(ctx context.Context) error {
	return d.gather(ctx, d.squares, d.server.squares)
}

// Run takes this replica's steps, and serves the other replicas until all are done. Every replica
// then has the servers' parameters.
func (d *downpour) Run(ctx context.Context, steps int, w Worker) error {
	s := d.server
	s.steps, s.averaged = 0, 0
	clear(s.pushed)
	d.replies = make(chan []byte, d.ranks.Size())
	d.answered = d.ranks.Size()
	clear(d.latest)
	clear(d.seen)
	fetches := (steps + d.FetchEvery - 1) / d.FetchEvery
	if d.fetchesFirst() {
		fetches++
	}
	if d.cachesRows() {
		d.parameters = d.working.withRows(nil)
		copy(d.parameters, d.shape.dense(d.own))
	}

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	check := func(err error) {
		if err != nil {
			stop(err)
		}
	}
	var background sync.WaitGroup
	if d.schedule != nil {
		background.Go(func() { check(s.serveBy(running, d.schedule, d.active(d.ranks.Size()))) })
	} else {
		for replica := range d.ranks.Size() {
			background.Go(func() { check(s.serve(running, replica)) })
		}
	}
	background.Go(func() { check(d.receiveReplies(running, fetches)) })
	check(d.takeTurn(running, steps, w))
	background.Wait()
	if running.Err() != nil {
		return context.Cause(running)
	}
	if s.averaged > 0 {
		copy(s.parameters.dense, s.mean)
	}
	return d.gather(ctx, d.own, s.parameters)
}

// cachesRows reports whether the replica has only the rows that it fetched.
func (d *downpour) cachesRows() bool { return d.Sharded && d.shape.Rows > 0 }

// fetchesFirst reports whether the replica may lack the parameters for its first steps.
func (d *downpour) fetchesFirst() bool {
	return d.Sharded || d.ranks.Rank() >= d.active(d.ranks.Size())
}

// gather fills whole with every server's shard, but for the rows of a Sharded table.
func (d *downpour) gather(ctx context.Context, whole []float32, mine shardOf) error {
	shards, shape := d.ranks.Size(), d.shape
	message := words{}
	if d.Sharded {
		shape.Rows = 0
	} else {
		message = message.plus(mine.table)
	}
	return allGather(ctx, d.ranks, message.plus(mine.dense).bytes(), func(from int, message []byte) error {
		theirs, numbers := shape.shard(from, shards), kernel.View[float32](message)
		if len(message) != 4*theirs.Size() {
			return comm.Damaged(from)
		}
		shape.pairRows(numbers, whole, from, shards, func(part, whole []float32) { copy(whole, part) })
		copy(densePart(shape.dense(whole), from, shards), theirs.dense(numbers))
		return nil
	})
}

// takeTurn trains once the replica before this one is done, and then tells the one after it.
func (d *downpour) takeTurn(ctx context.Context, steps int, w Worker) error {
	me, replicas := d.ranks.Rank(), d.ranks.Size()
	turn, turns, active := d.Turn(me, replicas)
	if turn > 0 {
		if _, err := d.ranks.Receive(ctx, me-active, turnChannel); err != nil {
			return err
		}
	}
	tail := 0.0 // steps
	if turn == turns-1 {
		tail = d.Tail * float64(turns*steps)
	}
	if err := d.train(ctx, steps, tail, w); err != nil || me+active >= replicas {
		return err
	}
	return d.ranks.Send(ctx, me+active, turnChannel, nil)
}

func (d *downpour) train(ctx context.Context, steps int, tail float64, w Worker) error {
	if d.fetchesFirst() {
		if err := d.fetch(ctx, w, 0, min(d.FetchEvery, steps)); err != nil {
			return err
		}
	}
	for step := range steps {
		due := step%d.FetchEvery == 0
		err := d.absorb(ctx, due)
		if err == nil && due {
			if d.cachesRows() {
				d.parameters = d.working.withRows(d.wanted.Values)
			}
			err = d.fetch(ctx, w, step+d.FetchEvery, min(step+2*d.FetchEvery, steps))
		}
		if err != nil {
			return err
		}
		runtime.Gosched() // on one thread, sending and serving would otherwise wait until the replica does
		g, err := w.Gradient(ctx, step)
		if err != nil {
			return err
		}
		d.rate, err = w.Apply(ctx, step, g)
		if err != nil {
			return err
		}
		d.accrue(g)
		if d.steps == d.PushEvery || step == steps-1 {
			if err := d.push(ctx, float64(steps-step) <= tail); err != nil {
				return err
			}
		}
	}
	if err := d.absorb(ctx, true); err != nil {
		return err
	}
	d.startMessages(leaving)
	return d.send(ctx)
}

func (d *downpour) accrue(g Gradient) {
	d.steps++
	if d.steps == 1 {
		copy(d.basis, d.seen)
		copy(d.dense, g.Dense)
		d.rows.Clear()
	} else {
		kernel.AddScaled(d.dense, g.Dense, 1)
	}
	for i, row := range g.Rows {
		d.rows.add(row, g.Values[i*d.shape.Width:][:d.shape.Width])
	}
}

func (d *downpour) push(ctx context.Context, late bool) error {
	kind := uint32(pushing)
	if late {
		kind = pushingLate
	}
	d.startMessages(kind)
	for shard, m := range d.messages {
		d.messages[shard] = append(m, uint32(d.steps), d.basis[shard], math.Float32bits(d.rate))
	}
	d.shape.scatter(d.messages, Gradient{d.rows.Rows, d.rows.Values, d.dense})
	d.steps = 0
	return d.send(ctx)
}

// fetch asks for the dense parameters, and for the rows of some steps to come.
func (d *downpour) fetch(ctx context.Context, w Worker, from, to int) error {
	d.wanted.Clear()
	for step := from; step < to && d.shape.Rows > 0; step++ {
		if err := w.Prefetch(step, d.wanted); err != nil {
			return err
		}
	}
	if d.Sharded {
		d.wanted.makeRoom()
	} else {
		d.wanted.Copy(d.parameters)
	}
	copy(d.denseBefore, d.shape.dense(d.parameters))
	d.startMessages(fetching)
	d.wanted.ask(d.messages)
	d.answered = 0
	return d.send(ctx)
}

func (d *downpour) startMessages(kind uint32) {
	for shard := range d.messages {
		d.messages[shard] = append(d.messages[shard][:0], kind)
	}
}

func (d *downpour) send(ctx context.Context) error {
	for step := range d.messages {
		to := (d.ranks.Rank() + 1 + step) % len(d.messages)
		if err := d.ranks.Send(ctx, to, requestChannel, d.messages[to].bytes()); err != nil {
			return err
		}
	}
	return nil
}

// receiveReplies queues the replies to a run's fetches, in the order of shards.
func (d *downpour) receiveReplies(ctx context.Context, fetches int) error {
	for i := range fetches * d.ranks.Size() {
		reply, err := d.ranks.Receive(ctx, i%d.ranks.Size(), replyChannel)
		if err != nil {
			return err
		}
		d.replies <- reply // it has room for a whole fetch
	}
	return nil
}

// absorb takes in the replies that have come, or waits for all. The replica keeps the steps that it
// has taken since it asked.
func (d *downpour) absorb(ctx context.Context, wait bool) error {
	for ; d.answered < d.ranks.Size() && (wait || d.replyReady()); d.answered++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case message := <-d.replies:
			if !d.takeReply(d.answered, kernel.View[uint32](message)) {
				return comm.Damaged(d.answered)
			}
			comm.Recycle(message)
		}
	}
	if wait || d.shape.Rows == 0 { // until then the steps use the rows of the fetch before
		copy(d.seen, d.latest)
	}
	return nil
}

// replyReady reports whether the next reply has come. A schedule decides that instead.
func (d *downpour) replyReady() bool {
	if d.schedule != nil {
		return d.schedule.ReplyReady()
	}
	return len(d.replies) > 0
}

// takeReply applies a shard's reply, and reports whether it fits the fetch in flight.
func (d *downpour) takeReply(shard int, reply words) bool {
	if len(reply) == 0 {
		return false
	}
	correct := func(now, fetched, before []float32) {
		kernel.AddScaled(fetched, before, -1)
		kernel.AddScaled(now, fetched, 1)
	}
	shards, asked := d.ranks.Size(), true
	dense, fits := d.shape.unpack(reply[1:], shard, shards, func(row uint32, values []float32) {
		asked = asked && d.wanted.positions[row] > 0
		if asked && d.Sharded {
			copy(d.wanted.at(row), values)
		} else if asked {
			correct(d.shape.row(d.parameters, row), values, d.wanted.at(row))
		}
	})
	if !fits || !asked {
		return false
	}
	correct(densePart(d.shape.dense(d.parameters), shard, shards), dense, densePart(d.denseBefore, shard, shards))
	d.latest[shard] = reply[0]
	return true
}

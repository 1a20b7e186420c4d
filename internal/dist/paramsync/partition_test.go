package paramsync_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/testenv/schedule"
)

// twoByThree is three replicas of two stages, over a table that takes several blocks.
func twoByThree(g comm.Group, sharded bool) *paramsync.Partition {
	const rows, width, cut, size = 80_001, 7, 600_000, 900_000
	p := &paramsync.Partition{Ranks: g, Size: size}
	for replica := range 3 {
		first := paramsync.Holding{Rows: rows, Width: width, Shards: 1, From: rows * width, To: cut, Copy: replica > 0}
		if sharded {
			first.Shard, first.Shards = replica, 3
		}
		p.Holdings = append(p.Holdings, first, paramsync.Holding{Shards: 1, From: cut, To: size, Copy: replica > 0})
	}
	return p
}

func countFromOne(block []float32, from int) {
	for i := range block {
		block[i] = float32(from + i + 1)
	}
}

func TestAPartitionGathersAndScattersWhatItMade(t *testing.T) {
	for _, sharded := range []bool{false, true} {
		onEachRank(t, comm.InMemory(6), func(ctx context.Context, g comm.Group) error {
			p := twoByThree(g, sharded)
			own, want := p.Make(countFromOne), make([]float32, p.Size)
			countFromOne(want, 0)
			var file bytes.Buffer
			err := p.Gather(ctx, [][]float32{nil, own}, func(stream paramsync.Stream) error { return stream(&file, 1) })
			if err != nil || g.Rank() == 0 && !bytes.Equal(file.Bytes(), kernel.View[byte](want)) {
				return errors.Join(err, errors.New("the vector is not whole"))
			}
			nonzero, again := []int64{p.Own().CountNonzero(own)}, make([]float32, len(own))
			if err := errors.Join(g.AllReduce(ctx, nonzero), p.Scatter(ctx, again, &file)); err != nil {
				return err
			}
			if nonzero[0] != int64(p.Size) {
				return fmt.Errorf("%d numbers are counted", nonzero[0])
			}
			return differs(again, own, 0)
		})
	}
}

func TestGatherEndsOnAllRanksWhenTheWriterFails(t *testing.T) {
	onEachRank(t, comm.InMemory(6), func(ctx context.Context, g comm.Group) error {
		p := twoByThree(g, true)
		_, closed := io.Pipe()
		closed.Close()
		err := p.Gather(ctx, [][]float32{p.Make(countFromOne)}, func(stream paramsync.Stream) error { return stream(closed, 0) })
		if errors.Is(err, io.ErrClosedPipe) != (g.Rank() == 0) {
			return fmt.Errorf("rank %d has the error %w", g.Rank(), err)
		}
		return nil
	})
}

// markerPartition shards the table of markerShape.
func markerPartition(g comm.Group) *paramsync.Partition {
	s := markerShape
	p := &paramsync.Partition{Ranks: g, Size: s.Size()}
	for rank := range g.Size() {
		p.Holdings = append(p.Holdings, paramsync.Holding{
			Rows: s.Rows, Width: s.Width, Shard: rank, Shards: g.Size(), From: s.Rows * s.Width, To: s.Size(), Copy: rank > 0,
		})
	}
	return p
}

func TestALookupGoesOnUntilNoRankIsBusy(t *testing.T) {
	onEachRank(t, comm.InMemory(3), func(ctx context.Context, g comm.Group) error {
		l := paramsync.NewLookup(g, markerShape, markerPartition(g).Make(countFromOne))
		for round := 0; ; round++ {
			var want []float32
			for row := 299; row > 290-50*round && round < g.Rank(); row -= 2 {
				l.Rows.Mark(uint32(row))
				want = append(want, float32(2*row+1), float32(2*row+2))
			}
			got, busy, err := l.Fetch(ctx, want != nil)
			if err != nil || busy != (round < 2) {
				return errors.Join(err, fmt.Errorf("in round %d, busy is %v", round, busy))
			}
			if !busy {
				return nil
			}
			if want = append(want, 601, 602, 603, 604, 605); !slices.Equal(got, want) {
				return fmt.Errorf("round %d gives %v", round, got)
			}
		}
	})
}

// shardedMarker is a marker that checks the row of its own, which no earlier step has changed.
type shardedMarker struct {
	marker
	sync      paramsync.Synchronizer
	positions map[int]uint32 // by step
}

func (m shardedMarker) Prefetch(step int, rows *paramsync.RowSet) error {
	m.positions[step] = rows.MarkAll(nil, []uint32{0, uint32(m.first + step)})[1]
	return nil
}

func (m shardedMarker) Gradient(ctx context.Context, step int) (paramsync.Gradient, error) {
	if got, want := m.sync.Parameters()[2*m.positions[step]], float32(2*(m.first+step)+1); got != want {
		return paramsync.Gradient{}, fmt.Errorf("step %d has %g in its row, want %g", step, got, want)
	}
	return m.marker.Gradient(ctx, step)
}

func TestShardedDownpourUsesEachBatchOnceAtAnyPace(t *testing.T) {
	batches := []int{9, 0, 7, 8, 5}
	want := make([]float32, markerShape.Size())
	countFromOne(want, 0)
	for rank, count := range batches {
		for step := range count {
			row := 1 + 10*rank + step
			for _, i := range []int{0, 1, 2 * row, 2*row + 1, 600, 601, 602, 603, 604} {
				want[i]--
			}
		}
	}
	for _, pace := range [][3]int{{1, 1, 0}, {2, 3, 2}, {4, 2, 1}, {20, 20, 3}} {
		for _, groups := range [][]comm.Group{comm.InMemory(5), schedule.Groups(5, 1)} {
			var active, most atomic.Int64
			onEachRank(t, groups, func(ctx context.Context, g comm.Group) error {
				p, steps := markerPartition(g), batches[g.Rank()]
				own := p.Make(countFromOne)
				c := paramsync.Config{Downpour: true, Sharded: true}
				d := paramsync.New(g, markerShape, own, slices.Repeat([]float32{1e12}, len(own)), c)
				d.SetPace(paramsync.Pace{FetchEvery: pace[0], PushEvery: pace[1], Active: pace[2]})
				count := func(step int) error {
					switch step {
					case 0:
						most.Store(max(most.Load(), active.Add(1)))
					case steps - 1:
						active.Add(-1)
					}
					return nil
				}
				if err := d.Run(ctx, steps, shardedMarker{marker{1 + 10*g.Rank(), count}, d, map[int]uint32{}}); err != nil {
					return err
				}
				return differs(own, p.Make(func(block []float32, from int) { copy(block, want[from:]) }), 1e-2)
			})
			if pace[2] > 0 && most.Load() > int64(pace[2]) {
				t.Errorf("%d replicas were active at the pace %v", most.Load(), pace)
			}
		}
	}
}

func TestThePaceSlackensWithTheSteps(t *testing.T) {
	slackest := paramsync.Pace{FetchEvery: 4, PushEvery: 4}
	for _, replicas := range []int{1, 2, 7, 16, 100} {
		last := 0
		for steps := 1.0; steps < 1e8; steps *= 1.2 {
			p := slackest.Within(steps, replicas)
			stale := p.Active * p.Lag()
			if stale < last || stale > 2 && float64(stale*stale) > steps || p.Active < replicas && p.Lag() > 2 {
				t.Fatalf("%d replicas and %g steps have the pace %v", replicas, steps, p)
			}
			last = stale
		}
		if last != 8*replicas {
			t.Errorf("%d replicas end at a staleness of %d", replicas, last)
		}
	}
}

package paramsync_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/testenv"
	"github.com/covey-ml/covey/internal/testenv/schedule"
)

// onEachRank runs a body on every rank of a group. The first to fail cancels the others.
func onEachRank(t *testing.T, groups []comm.Group, body func(ctx context.Context, g comm.Group) error) {
	t.Helper()
	ranks, ctx := errgroup.WithContext(t.Context())
	for _, g := range groups {
		ranks.Go(func() error { return body(ctx, g) })
	}
	if err := ranks.Wait(); err != nil {
		t.Errorf("on %d ranks: %v", len(groups), err)
	}
}

func differs(got, want []float32, tolerance float64) error {
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance) {
			return fmt.Errorf("number %d of %d is %g, want %g", i, len(want), got[i], want[i])
		}
	}
	return nil
}

var threeClasses = loss.Loss{Kind: loss.Softmax, Outputs: 3}

func newNet(t *testing.T, layers string, input nn.Shape) *nn.Net {
	t.Helper()
	spec, err := nn.ParseSpec(layers)
	testenv.Must(t, err)
	n, err := nn.New(spec, input, nn.Machine{})
	testenv.Must(t, err)
	return n
}

// someRows returns the rows first, first+every, … of a step's batch.
func someRows(step, rows, inputs, first, every int) *nn.Batch {
	b := new(nn.Batch)
	for row := first; row < rows; row += every {
		random := rand.New(rand.NewPCG(uint64(step), uint64(row)))
		var features []uint32
		var values []float32
		for _, j := range random.Perm(inputs)[:min(inputs, 9)] {
			features = append(features, uint32(j))
			values = append(values, float32(random.NormFloat64()))
		}
		b.Add(features, values, float32(random.IntN(3)), 1/float32(rows))
	}
	return b
}

// netWorker trains a net on its rank's share of each batch.
type netWorker struct {
	ranks      comm.Group
	parameters []float32
	replica    *nn.Replica
	optimizer  *nn.Optimizer
}

const netInputs, netRows = 500, 4 // so one of five ranks never has a row

func (w netWorker) Prefetch(step int, rows *paramsync.RowSet) error {
	for _, feature := range someRows(step, netRows, netInputs, w.ranks.Rank(), w.ranks.Size()).Features {
		rows.Mark(feature)
	}
	return nil
}

func (w netWorker) Gradient(_ context.Context, step int) (paramsync.Gradient, error) {
	w.replica.Gradients(w.parameters, someRows(step, netRows, netInputs, w.ranks.Rank(), w.ranks.Size()), 0)
	g := w.replica.Gradient
	return paramsync.Gradient{Rows: g.Rows, Values: g.Values, Dense: g.Dense}, nil
}

func (w netWorker) Apply(_ context.Context, _ int, g paramsync.Gradient) (float32, error) {
	gradient := *w.replica.Gradient
	gradient.Rows, gradient.Values = g.Rows, g.Values
	w.optimizer.Update(w.parameters, &gradient)
	return 0.1, nil
}

// trainNet returns a net's parameters after some steps.
func trainNet(ctx context.Context, g comm.Group, n *nn.Net, steps int, c paramsync.Config) ([]float32, error) {
	one := parallel.NewPool(1)
	defer one.Close()
	w := netWorker{g, n.Start(1, 0.1), n.NewReplica(nn.Objective{Loss: threeClasses}, netRows, one), nn.NewOptimizer(n.Size, nn.SGD, 0.1, one)}
	w.optimizer.Momentum = 0.9 // which shows whether the same rows count as touched
	table, width := n.Table()
	shape := paramsync.Shape{Rows: table, Width: width, Dense: len(w.replica.Gradient.Dense)}
	return w.parameters, paramsync.New(g, shape, w.parameters, make([]float32, n.Size), c).Run(ctx, steps, w)
}

func TestTheSeedOfAScheduleDecidesDownpoursResult(t *testing.T) {
	n := newNet(t, "embed:5,tanh,3", nn.Shape{Channels: netInputs})
	c := paramsync.Config{Downpour: true, Pace: paramsync.Pace{FetchEvery: 3, PushEvery: 2}}
	train := func(seed uint64) []float32 {
		got := make([][]float32, 4)
		onEachRank(t, schedule.Groups(4, seed), func(ctx context.Context, g comm.Group) (err error) {
			got[g.Rank()], err = trainNet(ctx, g, n, 20+g.Rank(), c)
			return err
		})
		return got[0]
	}
	if first := train(1); !slices.Equal(first, train(1)) || slices.Equal(first, train(2)) {
		t.Error("one seed gave two results, or two seeds gave one")
	}
}

func TestAllReduceTakesOneMachinesSteps(t *testing.T) {
	const steps = 20
	for _, layers := range []string{"embed:5,tanh,3", "6,tanh,3"} {
		n := newNet(t, layers, nn.Shape{Channels: netInputs})
		table, _ := n.Table()
		train := func(ctx context.Context, g comm.Group) ([]float32, error) {
			parameters, err := trainNet(ctx, g, n, steps, paramsync.Config{})
			if sent := g.Traffic().Sent; table > 0 && sent > int64(steps*n.Size) {
				return nil, fmt.Errorf("it sent %d bytes, over a quarter of the table a step", sent)
			}
			return parameters, err
		}
		want, _ := train(t.Context(), comm.Alone())
		for _, size := range []int{2, 3, 5} {
			got := make([][]float32, size)
			onEachRank(t, comm.InMemory(size), func(ctx context.Context, g comm.Group) (err error) {
				got[g.Rank()], err = train(ctx, g)
				if err != nil {
					return err
				}
				return differs(got[g.Rank()], want, 1e-5)
			})
			if len(slices.CompactFunc(got, slices.Equal)) != 1 {
				t.Errorf("%s: %d ranks differ in some bits", layers, size)
			}
		}
	}
}

func TestSplitGradientsJoinUpToTheWholeOne(t *testing.T) {
	const maxRows = 70
	for layers, input := range map[string]nn.Shape{
		"embed:6,dropout:0.3,9,relu,5,tanh,dropout:0.2,3":             {Channels: 40},
		"dropout:0.1,conv:3x2,pool:2,relu,pad:1,conv:4x2,7,sigmoid,3": {Height: 5, Width: 5, Channels: 1},
	} {
		n := newNet(t, layers, input)
		parameters := n.Start(1, 0.01)
		table, width := n.Table()
		for stages := 2; stages <= 4; stages++ {
			cuts := n.Cut(stages, 9)
			// Two replicas, so that the stages talk in a subgroup.
			onEachRank(t, comm.InMemory(2*stages), func(ctx context.Context, g comm.Group) error {
				var members []int
				for stage := range stages {
					members = append(members, g.Rank()%2+2*stage)
				}
				chain := paramsync.Subgroup(g, members, 1)
				workers := parallel.NewPool(1 + g.Rank()%3)
				defer workers.Close()
				stage := n.NewStage(nn.Objective{Loss: threeClasses}, maxRows, cuts, chain.Rank(), paramsync.Chain{Group: chain}, workers)
				whole := n.NewReplica(nn.Objective{Loss: threeClasses}, maxRows, workers)
				start, end := n.Span(cuts[chain.Rank()], cuts[chain.Rank()+1])
				for step, rows := range []int{maxRows, 1, 0, 33} {
					b := someRows(step+10*(g.Rank()%2), rows, input.Size(), 0, 1)
					wantLoss, want := whole.Gradients(parameters, b, 7), whole.Gradient
					if chain.Rank() > 0 {
						b = nil
					}
					gotLoss, err := stage.Gradients(ctx, parameters[start:end], b, rows, 7)
					if err != nil {
						return err
					} else if chain.Rank() == stages-1 && math.Abs(gotLoss-wantLoss) > 1e-5 {
						return fmt.Errorf("%s: the loss is %g, want %g", layers, gotLoss, wantLoss)
					}
					err = differs(stage.Gradient.Dense, want.Dense[max(start-table*width, 0):end-table*width], 1e-5)
					if chain.Rank() == 0 {
						err = errors.Join(err, differs(stage.Gradient.Values, want.Values, 1e-5))
					}
					if err != nil {
						return fmt.Errorf("%s, cut at %v, %d rows: %w", layers, cuts, rows, err)
					}
				}
				return nil
			})
		}
	}
}

// marker is a worker whose every step has a gradient of 1 in a row of its own and in the dense
// numbers. It applies nothing itself.
type marker struct {
	first  int // row
	before func(step int) error
}

var markerShape = paramsync.Shape{Rows: 300, Width: 2, Dense: 5}

func (m marker) Prefetch(step int, rows *paramsync.RowSet) error {
	rows.Mark(uint32(m.first + step))
	rows.Mark(0)
	return nil
}

func (m marker) Gradient(_ context.Context, step int) (g paramsync.Gradient, err error) {
	if m.before != nil {
		err = m.before(step)
	}
	ones := []float32{1, 1, 1, 1, 1}
	return paramsync.Gradient{Rows: []uint32{uint32(m.first + step), 0}, Values: ones[:4], Dense: ones}, err
}

func (marker) Apply(context.Context, int, paramsync.Gradient) (float32, error) { return 1e6, nil }

// newCounter returns servers that count what markers push: with such sums Adagrad's steps are 1.
func newCounter(g comm.Group, fetchEvery, pushEvery int) (paramsync.Synchronizer, []float32) {
	parameters := make([]float32, markerShape.Size())
	c := paramsync.Config{Downpour: true, Pace: paramsync.Pace{FetchEvery: fetchEvery, PushEvery: pushEvery}}
	return paramsync.New(g, markerShape, parameters, slices.Repeat([]float32{1e12}, len(parameters)), c), parameters
}

func TestDownpourUsesEachBatchOnce(t *testing.T) {
	for _, batches := range [][]int{{7, 3}, {5, 0, 5}, {0, 1}, {4}, {9, 8, 7, 6, 5, 4, 3}} {
		want := make([]float32, markerShape.Size())
		for rank, count := range batches {
			for step := range count {
				row := 1 + 10*rank + step
				for _, i := range []int{0, 1, 2 * row, 2*row + 1, 600, 601, 602, 603, 604} {
					want[i] -= 2
				}
			}
		}
		for _, every := range [][2]int{{1, 1}, {2, 3}, {5, 2}, {20, 20}} {
			onEachRank(t, comm.InMemory(len(batches)), func(ctx context.Context, g comm.Group) error {
				d, parameters := newCounter(g, every[0], every[1])
				for range 2 {
					if err := d.Run(ctx, batches[g.Rank()], marker{first: 1 + 10*g.Rank()}); err != nil {
						return err
					}
				}
				return differs(parameters, want, 1e-3)
			})
		}
	}
}

func at(x []float32, indexes ...int) (picked []float32) {
	for _, i := range indexes {
		picked = append(picked, x[i])
	}
	return picked
}

func TestServersApplyAdagradAndAverageTheTail(t *testing.T) {
	const steps = 8
	position, tail := 0.0, 0.0
	for step := 1; step <= steps; step++ {
		position -= 1e6 / math.Sqrt(float64(3+step))
		if step > steps/2 {
			tail += position / (steps / 2)
		}
	}
	onEachRank(t, comm.InMemory(3), func(ctx context.Context, g comm.Group) error {
		parameters, squares := make([]float32, markerShape.Size()), slices.Repeat([]float32{3}, markerShape.Size())
		c := paramsync.Config{Downpour: true, Pace: paramsync.Pace{FetchEvery: 1, PushEvery: 1}, Tail: 0.5}
		d := paramsync.New(g, markerShape, parameters, squares, c)
		if err := errors.Join(d.Run(ctx, steps*(g.Rank()%2), marker{first: 1}), d.CollectState(ctx)); err != nil {
			return err
		}
		if d.Staleness() != (paramsync.Staleness{Pushes: steps, Steps: steps}) {
			return fmt.Errorf("the only replica that takes steps has the staleness %+v", d.Staleness())
		}
		return errors.Join(
			differs(at(parameters, 0, 2, 604), []float32{float32(position), -5e5, float32(tail)}, 1),
			differs(at(squares, 0, 2, 599, 604), []float32{3 + steps, 4, 3, 3 + steps}, 0))
	})
}

// Rank 0 stands still in its first step while rank 1 takes all of its own.
func TestAStalledReplicaHoldsUpNoOtherAndCatchesUp(t *testing.T) {
	const every, steps = 3, 30
	stalled, done := make(chan struct{}), make(chan struct{})
	onEachRank(t, comm.InMemory(2), func(ctx context.Context, g comm.Group) error {
		d, parameters := newCounter(g, every, 1)
		err := d.Run(ctx, steps, marker{1 + steps*g.Rank(), func(step int) error {
			switch mine, dense := g.Rank() == 0, parameters[600]; {
			case mine && step == 0:
				close(stalled)
				<-done
			case !mine && step == 0:
				<-stalled
			case !mine && step == steps-1:
				close(done)
			case mine && step == 2*every && max(parameters[0], dense, parameters[604]) > -(steps-2*every):
				return fmt.Errorf("after two fetches it has %g in a row and %g in a dense number", parameters[0], dense)
			}
			return nil
		}})
		if s := d.Staleness(); err == nil && (s.Pushes != 2*steps || s.Max < steps-3*every || s.Max > steps) {
			return fmt.Errorf("the staleness is %+v", s)
		}
		return err
	})
}

// deaf is a rank whose server never gets a request.
type deaf struct{ comm.Group }

func (deaf) Receive(ctx context.Context, _ int, _ comm.Channel) ([]byte, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestStepsGoOnWithoutAnswersOnlyUntilTheNextFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taken atomic.Int64
		d, _ := newCounter(deaf{comm.Alone()}, 4, 1)
		go func() {
			_ = d.Run(t.Context(), 100, marker{1, func(int) error {
				taken.Add(1)
				return nil
			}})
		}()
		synctest.Wait()
		if taken.Load() != 4 {
			t.Errorf("it took %d steps, want 4", taken.Load())
		}
	})
}

func TestOneRankHaltsAllWithOneError(t *testing.T) {
	halt := errors.New("halt")
	onEachRank(t, comm.InMemory(4), func(ctx context.Context, g comm.Group) error {
		d, _ := newCounter(g, 2, 2)
		run := func(failing int) error {
			return paramsync.Together(ctx, g, halt, func(ctx context.Context) error {
				return d.Run(ctx, 20*g.Rank(), marker{1, func(step int) error {
					if g.Rank() == failing && step == 5 {
						return halt
					}
					return nil
				}})
			})
		}
		if err := run(-1); err != nil {
			return err
		}
		if err := run(2); !errors.Is(err, halt) {
			return errors.Join(errors.New("it was not halted"), err)
		}
		if err := paramsync.OneError(ctx, g, fmt.Errorf("cause %d", g.Rank())); err.Error() != "cause 0" {
			return err
		}
		return nil
	})
}

package gossip

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/dist/topology"
)

// A trainer runs a node. If it returns an error, the node dies.
type trainer func(rank int, m *Mixer, x []float32) error

// run gives each node random parameters and a mixer, and returns the parameters before and after
// train, a row for each node.
func run(t *testing.T, g topology.Graph, s Schedule, train trainer) (before, after *mat.Dense) {
	t.Helper()
	before, after = mat.NewDense(g.Size(), s.Size, nil), mat.NewDense(g.Size(), s.Size, nil)
	var all, starting sync.WaitGroup
	starting.Add(g.Size())
	config := configFor(g, s)
	for rank, place := range mesh.InMemory(g.Size(), nil) {
		all.Go(func() {
			node, _, err := mesh.Join(t.Context(), place, config)
			if err == nil {
				err = node.Bootstrap(func() []byte { return []byte("state") })
			}
			starting.Done()
			if err != nil {
				t.Error(err)
				return
			}
			starting.Wait()
			x, random := make([]float32, s.Size), rand.New(rand.NewPCG(uint64(rank), 1))
			for k := range x {
				x[k] = float32(random.NormFloat64())
				before.Set(rank, k, float64(x[k]))
			}
			m := NewMixer(node, rank, s, false, x)
			m.Resume(0, false) // as the nodes start apart
			if train(rank, m, x) != nil {
				node.Leave(cluster.Failf(cluster.Lost, "it died"))
				return
			}
			if _, err := node.Finish(t.Context()); err != nil {
				t.Error(err)
			}
			node.Leave(nil)
			for k := range x {
				after.Set(rank, k, float64(x[k]))
			}
		})
	}
	all.Wait()
	return before, after
}

func configFor(g topology.Graph, s Schedule) mesh.Config {
	return mesh.Config{Graph: g, Differences: s.Compressed, Note: func(string) {}, Warn: func(string) {}}
}

func mix(ctx context.Context, m *Mixer, rounds int) error {
	for range rounds {
		if _, _, err := m.Begin(ctx); err != nil {
			return err
		}
		m.Pack()
		m.Send(ctx)
		if err := m.Wait(ctx); err != nil {
			return err
		}
		m.Mix()
	}
	return nil
}

// disagreement returns the distance of the rows from their mean.
func disagreement(x *mat.Dense) float64 {
	n, _ := x.Dims()
	var d mat.Dense
	d.Mul(topology.Full(n).Matrix(), x)
	d.Sub(x, &d)
	return d.Norm(2)
}

var oneWay, _ = topology.New([][]int{{1}, {2, 0}, {3, 0}, {4, 0}, {0}})

func TestConsensusAtRateLambda(t *testing.T) {
	for name, g := range map[string]topology.Graph{
		"ring": topology.Ring(8), "exponential": topology.Exponential(12), "one-way": oneWay,
	} {
		rounds := int(math.Log(1e-4) / math.Log(g.Lambda()))
		after := func(rounds int) (before, after *mat.Dense) {
			train := func(_ int, m *Mixer, _ []float32) error { return mix(t.Context(), m, rounds) }
			return run(t, g, Schedule{Size: 501, Steps: 10}, train)
		}
		_, early := after(rounds / 3)
		start, late := after(rounds)
		rate := math.Pow(disagreement(late)/disagreement(early), 1/float64(rounds-rounds/3))
		if math.Abs(rate-g.Lambda()) > 0.05*g.Lambda() {
			t.Errorf("%s: disagreement shrinks by %g a round, and λ is %g", name, rate, g.Lambda())
		}
		var want mat.Dense
		want.Pow(g.Matrix(), rounds)
		start.Mul(&want, mat.DenseCopyOf(start))
		if !mat.EqualApprox(start, late, 1e-5) {
			t.Errorf("%s: the parameters are not Wᵏ·x", name)
		}
	}
}

func TestSurvivorsMixAndScaleWithoutTheDead(t *testing.T) {
	const dead = 3
	var informed atomic.Int32
	g, _ := topology.New([][]int{{1, 3}, {0, 2, 3}, {1, 3}, {0}})
	want := g.Restrict([]bool{true, true, true, false}).StepScales()
	_, after := run(t, g, Schedule{Size: 9, Steps: 10}, func(rank int, m *Mixer, _ []float32) error {
		if rank == dead {
			return errors.Join(mix(t.Context(), m, 2), errors.New("dead"))
		}
		err := mix(t.Context(), m, 100)
		// Statuses travel apart from the models, and a node that finished would change the scales again.
		for known := false; informed.Load() < dead && err == nil; err = mix(t.Context(), m, 1) {
			scale, nodes := m.StepScale()
			if !known && nodes == 3 && math.Abs(scale-want[rank]) < 1e-12 {
				known = true
				informed.Add(1)
			}
			if m.Round > 1e6 {
				t.Errorf("rank %d has the scale %g among %d nodes, want %g", rank, scale, nodes, want[rank])
				break
			}
		}
		return err
	})
	if d := disagreement(mat.DenseCopyOf(after.Slice(0, dead, 0, 9))); d > 1e-5 {
		t.Errorf("the survivors are %g apart", d)
	}
}

func TestAModelOfAnotherSizeIsAnError(t *testing.T) {
	run(t, topology.Full(2), Schedule{Size: 5, Steps: 1}, func(rank int, m *Mixer, x []float32) error {
		m.parameters, m.schedule.Size = x[:4+rank], 4+rank
		if err := mix(t.Context(), m, 1); !errors.Is(err, errModelSize) {
			t.Errorf("rank %d: %v", rank, err)
		}
		return nil
	})
}

func TestStripesCoverTheTableAndAreCounted(t *testing.T) {
	s := Schedule{Size: 700_011, Table: 700_001, Steps: 5}
	var sent []int64
	_, after := run(t, topology.Full(2), s, func(rank int, m *Mixer, x []float32) error {
		for range s.Stripes() {
			old := slices.Clone(x)
			if err := mix(t.Context(), m, 1); err != nil {
				return err
			}
			changed := int64(0)
			for k := range x[:s.Table] {
				if x[k] != old[k] {
					changed++
				}
			}
			if rank == 0 {
				sent = append(sent, 32*(changed+10))
			}
		}
		return nil
	})
	for round, bits := range sent {
		if want := s.Bits(Turn{Step: int64(round)}); math.Abs(float64(bits-want)) > 64 {
			t.Errorf("round %d changes %d bits, and %d are counted", round, bits, want)
		}
	}
	if d := disagreement(after); len(sent) != 3 || d > 1e-3 || s.Bits(Turn{Step: 9}) != 32*int64(s.Size) {
		t.Errorf("after %d stripes the nodes are %g apart", len(sent), d)
	}
}

// The nodes start from their own random parameters, of which the first message has all.
func TestAgreementEndsAtTheWeightedMean(t *testing.T) {
	for name, g := range map[string]topology.Graph{"ring": topology.Ring(7), "full": topology.Full(5), "one-way": oneWay} {
		for _, compressed := range []bool{false, true} {
			rounds := AgreementRounds(g, g.Lambda(), compressed)
			before, after := run(t, g, Schedule{Size: 1001, Steps: 1000, Compressed: compressed},
				func(_ int, m *Mixer, _ []float32) error { return mix(t.Context(), m, rounds) })
			if left := disagreement(after) / disagreement(before); left > 0.03 {
				t.Errorf("%s, compressed %t: %d rounds leave %g of the disagreement", name, compressed, rounds, left)
			}
			var was, is mat.Dense
			shares := mat.NewDense(1, g.Size(), g.Stationary())
			was.Mul(shares, before)
			is.Mul(shares, after)
			if !mat.EqualApprox(&was, &is, 1e-5) {
				t.Errorf("%s, compressed %t: the weighted mean has moved", name, compressed)
			}
		}
	}
}

func TestScheduleEqualsAListOfItsRounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		s := Schedule{Table: random.IntN(2_000_000), Steps: 1 + random.Int64N(12), CheckEvery: random.Int64N(15), Agreement: random.Int64N(4)}
		s.Size, s.Compressed = s.Table+1+random.IntN(100), random.IntN(2) == 0
		var turns []Turn
		var bits int64
		for step := range int64(50) {
			if got := s.Round(step); got != int64(len(turns)) {
				t.Fatalf("%+v takes step %d in round %d, not %d", s, step, got, len(turns))
			}
			turns = append(turns, Turn{Step: step})
			if bits += s.Bits(Turn{Step: step}); step < s.Steps && bits != s.StepBits(step+1) {
				t.Fatalf("%+v counts %d bits in %d steps, not %d", s, s.StepBits(step+1), step+1, bits)
			}
			if (step+1)%s.Steps == 0 || s.CheckEvery > 0 && (step+1)%s.CheckEvery == 0 {
				turns = append(turns, slices.Repeat([]Turn{{Step: step, Agreeing: true}}, int(s.Agreement))...)
				turns[len(turns)-1].Judged = true
			}
		}
		steps := map[int]int64{} // that the spans account for, by their start
		for round, want := range turns {
			if got := s.Turn(int64(round)); got != want {
				t.Fatalf("%+v has %+v in round %d, not %+v", s, got, round, want)
			}
			for _, span := range s.appendSpans(nil, want) {
				if steps[span.From] += int64(span.Steps); !want.Agreeing && steps[span.From] != want.Step+1 {
					t.Fatalf("%+v has counted %d steps for %+v after %d", s, steps[span.From], span, want.Step+1)
				}
			}
		}
	}
}

func TestQuantisationLeavesAThirdOfAnyDifference(t *testing.T) {
	const size = 64*200 + 5
	random := rand.New(rand.NewPCG(3, 4))
	for name, value := range map[string]func(k int) float64{
		"normal":       func(int) float64 { return random.NormFloat64() },
		"constant":     func(int) float64 { return 1e-12 },
		"heavy-tailed": func(k int) float64 { return math.Exp(random.NormFloat64()) * float64(1+k/64) },
		"sparse":       func(int) float64 { return random.NormFloat64() * float64(random.IntN(20)/19) },
	} {
		x, known := make([]float32, size), make([]float32, size)
		for k := range x {
			x[k] = float32(value(k))
		}
		for round, want := range []float64{quantisationError, quantisationError * quantisationError} {
			message := appendQuantised(nil, x, known, int64(round))
			addQuantised(known, message, int64(round))
			var left, length float64
			for k := range x {
				left, length = math.Hypot(left, float64(x[k]-known[k])), math.Hypot(length, float64(x[k]))
			}
			if left > 1.05*want*length || len(message) != 201*18 {
				t.Errorf("%s: %d messages of %d bytes leave %g", name, round+1, len(message), left/length)
			}
		}
	}
}

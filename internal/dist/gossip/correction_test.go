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

// bowls gives node i the loss Σₖ ½·curvature·(xₖ − centre)², both its own, so that the optimum of any nodes is known.
type bowls struct {
	graph     topology.Graph
	schedule  Schedule
	corrected bool
	places    []mesh.Place
	started   sync.WaitGroup
}

func newBowls(g topology.Graph, s Schedule, corrected bool) *bowls {
	b := &bowls{graph: g, schedule: s, corrected: corrected, places: mesh.InMemory(g.Size(), nil)}
	b.started.Add(g.Size())
	return b
}

func bowl(rank, k int) (curvature, centre float64) {
	return 1 + float64((rank+k)%3), float64((7*rank*rank+3*k)%11) - 5
}

// distance returns the largest of x's from the optimum of the first so many nodes.
func distance(x []float32, nodes int) (largest float64) {
	for k, number := range x {
		var sum, weight float64
		for rank := range nodes {
			curvature, centre := bowl(rank, k)
			sum, weight = sum+curvature*centre, weight+curvature
		}
		largest = max(largest, math.Abs(float64(number)-sum/weight))
	}
	return largest
}

// descend runs a node for as long as goOn says, and returns its parameters. The node then finishes, or dies.
func (b *bowls) descend(t *testing.T, rank int, dies bool, goOn func(m *Mixer, x []float32) bool) []float32 {
	node, state, err := mesh.Join(t.Context(), b.places[rank], configFor(b.graph, b.schedule))
	if err != nil {
		t.Error(err)
		return nil
	}
	if state == nil {
		err = node.Bootstrap(func() []byte { return []byte("state") })
		b.started.Done()
		b.started.Wait()
	}
	x := make([]float32, b.schedule.Size)
	m := NewMixer(node, rank, b.schedule, b.corrected, x)
	for err == nil && goOn(m, x) {
		err = b.round(t.Context(), m, x)
	}
	if dies {
		node.Leave(cluster.Failf(cluster.Lost, "it died"))
		return x
	}
	_, finishing := node.Finish(t.Context())
	if err = errors.Join(err, finishing); err != nil {
		t.Error(err)
	}
	node.Leave(nil)
	return x
}

func (b *bowls) round(ctx context.Context, m *Mixer, x []float32) error {
	const rate = 0.05
	turn, _, err := m.Begin(ctx)
	if err != nil {
		return err
	}
	scale, _ := m.StepScale()
	for k := 0; k < len(x) && !turn.Agreeing; k++ {
		curvature, centre := bowl(m.rank, k)
		x[k] -= float32(rate * scale * curvature * (float64(x[k]) - centre))
	}
	m.Pack()
	m.Send(ctx)
	if err := m.Wait(ctx); err != nil {
		return err
	}
	m.Mix()
	return nil
}

// worst returns the largest distance of any node from the optimum after some rounds.
func (b *bowls) worst(t *testing.T, rounds int64) float64 {
	distances := make([]float64, b.graph.Size())
	var all sync.WaitGroup
	for rank := range distances {
		all.Go(func() {
			distances[rank] = distance(b.descend(t, rank, false, func(m *Mixer, _ []float32) bool { return m.Round < rounds }), len(distances))
		})
	}
	all.Wait()
	return slices.Max(distances)
}

func TestCorrectedNodesRestAtTheOptimumOfAll(t *testing.T) {
	cycle := topology.Where(6, func(i, j int) bool { return i == (j+1)%6 })
	for name, g := range map[string]topology.Graph{
		"ring": topology.Ring(6), "exponential": topology.Exponential(7), "one-way": oneWay, "one-way ring": cycle,
	} {
		s := Schedule{Size: 70, Steps: 1 << 20}
		if d := newBowls(g, s, false).worst(t, 300); d < 0.05 {
			t.Errorf("%s: the nodes come within %g without a correction, so the test shows nothing", name, d)
		}
		for _, s.Compressed = range []bool{false, true} {
			if d := newBowls(g, s, true).worst(t, 600); d > 1e-3 {
				t.Errorf("%s, compressed %t: a node is %g from the optimum", name, s.Compressed, d)
			}
		}
	}
}

func TestStripesAreCorrectedToo(t *testing.T) {
	if testing.Short() {
		t.Skip("the table is large")
	}
	s := Schedule{Size: stripeNumbers + 20, Table: stripeNumbers + 10, Steps: 9}
	chain := topology.Where(3, func(i, j int) bool { return i == j+1 || j == i+1 })
	plain := newBowls(chain, s, false).worst(t, 45)
	s.Compressed = true
	// The two local steps between the averages of a stripe leave some bias.
	if d := newBowls(chain, s, true).worst(t, 45); d > plain/3 {
		t.Errorf("a node is %g from the optimum, and %g without a correction", d, plain)
	}
}

// Any error in the corrections or in the copies of a neighbour's model would stay, and move the point of rest.
func TestNodesFindEachOptimumThroughALossAndAReturn(t *testing.T) {
	const last, lifetime, giveUp = 4, 40, 1_000_000
	g, _ := topology.New([][]int{{3, 4}, {0}, {1, 4, 0}, {2}, {3, 1}})
	for _, compressed := range []bool{false, true} {
		b := newBowls(g, Schedule{Size: 70, Steps: 25, Agreement: 2, Compressed: compressed}, true)
		var end, arrived atomic.Int64
		end.Store(giveUp)
		var withoutIt, all sync.WaitGroup
		withoutIt.Add(last)
		live := func(rank int, optimumOf int) {
			x := b.descend(t, rank, false, func(m *Mixer, x []float32) bool {
				switch near := optimumOf > 0 && distance(x, optimumOf) < 1e-4; {
				case near && optimumOf == last:
					optimumOf++
					withoutIt.Done()
				case near:
					if optimumOf = 0; arrived.Add(1) == last+1 {
						end.Store(m.Round + 300)
					}
				}
				return m.Round < end.Load()
			})
			if optimumOf == last {
				withoutIt.Done()
			}
			if d := distance(x, last+1); d > 1e-3 || optimumOf > 0 {
				t.Errorf("compressed %t: rank %d ends %g from the optimum, and awaits that of %d nodes", compressed, rank, d, optimumOf)
			}
		}
		for rank := range last {
			all.Go(func() { live(rank, last) })
		}
		b.descend(t, last, true, func(m *Mixer, _ []float32) bool { return m.Round < lifetime })
		withoutIt.Wait()
		live(last, last+1)
		all.Wait()
	}
}

// This iterates the update's matrices, with constant steps, where gainFor looks at eigenvalues.
func TestTheGainIsStableOnRandomGraphs(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 100 {
		n, density := 2+random.IntN(9), random.Float64()*random.Float64()
		g := topology.Where(n, func(i, j int) bool { return i == (j+1)%n || random.Float64() < density })
		w, gain := g.Matrix(), gainFor(g)
		x, z, c, steps := mat.NewVecDense(n, nil), mat.NewVecDense(n, nil), mat.NewVecDense(n, nil), mat.NewVecDense(n, nil)
		for i := range n {
			steps.SetVec(i, random.NormFloat64())
		}
		for range 1000 {
			z.AddVec(x, steps)
			z.AddVec(z, c)
			x.MulVec(w, z)
			z.SubVec(x, z)
			c.AddScaledVec(c, gain, z)
		}
		if apart := mat.Max(x) - mat.Min(x); !(apart < 1e-4) {
			t.Errorf("with the gain %g the nodes of %v stay %g apart", gain, g, apart)
		}
	}
}

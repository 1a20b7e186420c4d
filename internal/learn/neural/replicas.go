package neural

import (
	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/run"
)

// replicaGroup is a rank's place among those that train a net. Consecutive ranks, which tend to
// share a machine, are the stages of one replica, and the first of them has its rows.
type replicaGroup struct {
	replica, replicas int
	stage, stages     int
	peers             comm.Group      // this stage of every replica
	chain             paramsync.Chain // every stage of this replica
	sync              paramsync.Config

	layers    *nn.Net
	cuts      []int // the first layer of each stage, and the end
	partition *paramsync.Partition
}

func checkRanks(o *config.Values, ranks int) error {
	if split := config.Split.Get(o); ranks%split != 0 {
		return usage.Errorf("--split %d does not divide %s; give --engine and --workers with a multiple of it",
			split, plural.Count(ranks, "worker"))
	}
	return nil
}

func checkSplit(o *config.Values, weighted int) error {
	if split := config.Split.Get(o); split > weighted {
		return usage.Errorf("--split %d exceeds the net's %s with parameters, the output layer included; lower it",
			split, plural.Count(weighted, "layer"))
	}
	return nil
}

func newReplicaGroup(env *run.Env, o *config.Values) (*replicaGroup, error) {
	rank, size := env.Ranks.Rank(), env.Ranks.Size()
	if err := checkRanks(o, size); err != nil && !env.Restarted {
		return nil, err
	}
	stages := config.Split.Get(o)
	for size%stages != 0 {
		stages--
	}
	if stages < config.Split.Get(o) {
		env.Notef("with %s left, --split is %d", plural.Count(size, "worker"), stages)
	}
	var peers, chain []int
	for other := range size {
		if other%stages == rank%stages {
			peers = append(peers, other)
		}
		if other/stages == rank/stages {
			chain = append(chain, other)
		}
	}
	return &replicaGroup{
		replica: rank / stages, replicas: size / stages, stage: rank % stages, stages: stages,
		peers: paramsync.Subgroup(env.Ranks, peers, 1), chain: paramsync.Chain{Group: paramsync.Subgroup(env.Ranks, chain, 2)},
		sync: paramsync.Config{
			Downpour: config.Sync.Get(o) == config.Downpour, Sharded: true,
			Pace:     paramsync.Pace{FetchEvery: config.FetchEvery.Get(o), PushEvery: config.PushEvery.Get(o)},
			Tail:     0.06, // a longer one loses more progress than jitter
			Equalize: true,
		},
	}, nil
}

// stepBytes returns the memory that steps take, beside the parameters and the optimiser's state.
func (g *replicaGroup) stepBytes(t *Training, batch int) int64 {
	shape := g.shape()
	dense := 4 * int64(shape.Dense)
	_, _, bytes := g.layers.Plan(batch, t.Env.Threads)
	if g.stages > 1 {
		bytes = g.layers.StageBytes(batch) + int64(t.Env.Threads)*dense + 4*int64(shape.Rows)
	}
	bytes += t.batchBytes(batch)
	if !g.sync.Downpour {
		return bytes
	}
	const transfers = 5 // what is in use, accrued, asked for, sent and received
	const rowSets = 3
	fetch, push := int64(g.sync.FetchEvery), int64(g.sync.PushEvery)
	cells := t.Data.Total.Cells / t.Data.Total.Rows * int64(batch)
	bytes += 3*dense/int64(g.replicas) + rowSets*4*int64(shape.Rows) // a shard with its squares and its mean
	return bytes + transfers*min(4*int64(shape.Size()), dense+(fetch+push)*t.batchBytes(batch)) + 2*fetch*12*cells
}

// cutLayers gives each stage its layers, and each rank its parameters.
func (g *replicaGroup) cutLayers(t *Training) {
	g.layers = t.Net.Layers()
	g.cuts = g.layers.Cut(g.stages, float64(t.Data.Total.Cells)/float64(t.Data.Total.Rows))
	g.partition = &paramsync.Partition{Ranks: t.Env.Ranks, Size: g.layers.Size}
	for rank := range t.Env.Ranks.Size() {
		g.partition.Holdings = append(g.partition.Holdings, g.holding(rank))
	}
}

func (g *replicaGroup) stageLayers() (layers []string) {
	for stage := 0; stage < g.stages && g.stages > 1; stage++ {
		layers = append(layers, g.layers.Spec()[g.cuts[stage]:g.cuts[stage+1]].String())
	}
	return layers
}

// holding returns a rank's part of the parameters. Under Downpour the replicas share the table.
func (g *replicaGroup) holding(rank int) paramsync.Holding {
	replica, stage := rank/g.stages, rank%g.stages
	h := paramsync.Holding{Shards: 1, Copy: replica > 0}
	h.From, h.To = g.layers.Span(g.cuts[stage], g.cuts[stage+1])
	if stage == 0 {
		h.Rows, h.Width = g.layers.Table()
		h.From = h.Rows * h.Width
	}
	if g.sync.Downpour && h.Rows > 0 {
		h.Shard, h.Shards = replica, g.replicas
	}
	return h
}

// shape returns that of this stage's parameters.
func (g *replicaGroup) shape() paramsync.Shape {
	h := g.partition.Own()
	return paramsync.Shape{Rows: h.Rows, Width: h.Width, Dense: h.To - h.From}
}

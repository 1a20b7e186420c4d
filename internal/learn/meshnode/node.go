// Package meshnode is the learner of one node of a mesh, which trains a net or a linear model on rows
// that never leave it and averages its parameters with its neighbours'.
package meshnode

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/gossip"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/dist/topology"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/neural"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// Learner implements learn.Learner.
type Learner struct{}

// Check implements learn.Learner.
func (Learner) Check(job *learn.Job) error {
	return cmp.Or(checkLinear(job.Options), neural.Learner{}.Check(job))
}

// node is the state of one call of Fit.
type node struct {
	env      *run.Env // of this node alone: nothing that is given it can send
	job      *learn.Job
	place    mesh.Place
	graph    topology.Graph
	lambda   float64
	links    *mesh.Node
	training *neural.Training
	pace     pace
	schedule gossip.Schedule
	mixer    *gossip.Mixer
	penalty  *penalty // nil for a net
	// mixed is what the optimiser and the mixer move: the parameters, or what the penalty makes them from.
	mixed  []float32
	target float64 // accuracy, or 0

	checkpoints *checkpoint.Dir // nil without --checkpoint
	reports     reports
}

// ErrNoMesh is the error for gossip without other nodes.
var ErrNoMesh = usage.Errorf("--sync gossip needs --engine and --workers, or --peers and --rank")

// Fit implements learn.Learner. It uses job.Mesh, and not the ranks of env.
func (Learner) Fit(ctx context.Context, env *run.Env, job *learn.Job) (_ *learn.Result, err error) {
	n := &node{env: env.WithRanks(comm.Alone()), job: job, place: job.Mesh.Place, target: config.TargetAccuracy.Get(job.Options)}
	if n.place.Size == 0 {
		return nil, ErrNoMesh
	}
	n.graph, err = LoadGraph(ctx, job, n.place.Size)
	if err != nil {
		return nil, err
	}
	n.lambda = n.graph.Lambda()
	terms, err := n.terms(ctx)
	if err != nil {
		return nil, err
	}
	var bootstrap []byte
	n.links, bootstrap, err = mesh.Join(ctx, n.place, mesh.Config{
		Graph: n.graph, Terms: terms, Differences: config.Compress.Get(job.Options), Note: env.Note, Warn: env.Warn,
	})
	if err != nil {
		return nil, err
	}
	defer func() { n.links.Leave(n.failure(ctx, err)) }()
	if bootstrap == nil {
		err = n.start(ctx)
	} else {
		err = n.rejoin(ctx, bootstrap)
	}
	if err != nil {
		return nil, err
	}
	result, err := n.train(ctx)
	if err != nil && errors.Is(err, n.reports.diverged) {
		return nil, n.training.KeepLastGood(ctx, n.reports.kept, err)
	}
	return result, err
}

// LoadGraph returns who hears whom among so many nodes.
func LoadGraph(ctx context.Context, job *learn.Job, nodes int) (topology.Graph, error) {
	if air := job.Mesh.Air; air != nil {
		if len(air.Names) != nodes {
			return topology.Graph{}, usage.Errorf("%s is a plan for %s, but the mesh has %d; make --workers or --peers agree with it",
				config.Radio.Get(job.Options), plural.Count(len(air.Names), "node"), nodes)
		}
		return air.Graph, nil
	}
	name := config.Topology.Get(job.Options)
	if g, named := topology.Named(name, nodes); named {
		return g, nil
	}
	file, err := vfs.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = usage.Errorf("--topology must be ring, full, exponential or a file, and there is no file %s", name)
	}
	if err != nil {
		return topology.Graph{}, err
	}
	defer file.Close()
	return topology.Parse(file, name, nodes)
}

// protocol changes with anything that nodes send to one another.
const protocol = 4

// terms lists what must be the same on all nodes.
func (n *node) terms(ctx context.Context) ([]string, error) {
	options, err := n.job.Options.Terms(ctx)
	return append([]string{
		fmt.Sprintf("covey %s (protocol %d)", n.place.Version, protocol),
		plural.Count(n.place.Size, "node"),
		fmt.Sprintf("--topology or --radio with checksum %.4x", sha256.Sum256(fmt.Append(nil, n.graph))),
	}, options...), err
}

// publicError is one that quotes no row, and so may be told to other nodes.
type publicError struct{ error }

func (e publicError) Unwrap() error { return e.error }

func public(err error) error {
	if err == nil {
		return nil
	}
	return publicError{err}
}

// failure returns what the neighbours are told of an error.
func (n *node) failure(ctx context.Context, err error) *cluster.Failure {
	_, received := errors.AsType[*cluster.Failure](err)
	_, isPublic := errors.AsType[publicError](err)
	_, misuse := errors.AsType[usage.Error](err)
	switch {
	case err == nil || errors.Is(err, n.reports.diverged): // which must arrive as a post
		return nil
	case ctx.Err() != nil:
		return cluster.Failf(cluster.Lost, "rank %d was stopped", n.place.Rank)
	case !received && !isPublic && !n.job.Input.Shared:
		return cluster.Failf(cluster.Fault, "rank %d failed, and its own output says why", n.place.Rank)
	case misuse:
		return cluster.AsFailure(err, cluster.Misuse)
	}
	return cluster.AsFailure(err, cluster.Fault)
}

// start agrees with all other nodes on a model and on the length of an epoch.
func (n *node) start(ctx context.Context) error {
	group := n.links.Group()
	if err := n.findOrigin(ctx, group); err != nil {
		return err
	}
	recording := &recordingGroup{Group: group}
	set, err := n.read(ctx, n.job, recording)
	if err != nil {
		return err
	}
	if n.job, err = withPriorAsNet(n.job); err != nil {
		return public(err)
	}
	t, err := neural.NewTraining(n.env, n.job)
	if err != nil {
		return err
	}
	n.training = t
	if n.job.Prior == nil {
		t.Net, err = n.agreeOnNet(ctx, group, set)
	} else if t.Net, err = neural.ContinueNet(ctx, n.env, n.job, set); err == nil && n.job.Origin == nil {
		err = public(t.Net.AddValues(ctx, n.env.WithRanks(group), set, minCount(n.job.Options)))
	}
	if err != nil {
		return err
	}
	sharers := comm.Alone()
	if n.job.Input.Shared { // other rows never leave their node
		sharers = recording
	}
	if err := t.TakeSample(ctx, sharers, set); err != nil {
		return err
	}
	t.Data, err = neural.NewData(ctx, n.env, n.job, t.Net, set)
	if err != nil {
		return err
	}
	if err := t.AgreeOnData(ctx, group); err != nil {
		return public(err)
	}
	if err := n.shareSketch(ctx, group); err != nil {
		return public(err)
	}
	if err := n.agreeOnPace(ctx, group); err != nil {
		return public(err)
	}
	if err := n.prepareRounds(ctx, false); err != nil {
		return err
	}
	saved, err := n.restoreState(ctx)
	if err != nil {
		return err
	}
	settled, err := n.resume(ctx, group, saved)
	if err != nil {
		return public(err)
	}
	state := bootstrapState{
		Total: t.Data.Total, Pixels: t.Net.Pixels, Pace: n.pace, Sharding: recording.answers, Migrated: n.job.Origin != nil,
		Seen: t.Data.Seen,
	}
	if err := n.links.Bootstrap(state.encoder(t.Net)); err != nil {
		return err
	}
	if steps := n.stepsDone(); steps > 0 {
		n.mixer.Resume(n.schedule.Round(steps), settled)
	}
	return nil
}

// shareSketch gives this node the sketch of all nodes' rows, since its model learns from them all.
func (n *node) shareSketch(ctx context.Context, group comm.Group) error {
	data := n.training.Data
	sketches, err := comm.AllGatherValue(ctx, group, data.Seen)
	if err == nil {
		data.Seen, err = holdout.Union(sketches)
	}
	return err
}

// rejoin takes the model's features and the length of an epoch from a neighbour.
func (n *node) rejoin(ctx context.Context, bootstrap []byte) (err error) {
	var state bootstrapState
	if err := json.Unmarshal(bootstrap, &state); err != nil {
		return err
	}
	job := *n.job
	job.Prior, err = model.Read(bytes.NewReader(state.Model), int64(len(state.Model)))
	if err != nil {
		return err
	}
	if state.Migrated {
		job.Origin = &checkpoint.Origin{Model: job.Prior}
	}
	n.env.Note("the mesh is under way, so this node takes the features from a neighbour")
	job.Hints = score.Hints(job.Prior)
	job.Hints.Spare = n.job.Hints.Spare
	job.Hints.Names = append(new(config.Spec(job.Options)).Names(), job.Hints.Names...)
	var sharers comm.Group = &replayingGroup{n.links.Group(), state.Sharding}
	set, err := n.read(ctx, &job, sharers)
	if err != nil {
		return err
	}
	if err := ingest.LoadLocal(ctx, n.env, set); err != nil {
		return err
	}
	t, err := neural.NewTraining(n.env, &job)
	if err != nil {
		return err
	}
	n.training, t.Net = t, neural.NetOf(job.Prior)
	t.Net.Pixels, t.Net.Network.Linear, n.pace = state.Pixels, isLinear(job.Options), state.Pace
	if !job.Input.Shared {
		sharers = comm.Alone()
	}
	if err := t.TakeSample(ctx, sharers, set); err != nil {
		return err
	}
	t.Data, err = neural.NewData(ctx, n.env, &job, t.Net, set)
	if err != nil {
		return err
	}
	t.Data.Total, t.Data.Seen = state.Total, state.Seen
	return n.prepareRounds(ctx, true)
}

// read reads this node's rows. Only data that all nodes can read is divided by the group.
func (n *node) read(ctx context.Context, job *learn.Job, group comm.Group) (*colstore.Dataset, error) {
	env := n.env
	if job.Input.Shared {
		env = env.WithRanks(group)
	}
	set, err := neural.Read(ctx, env, job)
	if err == nil && set.Rows() == 0 && set.Skipped.First == nil {
		env.Warnf("rank %d has no rows, and only passes models on", n.place.Rank)
	}
	return set, err
}

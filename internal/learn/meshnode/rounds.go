package meshnode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/gossip"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/neural"
	"github.com/covey-ml/covey/internal/run"
)

// gossiper takes a node through the rounds.
type gossiper struct {
	node    *node
	t       *neural.Training
	mixer   *gossip.Mixer
	replica *nn.Replica
	rows    *dataloader.Iterator
	batch   nn.Batch
	epoch   int    // that rows is in
	soFar   report // of this epoch
	capped  bool   // the user has been warned that the step scale is
}

// train runs the rounds, waits for the other nodes, and returns the result.
func (n *node) train(ctx context.Context) (*learn.Result, error) {
	t := n.training
	g := &gossiper{
		node: n, t: t, rows: t.Data.Train.NewIterator(),
		mixer:   gossip.NewMixer(n.links, n.place.Rank, n.schedule, t.Parameters),
		replica: t.Net.Layers().NewReplica(t.Objective(), n.largestBatch(), n.env.Workers),
	}
	g.mixer.Round = n.roundsDone()
	err := g.runRounds(ctx)
	if errors.Is(err, neural.ErrDiverged) {
		err = fmt.Errorf("%w on rank %d in epoch %d at rate %g; lower --rate", err, n.place.Rank, g.epoch, n.rate())
		n.reports.diverged = err
		n.links.Post(divergedRound, []byte(err.Error()))
	}
	if err != nil {
		return nil, err
	}
	return n.finish(ctx)
}

// runRounds trains until the epochs or the patience run out.
func (g *gossiper) runRounds(ctx context.Context) error {
	n := g.node
	checked, err := g.sampleHeld()
	for done := g.t.Done(); !done && err == nil; {
		if err := g.runRound(ctx); err != nil {
			return err
		}
		switch ended := g.mixer.Round; {
		case ended%n.schedule.Rounds == 0:
			err = g.endEpoch(ctx)
			done = g.t.Done()
		case n.target > 0 && ended%int64(config.CheckEvery.Get(n.job.Options)) == 0:
			if _, nodes := g.mixer.StepScale(); !n.onTarget(nodes) {
				err = g.report(ctx, checked)
			}
		}
	}
	return err
}

// sampleHeld returns this node's part of the validation rows, so that a check of all nodes costs
// no more than one of a single model.
func (g *gossiper) sampleHeld() (*dataloader.Rows, error) {
	const enough = 1000
	n, held := g.node, g.t.Data.Held
	parts := min(int64(n.place.Size), held.Count/enough)
	if n.target == 0 || parts < 2 {
		return held, nil
	}
	sample := dataloader.New(n.env.Budget.Derived)
	rows := held.NewIterator()
	rows.Take(0, held.Runs())
	for seen := int64(1); seen <= held.Count; seen++ {
		err := rows.Next(&g.batch, 1)
		if err == nil && seen%parts == int64(n.place.Rank)%parts {
			err = sample.Add(&g.batch, 0)
		}
		if err != nil {
			return nil, err
		}
	}
	return sample, sample.Seal()
}

// runRound takes one step. Every row comes once in an epoch, so a node with more has larger batches.
func (g *gossiper) runRound(ctx context.Context) error {
	const reportEvery = 16 // rounds
	n, t := g.node, g.t
	rejoined, err := g.mixer.Send(ctx)
	if err != nil {
		return err
	}
	round, rounds := g.mixer.Round, n.schedule.Rounds
	epoch, within := int(round/rounds)+1, round%rounds
	if epoch != g.epoch {
		g.rows.Shuffle(t.Settings.Seed+uint64(n.place.Rank)<<32, uint64(epoch))
		g.epoch, g.soFar = epoch, report{}
	}
	if rejoined {
		n.env.Warnf("rank %d rejoins in round %d, of epoch %d, with a neighbour's model", n.place.Rank, round+1, epoch)
		n.replayHistory(round)
	}
	if within%reportEvery == 0 || within == rounds-1 {
		n.env.Progress(run.Stage{Name: fmt.Sprintf("epoch %d", epoch)}, within+1, rounds)
	}

	start := time.Now()
	count := t.Data.Train.Count
	if err := t.NextBatch(g.rows, &g.batch, int(count*(within+1)/rounds-count*within/rounds)); err != nil {
		return err
	}
	seed := t.Settings.Seed<<40 + uint64(round)*uint64(n.place.Size) + uint64(n.place.Rank)
	g.soFar.Loss += g.replica.Gradients(t.Parameters, &g.batch, seed) / t.Settings.RowWeight
	for _, weight := range g.batch.Weights {
		g.soFar.Mass += float64(weight) / t.Settings.RowWeight
	}
	if err := t.CheckLoss(g.soFar.Loss, t.Data.Mass); err != nil {
		return err
	}
	g.soFar.Seconds += time.Since(start).Seconds()

	if err := g.mixer.Wait(ctx); err != nil {
		return err
	}
	if within == rounds-1 {
		g.soFar.Distance = g.mixer.Distance()
	}
	start = time.Now()
	g.mixer.Mix()
	g.soFar.StepScale = g.stepScale()
	t.Optimizer.Rate = n.rate() * g.soFar.StepScale
	t.Optimizer.Update(t.Parameters, g.replica.Gradient)
	g.soFar.Seconds += time.Since(start).Seconds()
	return nil
}

// stepScale makes every row weigh the same in the model that the nodes agree on.
func (g *gossiper) stepScale() float64 {
	place, data := g.node.place, g.t.Data
	scale, _ := g.mixer.StepScale()
	if scale > gossip.MaxStepScale && !g.capped {
		g.capped = true
		g.node.env.Warnf("few nodes hear rank %d, so its steps should be %.3g times as long; they are capped at %d, "+
			"and its rows count for less; add links, or plan with --max-step-scale", place.Rank, scale, gossip.MaxStepScale)
	}
	if g.t.Settings.Optimizer != nn.SGD { // whose steps alone grow with the batch
		scale *= data.Mass * float64(place.Size) / data.Total.Mass
	}
	return min(scale, gossip.MaxStepScale)
}

// report validates the parameters on some rows, and tells all nodes.
func (g *gossiper) report(ctx context.Context, rows *dataloader.Rows) error {
	t, r := g.t, g.soFar
	if err := t.CheckParameters(); err != nil {
		return err
	}
	r.Rows, r.Sent = t.Data.Train.Count, g.node.links.Sent()
	if !t.Data.HasValidation {
		r.Rows += t.Data.Held.Count
	}
	if rows.Count > 0 {
		e, err := t.Evaluate(ctx, t.Parameters, rows, 1)
		if err := cmp.Or(err, t.CheckLoss(e.MeanLoss(), float64(t.Data.Total.Rows))); err != nil {
			return err
		}
		r.ValidationMass = e.Mass.Value()
		r.ValidationLoss = new(e.MeanLoss() * t.Net.LossUnit())
		r.Accuracy = e.Metrics.Report().Accuracy
	}
	body, err := json.Marshal(r)
	if err == nil {
		g.node.links.Post(g.mixer.Round-1, body)
	}
	return err
}

// endEpoch hears how all nodes have done, and keeps the parameters if the mesh was never better.
func (g *gossiper) endEpoch(ctx context.Context) error {
	n, t := g.node, g.t
	if err := g.report(ctx, t.Data.Held); err != nil {
		return err
	}
	if err := n.links.AwaitPosts(ctx, g.mixer.Round-1); err != nil {
		return err
	}
	rateBefore := n.rate()
	n.replayHistory(g.mixer.Round)
	if n.reports.diverged != nil {
		return n.reports.diverged
	}
	result := n.summary(g.mixer.Round)
	p := result.Epochs[len(result.Epochs)-1]
	if t.Improves(p.ValidationLoss, n.reports.keptLoss) {
		n.reports.kept, n.reports.keptLoss = p.Epoch, p.ValidationLoss
		copy(t.Best, t.Parameters)
	}
	if err := n.saveState(ctx); err != nil {
		return err
	}
	line := t.History.Epochs[len(t.History.Epochs)-1].String()
	if p.Distance != nil {
		line += fmt.Sprintf(", distance %.2g", *p.Distance)
	}
	if p.AirSeconds != nil {
		line += fmt.Sprintf("; %.3g s of compute and %.5g s on air", p.ComputeSeconds, *p.AirSeconds)
	}
	t.NoteEpoch(line, n.rate() != rateBefore, n.rate())
	if watch := n.job.Mesh.Watch; watch != nil {
		watch(result)
	}
	return nil
}

// finish waits for the other nodes, and returns the result.
func (n *node) finish(ctx context.Context) (*learn.Result, error) {
	t := n.training
	finished, err := n.links.Finish(ctx)
	if err != nil {
		return nil, err
	}
	rounds := n.roundsDone()
	n.replayHistory(rounds)
	if n.reports.diverged != nil {
		return nil, n.reports.diverged
	}
	r, err := t.Result(n.reports.kept)
	if err != nil {
		return nil, err
	}
	r.Model = r.Model.WithParameters(t.Best)
	r.Model.Importance, err = t.Importance(ctx)
	if err != nil {
		return nil, err
	}
	r.Mesh = n.summary(rounds)
	r.Mesh.Nodes = n.describeNodes(finished)
	r.Mesh.Distance = n.merge(int64(n.reports.kept)*n.schedule.Rounds - 1).Distance
	r.Solving = time.Duration(r.Mesh.ComputeSeconds * float64(time.Second))
	for _, other := range r.Mesh.Nodes {
		r.Rows += other.Rows
	}
	if t.Data.Held.Count == 0 {
		return r, nil
	}
	e, err := t.Evaluate(ctx, t.Best, t.Data.Held, 1)
	if err != nil {
		return nil, err
	}
	r.Validation = new(e.Metrics.Report())
	if t.LearntNothing(e.MeanLoss()*t.Net.LossUnit(), r.Validation) {
		n.env.Warnf("on rank %d the net does no better than a guess that uses no feature; "+
			"try another --rate than %g, more --epochs, or more links", n.place.Rank, t.Settings.Rate)
	}
	return r, nil
}

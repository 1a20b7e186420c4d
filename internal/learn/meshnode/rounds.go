package meshnode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/dist/gossip"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/neural"
	"github.com/covey-ml/covey/internal/run"
)

// gossiper takes a node through the rounds.
type gossiper struct {
	node       *node
	t          *neural.Training
	mixer      *gossip.Mixer
	replica    *nn.Replica
	rows       *dataloader.Iterator
	batch      nn.Batch
	turn       gossip.Turn
	epoch      int    // that rows is in
	soFar      report // of this epoch
	bitsBefore int64  // this epoch
	capped     bool   // the user has been warned that the step scale is
}

// train runs the rounds, waits for the other nodes, and returns the result.
func (n *node) train(ctx context.Context) (*learn.Result, error) {
	t := n.training
	g := &gossiper{
		node: n, t: t, rows: t.Data.Train.NewIterator(),
		mixer:   n.mixer,
		replica: t.Net.Layers().NewReplica(t.Objective(), n.largestBatch(), n.env.Workers),
	}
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
		switch {
		case !g.turn.Judged:
		case (g.turn.Step+1)%n.schedule.Steps == 0:
			err = g.endEpoch(ctx)
			done = g.t.Done()
		default:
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

// runRound averages with the neighbours, and takes a step unless the round is one of agreement.
func (g *gossiper) runRound(ctx context.Context) error {
	if err := g.beginRound(ctx); err != nil {
		return err
	}
	n, steps := g.node, !g.turn.Agreeing
	start := time.Now()
	if steps && n.pace.Corrected {
		if err := g.findGradient(); err != nil {
			return err
		}
		g.step()
	}
	g.mixer.Pack()
	g.soFar.Seconds += time.Since(start).Seconds()
	g.mixer.Send(ctx)

	if steps && !n.pace.Corrected { // while the models travel
		start = time.Now()
		if err := g.findGradient(); err != nil {
			return err
		}
		g.soFar.Seconds += time.Since(start).Seconds()
	}
	if err := g.mixer.Wait(ctx); err != nil {
		return err
	}

	start = time.Now()
	g.mixer.Mix()
	if steps && !n.pace.Corrected {
		g.step()
	}
	n.penalty.shrink(g.mixer.Spans(), n.reports.rateScale)
	g.soFar.Seconds += time.Since(start).Seconds()
	return nil
}

// beginRound finds out what the round is for, and where in which epoch it is.
func (g *gossiper) beginRound(ctx context.Context) error {
	const reportEvery = 16 // steps
	n := g.node
	turn, rejoined, err := g.mixer.Begin(ctx)
	if err != nil {
		return err
	}
	steps := n.schedule.Steps
	epoch, within := int(turn.Step/steps)+1, turn.Step%steps
	if g.turn = turn; epoch != g.epoch {
		g.rows.Shuffle(g.t.Settings.Seed+uint64(n.place.Rank)<<32, uint64(epoch))
		g.epoch, g.soFar, g.bitsBefore = epoch, report{}, g.mixer.Bits
	}
	if rejoined {
		n.env.Warnf("rank %d rejoins in round %d, of epoch %d, with a neighbour's model", n.place.Rank, turn.Step+1, epoch)
		n.replayHistory(turn.Step)
	}
	if !turn.Agreeing && (within%reportEvery == 0 || within == steps-1) {
		n.env.Progress(run.Stage{Name: fmt.Sprintf("epoch %d", epoch)}, within+1, steps)
	}
	return nil
}

// findGradient takes the next batch. Every row comes once in an epoch, so a node with more has larger batches.
func (g *gossiper) findGradient() error {
	n, t := g.node, g.t
	count, steps := t.Data.Train.Count, n.schedule.Steps
	within := g.turn.Step % steps
	if err := t.NextBatch(g.rows, &g.batch, int(count*(within+1)/steps-count*within/steps)); err != nil {
		return err
	}
	n.penalty.setWeightsFor(&g.batch)
	seed := t.Settings.Seed<<40 + uint64(g.turn.Step)*uint64(n.place.Size) + uint64(n.place.Rank)
	g.soFar.Loss += g.replica.Gradients(t.Parameters, &g.batch, seed) / t.Settings.RowWeight
	for _, weight := range g.batch.Weights {
		g.soFar.Mass += float64(weight) / t.Settings.RowWeight
	}
	return t.CheckLoss(g.soFar.Loss, t.Data.Mass)
}

func (g *gossiper) step() {
	g.t.Optimizer.Rate = g.node.rate() * g.stepScale()
	g.t.Optimizer.Update(g.node.mixed, g.replica.Gradient)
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
	g.node.penalty.setWeights()
	if err := t.CheckParameters(); err != nil {
		return err
	}
	r.Rows, r.Sent, r.Bits = t.Data.Train.Count, g.node.links.Sent(), new(g.mixer.Bits-g.bitsBefore)
	r.StepScale = g.stepScale()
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
		g.node.links.Post(g.turn.Step, body)
	}
	return err
}

// endEpoch hears how all nodes have done, and keeps the parameters if the mesh was never better.
func (g *gossiper) endEpoch(ctx context.Context) error {
	n, t := g.node, g.t
	g.soFar.Distance = g.mixer.Distance
	if err := g.report(ctx, t.Data.Held); err != nil {
		return err
	}
	if err := n.links.AwaitPosts(ctx, g.turn.Step); err != nil {
		return err
	}
	rateBefore := n.rate()
	n.replayHistory(g.turn.Step + 1)
	if n.reports.diverged != nil {
		return n.reports.diverged
	}
	result := n.summary(g.turn.Step + 1)
	p := result.Epochs[len(result.Epochs)-1]
	if t.Improves(p.ValidationLoss, n.reports.keptLoss) {
		n.reports.kept, n.reports.keptLoss = p.Epoch, p.ValidationLoss
		copy(t.Best, t.Parameters)
	}
	if err := n.saveState(ctx); err != nil {
		return err
	}
	line := t.History.Epochs[len(t.History.Epochs)-1].String()
	if p.Validated > 0 {
		line += fmt.Sprintf(" over %d of %s", p.Validated, plural.Count(n.place.Size, "node"))
	}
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
	rounds := n.stepsDone()
	n.replayHistory(rounds)
	if n.reports.diverged != nil {
		return nil, n.reports.diverged
	}
	r, err := t.Result(n.reports.kept)
	if err != nil {
		return nil, err
	}
	r.Model = neural.Finished(r.Model, t.Best)
	r.Model.Importance, err = t.Importance(ctx)
	if err != nil {
		return nil, err
	}
	r.Mesh = n.summary(rounds)
	r.Mesh.Nodes = n.describeNodes(finished)
	kept := n.merge(int64(n.reports.kept)*n.schedule.Steps - 1)
	r.Mesh.Accuracy, r.Mesh.Validated, r.Mesh.Distance = kept.Accuracy, kept.Validated, kept.Distance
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
		n.env.Warnf("on rank %d the model does no better than a guess that uses no feature; "+
			"try another --rate than %g, more --epochs, or more links", n.place.Rank, t.Settings.Rate)
	}
	return r, t.ScoreUnseen(ctx, r)
}

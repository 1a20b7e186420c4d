package meshnode

import (
	"cmp"
	"context"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/gossip"
	"github.com/covey-ml/covey/internal/learn/neural"
	"github.com/covey-ml/covey/internal/model"
)

// prepareRounds sets up what a checkpoint may then fill.
func (n *node) prepareRounds(ctx context.Context, rejoins bool) error {
	t := n.training
	if err := n.chooseSettings(); err != nil {
		return public(err)
	}
	n.noteSettings()
	// A sender's model may be on its way while the one before is in use, and each listener is sent a copy.
	senders := len(n.graph.Senders(n.place.Rank))
	copies := 1 + 2*senders + len(n.graph.Listeners(n.place.Rank))
	if n.pace.Corrected {
		copies++
	}
	if n.schedule.Compressed {
		copies += 1 + senders
	}
	if t.Net.Network.Linear { // the penalty's sums, and the weights of a model that is saved
		copies += 3
	}
	if err := n.env.Budget.Reserve(4*int64(copies)*int64(n.schedule.Size), "the neighbours' models"); err != nil {
		return err
	}
	if err := t.Reserve(n.largestBatch()); err != nil {
		return err
	}
	t.Start()
	n.startMixer()
	n.reports = reports{byRound: map[int64]map[int]report{}, rateScale: 1}
	rows := t.Data.Held
	if rows.Count == 0 {
		rows = t.Data.Train
	}
	if rows.Count > 0 {
		if err := t.MeasureStart(ctx, rows); err != nil {
			return err
		}
	}
	return n.openCheckpoints(ctx, rejoins)
}

// startMixer makes the mixer, and has checkpoints hold its state.
func (n *node) startMixer() {
	t := n.training
	n.mixed = t.Parameters
	if t.Net.Network.Linear {
		n.penalty = newPenalty(t, n.schedule, n.place.Size)
		n.mixed = n.penalty.sums
	}
	n.mixer = gossip.NewMixer(n.links, n.place.Rank, n.schedule, n.pace.Corrected, n.mixed)
	t.Extra = n.mixer.State()
	if n.penalty.isSparse() {
		t.Extra = append(t.Extra, n.mixed)
	}
}

// batchAndSteps returns the rows that a node takes in a step on average, and the steps of an epoch.
func (n *node) batchAndSteps() (batch, steps int64) {
	return divide(n.training.Data.Total.Rows, int64(n.place.Size), int64(config.Batch.Get(n.job.Options)))
}

func divide(rows, nodes, wanted int64) (batch, steps int64) {
	batch = max(1, min(wanted, (rows+nodes-1)/nodes))
	return batch, (rows + nodes*batch - 1) / (nodes * batch)
}

// ScheduleOf returns the sizes with which so many nodes would train a model like this one, on as many rows.
func ScheduleOf(m *model.Model, nodes int) (s gossip.Schedule, err error) {
	if _, linear := m.Predictor.(*model.Linear); linear {
		if m, err = neural.LinearAsNet(m); err != nil {
			return s, err
		}
	}
	s.Size = m.Parameters()
	batch := cmp.Or(m.Training.Batch, config.Batch.Get(new(config.Values)))
	_, s.Steps = divide(m.Training.Rows, int64(nodes), int64(batch))
	if network, isNet := m.Predictor.(*model.Network); isNet {
		embedded, width := network.Net.Table()
		s.Table = embedded * width
	}
	return s, nil
}

// chooseSettings fills in what the user left open, alike on every node.
func (n *node) chooseSettings() error {
	t, o := n.training, n.job.Options
	batch, steps := n.batchAndSteps()
	if n.pace.Optimizer != config.OptimizerOf(o) {
		job := *t.Job
		job.Options, t.Job = o.Clone(), &job
		config.Optimizer.Set(job.Options, n.pace.Optimizer)
	}
	t.SetSettings(int(batch), n.pace.Rate, steps)
	embedded, width := t.Net.Layers().Table()
	n.schedule = gossip.Schedule{
		Size: t.Net.Layers().Size, Table: embedded * width, Steps: steps,
		Agreement: int64(n.pace.Agreement), Compressed: config.Compress.Get(o),
	}
	if n.target > 0 {
		n.schedule.CheckEvery = int64(config.CheckEvery.Get(o))
	}
	switch {
	case n.target > 0 && !t.Net.Model.Task().Classifies():
		return usage.Errorf("--target-accuracy needs a label with classes")
	case n.target > 0 && t.Data.Total.Held == 0:
		return usage.Errorf("--target-accuracy needs rows to validate on; add --validate")
	}
	return nil
}

func (n *node) largestBatch() int {
	return int(max(1, (n.training.Data.Train.Count+n.schedule.Steps-1)/n.schedule.Steps))
}

func (n *node) noteSettings() {
	s := n.training.Settings
	graph := config.Topology.Get(n.job.Options) + " (--topology)"
	if n.job.Mesh.Air != nil {
		graph = config.Radio.Get(n.job.Options) + " (--radio)"
	}
	n.env.Notef("%s gossip over %s, with λ = %.4g", plural.Count(n.place.Size, "node"), graph, n.lambda)
	n.env.Notef("%s (--optimizer) at rate %g (--rate), with %s a node and round (--batch), for up to %s (--epochs) of %s",
		s.Optimizer, s.Rate, plural.Count(s.Batch, "row"), plural.Count(s.Epochs, "epoch"), plural.Count(n.schedule.Steps, "round"))
	if n.schedule.Agreement > 0 {
		n.env.Notef("before a model is judged or saved, the nodes average for %s (--agree)",
			plural.Count(n.schedule.Agreement, "round"))
	}
	if s.Patience > 0 {
		n.env.Notef("the epoch with the best mean validation loss is kept, and training stops after %d without gain (--patience)",
			s.Patience)
	}
	if s.Optimizer != nn.SGD && n.place.Size > 1 {
		n.env.Notef("%s learns poorly on a mesh unless all nodes have a like mix of classes; sgd does not need that", s.Optimizer)
	}
	if stripes := n.schedule.Stripes(); stripes > 1 {
		n.env.Notef("the embedding table is large, so a round averages one of its %d stripes", stripes)
	}
}

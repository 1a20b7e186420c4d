package meshnode

import (
	"context"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/gossip"
)

// prepareRounds sets up what a checkpoint may then fill.
func (n *node) prepareRounds(ctx context.Context, rejoins bool) error {
	t := n.training
	if err := n.chooseSettings(); err != nil {
		return public(err)
	}
	n.noteSettings()
	// A sender's model may be on its way while the one before is in use, and each listener is sent a copy.
	copies := 1 + 2*len(n.graph.Senders(n.place.Rank)) + len(n.graph.Listeners(n.place.Rank))
	if err := n.env.Budget.Reserve(4*int64(copies)*int64(n.schedule.Size), "the neighbours' models"); err != nil {
		return err
	}
	if err := t.Reserve(n.largestBatch()); err != nil {
		return err
	}
	t.Start()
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

// chooseSettings fills in what the user left open, alike on every node. The batch is what a node
// takes in a round on average.
func (n *node) chooseSettings() error {
	const tableRate = 0.05 // of SGD for a net with an embedding table, whose rows get few and small gradients
	t, o := n.training, n.job.Options
	rows, nodes := t.Data.Total.Rows, int64(n.place.Size)
	batch := min(int64(config.Batch.Get(o)), (rows+nodes-1)/nodes)
	rounds := (rows + nodes*batch - 1) / (nodes * batch)
	embedded, width := t.Net.Layers().Table()
	rate := config.DefaultRates[config.OptimizerOf(o)]
	if embedded > 0 && config.OptimizerOf(o) == nn.SGD {
		rate = tableRate
	}
	t.SetSettings(int(batch), rate, rounds)
	n.schedule = gossip.Schedule{Size: t.Net.Layers().Size, Table: embedded * width, Rounds: rounds}
	n.lambda = n.graph.Lambda()
	switch {
	case n.target > 0 && !t.Net.Model.Task().Classifies():
		return usage.Errorf("--target-accuracy needs a label with classes")
	case n.target > 0 && t.Data.Total.Held == 0:
		return usage.Errorf("--target-accuracy needs rows to validate on; add --validate")
	}
	return nil
}

func (n *node) largestBatch() int {
	return int(max(1, (n.training.Data.Train.Count+n.schedule.Rounds-1)/n.schedule.Rounds))
}

func (n *node) noteSettings() {
	s := n.training.Settings
	graph := config.Topology.Get(n.job.Options) + " (--topology)"
	if n.job.Mesh.Air != nil {
		graph = config.Radio.Get(n.job.Options) + " (--radio)"
	}
	n.env.Notef("%s gossip over %s, with λ = %.4g", plural.Count(n.place.Size, "node"), graph, n.lambda)
	n.env.Notef("%s (--optimizer) at rate %g (--rate), with %s a node and round (--batch), for up to %s (--epochs) of %s",
		s.Optimizer, s.Rate, plural.Count(s.Batch, "row"), plural.Count(s.Epochs, "epoch"), plural.Count(n.schedule.Rounds, "round"))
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

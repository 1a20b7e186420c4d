package meshnode

import (
	"context"
	"fmt"
	"strconv"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/gossip"
)

// pace is the settings that must be the same on all nodes, and that one could not work out alone.
type pace struct {
	Corrected bool
	Optimizer nn.Method
	Rate      float64 // the default
	Agreement int     // rounds
}

// agreeOnPace finds them, and scales a linear model's features.
func (n *node) agreeOnPace(ctx context.Context, group comm.Group) (err error) {
	t, o := n.training, n.job.Options
	mine := pace{Corrected: config.Update.Get(o) == config.Corrected && n.job.Origin == nil}
	if mine.Optimizer, err = n.chooseOptimizer(ctx, group, mine.Corrected); err != nil {
		return err
	}
	mine.Rate = n.netRate(mine.Optimizer)
	if t.Net.Network.Linear {
		if mine.Rate, err = n.scaleFeatures(ctx, group); err != nil {
			return err
		}
	}
	if mine.Corrected {
		mine.Agreement = gossip.AgreementRounds(n.graph, n.lambda, config.Compress.Get(o))
	}
	mine.Agreement = config.Agree.Or(o, mine.Agreement)
	if mine.Corrected && mine.Optimizer == nn.SGD {
		mine.Rate *= n.rateFactor()
	}
	all, err := comm.AllGatherValue(ctx, group, mine)
	if err != nil {
		return err
	}
	n.pace = all[0] // processors may round λ differently
	for _, theirs := range all {
		n.pace.Rate = min(n.pace.Rate, theirs.Rate)
	}
	n.pace.Rate, err = strconv.ParseFloat(fmt.Sprintf("%.2g", n.pace.Rate), 64)
	return err
}

// chooseOptimizer replaces a default other than SGD if the nodes' labels differ. Each node would divide its
// gradients by their own size, and no correction undoes that.
func (n *node) chooseOptimizer(ctx context.Context, group comm.Group, corrected bool) (nn.Method, error) {
	const unlike = 0.1
	o := n.job.Options
	method := config.OptimizerOf(o)
	if method == nn.SGD || !corrected || config.Optimizer.Given(o) {
		return method, nil
	}
	share, err := n.labelsBetweenNodes(ctx, group)
	if err != nil || !(share > unlike) {
		return method, err
	}
	n.env.Notef("the nodes differ in their labels, by %.0f%% of the variance, so sgd replaces %s (--optimizer)", 100*share, method)
	return nn.SGD, nil
}

// netRate returns the default rate of a net on one node.
func (n *node) netRate(method nn.Method) float64 {
	const tableRate = 0.05 // of SGD for a net with an embedding table, whose rows get few and small gradients
	if embedded, _ := n.training.Net.Layers().Table(); embedded > 0 && method == nn.SGD {
		return tableRate
	}
	return config.DefaultRates[method]
}

// rateFactor returns by how much this node could raise the rate. A round of n nodes takes n batches, and so can
// go n times as far, until the curvature of the loss forbids it. That comes sooner where the nodes are slow to
// agree, and at a node that has long steps and keeps much of them when it averages.
func (n *node) rateFactor() float64 {
	const largest, forEachGap, largestKept = 5, 11, 1.7 // all three allow a ring of five equal nodes the same
	const largestWithTable = 2                          // whose rate is raised already
	t, rank, nodes := n.training, n.place.Rank, float64(n.place.Size)
	length := min(n.graph.StepScales()[rank], gossip.MaxStepScale) * t.Data.Mass * nodes / t.Data.Total.Mass
	factor := min(nodes, largest, forEachGap*(1-n.lambda), largestKept/(length*n.graph.Weight(rank, rank)))
	switch embedded, _ := t.Net.Layers().Table(); {
	case t.Net.Network.Linear: // whose rate allows for the loss
	case !t.Net.Loss().Kind.Bounded(): // a step that is too long makes the next one longer
		return 1
	case embedded > 0:
		factor = min(factor, largestWithTable)
	}
	if factor > 1 {
		return factor
	}
	return 1
}

package meshnode

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/neural"
)

func isLinear(o *config.Values) bool { return config.ModelName(o) == config.LinearModel }

// checkLinear refuses the options of linear models that need all rows in one place, or another solver.
func checkLinear(o *config.Values) error {
	for _, option := range []*config.Option{
		config.Solver.Option, config.Iterations.Option, config.Tolerance.Option,
		config.Set.Option, config.KeepModels.Option,
	} {
		if option.Given(o) {
			return usage.Errorf("a mesh trains one linear model by SGD, for --epochs; drop --%s", option.Name)
		}
	}
	switch {
	case len(config.L1.Get(o)) > 1 || len(config.L2.Get(o)) > 1:
		return usage.Errorf("a mesh trains one model; give --l1 and --l2 one value each")
	case slices.Contains(config.Cross.Get(o), config.AutoCross):
		return usage.Errorf("a mesh cannot search for crosses; name them, as in --cross A:B")
	case config.MultiLabel.Get(o):
		return usage.Errorf("a mesh takes one label a row, and not --multi-label")
	case config.NoIntercept.Get(o):
		return usage.Errorf("a mesh centres numbers, and so always fits an intercept; pass --no-intercept=false")
	}
	return nil
}

// withPriorAsNet returns the job with a linear model of --init in the form in which it is trained.
func withPriorAsNet(job *learn.Job) (_ *learn.Job, err error) {
	if job.Prior == nil || job.Prior.Predictor.ModelName() != config.LinearModel {
		return job, nil
	}
	changed := *job
	changed.Prior, err = neural.LinearAsNet(job.Prior)
	return &changed, err
}

// scaleFeatures gives every feature of a linear model a scale at which one rate suits all, and returns that rate.
//
// In a row with k features (x·v)² ≤ k·Σⱼ xⱼ²·vⱼ², so the mean of k·xⱼ² bounds the curvature along feature j,
// but for the loss's own. A rare feature is taken to come at least once in a node's batch, which is when it moves.
func (n *node) scaleFeatures(ctx context.Context, group comm.Group) (rate float64, err error) {
	const defaultL2 = 1
	const share = 0.4 // of the step that the bound allows, before momentum and the rate factor
	t, o := n.training, n.job.Options
	how := &t.Net.Model.Training
	how.L1, how.L2 = 0, defaultL2
	if l1, l2 := config.L1.Get(o), config.L2.Get(o); len(l1)+len(l2) > 0 {
		how.L1, how.L2 = floats.Sum(l1), floats.Sum(l2) // of one value or none
	}
	means, err := n.measureFeatures(ctx, group)
	if err != nil {
		return 0, err
	}
	features := t.Net.Model.Pipeline.Features()
	breadth, label := means[features], means[features+1]
	curvature := curvatureOf(t.Net.Loss().Kind, label) * breadth
	batch, _ := n.batchAndSteps()
	scales := kernel.Floats(features)
	for j := range scales {
		scale := 1.0
		if first := t.Net.Network.Scales; len(first) > 0 {
			scale = float64(first[j])
		}
		penalty := how.L2 * scale * scale / t.Data.Total.Mass / curvature
		scales[j] = float32(scale / math.Sqrt(means[j]/breadth+1/float64(batch)+penalty))
	}
	t.Net.Rescale(scales)
	return share / curvature, nil
}

// curvatureOf returns about the largest second derivative of a loss.
func curvatureOf(kind loss.Kind, meanLabel float64) float64 {
	switch kind {
	case loss.Logistic, loss.Soft:
		return 0.25
	case loss.Softmax:
		return 0.5
	case loss.Poisson:
		return max(meanLabel, 1)
	}
	return 1
}

package neural

import (
	"slices"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// On a mesh, a linear model is trained as a net of one layer.

func linearLayer(pipeline *feature.Pipeline, outputs int) nn.Spec {
	if isSparse(pipeline) {
		return nn.Spec{{Kind: nn.Embed, Size: []int{outputs}}}
	}
	return nn.Spec{{Kind: nn.Dense, Size: []int{outputs}}}
}

// LinearAsNet returns a linear model as such a net.
func LinearAsNet(m *model.Model) (*model.Model, error) {
	linear, outputs := m.Predictor.(*model.Linear), m.Loss.Outputs
	network := &model.Network{Linear: true, Layers: linearLayer(m.Pipeline, outputs).String(), Spread: 1}
	if err := network.LayOut(m.Pipeline.Features(), outputs); err != nil {
		return nil, err
	}
	network.Parameters = kernel.Floats(network.Net.Size)
	for k, weight := range slices.Concat(linear.Dense(), linear.Intercepts) {
		network.Parameters[k] = float32(weight)
	}
	return m.WithPredictor(network), nil
}

// Finished returns a net with some parameters, or the linear model that it stands for.
func Finished(m *model.Model, parameters []float32) *model.Model {
	network, outputs := m.Predictor.(*model.Network), m.Loss.Outputs
	if !network.Linear {
		return m.WithParameters(parameters)
	}
	weights := len(parameters) - outputs
	linear := &model.Linear{Weights: make([]float64, weights), Intercepts: network.Scores(nil, parameters[weights:])}
	for k := range linear.Weights {
		linear.Weights[k] = float64(parameters[k]) * float64(network.Scales[k/outputs]) * network.Spread
	}
	return m.WithPredictor(linear)
}

// Rescale gives a linear model's features other scales, and keeps the weights that it starts from.
func (n *Net) Rescale(scales []float32) {
	outputs := n.Model.Loss.Outputs
	for k := range max(len(n.prior)-outputs, 0) {
		n.prior[k] /= scales[k/outputs]
	}
	n.Network.Scales = scales
}

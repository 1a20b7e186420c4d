package neural

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// Net is a model without parameters, and what its first ones are made from.
type Net struct {
	Model   *model.Model
	Network *model.Network // the model's predictor
	Pixels  bool           // the features are the numbers of an image

	prior []float32 // the parameters to go on from; the rest is for a new net

	design     *featurize.Design
	crosses    []string
	biases     []float64
	pretrained *pretrained
}

// Layers returns the net's layers.
func (n *Net) Layers() *nn.Net { return n.Network.Net }

// Loss returns the loss in the net's own units.
func (n *Net) Loss() loss.Loss {
	l := n.Model.Loss
	l.Delta /= n.Network.Spread
	return l
}

// LossUnit turns a loss from the net's units to the user's.
func (n *Net) LossUnit() float64 { return n.Network.Spread * n.Network.Spread }

// NetOf returns the Net that goes on from a model.
func NetOf(m *model.Model) *Net {
	n := &Net{Model: m.WithParameters(nil), prior: m.Predictor.(*model.Network).Parameters}
	n.Network = n.Model.Predictor.(*model.Network)
	return n
}

// ContinueNet returns the Net of --init, and loads the dataset for it.
func ContinueNet(ctx context.Context, env *run.Env, job *learn.Job, set *colstore.Dataset) (*Net, error) {
	if job.Origin != nil {
		return migratedNet(ctx, env, job, set)
	}
	o, prior := job.Options, job.Prior
	path, weight := config.Init.Get(o), config.Weight.Get(o)
	switch {
	case table.Key(config.Label.Get(o)) != table.Key(prior.Label.Name):
		return nil, usage.Errorf("%s predicts %s, so --label cannot name another column", path, table.Quote(prior.Label.Name))
	case config.Loss.Or(o, prior.Loss.Kind).For(prior.Task()) != prior.Loss.Kind:
		return nil, usage.Errorf("%s has the %s loss, so --loss cannot name another", path, prior.Loss.Kind.Flag())
	case config.Weight.Given(o) && set.Column(weight) < 0:
		return nil, usage.Errorf("there is no column %s", table.Quote(weight))
	case config.SetsThreshold(o) && prior.Task() != task.Binary:
		return nil, score.ErrThreshold
	}
	n := NetOf(prior)
	n.Model.Layout.Weight = weight
	n.Model.Training.ClassWeight = config.ClassWeight.Get(o)
	n.Model.Threshold, n.Model.Training.Cost = job.Threshold(prior.Label), job.Cost(prior.Label)
	if n.Network.Linear {
		env.Notef("training the linear model of %s further", path)
	} else {
		env.Notef("training the net of %s further, with its features and layers", path)
	}
	return n, ingest.LoadLocal(ctx, env, set)
}

// givenLayers returns the hidden layers that the options name, or nil.
func givenLayers(o *config.Values) (nn.Spec, error) {
	if !config.Layers.Given(o) && config.ModelName(o) != config.CNN {
		return nil, nil
	}
	spec, err := nn.ParseSpec(config.Layers.Or(o, nn.ReferenceCNN))
	if err != nil {
		return nil, usage.Errorf("--layers: %w", err)
	}
	if slices.ContainsFunc(spec, func(item nn.Item) bool { return item.Kind == nn.Factors }) {
		return nil, usage.Errorf("--layers cannot list fm; use --model fm with --factors")
	}
	return spec, nil
}

// builder is the state of NewNet.
type builder struct {
	env      *run.Env
	options  *config.Values
	schema   *featurize.Schema
	net      *Net
	layers   nn.Spec        // the hidden ones; nil until given or chosen
	training model.Training // how the features are made
}

// NewNet decides the features and layers from a dataset, whose columns are as spec says.
func NewNet(ctx context.Context, env *run.Env, job *learn.Job, set *colstore.Dataset, spec featurize.Spec) (*Net, error) {
	schema, err := job.InferSchema(ctx, env, set, spec)
	if err != nil {
		return nil, err
	}
	return netOfSchema(ctx, env, job, schema)
}

func netOfSchema(ctx context.Context, env *run.Env, job *learn.Job, schema *featurize.Schema) (_ *Net, err error) {
	n := &Net{Network: &model.Network{Linear: config.ModelName(job.Options) == config.LinearModel}}
	b := &builder{env: env, options: job.Options, schema: schema, net: n}
	b.training.ClassWeight, b.training.Cost = config.ClassWeight.Get(job.Options), job.Cost(schema.Label)
	b.layers, _ = givenLayers(job.Options) // Check has seen them

	// What follows a dense layer no longer depends on the features' order.
	front := b.layers
	if i := slices.IndexFunc(front, func(item nn.Item) bool { return item.Kind == nn.Dense || item.Kind == nn.Embed }); i >= 0 {
		front = front[:i]
	}
	n.Pixels = schema.Image() != nil || front.Spatial()
	switch {
	case n.Pixels && config.ModelName(job.Options) == config.FM:
		err = usage.Errorf("--model fm does not take images; use --model cnn")
	case n.Pixels:
		err = b.takePixels(ctx)
	default:
		err = b.takeFeatures(ctx)
	}
	if err != nil {
		return nil, err
	}
	d := n.design
	target, err := d.Target(ctx, d.Loss, true)
	if err != nil {
		return nil, err
	}
	pipeline := d.WholePipeline()
	if config.Vectors.Given(job.Options) {
		if err := b.takeVectors(ctx, pipeline); err != nil {
			return nil, err
		}
	}
	n.biases = target.Intercepts
	n.Model = &model.Model{
		Label: d.Label, Loss: target.UserLoss(), Threshold: job.Threshold(d.Label), Pipeline: pipeline, Predictor: n.Network,
		Layout:     learn.Layout(d, slices.Repeat([]bool{true}, len(d.Columns))),
		Importance: make([]float64, len(pipeline.Terms)), Training: b.training,
	}
	if job.Shared != nil && idColumns(pipeline) < 2 {
		return nil, learn.ErrUnsuited
	}
	return n, b.layOut(target, pipeline.Features())
}

// layOut adds the output layer, and finds the shapes of all.
func (b *builder) layOut(target *featurize.Target, features int) error {
	network := b.net.Network
	layers := slices.Concat(b.layers, nn.Spec{{Kind: nn.Dense, Size: []int{target.Loss.Outputs}}})
	if config.ModelName(b.options) == config.FM {
		layers = b.addMachine(layers)
	}
	if network.Linear {
		layers = linearLayer(b.net.Model.Pipeline, target.Loss.Outputs)
	}
	network.Layers = layers.String()
	network.Center, network.Spread = target.Center, target.Spread
	if err := network.LayOut(features, target.Loss.Outputs); err != nil {
		if config.Layers.Given(b.options) {
			return usage.Errorf("--layers: %w", err)
		}
		return usage.Errorf("--model %s: %w", config.ModelName(b.options), err)
	}
	shape := fmt.Sprintf("layers (--layers) %s, and an output layer", b.layers)
	if network.Machine != nil {
		shape = describeMachine(network.Net)
	} else if network.Linear {
		shape = "a linear model"
	}
	b.env.Notef("%s: %s from %s", shape, plural.Count(network.Net.Size, "parameter"), plural.Count(features, "feature"))
	return nil
}

// takePixels makes the features the numbers of an image, in order.
func (b *builder) takePixels(ctx context.Context) (err error) {
	o := b.options
	for _, option := range []*config.Option{config.Vectors.Option, config.Cross.Option, config.MinCount.Option, config.Bins.Option} {
		if option.Given(o) && option.Value(o) != any(feature.BinsNone) {
			return usage.Errorf("--%s does not apply to images", option.Name)
		}
	}
	b.net.design, err = featurize.Pixels(ctx, b.schema)
	if err != nil {
		return err
	}
	b.training.Style.Bins = feature.BinsNone
	numbers, image := b.net.design.Pipeline.Features(), b.schema.Image()
	side := int(math.Sqrt(float64(numbers)))
	switch {
	case len(image) == 2:
		b.net.Network.Image = []int{image[0], image[1], 1}
	case len(image) == 3:
		b.net.Network.Image = image
	case config.Layers.Given(o) || b.layers == nil:
	case side*side == numbers:
		b.env.Notef("the %d numbers of a row are taken as a square image (image:%dx%d in --layers)", numbers, side, side)
		b.layers = slices.Insert(b.layers, 0, nn.Item{Kind: nn.Image, Size: []int{side, side}})
	default:
		return usage.Errorf("--model cnn needs images, and the %d numbers of a row make no square; "+
			"give their shape as in --layers image:HxW,%s", numbers, b.layers)
	}
	if b.layers == nil {
		b.layers, err = nn.ParseSpec(layersForDense)
	}
	return err
}

// The hidden layers of --model mlp.
const (
	layersForDense   = "dense:256,relu,dropout:0.1,dense:128,relu"
	layersForSparse  = "embed:32,relu,dropout:0.1,dense:32,relu"
	layersForVectors = "dropout:0.3,dense:128,relu,dense:64,relu"
)

// Ngrams returns the longest run of words that a new net takes.
func Ngrams(o *config.Values) int {
	if config.Vectors.Given(o) {
		return config.Ngrams.Or(o, 1)
	}
	return config.Ngrams.Get(o)
}

// takeFeatures makes the features that a linear model would have, and the numbers' own values.
func (b *builder) takeFeatures(ctx context.Context) error {
	const manyNumbers = 64
	o, how := b.options, &b.training
	how.Style = feature.Style{Bins: config.Bins.Or(o, feature.BinsQuantile), Ngrams: Ngrams(o), Straight: true}
	how.Style.Chars = config.CharsOf(o)
	numbers := 0
	for _, c := range b.schema.Columns {
		if c.Column.Kind == feature.Numeric {
			numbers++
		}
	}
	if numbers > manyNumbers && !config.Bins.Given(o) {
		how.Style.Bins = feature.BinsNone
		b.env.Notef("the %d numeric columns are scaled and not binned (--bins)", numbers)
	}
	how.MinCount = float64(config.MinCount.Get(o))
	d, err := featurize.Inputs(ctx, b.schema, how.Style, how.MinCount)
	if err != nil {
		return err
	}
	b.net.design = d
	var crosses []*feature.Term
	for _, cross := range config.Cross.Get(o) {
		if cross == config.NoCross {
			continue
		}
		term, err := d.Cross(cross)
		if err != nil {
			return err
		}
		crosses = append(crosses, term)
		b.net.crosses = append(b.net.crosses, d.Pipeline.Title(term))
	}
	if err := d.Add(ctx, crosses); err != nil {
		return err
	}
	return b.chooseLayers(d.WholePipeline())
}

// chooseLayers chooses them if none were given, and has a first dense layer visit only the features
// present if they are few.
func (b *builder) chooseLayers(pipeline *feature.Pipeline) (err error) {
	const manyFeatures = 1 << 16
	features, vectors, sparse := pipeline.Features(), config.Vectors.Given(b.options), isSparse(pipeline)
	switch {
	case features == 0 && !vectors:
		err = errors.New("the columns give no feature; lower --min-count, or check them with covey inspect")
	case config.ModelName(b.options) == config.FM:
	case b.layers == nil && vectors:
		b.layers, err = nn.ParseSpec(layersForVectors)
	case b.layers == nil && sparse:
		b.layers, err = nn.ParseSpec(layersForSparse)
	case b.layers == nil:
		b.layers, err = nn.ParseSpec(layersForDense)
	case vectors || !sparse:
	case b.layers[0].Kind == nn.Dense:
		b.layers[0].Kind = nn.Embed
	case b.layers[0].Kind != nn.Embed && features > manyFeatures:
		b.env.Warnf("layer 1, %s, works on all %d features of every row, which is slow; start --layers with embed:N",
			b.layers[0], features)
	}
	return err
}

// isSparse reports whether a row has few of many features.
func isSparse(pipeline *feature.Pipeline) bool {
	const sparseShare, fewFeatures = 1.0 / 8, 256
	present := 0.0
	for _, term := range pipeline.Terms {
		present += term.Density
	}
	return pipeline.Features() > fewFeatures && present < sparseShare*float64(pipeline.Features())
}

// ReleaseDesign frees what a new net's features were inferred from.
func (n *Net) ReleaseDesign(env *run.Env) {
	if n.design != nil {
		env.Budget.Release(n.design.Release())
	}
}

// starter returns a function that fills each block of the first parameters in turn. Within the table, a block
// is whole rows.
func (n *Net) starter(seed uint64) func(block []float32, from int) {
	if n.prior != nil {
		return func(block []float32, from int) { copy(block, n.prior[from:]) }
	}
	present := 0.0
	for _, term := range n.Model.Pipeline.Terms {
		if term.IsText() || term.Parts[0].Op == feature.Chars { // the squares of their values sum to 1
			present++
		} else {
			present += term.Density
		}
	}
	random := n.Layers().NewStarter(seed, present)
	words := func([]float32, int) {}
	if n.pretrained != nil {
		words = n.pretrained.filler(n.Model.Pipeline)
		n.pretrained = nil
	}
	return func(block []float32, from int) {
		if n.Network.Linear {
			clear(block)
		} else {
			random.Next(block)
		}
		words(block, from)
		for k, bias := range n.biases {
			if at := n.Layers().Size - len(n.biases) + k - from; at >= 0 && at < len(block) {
				block[at] = float32(bias)
			}
		}
	}
}

package model

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// Network is the Predictor that is a neural net. Its input is the pipeline's features, with each word
// of a text divided by the square root of the number of words, and then multiplied by Scales.
type Network struct {
	Layers string `json:"layers"`          // as --layers, with the output layer
	Image  []int  `json:"image,omitempty"` // the height, width and channels that the features form
	// Machine is the shape of the factorisation machine with which the layers start, if they do.
	Machine *nn.Machine `json:"machine,omitempty"`
	// A score is Center + Spread·output.
	Center float64 `json:"center,omitempty"`
	Spread float64 `json:"spread"`

	// Linear marks a linear model in training, as a net of one layer. Its words keep their values.
	Linear bool `json:"-"`

	Scales     []float32 `json:"-"` // by feature; none if all are 1
	Parameters []float32 `json:"-"` // with kernel.Slack; without them a Scorer gives only Input
	Net        *nn.Net   `json:"-"` // set by LayOut
	Remote     *Remote   `json:"-"` // nil unless the parameters are spread over the ranks that train them
}

// Remote stands in for parameters that are too many for one rank.
type Remote struct {
	Nonzero int
	Write   func(io.Writer) error // as little-endian bytes
}

// LayOut sets Net for the given numbers of features and outputs.
func (n *Network) LayOut(features, outputs int) error {
	spec, err := nn.ParseSpec(n.Layers)
	if err != nil {
		return err
	}
	input := nn.Shape{Channels: features}
	if len(n.Image) == 3 && slices.Min(n.Image) > 0 && n.Image[0] <= features/n.Image[1]/n.Image[2] {
		input = nn.ImageShape(n.Image)
	}
	if input.Size() != features || (n.Image != nil) != (input.Height > 0) {
		return fmt.Errorf("an image of %v does not fit %d features", n.Image, features)
	}
	var machine nn.Machine
	if n.Machine != nil {
		machine = *n.Machine
		machine.Outputs = outputs
	}
	n.Net, err = nn.New(spec, input, machine)
	return err
}

// Scale applies Scales to a batch.
func (n *Network) Scale(b *nn.Batch) {
	if len(n.Scales) == 0 {
		return
	}
	for i, j := range b.Features {
		b.Values[i] *= n.Scales[j]
	}
}

// Scores appends to dst the scores for the net's outputs.
func (n *Network) Scores(dst []float64, outputs []float32) []float64 {
	for _, x := range outputs {
		dst = append(dst, float64(float64(x)*n.Spread)+n.Center)
	}
	return dst
}

// Type implements Predictor.
func (*Network) Type() string { return "net" }

// ModelName implements Predictor.
func (n *Network) ModelName() string {
	if n.Net.Machine() != nil {
		return "fm"
	}
	if slices.ContainsFunc(n.Net.Layers, func(l nn.Layer) bool { return l.Kind == nn.Conv }) {
		return "cnn"
	}
	return "mlp"
}

// Size implements Predictor.
func (n *Network) Size() (parameters, nonzero int) {
	if n.Remote != nil {
		return n.Net.Size, n.Remote.Nonzero
	}
	return len(n.Parameters), countNonzero(n.Parameters)
}

// Finite implements Predictor.
func (n *Network) Finite() bool {
	return !notFinite(float64(kernel.MaxAbs(n.Parameters)) + float64(kernel.MaxAbs(n.Scales)) + n.Center + n.Spread)
}

func (n *Network) writeHeader(h *header) { h.Network = n }

func (n *Network) readHeader(h *header) error {
	if h.Network == nil {
		return container.ErrDamaged
	}
	*n, h.Network = *h.Network, nil
	for layer := range strings.SplitSeq(n.Layers, ",") {
		if _, err := nn.ParseSpec(layer); err != nil {
			return errUnknown("layer", layer)
		}
	}
	return nil
}

// Encode implements Predictor. It leaves the parameters' bytes to writeRest.
func (n *Network) Encode(e *container.Encoder) {
	e.Bytes(kernel.View[byte](n.Scales))
	e.Int(4 * n.Net.Size)
	e.Claimed += n.claim()
}

// claim returns the memory for scoring a row that the parameters' bytes do not justify.
func (n *Network) claim() int { return max(0, n.Net.ScoringBytes()-claimPerByte*4*n.Net.Size) }

func (n *Network) writeRest(w io.Writer) error {
	if n.Remote != nil {
		return n.Remote.Write(w)
	}
	_, err := w.Write(kernel.View[byte](n.Parameters))
	return err
}

// Decode implements Predictor.
func (n *Network) Decode(d *container.Decoder, m *Model) bool {
	for _, list := range []*[]float32{&n.Scales, &n.Parameters} {
		data := d.Bytes()
		*list = kernel.Floats(len(data) / 4)
		copy(kernel.View[byte](*list), data)
	}
	features := m.Pipeline.Features()
	larger := func(c *feature.Column) bool { return n.Image != nil && table.Pixels(c.Shape) > features }
	rescaled := n.Center != 0 || n.Spread != 1
	if rescaled && m.Task().Classifies() || slices.ContainsFunc(m.Pipeline.Columns, larger) {
		return false
	}
	fits := n.LayOut(features, m.Loss.Outputs) == nil && n.Net.Size == len(n.Parameters) &&
		n.Net.Outputs() == m.Loss.Outputs && (len(n.Scales) == 0 || len(n.Scales) == features)
	return fits && d.Claim(n.claim())
}

// WithParameters returns the model, which must be a net, with other parameters. It does not copy them.
func (m *Model) WithParameters(parameters []float32) *Model {
	network := *m.Predictor.(*Network)
	network.Parameters, network.Remote = parameters, nil
	return m.WithPredictor(&network)
}

// WithPredictor returns the model with another predictor of the same features.
func (m *Model) WithPredictor(p Predictor) *Model {
	return &Model{
		Predictor: p, Label: m.Label, Loss: m.Loss, Threshold: m.Threshold, Layout: m.Layout,
		Pipeline: m.Pipeline, Training: m.Training, Importance: m.Importance,
	}
}

// netScorer is the RowScorer of a Network.
type netScorer struct {
	network *Network
	texts   []*feature.Term
	input   nn.Batch
	pass    *nn.Pass // nil without parameters
	context *nn.Context
	outputs []float32
}

// NewRowScorer implements Predictor.
func (n *Network) NewRowScorer(m *Model) RowScorer {
	s := &netScorer{network: n}
	for _, t := range m.Pipeline.Terms {
		if t.IsText() && !n.Linear {
			s.texts = append(s.texts, t)
		}
	}
	if n.Parameters != nil {
		s.pass = n.Net.NewPass(1, 0, len(n.Net.Layers), false)
	}
	return s
}

// Input returns the last row's features and their values before Scales. The model must be a net.
func (s *Scorer) Input() ([]uint32, []float32) { return s.predictor.(*netScorer).input.Row(0) }

// Score runs the net on a batch of one row, so that a row's score never depends on its neighbours.
func (s *netScorer) Score(dst []float64, entries []feature.Entry) ([]float64, error) {
	if err := s.setInput(entries); err != nil || s.pass == nil {
		return dst, err
	}
	n := s.network
	n.Scale(&s.input)
	s.pass.Begin(&s.input, 0, 1, 0)
	s.pass.Forward(n.Parameters)
	return n.Scores(dst, s.pass.Values(s.pass.To)), nil
}

// Contributions implements Explainer for the last row of a factorisation machine without other layers.
func (s *netScorer) Contributions(m *Model, entries []feature.Entry, p Prediction) {
	if s.context == nil {
		s.context = s.network.Net.NewContext(s.network.Parameters)
	}
	s.context.Share(s.pass)
	for i := range entries {
		s.outputs = s.context.Contribution(s.outputs[:0], s.input.Features[i], s.input.Values[i])
		entries[i].Value = m.behind(p, func(k int) float64 { return float64(s.outputs[k]) * s.network.Spread })
	}
}

func (s *netScorer) setInput(entries []feature.Entry) error {
	b := &s.input
	b.Features, b.Values, b.Ends = b.Features[:0], b.Values[:0], b.Ends[:0]
	for _, e := range entries {
		if math.Abs(e.Value) > math.MaxFloat32 {
			return errOverflow
		}
		b.Features = append(b.Features, uint32(e.Feature))
		b.Values = append(b.Values, float32(e.Value))
	}
	b.Ends = append(b.Ends, len(b.Features))
	for _, t := range s.texts {
		from, _ := slices.BinarySearch(b.Features, uint32(t.First))
		to, _ := slices.BinarySearch(b.Features, uint32(t.First+t.Keys.Len()))
		kernel.Fill(b.Values[from:to], float32(1/math.Sqrt(float64(to-from))))
	}
	return nil
}

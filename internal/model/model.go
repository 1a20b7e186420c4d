// Package model is the model file and the one path by which rows are scored.
package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/dict"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/loss"
	"github.com/covey-ml/covey/internal/metric"
	"github.com/covey-ml/covey/internal/table"
)

// A model file, in the envelope of package frame, has only an index:
//
//	Model as JSON, compressed | each term's keys | weights, or a net's scales and parameters
//
// It holds no time or path, so equal training gives equal bytes.
const version = 1

// The types of model.
const (
	Linear = "linear"
	Net    = "net"
)

// Model is everything that scoring needs. It must not change once it has been used.
type Model struct {
	Type      string          `json:"type"`
	Label     *feature.Label  `json:"label"`
	Loss      loss.Loss       `json:"loss"`
	Threshold float64         `json:"threshold,omitempty"` // of two classes
	Layout    Layout          `json:"layout"`
	Recipe    *feature.Recipe `json:"recipe"`
	Training  Training        `json:"training"`

	Intercepts []float64 `json:"intercepts"` // by output; a net has none
	Importance []float64 `json:"importance"` // by term, as design.Fitted has it
	Weights    []float64 `json:"-"`          // by feature, then output; a net has none
	Network    *Network  `json:"network,omitempty"`

	namesOnce sync.Once
	names     map[string]int
	spellings spellings
	parents   map[string]bool // the keys of objects that hold columns
}

// Layout is the table that the model was trained from, which files without a header are matched to.
type Layout struct {
	Naming   table.Naming    `json:"naming"`
	Columns  []string        `json:"columns"`  // in the file's order, without those that the format adds
	Features []int           `json:"features"` // which of them were features
	Weight   string          `json:"weight,omitempty"`
	Reading  json.RawMessage `json:"reading,omitempty"`
}

// Training is how the model was made, for reports and for training that starts from it. Of a net,
// Solver is the optimiser, Iterations the epochs, Objective the last one's mean loss, and Converged
// says that validation ended it.
type Training struct {
	Rows        int64         `json:"rows"`
	Style       feature.Style `json:"style"`
	MinCount    float64       `json:"min_count,omitempty"`
	Solver      string        `json:"solver"`
	L1          float64       `json:"l1"`
	L2          float64       `json:"l2"`
	NoIntercept bool          `json:"no_intercept,omitempty"`
	Iterations  int           `json:"iterations"`
	Objective   float64       `json:"objective"`
	Converged   bool          `json:"converged"`
	Rate        float64       `json:"rate,omitempty"`
	Batch       int           `json:"batch,omitempty"`

	ClassWeight map[string]float64 `json:"class_weight,omitempty"`
}

// Nonzero returns the number of weights that are not zero, without a linear model's intercepts.
func (m *Model) Nonzero() (n int) {
	if m.Network != nil {
		for _, w := range m.Network.Parameters {
			if w != 0 {
				n++
			}
		}
	}
	for _, w := range m.Weights {
		if w != 0 {
			n++
		}
	}
	return n
}

// Task describes the model's predictions for metrics.
func (m *Model) Task() metric.Task { return TaskOf(m.Label, m.Loss, m.Threshold) }

// TaskOf is Task for a model that is not yet made.
func TaskOf(label *feature.Label, l loss.Loss, threshold float64) metric.Task {
	return metric.Task{Classes: label.Classes, Threshold: threshold, Poisson: l.Kind == loss.Poisson, HuberDelta: l.Delta}
}

var errNotFinite = errors.New("the model has a weight that is not finite; rescale the data or raise the penalty")

func (m *Model) finite() bool {
	return !slices.ContainsFunc(slices.Concat(m.Intercepts, m.Importance), notFinite) && !slices.ContainsFunc(m.Weights, notFinite) &&
		(m.Network == nil || m.Network.finite())
}

func notFinite(x float64) bool { return !(math.Abs(x) <= math.MaxFloat64) }

// Write writes the model file.
func (m *Model) Write(w io.Writer) error {
	if !m.finite() || notFinite(m.Training.Objective) {
		return errNotFinite
	}
	header, err := json.Marshal(m)
	if err != nil {
		return err
	}
	var e frame.Encoder
	e.Packed(header)
	for _, t := range m.Recipe.Terms {
		t.Keys.Encode(&e)
	}
	if m.Network != nil {
		m.Network.encode(&e)
	} else {
		e.Floats(m.Weights)
	}
	_, err = frame.NewWriter(w, frame.Model, version).Close(e.Data)
	return err
}

// Read reads a model file.
func Read(r io.ReaderAt, size int64) (*Model, error) {
	_, payload, err := frame.Open(r, size, frame.Model, version)
	if err != nil {
		return nil, err
	}
	m, d := new(Model), frame.NewDecoder(payload)
	if json.Unmarshal(d.Packed(), m) != nil || m.Recipe == nil || m.Label == nil {
		return nil, frame.ErrDamaged
	}
	if m.Type != Linear && m.Type != Net || !slices.Contains(loss.Kinds, m.Loss.Kind) {
		return nil, fmt.Errorf("the model type %s with the loss %s is unknown; upgrade Covey", table.Quote(m.Type), table.Quote(string(m.Loss.Kind)))
	}
	if err := m.Recipe.Check(); err != nil {
		return nil, err
	}
	terms := m.Recipe.Terms
	m.Recipe.Terms = nil
	for _, t := range terms {
		t.Keys = dict.DecodeList(d)
		m.Recipe.Append(t)
	}
	if m.Network != nil {
		d.Require(m.Type == Net && m.Intercepts == nil && m.Network.decode(d, m))
	} else {
		m.Weights = d.Floats()
		d.Require(m.Type == Linear && len(m.Intercepts) == m.Loss.Outputs && len(m.Weights) == m.Loss.Outputs*m.Recipe.Features())
	}
	if !d.Require(m.consistent()) {
		return nil, frame.ErrDamaged
	}
	m.Label.Prepare()
	return m, nil
}

func (m *Model) consistent() bool {
	outputs, classes := m.Loss.Outputs, len(m.Label.Classes)
	fits := outputs == 1 && classes == 0
	if m.Loss.Kind.Binary() {
		fits = outputs == 1 && classes == 2
	} else if m.Loss.Kind == loss.Softmax {
		fits = outputs == classes && classes >= 2
	}
	outside := func(i int) bool { return i < 0 || i >= len(m.Layout.Columns) }
	return fits && m.finite() && !slices.ContainsFunc(m.Layout.Features, outside) && len(m.Importance) == len(m.Recipe.Terms)
}

// ReadStream reads a model file to its end. Other content is refused from its first bytes.
func ReadStream(r io.Reader) (*Model, error) {
	data, err := io.ReadAll(io.LimitReader(r, 64))
	if kind, ok := frame.KindOf(bytes.NewReader(data)); err == nil && ok && kind == frame.Model {
		data, err = io.ReadAll(io.MultiReader(bytes.NewReader(data), r))
	}
	if err != nil {
		return nil, err
	}
	return Read(bytes.NewReader(data), int64(len(data)))
}

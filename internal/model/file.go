package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model/drift"
)

// A model file is a container whose sections are the blocks of its State, if it has one, and any padding. Its
// index is:
//
//	header as JSON, compressed | each term's keys and any IDF | what Predictor.Encode writes | where the blocks are
//
// It holds no time or path, so equal training gives equal bytes.
//
// A reader refuses a JSON key or a name that it does not know, so a release that adds one, and leaves
// it out where it changes nothing, needs no new version. Only Training and Layout.Reading may have
// unknown keys. What a known name means never changes: that includes how package feature reads a
// cell and formats its key. Version 2 has the columns of feature.Version.
const version = 2

// Keys, weights, trees and a net's activations can take next to nothing of a file. A reader refuses one that claims
// more memory than its size allows, and the writer pads one that would.
const (
	freeClaim    = 16 << 20
	claimPerByte = 256
	freeClaimV1  = 1 << 30 // its writer did not pad
)

func allowance(size int64, version uint16) int {
	if version == 1 {
		return freeClaimV1 + claimPerByte*int(size)
	}
	return freeClaim + claimPerByte*int(size)
}

// fitsVersion1 reports whether that version had such predictors.
func fitsVersion1(p Predictor) bool {
	switch p := p.(type) {
	case *Linear:
		return p.Sparse == nil
	case *Network:
		return p.Machine == nil
	}
	return false
}

// header is the JSON at the start of a model file.
type header struct {
	Type       string            `json:"type"`
	Label      *feature.Label    `json:"label"`
	Loss       loss.Loss         `json:"loss"`
	Threshold  float64           `json:"threshold,omitempty"`
	Layout     Layout            `json:"layout"`
	Pipeline   *feature.Pipeline `json:"recipe"`
	Training   Training          `json:"training"`
	Intercepts []float64         `json:"intercepts"`       // of a Linear
	Sparse     bool              `json:"sparse,omitempty"` // the same
	Importance []float64         `json:"importance"`
	Network    *Network          `json:"network,omitempty"`
	State      json.RawMessage   `json:"state,omitempty"`
	Profile    *drift.Profile    `json:"profile,omitempty"`
}

// headerUser is a Predictor that keeps a part of itself in the header.
type headerUser interface {
	writeHeader(h *header)
	readHeader(h *header) error // clears the fields that it takes
}

// restWriter is a Predictor that writes the end of its section itself, since a copy would be large.
type restWriter interface{ writeRest(w io.Writer) error }

var errNotFinite = errors.New("the model has a weight that is not finite; rescale the data or raise the penalty")

func (m *Model) finite() bool {
	return m.Predictor.Finite() && !slices.ContainsFunc(m.Importance, notFinite)
}

func notFinite(x float64) bool { return !(math.Abs(x) <= math.MaxFloat64) }

// Write writes the model file.
func (m *Model) Write(w io.Writer) error {
	if !m.finite() || notFinite(m.Training.Objective) {
		return errNotFinite
	}
	h := header{
		Type: m.Predictor.Type(), Label: m.Label, Loss: m.Loss, Threshold: m.Threshold, Layout: m.Layout,
		Pipeline: m.Pipeline, Training: m.Training, Importance: m.Importance, Profile: m.Profile,
	}
	if p, ok := m.Predictor.(headerUser); ok {
		p.writeHeader(&h)
	}
	if m.State != nil {
		h.State = m.State.Header
	}
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	var e container.Encoder
	e.Packed(text)
	for _, t := range m.Pipeline.Terms {
		t.Keys.Encode(&e)
		if t.Parts[0].Scaling == feature.ByTFIDF {
			e.Packed(t.IDF)
		}
	}
	m.Predictor.Encode(&e)
	file := container.NewWriter(w, container.Model, version)
	if m.State != nil {
		if err := m.State.write(file, &e); err != nil {
			return err
		}
	}
	if lacking := e.Claimed - allowance(file.Size()+int64(len(e.Data)), version); lacking > 0 {
		file.Section(make([]byte, lacking/claimPerByte))
	}
	_, err = file.StreamClose(func(w io.Writer) error {
		_, err := w.Write(e.Data)
		if p, ok := m.Predictor.(restWriter); ok && err == nil {
			return p.writeRest(w)
		}
		return err
	})
	return err
}

// Read reads a model file.
func Read(r io.ReaderAt, size int64) (*Model, error) {
	return ReadInto(r, size, spill.NewPool(math.MaxInt64))
}

// ReadInto is Read with a pool for the model's State. If that is nil, the model gets none and is only for scoring.
func ReadInto(r io.ReaderAt, size int64, pool *spill.Pool) (*Model, error) {
	file, payload, err := container.Open(r, size, container.Model, version)
	if err != nil {
		return nil, err
	}
	d := container.NewDecoder(payload)
	d.Allowance = allowance(size, file.Version())
	m, err := decodeHeader(d.Header())
	if err != nil {
		return nil, err
	}
	d.Require(file.Version() > 1 || fitsVersion1(m.Predictor))
	terms := m.Pipeline.Terms
	m.Pipeline.Terms = nil
	for _, t := range terms {
		t.Keys = dict.DecodeList(d, math.MaxInt32-m.Pipeline.Features())
		if t.Parts[0].Scaling == feature.ByTFIDF {
			t.IDF = d.Packed(t.Keys.Len())
			d.Require(len(t.IDF) == t.Keys.Len() && !slices.Contains(t.IDF, 0))
		}
		m.Pipeline.Append(t)
	}
	if d.Require(d.Err() == nil && m.consistent() && m.Predictor.Decode(d, m)) && m.State != nil {
		if err := m.State.read(file, d, pool); err != nil {
			return nil, err
		}
	}
	if !d.Require(d.Err() == nil && d.Len() == 0 && m.finite()) {
		return nil, container.ErrDamaged
	}
	if pool == nil {
		m.State = nil
	}
	m.Label.Prepare()
	return m, nil
}

// decodeHeader returns a model without its keys and weights, unless it needs what this release lacks.
func decodeHeader(text []byte) (*Model, error) {
	var h header
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&h); err != nil {
		if key, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok { // the error has no type of its own
			return nil, errUnknown("setting", strings.Trim(key, `"`))
		}
		return nil, container.ErrDamaged
	}
	switch {
	case h.Pipeline == nil || h.Label == nil:
		return nil, container.ErrDamaged
	case Predictors[h.Type] == nil:
		return nil, errUnknown("type", h.Type)
	case !slices.Contains(loss.Kinds, h.Loss.Kind.Flag()):
		return nil, errUnknown("loss", string(h.Loss.Kind))
	case h.Layout.Naming > table.ByKey:
		return nil, errUnknown("naming of columns", fmt.Sprint(h.Layout.Naming))
	}
	m := &Model{
		Predictor: Predictors[h.Type](), Label: h.Label, Loss: h.Loss, Threshold: h.Threshold, Layout: h.Layout,
		Pipeline: h.Pipeline, Training: h.Training, Importance: h.Importance, Profile: h.Profile,
	}
	if h.State != nil {
		m.State = &State{Header: h.State}
	}
	if p, ok := m.Predictor.(headerUser); ok {
		if err := p.readHeader(&h); err != nil {
			return nil, err
		}
	}
	if h.Intercepts != nil || h.Sparse || h.Network != nil { // they belong to another type
		return nil, container.ErrDamaged
	}
	return m, m.Pipeline.Check()
}

func errUnknown(what, name string) error {
	return fmt.Errorf("the model's %s %s is unknown; upgrade Covey", what, table.Quote(name))
}

// UnmarshalJSON passes over unknown keys, since no score depends on how a model was trained.
func (t *Training) UnmarshalJSON(data []byte) error {
	type fields Training
	return json.Unmarshal(data, (*fields)(t))
}

// consistent reports whether the parts of the header fit one another.
func (m *Model) consistent() bool {
	fits := m.Loss.Outputs == 1 && m.Task() == task.Regression
	if m.Loss.Kind.Binary() {
		fits = m.Loss.Outputs == 1 && m.Task() == task.Binary
	} else if m.Loss.Kind == loss.Softmax || m.Loss.Kind == loss.Labels {
		fits = m.Loss.Outputs == len(m.Label.Classes) && m.Loss.Outputs >= 2
	}
	fits = fits && m.Label.Several == (m.Loss.Kind == loss.Labels)
	fits = fits && (m.Profile == nil || m.Profile.Fits(len(m.Pipeline.Columns), len(m.Label.Classes)))
	outside := func(i int) bool { return i < 0 || i >= len(m.Layout.Columns) }
	return fits && !slices.ContainsFunc(m.Layout.Features, outside) && len(m.Importance) == len(m.Pipeline.Terms)
}

// ReadStream reads a model file to its end. Other content is refused from its first bytes.
func ReadStream(r io.Reader) (*Model, error) {
	data, err := io.ReadAll(io.LimitReader(r, 64))
	if kind, ok := container.KindOf(bytes.NewReader(data)); err == nil && ok && kind == container.Model {
		data, err = io.ReadAll(io.MultiReader(bytes.NewReader(data), r))
	}
	if err != nil {
		return nil, err
	}
	return Read(bytes.NewReader(data), int64(len(data)))
}

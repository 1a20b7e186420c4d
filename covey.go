// Package covey scores rows with a trained model, exactly as the covey command does.
// Package [github.com/covey-ml/covey/train] makes models.
package covey

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/atomicfile"
	"github.com/covey-ml/covey/internal/model"
)

// Row maps column names to values: strings, numbers, bools, times, nil, slices of those, or maps
// from name to value. Names match without regard to case, spaces and punctuation. An absent column, nil,
// NaN and "" are empty. Names that the model does not know are ignored, unless one misspells an absent column.
// A time.Duration is its seconds.
//
// A nested map stands for columns with dotted names, or for the features and values of a sparse
// column. The features of a LIBSVM file may also be keys of the row itself.
//
// For a model trained on images, "pixels" is an image.Image, or a PNG or JPEG file as a []byte or in
// base64, of any size. It may also be a slice or array, flat or nested, of all the numbers of an image of
// the model's shape. Bytes (uint8) then run from 0 to 255; numbers of other types run from 0 to 1.
type Row map[string]any

// Prediction is a model's answer for one row.
type Prediction struct {
	// Class is the predicted class, or "" if the model predicts a number. If a row may have several,
	// it is the most probable one.
	Class string
	// Labels has the predicted classes if a row may have several, and is otherwise nil.
	Labels []string
	// Probability is that of the positive class if there are two, and else that of Class.
	Probability float64
	// Probabilities has each class's probability, in the order of [Model.Classes].
	Probabilities []float64
	// Value is the predicted number, or 0 if the model predicts classes.
	Value float64
}

// Model is a trained model. It is safe for concurrent use.
type Model struct {
	model   *model.Model
	scorers sync.Pool
}

var errEmpty = errors.New("covey: the model was not made by Load, Read or package train")

// Load reads a model from a local file.
func Load(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Read reads a model to the end of r.
func Read(r io.Reader) (*Model, error) {
	if r == nil {
		return nil, errors.New("covey: the reader is nil")
	}
	m, err := model.ReadStream(r)
	if err != nil {
		return nil, err
	}
	return &Model{model: m, scorers: sync.Pool{New: func() any { return m.NewScorer() }}}, nil
}

// Save writes the model to a local file, which is replaced whole or not at all.
func (m *Model) Save(path string) error {
	if m == nil || m.model == nil {
		return errEmpty
	}
	return atomicfile.Write(path, m.model.Write)
}

// Classes returns the classes, or nil if the model predicts a number. Of two, the second is the
// positive one.
func (m *Model) Classes() []string {
	if m == nil || m.model == nil {
		return nil
	}
	return slices.Clone(m.model.Label.Classes)
}

// Predict scores a row. It fails if a value does not suit its column, such as a word for a number,
// or if the row has none of the model's columns. A category not seen in training adds nothing.
//
// For a row of strings and numbers it allocates only Probabilities.
func (m *Model) Predict(row Row) (Prediction, error) {
	if m == nil || m.model == nil {
		return Prediction{}, errEmpty
	}
	scorer := m.scorers.Get().(*model.Scorer)
	defer m.scorers.Put(scorer)
	scores, err := scorer.Values(row)
	if err != nil {
		return Prediction{}, err
	}
	var result Prediction
	m.describe(&result, m.model.Predict(scores, m.model.Threshold), make([]float64, len(m.model.Label.Classes)))
	return result, nil
}

// describe fills in an empty Prediction, whose Probabilities it writes into the given room.
func (m *Model) describe(result *Prediction, p model.Prediction, room []float64) {
	if p.Class < 0 {
		result.Value = p.Value
		return
	}
	if p.Probabilities == nil {
		room[0], room[1] = 1-p.Value, p.Value
	} else {
		copy(room, p.Probabilities)
	}
	classes := m.model.Label.Classes
	result.Class, result.Probability, result.Probabilities = classes[p.Class], p.Value, room
	if m.model.Label.Several {
		for class := range m.model.Labels(p, m.model.Threshold) {
			result.Labels = append(result.Labels, classes[class])
		}
	}
}

// PredictCandidates scores rows that have the values of one context, such as a user's, beside their own, such as
// an item's. It gives what [Model.Predict] would for each whole row, up to rounding, but reads the context
// and computes its share of the score only once. A column may be in the context or in a candidate, not in
// both, unless it is sparse.
func (m *Model) PredictCandidates(context Row, candidates []Row) ([]Prediction, error) {
	if m == nil || m.model == nil {
		return nil, errEmpty
	}
	scorer := m.scorers.Get().(*model.Scorer)
	defer m.scorers.Put(scorer)
	if err := scorer.SetContext(context); err != nil {
		return nil, fmt.Errorf("context: %w", err)
	}
	classes, outputs := len(m.model.Label.Classes), m.model.Loss.Outputs
	stride := max(classes, outputs)
	room := make([]float64, stride*len(candidates))
	for i, candidate := range candidates {
		scores, err := scorer.Candidate(candidate)
		if err != nil {
			return nil, fmt.Errorf("candidate %d: %w", i, err)
		}
		copy(room[i*stride:], scores)
	}
	// In a loop of their own, the exponentials of several rows are under way at once.
	for own := range slices.Chunk(room, stride) {
		m.model.Loss.Predict(own[:outputs])
	}
	predictions := make([]Prediction, len(candidates))
	for i := range predictions {
		own := room[i*stride:]
		m.describe(&predictions[i], m.model.Decide(own[:outputs], m.model.Threshold), own[:classes:classes])
	}
	return predictions, nil
}

// Ranked is a class with its probability.
type Ranked struct {
	// Class is one of [Model.Classes].
	Class string
	// Probability is that of Class.
	Probability float64
}

// Top scores a row as [Model.Predict] does, and returns its k most probable classes in that order, or all
// if there are fewer. It fails for a model that predicts a number.
func (m *Model) Top(row Row, k int) ([]Ranked, error) {
	switch {
	case m == nil || m.model == nil:
		return nil, errEmpty
	case k < 1:
		return nil, errors.New("covey: k must be at least 1")
	case m.model.Task() == task.Regression:
		return nil, errors.New("covey: Top lists classes, and the model predicts a number")
	}
	scorer := m.scorers.Get().(*model.Scorer)
	defer m.scorers.Put(scorer)
	scores, err := scorer.Values(row)
	if err != nil {
		return nil, err
	}
	var top []Ranked
	for _, r := range m.model.Top(nil, m.model.Predict(scores, m.model.Threshold), k) {
		top = append(top, Ranked{m.model.Label.Classes[r.Class], r.Probability})
	}
	return top, nil
}

// Contribution is what one feature added to a row's score.
type Contribution struct {
	// Feature names it, as in "site=news" or "age in [30, 35)".
	Feature string
	// Value is in the units of the score: log odds for two classes, and the number or, under the Poisson loss, its
	// logarithm.
	Value float64
}

// Explain scores a row as [Model.Predict] does, and also returns its n largest contributions, the largest in size
// first: those to the positive class, to the predicted one among more than two, or to the number. They are what
// covey predict --explain writes. It fails for a net with layers.
func (m *Model) Explain(row Row, n int) (Prediction, []Contribution, error) {
	switch {
	case m == nil || m.model == nil:
		return Prediction{}, nil, errEmpty
	case n < 1:
		return Prediction{}, nil, errors.New("covey: n must be at least 1")
	case !m.model.CanExplain():
		return Prediction{}, nil, fmt.Errorf("covey: %w", model.ErrCannotExplain)
	}
	scorer := m.scorers.Get().(*model.Scorer)
	defer m.scorers.Put(scorer)
	scores, err := scorer.ToExplain(row, nil)
	if err != nil {
		return Prediction{}, nil, err
	}
	p := m.model.Predict(scores, m.model.Threshold)
	var result Prediction
	m.describe(&result, p, make([]float64, len(m.model.Label.Classes)))
	var largest []Contribution
	for _, c := range scorer.Explain(p, n) {
		largest = append(largest, Contribution(c))
	}
	return result, largest, nil
}

// Package model is the model file and the one path by which rows are scored.
package model

import (
	"encoding/json"
	"sync"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model/drift"
)

// Model is everything that scoring needs. It must not change once it has been used.
type Model struct {
	Label      *feature.Label
	Loss       loss.Loss
	Threshold  float64 // of two classes, or of several labels a row
	Layout     Layout
	Pipeline   *feature.Pipeline
	Training   Training
	Importance []float64 // by term
	Predictor  Predictor
	State      *State // nil unless the online solver made the model
	// Profile is nil in format version 1, in checkpoints, and in a model that training has yet to finish.
	Profile *drift.Profile

	namesOnce sync.Once
	names     map[string]int
	nameIndex nameIndex
	nearNames func() *nearNames
	parents   map[string]bool // the keys of objects that hold columns

	layoutKeys map[string]bool
}

// Layout is the table that the model was trained from, which files without a header are matched to.
type Layout struct {
	Naming   table.Naming    `json:"naming"`
	Columns  []string        `json:"columns"`           // in the file's order, without those that the format adds
	Features []int           `json:"features"`          // which of them were features
	Weight   string          `json:"weight,omitempty"`  // the column that weighted the rows
	Reading  json.RawMessage `json:"reading,omitempty"` // the flags that read it, as package job writes them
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
	Cost        task.Cost          `json:"cost,omitzero"`
	// HalfLife is that of --half-life, and Time the column of --time beside it.
	HalfLife string `json:"half_life,omitempty"`
	Time     string `json:"time,omitempty"`
	// Seen is the holdout.Sketch of the rows that trees or a net have learned from.
	Seen []byte `json:"seen,omitempty"`
	// LargePixels says that images had numbers beyond ±1, so that new ones may too.
	LargePixels bool `json:"large_pixels,omitempty"`
}

// StackSolver is the Training.Solver of a linear model that is a stack of support vector machines and naive Bayes.
// It has no one penalty, and its Objective is its loss in validation.
const StackSolver = "stack"

// Nonzero returns the number of weights that are not zero, without a linear model's intercepts.
func (m *Model) Nonzero() int {
	_, nonzero := m.Predictor.Size()
	return nonzero
}

// Parameters returns the number of values that training fitted.
func (m *Model) Parameters() int {
	parameters, _ := m.Predictor.Size()
	return parameters
}

// Task returns what the model predicts.
func (m *Model) Task() task.Task { return m.Label.Task() }

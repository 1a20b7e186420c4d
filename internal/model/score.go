package model

import (
	"errors"
	"iter"
	"slices"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// Scorer scores one row after another. It belongs to one goroutine.
type Scorer struct {
	model   *Model
	row     *feature.Encoder
	entries []feature.Entry
	scores  []float64

	predictor RowScorer
	linear    *Linear // the predictor if it is linear and dense, which has two faster paths: block and flat

	batch   *table.Batch
	binding binding
	cells   cellIndex
	block   blockScorer

	inBlock int // the last row's index if it was scored in a block, which leaves no entries, or else −1

	flat      flatScorer
	nameIndex nameIndex
	nameInfos map[string]nameInfo
	flattener table.Flattener
	known     bool
	unknown   func(key string) // if set, gets the keys of Go values that training did not have

	rows       int64        // started so far
	given      []int64      // by column, the last of those rows that had it
	nearRuns   []cellRun    // of the row, under near names
	nearLeaves []table.Leaf // the same for Go values

	list struct { // the one whose elements are being added
		name   string
		length int
	}
	names []byte // of the features of lists
	image image

	context sharedContext
}

// NewScorer returns a scorer.
func (m *Model) NewScorer() *Scorer {
	s := m.newScorer(feature.NewEncoder(m.Pipeline))
	s.predictor = m.Predictor.NewRowScorer(m)
	if linear, ok := m.Predictor.(*Linear); ok && linear.Sparse == nil {
		s.linear = linear
		s.flat.Flat = feature.NewFlat(m.Pipeline)
	} else if _, ok := m.Predictor.(*Trees); ok {
		s.flat.Flat = feature.NewFlat(m.Pipeline)
	}
	return s
}

// newScorer returns one that can only collect a row's cells.
func (m *Model) newScorer(encoder *feature.Encoder) *Scorer {
	m.indexNames()
	s := &Scorer{model: m, row: encoder, inBlock: -1, nameIndex: m.nameIndex,
		nameInfos: map[string]nameInfo{}, given: make([]int64, len(m.Pipeline.Columns))}
	s.flattener.Visit, s.flattener.Ticks = s.addLeaf, m.Ticks()
	return s
}

// InterruptBy makes a long row fail once interrupted returns an error.
func (s *Scorer) InterruptBy(interrupted func() error) { s.row.InterruptBy(interrupted) }

func (s *Scorer) startRow() {
	s.row.Reset()
	s.names = s.names[:0]
	s.rows++
}

// has reports whether the row has a column, if only with an empty cell.
func (s *Scorer) has(column int) bool {
	return s.given[column] == s.rows || s.context.active && s.context.columns[column]
}

var errOverflow = errors.New("the row's values are too large to score")

// score returns the scores of the row collected, valid until the next one.
func (s *Scorer) score() (_ []float64, err error) {
	s.inBlock = -1
	if s.entries, err = s.row.Encode(); err != nil {
		return nil, err
	}
	s.scores, err = s.predictor.Score(s.scores[:0], s.entries)
	if err != nil {
		return nil, err
	}
	return s.finiteScores()
}

func (s *Scorer) finiteScores() ([]float64, error) {
	if slices.ContainsFunc(s.scores, notFinite) {
		return nil, errOverflow
	}
	return s.scores, nil
}

// add gives the row a cell that came under a name which was resolved to p.
func (s *Scorer) add(p place, cell []byte, value float64) error {
	if p.key == nil {
		return s.row.Add(p.column, cell, value)
	}
	if s.model.isVector(p.column) {
		return s.addElement(p.column, p.key, cell, value)
	}
	value, ok := table.NumberOf(cell, value)
	switch {
	case ok:
	case string(cell) == "true":
		value = 1
	case string(cell) == "false" || table.IsMissing(cell):
		return nil
	default:
		return errors.New(table.Quote(table.AppendText(nil, cell, 0)) + " is not a number")
	}
	return s.addFeature(p.column, p.key, value)
}

// Entries returns the features of the row that Row last scored, valid until the next.
func (s *Scorer) Entries() []feature.Entry {
	s.findEntries()
	return s.entries
}

// Prediction is what a row's scores mean.
type Prediction struct {
	Class         int       // −1 for a number
	Value         float64   // the number, or the probability of the positive or the predicted class
	Probabilities []float64 // of every class, if there are more than two or a row may have several
}

// Labels yields the predicted classes of a row that may have several: those from the threshold up, and the most
// probable one if every training row had some.
func (m *Model) Labels(p Prediction, threshold float64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for class, probability := range p.Probabilities {
			if (probability >= threshold || class == p.Class && !m.Label.Optional) && !yield(class) {
				return
			}
		}
	}
}

// Predict turns scores, in place, into a prediction. Of two classes, the positive one is predicted
// from the threshold up.
func (m *Model) Predict(scores []float64, threshold float64) Prediction {
	m.Loss.Predict(scores)
	return m.Decide(scores, threshold)
}

// Decide is Predict for scores that have been through Loss.Predict.
func (m *Model) Decide(scores []float64, threshold float64) Prediction {
	switch m.Task() {
	case task.Regression:
		return Prediction{Class: -1, Value: scores[0]}
	case task.Binary:
		p := Prediction{Value: scores[len(scores)-1]}
		if p.Value >= threshold {
			p.Class = 1
		}
		return p
	}
	best := slices.Index(scores, slices.Max(scores))
	return Prediction{best, scores[best], scores}
}

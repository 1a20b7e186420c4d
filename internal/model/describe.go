package model

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/covey-ml/covey/internal/feature"
)

// Importance describes a column or a cross.
type Importance struct {
	Name string       `json:"name"`
	Kind feature.Kind `json:"kind"`
	// Importance is the standard deviation, over the training rows, of what it adds to the score.
	Importance float64 `json:"importance"`
	Features   int     `json:"features"` // those with a weight
	// Timezone is the zone whose clock a date is read by. It is empty for times that are taken as written.
	Timezone string `json:"timezone,omitempty"`
	Words    bool   `json:"words,omitempty"` // stand among the numbers or dates
}

// Cross is the Kind of an Importance that is no column.
const Cross feature.Kind = "cross"

// Columns describes the columns in the order of training, and then the crosses.
func (m *Model) Columns() []Importance {
	all := make([]Importance, len(m.Pipeline.Columns))
	for i, c := range m.Pipeline.Columns {
		all[i] = Importance{Name: c.Name, Kind: c.Kind, Timezone: c.Clock(), Words: c.Words}
	}
	for i, t := range m.Pipeline.Terms {
		if len(t.Parts) > 1 {
			all = append(all, Importance{
				Name: m.Pipeline.Title(t), Kind: Cross, Importance: m.Importance[i], Features: t.Keys.Len(),
			})
			continue
		}
		own := &all[t.Parts[0].Column]
		own.Importance, own.Features = own.Importance+m.Importance[i], own.Features+t.Keys.Len()
	}
	return all
}

// Importances is Columns with the most important first.
func (m *Model) Importances() []Importance {
	all := m.Columns()
	slices.SortStableFunc(all, func(a, b Importance) int { return cmp.Compare(b.Importance, a.Importance) })
	return all
}

// Weight is one weight by name.
type Weight struct {
	Feature string  `json:"feature"`
	Class   string  `json:"class,omitempty"` // under softmax
	Weight  float64 `json:"weight"`
}

// Intercept is the name of the feature that every row has.
const Intercept = "(intercept)"

// FeatureName returns a feature in readable form.
func (m *Model) FeatureName(j int) string {
	terms := m.Pipeline.Terms
	t := terms[sort.Search(len(terms), func(i int) bool { return terms[i].First > j })-1]
	return m.Pipeline.Name(t, j-t.First)
}

func (m *Model) weight(name string, output int, value float64) Weight {
	if m.Loss.Outputs == 1 {
		return Weight{Feature: name, Weight: value}
	}
	return Weight{name, m.Label.Classes[output], value}
}

func (m *Model) weightAt(l *Linear, i int) Weight {
	return m.weight(m.FeatureName(l.feature(i)), l.output(i), l.Weights[i])
}

// All yields a linear model's intercepts, if it has any, and its weights that are not zero. Other models
// have no weights by name, and yield nothing.
func (m *Model) All() iter.Seq[Weight] {
	return func(yield func(Weight) bool) {
		l, ok := m.Predictor.(*Linear)
		if !ok {
			return
		}
		for k, value := range l.Intercepts {
			if !m.Training.NoIntercept && !yield(m.weight(Intercept, k, value)) {
				return
			}
		}
		for i, value := range l.Weights {
			if value != 0 && !yield(m.weightAt(l, i)) {
				return
			}
		}
	}
}

// Strongest returns the n weights that are largest in size, of those that All yields after the intercepts.
func (m *Model) Strongest(n int) []Weight {
	strongest := []Weight{}
	l, ok := m.Predictor.(*Linear)
	if !ok {
		return strongest
	}
	sizes := largest(nil, len(l.Weights), n, 0, func(i int) float64 { return math.Abs(l.Weights[i]) })
	for _, size := range sizes {
		strongest = append(strongest, m.weightAt(l, size.Class))
	}
	return strongest
}

package export

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/export/onnx"
)

type exporter struct {
	*model.Model
	*onnx.Graph
	inputs   []onnx.Value      // by column
	termsOf  [][]*feature.Term // by column, those with keys that read it
	numerals map[int]bool
	clocks   map[int]onnx.Value // by date column, the whole seconds since 1970 that its clock shows
}

// ONNX writes a model that takes an input for each column, and returns how many there are. It
// writes nothing if ONNX cannot express the model.
func ONNX(w io.Writer, m *model.Model) (inputs int, err error) {
	if m.Label.Several {
		return 0, errors.New("a model of several labels a row cannot be written as ONNX; score with covey serve")
	}
	columns := len(m.Pipeline.Columns)
	if columns == 0 {
		return 0, errors.New("the model has no columns, so an ONNX graph would have no input to count rows by; train on columns that have values")
	}
	e := &exporter{m, onnx.NewGraph(m.ColumnNames()), make([]onnx.Value, columns), make([][]*feature.Term, columns),
		map[int]bool{}, map[int]onnx.Value{}}
	terms := withKeys(m)
	for _, t := range terms {
		for _, p := range t.Parts {
			e.termsOf[p.Column] = append(e.termsOf[p.Column], t)
		}
	}
	var rows onnx.Value
	for i := range columns {
		if e.inputs[i], err = e.input(i); err == nil {
			rows, inputs = e.inputs[i], inputs+1
		} else if len(e.termsOf[i]) > 0 || inputs == 0 && i == columns-1 {
			return 0, err
		}
	}
	all := make([]features, len(terms))
	for i, t := range terms {
		if all[i], err = e.term(t); err != nil {
			return 0, err
		}
	}
	// Adding to a column of zeros gives a model without weights its rows.
	zeros := sync.OnceValue(func() onnx.Value {
		shape := e.OpWith("Concat", axis(0), e.OpWith("Shape", []onnx.Attribute{{Name: "end", Value: 1}}, rows), e.integers(1))
		return e.Op("Expand", e.doubles(0), shape)
	})
	scores, err := e.scores(m, all, zeros)
	if err != nil {
		return 0, err
	}
	e.predict(scores)
	return inputs, e.Graph.Write(w)
}

func withKeys(m *model.Model) []*feature.Term {
	return slices.DeleteFunc(slices.Clone(m.Pipeline.Terms), func(t *feature.Term) bool { return t.Keys.Len() == 0 })
}

// scores returns those of the model or of a part of it, given the features of its terms that have keys.
func (e *exporter) scores(m *model.Model, all []features, zeros func() onnx.Value) (onnx.Value, error) {
	switch p := m.Predictor.(type) {
	case *model.Network:
		return e.runNet(p, withKeys(m), all), nil
	case *model.Linear:
		return e.Op("Add", zeros(), weigh(e, withKeys(m), all, p.Dense(), p.Intercepts, onnx.Double)), nil
	case *model.Trees:
		return e.runTrees(m, p, all, zeros()), nil
	case *model.Blend:
		sum := zeros()
		for _, part := range p.Parts {
			terms := len(withKeys(part.Model))
			own, err := e.scores(part.Model, all[:terms], zeros)
			if err != nil {
				return "", err
			}
			sum, all = e.Op("Add", sum, e.Op("Mul", own, e.doubles(part.Weight))), all[terms:]
		}
		return sum, nil
	}
	return "", fmt.Errorf("a model of the type %s cannot be written as ONNX; score with covey serve", m.Predictor.Type())
}

// weigh returns the biases plus each feature's weights, which lie by feature, times its value.
func weigh[T float32 | float64](e *exporter, terms []*feature.Term, all []features, weights, biases []T, kind onnx.Type) onnx.Value {
	width, sum := len(biases), e.Constant(onnx.NewTensor(biases))
	for i, t := range terms {
		keys, f := t.Keys.Len(), all[i]
		own := weights[t.First*width:][:keys*width]
		var part onnx.Value
		if f.index == "" {
			part = e.Op("MatMul", e.cast(f.values, kind), e.Constant(onnx.NewTensor(own, keys, width)))
		} else {
			table := onnx.NewTensor(slices.Concat(own, make([]T, width)), keys+1, width)
			part = e.flatten(e.Op("Gather", e.Constant(table), f.index))
			if f.values != "" {
				part = e.Op("Mul", part, e.cast(f.values, kind))
			}
		}
		sum = e.Op("Add", sum, part)
	}
	return sum
}

// predict adds the outputs, which are named and computed as covey predict's.
func (e *exporter) predict(scores onnx.Value) {
	classes := e.Label.Classes
	switch e.Loss.Kind {
	case loss.Logistic, loss.Soft, loss.Exp:
		// onnxruntime's Sigmoid is an approximation, too coarse for small probabilities.
		odds := e.Op("Exp", e.Op("Mul", scores, e.doubles(-e.Loss.LogOdds(1))))
		scores = e.Op("Reciprocal", e.Op("Add", odds, e.doubles(1)))
	case loss.Poisson:
		scores = e.Op("Exp", scores)
	case loss.Softmax:
		scores = e.Op("Softmax", scores)
	}
	if e.Task() == task.Multiclass {
		best := e.OpWith("ArgMax", append(axis(1), onnx.Attribute{Name: "keepdims", Value: 0}), scores)
		e.Output("prediction", e.Op("Gather", e.Constant(onnx.NewTensor(classes)), best), onnx.String)
		e.Output("probabilities", scores, onnx.Double, len(classes))
		return
	}
	last := e.Op("Reshape", e.OpWith("Gather", axis(1), scores, e.integers(-1)), e.integers(-1))
	if e.Task() == task.Regression {
		e.Output("prediction", last, onnx.Double)
		return
	}
	positive := e.cast(e.Op("GreaterOrEqual", last, e.doubles(e.Threshold)), onnx.Int64)
	e.Output("prediction", e.Op("Gather", e.Constant(onnx.NewTensor(classes)), positive), onnx.String)
	e.Output("probability", last, onnx.Double)
}

func axis(i int) []onnx.Attribute { return []onnx.Attribute{{Name: "axis", Value: i}} }

func (e *exporter) integers(x ...int64) onnx.Value  { return e.Constant(onnx.NewTensor(x)) }
func (e *exporter) doubles(x ...float64) onnx.Value { return e.Constant(onnx.NewTensor(x)) }
func (e *exporter) flatten(x onnx.Value) onnx.Value { return e.Op("Flatten", x) }

func (e *exporter) cast(x onnx.Value, to onnx.Type) onnx.Value {
	return e.OpWith("Cast", []onnx.Attribute{{Name: "to", Value: to}}, x)
}

package config

import (
	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
)

// This file has what the Inherit functions of several options share. They find other options by name
// where a reference would make their declarations a cycle.

// only returns a value to inherit if a condition holds.
func only(condition bool, value any) any {
	if condition {
		return value
	}
	return nil
}

func unlessZero[T comparable](value T) any { return only(value != *new(T), value) }

func keepsLabel(m *model.Model, o *Values) bool {
	return !Label.Given(o) || table.Key(Label.Get(o)) == table.Key(m.Label.Name)
}

// keepsTask reports whether the options leave a model of classes one of classes, or of numbers one of numbers.
func keepsTask(m *model.Model, o *Values) bool {
	if given := Lookup("loss"); given.Given(o) {
		kind := given.Value(o).(loss.Kind)
		return kind == m.Loss.Kind.Flag() || kind.Classifies() == m.Task().Classifies()
	}
	return !Lookup("positive").Given(o) || m.Task().Classifies()
}

// KeepsTwoClasses reports whether the options go on with a prior's two classes.
func KeepsTwoClasses(m *model.Model, o *Values) bool {
	kind := Lookup("loss")
	binary := !kind.Given(o) || kind.Value(o).(loss.Kind).Binary() || kind.Value(o) == m.Loss.Kind
	return m.Task() == task.Binary && keepsLabel(m, o) && binary
}

// keepsPenalty reports whether a prior's penalties suit the options.
func keepsPenalty(m *model.Model, o *Values) bool {
	given := Lookup("l1").Given(o) || Lookup("l2").Given(o)
	exact := m.Predictor.ModelName() == LinearModel && m.Training.Solver != string(Online) &&
		m.Training.Solver != model.StackSolver
	return !given && exact && keepsTask(m, o) && (m.Training.L2 == 0 || Solver.Get(o) == solver.Newton)
}

// keepsOptimizer reports whether a net goes on with its optimiser. Downpour and gossip each have
// one of their own.
func keepsOptimizer(m *model.Model, o *Values) bool {
	prior := nn.Method(m.Training.Solver)
	if given := Lookup("optimizer"); given.Given(o) {
		return given.Value(o) == prior
	}
	_, known := DefaultRates[prior]
	return known && (Sync.Get(o) == AllReduce || DefaultOptimizers[Sync.Get(o)] == prior)
}

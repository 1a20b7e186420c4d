// Package task names the kinds of prediction.
package task

// Task is the kind of value that a model predicts.
type Task int

// The tasks.
const (
	Regression Task = iota // a number
	Binary                 // one of two classes, of which the second is the positive one
	Multiclass             // one of more than two classes
	Multilabel             // any number of some classes
)

// Of returns the task of a label with the given number of classes, which is 0 for a number.
func Of(classes int) Task {
	switch classes {
	case 0:
		return Regression
	case 2:
		return Binary
	}
	return Multiclass
}

// Classifies reports whether the task predicts classes.
func (t Task) Classifies() bool { return t != Regression }

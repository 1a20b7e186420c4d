package featurize

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// maxIntegerClasses is how many different integers are still taken as classes.
const maxIntegerClasses = 10

// inferLabel decides the loss and the classes, and rejects rows whose label does not fit them.
func (s *Schema) inferLabel(ctx context.Context) error {
	summaries, err := s.summarise(ctx, s.Set, []int{s.LabelColumn})
	if err != nil {
		return err
	}
	s.labels, s.Loss = summaries[0], s.spec.Loss
	if s.spec.MultiLabel || s.listedLabels || feature.HasSeveral(s.labels) {
		return s.inferSeveralLabels(ctx)
	}
	labels := feature.SummarizeLabels(s.Set.Fields[s.LabelColumn], s.labels)
	mayBeSoft := s.Loss == loss.Logistic && len(s.spec.Positive) == 0 && labels.Distinct > 2
	if mayBeSoft && labels.Numbers && !labels.Whole {
		s.Loss = loss.Soft
	}
	classifies := s.Loss.Classifies() || len(s.spec.Positive) > 0
	if (classifies || !labels.Numbers) && s.Set.Typed(s.LabelColumn) {
		if s.labels, err = s.untype(ctx, s.LabelColumn); err != nil {
			return err
		}
		labels = feature.SummarizeLabels(s.Set.Fields[s.LabelColumn], s.labels)
	}
	if mayBeSoft && !labels.Numbers && labels.Distinct > maxIntegerClasses && s.strayWords() {
		s.Loss, classifies = loss.Soft, false
	}
	if s.Loss == "" && !classifies {
		classifies = !labels.Numbers && !s.strayWords() || labels.Numbers && (labels.Distinct <= 2 || labels.Whole && labels.Distinct <= maxIntegerClasses)
	}
	if s.Label = labels.AsNumber(); classifies {
		if s.Label, err = labels.AsClasses(s.spec.Positive); err != nil && labels.Distinct > 1 && len(s.spec.Positive) > 0 {
			return usage.Errorf("%w", err)
		} else if err != nil {
			return err
		}
		if classes := s.Label.Classes; s.Label.Task() == task.Binary && s.spec.Positive == nil && classes[0] == s.spec.PreferredPositive {
			slices.Reverse(classes)
			s.Label.Prepare()
		}
	}
	switch kind := s.Label.Task(); {
	case s.Loss.Binary() && kind == task.Multiclass:
		return s.tooManyClasses(ctx)
	case s.Loss != "":
	case kind == task.Binary:
		s.Loss = loss.Logistic
	case kind == task.Multiclass:
		s.Loss = loss.Softmax
	default:
		s.Loss = loss.Squared
	}
	s.wholeLabels = labels.Whole
	return s.reject(ctx, s.LabelColumn, s.labels, s.Loss == loss.Poisson || s.Loss == loss.Soft, func(cell []byte, value float64) error {
		y, err := s.Label.ParseValue(cell, value)
		if err == nil {
			err = s.Loss.Admits(y)
		}
		return err
	})
}

// strayWords reports whether the labels are numbers but for a few, which are then faults and not
// classes.
func (s *Schema) strayWords() bool {
	var numbers, words float64
	distinct := 0
	for id, cell := range s.labels.All() {
		if _, ok := table.ParseNumber(cell); ok {
			numbers, distinct = numbers+s.labels.Weight(id), distinct+1
		} else if !table.IsMissing(cell) {
			words += s.labels.Weight(id)
		}
	}
	return distinct >= 2 && words <= numbers/100 || distinct > 5*maxIntegerClasses && words <= numbers/5
}

// tooManyClasses points at the first row of the rarest label.
func (s *Schema) tooManyClasses(ctx context.Context) error {
	rarest := 0
	for id, cell := range s.labels.All() {
		if _, err := s.Label.Parse(cell); err == nil {
			rarest = id
		}
	}
	faults := make([]error, s.labels.Len())
	faults[rarest] = fmt.Errorf("the %s loss takes two classes, but the labels are %s; use --loss softmax, or group them with --positive",
		s.Loss, feature.QuoteList(s.Label.Classes))
	found, err := s.scan(ctx, s.LabelColumn, cellFaults{byID: faults}, false)
	switch {
	case err != nil:
		return err
	case found.First != nil:
		return found.First
	}
	return faults[rarest]
}

func (s *Schema) noteLabel() {
	name := table.Quote(s.Label.Name)
	switch classes := s.Label.Classes; s.Label.Task() {
	case task.Regression:
		s.env.Note("label %s (--label) is a number, fitted with the %s loss (--loss)", name, s.Loss.Flag())
		if s.spec.Loss == "" && s.wholeLabels {
			s.env.Warn("the label %s holds integers and is fitted as a number; pass --loss softmax if they are classes, or --loss poisson if they are counts", name)
		}
	case task.Binary:
		s.env.Note("label %s (--label) has two classes, %s against %s (--positive), fitted with the %s loss (--loss)",
			name, table.Quote(classes[1]), table.Quote(classes[0]), s.Loss)
	case task.Multilabel:
		s.env.Note("label %s (--label) has any number of %d classes a row (--multi-label): %s", name, len(classes), feature.QuoteList(classes))
	default:
		if s.Label.LooksLikeLists() {
			s.env.Warn("some values of the label %s look like lists of others; if a row can have several classes, pass --multi-label", name)
		}
		s.env.Note("label %s (--label) has %d classes, fitted with the %s loss (--loss): %s", name, len(classes), s.Loss, feature.QuoteList(classes))
		if len(classes) > maxIntegerClasses && int64(len(classes)) > s.Rows/2 {
			s.env.Warn("the label %s has %d different values in %d rows; check that --label names the right column", name, len(classes), s.Rows)
		}
	}
	if s.WeightColumn >= 0 {
		s.env.Note("rows are weighted by %s (--weight)", table.Quote(s.Set.Fields[s.WeightColumn].Name))
	}
}

// ClassWeights returns what --class-weight gives each class of a label.
func ClassWeights(label *feature.Label, given map[string]float64) ([]float64, error) {
	weights := slices.Repeat([]float64{1}, len(label.Classes))
	named := map[int]bool{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if len(weights) == 0 {
			return nil, usage.Errorf("--class-weight needs classes, but the label is a number")
		}
		class := slices.Index(label.Classes, name)
		if y, err := label.Parse([]byte(name)); class < 0 && err == nil && (len(label.Positive) == 0 || y == 1) {
			class = int(y)
		}
		if class < 0 {
			return nil, usage.Errorf("--class-weight names %s, but the classes are %s", table.Quote(name), feature.QuoteList(label.Classes))
		}
		if named[class] {
			return nil, usage.Errorf("--class-weight: class %s has two weights", table.Quote(label.Classes[class]))
		}
		weights[class], named[class] = given[name], true
	}
	return weights, nil
}

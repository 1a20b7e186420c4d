package feature

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/data/table"
)

// Label says how to read the column to be predicted.
type Label struct {
	Name string `json:"name"`
	// Classes is empty for a number. Of two, the second is the positive one.
	Classes []string `json:"classes,omitempty"`
	// Positive lists the values of the second class when the first is all other values.
	Positive []string `json:"positive,omitempty"`
	// AnyCase is set for yes/no labels, whose letter case makes no difference.
	AnyCase bool `json:"any_case,omitempty"`
	// Words is set for other labels that are not numbers. "none" and "NA" are then no missing values,
	// though \N and NULL are.
	Words bool `json:"words,omitempty"`
	// Several is set if a row has any number of the classes, and Optional if some training row had none.
	Several  bool `json:"several,omitempty"`
	Optional bool `json:"optional,omitempty"`
	// Separator stands between those of one cell, unless they came as a list.
	Separator string `json:"separator,omitempty"`

	classOf map[string]int
}

// Task returns what a model of the label predicts.
func (l *Label) Task() task.Task {
	if l.Several {
		return task.Multilabel
	}
	return task.Of(len(l.Classes))
}

// ErrNoLabel is the fault of a row whose label is empty.
var ErrNoLabel = errors.New("the label is missing")

var truth = map[string]bool{"true": true, "yes": true, "t": true, "y": true, "false": false, "no": false, "f": false, "n": false}

// key appends the spelling by which labels are compared.
func (l *Label) key(dst, cell []byte) []byte {
	if x, ok := table.ParseNumber(cell); ok && !isNumeral(cell, true) {
		return table.AppendNumber(dst, x, 64)
	}
	if l.AnyCase {
		cell = bytes.ToLower(cell)
	}
	return appendByValue(dst, composed(cell))
}

// Prepare must be called once the fields are set.
func (l *Label) Prepare() {
	l.classOf = map[string]int{}
	if len(l.Positive) == 0 {
		for class, name := range l.Classes {
			l.classOf[string(l.key(nil, []byte(name)))] = class
		}
	}
	for _, name := range l.Positive {
		l.classOf[string(l.key(nil, []byte(name)))] = 1
	}
}

// Class returns the index of the class that a name stands for.
func (l *Label) Class(name string) (class int, known bool) {
	class, known = l.classOf[string(l.key(nil, []byte(name)))]
	return class, known
}

// ParseValue is Parse for a cell that may be typed.
func (l *Label) ParseValue(cell []byte, value float64) (float64, error) {
	switch {
	case !table.IsTyped(cell):
		return l.Parse(cell)
	case table.IsTypedNumber(cell) && l.Task() == task.Regression:
		return value, nil
	}
	var buffer [32]byte
	return l.Parse(table.AppendText(buffer[:0], cell, value))
}

// Parse returns a cell's class, or its value if the label is a number.
func (l *Label) Parse(cell []byte) (float64, error) {
	if l.Several {
		return l.firstClass(cell)
	}
	var buffer [32]byte
	if l.Task() == task.Regression {
		if x, ok := table.ParseNumber(cell); ok {
			return x, nil
		}
	} else if class, ok := l.classOf[string(l.key(buffer[:0], cell))]; ok {
		return float64(class), nil
	}
	switch {
	case l.isMissing(cell):
		return 0, ErrNoLabel
	case bytes.Contains(cell, []byte(table.LabelSeparator)):
		return 0, errSeveral
	case len(l.Positive) > 0:
		return 0, nil
	case l.Task() == task.Regression:
		return 0, fmt.Errorf("the label %s is not a number", table.Quote(cell))
	}
	return 0, l.errUnknown(cell)
}

func (l *Label) errUnknown(cell []byte) error {
	return fmt.Errorf("the label %s is not one of the model's classes (%s)", table.Quote(cell), QuoteList(l.Classes))
}

func (l *Label) isMissing(cell []byte) bool {
	return table.IsNull(cell) || !l.Words && table.IsMissing(cell)
}

// QuoteList shows the start of a list of users' text in a message.
func QuoteList(items []string) string {
	const most = 45
	var quoted []string
	for _, item := range items[:min(len(items), most)] {
		quoted = append(quoted, table.Quote(item))
	}
	if len(items) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(quoted, ", ")
}

// LabelSummary describes the values of a label column.
type LabelSummary struct {
	Distinct       int  // more than MaxClasses if some are typed
	Numbers, Whole bool // all values are numbers; all are integers

	label   Label
	summary *Summary
	named   bool // the format writes labels itself, so __label__nan is a class
}

// MaxClasses is the most classes that a model can have.
const MaxClasses = 10000

// SummarizeLabels looks over a label column. Among numbers, or yes and no, the usual words for a
// missing value are no class.
func SummarizeLabels(f table.Field, s *Summary) *LabelSummary {
	v := &LabelSummary{Numbers: true, Whole: true, label: Label{Name: f.Name, AnyCase: true}, summary: s}
	v.named = f.Role == table.Label
	typed := false
	for _, cell := range s.All() {
		if table.IsTypedNumber(cell) {
			_, whole := table.StyleOf(cell)
			v.Whole, v.label.AnyCase, typed = v.Whole && whole, false, true
		} else if x, ok := table.ParseNumber(cell); ok {
			v.Whole, v.label.AnyCase = v.Whole && x == math.Trunc(x), false
		} else if !table.IsMissing(cell) {
			_, known := truth[strings.ToLower(string(cell))]
			v.Numbers, v.Whole, v.label.AnyCase = false, false, v.label.AnyCase && known
		}
	}
	v.label.Words = !v.Numbers && !v.label.AnyCase
	if v.Distinct = MaxClasses + 1; !typed {
		v.Distinct = len(v.classes())
	}
	return v
}

// classes returns the distinct labels in order, each in its most frequent spelling. It stops
// at one more than MostClasses.
func (v *LabelSummary) classes() (names []string) {
	seen := map[string]bool{}
	for _, cell := range v.summary.All() {
		key := string(v.label.key(nil, cell))
		if seen[key] || v.label.isMissing(cell) && (!v.named || !v.label.Words) {
			continue
		}
		if seen[key] = true; v.label.AnyCase {
			key = string(cell)
		}
		if names = append(names, key); len(names) > MaxClasses {
			break
		}
	}
	rank := func(name string) float64 {
		if truth[strings.ToLower(name)] && v.label.AnyCase {
			return 1
		}
		if x, _ := table.ParseNumber([]byte(name)); v.Numbers {
			return x
		}
		return 0
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a, b)) })
	return names
}

// OneClassError says that all rows have the same class.
type OneClassError struct{ why string }

func (e *OneClassError) Error() string { return e.why + ", so there is nothing to learn" }

// AsNumber returns the label read as a number.
func (v *LabelSummary) AsNumber() *Label { return &Label{Name: v.label.Name} }

// AsClasses returns the label read as classes: its distinct values, or the positive ones against
// the rest.
func (v *LabelSummary) AsClasses(positive []string) (*Label, error) {
	l := v.label
	l.Classes = v.classes()
	if len(positive) > 0 {
		if err := l.split(positive); err != nil {
			return nil, err
		}
	}
	switch n := len(l.Classes); {
	case n == 0:
		return nil, fmt.Errorf("the label column %s is empty", table.Quote(l.Name))
	case n == 1:
		return nil, &OneClassError{fmt.Sprintf("the label column %s has the one value %s", table.Quote(l.Name), table.Quote(l.Classes[0]))}
	case n > MaxClasses:
		return nil, fmt.Errorf("the label column %s has over %d different values; name the right column with --label", table.Quote(l.Name), MaxClasses)
	}
	l.Prepare()
	return &l, nil
}

func (l *Label) split(positive []string) error {
	l.Prepare()
	rest := slices.Clone(l.Classes)
	var named []string
	for _, name := range positive {
		class, ok := l.classOf[string(l.key(nil, []byte(strings.TrimSpace(name))))]
		if !ok {
			return fmt.Errorf("--positive names %s, but the labels are %s", table.Quote(name), QuoteList(l.Classes))
		}
		if !slices.Contains(named, l.Classes[class]) {
			named = append(named, l.Classes[class])
		}
	}
	rest = slices.DeleteFunc(rest, func(name string) bool { return slices.Contains(named, name) })
	if len(rest) == 0 {
		return &OneClassError{fmt.Sprintf("--positive names every label (%s)", QuoteList(l.Classes))}
	}
	if l.Task() == task.Multiclass {
		l.Positive = named
	}
	l.Classes = []string{rest[0], strings.Join(named, ",")}
	if len(rest) > 1 {
		l.Classes[0] = "not " + l.Classes[1]
	}
	return nil
}

// ParseWeight reads a row's weight. An empty cell weighs 1 if the weight is optional.
// value is that of a typed cell.
func ParseWeight(cell []byte, value float64, optional bool) (float64, error) {
	const heaviest = 1e18 // leaves room for the products that training takes in float32
	x, ok := table.NumberOf(cell, value)
	switch {
	case len(cell) == 0 && optional:
		return 1, nil
	case table.IsMissing(cell):
		return 0, errors.New("the weight is missing")
	case !ok || x < 0 || x > heaviest:
		return 0, fmt.Errorf("the weight %s is not a number from 0 to %g", table.Quote(table.AppendText(nil, cell, value)), heaviest)
	}
	return x, nil
}

// Package featurize turns a dataset into what a learner needs: the label, the rows' weights, a
// pipeline, and the matrix of the features that the pipeline gives. It decides everything from
// summaries that all ranks share, so the result does not depend on how rows are dealt out.
package featurize

import (
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
)

// Spec is what the user said about the columns. What is left empty is decided from the data.
type Spec struct {
	Label       string
	Positive    []string
	Weight      string
	ClassWeight map[string]float64
	Columns     []string // only these are features
	Ignore      []string
	Kinds       []Declared
	// Mentioned has other names that the user gave to features, as in crosses.
	Mentioned []string
	// Time and Group shape the hold-out. They need not be features.
	Time, Group string
	Timezone    string
	Loss        loss.Kind
	SkipBadRows bool
	// MultiLabel says that a cell of the label lists classes. TakesSeveralLabels says that the learner can use such rows.
	MultiLabel, TakesSeveralLabels bool
	// SplitText says that text columns are lists whose cells are the words and runs of words already.
	SplitText bool
	// FirstRows says that more rows are to come, among which values that all differ here may recur.
	FirstRows bool
	// Prior is an earlier model's pipeline, whose columns keep their kinds.
	Prior *feature.Pipeline
	// PreferredPositive is its positive class, which stays so if it is one of two.
	PreferredPositive string
}

// Declared is a column whose kind the user gave.
type Declared struct {
	Name       string
	Kind       feature.Kind
	DateFormat string
}

// Env is what the work runs on.
type Env struct {
	Workers *parallel.Pool
	Ranks   comm.Group
	// Pool holds the matrix and other numbers for each row, and Cells holds derived columns.
	Pool, Cells *spill.Pool
	// Reserve claims memory for the named purpose, or says that the budget lacks it and what else would help.
	Reserve func(bytes int64, purpose string, remedies ...string) error
	// Pager holds large dictionaries, once Pages, which is run.Budget's, says so. Both may be nil.
	Pager *spill.Pager
	Pages func(resident, paged int64) bool
	// DictionaryMemory is store.ImportOptions's, for derived columns.
	DictionaryMemory func() int64
	Note, Warn       func(format string, args ...any)
}

// cost returns the memory that something takes, which is less if it is to be paged.
func (e Env) cost(resident, paged int64) int64 {
	if e.Pager != nil && e.Pages(resident, paged) {
		return paged
	}
	return resident
}

func named(names []string, name string) bool {
	key := table.Key(name)
	return slices.ContainsFunc(names, func(n string) bool { return table.Key(n) == key })
}

// Names returns every column name that the spec mentions.
func (s *Spec) Names() []string {
	names := slices.Concat([]string{s.Label, s.Weight, s.Time, s.Group}, s.Columns, s.Ignore)
	for _, d := range s.Kinds {
		names = append(names, d.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// Wants reports whether a column may be needed: as a feature, or as the label or weight.
func (s *Spec) Wants(f table.Field) bool {
	mayLabel := s.Label == "" && (f.Role == table.Label || named([]string{"label", "c1"}, f.Name))
	return mayLabel || f.Role == table.Weight || named([]string{s.Label, s.Weight, s.Time, s.Group}, f.Name) || s.IsFeature(f)
}

// IsGuessedFeature reports whether a column is a feature although the user has not named it as one.
func (s *Spec) IsGuessedFeature(f table.Field) bool {
	return s.IsFeature(f) && s.Declared(f.Name).Kind == "" && !named(s.Columns, f.Name) && !named(s.Mentioned, f.Name)
}

// Spares reports whether a column is of no use.
func (s *Spec) Spares(name string) bool { return !s.Wants(table.Field{Name: name}) }

// IsFeature reports whether a column is a feature, unless it is the label or the weight.
func (s *Spec) IsFeature(f table.Field) bool {
	if len(s.Columns) > 0 {
		return named(s.Columns, f.Name) && !named(s.Ignore, f.Name)
	}
	return !named(s.Ignore, f.Name) && (f.Role == table.Plain || s.Declared(f.Name).Kind != "")
}

// Declared returns what was said of a column, if anything.
func (s *Spec) Declared(name string) Declared {
	for _, d := range s.Kinds {
		if table.Key(d.Name) == table.Key(name) {
			return d
		}
	}
	return Declared{}
}

func columnList(set *colstore.Dataset) string {
	names := make([]string, len(set.Fields))
	for i, f := range set.Fields {
		names[i] = f.Name
	}
	return feature.QuoteList(names)
}

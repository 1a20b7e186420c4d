package learn

import (
	"cmp"
	"slices"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/run"
)

// Extent is the size of a rank's training data. It is zero until that has been read.
type Extent struct {
	Rows    int64
	Classes int // 0 for a number
	// Columns are the features, of which Keyed may be other than numbers.
	Columns, Keyed int
	// Values counts the distinct ones, and Prose is the bytes of those in columns of long values.
	Values, Prose int64
}

// Forecaster is a Learner that can tell roughly what memory it takes for the job's Extent, beside the dataset.
// A refusal for lack of memory then names a budget for the whole job.
type Forecaster interface {
	Forecast(env *run.Env, job *Job) int64
}

// extentOf measures a dataset whose values are not loaded, and so guesses what its label is.
func extentOf(set *colstore.Dataset, spec featurize.Spec) Extent {
	const longValue, usualClasses = 24, 100
	e := Extent{Rows: set.Rows()}
	label := slices.IndexFunc(set.Fields, func(f table.Field) bool { return f.Role == table.Label })
	if spec.Label != "" || label < 0 {
		label = set.Column(cmp.Or(spec.Label, "label"))
	}
	for i, f := range set.Fields {
		values, text := set.Unloaded(i)
		switch {
		case i == label && (values <= usualClasses || f.Role == table.Label && values <= feature.MaxClasses):
			e.Classes = values
		case i != label && spec.IsFeature(f):
			e.Columns, e.Keyed, e.Values = e.Columns+1, e.Keyed+1, e.Values+int64(values)
			if text > longValue*int64(values) {
				e.Prose += text
			}
		}
	}
	return e
}

// refine takes what a schema knows better.
func (e *Extent) refine(s *featurize.Schema) {
	e.Classes, e.Columns, e.Keyed = len(s.Label.Classes), len(s.Columns), 0
	for _, c := range s.Columns {
		if c.Column.Kind != feature.Numeric {
			e.Keyed++
		}
	}
}

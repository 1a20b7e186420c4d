package learn

import (
	"context"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/survey"
	"github.com/covey-ml/covey/internal/run"
)

// FindLeak returns the name of a column that alone all but tells the label, or "". A linear model finds such a column
// by fitting it alone.
func FindLeak(ctx context.Context, rows *survey.Table, columns []*survey.Column) (string, error) {
	leak, err := rows.FindLeak(ctx, columns)
	if leak == nil {
		return "", err
	}
	return leak.Name, err
}

// FitsWell reports whether a model has at most half a constant's loss.
func FitsWell(r *metric.Report) bool { return Gain(r) >= 0.5 }

// WarnOfLeak warns of the column that gives away the label, unless held-out rows show that the model is far from
// perfect even so, as it is where a rare class has a good sign.
func (r *Result) WarnOfLeak(env *run.Env) {
	v := r.Validation
	if r.Leak == "" || r.Holdout != nil && v != nil && !FitsWell(v) {
		return
	}
	env.Warnf("column %s alone all but gives away the label; if it is not known when predicting, pass --ignore %s",
		table.Quote(r.Leak), r.Leak)
}

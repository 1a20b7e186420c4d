package neural

import (
	"cmp"
	"context"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/learn"
)

// rowUse says what becomes of each row of the training data.
type rowUse struct {
	split holdout.Split
	refit bool
	// Under --half-life, the factors of the rows' weights while some are held out, and in the refit.
	recency, refitRecency matrix.Floats
	buffers               [3][]byte
}

// planRows chooses the rows that validate the epochs, unless there is validation data, and weighs the others.
func (d *Data) planRows(ctx context.Context, set *colstore.Dataset, canRefit bool) (*rowUse, error) {
	const folds, enoughHeld = 10, 20_000
	const negligible = 40 // parts, of which one is held out
	o, use := d.job.Options, new(rowUse)
	d.Seen = d.net.Model.Training.Seen
	holds := !d.HasValidation && config.Patience.Or(o, 1) > 0 && d.job.Origin == nil
	examines := d.job.Origin == nil
	if !holds && !examines && !d.job.WeighsByAge() {
		return use, nil
	}
	rows, err := d.survey(ctx, set)
	if err != nil {
		return nil, err
	}
	if holds && rows.Rows >= 5*learn.MinValidated {
		parts := int(max(folds, rows.Rows/enoughHeld))
		plan, err := d.job.PlanHoldout(ctx, d.env, rows, parts, false)
		if err != nil {
			return nil, err
		}
		if len(plan.Splits) > 0 {
			d.Holdout, use.split = plan, plan.Splits[0]
			// A net would never learn from the latest rows, or of some groups. A factorisation machine has few
			// rows for most values, and so misses any that are held out.
			missed := d.net.Network.Machine != nil && (parts < negligible || d.job.Shared != nil)
			use.refit = canRefit && (plan.Method == holdout.Last || config.GroupColumn.Given(o) || missed)
		}
	}
	learned := use.split
	if use.refit {
		d.all, learned = dataloader.New(d.pool), holdout.Split{}
	}
	if examines {
		if err := d.examine(ctx, rows, learned); err != nil {
			return nil, err
		}
	}
	if !d.job.WeighsByAge() || rows.Rows == 0 {
		return use, nil
	}
	recency, err := d.job.Recency(ctx, d.env, rows)
	if err == nil {
		use.recency, err = recency.Weights(ctx, rows.Table, use.split)
	}
	if err == nil && use.refit {
		use.refitRecency, err = recency.Weights(ctx, rows.Table, holdout.Split{})
	}
	return use, err
}

// examine sketches the rows that the net learns from, and looks for a column that gives away the label.
func (d *Data) examine(ctx context.Context, rows *featurize.Survey, learned holdout.Split) (err error) {
	columns := learn.ColumnsOf(rows, d.net.Model.Pipeline, false)
	if d.Seen, err = d.Seen.With(ctx, rows.Table, columns, learned); err != nil {
		return err
	}
	d.leak, err = learn.FindLeak(ctx, rows.Table, columns)
	return err
}

func (d *Data) survey(ctx context.Context, set *colstore.Dataset) (*featurize.Survey, error) {
	if design := d.net.design; design != nil && design.Set == set {
		return design.Survey(ctx)
	}
	m := d.net.Model
	return featurize.SurveyAs(ctx, learn.FeaturizeEnv(d.env), set, config.Spec(d.job.Options), m.Label, m.Pipeline)
}

// route passes on the rows of a batch, which are those of a group at some places.
func (u *rowUse) route(b *nn.Batch, group int, places []int, held, train, all rowSink) error {
	roles, rolesErr := u.split.Read(group, &u.buffers[0])
	recency, recencyErr := u.recency.Read(group, &u.buffers[1])
	refitRecency, err := u.refitRecency.Read(group, &u.buffers[2])
	err = cmp.Or(rolesErr, recencyErr, err)
	weighted := func(to rowSink, factors []float32, row int) error {
		weight := b.Weights[row]
		if factors != nil {
			b.Weights[row] *= factors[places[row]]
		}
		err := to(b, row)
		b.Weights[row] = weight
		return err
	}
	for row := 0; row < len(places) && err == nil; row++ {
		if roles.Holds(places[row]) {
			err = held(b, row)
		} else {
			err = weighted(train, recency, row)
		}
		if err == nil && u.refit {
			err = weighted(all, refitRecency, row)
		}
	}
	return err
}

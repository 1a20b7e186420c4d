package linear

import (
	"cmp"
	"context"
	"math"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/score"
)

// validate sets a candidate's report and score. With warn it also reports odd validation data.
func (t *training) validate(ctx context.Context, c *candidate, warn bool) (err error) {
	var report metric.Report
	if t.validation != nil {
		report, err = t.job.MeasureValidation(ctx, t.env, t.model(c, &c.fits[0].State), t.validation, warn)
	} else {
		report, err = t.measureHeldOut(ctx, c, t.splits)
	}
	weighted := &report
	// Held-out rows have the training rows' balance of classes, so choices must weigh them alike.
	if t.validation == nil && report.ClassWeighted != nil {
		weighted = report.ClassWeighted
	}
	value := weighted.Loss()
	if t.mixed && !t.design.Label.Task().Classifies() {
		value = weighted.RMSE
	}
	c.report, c.score = &report, *cmp.Or(value, new(math.Inf(1)))
	return err
}

// warnOfConstant says if the saved model is no better than one prediction for all rows.
func (t *training) warnOfConstant(best *candidate) {
	if t.job.Shared == nil && !learn.WarnOfConstant(t.env, best.report) && best.nonzero == 0 {
		t.env.Warn("the model does no better than a constant: all its weights are zero")
	}
}

func (t *training) measureHeldOut(ctx context.Context, c *candidate, splits []holdout.Split) (metric.Report, error) {
	label := t.design.Label
	spec := score.MetricSpec(&model.Model{
		Label: label, Loss: c.target.UserLoss(), Threshold: t.job.Threshold(label),
		Training: model.Training{ClassWeight: config.ClassWeight.Get(t.options), Cost: t.job.Cost(label)},
	})
	metrics := metric.New(spec)
	for i, split := range splits {
		if err := t.design.Measure(ctx, c.target, c.fits[i].Weights, split, spec, metrics); err != nil {
			return metric.Report{}, err
		}
		metrics.EndFold()
	}
	return metrics.Report(), nil
}

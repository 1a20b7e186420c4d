package neural

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/learn"
)

// runEpochs trains until the epochs or the patience run out. An epoch depends only on the ones
// before it, not on how many are to come, so a run can be resumed with more of them.
// dir may be nil.
func runEpochs(ctx context.Context, t *Training, dir *checkpoint.Dir) (_ *learn.SyncResult, err error) {
	rows := t.Data.Held
	if t.Data.Total.Held == 0 {
		rows = t.Data.Train
	}
	if len(t.History.Epochs) == 0 {
		if err := t.MeasureStart(ctx, rows); err != nil {
			return nil, err
		}
	}
	w := newWorker(t)
	for !t.Done() {
		e := learn.Epoch{Epoch: len(t.History.Epochs) + 1, Rate: t.Optimizer.Rate}
		start := time.Now()
		e.Loss, err = w.runEpoch(ctx, e.Epoch)
		e.Seconds = time.Since(start).Seconds()
		t.History.spent += time.Since(start)
		if err == nil {
			err = validateEpoch(ctx, t, e, rows)
		}
		if errors.Is(err, ErrDiverged) {
			err = fmt.Errorf("%w in epoch %d at rate %g; lower --rate", ErrDiverged, e.Epoch, e.Rate)
			return nil, paramsync.OneError(ctx, t.Env.Ranks, t.KeepLastGood(ctx, t.History.Best, err))
		}
		if err == nil && dir != nil {
			err = saveEpoch(ctx, t, dir, w.sync.CollectState)
		}
		if err != nil {
			return nil, err
		}
	}
	result, err := w.meter.Result(ctx, len(t.History.Epochs), w.sync.Staleness())
	if result != nil {
		result.Stages = t.group.stageLayers()
	}
	return result, err
}

// validateEpoch adds an epoch to the history, and keeps its parameters if they are the best.
func validateEpoch(ctx context.Context, t *Training, e learn.Epoch, rows *dataloader.Rows) error {
	if err := t.checkAllParameters(ctx); err != nil {
		return err
	}
	step := 1
	if rows == t.Data.Train { // only to see that the last steps did no harm
		step = max(1, rows.Runs())
	}
	measured, err := t.Evaluate(ctx, t.Parameters, rows, step)
	if err != nil {
		return err
	}
	if err := t.CheckLoss(measured.MeanLoss(), float64(t.Data.Total.Rows)); err != nil {
		return err
	}
	if rows == t.Data.Held {
		e.ValidationLoss = new(measured.MeanLoss() * t.Net.LossUnit())
		e.Accuracy = measured.Metrics.Report().Accuracy
	}
	best, lowerRate := t.AddEpoch(e)
	switch {
	case best:
		copy(t.Best, t.Parameters)
	case lowerRate && config.Sync.Get(t.Job.Options) == config.Downpour: // its steps also shrink by themselves
		t.Optimizer.Rate /= math.Sqrt2
	case lowerRate:
		t.Optimizer.Rate /= 2
	}
	t.NoteEpoch(e.String(), lowerRate, t.Optimizer.Rate)
	return nil
}

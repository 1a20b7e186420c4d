package neural

import (
	"context"
	"errors"
	"fmt"

	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/paramsync"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/model"
)

// refit trains anew on every row. It returns the model without its parameters, and this rank's part of those.
func refit(ctx context.Context, validated *Training) (*model.Model, []float32, error) {
	epochs := validated.History.Best
	validated.Env.Notef("training anew on every row, for %s", plural.Count(epochs, "epoch"))
	t, err := retrain(ctx, validated, validated.Data.all, validated.Data.allMass)
	if errors.Is(err, ErrDiverged) {
		err = paramsync.OneError(ctx, validated.Env.Ranks, validated.KeepLastGood(ctx, epochs, err))
	}
	if err != nil {
		return nil, nil, err
	}
	m := t.Model(epochs)
	m.Training.Converged = validated.stoppedEarly()
	return m, t.Parameters, nil
}

// retrain starts from the first parameters on other rows, with the epochs and rates that led to the best.
// It overwrites the parameters and the optimiser's state, but not the best parameters.
func retrain(ctx context.Context, validated *Training, rows *dataloader.Rows, mass float64) (*Training, error) {
	data, epochs := *validated.Data, validated.History.Epochs[:validated.History.Best]
	data.Train, data.Mass, data.Held = rows, mass, dataloader.New(nil)
	t := *validated
	t.Data, t.History = &data, History{StartLoss: validated.History.StartLoss}
	if err := data.Train.Seal(); err != nil {
		return nil, err
	}
	if err := data.count(ctx, t.Env.Ranks); err != nil {
		return nil, err
	}
	if int64(t.Settings.Batch) == validated.Data.Total.Rows { // a batch was all the rows
		t.Settings.Batch = int(min(int64(config.Batch.Get(t.Job.Options)), data.Total.Rows))
	}
	t.Settings.RowWeight = float64(data.Total.Rows) / data.Total.Mass / float64(t.Settings.Batch)
	copy(t.Parameters, t.first)
	t.Optimizer.Restart()
	w := newWorker(&t)
	for _, e := range epochs {
		var err error
		t.Optimizer.Rate = e.Rate
		e.Loss, err = w.runEpoch(ctx, e.Epoch)
		if err == nil {
			err = t.checkAllParameters(ctx)
		}
		if errors.Is(err, ErrDiverged) {
			err = fmt.Errorf("%w on all rows, in epoch %d at rate %g; lower --rate", ErrDiverged, e.Epoch, e.Rate)
		}
		if err != nil {
			return nil, err
		}
		t.History.Epochs = append(t.History.Epochs, e)
	}
	return &t, nil
}

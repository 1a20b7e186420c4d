// Package train makes models from files or from rows in memory, exactly as covey train does.
// It prints nothing, and stops when its context ends.
package train

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/trainer"
	"github.com/covey-ml/covey/internal/run"
)

// Result is the outcome of training.
type Result struct {
	// Model is the trained model, or of several the best.
	Model *covey.Model
	// Converged reports whether the stopping test was met. For a linear model a warning says why not.
	// A net meets it when validation ends its training.
	Converged bool
	// Metrics holds the validation metrics under the JSON keys of covey eval, such as "log_loss".
	// It is nil when there was nothing to choose and no validation data.
	Metrics map[string]float64
	// NewEntityMetrics is Metrics for rows whose customer, device or the like was not trained on. It is nil
	// unless much of the model's gain rests on knowing those; a note then names the column.
	NewEntityMetrics map[string]float64
	// Warnings are what the caller should check.
	Warnings []string
	// Notes are the guesses and choices that were made.
	Notes []string

	// Rows counts the rows read, without those skipped.
	Rows int64
	// L1 and L2 are the model's penalties.
	L1, L2 float64
	// Objective is what a linear model minimised, or a net's mean training loss in the epoch kept.
	Objective float64
}

// Files trains on any mix of files, folders, globs, stores and s3:// or hdfs:// paths.
func Files(ctx context.Context, paths []string, opts Options) (*Result, error) {
	return fit(ctx, paths, nil, &opts)
}

// Rows trains on a sequence of rows, which it reads once. A row may be reused after it has been
// yielded. A map whose values are numbers by type, such as map[string]float64, is a sparse column:
// each key is a feature with that value.
//
// A sequence that fails, as a database cursor can, should cancel ctx before it ends. Rows then
// returns an error, and no model of the rows so far.
func Rows(ctx context.Context, rows iter.Seq[covey.Row], opts Options) (*Result, error) {
	if rows == nil {
		return nil, errors.New("train: the sequence of rows is nil")
	}
	next, stop := iter.Pull(rows)
	defer stop()
	source := table.NewRowSource(func() (map[string]any, bool) {
		if ctx.Err() != nil {
			return nil, false
		}
		return next()
	}, opts.SkipBadRows)
	return fit(ctx, nil, source, &opts)
}

func fit(ctx context.Context, paths []string, rows table.Source, opts *Options) (_ *Result, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("train: panic: %v", p)
		}
	}()
	runtime, messages := run.Listen(run.Runtime{Threads: opts.Threads, Memory: opts.Memory})
	job := learn.Job{Options: opts.values()}
	job.Input = config.Input(job.Options, paths)
	job.Input.Source = rows
	var trained *learn.Result
	err = checkpoint.Use(ctx, runtime, job.Options, nil, func(ctx context.Context) (err error) {
		trained, err = trainer.Train(ctx, runtime, job)
		return err
	})
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	if err := trained.Model.Write(&file); err != nil {
		return nil, err
	}
	r := &Result{Notes: messages().Notes, Warnings: messages().Warnings}
	r.Model, err = covey.Read(&file)
	if err != nil {
		return nil, err
	}
	how := trained.Model.Training
	r.Converged, r.Rows, r.L1, r.L2, r.Objective = how.Converged, trained.Rows, how.L1, how.L2, how.Objective
	if trained.Validation != nil {
		r.Metrics = trained.Validation.Scalars()
	}
	if trained.Unseen != nil {
		r.NewEntityMetrics = trained.Unseen.Validation.Scalars()
	}
	return r, nil
}

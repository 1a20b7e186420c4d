// Package auto is the learner of --model auto. It fits several kinds of model on one reading of the data, and
// keeps the blend of their scores that does best on the held-out rows.
package auto

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// Part is a kind of model that a blend may have. Its learner must heed Job.Shared.
type Part struct {
	Name    string // as --model has it
	Learner learn.Learner
	// Suits reports whether to try the part on some data. Nil is always.
	Suits func(*featurize.Schema) bool
}

// Learner implements learn.Learner.
type Learner struct {
	// Parts are fitted in order, and only the last may release the dataset. It must suit all data, and is kept
	// alone unless another does better.
	Parts []Part
}

// Check implements learn.Learner.
func (l Learner) Check(job *learn.Job) error {
	for _, part := range l.Parts {
		if err := part.Learner.Check(job); err != nil {
			return err
		}
	}
	return nil
}

// fitted is a part and its result.
type fitted struct {
	*learn.Result
	name   string
	weight float64
}

// Fit implements learn.Learner.
func (l Learner) Fit(ctx context.Context, env *run.Env, job *learn.Job) (*learn.Result, error) {
	result, err := l.fit(ctx, env, job)
	return result, run.Foresee(err, func(int64) (bytes int64) {
		for _, part := range l.Parts {
			if f, ok := part.Learner.(learn.Forecaster); ok {
				bytes = max(bytes, f.Forecast(env, job))
			}
		}
		return bytes
	})
}

func (l Learner) fit(ctx context.Context, env *run.Env, job *learn.Job) (*learn.Result, error) {
	schema, validation, err := job.Read(ctx, env, config.Spec(job.Options))
	if err != nil {
		return nil, err
	}
	shared, quiet := &learn.Shared{Schema: schema, Validation: validation}, withoutRepeats(env)
	var parts []*fitted
	for i, part := range l.Parts {
		own := *job
		own.Shared, own.Prior = shared, priorOf(job.Prior, part.Name)
		tooFew := schema.Rows < learn.MinValidated && validation == nil
		suits := part.Suits == nil || part.Suits(schema)
		if job.Prior != nil && own.Prior == nil || job.Prior == nil && (!suits || tooFew && i < len(l.Parts)-1) {
			continue
		}
		result, err := part.Learner.Fit(ctx, quiet, &own)
		if errors.Is(err, learn.ErrUnsuited) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if validation != nil && result.Held == nil {
			held, err := job.ScoreValidation(ctx, env, result.Model, validation, false)
			if err != nil {
				return nil, err
			}
			result.Held = []featurize.Held{held}
		}
		parts = slices.Insert(parts, 0, &fitted{Result: result, name: part.Name})
	}
	if err := weigh(ctx, env, job, parts); err != nil {
		return nil, err
	}
	return join(ctx, env, parts)
}

// priorOf returns the part of a prior, which may be nil, that has a name, or nil.
func priorOf(prior *model.Model, name string) *model.Model {
	for _, part := range prior.Parts() {
		if part.Predictor.ModelName() == name {
			return part.Model
		}
	}
	return nil
}

// withoutRepeats returns an env that passes on each note and warning once, though several parts make it.
func withoutRepeats(env *run.Env) *run.Env {
	var seen sync.Map
	once := func(say func(string)) func(string) {
		return func(message string) {
			if _, repeated := seen.LoadOrStore(message, true); !repeated {
				say(message)
			}
		}
	}
	own := env.WithRanks(env.Ranks)
	own.Note, own.Warn = once(env.Note), once(env.Warn)
	return own
}

// join returns the result of the parts that have weight.
func join(ctx context.Context, env *run.Env, all []*fitted) (_ *learn.Result, err error) {
	kept := slices.DeleteFunc(slices.Clone(all), func(p *fitted) bool { return p.weight == 0 })
	r := new(*slices.MaxFunc(kept, func(a, b *fitted) int { return cmp.Compare(a.weight, b.weight) }).Result)
	r.Solving, r.Passes = 0, 0
	for _, p := range all {
		r.Solving, r.Passes = r.Solving+p.Solving, r.Passes+p.Passes
		r.Leak = cmp.Or(r.Leak, p.Leak)
		part := learn.Part{Name: p.name, Weight: p.weight}
		if p.Validation != nil {
			part.Validation = new(p.Validation.Summary())
		}
		r.Parts = append(r.Parts, part)
	}
	if len(kept) > 1 {
		var parts []model.Part
		r.Features, r.Cells, r.Crosses, r.Members, r.Epochs, r.Unseen = 0, 0, nil, nil, nil, mixUnseen(kept, r.Unseen)
		for _, p := range kept {
			parts = append(parts, model.Part{Model: p.Model, Weight: p.weight})
			r.Features, r.Cells, r.Crosses = r.Features+p.Features, r.Cells+p.Cells, append(r.Crosses, p.Crosses...)
			if r.Record != nil && p.Record.TreeRows != nil {
				r.Record.TreeRows = p.Record.TreeRows
			}
		}
		r.Model, r.Validation = model.NewBlend(parts), nil
		if r.Held = mix(kept); r.Held != nil {
			r.Validation, err = learn.MeasureHeld(ctx, env, r.Model, r.Held)
		}
	}
	learn.WarnOfConstant(env, r.Validation)
	return r, err
}

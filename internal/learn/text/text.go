// Package text is how --model linear learns classes from texts, and several labels a row from any columns.
//
// Each column of text gives several views of the rows, such as the tf-idf of its words or of its runs of characters.
// Each view is fitted by several members: support vector machines and naive Bayes. Held-out rows decide the members'
// weights in a stack. The members that count are then fitted on every row, and added up into one linear model.
package text

import (
	"context"
	"slices"
	"time"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// exactOptions ask for the exact solvers, and for what only their search does.
var exactOptions = []config.Declared{
	config.L1, config.L2, config.Solver, config.Loss, config.NoIntercept, config.Set, config.KeepModels,
}

// firstExactOption returns the first of those that a job has, or nil.
func firstExactOption(o *config.Values, s *featurize.Schema) *config.Option {
	crosses := func(cross string) bool {
		return cross != config.NoCross && (cross != config.AutoCross || len(s.Columns) > 1)
	}
	if slices.ContainsFunc(config.Cross.Get(o), crosses) {
		return config.Cross.Option
	}
	for _, option := range exactOptions {
		if d := option.Declaration(); d.Given(o) {
			return d
		}
	}
	return nil
}

// Takes reports whether a job is for this package.
func Takes(job *learn.Job, s *featurize.Schema) bool {
	if s.Label.Several {
		return true
	}
	if !s.Label.Task().Classifies() || firstExactOption(job.Options, s) != nil || tooFew(s) {
		return false
	}
	if job.Prior != nil && job.Prior.Training.Solver != model.StackSolver {
		return false
	}
	return mostlyText(s)
}

// tooFew reports whether so few rows differ that holding some out says nothing.
func tooFew(s *featurize.Schema) bool {
	combinations := 1.0
	for _, c := range s.Columns {
		if c.Column.Many || s.Set.Typed(c.Index) { // whose values do not tell
			return s.Rows < learn.MinValidated
		}
		combinations *= float64(max(1, c.Summary.Len()-1))
	}
	return min(float64(s.Rows), combinations) < learn.MinValidated
}

// mostlyText reports whether an average row has several words of text for each of its other cells.
func mostlyText(s *featurize.Schema) bool {
	const bytesPerCell = 24 // four words
	var bytes, others float64
	for _, c := range s.Columns {
		if !c.HasOneText() {
			others += max(1, float64(c.Summary.Cells)/float64(s.Rows))
			continue
		}
		weight, size := 0.0, 0.0
		for id, cell := range c.Summary.All() {
			weight, size = weight+c.Summary.Weight(id), size+float64(c.Summary.Weight(id)*float64(len(cell)))
		}
		if weight > 0 {
			bytes += size / weight * float64(c.Summary.Cells) / float64(s.Rows)
		}
	}
	return bytes > 0 && bytes >= bytesPerCell*others
}

// training is the state of one call of Fit.
type training struct {
	env     *run.Env
	job     *learn.Job
	options *config.Values

	design   *featurize.Design
	style    feature.Style
	loss     loss.Loss
	rows     *featurize.Examples // in random order
	places   []int               // by row, its place among the rows of all ranks as they were read
	firsts   []int               // the first row of each chunk, and then the number of rows
	examples onevsrest.Examples
	splits   int // that are validated on; the next one has every row, and the last is the entity's
	entity   learn.Entity

	pipeline    *feature.Pipeline // with the terms of all views
	views       []*view
	held        heldOut
	fits        []onevsrest.Fit // by worker
	scratch     []matrix.Rows   // by worker, for the chunk that it is making
	fitting     int64           // the memory reserved for them
	threshold   float64
	unvalidated bool // the held-out rows are too few to choose by
	leaks       bool // the columns that are no texts all but give away the label

	checkpoints *checkpoint.Dir // nil if none are kept
	result      learn.Result
}

// Fit trains on all ranks together, and gives each the same model. validation is nil without --validate.
func Fit(ctx context.Context, env *run.Env, job *learn.Job, s *featurize.Schema, validation *colstore.Dataset) (
	*learn.Result, error) {
	o := job.Options
	if err := check(o, s); err != nil {
		return nil, err
	}
	t := &training{env: env, job: job, options: o, loss: loss.Loss{Kind: s.Loss, Outputs: len(s.Label.Classes)}}
	if s.Label.Task() == task.Binary {
		t.loss.Outputs = 1
	}
	t.style = feature.Style{Bins: config.Bins.Or(o, feature.BinsQuantile), Ngrams: config.Ngrams.Get(o)}
	t.unvalidated = validation == nil && tooFew(s)
	err := t.readRows(ctx, s, validation != nil)
	if err == nil {
		err = t.makeViews(ctx)
	}
	if err != nil {
		return nil, run.Foresee(err, func(int64) int64 { return t.forecast(ctx, s) })
	}
	if err := t.holdOut(ctx, validation); err != nil {
		return nil, err
	}
	if err := t.checkMemory(ctx); err != nil {
		return nil, run.Foresee(err, nil)
	}
	if err := t.openCheckpoints(ctx); err != nil {
		return nil, err
	}
	start := time.Now()
	constants, err := t.choose(ctx)
	if err != nil {
		return nil, err
	}
	m, err := t.finish(ctx, constants)
	if err != nil {
		return nil, err
	}
	t.result.Solving = time.Since(start)
	if validation != nil {
		report, err := t.job.MeasureValidation(ctx, t.env, m, validation, true)
		if err != nil {
			return nil, err
		}
		t.result.Validation = &report
	}
	t.describe(m)
	t.warnOfLeak(m)
	return &t.result, t.saveModel(ctx, m)
}

// check refuses the options that do not go with several labels a row.
func check(o *config.Values, s *featurize.Schema) error {
	option := firstExactOption(o, s)
	if config.ClassWeight.Given(o) && s.Label.Several {
		option = config.ClassWeight.Option
	}
	if option != nil {
		return usage.Errorf("--%s does not go with several labels a row; drop it", option.Name)
	}
	return nil
}

// describe fills the result.
func (t *training) describe(m *model.Model) {
	r := &t.result
	r.Model, r.Rows, r.Skipped = m, t.design.Rows, t.design.Skipped.Rows
	r.Features = m.Pipeline.Features()
	for _, term := range m.Pipeline.Terms {
		r.Cells += term.Density * float64(t.design.Live)
	}
	r.Members = []learn.Ranked{{
		Name: model.StackSolver, Loss: m.Loss.Kind.Flag(), Nonzero: m.Nonzero(), Objective: m.Training.Objective,
		Iterations: m.Training.Iterations, Converged: m.Training.Converged, Validation: r.Validation, Best: true, Model: m,
	}}
	if t.job.Record {
		r.Record = &learn.Record{Workers: []learn.Worker{{Rows: t.design.Live, Solving: r.Solving}}}
	}
	if t.job.Shared == nil && !learn.WarnOfConstant(t.env, r.Validation) && m.Nonzero() == 0 {
		t.env.Warn("the model does no better than a constant: all its weights are zero")
	}
	if !m.Training.Converged {
		t.env.Warnf("did not converge in %s; raise --iterations", plural.Count(m.Training.Iterations, "iteration"))
	}
}

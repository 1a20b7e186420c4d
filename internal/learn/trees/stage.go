package trees

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/tabular"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// stage is the rows of some splits, encoded, on which boosters run side by side.
type stage struct {
	*training
	splits   []holdout.Split
	encoded  []*tabular.Encoded // by split
	rowsPool *spill.Pool
	boosters []*tree.Booster // of the last run
}

var allRows = []holdout.Split{{}}

// newStage encodes the rows for some splits. For all rows, it adds the validation data if that is wanted.
func (t *training) newStage(ctx context.Context, splits []holdout.Split, validates bool) (*stage, error) {
	s := &stage{training: t, splits: splits}
	needed := s.cost()
	resident, _ := t.pool.Sizes()
	err := t.env.Budget.Require(resident+needed, "the trees' scores and histograms", "use fewer --leaves, or more workers")
	if err != nil {
		return nil, err
	}
	s.rowsPool = spill.NewPool(t.free() - needed)
	for _, split := range splits {
		e, err := t.table.Encode(ctx, t.inputs, t.target, t.weights[split], s.rowsPool)
		if err == nil && validates {
			err = s.addHeld(ctx, e, split)
		}
		if err != nil {
			s.close()
			return nil, err
		}
		s.encoded = append(s.encoded, e)
	}
	return s, nil
}

func (s *stage) close() { s.rowsPool.Close() }

// cost returns the memory of the boosters, and of the scores that are kept of their best round.
func (s *stage) cost() int64 {
	d, outputs := tree.Data{Bins: s.table.MostBins(s.inputs)}, s.target.Loss.Outputs
	for _, set := range []*colstore.Dataset{s.table.Set, s.validation} {
		for i := 0; set != nil && i < len(set.Groups); i++ {
			d.Groups = append(d.Groups, tree.Group{Rows: set.Groups[i].Rows})
		}
	}
	each := tree.Cost(&d, outputs, config.Leaves.Or(s.options, mostLeaves), s.env.Workers.Size())
	if s.splits[0] != (holdout.Split{}) {
		each += 8 * int64(outputs) * s.table.Set.Rows()
	}
	return each*int64(len(s.splits)) + s.table.StatisticsCost()
}

// Forecast implements learn.Forecaster. It is cost, and the table's keys, for the most inputs that the columns may make.
func (Learner) Forecast(env *run.Env, job *learn.Job) int64 {
	e, outputs, splits := job.Extent, 1, int64(1)
	if e.Classes > 2 {
		outputs = e.Classes
	}
	if e.Rows < holdout.FewRows {
		splits = learn.Folds
	}
	crosses := min(tabular.MostCrosses, e.Columns*(e.Columns-1)/2)
	inputs := e.Columns + (e.Keyed+crosses)*min(outputs, mostCommonClasses)
	d := tree.Data{Bins: slices.Repeat([]int{bins + 1}, inputs)}
	for left := e.Rows; left > 0; left -= table.MaxRows {
		d.Groups = append(d.Groups, tree.Group{Rows: int(min(left, table.MaxRows))})
	}
	each := tree.Cost(&d, outputs, config.Leaves.Or(job.Options, mostLeaves), env.Workers.Size()) + 8*int64(outputs)*e.Rows
	return each*splits + tabular.MostCost(e.Values, e.Rows, crosses)
}

// addHeld gives the encoded rows those to validate on.
func (s *stage) addHeld(ctx context.Context, e *tabular.Encoded, split holdout.Split) error {
	if s.validation != nil {
		return s.addValidation(ctx, e)
	}
	held, err := s.table.HeldWeights(ctx, split)
	for group := range held {
		e.Groups[group].Held = held[group]
	}
	return err
}

// addValidation encodes the validation data with the code that scores it, as groups that are not trained on.
func (s *stage) addValidation(ctx context.Context, e *tabular.Encoded) error {
	type batch struct {
		columns         [][]byte
		labels, weights []float32
	}
	pass := score.NewPass(s.env, s.model(e.Inputs, nil), s.job.Input.SkipBadRows)
	batches := make([]batch, s.env.Threads)
	add := func(worker int, r score.LabelledRow) {
		b, row := &batches[worker], pass.Scorers[worker].TreeRow()
		if b.columns == nil {
			b.columns = make([][]byte, len(e.Inputs))
		}
		for i := range b.columns {
			b.columns[i] = append(b.columns[i], row.Bin(i))
		}
		b.labels, b.weights = append(b.labels, s.target.Label(r.Label)), append(b.weights, float32(r.Weight))
	}
	flush := func(worker int) error {
		b := batches[worker]
		if batches[worker] = (batch{}); b.labels == nil {
			return nil
		}
		g, err := tree.HeldGroup(b.columns, b.labels, b.weights, s.rowsPool)
		e.Groups = append(e.Groups, g)
		return err
	}
	if err := pass.Labelled(ctx, []table.Source{s.validation.Source(s.validation.Columns())}, add, flush); err != nil {
		return fmt.Errorf("validation data: %w", err)
	}
	return nil
}

// run boosts with some settings. Before each round it calls next with the number of rounds so far and their loss on
// the held-out rows, and it ends when that returns false.
func (s *stage) run(ctx context.Context, name string, settings settings,
	next func(rounds int, loss float64) bool) error {
	start := time.Now()
	defer func() { s.result.Solving += time.Since(start) }()
	s.boosters = nil
	for _, e := range s.encoded {
		b, err := tree.New(ctx, e.First(settings.inputs), s.target.Loss, s.start, s.env.Workers, s.env.Ranks)
		if err != nil {
			return err
		}
		if err := b.Apply(ctx, s.prior); err != nil {
			return err
		}
		b.Settings, s.boosters = settings.Settings, append(s.boosters, b)
	}
	state, err := s.openState(ctx, name, settings)
	if err != nil {
		return err
	}
	for rounds := 0; ; rounds++ {
		loss := 0.0
		for _, b := range s.boosters {
			if err := b.Evaluate(ctx); err != nil {
				return err
			}
			loss += b.HeldLoss
		}
		goesOn := next(rounds, loss)
		if err := state.save(ctx, rounds, !goesOn); err != nil || !goesOn {
			return err
		}
		if err := s.round(ctx, state, rounds); err != nil {
			return err
		}
	}
}

// round adds the trees that a checkpoint has for a round, or else grows them.
func (s *stage) round(ctx context.Context, state *state, round int) (err error) {
	outputs := s.target.Loss.Outputs
	for i, b := range s.boosters {
		if round < state.restored {
			err = b.Apply(ctx, state.trees[i][round*outputs:][:outputs])
		} else {
			err = b.Round(ctx)
			s.result.Passes++
		}
		if err != nil {
			return err
		}
	}
	return nil
}

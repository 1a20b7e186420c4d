package trees

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/run"
)

// The sizes of trees that validation chooses among.
const fewLeaves, usualLeaves, mostLeaves = 6, 31, 127

// trialRate is that at which settings are compared, and the one of --trees.
const trialRate = 0.1

// settings is how to grow trees, and on how many of the first inputs.
type settings struct {
	tree.Settings
	inputs int
}

// firstSettings returns those that a search starts from.
func (t *training) firstSettings() settings {
	o := t.options
	row := t.target.Mass / float64(t.table.Live) * t.target.Curvature // a row's curvature at the start
	s := tree.Settings{
		Leaves: config.Leaves.Or(o, usualLeaves), Rate: config.Rate.Or(o, trialRate), Seed: config.Seed.Get(o),
		Penalty: 5 * row, MinCurvature: 2 * row, Inputs: 0.3, Thinning: 1.5,
	}
	if t.target.Loss.Kind.Classifies() { // whose curvature falls as they are learned
		s.MinCurvature /= 10
	}
	return settings{s, len(t.inputs)}
}

// choose returns the settings and the number of rounds to train with.
func (t *training) choose(ctx context.Context) (*trial, error) {
	const unvalidatedRounds = 100
	o, splits := t.options, t.splits
	if splits == nil && (t.validation == nil || config.Trees.Given(o)) {
		if !config.Trees.Given(o) {
			t.env.Notef("%s are too few to choose the rounds by validation; using %d (--trees)",
				plural.Count(t.table.Live, "row"), unvalidatedRounds)
		}
		return &trial{settings: t.firstSettings(), rounds: config.Trees.Or(o, unvalidatedRounds)}, nil
	}
	if splits == nil {
		splits = allRows
	}
	s, err := t.newStage(ctx, splits, true)
	if err != nil {
		return nil, err
	}
	defer s.close()
	best, err := s.try(ctx, t.firstSettings())
	if err != nil || config.Trees.Given(o) {
		return best, err
	}
	if best, err = s.improve(ctx, best); err != nil {
		return nil, err
	}
	t.slowDown(best)
	t.env.Notef("chose %s (--trees) of trees with up to %d leaves (--leaves), at rate %g (--rate)",
		plural.Count(best.rounds, "round"), best.settings.Leaves, best.settings.Rate)
	return best, nil
}

// work returns about how many cells a trial's rounds have read on each split.
func (t *training) work(of *trial) float64 {
	const searching = 4000 // as many rows take as long as the search for a tree's splits
	return float64(t.table.Live+searching) * float64(of.settings.inputs) * float64(of.rounds*t.target.Loss.Outputs)
}

// littleWork is what is cheap enough to do several times over.
const littleWork = 1.5e9

// improve changes one setting at a time, and keeps each change that does better.
func (s *stage) improve(ctx context.Context, best *trial) (_ *trial, err error) {
	const manyRows, clearly = 10_000, 0.003
	better := func(by float64, change func(*settings)) bool {
		other := best.settings
		if change(&other); other == best.settings || err != nil {
			return false
		}
		var next *trial
		if next, err = s.try(ctx, other); err != nil || !(next.loss < (1-by)*best.loss) {
			return false
		}
		best = next
		return true
	}
	if s.work(best)*float64(len(s.splits)) > littleWork {
		return best, nil
	}
	if found := slices.IndexFunc(s.inputs, func(in feature.Input) bool { return in.Term >= s.unsearched }); found > 0 {
		better(0, func(o *settings) { o.inputs = found })
	}
	fixed := config.Leaves.Or(s.options, 0) > 0
	if !fixed && !better(clearly, func(o *settings) { o.Leaves = fewLeaves }) && s.table.Live >= manyRows {
		better(clearly, func(o *settings) { o.Leaves = mostLeaves })
	}
	return best, err
}

// slowDown turns a trial into more rounds of shorter steps, which do a little better, where they cost little.
func (t *training) slowDown(chosen *trial) {
	const slowerRate, moreRows = 0.04, 1.15
	rounds := float64(chosen.rounds)
	if config.Rate.Or(t.options, 0) == 0 && t.work(chosen) <= littleWork {
		rounds, chosen.settings.Rate = rounds*trialRate/slowerRate, slowerRate
	}
	if t.splits != nil { // the held-out rows join the others, and more rows bear more trees
		rounds *= moreRows
	}
	chosen.rounds = int(rounds)
}

// refit grows a trial's trees on every row.
func (t *training) refit(ctx context.Context, chosen *trial) (*stage, error) {
	s, err := t.newStage(ctx, allRows, false)
	if err != nil {
		return nil, err
	}
	err = s.run(ctx, "training", chosen.settings, func(rounds int, _ float64) bool {
		t.env.Progress(run.Stage{Name: "training"}, int64(rounds), int64(chosen.rounds))
		return rounds < chosen.rounds
	})
	if err != nil {
		s.close()
	}
	return s, err
}

package trees

import (
	"context"
	"fmt"
	"math"

	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/tabular"
	"github.com/covey-ml/covey/internal/run"
)

// The sizes of trees that validation chooses among, and the most rounds that it may.
const (
	fewLeaves, usualLeaves, mostLeaves = 6, 31, 127
	mostRounds                         = 4000
)

// settings is how to grow trees, and on how many of the first inputs.
type settings struct {
	tree.Settings
	inputs int
}

// trial is some settings, and how they did on the held-out rows.
type trial struct {
	settings settings
	rounds   int
	loss     float64   // after those rounds
	losses   []float64 // after each round, as shares of the loss before any
	stopped  bool      // by validation
	held     []featurize.Held
	stage    *stage // set if its first booster has the trees to keep
}

// settings returns those for trees with so many leaves.
func (t *training) settings(leaves int) settings {
	rowWeight, tune := t.target.Mass/float64(t.table.Live), tabular.Tune
	rate := tune("rate", 0.05)
	if config.Trees.Given(t.options) {
		rate = 0.1
	}
	s := tree.Settings{
		Leaves: leaves, Rate: config.Rate.Or(t.options, rate), Seed: config.Seed.Get(t.options),
		Penalty: tune("penalty", 5) * rowWeight * t.target.Curvature, MinCurvature: tune("mincurv", 2) * rowWeight * t.target.Curvature,
		Inputs: tune("inputs", 0.3), Thinning: tune("thin", 1.5), Noise: tune("noise", 0),
	}
	if t.target.Loss.Kind.Classifies() {
		s.MinCurvature *= tune("classcurv", 0.1)
	}
	return settings{s, len(t.inputs)}
}

// choose returns the settings and the number of rounds to train with.
func (t *training) choose(ctx context.Context) (*trial, error) {
	const unvalidatedRounds = 100
	o := t.options
	if t.splits == nil && (t.validation == nil || config.Trees.Given(o)) {
		if !config.Trees.Given(o) {
			t.env.Notef("%s are too few to choose the rounds by validation; using %d (--trees)",
				plural.Count(t.table.Live, "row"), unvalidatedRounds)
		}
		return &trial{settings: t.settings(config.Leaves.Or(o, usualLeaves)), rounds: config.Trees.Or(o, unvalidatedRounds)}, nil
	}
	splits := t.splits
	if splits == nil {
		splits = allRows
	}
	s, err := t.newStage(ctx, splits, true)
	if err != nil {
		return nil, err
	}
	best, err := s.try(ctx, t.settings(config.Leaves.Or(o, int(tabular.Tune("leaves", usualLeaves)))))
	if err != nil {
		s.close()
		return nil, err
	}
	if t.validation != nil {
		best.stage = s
		return best, nil
	}
	s.close()
	t.env.Notef("chose %s (--trees) of up to %d leaves (--leaves)", plural.Count(best.rounds, "round"), best.settings.Leaves)
	return best, nil
}

// try boosts until the loss on the held-out rows has stopped falling, or for the rounds of --trees.
func (s *stage) try(ctx context.Context, settings settings) (*trial, error) {
	const minGain = 1e-5
	t, fixed := &trial{settings: settings}, config.Trees.Given(s.options)
	limit, name := config.Trees.Or(s.options, mostRounds), fmt.Sprintf("trying trees of %d leaves", settings.Leaves)
	var scores [][][][]float32 // of the best round, by split and group
	var first float64
	err := s.run(ctx, name, settings, func(rounds int, loss float64) bool {
		if rounds == 0 {
			first = loss
		}
		t.losses = append(t.losses, loss/max(first, math.SmallestNonzeroFloat64))
		if rounds == 0 || loss < t.loss-float64(minGain*first) && !fixed || fixed && rounds == limit {
			t.rounds, t.loss, scores = rounds, loss, s.copyScores(scores)
		}
		s.env.Progress(run.Stage{Name: name}, int64(rounds), -1)
		t.stopped = !fixed && float64(rounds-t.rounds) > max(2/settings.Rate, float64(t.rounds)/8)
		return !t.stopped && rounds < limit
	})
	for i := 0; i < len(scores) && err == nil; i++ {
		var held featurize.Held
		held, err = s.table.Held(ctx, s.target, s.splits[i], func(group int) [][]float32 { return scores[i][group] })
		t.held = append(t.held, held)
	}
	return t, err
}

// copyScores copies the boosters' scores, unless no rows are held out, into the memory of an earlier copy.
func (s *stage) copyScores(into [][][][]float32) [][][][]float32 {
	if s.validation != nil {
		return nil
	}
	for i, b := range s.boosters {
		if len(into) == i {
			into = append(into, make([][][]float32, len(s.encoded[i].Groups)))
		}
		for group, planes := range into[i] {
			if planes == nil {
				into[i][group] = make([][]float32, s.target.Loss.Outputs)
			}
			for k, scores := range b.Scores(group) {
				into[i][group][k] = append(into[i][group][k][:0], scores...)
			}
		}
	}
	return into
}

// refit grows a trial's trees on every row.
func (t *training) refit(ctx context.Context, chosen *trial) (*stage, error) {
	s, err := t.newStage(ctx, allRows, false)
	if err != nil {
		return nil, err
	}
	if !config.Trees.Given(t.options) && t.splits != nil { // more rows bear more trees
		chosen.rounds = int(float64(chosen.rounds) * tabular.Tune("more", 1.15))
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

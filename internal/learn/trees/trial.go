package trees

import (
	"context"
	"fmt"
	"math"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/run"
)

// trial is some settings, and how they did on the held-out rows.
type trial struct {
	settings settings
	rounds   int       // to train for
	best     int       // the round with the least loss
	loss     float64   // after that
	losses   []float64 // after each round, as shares of the loss before any
	stopped  bool      // by validation
	held     []featurize.Held
}

// try boosts until the loss on the held-out rows has stopped falling, or for the rounds of --trees.
func (s *stage) try(ctx context.Context, settings settings) (*trial, error) {
	const mostRounds = 2000
	const ofFirst, ofBest = 1e-5, 3e-4 // a round is better only by these shares of those losses
	t, fixed := &trial{settings: settings}, config.Trees.Given(s.options)
	limit, name := config.Trees.Or(s.options, mostRounds), fmt.Sprintf("trying trees of %d leaves", settings.Leaves)
	var scores [][][][]float32 // of the best round, by split and group
	var first float64
	err := s.run(ctx, name, settings, func(rounds int, loss float64) bool {
		if rounds == 0 {
			first = loss
		}
		t.losses = append(t.losses, loss/max(first, math.SmallestNonzeroFloat64))
		if rounds == 0 || loss < t.loss-max(ofFirst*first, ofBest*t.loss) && !fixed || fixed && rounds == limit {
			t.rounds, t.best, t.loss, scores = rounds, rounds, loss, s.copyScores(scores)
		}
		s.env.Progress(run.Stage{Name: name}, int64(rounds), -1)
		t.stopped = !fixed && float64(rounds-t.rounds) > max(2/settings.Rate, float64(t.rounds)/8)
		return !t.stopped && rounds < limit
	})
	if err == nil {
		t.held, err = s.held(ctx, scores)
	}
	return t, err
}

// held returns the held-out rows, given the scores by split and group.
func (s *stage) held(ctx context.Context, scores [][][][]float32) (all []featurize.Held, err error) {
	for i := 0; i < len(scores) && err == nil; i++ {
		var held featurize.Held
		held, err = s.table.Held(ctx, s.target, s.splits[i], func(group int) [][]float32 { return scores[i][group] })
		all = append(all, held)
	}
	return all, err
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

package trees

import (
	"context"
	"math"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/learn"
)

// scoreUnseen grows trees without some entities, and scores them on those. To take little time, it takes longer steps
// than the chosen trial did. It spares that where the entity's effect is a small part of what the trial gained.
func (t *training) scoreUnseen(ctx context.Context, chosen *trial) error {
	const longer, longest = 3, 0.3
	if len(t.entity.Splits) == 0 || !t.entity.Matters(1-chosen.losses[chosen.best]) {
		return nil
	}
	s, err := t.newStage(ctx, t.entity.Splits, false)
	if err != nil {
		return err
	}
	defer s.close()
	quick := chosen.settings
	tried := config.Rate.Or(t.options, trialRate)
	quick.Rate = max(tried, min(longer*tried, longest))
	limit := int(math.Ceil(float64(chosen.best) * tried / quick.Rate))
	err = s.run(ctx, "scoring new entities", quick, func(rounds int, _ float64) bool { return rounds < limit })
	if err != nil {
		return err
	}
	held, err := s.held(ctx, s.copyScores(nil))
	t.result.Unseen = &learn.Unseen{Column: t.entity.Name, Held: held}
	return err
}

package text

import (
	"context"

	"github.com/covey-ml/covey/internal/learn"
)

// scoreUnseen fits the members without some entities, and scores the chosen stack on their rows.
func (t *training) scoreUnseen(ctx context.Context, weights []float64) error {
	if len(t.entity.Splits) == 0 || !t.entity.Matters(learn.Gain(t.result.Validation)) {
		return nil
	}
	for _, v := range t.views { // the usual held-out rows also measure importance
		usual := v.held
		defer func() { v.held = usual }()
	}
	if err := t.holdRows(ctx, t.splits+1, t.splits+2); err != nil {
		return err
	}
	_, scores, err := t.scoreMembers(ctx, "scoring new entities")
	if err == nil {
		t.result.Unseen = &learn.Unseen{Column: t.entity.Name, Validation: t.measure(t.stackProblem(scores), weights)}
	}
	return err
}

package featurize

import (
	"cmp"
	"context"

	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// Held is one rank's rows that a model was not trained on, in their order, with its scores in the user's units.
type Held struct {
	Labels, Weights []float64
	Scores          []float64 // by row, then output
}

// Append adds other rows.
func (h *Held) Append(more Held) {
	h.Labels, h.Weights = append(h.Labels, more.Labels...), append(h.Weights, more.Weights...)
	h.Scores = append(h.Scores, more.Scores...)
}

// Held returns the rows that a split holds out. scores gives a group's by output, in the solver's units.
func (d *Design) Held(ctx context.Context, t *Target, split holdout.Split, scores func(group int) [][]float32) (Held,
	error) {
	return d.held(ctx, t, split, func(_ *scratch, group int) ([][]float32, error) { return scores(group), nil })
}

// HeldLinear is Held for a linear model's weights.
func (d *Design) HeldLinear(ctx context.Context, t *Target, split holdout.Split, weights []float64) (Held, error) {
	tables := d.tables(t, weights)
	return d.held(ctx, t, split, func(w *scratch, group int) ([][]float32, error) { return d.score(w, tables, group) })
}

func (d *Design) held(ctx context.Context, t *Target, split holdout.Split,
	score func(w *scratch, group int) ([][]float32, error)) (all Held, err error) {
	groups := make([]Held, len(d.Set.Groups))
	err = d.eachGroup(ctx, func(w *scratch, group, _ int) error {
		roles, err := split.Read(group, &w.buffers[3])
		if err != nil || !roles.HoldsAny() {
			return err
		}
		labels, labelsErr := d.labelsOf(w, group)
		weights, weightsErr := d.weightsOf(w, group)
		scores, err := score(w, group)
		if err := cmp.Or(labelsErr, weightsErr, err); err != nil {
			return err
		}
		h := &groups[group]
		for row, weight := range weights {
			if !roles.Holds(row) {
				continue
			}
			h.Labels, h.Weights = append(h.Labels, labels[row]), append(h.Weights, float64(weight))
			for _, output := range scores {
				h.Scores = append(h.Scores, float64(output[row])*t.Spread+t.Center) // exact before the addition
			}
		}
		return nil
	})
	for _, h := range groups {
		all.Append(h)
	}
	return all, err
}

// HeldWeights returns the rows' weights times their classes', and 0 for rows that a split does not hold out.
func (d *Design) HeldWeights(ctx context.Context, split holdout.Split) (matrix.Floats, error) {
	return d.TrainingWeights(ctx, split.Reversed(), nil)
}

// Label returns a class or a number as the solver takes it.
func (t *Target) Label(y float64) float32 { return t.label(y) }

package holdout

import (
	"context"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/feature/survey"
)

// Reversed returns the split that trains on the rows which s holds out.
func (s Split) Reversed() Split { return Split{s.parts, s.held, s.trained} }

// Folds gives each row of each group a byte below count, such that a fold is to the others what held-out rows are to
// the rest: a span of time, or whole units. The byte of a row that does not count means nothing.
func (p *Plan) Folds(ctx context.Context, count int) ([]spill.Blob, error) {
	t, seed := p.table, kernel.Scramble(^p.options.Seed)
	fill := func(w *survey.Scratch, group int, partOf []uint8) error {
		keys, err := p.units.read(w, group)
		for row, key := range keys {
			partOf[row] = uint8(kernel.Scramble(key^seed) % uint64(count))
		}
		return err
	}
	if p.order != nil && p.Group == "" {
		sample, err := survey.Collect(ctx, t, func(w *survey.Scratch, group int) (found []place, err error) {
			places, err := p.order.places(t, w, group)
			for row, number := range t.Numbered(w, group) {
				if err == nil && t.Sampled(number) {
					found = append(found, places[row])
				}
			}
			return found, err
		})
		if err != nil {
			return nil, err
		}
		slices.SortFunc(sample, place.compare)
		cuts := window{count - 1, count}.cuts(sample)
		fill = func(w *survey.Scratch, group int, partOf []uint8) error {
			places, err := p.order.places(t, w, group)
			for row, at := range places {
				partOf[row] = partAt(cuts, at)
			}
			return err
		}
	}
	parts, _, err := assign(ctx, t, fill)
	if err != nil {
		return nil, err
	}
	return parts.groups, nil
}

package text

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/algo/stack"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/score"
)

// heldOut is the rows that choose the stack. Their features are in the views.
type heldOut struct {
	splits  []int
	classes [][]uint16
	weights []float64
	places  []int // as training.places has them; nil unless these are all rows that the splits hold out
}

func (h *heldOut) add(split int, classes []uint16, weight float64) {
	h.splits, h.classes, h.weights = append(h.splits, split), append(h.classes, classes), append(h.weights, weight)
}

// maxHeld returns how many rows may choose the stack, which holds each member's score for each of their outputs.
func (t *training) maxHeld() int {
	const scores, fewest, most = 1 << 21, 500, 50_000
	return max(fewest, min(scores/t.loss.Outputs, most))
}

// holdOut takes the held-out rows from the splits, or from the validation data unless that is nil.
func (t *training) holdOut(ctx context.Context, validation *colstore.Dataset) error {
	if validation != nil {
		return t.holdValidation(ctx, validation)
	}
	taken := make([]bool, len(t.rows.Held))
	for row, splits := range t.rows.Held {
		if splits == 0 {
			continue
		}
		if len(t.held.splits) == t.maxHeld() {
			t.held.places = nil
			break
		}
		t.held.add(bits.TrailingZeros8(splits), t.examples.Labels[t.rows.Labels[row]], float64(t.rows.Weights[row]))
		taken[row], t.held.places = true, append(t.held.places, t.places[row])
	}
	return t.env.Workers.ForErr(ctx, len(t.views), func(_, i int) error {
		v := t.views[i]
		return onevsrest.EachRow(ctx, v.matrix, new([]byte), func(row int, ids []uint32, values []float32) {
			if taken[row] {
				v.hold(ids, values)
			}
		})
	})
}

// hold adds a training row to those held out, without the keys that a new row with its text would not find.
func (v *view) hold(ids []uint32, values []float32) {
	if v.corpus == nil {
		v.held.Append(ids, values)
		return
	}
	start, squares := len(v.held.IDs), 0.0
	for i, id := range ids {
		if int(id) < v.corpus.Marginal {
			v.held.Add(id, values[i])
			squares += float64(values[i]) * float64(values[i]) // the product is exact, fused or not
		}
	}
	factor := float32(1 / math.Sqrt(squares))
	for i := start; i < len(v.held.Values); i++ {
		v.held.Values[i] *= factor
	}
	v.held.End()
}

// ownHeld returns learn.Result.Held for a stack, or nil if it has not scored every held-out row.
func (t *training) ownHeld(p *stack.Problem, weights []float64) []featurize.Held {
	h := &t.held
	if h.places == nil {
		return nil
	}
	var rows []int
	for row, place := range h.places {
		if t.design.HasRow(place) {
			rows = append(rows, row)
		}
	}
	slices.SortFunc(rows, func(a, b int) int { return h.places[a] - h.places[b] })
	all, scores := make([]featurize.Held, t.splits), make([]float32, p.Outputs)
	for _, row := range rows {
		own := &all[h.splits[row]]
		own.Labels, own.Weights = append(own.Labels, float64(h.classes[row][0])), append(own.Weights, h.weights[row])
		p.Scores(scores, weights, row)
		for _, z := range scores {
			own.Scores = append(own.Scores, float64(z))
		}
	}
	return all
}

// validationRow is a row of the validation data under the pipeline of all views.
type validationRow struct {
	Classes []uint16
	Weight  float64
	IDs     []uint32
	Values  []float32
}

func (t *training) holdValidation(ctx context.Context, set *colstore.Dataset) error {
	rows, err := t.encodeValidation(ctx, set)
	if err != nil {
		return fmt.Errorf("validation data: %w", err)
	}
	order := rand.New(rand.NewPCG(1, 1)).Perm(len(rows))
	for _, r := range featurize.Pick(rows, order[:min(len(order), t.maxHeld())]) {
		t.held.add(0, r.Classes, r.Weight)
		for _, v := range t.views {
			first := uint32(v.terms[0].First)
			for i, id := range r.IDs {
				if id >= first && int(id-first) < v.features() {
					v.held.Add(id-first, float32(float64(r.Values[i])*v.scale))
				}
			}
			v.held.End()
		}
	}
	if len(rows) == 0 {
		return errors.New("validation data: no row has a weight")
	}
	return nil
}

// encodeValidation returns all ranks' rows that have weight, as eval reads them.
func (t *training) encodeValidation(ctx context.Context, set *colstore.Dataset) ([]validationRow, error) {
	none := &model.Linear{Intercepts: make([]float64, t.loss.Outputs)}
	if t.loss.Outputs == 1 {
		none.Weights = make([]float64, t.pipeline.Features())
	} else {
		none.Sparse = &model.Sparsity{Starts: make([]int, t.pipeline.Features()+1)}
	}
	pass := score.NewPass(t.env, t.newModel(t.pipeline, none), t.job.Input.SkipBadRows)
	var mine []validationRow
	batches := make([][]validationRow, len(pass.Scorers))
	err := pass.Labelled(ctx, []table.Source{set.Source(set.Columns())}, func(worker int, r score.LabelledRow) {
		if r.Weight == 0 {
			return
		}
		row := validationRow{Classes: []uint16{uint16(r.Label)}, Weight: r.Weight}
		if t.design.Label.Several {
			row.Classes = slices.Clone(r.Classes)
		}
		for _, e := range pass.Scorers[worker].Entries() {
			row.IDs, row.Values = append(row.IDs, uint32(e.Feature)), append(row.Values, float32(e.Value))
		}
		batches[worker] = append(batches[worker], row)
	}, func(worker int) error {
		mine, batches[worker] = append(mine, batches[worker]...), nil
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := pass.Finish(ctx); err != nil {
		return nil, err
	}
	all, err := comm.AllGatherValue(ctx, t.env.Ranks, mine)
	return slices.Concat(all...), err
}

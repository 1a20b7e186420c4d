package text

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/algo/stack"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/slice"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/model/drift"
)

// heldOut is the rows that choose the stack. Their features are in the views.
type heldOut struct {
	from, to int // the range of splits that they are of
	splits   []int
	classes  [][]uint16
	weights  []float64
	places   []int // as training.places has them; nil unless these are all rows that the splits hold out
}

func (h *heldOut) add(split int, classes []uint16, weight float64) {
	h.splits, h.classes, h.weights = append(h.splits, split), append(h.classes, classes), append(h.weights, weight)
}

// inOrder returns the rows by their places.
func (h *heldOut) inOrder() []int {
	rows := make([]int, len(h.places))
	for row := range rows {
		rows[row] = row
	}
	slices.SortFunc(rows, func(a, b int) int { return h.places[a] - h.places[b] })
	return rows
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
	return t.holdRows(ctx, 0, t.splits)
}

// holdRows takes them from a range of splits.
func (t *training) holdRows(ctx context.Context, from, to int) error {
	t.held = heldOut{from: from, to: to}
	taken := make([]bool, len(t.rows.Held))
	for row, splits := range t.rows.Held {
		splits &= 1<<to - 1<<from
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
	return t.env.Workers.ForErr(ctx, len(t.views), func(worker, i int) error {
		v := t.views[i]
		w := t.newHeldWriter(v, worker)
		err := onevsrest.EachRow(ctx, v.matrix, new([]byte), func(row int, ids []uint32, values []float32) {
			if taken[row] {
				v.hold(w.rows, ids, values)
				w.endRow()
			}
		})
		return cmp.Or(err, w.flush())
	})
}

// heldWriter fills a view's held-out rows.
type heldWriter struct {
	held *matrix.Chunked
	pool *spill.Pool
	rows *matrix.Rows
	err  error
}

func (t *training) newHeldWriter(v *view, worker int) *heldWriter {
	t.scratch[worker].Reset()
	v.held = matrix.NewChunked(v.features(), []int{0})
	return &heldWriter{held: v.held, pool: t.env.Budget.Derived, rows: &t.scratch[worker]}
}

func (w *heldWriter) endRow() {
	const chunkEntries = 1 << 17
	if w.rows.End(); len(w.rows.IDs) >= chunkEntries {
		w.err = w.flush()
	}
}

// flush stores the rows so far, and returns the first error.
func (w *heldWriter) flush() error {
	if len(w.rows.Ends) == 0 {
		return w.err
	}
	return cmp.Or(w.err, w.held.Append(w.pool, w.rows))
}

// hold adds the entries of a training row to a held-out one, without the keys that a new row would not find.
func (v *view) hold(held *matrix.Rows, ids []uint32, values []float32) {
	if v.corpus == nil {
		held.IDs, held.Values = append(held.IDs, ids...), append(held.Values, values...)
		return
	}
	start, n := len(held.IDs), len(held.IDs)
	allIDs, allValues := kernel.Grow(held.IDs, len(ids))[:n+len(ids)], kernel.Grow(held.Values, len(ids))[:n+len(ids)]
	for i, id := range ids {
		allIDs[n], allValues[n] = id, values[i]
		n += int((id - uint32(v.corpus.Marginal)) >> 31) // past a key that stays, without a branch to mispredict
	}
	held.IDs, held.Values = allIDs[:n], allValues[:n]
	feature.Normalize(held.Values[start:])
}

// ownHeld returns learn.Result.Held for a stack, or nil if it has not scored every held-out row.
func (t *training) ownHeld(p *stack.Problem, weights []float64) []featurize.Held {
	h := &t.held
	if h.places == nil {
		return nil
	}
	rows := slice.Filter(h.inOrder(), func(row int) bool { return t.design.HasRow(h.places[row]) })
	all, scoresOf := make([]featurize.Held, t.splits), stackScorer(p, weights)
	for _, row := range rows {
		own := &all[h.splits[row]]
		own.Labels, own.Weights = append(own.Labels, float64(h.classes[row][0])), append(own.Weights, h.weights[row])
		own.Scores = append(own.Scores, scoresOf(row)...)
	}
	return all
}

// heldStandForAll reports whether the held-out rows are all rows, or a random part of them.
func (t *training) heldStandForAll() bool {
	if t.held.places == nil {
		return false
	}
	choice := t.result.Holdout
	random := choice.Method == holdout.Random && choice.Group == "" && t.job.Prior == nil // a prior's rows stay in training
	return random || len(t.held.places) == len(t.places)
}

// heldOutcome returns the scores for the model's profile, from a sample of the held-out rows. Those are more like the
// scores of new rows than the model's own would be, and the texts need not be read again.
func (t *training) heldOutcome(p *stack.Problem, weights []float64) *drift.Outcome {
	m, scoresOf, rows := t.newModel(t.pipeline, nil), stackScorer(p, weights), t.held.inOrder()
	sample, outcomes := table.Sample{Total: int64(len(rows))}, drift.NewOutcomes(len(m.Label.Classes))
	for i := range sample.Chosen(0, sample.Total) {
		outcomes.Add(m.Predict(scoresOf(rows[i]), m.Threshold).Watched(), 1, int64(t.held.places[rows[i]]))
	}
	return outcomes.Outcome(int64(len(t.places)))
}

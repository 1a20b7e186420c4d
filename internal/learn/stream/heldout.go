package stream

import (
	"context"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// heldOut is a second learner, for data whose rows come in units such as copies or sessions. It scores the rows of
// one unit in learn.Folds, and learns only the others.
type heldOut struct {
	holdout.Unit
	keys    []string // of its columns
	learner *online.Learner
	latest  latest
	// loss and weight are sums over all held-out rows.
	loss, weight float64
	rows         int64
	counts       [1 << 12]int64 // of rows, by the low bits of their unit's key
	scores       []float64
	meter        lossMeter
}

// planHoldout sets t.held if a survey of the first rows finds units.
func (t *training) planHoldout(ctx context.Context, head *featurize.Survey) error {
	if t.held = nil; config.Validate.Given(t.options) {
		return nil
	}
	unit, err := holdout.UnitOfStream(ctx, head.Table, head.Columns)
	if unit != nil && (unit.Effect == 0 || unit.Effect >= learn.StrongEffect) {
		t.held = &heldOut{Unit: *unit}
		for _, name := range unit.Columns {
			t.held.keys = append(t.held.keys, table.Key(name))
		}
	}
	return err
}

// startHoldout gives the second learner the weights that the run began with. It is in no checkpoint, since it
// learns the rows that resuming reads again.
func (t *training) startHoldout() error {
	h, prior := t.held, t.job.Prior
	if t.First = t.learner.Intercept; t.checkpoints.isCatchingUp() {
		t.First = t.checkpoints.target.First
	}
	if h == nil {
		return nil
	}
	h.learner = online.New(t.learner.Settings, t.First, t.tableMemory())
	switch {
	case prior == nil:
	case prior.State != nil:
		return t.refill(h.learner, prior.State.Blocks)
	default:
		t.assumeWeights(h.learner, prior.Pipeline, prior.Predictor.(*model.Linear))
	}
	return nil
}

// keyUnits gives each row of the batch the key of its unit, or 0 if it has no value in the unit's columns.
func (e *encoder) keyUnits(columns []string) {
	e.units = append(e.units[:0], make([]uint64, e.batch.Rows)...)
	for i := range e.batch.Columns {
		c := &e.batch.Columns[i]
		name := table.Key(c.Name)
		if !slices.Contains(columns, name) {
			continue
		}
		salt := xxhash.Sum64String(name)
		for cell, span := range c.Cells {
			row, text := cell, e.batch.Cell(span)
			if !c.Dense() {
				row = int(c.Rows[cell])
			}
			key := salt + xxhash.Sum64(text)
			if c.Form == table.Sparse || table.IsTyped(text) {
				key += math.Float64bits(c.Values.At(cell))
			}
			if len(text) > 0 {
				e.units[row] += kernel.Scramble(key)
			}
		}
	}
}

// holds reports whether the next row, which has a key, is held out. The rows of a unit that has a fair share of
// the stream go by themselves.
func (h *heldOut) holds(key uint64) bool {
	const share, minRows = 50, 100
	count := &h.counts[key%uint64(len(h.counts))]
	*count++
	if h.rows++; key == 0 || *count > max(minRows, h.rows/share) {
		key = uint64(h.rows)
	}
	return kernel.Scramble(key)%learn.Folds == 0
}

// learnHeldOut gives the second learner a batch.
func (t *training) learnHeldOut(e *encoder) {
	h, l := t.held, t.held.learner
	l.Share = t.shares(e)
	var held []int
	h.scores = append(h.scores[:0], make([]float64, len(e.Weights))...)
	for row, weight := range e.Weights {
		if weight == 0 {
			continue
		}
		if h.holds(e.units[row]) {
			held, h.scores[row] = append(held, row), l.Score(&e.Rows, row)
			continue
		}
		for l.IsFull(int(e.Starts[row+1]-e.Starts[row])) && l.Features() > 0 {
			l.Evict()
		}
		l.Learn(&e.Rows, row)
		l.Unnamed, l.Named = l.Unnamed[:0], l.Named[:0]
	}
	losses := h.meter.losses(l.Loss, h.scores, e.Labels)
	for _, row := range held {
		h.loss, h.weight = h.loss+float64(losses[row])*e.Weights[row], h.weight+e.Weights[row]
		h.latest.add(scored{h.scores[row], e.Labels[row], e.Weights[row]})
	}
}

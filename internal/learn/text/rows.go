package text

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/covey-ml/covey/internal/algo/onevsrest"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
)

// readRows gives every rank all rows, in one random order, with their parts in the hold-out.
func (t *training) readRows(ctx context.Context, s *featurize.Schema, hasValidation bool) (err error) {
	t.design, err = featurize.WithoutTexts(ctx, s, featurize.Options{
		Style: t.style, MinCount: float64(config.MinCount.Get(t.options)),
	})
	if err != nil {
		return err
	}
	var splits []holdout.Split
	if hasValidation {
		splits = []holdout.Split{{}}
	} else if splits, err = t.planSplits(ctx); err != nil {
		return err
	}
	weights, err := t.job.TrainingWeights(ctx, t.env, t.design, holdout.Split{})
	if err != nil {
		return err
	}
	const copies, perRow, perEntry = 2, 32, 8 // they are gathered, and then shuffled
	size := copies * (int64(perRow+4*len(s.Columns))*t.design.Live + perEntry*int64(t.design.Cells))
	if err := t.env.Budget.Reserve(size, "the rows' labels and weights"); err != nil {
		return err
	}
	rows, err := t.design.Examples(ctx, weights[holdout.Split{}], slices.Concat(splits, []holdout.Split{{}}, t.entity.Splits))
	if err != nil {
		return err
	}
	t.splits = len(splits)
	t.places = rand.New(rand.NewPCG(config.Seed.Get(t.options), 1)).Perm(len(rows.Labels))
	t.rows = rows.Pick(t.places)
	t.cutChunks()
	t.makeExamples()
	return nil
}

func (t *training) planSplits(ctx context.Context) ([]holdout.Split, error) {
	rows, err := t.design.Survey(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := t.job.PlanHoldout(ctx, t.env, rows, learn.Folds, true)
	if err != nil {
		return nil, err
	}
	if t.job.Shared == nil {
		if t.entity, err = learn.EntityOf(ctx, plan); err != nil {
			return nil, err
		}
		t.entity.Splits = t.entity.Splits[:min(1, len(t.entity.Splits))] // a row's splits are the bits of a byte
	}
	return plan.Splits, t.result.NoteHoldout(t.env, plan, "pass --validate")
}

// text returns a row's text in a column that has one.
func (t *training) text(column, row int) []byte {
	c := &t.design.Columns[column]
	var v feature.Value
	if present, _ := c.Column.Parse(c.Summary.At(int(t.rows.Texts[column][row])), &v); !present { // texts have no faults
		return nil
	}
	return v.Text
}

// size returns the bytes of a row's texts.
func (t *training) size(row int) (bytes int) {
	for column, ids := range t.rows.Texts {
		if len(ids) > 0 {
			bytes += len(t.design.Columns[column].Summary.At(int(ids[row])))
		}
	}
	return bytes
}

// cutChunks divides the rows into chunks whose features fit the cache.
func (t *training) cutChunks() {
	const maxRows, maxBytes = 1024, 32 << 10
	t.firsts = []int{0}
	bytes := 0
	for row := range t.rows.Labels {
		ids, _ := t.rows.Others.Row(row)
		bytes += t.size(row) + len(ids)
		if rows := row + 1; bytes >= maxBytes || rows == t.firsts[len(t.firsts)-1]+maxRows || rows == len(t.rows.Labels) {
			t.firsts, bytes = append(t.firsts, rows), 0
		}
	}
}

func (t *training) makeExamples() {
	label, values := t.design.Label, t.design.Set.Values(t.design.LabelColumn)
	e := onevsrest.Examples{
		Classes: len(label.Classes), Labels: make([][]uint16, values.Len()), LabelOf: t.rows.Labels,
		Weights: meanOne(t.rows.Training), Splits: t.rows.Trained,
	}
	for id := range e.Labels {
		e.Labels[id], _ = label.ParseAll(nil, values.At(id)) // the schema left no faults in the rows that count
	}
	t.examples = e
}

// meanOne scales weights in place to the mean 1, so that a cost means the same for all data.
func meanOne[F float32 | float64](weights []F) []F {
	const lightest = 1e-12 // whose inverse is still far from overflowing
	total := 0.0
	for _, weight := range weights {
		total += float64(weight)
	}
	for i, weight := range weights {
		weights[i] = F(max(float64(weight)*float64(len(weights))/total, lightest))
	}
	return weights
}

// class returns that of an output.
func (t *training) class(output int) int { return output + t.examples.Classes - t.loss.Outputs }

package score

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/drift"
	"github.com/covey-ml/covey/internal/run"
)

// CompareOptions are those of Compare.
type CompareOptions struct {
	EvaluateOptions
	Metric string // the key of the one that decides; by default the loss
}

// Comparison is two models' metrics on the same rows.
type Comparison struct {
	Rows    int64 `json:"rows"`
	Skipped int64 `json:"skipped_rows"`
	Groups  int   `json:"groups,omitempty"`
	// Metric is the key of the one that gives the Verdict on the new model, which is empty if it has no interval.
	Metric      string              `json:"metric"`
	Verdict     metric.Verdict      `json:"verdict,omitempty"`
	Differences []metric.Difference `json:"differences"`
	By          []ComparedGroup     `json:"by,omitempty"`
	Old         metric.Report       `json:"old"`
	New         metric.Report       `json:"new"`
}

// ComparedGroup is the differences on the rows that have one value in a column.
type ComparedGroup struct {
	Value       string              `json:"value"`
	Rows        int                 `json:"rows"`
	Differences []metric.Difference `json:"differences"`
}

// Deciding returns the one of some differences that is in the comparison's metric, or nil.
func (c *Comparison) Deciding(differences []metric.Difference) *metric.Difference {
	if i := slices.IndexFunc(differences, func(d metric.Difference) bool { return d.Metric == c.Metric }); i >= 0 {
		return &differences[i]
	}
	return nil
}

// comparer is the state of Compare. Its pass is the new model's.
type comparer struct {
	*Pass
	*jointLabel
	old      *model.Model
	oldWatch *model.Watch
	pairing  metric.Pairing
	by       namedColumn
	ranker   *ranker
	workers  []compareWorker

	rows           []metric.PairedRow // those with weight
	values, groups dict.Index
}

// compareWorker is one goroutine's, with the rows of its batch.
type compareWorker struct {
	old            *model.Scorer
	metrics        [2]*metric.Accumulator
	scores         []float64
	rows           []metric.PairedRow
	values, groups dict.List
}

// Compare scores labelled data with two models. A row that is bad for one is so for both.
func Compare(ctx context.Context, r run.Runtime, old, m *model.Model, in ingest.Input, o CompareOptions) (
	*Comparison, error) {
	env, err := run.Start(r)
	if err != nil {
		return nil, err
	}
	defer env.Close()
	c, err := newComparer(NewPass(env, m, in.SkipBadRows), old, o)
	if err != nil {
		return nil, err
	}
	sources, err := c.openFor(ctx, in, []string{m.Label.Name, c.joint.Layout.Weight, o.By, o.Group}, old)
	if err != nil {
		return nil, err
	}
	err = c.run(ctx, sources, func(worker int, b *table.Batch) (rowHandler, error) {
		c.workers[worker].old.InterruptBy(ctx.Err)
		return c.begin(worker, b)
	}, c.flush)
	if err := cmp.Or(err, c.by.check(c.Pass), c.ranker.column.check(c.Pass)); err != nil {
		return nil, err
	}
	ingest.WarnOfSkipped(env, c.Skipped)
	for i, watch := range []*model.Watch{c.oldWatch, c.watch} {
		for _, warning := range drift.Warnings(watch.Findings(true)) {
			env.Warnf("for the %s model, %s", sides[i], warning)
		}
	}
	if c.Rows == 0 {
		return nil, in.ErrNoRows()
	}
	return c.result(o.Metric)
}

var sides = [2]string{"old", "new"}

func newComparer(p *Pass, old *model.Model, o CompareOptions) (c *comparer, err error) {
	c = &comparer{Pass: p, old: old, oldWatch: old.NewWatch(), by: namedColumn{name: o.By, flag: "--by"}}
	p.watch = p.model.NewWatch()
	if c.jointLabel, err = newJointLabel([2]*model.Model{old, p.model}, o.EvaluateOptions); err != nil {
		return nil, err
	}
	c.ranker = &ranker{column: namedColumn{name: o.Group, flag: "--group"}}
	c.ranker.grades, c.ranker.unfit = grades(c.joint)
	c.pairing = metric.Pairing{Spec: c.specs[1], Ranks: c.ranker.unfit == nil, Grades: c.ranker.grades}
	if keys := c.pairing.Metrics(); o.Metric != "" && !slices.Contains(keys, o.Metric) {
		return nil, usage.Errorf("--metric must be one of %s for these models", strings.Join(keys, ", "))
	}
	for range p.Scorers {
		metrics := [2]*metric.Accumulator{metric.New(c.specs[0]), metric.New(c.specs[1])}
		c.workers = append(c.workers, compareWorker{old: old.NewScorer(), metrics: metrics})
	}
	return c, nil
}

// begin returns the handler of a batch's rows, which is given the new model's scores.
func (c *comparer) begin(worker int, b *table.Batch) (rowHandler, error) {
	w, scorer := &c.workers[worker], c.Scorers[worker]
	w.rows, w.values, w.groups = w.rows[:0], dict.List{}, dict.List{}
	if err := w.old.Bind(b); err != nil {
		return nil, fmt.Errorf("the old model: %w", err)
	}
	values, valuesErr := c.by.in(b, scorer)
	keys, keysErr := c.ranker.groupsIn(b, scorer)
	if err := cmp.Or(valuesErr, keysErr); err != nil {
		return nil, err
	}
	return withLabels(c.joint, scorer, b, func(r LabelledRow) error {
		before, err := w.old.Row(r.Row)
		if err != nil {
			return err
		}
		row := metric.PairedRow{Label: r.Label, Weight: r.Weight}
		if c.joint.Label.Several {
			row.Label = float64(len(r.Classes))
		}
		for side, scores := range [2][]float64{before, r.Scores} {
			w.scores = c.record(side, w.metrics[side], r, scores, w.scores)
			if row.Of[side] = w.metrics[side].Last; c.joint.Task() == task.Multiclass && c.pairing.Ranks {
				row.Of[side].Value = merit(model.Prediction{Probabilities: w.scores}, c.pairing.Grades)
			}
		}
		if r.Weight > 0 {
			w.rows = append(w.rows, row)
			w.values.Append(bytes.TrimSpace(values.at(r.Row)))
			w.groups.Append(bytes.TrimSpace(keys.at(r.Row)))
		}
		return nil
	})
}

// flush takes a goroutine's rows, in the order of the data.
func (c *comparer) flush(worker int) error {
	w := &c.workers[worker]
	c.oldWatch.Add(w.old)
	for i, row := range w.rows {
		row.By, row.Group = int32(c.values.Add(w.values.At(i))), -1
		if key := w.groups.At(i); len(key) > 0 {
			row.Group = int32(c.groups.Add(key))
		}
		c.rows = append(c.rows, row)
	}
	if c.values.Len() > maxGroups {
		return errTooManyValues(c.by.name)
	}
	return nil
}

func (c *comparer) result(key string) (*Comparison, error) {
	c.pairing.Ranks = c.pairing.Ranks && c.groups.Len() > 0
	keys := c.pairing.Metrics()
	r := &Comparison{Rows: c.Rows, Skipped: c.Skipped.Rows, Groups: c.groups.Len(), Metric: cmp.Or(key, keys[0])}
	if !slices.Contains(keys, r.Metric) {
		return nil, usage.Errorf("--metric %s needs --group", key)
	}
	for side, report := range []*metric.Report{&r.Old, &r.New} {
		for _, w := range c.workers[1:] {
			c.workers[0].metrics[side].Merge(w.metrics[side])
		}
		*report = c.workers[0].metrics[side].Report()
	}
	r.Differences = append([]metric.Difference{}, c.pairing.Compare(c.rows)...)
	if d := r.Deciding(r.Differences); d != nil {
		r.Verdict = d.Verdict
	}
	if c.by.name == "" {
		return r, nil
	}
	slices.SortStableFunc(c.rows, func(a, b metric.PairedRow) int { return cmp.Compare(a.By, b.By) })
	for rest := c.rows; len(rest) > 0; {
		n := sort.Search(len(rest), func(i int) bool { return rest[i].By > rest[0].By })
		differences := append([]metric.Difference{}, c.pairing.Compare(rest[:n])...)
		r.By, rest = append(r.By, ComparedGroup{string(c.values.At(int(rest[0].By))), n, differences}), rest[n:]
	}
	slices.SortFunc(r.By, func(a, b ComparedGroup) int { return compareValues(a.Value, b.Value) })
	return r, nil
}

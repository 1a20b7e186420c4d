package score

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/vectors"
	"github.com/covey-ml/covey/internal/run"
)

// Evaluation is a model's metrics on some data.
type Evaluation struct {
	metric.Report
	Skipped int64   `json:"skipped_rows"`
	By      []Group `json:"by,omitempty"`
}

// EvaluateOptions are those of Evaluate. A threshold or costs override the model's.
type EvaluateOptions struct {
	Threshold *float64
	Cost      task.Cost
	By        string // a column, for each of whose values the metrics are wanted too
	Group     string // a column, within each of whose values the rows are ranked
}

// MetricSpec describes a model's predictions for metrics.
func MetricSpec(m *model.Model) metric.Spec {
	spec := metric.Spec{
		Task: m.Task(), Classes: m.Label.Classes, Threshold: m.Threshold, Cost: m.Training.Cost, Optional: m.Label.Optional,
		Poisson: m.Loss.Kind == loss.Poisson, Soft: m.Loss.Kind == loss.Soft, HuberDelta: m.Loss.Delta,
	}
	if len(m.Training.ClassWeight) > 0 {
		spec.ClassWeights, _ = featurize.ClassWeights(m.Label, m.Training.ClassWeight) // training has checked them
	}
	return spec
}

// Evaluate scores labelled data.
func Evaluate(ctx context.Context, r run.Runtime, m *model.Model, in ingest.Input, o EvaluateOptions) (*Evaluation, error) {
	env, err := run.Start(r)
	if err != nil {
		return nil, err
	}
	defer env.Close()
	spec := MetricSpec(m)
	if m.Label.Several && o.Cost != (task.Cost{}) {
		return nil, ErrThreshold
	}
	spec.Cost = cmp.Or(o.Cost, spec.Cost)
	spec.Threshold, err = Threshold(m, o.Threshold)
	if err != nil {
		return nil, err
	}
	p := NewPass(env, m, in.SkipBadRows)
	p.watch = m.NewWatch()
	sources, err := p.open(ctx, in, []string{m.Label.Name, m.Layout.Weight, o.By, o.Group})
	if err != nil {
		return nil, err
	}
	e, err := p.evaluate(ctx, sources, spec, o)
	if err != nil {
		return nil, err
	}
	p.warn()
	if p.Rows == 0 {
		return nil, in.ErrNoRows()
	}
	if m.Label.Several && e.Recall == nil {
		return nil, fmt.Errorf("no row has a label in column %s, which metrics need; use predict for rows without labels",
			table.Quote(m.Label.Name))
	}
	if e.NoBetterThanConstant() {
		env.Warnf("the model does no better on these rows than the best constant: its loss is %.5g, and the constant's %.5g",
			*e.Loss(), *e.BaselineLoss)
	}
	e.Skipped = p.Skipped.Rows
	return e, nil
}

// evaluate returns the metrics of all rows, those by the values of one column, and the ranking within another's.
func (p *Pass) evaluate(ctx context.Context, sources []table.Source, spec metric.Spec, o EvaluateOptions) (
	*Evaluation, error) {
	ranker, err := newRanker(p, o.Group)
	if err != nil {
		return nil, err
	}
	by := &groups{column: namedColumn{name: o.By, flag: "--by"}, spec: spec, loss: p.model.Loss}
	by.byValue = map[string]*metric.Accumulator{}
	parts := p.newAccumulators(spec)
	err = p.run(ctx, sources, func(worker int, b *table.Batch) (rowHandler, error) {
		values, err := by.column.in(b, p.Scorers[worker])
		if err != nil {
			return nil, err
		}
		keys, err := ranker.groupsIn(b, p.Scorers[worker])
		if err != nil {
			return nil, err
		}
		return p.withLabels(worker, b, func(r LabelledRow) error {
			if r.Weight > 0 && (o.Group != "" || keys.column != nil && len(keys.column.Cells) > 0) {
				ranker.add(worker, bytes.TrimSpace(keys.at(r.Row)), r.Scores, r.Label)
			}
			if o.By != "" {
				return by.add(bytes.TrimSpace(values.at(r.Row)), r)
			}
			r.record(parts[worker], p.model.Loss)
			return nil
		})
	}, ranker.flush)
	if err := cmp.Or(err, by.column.check(p), ranker.column.check(p)); err != nil {
		return nil, err
	}
	e := new(Evaluation)
	if o.By != "" {
		e.Report, e.By = by.report()
	} else {
		e.Report = merged(parts).Report()
	}
	e.Ranking = ranker.report(p)
	return e, nil
}

// newAccumulators returns one for each goroutine.
func (p *Pass) newAccumulators(spec metric.Spec) []*metric.Accumulator {
	parts := make([]*metric.Accumulator, len(p.Scorers))
	for i := range parts {
		parts[i] = metric.New(spec)
	}
	return parts
}

func merged(parts []*metric.Accumulator) *metric.Accumulator {
	for _, part := range parts[1:] {
		parts[0].Merge(part)
	}
	return parts[0]
}

// ErrThreshold is the error for a threshold on a model that has none.
var ErrThreshold = usage.Errorf("--threshold needs a label with two classes, and so does --cost; with several labels a row, only --threshold applies")

// Threshold returns the one given, or the model's if that is nil.
func Threshold(m *model.Model, given *float64) (float64, error) {
	switch {
	case given == nil:
		return m.Threshold, nil
	case m.Task() != task.Binary && !m.Label.Several:
		return 0, ErrThreshold
	}
	return *given, nil
}

// Measure returns the metrics of this rank's rows.
func (p *Pass) Measure(ctx context.Context, sources []table.Source, spec metric.Spec) (*metric.Accumulator, error) {
	parts := p.newAccumulators(spec)
	err := p.Labelled(ctx, sources, func(worker int, r LabelledRow) {
		r.record(parts[worker], p.model.Loss)
	}, nil)
	return merged(parts), err
}

// record overwrites the scores.
func (r *LabelledRow) record(metrics *metric.Accumulator, l loss.Loss) {
	if l.Kind == loss.Labels {
		metrics.AddLabels(r.Classes, r.Scores, r.Weight)
	} else {
		featurize.Record(metrics, l, r.Scores, r.Label, r.Weight)
	}
}

// EvaluateVectors scores the first so many words on a file of word pairs or analogies.
func EvaluateVectors(ctx context.Context, r run.Runtime, v *vectors.Vectors, path, encoding string, words int) (*vectors.Score, error) {
	env, err := run.Start(r)
	if err != nil {
		return nil, err
	}
	defer env.Close()
	var text []byte
	err = ingest.Decompressed(ctx, path, func(_ vfs.File, c *chunk.Cutter) error {
		notes := chunk.NewNotes(env.Note, env.Warn)
		charset, err := c.Decode(encoding, "", notes)
		if err == nil {
			text, err = c.AppendDocument(nil, charset, notes)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	questions, err := vectors.ReadQuestions(path, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return v.Evaluate(ctx, env.Workers, questions, words)
}

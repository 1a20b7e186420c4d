package trees

import (
	"context"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/feature/tabular"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

// This file takes terms, inputs and trees from the model of --init.

// rememberRows sketches the rows for the model, and finds whether the prior has learned from some.
func (t *training) rememberRows(ctx context.Context, rows *featurize.Survey, plan *holdout.Plan) (err error) {
	if prior := t.job.Prior; prior != nil {
		t.seen = prior.Training.Seen
		columns := learn.ColumnsOf(rows, prior.Pipeline, true)
		if t.table.Repeats, err = t.seen.Overlaps(ctx, rows.Table, columns, plan); err != nil {
			return err
		}
	}
	t.seen, err = t.seen.With(ctx, rows.Table, learn.ColumnsOf(rows, t.table.Pipeline, true), holdout.Split{})
	return err
}

// translate returns a prior's part for the present columns.
func (t *training) translate(p feature.Part) (feature.Part, error) {
	old, now := t.job.Prior.Pipeline.Columns[p.Column], t.table.Pipeline
	if p.Column = now.Column(old.Name); p.Column < 0 || now.Columns[p.Column].Kind != old.Kind || !t.table.Has(p.Column) {
		return p, usage.Errorf("the trees of %s need the %s column %s; give it values, or drop --init",
			config.Init.Get(t.options), old.Kind, table.Quote(old.Name))
	}
	return p, nil
}

// inheritedParts returns the parts of the prior's terms that its trees read, and tells the table what it knows of those.
func (t *training) inheritedParts() (parts []feature.Part, err error) {
	if t.job.Prior == nil {
		return nil, nil
	}
	byTerm := map[int]*tabular.Earlier{}
	for _, in := range t.job.Prior.Predictor.(*model.Trees).Inputs {
		if byTerm[in.Term] == nil {
			term := t.job.Prior.Pipeline.Terms[in.Term]
			e := &tabular.Earlier{Keys: dict.NewIndex(term.Keys)}
			for _, p := range term.Parts {
				if p, err = t.translate(p); err != nil {
					return nil, err
				}
				e.Parts = append(e.Parts, p)
			}
			byTerm[in.Term], parts, t.table.Earlier = e, append(parts, e.Parts...), append(t.table.Earlier, e)
		}
		in.Edges = t.convertEdges(in.Edges)
		byTerm[in.Term].Inputs = append(byTerm[in.Term].Inputs, in)
	}
	return parts, nil
}

// convert returns a score in the present target's units.
func (t *training) convert(score float64) float64 { return (score - t.target.Center) / t.target.Spread }

// convertEdges returns those of a prior's means in the present target's units.
func (t *training) convertEdges(edges []float32) (converted []float32) {
	old := t.job.Prior.Predictor.(*model.Trees)
	for _, edge := range edges {
		converted = append(converted, float32(t.convert(float64(float64(edge)*old.Spread)+old.Center)))
	}
	return converted
}

// inherit starts with the prior's inputs, scores and trees, in the present target's units.
func (t *training) inherit(ctx context.Context) error {
	prior, label, target := t.job.Prior, t.table.Label, t.target
	if prior == nil {
		return nil
	}
	if table.Key(prior.Label.Name) != table.Key(label.Name) || !slices.Equal(prior.Label.Classes, label.Classes) ||
		prior.Loss.Kind != target.Loss.Kind {
		return usage.Errorf("the trees of %s are for another label, other classes or another loss; drop --init",
			config.Init.Get(t.options))
	}
	old := prior.Predictor.(*model.Trees)
	for _, in := range old.Inputs {
		before := prior.Pipeline.Terms[in.Term]
		term, err := t.inheritTerm(ctx, before)
		if err != nil {
			return err
		}
		if !in.Statistic.Known() || in.Statistic == feature.Place && !term.Ordered {
			return fmt.Errorf("%s: %w", config.Init.Get(t.options), container.ErrDamaged)
		}
		now := feature.Input{Term: slices.Index(t.table.Terms, term), Statistic: in.Statistic, Class: in.Class}
		now.Edges = t.convertEdges(in.Edges)
		if in.Statistic == feature.Rank {
			keys := dict.NewIndex(before.Keys)
			now.Bins = []uint8{in.Bins[0]}
			for i := range term.Keys.Len() {
				now.Bins = append(now.Bins, in.Bins[1+keys.Find(term.Keys.At(i))])
			}
		}
		t.inputs = append(t.inputs, now)
	}
	t.start = nil
	for _, intercept := range old.Intercepts {
		t.start = append(t.start, t.convert(intercept))
	}
	for _, one := range old.Trees {
		t.prior = append(t.prior, one.Scaled(float32(old.Spread/target.Spread)))
	}
	return nil
}

func (t *training) inheritTerm(ctx context.Context, old *feature.Term) (*tabular.Term, error) {
	var of []*tabular.Term
	for _, p := range old.Parts {
		p, err := t.translate(p)
		if err != nil {
			return nil, err
		}
		of = append(of, t.table.Find(p))
	}
	return t.table.Cross(ctx, of)
}

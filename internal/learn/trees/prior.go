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
	"github.com/covey-ml/covey/internal/feature/tabular"
	"github.com/covey-ml/covey/internal/model"
)

// This file takes terms, inputs and trees from the model of --init. The statistics of categories with many values
// are taken anew from the present rows, since those of the model may have seen these rows' labels.

// translate returns a prior's part for the present columns.
func (t *training) translate(p feature.Part) (feature.Part, error) {
	old, now := t.job.Prior.Pipeline.Columns[p.Column], t.table.Pipeline
	if p.Column = now.Column(old.Name); p.Column < 0 || now.Columns[p.Column].Kind != old.Kind || !t.table.Has(p.Column) {
		return p, usage.Errorf("the trees of %s need the %s column %s; give it values, or drop --init",
			config.Init.Get(t.options), old.Kind, table.Quote(old.Name))
	}
	return p, nil
}

// inheritedParts returns the parts of the prior's terms that its trees read.
func (t *training) inheritedParts() (parts []feature.Part, err error) {
	if t.job.Prior == nil {
		return nil, nil
	}
	for _, in := range t.job.Prior.Predictor.(*model.Trees).Inputs {
		for _, p := range t.job.Prior.Pipeline.Terms[in.Term].Parts {
			if p, err = t.translate(p); err != nil {
				return nil, err
			}
			parts = append(parts, p)
		}
	}
	return parts, nil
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
	convert := func(score float64) float64 { return (score - target.Center) / target.Spread }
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
		for _, edge := range in.Edges {
			now.Edges = append(now.Edges, float32(convert(float64(float64(edge)*old.Spread)+old.Center)))
		}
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
		t.start = append(t.start, convert(intercept))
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

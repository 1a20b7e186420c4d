package linear

import (
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// This file takes terms and weights from the model of --init. Its options are inherited in
// package config.

// keptTerms returns the prior's pipeline without the terms that the user asked to make otherwise.
func (t *training) keptTerms() *feature.Pipeline {
	prior := t.job.Prior
	if prior == nil {
		return nil
	}
	old := prior.Training.Style
	rebinned := t.style.Bins != old.Bins || t.style.Straight != old.Straight
	kept := &feature.Pipeline{Columns: prior.Pipeline.Columns}
	kept.Terms = slices.DeleteFunc(slices.Clone(prior.Pipeline.Terms), func(term *feature.Term) bool {
		kind := kept.Columns[term.Parts[0].Column].Kind
		recut := t.style.Ngrams != old.Ngrams || t.style.Chars != old.Chars || term.Parts[0].Scaling != ""
		return kind == feature.Numeric && rebinned || kind == feature.Text && recut
	})
	return kept
}

// translate returns the parts of a prior's term for the present columns, or nil if one of them is
// gone or has changed its kind.
func (t *training) translate(old *feature.Term) []feature.Part {
	parts, pipeline := slices.Clone(old.Parts), t.design.Pipeline
	for i, p := range parts {
		column := t.job.Prior.Pipeline.Columns[p.Column]
		now := pipeline.Column(column.Name)
		if now < 0 || pipeline.Columns[now].Kind != column.Kind {
			return nil
		}
		parts[i].Column = now
	}
	return parts
}

func (t *training) inheritedCrosses(m member) (terms []*feature.Term) {
	prior := t.job.Prior
	if prior == nil || slices.ContainsFunc(m.crosses, func(cross string) bool { return cross != config.AutoCross }) {
		return nil
	}
	for _, old := range prior.Pipeline.Terms {
		if len(old.Parts) == 1 {
			continue
		}
		if parts := t.translate(old); parts != nil {
			terms = append(terms, &feature.Term{Parts: parts})
		} else {
			t.env.Warnf("dropping the cross %s of %s, since its columns have changed",
				prior.Pipeline.Title(old), config.Init.Get(t.options))
		}
	}
	return terms
}

// priorSuits reports whether the prior's weights mean the same for a candidate.
func (t *training) priorSuits(c *candidate) bool {
	prior, label := t.job.Prior, t.design.Label
	if prior == nil || table.Key(prior.Label.Name) != table.Key(label.Name) || prior.Training.Solver == model.StackSolver {
		return false
	}
	sameLink := prior.Loss.Kind == c.kind || prior.Loss.Kind.Residual() && c.kind.Residual()
	return sameLink && (!c.kind.Binary() || slices.Equal(prior.Label.Classes, label.Classes))
}

// inheritWeights copies the prior's weights of features and classes that still exist, if it suits.
func (t *training) inheritWeights(c *candidate, weights []float64) {
	if !t.priorSuits(c) {
		return
	}
	prior, d := t.job.Prior, t.design
	old := prior.Predictor.(*model.Linear)
	features := d.Matrix.Features()
	starts := make([]int, prior.Loss.Outputs) // of each of the prior's outputs in weights, or negative
	for k, intercept := range old.Intercepts {
		if c.kind == loss.Softmax {
			starts[k] = features * slices.Index(d.Label.Classes, prior.Label.Classes[k])
		}
		if starts[k] >= 0 && !config.NoIntercept.Get(t.options) {
			weights[starts[k]] = (intercept - c.target.Center) / c.target.Spread
		}
	}
	byTitle := map[string][]int{}
	for i, term := range d.Pipeline.Terms {
		title := table.Key(d.Pipeline.Title(term))
		byTitle[title] = append(byTitle[title], i)
	}
	t.env.Workers.For(len(prior.Pipeline.Terms), func(_, i int) {
		before := prior.Pipeline.Terms[i]
		parts, keys := t.translate(before), dict.NewIndex(before.Keys)
		for _, now := range byTitle[table.Key(prior.Pipeline.Title(before))] {
			term := d.Pipeline.Terms[now]
			if !slices.EqualFunc(parts, term.Parts, feature.Part.SameKeys) {
				continue
			}
			for index, j := range d.Slots(now) {
				had := keys.Find(term.Keys.At(index))
				for k, start := range starts {
					if had >= 0 && start >= 0 {
						weights[start+int(j)] = old.Weights[(before.First+had)*len(starts)+k] / d.Matrix.Scales[j] / c.target.Spread
					}
				}
			}
		}
	})
	for k := range c.target.Intercepts {
		weights[k*features] += d.Offset(weights[k*features:])
	}
}

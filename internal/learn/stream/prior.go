package stream

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/online"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/model"
)

// inherit takes the label, the loss and the terms of an earlier model, and completes the spec.
func (t *training) inherit(prior *model.Model, spec *featurize.Spec) error {
	if kind := prior.Loss.Kind; kind.Classifies() && kind != loss.Logistic {
		return refuse("a model with the " + string(kind) + " loss")
	}
	if slices.ContainsFunc(prior.Pipeline.Terms, func(t *feature.Term) bool { return t.Parts[0].Scaling != "" }) {
		return refuse("a model whose texts are scaled")
	}
	if option := t.changedOption(prior, spec); option != "" {
		return usage.Errorf("--solver online goes on with the label and the features of %s, and --%s would change them; "+
			"drop one of --%[2]s and --init", config.Init.Get(t.options), option)
	}
	if prior.State != nil {
		if err := json.Unmarshal(prior.State.Header, &t.setup); err != nil {
			return t.errDamaged()
		}
	} else {
		for i, name := range prior.Layout.Columns {
			if !slices.Contains(prior.Layout.Features, i) && name != prior.Label.Name && name != prior.Layout.Weight {
				t.setup.Ignore = append(t.setup.Ignore, name)
			}
		}
	}
	if len(spec.Columns)+len(spec.Ignore) == 0 {
		spec.Columns, spec.Ignore = t.setup.Columns, t.setup.Ignore
	}
	spec.Label = prior.Label.Name
	layout := prior.Layout
	layout.Weight = cmp.Or(config.Weight.Get(t.options), layout.Weight)
	t.plan = newPlan(prior.Pipeline, *spec, prior.Training.Style)
	return t.setBase(prior.Label, prior.Loss, layout, prior.Training.Style)
}

// changedOption returns the name of an option that contradicts a prior, or "".
func (t *training) changedOption(prior *model.Model, spec *featurize.Spec) string {
	o, was := t.options, prior.Training
	isPositive := func(name string) bool {
		class, err := prior.Label.Parse([]byte(name))
		return err == nil && class == 1 && prior.Task() == task.Binary
	}
	positive := config.Positive.Get(o)
	switch {
	case table.Key(config.Label.Or(o, prior.Label.Name)) != table.Key(prior.Label.Name):
		return "label"
	case positive != nil && (len(positive) != max(1, len(prior.Label.Positive)) || slices.ContainsFunc(positive, func(name string) bool { return !isPositive(name) })):
		return "positive"
	case config.Loss.Or(o, prior.Loss.Kind.Flag()) != prior.Loss.Kind.Flag():
		return "loss"
	case config.Bins.Or(o, was.Style.Bins) != was.Style.Bins:
		return "bins"
	case config.Ngrams.Or(o, was.Style.Ngrams) != was.Style.Ngrams:
		return "ngrams"
	case config.NoIntercept.Or(o, was.NoIntercept) != was.NoIntercept:
		return "no-intercept"
	case config.Cross.Given(o) && !hasCrosses(prior.Pipeline, config.Cross.Get(o)):
		return "cross"
	}
	for _, c := range prior.Pipeline.Columns {
		if kind := spec.Declared(c.Name).Kind; kind != "" && kind != c.Kind {
			return string(kind)
		}
		if c.Kind == feature.Date && spec.Timezone != c.Timezone {
			return "timezone"
		}
	}
	return ""
}

// hasCrosses reports whether a pipeline's crosses are those spelled, in any order.
func hasCrosses(p *feature.Pipeline, spelled []string) bool {
	columnsOf := func(cross string) string {
		var columns []int
		for name := range strings.SplitSeq(cross, ":") {
			if p.Column(name) < 0 { // it may name a part of a date
				name = strings.TrimSuffix(name, path.Ext(name))
			}
			columns = append(columns, p.Column(name))
		}
		slices.Sort(columns)
		return fmt.Sprint(columns)
	}
	has, wanted := map[string]bool{}, map[string]bool{}
	for _, term := range p.Terms {
		if len(term.Parts) > 1 {
			has[columnsOf(p.Title(term))] = true
		}
	}
	for _, cross := range spelled {
		if cross != config.NoCross {
			wanted[columnsOf(cross)] = true
		}
	}
	return maps.Equal(has, wanted)
}

func (t *training) errDamaged() error {
	name := config.Init.Get(t.options)
	if t.checkpoints.isCatchingUp() {
		name = config.Checkpoint.Get(t.options)
	}
	return fmt.Errorf("%s: %w", name, container.ErrDamaged)
}

// restore makes the learner that saved a model.
func (t *training) restore(prior *model.Model) error {
	s, features := &t.setup, featuresIn(prior.State.Blocks)
	if !s.isValid(prior) {
		return t.errDamaged()
	}
	s.Run, s.Settings.MinCount = nil, t.minCount()
	for i, term := range t.plan.terms {
		term.tally = s.Terms[i]
	}
	if l2 := config.L2.Get(t.options); len(l2) > 0 {
		t.fixPrior(l2[0])
	}
	if err := t.env.Budget.Require(3*online.SlotSize/2*int64(features), "the features of the earlier model"); err != nil {
		return err
	}
	t.learner = online.New(s.Settings, s.Intercept, t.tableMemory())
	if err := t.refill(t.learner, prior.State.Blocks); err != nil {
		return err
	}
	if !t.checkpoints.isCatchingUp() {
		t.env.Notef("going on from the %s that %s has learned", plural.Count(s.Rows, "row"), config.Init.Get(t.options))
	}
	return t.logNames(prior)
}

// assume starts from the weights of a model that another solver made.
func (t *training) assume(prior *model.Model) error {
	linear, is := prior.Predictor.(*model.Linear)
	if !is {
		return refuse("a model of the type " + prior.Predictor.Type())
	}
	t.env.Notef("starting from the weights of %s, which another solver made", config.Init.Get(t.options))
	t.learner.Intercept.Weight, t.setup.Rows = linear.Intercepts[0]/t.setup.Spread, prior.Training.Rows
	t.assumeWeights(t.learner, prior.Pipeline, linear)
	return t.logNames(prior)
}

func (t *training) assumeWeights(l *online.Learner, p *feature.Pipeline, linear *model.Linear) {
	for i, old := range p.Terms {
		for j := range old.Keys.Len() {
			l.Assume(t.plan.terms[i].Print(old.Keys.At(j)), float32(linear.Weights[old.First+j]/t.setup.Spread))
		}
	}
}

// logNames logs the names of a prior's features.
func (t *training) logNames(prior *model.Model) error {
	for i, old := range prior.Pipeline.Terms {
		for j := range old.Keys.Len() {
			if err := t.names.add(i, old.Keys.At(j)); err != nil {
				return err
			}
		}
	}
	return nil
}

package score

import (
	"cmp"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// jointLabel measures an old and a new model alike. Its classes are the new model's, and then any that only the old
// one has.
type jointLabel struct {
	joint  *model.Model // only its label, its loss and the name of its weight
	models [2]*model.Model
	places [2][]int // of each model's classes among the joint ones
	specs  [2]metric.Spec
}

func newJointLabel(models [2]*model.Model, o EvaluateOptions) (*jointLabel, error) {
	old, m := models[0], models[1]
	label := *m.Label
	j := &jointLabel{models: models, joint: &model.Model{Label: &label, Loss: m.Loss}}
	j.joint.Layout.Weight = cmp.Or(m.Layout.Weight, old.Layout.Weight)
	if err := j.joinClasses(); err != nil {
		return nil, err
	}
	if !m.Task().Classifies() && old.Loss.Kind != m.Loss.Kind { // each would be at home in its own loss
		j.joint.Loss = loss.Loss{Kind: loss.Squared, Outputs: 1}
	}
	spec := MetricSpec(j.joint)
	if o.Cost != (task.Cost{}) && spec.Task != task.Binary {
		return nil, ErrThreshold
	}
	if spec.Task == task.Binary {
		spec.Cost = cmp.Or(o.Cost, m.Training.Cost)
	}
	if _, err := Threshold(j.joint, o.Threshold); err != nil {
		return nil, err
	}
	for side, own := range models {
		threshold := own.Threshold
		if spec.Task == task.Binary && j.places[side][1] == 0 {
			threshold = 1 - threshold
		}
		j.specs[side] = spec
		j.specs[side].Threshold, j.specs[side].Optional = *cmp.Or(o.Threshold, &threshold), own.Label.Optional
	}
	return j, nil
}

func (j *jointLabel) joinClasses() error {
	old, m, joint := j.models[0].Label, j.models[1].Label, j.joint.Label
	sorted := func(names []string) []string { return slices.Sorted(slices.Values(names)) }
	switch {
	case table.Key(old.Name) != table.Key(m.Name):
		return usage.Errorf("the old model predicts %s and the new one %s, so they cannot be compared",
			table.Quote(old.Name), table.Quote(m.Name))
	case old.Task().Classifies() != m.Task().Classifies() || old.Several != m.Several:
		return usage.Errorf("the old model predicts %s and the new one %s, so they cannot be compared", kindOf(old), kindOf(m))
	case !slices.Equal(sorted(old.Positive), sorted(m.Positive)):
		return usage.Errorf("the models were trained with different values of --positive, so they cannot be compared")
	}
	joint.Classes, joint.Optional = slices.Clone(m.Classes), m.Optional || old.Optional
	for class := range m.Classes {
		j.places[1] = append(j.places[1], class)
	}
	if len(m.Positive) > 0 {
		j.places[0] = j.places[1]
		return nil
	}
	shared := 0
	for _, name := range old.Classes {
		class, known := m.Class(name)
		if known {
			shared++
		} else {
			class, joint.Classes = len(joint.Classes), append(joint.Classes, name)
		}
		j.places[0] = append(j.places[0], class)
	}
	if shared == 0 && len(m.Classes) > 0 {
		return usage.Errorf("the models have no class in common: the old one has %s, and the new one %s",
			feature.QuoteList(old.Classes), feature.QuoteList(m.Classes))
	}
	joint.Prepare()
	return nil
}

func kindOf(l *feature.Label) string {
	switch {
	case l.Several:
		return "several labels a row"
	case l.Task().Classifies():
		return "a class"
	}
	return "a number"
}

// record adds a row, with the scores that one of the models gave it, to that model's metrics. It overwrites the scores,
// and returns its scratch, which then has the probabilities of more than two classes.
func (j *jointLabel) record(side int, metrics *metric.Accumulator, r LabelledRow, scores, scratch []float64) []float64 {
	const never = -36 // the log odds of a class that a model lacks, whose loss is then that of the least probability
	own, places := j.models[side].Loss, j.places[side]
	scratch = append(scratch[:0], make([]float64, len(j.joint.Label.Classes))...)
	switch kind := j.joint.Task(); {
	case kind == task.Multilabel:
		for class := range scratch {
			scratch[class] = never
		}
		for class, place := range places {
			scratch[place] = scores[class]
		}
		metrics.AddLabels(r.Classes, scratch, r.Weight)
	case kind == task.Binary && own.Kind.Binary():
		metrics.AddBinary(r.Label == 1, float64(2*places[1]-1)*own.LogOdds(scores[0]), r.Weight)
	case kind == task.Regression:
		own.Predict(scores)
		metrics.AddNumber(r.Label, scores[0], r.Weight)
	default:
		if own.Predict(scores); own.Kind.Binary() {
			scores = []float64{1 - scores[0], scores[0]}
		}
		for class, place := range places {
			scratch[place] += scores[class]
		}
		metrics.AddClasses(int(r.Label), scratch, r.Weight)
	}
	return scratch
}

package learn

import (
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/drift"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// Samples is what a job keeps of its data, for the model's profile. All ranks have the same.
type Samples struct {
	Training   *featurize.Sampled
	Validation *featurize.Sampled // nil without --validate
	// Scored is set by a learner whose model cannot score the sample on one rank, with the Scores that all found.
	Scored bool
	Scores *drift.Outcome
}

// Changes is how the training data differs from that of the model of --init.
type Changes struct {
	Label   *drift.LabelChange `json:"label,omitempty"`
	Columns []drift.Check      `json:"columns"` // those that have moved
}

// AddProfiles gives each of a result's models its profile.
func (j *Job) AddProfiles(env *run.Env, r *Result) {
	models := []*model.Model{r.Model}
	for _, member := range r.Members {
		if member.Model != nil && member.Model != r.Model {
			models = append(models, member.Model)
		}
	}
	for _, m := range models {
		o := drift.Options{MinRows: int(min(m.Training.MinCount, math.MaxInt32)), Times: []string{m.Training.Time}}
		if r.Holdout != nil {
			o.Times = append(o.Times, r.Holdout.Time)
		}
		m.Profile = j.Samples.profile(env, m, o)
	}
}

// manyKeys is how many make it cheaper to go through a term's keys than to build a table of them.
const manyKeys = 1 << 15

// profile returns that of a model, or nil if the sample has no good row.
func (s *Samples) profile(env *run.Env, m *model.Model, o drift.Options) *drift.Profile {
	sample := m.Renamed(s.Training.Sample, s.Training.Naming)
	m, o.Total = m.Narrowed(sample, manyKeys, env.Workers.For), sample.Total
	survey, scores, labels := drift.NewSurvey(m.Pipeline), s.Scores, (*drift.Outcome)(nil)
	env.Workers.For(2, func(_, task int) {
		if task == 0 {
			reader := m.NewReader()
			reader.EachRow(sample, func(number int64) { survey.Add(reader.Row, number) })
			return
		}
		if labels = s.labels(m, sample); !s.Scored {
			all := drift.NewOutcomes(len(m.Label.Classes))
			m.NewScorer().EachPrediction(sample, func(p drift.Prediction, number int64) { all.Add(p, 1, number) })
			scores = all.Outcome(sample.Total)
		}
	})
	p := survey.Profile(o, env.Workers.For)
	if p != nil {
		p.Scores, p.Label = scores, labels
	}
	return p
}

// labels describes those of all rows if their classes were counted, and else those of the sample.
func (s *Samples) labels(m *model.Model, sample *table.Sample) *drift.Outcome {
	if totals := s.Training.Classes; totals != nil && len(totals.Rows) == len(m.Label.Classes) {
		return drift.ClassShares(totals.Weights())
	}
	all, certain := drift.NewOutcomes(len(m.Label.Classes)), make([]float64, len(m.Label.Classes))
	score.EachLabel(m, sample, func(r score.LabelledRow, number int64) {
		p := drift.Prediction{Value: r.Label}
		if m.Label.Several || m.Task() == task.Multiclass {
			clear(certain)
			for _, class := range r.Classes {
				certain[class] = 1
			}
			if !m.Label.Several {
				certain[int(r.Label)] = 1
			}
			p = drift.Prediction{Probabilities: certain}
		}
		all.Add(p, r.Weight, number)
	})
	o := all.Outcome(sample.Total)
	if o != nil && m.Task().Classifies() {
		o.Values, o.Run = nil, 0
	}
	return o
}

// findings returns how a sample's columns are unlike those that a model was trained on.
func findings(env *run.Env, m *model.Model, sampled *featurize.Sampled) []drift.Check {
	if m.Profile == nil || sampled == nil {
		return nil
	}
	sample := m.Renamed(sampled.Sample, sampled.Naming)
	m = m.Narrowed(sample, manyKeys, env.Workers.For)
	reference := m.Reference()
	tally := reference.NewTally()
	m.NewReader().Count(reference, tally, sample)
	return drift.Findings(reference.Compare(tally, 1))
}

// ReportChanges says how the validation data differs from the training data, and that from the data of --init.
func (j *Job) ReportChanges(env *run.Env, r *Result) {
	for _, warning := range drift.Warnings(findings(env, r.Model, j.Samples.Validation)) {
		env.Warn("in the validation data, " + warning)
	}
	prior, path := j.Prior, config.Init.Get(j.Options)
	if prior == nil || prior.Profile == nil || r.Model.Profile == nil {
		return
	}
	spec := config.Spec(j.Options)
	leftOut := func(c drift.Check) bool { return !spec.Wants(table.Field{Name: c.Column}) }
	moved := slices.DeleteFunc(findings(env, prior, j.Samples.Training), leftOut)
	r.Changes = &Changes{Columns: append([]drift.Check{}, moved...)}
	if table.Key(prior.Label.Name) == table.Key(r.Model.Label.Name) {
		r.Changes.Label = drift.CompareLabels(prior.Profile.Label, r.Model.Profile.Label,
			prior.Label.Classes, r.Model.Label.Classes)
	}
	switch label := r.Changes.Label; {
	case label == nil:
	case label.Changed:
		env.Warnf("the label has moved: %s; check that the labels are complete", label.Describe(r.Model.Label.Name, path))
	default:
		env.Note(label.Describe(r.Model.Label.Name, path))
	}
	for _, warning := range drift.Warnings(r.Changes.Columns) {
		env.Warnf("since %s, %s", path, warning)
	}
	if len(r.Changes.Columns) == 0 {
		env.Notef("no column has moved since %s", path)
	}
}

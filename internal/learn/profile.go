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
	// Scored is set by a learner that gives the Scores itself, since it has them or no single rank could find them.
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
	largePixels := j.Prior != nil && j.Prior.Training.LargePixels || model.HasLargePixels(&j.Samples.Training.Sample)
	for _, m := range models {
		m.Training.LargePixels = largePixels
		o := drift.Options{MinRows: int(min(m.Training.MinCount, math.MaxInt32)), Times: []string{m.Training.Time}}
		if r.Holdout != nil {
			o.Times = append(o.Times, r.Holdout.Time)
		}
		m.Profile = j.Samples.profile(env, m, o)
	}
}

// narrowed returns a model for reading a sample. That takes a pass over the sample, which pays only where it spares
// a table of more keys than the sample may have.
func narrowed(env *run.Env, m *model.Model, sample *table.Sample) *model.Model {
	const fewKeys, bytesPerKey = 1 << 15, 4
	return m.Narrowed(sample, max(fewKeys, sample.Size()/bytesPerKey), env.Workers.For)
}

// profile returns that of a model, or nil if the sample has no good row.
func (s *Samples) profile(env *run.Env, m *model.Model, o drift.Options) *drift.Profile {
	sample := m.Renamed(s.Training.Sample, s.Training.Naming)
	m, o.Total = narrowed(env, m, sample), sample.Total
	var survey *drift.Survey
	var labels *drift.Outcome
	turns := surveyTurns(sample, len(m.Pipeline.Columns), env.Budget.Free())
	tasks := []func(worker int){
		func(int) { survey = surveyOf(m, sample, 0, turns) },
		func(int) { labels = s.labels(m, sample) },
	}
	var parts []*drift.Outcomes
	if !s.Scored {
		const count = 8 // whatever the threads, so that sums round alike
		scorers := make([]*model.Scorer, env.Workers.Size())
		for rows := range slices.Chunk(sample.Rows, len(sample.Rows)/count+1) {
			part := drift.NewOutcomes(len(m.Label.Classes))
			parts, tasks = append(parts, part), append(tasks, func(worker int) {
				if scorers[worker] == nil {
					scorers[worker] = m.NewScorer()
				}
				addPredictions(part, scorers[worker], *sample, rows)
			})
		}
	}
	env.Workers.For(len(tasks), func(worker, i int) { tasks[i](worker) })
	p := survey.Profile(o, env.Workers.For)
	if p == nil {
		return nil
	}
	for turn := 1; turn < turns; turn++ {
		columns := surveyOf(m, sample, turn, turns).Profile(o, env.Workers.For).Columns
		for i := turn; i < len(columns); i += turns {
			p.Columns[i] = columns[i]
		}
	}
	if p.Scores, p.Label = s.Scores, labels; !s.Scored {
		for _, part := range parts[1:] {
			parts[0].Append(part)
		}
		p.Scores = parts[0].Outcome(sample.Total)
	}
	return p
}

// surveyTurns returns in how many turns the columns must be surveyed to fit the free memory.
func surveyTurns(sample *table.Sample, columns int, free int64) int {
	const expansion, leastRoom, mostRoom, most = 12, 16 << 20, 512 << 20, 16 // the first is of a sampled cell in a survey
	var size int64
	for _, row := range sample.Rows {
		size += expansion * int64(len(row.Cells))
	}
	return max(1, min(1+int(size/min(max(free/4, leastRoom), mostRoom)), columns, most))
}

// surveyOf surveys the columns of one of some turns.
func surveyOf(m *model.Model, sample *table.Sample, turn, turns int) *drift.Survey {
	survey, reader := drift.NewSurvey(m.Pipeline), m.NewReader()
	survey.Skips = func(column int) bool { return column%turns != turn }
	reader.EachRow(sample, func(number int64) { survey.Add(reader.Row, number) })
	return survey
}

// addPredictions adds those of some of a sample's rows.
func addPredictions(to *drift.Outcomes, scorer *model.Scorer, sample table.Sample, rows []table.SampledRow) {
	sample.Rows = rows
	scorer.EachPrediction(&sample, func(p drift.Prediction, number int64) { to.Add(p, 1, number) })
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
	m = narrowed(env, m, sample)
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

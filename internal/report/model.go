package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// Training is a run of train.
type Training struct {
	*learn.Result         // with its Record
	Path           string // of the model
	Data, Validate []string
	Took           time.Duration

	Engine     string
	Restarts   int
	BytesMoved int64
}

// Page returns the run's report.
func (t Training) Page() *Page {
	m := t.Model
	p := &Page{Command: "train", Title: baseName(t.Path), Messages: t.Record.Messages}
	p.Lead = fmt.Sprintf("%s It was trained on %s in %s.", introduce(m), count(m.Training.Rows, "row"), seconds(feature.Rounded(t.Took.Seconds(), 2)))
	if v := t.Validation; v != nil {
		p.Lead += " The figures below are for " + count(v.Rows, "validation row")
		if t.Mesh != nil {
			p.Lead += fmt.Sprintf(" of node %d, in a mesh of %d", t.Mesh.Rank, len(t.Mesh.Nodes))
		}
		p.Lead += "."
		p.Tiles = metricTiles(v)
		p.add("How well it predicts", t.describeValidation(), qualityCards(v, m.Threshold)...)
	} else {
		p.Tiles = []fact{{Name: "Rows", Value: whole(t.Rows)}, {Name: "Features", Value: whole(t.Features)}}
		p.add("How well it predicts", "This run did not measure that, since it held no rows out. Train with --validate, or run covey eval with --report on rows that the model has not seen.")
	}
	p.Tiles = append(p.Tiles, sizeTile(m))
	p.addColumns(m, t.Record)
	run := []fact{{Name: "Data", Value: list(t.Data)}, {Name: "Rows", Value: whole(t.Rows)}}
	if t.Skipped > 0 {
		run = append(run, fact{Name: "Bad rows skipped", Value: whole(t.Skipped)})
	}
	run = append(run, fact{Name: "Features", Value: whole(t.Features)})
	if o := t.Online; o != nil {
		run = append(run, fact{Name: "Rows of all runs", Value: whole(o.TotalRows)}, fact{Name: "Progressive loss", Value: number(o.Loss)})
	}
	if t.Sync != nil {
		run = append(run, fact{Name: "Sharing", Value: t.Sync.Sync + ", " + count(t.Sync.Replicas, "replica")})
	}
	p.add("Training", "", t.lossCard(), card{Title: "Settings", Facts: slices.Concat(run, modelFacts(m, t.Path))}, t.partsCard(), t.leaderboard(), t.meshCard(), t.workersCard())
	return p
}

func (t Training) describeValidation() string {
	switch {
	case len(t.Validate) > 0 && (len(t.Members) > 1 || len(t.Epochs) > 1 || len(t.Parts) > 1 || len(t.Record.Rounds) > 1):
		return "Measured on " + clip(500, list(t.Validate)) + ". Those rows also guided training's choices, so new rows may do a little worse."
	case len(t.Validate) > 0:
		return "Measured on " + clip(500, list(t.Validate)) + "."
	}
	if t.Online != nil {
		return "Measured on the last rows, each scored before it or a copy of it was learned. " +
			"The figures hold for a model that keeps learning."
	}
	if len(t.Epochs) > 0 {
		return "Measured on rows held out of training. They also chose the epoch to keep, so new rows may do a little worse." +
			t.describeHoldout()
	}
	return "Measured on held-out rows, each scored by a fit with the same settings that had not seen it. " +
		"Those rows also chose the settings. The saved model was then trained on every row." + t.describeHoldout()
}

func (t Training) describeHoldout() (text string) {
	if h := t.Holdout; h != nil && h.Method == holdout.Last {
		text += " The held-out rows are the latest."
	}
	if h := t.Holdout; h != nil && h.Group != "" {
		text += " Training saw no row with their " + h.Group + "."
	}
	if u := t.Unseen; u != nil && u.Validation.Loss() != nil {
		text += fmt.Sprintf(" Much of the gain rests on knowing a row's %s: where that is new, the loss is %.4g.",
			u.Column, *u.Validation.Loss())
	}
	return text
}

// Evaluation is a run of eval.
type Evaluation struct {
	*score.Evaluation
	run.Messages
	Model     *model.Model
	Path      string // of the model
	Data      []string
	Threshold float64
	Column    string // of --by
}

// Page returns the run's report.
func (e Evaluation) Page() *Page {
	p := &Page{Command: "eval", Title: baseName(e.Path), Messages: e.Messages, Tiles: metricTiles(&e.Report)}
	p.Lead = fmt.Sprintf("%s The figures below are for the %s of %s.", introduce(e.Model), count(e.Rows, "row"), list(e.Data))
	if e.Skipped > 0 {
		p.Lead += " That leaves out " + count(e.Skipped, "bad row") + "."
	}
	if e.Groups > 0 {
		p.Lead += " They are ranked within " + count(e.Groups, "group") + "."
	}
	p.Tiles = append(p.Tiles, sizeTile(e.Model))
	p.add("How well it predicts", "", append(qualityCards(&e.Report, e.Threshold), e.groupsCard())...)
	p.addColumns(e.Model, new(learn.Record))
	p.add("The model", "", card{Title: "Settings", Facts: append(modelFacts(e.Model, e.Path), fact{Name: "Trained on", Value: count(e.Model.Training.Rows, "row")})})
	return p
}

func (e Evaluation) groupsCard() card {
	if len(e.By) == 0 {
		return card{}
	}
	names := e.GroupNames()
	g := newGrid("<"+e.Column, "Rows")
	for _, name := range names {
		g.Head = append(g.Head, cell{Text: metricTitle(name)})
	}
	for _, group := range e.By {
		cells := []cell{words(cmp.Or(group.Value, "(empty)")), {Text: whole(group.Rows)}}
		for _, name := range names {
			cells = append(cells, cell{Text: metricText(name, &group.Report)})
		}
		g.add(false, cells...)
	}
	return card{
		Title: "By " + quote(e.Column), Wide: true, Table: g,
		Caption: "The baseline loss of each value is that of the best constant for its own rows.",
	}
}

func introduce(m *model.Model) string {
	kind, label := "A model", quote(m.Label.Name)
	switch p := m.Predictor.(type) {
	case *model.Linear:
		kind = "A linear model"
	case *model.Network:
		kind = "A neural net"
		if p.Net.Machine() != nil {
			kind = "A factorisation machine"
		}
	case *model.Trees:
		kind = "A model of boosted trees"
	case *model.Blend:
		kind = "A blend of models"
	}
	from := ""
	if columns := len(m.Pipeline.Columns); columns > 1 {
		from = " from " + count(columns, "column")
	}
	switch classes := m.Label.Classes; m.Task() {
	case task.Regression:
		return fmt.Sprintf("%s that predicts the number %s%s.", kind, label, from)
	case task.Binary:
		return fmt.Sprintf("%s that predicts%s whether %s is %s or %s.", kind, from, label, quote(classes[1]), quote(classes[0]))
	case task.Multilabel:
		return fmt.Sprintf("%s that predicts%s which of %s classes a row has in %s.", kind, from, whole(len(classes)), label)
	default:
		return fmt.Sprintf("%s that predicts%s which of %s classes %s is.", kind, from, whole(len(classes)), label)
	}
}

func sizeTile(m *model.Model) fact {
	switch p := m.Predictor.(type) {
	case *model.Linear:
		return fact{"Weights", whole(m.Nonzero()), "that are not zero"}
	case *model.Trees:
		return fact{"Trees", whole(len(p.Trees)), fmt.Sprintf("of up to %d leaves", p.Leaves)}
	}
	return fact{"Parameters", whole(m.Parameters()), "in the model"}
}

func stepFacts(t model.Training) []fact {
	return []fact{
		{Name: "Optimizer", Value: fmt.Sprintf("%s at rate %g, in batches of %d", t.Solver, t.Rate, t.Batch)},
		{Name: "Epoch kept", Value: whole(t.Iterations)},
	}
}

func modelFacts(m *model.Model, path string) []fact {
	t := m.Training
	facts := []fact{{Name: "Model file", Value: path}, {Name: "Loss", Value: string(m.Loss.Kind.Flag())}}
	switch p := m.Predictor.(type) {
	case *model.Linear:
		if t.Solver == model.StackSolver {
			return append(facts, fact{Name: "Solver", Value: "a stack of support vector machines and naive Bayes"})
		}
		if t.Solver == string(config.Online) {
			return append(facts, fact{Name: "Penalty", Value: fmt.Sprintf("about l2=%.2g", t.L2)}, fact{Name: "Solver", Value: "online, in one pass"})
		}
		facts = append(facts, fact{Name: "Penalty", Value: fmt.Sprintf("l1=%g l2=%g", t.L1, t.L2)})
		if t.Batch > 0 { // it was trained on a mesh
			return append(facts, stepFacts(t)...)
		}
		facts = append(facts,
			fact{Name: "Solver", Value: t.Solver + ", " + count(t.Iterations, "iteration")},
			fact{Name: "Objective", Value: number(t.Objective)},
			fact{Name: "Converged", Value: yesOrNo(t.Converged)})
	case *model.Network:
		facts = append(facts, fact{Name: "Layers", Value: strings.ReplaceAll(p.Layers, ",", ", ")})
		facts = append(facts, stepFacts(t)...)
	case *model.Blend:
		var parts []string
		for _, part := range p.Parts {
			parts = append(parts, number(part.Weight)+" × "+part.Predictor.ModelName())
		}
		facts = append(facts, fact{Name: "Blend", Value: strings.Join(parts, " + ")})
	}
	for _, part := range m.Parts() {
		if p, ok := part.Predictor.(*model.Trees); ok {
			facts = append(facts, fact{Name: "Trees", Value: fmt.Sprintf("%s of up to %d leaves, at rate %g", whole(len(p.Trees)), p.Leaves, part.Training.Rate)})
		}
	}
	return facts
}

package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
)

func (t Training) lossCard() card {
	if len(t.Epochs) > 0 {
		return t.epochsCard()
	}
	if len(t.Record.Rounds) > 0 {
		return t.roundsCard()
	}
	var points []point
	for _, o := range t.Record.Objectives {
		points = append(points, point{X: float64(o.Iteration), Y: o.Value})
	}
	if len(points) == 0 {
		return card{}
	}
	c := card{Title: "Loss curve", Plot: &plot{X: axis{Title: "iteration", Whole: true}, Y: axis{Title: "objective", MayLog: true}}}
	c.Plot.add("", line, 0, points...)
	c.Caption = "The loss of all rows plus the penalty, for the fit that was saved."
	if points[0].X > 0 {
		c.Caption += " The iterations before the checkpoint are not shown."
	} else if len(t.Members) > 1 {
		c.Caption += " It may have started from an earlier fit, and so near its end."
	}
	return c
}

func (t Training) epochsCard() card {
	var training, validation, kept []point
	for _, e := range t.Epochs {
		last := point{X: float64(e.Epoch), Y: e.Loss}
		training = append(training, last)
		if e.ValidationLoss != nil {
			last.Y = *e.ValidationLoss
			validation = append(validation, last)
		}
		if e.Epoch == t.Model.Training.Iterations {
			kept = []point{last}
		}
	}
	p := &plot{X: axis{Title: "epoch", Whole: true}, Y: axis{Title: "mean loss", MayLog: true}}
	p.add("training", line, 0, training...)
	p.add("validation", line, 1, validation...)
	p.add("the epoch kept", spot, 2, kept...)
	return card{Title: "Loss curve", Plot: p, Caption: "The training loss is taken during each epoch, with any dropout on; the validation loss after it."}
}

func (t Training) leaderboard() card {
	const maxMembers = 50
	if len(t.Members) < 2 {
		return card{}
	}
	scalars := func(m learn.Ranked) map[string]float64 {
		if m.Validation == nil {
			return nil
		}
		return m.Validation.Scalars()
	}
	var keys []string
	titles := []string{"<Model"}
	for _, name := range cmp.Or(t.Members[0].Validation, new(metric.Report)).LeadingNames() {
		keys, titles = append(keys, name.Key), append(titles, metricTitle(name))
	}
	members, more := firstOf(t.Members, maxMembers, "models")
	remarks := make([]string, len(members))
	for i, m := range members {
		remarks[i] = remarksOn(m, members[0])
	}
	remarked := slices.Max(remarks) != ""
	titles = append(titles, "Weights")
	if remarked {
		titles = append(titles, "<Remarks")
	}
	g := newGrid(titles...)
	for i, m := range members {
		cells, values := []cell{words(m.Name)}, scalars(m)
		for _, key := range keys {
			text := none
			if value, has := values[key]; has {
				text = alike(value, math.Abs(scalars(members[0])[key]), 4)
			}
			cells = append(cells, cell{Text: text})
		}
		weights := whole(m.Nonzero)
		if m.Error != "" {
			weights = none
		}
		cells = append(cells, cell{Text: weights})
		if remarked {
			cells = append(cells, words(remarks[i]))
		}
		g.add(m.Best, cells...)
	}
	return card{Title: "Leaderboard", Wide: true, Table: g, Caption: "The models that were tried, with their validation metrics. The first is the one saved." + more}
}

func remarksOn(m, best learn.Ranked) string {
	if m.Error != "" {
		return "failed: " + m.Error
	}
	var remarks []string
	if m.Loss != best.Loss {
		remarks = append(remarks, string(m.Loss)+" loss")
	}
	if !m.Converged {
		remarks = append(remarks, "did not converge")
	}
	if len(m.Crosses) > 0 {
		remarks = append(remarks, "crosses "+list(m.Crosses))
	}
	if m.Path != "" {
		remarks = append(remarks, "kept in "+m.Path)
	}
	return strings.Join(remarks, "; ")
}

// throughput is the rows that a worker processed in a second of its own work.
func throughput(w learn.Worker) float64 {
	return float64(w.Rows) * float64(w.Passes) / max((w.Solving-w.Waiting).Seconds(), 1e-9)
}

func (t Training) workersCard() card {
	const maxWorkers = 256
	all := t.Record.Workers
	if !slices.ContainsFunc(all, func(w learn.Worker) bool { return w.Rows > 0 && w.Passes > 0 }) {
		return card{}
	}
	workers, more := firstOf(all, maxWorkers, "workers")
	c := card{Title: "Throughput", Wide: true, Table: newGrid("<Worker", "<Host", "Threads", "Rows", "Passes", "Working", "Waiting", "Rows a second")}
	for rank, w := range workers {
		if t.Mesh != nil {
			rank = t.Mesh.Rank
		}
		if t.Sync != nil && len(t.Sync.Stages) > 1 { // a replica's first rank holds the rows that pass through all of them
			w.Rows = all[rank-rank%len(t.Sync.Stages)].Rows
		}
		speed, waiting := feature.Rounded(throughput(w), 3), none
		if w.Waiting > 0 && len(all) > 1 {
			waiting = seconds(feature.Rounded(w.Waiting.Seconds(), 3))
		}
		c.Table.add(false, words(whole(rank)), words(w.Host), cell{Text: whole(w.Threads)}, cell{Text: whole(w.Rows)}, cell{Text: whole(w.Passes)},
			cell{Text: seconds(feature.Rounded((w.Solving - w.Waiting).Seconds(), 3))}, cell{Text: waiting}, figure(speed))
		if len(all) > 1 {
			c.Bars = append(c.Bars, bar{Name: "worker " + whole(rank), Value: speed, Text: brief(speed, 3) + " rows/s"})
		}
	}
	_, net := t.Model.Predictor.(*model.Network)
	_, linear := t.Model.Predictor.(*model.Linear)
	switch {
	case t.Mesh != nil:
		c.Caption = "A pass is an epoch. Only this node's time is known here, and it moves in step with its neighbours."
	case net && len(all) > 1:
		c.Caption = "A pass is an epoch, and its time includes the exchanges with other workers."
	case net:
		c.Caption = "A pass is an epoch."
	case linear && len(all) > 1:
		c.Caption = "A pass is one iteration of one fit. Waiting is the time spent on sums with the other workers, of which the slowest waits least."
	case linear:
		c.Caption = "A pass is one iteration of one fit."
	}
	c.Caption += " Reading and validation are not counted." + more
	if t.BytesMoved > 0 {
		c.Caption += fmt.Sprintf(" The workers sent each other %s MB.", number(float64(t.BytesMoved)/1e6))
	}
	if t.Engine != "" {
		c.Caption += fmt.Sprintf(" The engine was %s, with %s.", t.Engine, count(t.Restarts, "restart"))
	}
	return c
}

func (t Training) meshCard() card {
	if t.Mesh == nil {
		return card{}
	}
	optional := func(x *float64) cell {
		if x == nil {
			return cell{Text: none}
		}
		return figure(*x)
	}
	g := newGrid("<Node", "Rows", "Validation loss", "Accuracy", "MB sent", "Finished")
	for _, n := range t.Mesh.Nodes {
		g.add(n.Rank == t.Mesh.Rank, words(strings.TrimSpace(whole(n.Rank)+" "+n.Name)), cell{Text: whole(n.Rows)}, optional(n.ValidationLoss), optional(n.Accuracy),
			figure(float64(n.Sent)/1e6), cell{Text: yesOrNo(n.Finished)})
	}
	caption := "Each node has a model of its own. This page is about that of the marked one. The mesh's λ is " + number(t.Mesh.Lambda) + "."
	if accuracy := t.Mesh.Accuracy; accuracy != nil {
		caption += fmt.Sprintf(" The mean accuracy is %s, over %d of %s.",
			number(*accuracy), t.Mesh.Validated, count(len(t.Mesh.Nodes), "node"))
	}
	return card{Title: "Nodes of the mesh", Wide: true, Table: g, Caption: caption}
}

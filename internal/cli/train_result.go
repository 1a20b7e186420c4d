package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/report"
	"github.com/covey-ml/covey/internal/run"
)

// presentTrained writes the report of a model that has been saved, and prints the result.
func (a *app) presentTrained(ctx context.Context, r run.Runtime, trained *learn.Result, t *trainCall) error {
	err := t.report.write(ctx, r, func() *report.Page {
		training := report.Training{
			Result: trained, Path: t.output, Data: t.job.Input.Paths, Validate: config.Validate.Get(a.options), Took: time.Since(t.start),
		}
		if c := t.traffic; c != nil {
			training.Engine, training.Restarts, training.BytesMoved = c.Engine, c.Restarts, c.Bytes
		}
		return training.Page()
	})
	if err != nil {
		return fmt.Errorf("%w (the model is saved in %s)", err, t.output)
	}
	return a.printTrained(trained, t)
}

func (a *app) printTrained(trained *learn.Result, t *trainCall) error {
	m := trained.Model
	result := trainResult{
		Rows: trained.Rows, Skipped: trained.Skipped, Features: trained.Features, Cells: int64(trained.Cells + 0.5), Nonzero: m.Nonzero(),
		Loss: string(m.Loss.Kind.Flag()), Solver: m.Training.Solver, L1: m.Training.L1, L2: m.Training.L2, Crosses: append([]string{}, trained.Crosses...),
		Objective: m.Training.Objective, Iterations: m.Training.Iterations, Converged: m.Training.Converged, Passes: trained.Passes,
		Seconds: time.Since(t.start).Seconds(), SolveSeconds: trained.Solving.Seconds(), Validation: trained.Validation, Models: trained.Members, Cluster: t.traffic,
		Sync: trained.Sync, Mesh: trained.Mesh, Holdout: trained.Holdout, Unseen: trained.Unseen, Online: trained.Online,
		Changes: trained.Changes,
	}
	if network, ok := m.Predictor.(*model.Network); ok {
		result.netResult = &netResult{network.Layers, m.Parameters(), trained.Epochs}
	} else if trained.Mesh != nil {
		result.netResult = &netResult{"", m.Parameters(), trained.Epochs}
	}
	result.treeFacts, result.Type = factsOfTrees(m, trained.Parts), m.Predictor.Type()
	if result.Models == nil {
		result.Models = []learn.Ranked{}
	}
	return a.print(result, func(p *page) { result.describe(p, t) })
}

type trainResult struct {
	Rows         int64               `json:"rows"`
	Skipped      int64               `json:"skipped_rows"`
	Features     int                 `json:"features"`
	Cells        int64               `json:"cells"`
	Nonzero      int                 `json:"nonzero_weights"`
	Loss         string              `json:"loss"`
	Solver       string              `json:"solver"`
	L1           float64             `json:"l1"`
	L2           float64             `json:"l2"`
	Crosses      []string            `json:"crosses"`
	Objective    float64             `json:"objective"`
	Iterations   int                 `json:"iterations"`
	Converged    bool                `json:"converged"`
	Passes       int                 `json:"total_iterations"`
	Seconds      float64             `json:"seconds"`
	SolveSeconds float64             `json:"solve_seconds"`
	Validation   *metric.Report      `json:"validation"`
	Holdout      *holdout.Choice     `json:"holdout,omitempty"`
	Unseen       *learn.Unseen       `json:"new_entities,omitempty"`
	Models       []learn.Ranked      `json:"models"`
	Cluster      *clusterResult      `json:"cluster,omitempty"`
	Sync         *learn.SyncResult   `json:"sync,omitempty"`
	Mesh         *learn.MeshResult   `json:"mesh,omitempty"`
	Online       *learn.OnlineResult `json:"online,omitempty"`
	Changes      *learn.Changes      `json:"changes,omitempty"`
	Type         string              `json:"-"`
	*netResult
	treeFacts
}

type netResult struct {
	Layers     string        `json:"layers,omitempty"` // none for the linear model of a mesh
	Parameters int           `json:"parameters"`
	Epochs     []learn.Epoch `json:"epochs"`
}

func (r *trainResult) describe(p *page, t *trainCall) {
	o := t.job.Options
	if len(r.Models) > 1 && (config.L1.Given(o) || config.L2.Given(o) || config.Set.Given(o) || config.KeepModels.Given(o)) {
		describeLeaderboard(p, r.Models)
	}
	r.describeParts(p)
	rows := []row{{"rows", r.Rows}, {"features", r.Features}}
	if net := r.netResult; net != nil {
		if r.Type == "linear" {
			rows = append(rows, row{"non-zero weights", r.Nonzero}, row{"penalty", fmt.Sprintf("l1=%g l2=%g", r.L1, r.L2)})
		} else {
			rows = append(rows, row{"layers", net.Layers}, row{"parameters", net.Parameters})
		}
		rows = append(rows, row{"loss", r.Loss},
			row{"epochs", len(net.Epochs)}, row{"epoch kept", r.Iterations}, row{"training loss", r.Objective})
	} else if r.Type == "linear" && r.Solver == model.StackSolver {
		rows = append(rows, row{"non-zero weights", r.Nonzero}, row{"loss", r.Loss}, row{"solver", r.Solver})
	} else if r.Type == "trees" || r.Type == "blend" {
		rows = append(append(rows, row{"loss", r.Loss}), r.treeRows()...)
	} else if online := r.Online; online != nil {
		rows = append(rows, row{"rows of all runs", online.TotalRows}, row{"loss", r.Loss},
			row{"penalty", fmt.Sprintf("l2=%.2g", r.L2)}, row{"progressive loss", online.Loss})
	} else {
		rows = append(rows, row{"non-zero weights", r.Nonzero}, row{"loss", r.Loss}, row{"penalty", fmt.Sprintf("l1=%g l2=%g", r.L1, r.L2)},
			row{"objective", r.Objective}, row{"iterations", r.Iterations}, row{"converged", r.Converged})
	}
	if len(r.Crosses) > 0 {
		rows = append(rows, row{"crosses", strings.Join(r.Crosses, ",")})
	}
	if config.Cost.Given(o) {
		rows = append(rows, row{"threshold", config.ThresholdOf(o)})
	}
	rows = append(rows, row{"seconds", fmt.Sprintf("%.2f", r.Seconds)}, row{"model", t.output})
	p.Table(append(rows, r.Cluster.rows()...)...)
	describeSync(p, r.Sync)
	describeMesh(p, r.Mesh)
	if r.Validation != nil {
		describeMetrics(p, "validation rows", r.Validation)
	}
	if r.Unseen != nil {
		describeMetrics(p, "rows with a new "+r.Unseen.Column, r.Unseen.Validation)
	}
}

func describeLeaderboard(p *page, members []learn.Ranked) {
	var names []metric.Name
	if best := members[0].Validation; best != nil {
		names = best.LeadingNames()
	}
	heading := row{"", "model"}
	for _, name := range names {
		heading = append(heading, name.Title)
	}
	rows := []row{append(heading, "non-zero weights", "")}
	for _, m := range members {
		r := row{map[bool]string{true: "*"}[m.Best], m.Name}
		for _, name := range names {
			r = append(r, name.Of(cmp.Or(m.Validation, new(metric.Report))))
		}
		if m.Error != "" {
			rows = append(rows, append(r, "-", "failed: "+m.Error))
		} else {
			rows = append(rows, append(r, m.Nonzero, strings.TrimSpace(strings.Join(m.Crosses, ",")+" "+m.Path)))
		}
	}
	p.Table(rows...)
}

func describeSync(p *page, r *learn.SyncResult) {
	if r == nil {
		return
	}
	rows := []row{{"sync", r.Sync}, {"replicas", r.Replicas}}
	if r.Stages != nil {
		rows = append(rows, row{"split", strings.Join(r.Stages, " | ")})
	}
	if r.DownpourResult != nil {
		rows = append(rows, row{"staleness", fmt.Sprintf("%.1f steps on average, %d at most", r.MeanStaleness, r.MaxStaleness)})
	}
	moved := fmt.Sprintf("%.1f MB in %s", float64(r.Bytes)/1e6, plural.Count(r.Epochs, "epoch"))
	p.Table(append(rows, row{"moved in training", moved})...)
}

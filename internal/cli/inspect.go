package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/cli/help"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

func (a *app) inspectCommand() *cobra.Command {
	var top uint
	cmd := &cobra.Command{
		Use:   "inspect MODEL|VECTORS|STORE|DATA…",
		Short: "Show what a model or word vectors hold, or how data is read",
		Example: `  covey inspect clicks.covey
  covey inspect clicks.csv --categorical zip`,
		Args: atLeast("MODEL, STORE or DATA"),
	}
	cmd.RunE = a.action(func(ctx context.Context, r run.Runtime, args []string) error {
		in, shown := config.Input(a.options, args), int(min(top, 1<<30))
		forData := func(name string) bool { return name != "top" }
		if len(args) == 1 && in.Flags.Format == "" && in.Flags.Delimiter == "" && score.IsVectors(ctx, args[0], false) {
			if err := refuseFlags(cmd, "word vectors", "data", forData); err != nil {
				return err
			}
			return a.inspectVectors(ctx, args[0], shown)
		}
		if len(args) == 1 && seemsModel(ctx, args[0]) {
			if err := refuseFlags(cmd, "a model", "data", forData); err != nil {
				return err
			}
			return a.inspectModel(ctx, args[0], shown)
		}
		if cmd.Flags().Changed("top") {
			return usage.Errorf("--top applies to a model or word vectors, not to data")
		}
		return a.inspectData(ctx, r, in)
	})
	f := cmd.Flags()
	f.SortFlags = false
	f.UintVar(&top, "top", 20, "show a model's `N` strongest weights, or the first N words of vectors")
	a.addMemoryFlag(f)
	help.Under(f, config.ColumnGroup.Title, func() {
		for _, option := range config.ColumnGroup.Options {
			if option != config.Positive.Option && option != config.ClassWeight.Option {
				a.addOptions(f, option)
			}
		}
	})
	a.addGroup(f, config.ReadingGroup)
	return cmd
}

// seemsModel takes a damaged file with a model's name for a model too, so that the error says so.
func seemsModel(ctx context.Context, path string) bool {
	kind := run.KindOf(ctx, path)
	return kind == container.Model || kind == 0 && strings.HasSuffix(path, ".covey")
}

func (a *app) inspectData(ctx context.Context, r run.Runtime, in ingest.Input) error {
	result, err := learn.Inspect(ctx, r, in, config.Spec(a.options))
	if err != nil {
		return err
	}
	return a.print(result, func(p *page) {
		rows := []row{{"rows", result.Rows}, {"columns", len(result.Columns)}}
		for _, guess := range result.Reading {
			rows = append(rows, row{"reading", guess})
		}
		p.Table(rows...)
		rows = []row{{"column", "kind", "role", "cells", "distinct", "most frequent"}}
		for _, c := range result.Columns {
			kind := describeKind(c.Kind, c.Words, c.DateFormat, c.Timezone)
			if c.Many && c.Kind != feature.Sparse {
				kind += " list"
			}
			rows = append(rows, row{c.Name, kind, c.Role, c.Cells, c.Distinct, feature.QuoteList(c.Frequent)})
		}
		p.Table(rows...)
	})
}

// describeKind leaves out the details that are empty.
func describeKind(kind feature.Kind, words bool, details ...string) string {
	if words {
		details = append(details, "with words")
	}
	details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
	if len(details) == 0 {
		return string(kind)
	}
	return fmt.Sprintf("%s (%s)", kind, strings.Join(details, ", "))
}

type inspectedModel struct {
	Rows       int64              `json:"rows"`
	Label      string             `json:"label"`
	Classes    []string           `json:"classes,omitempty"`
	Loss       string             `json:"loss"`
	HuberDelta float64            `json:"huber_delta,omitempty"`
	Threshold  *float64           `json:"threshold,omitempty"`
	L1         float64            `json:"l1"`
	L2         float64            `json:"l2"`
	Objective  float64            `json:"objective"`
	Iterations int                `json:"iterations"`
	Converged  bool               `json:"converged"`
	Nonzero    int                `json:"nonzero_weights"`
	Intercepts []float64          `json:"intercepts"`
	Columns    []model.Importance `json:"columns"`
	Crosses    []model.Importance `json:"crosses"`
	Weights    []model.Weight     `json:"weights"`
	Type       string             `json:"type"`
	Layers     string             `json:"layers,omitempty"`
	Parameters int                `json:"parameters"`
	treeFacts
}

func (a *app) inspectModel(ctx context.Context, path string, top int) error {
	m, err := score.LoadModel(ctx, path)
	if err != nil {
		return err
	}
	t, columns := m.Training, m.Columns()
	result := inspectedModel{
		Rows: t.Rows, Label: m.Label.Name, Classes: m.Label.Classes, Loss: string(m.Loss.Kind.Flag()), HuberDelta: m.Loss.Delta,
		L1: t.L1, L2: t.L2, Objective: t.Objective, Iterations: t.Iterations, Converged: t.Converged, Nonzero: m.Nonzero(), Intercepts: []float64{},
		Columns: columns[:len(m.Pipeline.Columns)], Crosses: columns[len(m.Pipeline.Columns):], Weights: m.Strongest(top),
		Type: m.Predictor.Type(), Parameters: m.Parameters(), treeFacts: factsOfTrees(m, nil),
	}
	if m.Task() == task.Binary || m.Label.Several {
		result.Threshold = &m.Threshold
	}
	how := append([]row{{"type", result.Type}, {"parameters", result.Parameters}}, result.treeRows()...)
	switch p := m.Predictor.(type) {
	case *model.Linear:
		result.Intercepts = p.Intercepts
		how = []row{{"penalty", fmt.Sprintf("l1=%g l2=%g", t.L1, t.L2)}, {"converged", t.Converged}, {"non-zero weights", result.Nonzero}}
		if t.Solver == model.StackSolver || t.Solver == string(config.Online) { // neither has one penalty or an optimum
			how = []row{{"solver", t.Solver}, how[2]}
		}
	case *model.Network:
		result.Layers = p.Layers
		how = []row{{"layers", result.Layers}, {"parameters", result.Parameters}, {"epoch kept", t.Iterations}}
	}
	return a.print(result, func(p *page) {
		rows := []row{{"rows", t.Rows}, {"label", m.Label.Name}}
		if classes := m.Label.Classes; m.Task() == task.Binary {
			rows = append(rows, row{"positive class", classes[1]}, row{"negative class", classes[0]}, row{"threshold", m.Threshold})
		} else if m.Label.Several {
			rows = append(rows, row{"classes, any number a row", feature.QuoteList(classes)}, row{"threshold", m.Threshold})
		} else if m.Task() == task.Multiclass {
			rows = append(rows, row{"classes", feature.QuoteList(classes)})
		}
		p.Table(append(append(rows, row{"loss", result.Loss}), how...)...)
		result.describeParts(p)
		rows = []row{{"column", "kind", "importance", "features"}}
		for _, c := range m.Importances() {
			rows = append(rows, row{c.Name, describeKind(c.Kind, c.Words, c.Timezone), c.Importance, c.Features})
		}
		p.Table(rows...)
		if _, ok := m.Predictor.(*model.Linear); !ok {
			return
		}
		rows = []row{{"weight", "feature"}}
		for _, w := range result.Weights {
			if w.Class != "" {
				w.Feature += " → " + w.Class
			}
			rows = append(rows, row{fmt.Sprintf("%+.4g", w.Weight), w.Feature})
		}
		p.Table(rows...)
	})
}

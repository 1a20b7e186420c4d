package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/report"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

func (a *app) evalCommand() *cobra.Command {
	var words uint
	var html reportFlag
	var o score.EvaluateOptions
	cmd := &cobra.Command{
		Use:   "eval MODEL|VECTORS DATA…",
		Short: "Measure a model on labelled rows, or word vectors on word pairs or analogies",
		Example: `  covey eval clicks.covey test.csv
  covey eval words.vectors wordsim353.tsv`,
		Args: atLeast("MODEL", "DATA"),
	}
	cmd.RunE = a.action(func(ctx context.Context, r run.Runtime, args []string) error {
		if err := html.check(ctx, args); err != nil {
			return err
		}
		m, v, err := a.loadModelOrVectors(ctx, args[0])
		if err != nil {
			return err
		}
		in := config.Input(a.options, args[1:])
		o.Threshold, o.Cost = config.ThresholdOf(a.options), config.CostOf(a.options)
		if v != nil {
			if err := refuseFlags(cmd, "word vectors", "a model", func(name string) bool { return name != "words" && name != "encoding" }); err != nil {
				return err
			}
			return a.evalVectors(ctx, r, v, in, words)
		}
		if err := refuseFlags(cmd, "a model", "word vectors", func(name string) bool { return name == "words" }); err != nil {
			return err
		}
		r, messages := run.Listen(r)
		result, err := score.Evaluate(ctx, r, m, in, o)
		if err != nil {
			return err
		}
		evaluation := report.Evaluation{
			Evaluation: result, Messages: messages(), Model: m, Path: args[0], Data: in.Paths,
			Threshold: *cmp.Or(o.Threshold, &m.Threshold), Column: o.By,
		}
		if err := html.write(ctx, r, evaluation.Page); err != nil {
			return err
		}
		return a.print(result, func(p *page) {
			describeReport(p, &result.Report)
			describeGroups(p, o.By, result)
		})
	})
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&o.By, "by", "", "also measure the rows of each value of `COLUMN`")
	cmd.Flags().StringVar(&o.Group, "group", "", "also measure how the rows are ranked within each value of `COLUMN` "+
		"(default: LIBSVM's qid)")
	a.addThreshold(cmd.Flags())
	cmd.Flags().UintVar(&words, "words", 300_000, "of word vectors, score only the first `N`; 0 is all")
	html.add(cmd.Flags())
	a.addGroup(cmd.Flags(), config.ReadingGroup)
	return cmd
}

// describeMetrics shows the single numbers, under the count of rows.
func describeMetrics(p *page, rowsTitle string, r *metric.Report) {
	rows := []row{{rowsTitle, r.Rows}}
	if r.ClassWeighted != nil {
		rows[0] = append(rows[0], "with class weights")
	}
	if r.Groups > 0 {
		rows = append(rows, row{"groups", r.Groups})
	}
	for _, name := range r.Names() {
		cells := row{name.Title, name.Of(r)}
		if r.ClassWeighted != nil {
			cells = append(cells, name.Of(r.ClassWeighted))
		}
		rows = append(rows, cells)
	}
	p.Table(rows...)
}

func describeGroups(p *page, column string, e *score.Evaluation) {
	if len(e.By) == 0 {
		return
	}
	names := e.GroupNames()
	rows := []row{{column, "rows"}}
	for _, name := range names {
		rows[0] = append(rows[0], name.Title)
	}
	for _, group := range e.By {
		cells := row{cmp.Or(group.Value, "(empty)"), group.Rows}
		for _, name := range names {
			cells = append(cells, name.Of(&group.Report))
		}
		rows = append(rows, cells)
	}
	p.Table(rows...)
}

func describeReport(p *page, r *metric.Report) {
	const maxClasses = 20 // more make a matrix that no terminal holds; --json has it
	describeMetrics(p, "rows", r)
	if len(r.Confusion) > 0 && len(r.Classes) <= maxClasses {
		rows := []row{{"true \\ predicted"}}
		for i, class := range r.Classes {
			rows[0] = append(rows[0], class)
			rows = append(rows, row{class})
			for _, count := range r.Confusion[i] {
				rows[i+1] = append(rows[i+1], count)
			}
		}
		p.Table(rows...)
	}
	if len(r.Calibration) > 0 {
		rows := []row{{"probability", "rows", "predicted", "observed"}}
		for _, bin := range r.Calibration {
			rows = append(rows, row{fmt.Sprintf("%.1f to %.1f", bin.From, bin.To), bin.Rows, bin.Predicted, bin.Observed})
		}
		p.Table(rows...)
	}
	if len(r.CalibrationByCount) > 0 {
		rows := []row{{"in equal bins", "rows", "predicted", "observed"}}
		for _, bin := range r.CalibrationByCount {
			rows = append(rows, row{fmt.Sprintf("%.3g to %.3g", bin.From, bin.To), bin.Rows, bin.Predicted, bin.Observed})
		}
		p.Table(rows...)
	}
	if len(r.Thresholds) > 0 {
		rows := []row{{"threshold", "precision", "recall"}}
		for _, point := range r.Thresholds {
			rows = append(rows, row{point.Threshold, point.Precision, point.Recall})
		}
		p.Table(rows...)
	}
}

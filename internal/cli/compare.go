package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/report"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

func (a *app) compareCommand() *cobra.Command {
	var html reportFlag
	var o score.CompareOptions
	var gate bool
	cmd := &cobra.Command{
		Use:   "compare OLD NEW DATA…",
		Short: "Measure two models on the same labelled rows, and say whether the new one is better",
		Long: `Measure two models on the same labelled rows, which neither was trained on.

Each difference has a paired 95% interval. One metric, the loss unless --metric names another, gives the verdict.`,
		Example: `  covey compare yesterday.covey today.covey test.csv --by site
  covey compare live.covey new.covey test.csv --fail-if-worse && mv new.covey live.covey`,
		Args: atLeast("OLD", "NEW", "DATA"),
	}
	cmd.RunE = a.action(func(ctx context.Context, r run.Runtime, args []string) (err error) {
		if err := html.check(ctx, args); err != nil {
			return err
		}
		var models [2]*model.Model
		for i := range models {
			if models[i], err = score.LoadModel(ctx, args[i]); err != nil {
				return err
			}
		}
		in := config.Input(a.options, args[2:])
		o.Threshold, o.Cost = config.ThresholdOf(a.options), config.CostOf(a.options)
		r, messages := run.Listen(r)
		result, err := score.Compare(ctx, r, models[0], models[1], in, o)
		if err != nil {
			return err
		}
		c := report.Comparison{
			Comparison: result, Messages: messages(), Models: models, Paths: [2]string(args), Data: in.Paths, Column: o.By,
		}
		if err := html.write(ctx, r, c.Page); err != nil {
			return err
		}
		if err := a.print(result, func(p *page) { describeComparison(p, c) }); err != nil {
			return err
		}
		if gate && (result.Verdict == metric.Worse || result.Verdict == "") {
			return errors.New(c.Conclusion())
		}
		return nil
	})
	f := cmd.Flags()
	f.SortFlags = false
	f.BoolVar(&gate, "fail-if-worse", false, "exit with status 1 if NEW is significantly worse")
	f.StringVar(&o.Metric, "metric", "", "give the verdict by the metric `KEY`, such as auc (default: the loss)")
	f.StringVar(&o.By, "by", "", "also compare on the rows of each value of `COLUMN`")
	f.StringVar(&o.Group, "group", "",
		"take the rows of each value of `COLUMN` as one unit, and compare how they are ranked "+
			"(default: LIBSVM's qid)")
	a.addThreshold(f)
	html.add(f)
	a.addGroup(f, config.ReadingGroup)
	return cmd
}

func describeComparison(p *page, c report.Comparison) {
	counts := []row{{"rows", c.Rows}}
	if c.Groups > 0 {
		counts = append(counts, row{"groups", c.Groups})
	}
	p.Table(counts...)
	rows := []row{{"", "old", "new", "difference", "95% interval", "new is"}}
	for _, d := range c.Differences {
		rows = append(rows, append(row{d.Title}, differenceCells(&d)...))
	}
	p.Table(rows...)
	if deciding := c.Deciding(c.Differences); deciding != nil && len(c.By) > 0 {
		rows = []row{{deciding.Title + " by " + c.Column, "rows", "old", "new", "difference", "95% interval", "new is"}}
		for _, group := range c.By {
			rows = append(rows,
				append(row{cmp.Or(group.Value, "(empty)"), group.Rows}, differenceCells(c.Deciding(group.Differences))...))
		}
		p.Table(rows...)
	}
	p.Table(row{c.Conclusion()})
}

func differenceCells(d *metric.Difference) row {
	if d == nil {
		return row{"-", "-", "-", "-"}
	}
	return row{d.Old, d.New, report.Signed(d.Difference), report.Interval(d.Interval), d.Verdict}
}

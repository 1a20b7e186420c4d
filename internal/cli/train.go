package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/job"
	"github.com/covey-ml/covey/internal/metric"
	"github.com/covey-ml/covey/internal/storage"
)

type trainFlags struct {
	job.Options
	in                      job.Input
	output, set, keepModels string
}

func (a *app) trainCommand() *cobra.Command {
	var t trainFlags
	cmd := &cobra.Command{
		Use:   "train DATA… -o MODEL",
		Short: "Train a model",
		Long: `Train a sparse linear model, which minimises Σ weight·loss + l1·‖w‖₁ + ½·l2·‖w‖².

Without --l1 or --l2 the penalty is chosen by validation. Every guess is printed with the flag
that overrides it.`,
		Example: `  covey train clicks.csv --label clicked -o clicks.covey
  covey train day*.tsv.gz --l1 2,5,10 --cross auto --validate today.tsv -o clicks.covey`,
		Args: atLeast("DATA"),
		RunE: a.action(func(ctx context.Context, r job.Runtime, args []string) error {
			t.in.Paths, t.Seed, t.KeepAll = args, a.seed, t.keepModels != ""
			return a.train(ctx, r, &t)
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&t.output, "output", "o", "", "write the model to `FILE`")
	addColumnFlags(f, &t.Spec)
	t.addLearningFlags(f)
	t.addRunFlags(f)
	a.addMemoryFlag(f)
	addReadingFlags(f, &t.in)
	return cmd
}

func (t *trainFlags) addLearningFlags(f *pflag.FlagSet) {
	f.StringSliceVar(&t.Positive, "positive", nil, "the `LABELS` of the positive class; all others are the negative one")
	f.Func("class-weight", "multiply training weights by class: `CLASS=W`, or a list of those", eachItem(func(item string) (err error) {
		end := strings.LastIndexByte(item, '=')
		if end < 0 {
			return fmt.Errorf("%q is not CLASS=W", item)
		}
		if t.ClassWeight == nil {
			t.ClassWeight = map[string]float64{}
		}
		t.ClassWeight[item[:end]], err = parseFloat(item[end+1:])
		return err
	}))
	f.StringVar(&t.Bins, "bins", "", "`HOW` numbers become features: quantile, log2 or none (default quantile)")
	f.IntVar(&t.Ngrams, "ngrams", 0, fmt.Sprintf("take runs of up to `N` words from text (default %d)", job.DefaultNgrams))
	f.Float64Var(&t.MinCount, "min-count", 0, "drop categories, words and combinations in fewer than `N` rows")
	addMemberFlags(f, &t.Crosses, (*string)(&t.Loss), &t.L1, &t.L2)
	f.BoolVar(&t.NoIntercept, "no-intercept", false, "fit no intercept")
	f.StringVar((*string)(&t.Solver), "solver", "", "the `SOLVER`: newton, boost or boom (default newton)")
	f.IntVar(&t.Iterations, "iterations", 0, fmt.Sprintf("stop after `N` iterations at most (default %d)", job.DefaultIterations))
	optionalFloat(f, &t.Tolerance, "tolerance", fmt.Sprintf("stop when the scaled subgradient is under `X` (default %g, or %g from %d rows up)", job.DefaultTolerance, job.LargeTolerance, job.LargeRows))
	f.StringVar(&t.set, "set", "", "train the models of `FILE`, which has a line of flags for each, and save the best")
	f.StringVar(&t.keepModels, "keep-models", "", "save every model of a set in `FOLDER`")
}

// addMemberFlags adds the flags that a line of --set has too.
func addMemberFlags(f *pflag.FlagSet, crosses *[]string, loss *string, l1, l2 *[]float64) {
	f.StringSliceVar(crosses, "cross", nil, "add features for combinations of columns: `A:B`, a list of those, or auto to find them")
	f.StringVar(loss, "loss", "", "the `LOSS`: logistic, softmax, squared, poisson, exp or huber (default: from the label)")
	floatList(f, l1, "l1", "the L1 penalty, LIBLINEAR's 1/C; a `LIST` trains a model for each")
	floatList(f, l2, "l2", "the L2 penalty; a `LIST` trains a model for each")
}

func (t *trainFlags) addRunFlags(f *pflag.FlagSet) {
	f.Func("validate", "judge models on `DATA`, which is never trained on, instead of a hold-out", func(text string) error {
		if _, err := storage.List(context.Background(), text); err == nil || !strings.Contains(text, ",") {
			t.Validate = append(t.Validate, text)
		} else {
			t.Validate = append(t.Validate, strings.Split(text, ",")...)
		}
		return nil
	})
	optionalFloat(f, &t.Threshold, "threshold", fmt.Sprintf("predict the positive class from probability `P` up (default %g)", job.DefaultThreshold))
	f.StringVar(&t.Init, "init", "", "start from `MODEL`'s weights and settings; this only speeds convergence: the new model learns the rows passed now and no others")
	f.StringVar(&t.Checkpoint, "checkpoint", "", "keep a usable model for each iteration in `FOLDER`")
	f.BoolVar(&t.Resume, "resume", false, "continue from --checkpoint, to the same result")
}

func (a *app) train(ctx context.Context, r job.Runtime, t *trainFlags) (err error) {
	start := time.Now()
	if t.set != "" {
		if t.Members, err = readSet(ctx, t.set); err != nil {
			return err
		}
	}
	if err := t.Check(); err != nil {
		return err
	}
	inputs := slices.Concat(t.in.Paths, t.Validate)
	if t.set != "" {
		inputs = append(inputs, t.set)
	}
	if err := checkOutput(ctx, t.output, frame.Model, inputs...); err != nil {
		return err
	}
	if t.KeepAll {
		if err := storage.MakeFolder(ctx, t.keepModels); err != nil {
			return err
		}
	}
	if t.Checkpoint != "" {
		a.afterInterrupt = "; add --resume to the same command to continue from " + t.Checkpoint
	}
	trained, err := job.Train(ctx, r, t.in, t.Options)
	if err != nil {
		return err
	}
	if t.KeepAll {
		if err := keepModels(ctx, t.keepModels, trained.Members); err != nil {
			return err
		}
	}
	if err := job.SaveModel(ctx, t.output, trained.Model); err != nil {
		return err
	}
	m := trained.Model
	result := trainResult{
		Rows: trained.Rows, Skipped: trained.Skipped, Features: trained.Features, Cells: int64(trained.Cells + 0.5), Nonzero: m.Nonzero(),
		Loss: string(m.Loss.Kind), L1: m.Training.L1, L2: m.Training.L2, Crosses: append([]string{}, trained.Crosses...),
		Objective: m.Training.Objective, Iterations: m.Training.Iterations, Converged: m.Training.Converged, Passes: trained.Passes,
		Seconds: time.Since(start).Seconds(), SolveSeconds: trained.Solving.Seconds(), Validation: trained.Validation, Models: trained.Members,
	}
	return a.print(result, func(p *page) { result.describe(p, t) })
}

type trainResult struct {
	Rows         int64          `json:"rows"`
	Skipped      int64          `json:"skipped_rows"`
	Features     int            `json:"features"`
	Cells        int64          `json:"cells"`
	Nonzero      int            `json:"nonzero_weights"`
	Loss         string         `json:"loss"`
	L1           float64        `json:"l1"`
	L2           float64        `json:"l2"`
	Crosses      []string       `json:"crosses"`
	Objective    float64        `json:"objective"`
	Iterations   int            `json:"iterations"`
	Converged    bool           `json:"converged"`
	Passes       int            `json:"total_iterations"`
	Seconds      float64        `json:"seconds"`
	SolveSeconds float64        `json:"solve_seconds"`
	Validation   *metric.Report `json:"validation"`
	Models       []job.Ranked   `json:"models"`
}

func (r *trainResult) describe(p *page, t *trainFlags) {
	if len(r.Models) > 1 && (len(t.L1)+len(t.L2)+len(t.Members) > 0 || t.KeepAll) {
		describeLeaderboard(p, r.Models)
	}
	rows := []row{
		{"rows", r.Rows}, {"features", r.Features}, {"non-zero weights", r.Nonzero},
		{"loss", r.Loss}, {"penalty", fmt.Sprintf("l1=%g l2=%g", r.L1, r.L2)},
	}
	if len(r.Crosses) > 0 {
		rows = append(rows, row{"crosses", strings.Join(r.Crosses, ",")})
	}
	rows = append(rows, row{"objective", r.Objective}, row{"iterations", r.Iterations}, row{"converged", r.Converged},
		row{"seconds", fmt.Sprintf("%.2f", r.Seconds)}, row{"model", t.output})
	p.table(rows...)
	if r.Validation != nil {
		p.table(append([]row{{"validation rows", r.Validation.Rows}}, metricRows(r.Validation)...)...)
	}
}

func describeLeaderboard(p *page, members []job.Ranked) {
	const shown = 3 // metrics
	var names []string
	heading := row{"", "model"}
	if best := members[0].Validation; best != nil {
		for _, m := range metricNames {
			if _, has := best.Scalars()[m.key]; has && len(names) < shown {
				names, heading = append(names, m.key), append(heading, m.title)
			}
		}
	}
	rows := []row{append(heading, "non-zero weights", "")}
	for _, m := range members {
		r := row{map[bool]string{true: "*"}[m.Best], m.Name}
		for _, name := range names {
			var value *float64
			if m.Validation != nil {
				if x, has := m.Validation.Scalars()[name]; has {
					value = &x
				}
			}
			r = append(r, value)
		}
		if m.Error != "" {
			rows = append(rows, append(r, "-", "failed: "+m.Error))
		} else {
			rows = append(rows, append(r, m.Nonzero, strings.TrimSpace(strings.Join(m.Crosses, ",")+" "+m.Path)))
		}
	}
	p.table(rows...)
}

package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/job"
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
	return a.printTrained(trained, t, time.Since(start))
}

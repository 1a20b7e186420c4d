package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/cli/help"
	"github.com/covey-ml/covey/internal/cli/outputs"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/trainer"
	"github.com/covey-ml/covey/internal/run"
)

// trainCall is one call of train.
type trainCall struct {
	job     learn.Job
	output  string
	cluster clusterFlags
	report  reportFlag
	start   time.Time
	traffic *clusterResult
}

func (a *app) trainCommand() *cobra.Command {
	var t trainCall
	cmd := &cobra.Command{
		Use:   "train DATA… -o MODEL",
		Short: "Train a model",
		Long: `Train a sparse linear model, or with --model boosted trees, a factorisation machine or a neural net.
--model auto tries several kinds and blends them, which on most tables predicts best.

A linear model minimises Σ weight·loss + l1·‖w‖₁ + ½·l2·‖w‖². Without --l1 or --l2 the penalty is
chosen by validation. --solver online learns in one pass, and remembers under --init.
Every guess is printed with the flag that overrides it.`,
		Example: `  covey train clicks.csv --label clicked -o clicks.covey
  covey train day*.tsv.gz --l1 2,5,10 --cross auto --validate today.tsv -o clicks.covey
  covey train train-images-idx3-ubyte.gz --model cnn --epochs 5 -o images.covey
  covey train hdfs:///clicks --label clicked --engine spark --workers 16 -o clicks.covey`,
		Args: atLeast("DATA"),
		RunE: a.action(func(ctx context.Context, r run.Runtime, args []string) error { return a.train(ctx, r, &t, args) }),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&t.output, "output", "o", "", "write the model to `FILE`")
	t.report.add(f)
	for _, group := range config.TrainGroups {
		help.Under(f, group.Title, func() {
			switch group {
			case config.RunGroup:
				a.addMemoryFlag(f)
			case config.SyncGroup:
				t.cluster.add(f)
			case config.MeshGroup:
				f.String("peers", "", "be node --rank of the mesh whose addresses are in `FILE`, with DATA of its own")
			}
		})
		a.addGroup(f, group)
	}
	return cmd
}

func (a *app) train(ctx context.Context, r run.Runtime, t *trainCall, paths []string) (err error) {
	o := a.options
	t.start = time.Now()
	t.job = learn.Job{Input: config.Input(o, paths), Options: o, Ranks: t.cluster.workers, Record: t.report.path != ""}
	t.job.Members, err = config.ReadSet(ctx, o)
	if err != nil {
		return err
	}
	if err := trainer.Check(&t.job); err != nil {
		return err
	}
	if a.rows != nil {
		spec := config.Spec(o)
		if t.job.Input.Source, err = a.rows(columnar.Options{Spare: spec.Spares}); err != nil {
			return err
		}
	}
	if !outputs.IsDevice(t.output) {
		t.job.LastGood = strings.TrimSuffix(t.output, filepath.Ext(t.output)) + ".last-good.covey"
	}
	inputs := slices.Concat(paths, config.Validate.Get(o))
	for _, option := range config.All() {
		if option.Agreement == config.SameContent && option.Given(o) {
			inputs = append(inputs, option.Value(o).(string))
		}
	}
	work := clusterWork{
		inputs: inputs,
		check:  func(ctx context.Context) error { return t.checkOutputs(ctx, inputs) },
		run:    func(ctx context.Context, r run.Runtime) error { return a.trainRank(ctx, r, t) },
	}
	if config.Sync.Get(o) == config.Gossip || t.cluster.set.Changed("peers") {
		return a.trainMesh(ctx, r, t, work)
	}
	a.planRecovery(&work, t.output)
	return a.onCluster(ctx, r, &t.cluster, work)
}

// planRecovery settles where broken work goes on from: the user's checkpoints, or automatic ones beside an output.
func (a *app) planRecovery(work *clusterWork, output string) {
	if folder := config.Checkpoint.Get(a.options); folder != "" {
		a.afterInterrupt = "; add --resume to the same command to continue from " + folder
	} else {
		work.checkpointsBeside = output
	}
}

// checkOutputs finds, before long work, whether its results can be written.
func (t *trainCall) checkOutputs(ctx context.Context, inputs []string) error {
	if err := outputs.Check(ctx, t.output, container.Model, inputs...); err != nil {
		return err
	}
	checkpoints, models := config.Checkpoint.Get(t.job.Options), config.KeepModels.Get(t.job.Options)
	for _, folder := range []string{checkpoints, models} {
		if folder != "" && outputs.SamePlace(folder, t.output) {
			return usage.Errorf("-o %s is also the name of a folder to write; choose two names", t.output)
		}
	}
	if models != "" {
		if err := vfs.MakeFolder(ctx, models); err != nil {
			return err
		}
	}
	return t.report.check(ctx, inputs, t.output, checkpoints)
}

// trainRank is one rank's part. All get the same model, and rank 0 saves it.
func (a *app) trainRank(ctx context.Context, r run.Runtime, t *trainCall) error {
	t.job.Input.Shared, t.job.Streams = r.Ranks.Size() > 1, true
	trained, err := trainer.Train(ctx, r, t.job)
	if partial, is := errors.AsType[*learn.InterruptedError](err); is {
		a.savePartial(context.WithoutCancel(ctx), r, t, partial.Result)
	}
	if err != nil {
		return err
	}
	t.traffic, err = a.traffic(ctx, r)
	if err != nil {
		return err
	}
	if folder := config.KeepModels.Get(a.options); folder != "" && r.Ranks.Rank() == 0 {
		if err := keepModels(ctx, r.Files, folder, trained.Members); err != nil {
			return err
		}
	}
	if err := trained.Save(ctx, r, t.output); err != nil || r.Ranks.Rank() > 0 {
		return err
	}
	return a.presentTrained(ctx, r, trained, t)
}

// savePartial saves what an interrupted job has learned. That never replaces a model, which may be of all rows.
func (a *app) savePartial(ctx context.Context, r run.Runtime, t *trainCall, partial *learn.Result) {
	path := t.output
	if r.Files.Kind(ctx, path) == container.Model {
		path = t.job.LastGood
	}
	if err := r.Files.Write(ctx, path, partial.Model.Write); err != nil {
		a.afterInterrupt = fmt.Sprintf("; what was learned cannot be saved: %v%s", err, a.afterInterrupt)
		return
	}
	a.afterInterrupt = fmt.Sprintf("; the model of the first %s is in %s%s", plural.Count(partial.Rows, "row"), path, a.afterInterrupt)
}

var unsafeInName = lazy.Regexp(`[^\pL\pN._=+-]+`)

// keepModels saves each member's model under its name, and notes the path.
func keepModels(ctx context.Context, files run.Files, folder string, members []learn.Ranked) error {
	taken := map[string]int{}
	for i := range members {
		m := &members[i]
		if m.Model == nil {
			continue
		}
		name := strings.TrimLeft(unsafeInName().ReplaceAllString(m.Name, "_"), "._-")
		taken[strings.ToLower(name)]++
		if n := taken[strings.ToLower(name)]; n > 1 {
			name += fmt.Sprintf("~%d", n)
		}
		m.Path = vfs.Join(folder, name+".covey")
		if err := files.Write(ctx, m.Path, m.Model.Write); err != nil {
			return err
		}
	}
	return nil
}

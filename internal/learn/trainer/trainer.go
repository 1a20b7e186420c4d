// Package trainer is where a call of train starts: it resolves the options against the model of
// --init, and hands the job to its learner.
package trainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/auto"
	"github.com/covey-ml/covey/internal/learn/linear"
	"github.com/covey-ml/covey/internal/learn/meshnode"
	"github.com/covey-ml/covey/internal/learn/neural"
	"github.com/covey-ml/covey/internal/learn/stream"
	"github.com/covey-ml/covey/internal/learn/trees"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// learners has a Learner for each value of --model.
var learners = map[string]learn.Learner{
	config.LinearModel: linear.Learner{},
	config.TreesModel:  trees.Learner{},
	config.AutoModel: auto.Learner{Parts: []auto.Part{
		{Name: config.TreesModel, Learner: trees.Learner{}, Suits: trees.Suits},
		{Name: config.FM, Learner: neural.Part{}, Suits: neural.Part{}.Suits},
		{Name: config.LinearModel, Learner: linear.Learner{}},
	}},
	config.MLP: neural.Learner{},
	config.CNN: neural.Learner{},
	config.FM:  neural.Learner{},
}

// learnerFor returns nil while the kind of model depends on --init.
func learnerFor(o *config.Values) learn.Learner {
	if config.Sync.Get(o) == config.Gossip {
		return meshnode.Learner{}
	}
	if config.IsOnline(o) && config.ModelName(o) == config.LinearModel {
		return stream.Learner{}
	}
	return learners[config.ModelName(o)]
}

// Check refuses what can be refused without reading any file.
func Check(job *learn.Job) error {
	if err := job.Options.Check(); err != nil {
		return err
	}
	if learner := learnerFor(job.Options); learner != nil {
		return learner.Check(job)
	}
	return nil
}

// Train fits a model. In a group of ranks, every rank gets the same one.
func Train(ctx context.Context, r run.Runtime, job learn.Job) (*learn.Result, error) {
	if err := Check(&job); err != nil {
		return nil, err
	}
	r, messages := run.Listen(r)
	env, err := run.Start(r)
	if err != nil {
		return nil, err
	}
	defer env.Close()
	if err := agreeOnFiles(ctx, env.Ranks, job.Options); err != nil {
		return nil, err
	}
	if err := resolve(ctx, env, &job); err != nil {
		return nil, err
	}
	learner := learnerFor(job.Options)
	if learner == nil {
		return nil, usage.Errorf("%s is a %s model, from which training cannot start; drop --init",
			config.Init.Get(job.Options), config.ModelName(job.Options))
	}
	if err := learner.Check(&job); err != nil {
		return nil, err
	}
	job.Samples, job.Extent = new(learn.Samples), new(learn.Extent)
	result, err := learner.Fit(ctx, env, &job)
	if partial, is := errors.AsType[*learn.InterruptedError](err); is {
		job.AddProfiles(env, partial.Result)
	}
	if err == nil {
		job.AddProfiles(env, result)
		job.ReportChanges(env, result)
		result.WarnOfLeak(env)
		result.DropFlattering(env)
		err = result.JudgeUnseen(ctx, env)
	}
	if err != nil || !job.Record {
		return result, err
	}
	result.Record.Messages = messages()
	return result, gatherRecord(ctx, env, result)
}

// resolve loads the model of --init, and completes the job's options, input and hints.
func resolve(ctx context.Context, env *run.Env, job *learn.Job) (err error) {
	if err := keepValidationApart(ctx, job); err != nil {
		return err
	}
	if path := config.Init.Get(job.Options); path != "" {
		job.Prior, err = score.LoadModelInto(ctx, path, env.Budget.Cells)
		if err != nil {
			return err
		}
		job.Hints = score.Hints(job.Prior)
	}
	spec := config.Spec(job.Options)
	job.Hints.Names = append(spec.Names(), job.Hints.Names...)
	job.Hints.Spare = spec.Spares
	job.Options, err = job.Options.Resolve(job.Prior)
	if err != nil {
		return err
	}
	if job.Hints.Verbatim = ""; config.MultiLabel.Get(job.Options) {
		job.Hints.Verbatim = cmp.Or(config.Label.Get(job.Options), "label")
	}
	job.Input.Flags.LabelFrom = cmp.Or(job.Input.Flags.LabelFrom, config.LabelFrom.Get(job.Options))
	return nil
}

// keepValidationApart leaves out of training the files that are validation data too, as happens
// when a folder or glob takes them in.
func keepValidationApart(ctx context.Context, job *learn.Job) error {
	paths := config.Validate.Get(job.Options)
	if len(paths) == 0 {
		return nil
	}
	entries, err := vfs.List(ctx, paths...)
	job.Input.Validation = map[string]bool{}
	for _, e := range entries {
		job.Input.Validation[ingest.Identity(e.Path)] = true
	}
	return err
}

// agreeOnFiles fails on every rank unless all have the same content in the files that each reads
// whole. Without a shared disk, a host may have an older file of the same name.
func agreeOnFiles(ctx context.Context, ranks comm.Group, o *config.Values) error {
	for _, option := range config.All() {
		if ranks.Size() == 1 || option.Agreement != config.SameContent || !option.Given(o) {
			continue
		}
		path := option.Value(o).(string)
		mine, err := run.Checksum(ctx, path)
		if err != nil {
			return err
		}
		all, err := comm.AllGatherValue(ctx, ranks, mine)
		if err != nil {
			return err
		}
		if rank := slices.IndexFunc(all, func(sum string) bool { return sum != all[0] }); rank > 0 {
			return fmt.Errorf("the file of --%s %s differs between rank 0 and rank %d; "+
				"put it where all read the same one, such as a shared disk, S3 or HDFS", option.Name, path, rank)
		}
	}
	return nil
}

// gatherRecord adds every rank's work and warnings to a result's record.
func gatherRecord(ctx context.Context, env *run.Env, result *learn.Result) error {
	record := result.Record
	mine := record.Workers[0]
	mine.Host, _ = os.Hostname() // a worker without a name still has its rank
	mine.Threads, mine.Passes = env.Threads, result.Passes
	type part struct {
		Worker   learn.Worker
		Warnings []string
	}
	all, err := comm.AllGatherValue(ctx, env.Ranks, part{mine, record.Warnings})
	record.Workers = nil
	for _, theirs := range all {
		record.Workers = append(record.Workers, theirs.Worker)
		for _, warning := range theirs.Warnings {
			if !slices.Contains(record.Warnings, warning) {
				record.Warnings = append(record.Warnings, warning)
			}
		}
	}
	return err
}

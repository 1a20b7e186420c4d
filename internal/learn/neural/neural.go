// Package neural is the learner of nets, on one rank or on several that share parameters by
// all-reduce or Downpour. Package meshnode builds on its Net, Data and Training.
package neural

import (
	"cmp"
	"context"
	"hash/crc32"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/feature/dataloader"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// Learner implements learn.Learner.
type Learner struct{}

// Check implements learn.Learner.
func (Learner) Check(job *learn.Job) error {
	o := job.Options
	spec, err := givenLayers(o)
	if err != nil {
		return err
	}
	if err := checkRanks(o, job.Ranks); err != nil {
		return err
	}
	if spec != nil && !config.Init.Given(o) {
		weighted := spec.Weighted() + 1
		if config.Vectors.Given(o) && spec[0].Kind != nn.Embed || config.ModelName(o) == config.FM {
			weighted++
		}
		if err := checkSplit(o, weighted); err != nil {
			return err
		}
	}
	if method := config.OptimizerOf(o); config.Sync.Get(o) == config.Downpour && method != nn.Adagrad {
		return usage.Errorf("Downpour's servers apply Adagrad; drop --optimizer %s, or use --sync allreduce", method)
	}
	return nil
}

// Training is a net with its rows, settings and state on one rank.
type Training struct {
	Env      *run.Env
	Job      *learn.Job
	Net      *Net
	Data     *Data
	Settings Settings
	History  History

	// Each rank has its part of these.
	Parameters []float32
	Best       []float32 // the parameters of the epoch that is kept
	Optimizer  *nn.Optimizer
	// Extra is further vectors of the parameters' size for a checkpoint to hold.
	Extra [][]float32

	group         *replicaGroup
	penalty       *nn.Penalty
	first         []float32 // the first parameters, if the net may be trained anew
	reserved      int64     // bytes of the budget
	firstChecksum uint32    // of all of them
}

// Objective returns what the steps minimise.
func (t *Training) Objective() nn.Objective {
	return nn.Objective{Loss: t.Net.Loss(), Penalty: t.penalty}
}

// NewTraining starts on a job, whose net and data are yet to be set.
func NewTraining(env *run.Env, job *learn.Job) (*Training, error) {
	group, err := newReplicaGroup(env, job.Options)
	return &Training{Env: env, Job: job, group: group}, err
}

// Fit implements learn.Learner.
func (Learner) Fit(ctx context.Context, env *run.Env, job *learn.Job) (*learn.Result, error) {
	t, err := NewTraining(env, job)
	if err != nil {
		return nil, err
	}
	origin, err := checkpoint.New(env, job.Options).FindOrigin(ctx, stage)
	if err != nil {
		return nil, err
	}
	t.Job = job.From(origin)
	if err := t.prepare(ctx); err != nil {
		return nil, err
	}
	dir, err := openCheckpoints(ctx, t)
	if err != nil {
		return nil, err
	}
	_, result, err := t.fit(ctx, dir)
	return result, err
}

// fit trains from the start. It also returns the training whose best parameters were validated.
func (t *Training) fit(ctx context.Context, dir *checkpoint.Dir) (*Training, *learn.Result, error) {
	sync, err := runEpochs(ctx, t, dir)
	if err != nil {
		return nil, nil, err
	}
	if t, err = tryWithoutPairs(ctx, t); err != nil {
		return nil, nil, err
	}
	result, err := finish(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	result.Sync = sync
	m, parameters := result.Model, t.Best
	if t.Data.all != nil {
		if m, parameters, err = refit(ctx, t); err != nil {
			return nil, nil, err
		}
		m.Importance = result.Model.Importance
	}
	return t, result, t.setModel(ctx, result, m, parameters)
}

// Read reads this rank's rows: the columns that a new net wants, or all for a prior.
func Read(ctx context.Context, env *run.Env, job *learn.Job) (*colstore.Dataset, error) {
	request := ingest.Request{Hints: job.Hints}
	if job.Prior == nil {
		request.Want = new(config.Spec(job.Options)).Wants
	}
	return ingest.Read(ctx, env, job.Input, request)
}

// prepare reads the data, decides the net, and gives it its rows and first parameters.
func (t *Training) prepare(ctx context.Context) error {
	env, job := t.Env, t.Job
	set, err := Read(ctx, env, job)
	if err != nil {
		return err
	}
	if job.Prior != nil {
		if t.Net, err = ContinueNet(ctx, env, job, set); err == nil && job.Origin == nil {
			err = t.Net.AddValues(ctx, env, set, 1)
		}
	} else {
		t.Net, err = NewNet(ctx, env, job, set, config.Spec(job.Options))
	}
	if err != nil {
		return err
	}
	if err := checkSplit(job.Options, t.Net.Layers().Spec().Weighted()); err != nil {
		return err
	}
	if err := t.TakeSample(ctx, env.Ranks, set); err != nil {
		return err
	}
	t.Data, err = newData(ctx, env, job, t.Net, set, t.group)
	if err != nil {
		return err
	}
	t.Net.ReleaseDesign(env)
	if err := t.AgreeOnData(ctx, env.Ranks); err != nil {
		return err
	}
	t.chooseSettings()
	if err := t.Reserve(t.Settings.Batch); err != nil {
		return err
	}
	if layers := t.group.stageLayers(); layers != nil {
		env.Notef("each replica's %d workers (--split) take the layers %s", len(layers), strings.Join(layers, " | "))
	}
	t.Start()
	return nil
}

func (t *Training) mayRetrain() bool { return t.Data.all != nil || t.mayRetrainForEntities() }

// batchBytes returns those of a batch's features and their gradients.
func (t *Training) batchBytes(batch int) int64 {
	_, width := t.Net.Layers().Table()
	return t.Data.Total.Cells / t.Data.Total.Rows * int64(batch) * int64(16+4*width)
}

// Reserve takes the memory of this rank's part of the net, for batches of up to some size, and gives
// what is left to the rows.
func (t *Training) Reserve(batch int) error {
	const large = 64 << 20
	budget := t.Env.Budget
	t.group.cutLayers(t)
	copies := 2 + t.Settings.Optimizer.Moments() // with the parameters and the best ones
	if t.mayRetrain() {
		copies++ // the first ones
	}
	if t.triesWithoutPairs() {
		copies *= 2
	}
	bytes := 4*int64(t.group.partition.Own().Size())*int64(copies) + t.group.stepBytes(t, batch)
	bytes += min(budget.Spilled(), dataloader.WindowBytes) + 16*int64(len(t.Data.counts))
	remedies := []string{"make it smaller with --layers, --min-count or --ignore"}
	if t.Net.Network.Machine != nil {
		remedies[0] = "make it smaller with --factors, --min-count or --ignore"
	}
	if err := budget.Reserve(bytes, "the net", remedies...); err != nil {
		return err
	}
	t.reserved = bytes
	if bytes > large || budget.Spilled() > 0 {
		debug.FreeOSMemory() // or the dataset would be resident beside what replaces it
	}
	if budget.Spilled() == 0 {
		return nil
	}
	run.Allow(budget.Derived, budget.Free())
	return t.Data.Train.Reload()
}

// Start makes the first parameters and the optimiser.
func (t *Training) Start() {
	fill, checksum := t.Net.starter(t.Settings.Seed), crc32.NewIEEE()
	if t.Net.prior != nil && t.group.partition.Whole() {
		t.Parameters = t.Net.prior
		checksum.Write(kernel.View[byte](t.Parameters))
	} else {
		t.Parameters = t.group.partition.Make(func(block []float32, from int) {
			fill(block, from)
			checksum.Write(kernel.View[byte](block))
		})
	}
	t.firstChecksum, t.Best = checksum.Sum32(), kernel.Floats(len(t.Parameters))
	if t.mayRetrain() {
		t.first = slices.Clone(t.Parameters)
	}
	t.Optimizer = nn.NewOptimizer(len(t.Parameters), t.Settings.Optimizer, t.Settings.Rate, t.Env.Workers)
	t.Optimizer.Momentum, t.Optimizer.Epsilon = t.Settings.Momentum, t.epsilon()
	t.penalty = t.choosePenalty()
}

// Model returns the model after an epoch, without parameters.
func (t *Training) Model(epoch int) *model.Model {
	m := t.Net.Model.WithParameters(nil)
	m.Training = t.Job.WithRecency(model.Training{
		Rows: t.Data.Total.Rows, Style: m.Training.Style, MinCount: m.Training.MinCount, ClassWeight: m.Training.ClassWeight,
		Cost: m.Training.Cost, Solver: string(t.Settings.Optimizer), Rate: t.Settings.Rate, Batch: t.Settings.Batch,
		Iterations: epoch, Objective: t.History.Epochs[epoch-1].Loss, Converged: t.stoppedEarly(),
		L1: m.Training.L1, L2: m.Training.L2, Seen: t.Data.Seen,
	})
	return m
}

// Result returns the outcome, without parameters, importances, rows and validation, if some epoch is kept.
func (t *Training) Result(kept int) (*learn.Result, error) {
	const sampled = 200
	r := &learn.Result{
		Model: t.Model(kept), Skipped: t.Data.Skipped, Crosses: t.Net.crosses, Leak: t.Data.leak,
		Features: t.Net.Model.Pipeline.Features(), Cells: float64(t.Data.Total.Cells),
		Epochs: t.History.Epochs, Passes: len(t.History.Epochs), Solving: t.History.spent,
	}
	if t.Data.Holdout != nil {
		r.Holdout = &t.Data.Holdout.Choice
	}
	if !t.Job.Record {
		return r, nil
	}
	work := learn.Worker{Rows: t.Data.Train.Count}
	for _, e := range r.Epochs { // those before a resume too
		work.Solving += time.Duration(e.Seconds * float64(time.Second))
	}
	r.Record = &learn.Record{Workers: []learn.Worker{work}}
	rows := t.Data.Train.NewIterator()
	rows.Shuffle(t.Settings.Seed, 0)
	return r, rows.Next(&r.Record.Sample, sampled)
}

func finish(ctx context.Context, t *Training) (*learn.Result, error) {
	r, err := t.Result(t.History.Best)
	if err != nil {
		return nil, err
	}
	r.Model.Importance, err = t.Importance(ctx)
	if err != nil {
		return nil, err
	}
	r.Rows = t.Data.Total.Rows
	if !t.Data.HasValidation {
		r.Rows += t.Data.Total.Held
	}
	if t.Data.Total.Held > 0 {
		e, err := t.Evaluate(ctx, t.Best, t.Data.Held, 1)
		if err != nil {
			return nil, err
		}
		r.Validation = new(e.Metrics.Report())
		if err := t.ScoreUnseen(ctx, r); err != nil {
			return nil, err
		}
	}
	kept := t.History.Epochs[t.History.Best-1]
	if t.Env.Ranks.Rank() == 0 && t.Job.Shared == nil && t.LearntNothing(*cmp.Or(kept.ValidationLoss, &kept.Loss), r.Validation) {
		t.Env.Warnf("the net does no better than a guess that uses no feature; "+
			"try another --rate than %g, more --epochs, or a linear model", t.Settings.Rate)
	}
	return r, nil
}

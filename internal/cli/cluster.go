package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/base/memory"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/cli/outputs"
	"github.com/covey-ml/covey/internal/cli/relay"
	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/launcher"
	"github.com/covey-ml/covey/internal/run"
)

// clusterWork is the part of a command that runs on every rank.
type clusterWork struct {
	// inputs are all paths that the ranks read.
	inputs []string
	// checkpointsBeside is the output beside which an engine keeps checkpoints for its restarts. It is
	// empty if the work has a folder of its own, or keeps none.
	checkpointsBeside string
	// fixed forbids a restart with fewer ranks.
	fixed bool
	// check looks at the outputs, before any work, in each process that will write them.
	check func(ctx context.Context) error
	// run is a rank of the group r.Ranks. It writes files through r.Files. Only rank 0's result,
	// notes and progress are shown, and every rank's warnings.
	run func(ctx context.Context, r run.Runtime) error
	// mesh stands in for run if the ranks form no group, and link to one another as they see fit.
	// Its member is nil if the flags ask for no cluster.
	mesh func(ctx context.Context, r run.Runtime, member *cluster.Membership) error
	// adopt goes with mesh. Under an engine the job goes on without ranks that are lost, and the lowest
	// that finished then has its result printed, and its output made the job's by adopt.
	adopt func(ctx context.Context, rank int) error
}

// onCluster does work where the flags say: here alone, on workers that an engine starts, or as one
// of several ranks. An engine's workers run the whole command line again, and so arrive here too.
func (a *app) onCluster(ctx context.Context, r run.Runtime, c *clusterFlags, w clusterWork) error {
	if a.worker != nil {
		return a.asWorker(ctx, r, w)
	}
	if err := c.settle(); err != nil {
		return err
	}
	r.Ranks, r.Files = comm.Alone(), run.DirectFiles{}
	if c.engine != "" || c.rendezvous != "" {
		if err := cmp.Or(r.Check(), refuseStreams(ctx, w.inputs)); err != nil {
			return err
		}
	}
	if c.engine == "" && c.rendezvous != "" {
		return a.asRank(ctx, r, c, w)
	}
	if err := w.check(ctx); err != nil {
		return err
	}
	var nodes []int
	for rank := 0; w.mesh != nil && rank < c.workers; rank++ {
		nodes = append(nodes, rank)
	}
	return checkpoint.Use(ctx, r, a.options, nodes, func(ctx context.Context) error {
		switch {
		case c.engine != "":
			return a.launch(ctx, c, w)
		case w.mesh != nil:
			return w.mesh(ctx, r, nil)
		}
		return w.run(ctx, r)
	})
}

// workerCommand is what engines start.
func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use: launcher.WorkerCommand, Hidden: true, DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			a.started = true
			return launcher.Work(cmd.Context(), args, func(ctx context.Context, w *launcher.Worker) error {
				a.worker = w
				root := a.root()
				root.SetArgs(w.Args)
				return guarded(func() error { return root.ExecuteContext(ctx) })
			})
		},
	}
}

// asWorker is a rank that speaks to the user, and writes, through its launcher.
func (a *app) asWorker(ctx context.Context, r run.Runtime, w clusterWork) error {
	member := a.worker.Membership
	if i := slices.IndexFunc(w.inputs, func(path string) bool { return !outputs.IsRemote(path) && !filepath.IsAbs(path) }); i >= 0 && a.worker.ChdirErr != nil {
		return fmt.Errorf("%s is out of this worker's reach (%w); put it on a shared disk, S3 or HDFS", w.inputs[i], a.worker.ChdirErr)
	}
	launcher := &relay.Client{Link: member.Coordinator}
	r.Files, r.AutoCheckpoints, r.Restarted = launcher, outputs.AutoCheckpoints(w.checkpointsBeside), a.worker.Restarts > 0
	r.Warn = launcher.Warn
	if member.Rank() == 0 {
		r.Note, r.Progress = launcher.Note, launcher.Progress
	}
	r = a.share(r, member)
	if member.Rank() == 0 || w.mesh != nil {
		a.stdout = launcher.Stdout()
	}
	return runRank(ctx, r, member, w)
}

// asRank is a rank that the user, mpirun or srun started. Rank 0 speaks for all, but each gives the
// cause of a failure.
func (a *app) asRank(ctx context.Context, r run.Runtime, c *clusterFlags, w clusterWork) error {
	secret, err := readSecret()
	if err != nil {
		return err
	}
	place := launcher.Place(c.rank, c.rendezvous, secret, c.timeout)
	place.Size = c.workers
	if place.Options, err = c.agreed(a.args); err != nil {
		return err
	}
	member, err := cluster.Join(ctx, place)
	if err != nil {
		return err
	}
	defer member.Close()
	r = a.share(r, member)
	if w.mesh != nil {
		if err := w.check(ctx); err != nil {
			return err
		}
		return checkpoint.Use(ctx, r, a.options, []int{c.rank}, func(ctx context.Context) error {
			return runRank(ctx, r, member, w)
		})
	}
	var mu sync.Mutex
	var unsaid []string
	if c.rank > 0 {
		r.Warn = func(message string) {
			mu.Lock()
			defer mu.Unlock()
			unsaid = append(unsaid, message)
		}
	}
	work := w.run
	if c.rank == 0 {
		work = func(ctx context.Context, r run.Runtime) error {
			if err := w.check(ctx); err != nil {
				return err
			}
			return checkpoint.Use(ctx, r, a.options, nil, func(ctx context.Context) error { return w.run(ctx, r) })
		}
	}
	return runRank(ctx, r, member, clusterWork{run: func(ctx context.Context, r run.Runtime) error {
		if err := work(ctx, r); err != nil {
			return err
		}
		// This also keeps the others from ending well before rank 0 has saved the output.
		all, err := comm.AllGatherValue(ctx, r.Ranks, unsaid)
		for _, message := range slices.Concat(all...) {
			r.Warn(message)
		}
		return err
	}})
}

// share gives a rank its part of its machine, where the flags do not, and quiets all but rank 0.
func (a *app) share(r run.Runtime, member *cluster.Membership) run.Runtime {
	if member.Rank() > 0 {
		r.Note, r.Progress, a.stdout = func(string) {}, func(run.Stage, int64, int64) {}, io.Discard
	}
	threads, bytes := launcher.Share(member.Members, member.Rank(), runtime.GOMAXPROCS(0), r.Memory)
	r.Threads = cmp.Or(r.Threads, max(threads, 1))
	member.OwnCores = r.Threads <= threads
	// Idle threads of the runtime would spin on the cores of the machine's other ranks.
	runtime.GOMAXPROCS(max(1, min(r.Threads, runtime.GOMAXPROCS(0))))
	if a.memory == "" {
		r.Memory = bytes
		if granted, ok := launcher.GrantedMemory(); ok && granted < bytes {
			r.Memory = max(granted, 1)
			r.Note("each worker has " + memory.Format(granted) + " of memory (spark.executor.memoryOverhead)")
		}
		r.LimitHeap(r.Memory)
	}
	return r
}

func runRank(ctx context.Context, r run.Runtime, member *cluster.Membership, w clusterWork) error {
	if w.mesh != nil {
		return w.mesh(ctx, r, member)
	}
	return member.Run(ctx, func(ctx context.Context, g comm.Group) error {
		r.Ranks = g
		return guarded(func() error { return w.run(ctx, r) })
	})
}

// guarded returns body's error or panic as a failure that other processes can be told.
func guarded(body func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = cluster.AsFailure(errors.New(internalError(p)), cluster.Fault)
		}
	}()
	if err = body(); isMisuse(err) {
		return cluster.AsFailure(err, cluster.Misuse)
	}
	return err
}

func isMisuse(err error) bool {
	_, misuse := errors.AsType[usage.Error](err)
	failure, travelled := errors.AsType[*cluster.Failure](err)
	return misuse || travelled && failure.Kind == cluster.Misuse
}

// clusterResult is the part of a result that tells of the cluster. It covers the last try.
type clusterResult struct {
	Engine      string `json:"engine,omitempty"`
	Workers     int    `json:"workers"`
	Restarts    int    `json:"restarts"`
	Bytes       int64  `json:"bytes_moved"` // sent by all ranks together
	MaxBytes    int64  `json:"max_bytes_sent"`
	Collectives int64  `json:"collectives"`
	Rounds      int64  `json:"rounds"` // of the rank with the most
}

// traffic sums up the traffic so far. All ranks must call it. It returns nil if there is no cluster.
func (a *app) traffic(ctx context.Context, r run.Runtime) (*clusterResult, error) {
	if a.worker == nil && r.Ranks.Size() == 1 {
		return nil, nil
	}
	all, err := comm.AllGatherValue(ctx, r.Ranks, r.Ranks.Traffic())
	result := &clusterResult{Workers: len(all)}
	if a.worker != nil {
		result.Engine, result.Restarts = a.worker.Engine, a.worker.Restarts
	}
	for _, t := range all {
		result.Bytes, result.MaxBytes = result.Bytes+t.Sent, max(result.MaxBytes, t.Sent)
		result.Collectives, result.Rounds = t.Collectives, max(result.Rounds, t.Rounds)
	}
	return result, err
}

func (c *clusterResult) rows() []row {
	if c == nil {
		return nil
	}
	rows := []row{{"workers", c.Workers}, {"moved", fmt.Sprintf("%.1f MB in %s", float64(c.Bytes)/1e6, plural.Count(c.Rounds, "round"))}}
	if c.Restarts > 0 {
		rows = append(rows, row{"restarts", c.Restarts})
	}
	return rows
}

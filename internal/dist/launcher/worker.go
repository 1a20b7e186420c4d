package launcher

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// WorkerCommand is the command of this program that must call Work.
const WorkerCommand = "worker"

// The channels between a launcher and a worker; 0 is the rendezvous's.
const (
	taskChannel comm.Channel = 1 + iota
	FreeChannel
)

// task is what a launcher sends each worker.
type task struct {
	Engine    string
	Args      []string // the user's command line
	Variables [][]variable
	Folder    string
	Restarts  int  // before this try
	Returned  bool // the worker replaces one of a tolerant job that was killed
}

type variable struct{ Name, Value string }

// listed returns sets of variables in a form that suits comm.Decode.
func listed(sets []map[string]string) [][]variable {
	lists := make([][]variable, len(sets))
	for i, set := range sets {
		for name, value := range set {
			lists[i] = append(lists[i], variable{name, value})
		}
	}
	return lists
}

// Worker is a rank that a launcher started. Its Coordinator is the link to the launcher.
type Worker struct {
	*cluster.Membership
	task
	ChdirErr error // why it is not in the launcher's working folder, if it is not
}

// Work runs a worker: it joins the launcher that args name, calls work, and reports the outcome.
// An error that is no *cluster.Failure counts as a Fault. If the launcher goes, work's context ends,
// and soon after so does the process.
func Work(ctx context.Context, args []string, work func(context.Context, *Worker) error) error {
	if slices.Contains(args, mpiRank) {
		wakeWhenOrphaned()
	}
	if len(args) > 0 && args[0] == restartArg {
		return runWithRestarts(ctx, args[1:])
	}
	place, err := placeFrom(args)
	if err != nil {
		return err
	}
	membership, err := cluster.Register(ctx, place)
	if err != nil {
		return err
	}
	defer membership.Close()
	launcher := membership.Coordinator
	working, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		const grace = 5 * time.Second
		<-launcher.Done()
		cancel(cluster.Blame("the launcher", launcher.Err()))
		time.Sleep(grace) // for work that is stuck, as on a dead disk
		os.Exit(1)
	}()

	var t task
	if err = launcher.ReceiveValue(working, taskChannel, &t); err == nil {
		adoptVariables(t.Variables)
		err = work(working, &Worker{membership, t, os.Chdir(t.Folder)})
	}
	if err == nil {
		return nil
	}
	failure := cluster.AsFailure(err, cluster.Fault)
	if ctx.Err() != nil { // by a signal, as when the engine takes its machine back
		failure = cluster.Failf(cluster.Lost, "%v was stopped", membership.Members[membership.Rank()])
	}
	cluster.Abort(failure, launcher)
	return failure
}

// adoptVariables never mixes a set with the worker's own, as one identity's key with another's token.
func adoptVariables(sets [][]variable) {
	for _, set := range sets {
		if slices.ContainsFunc(set, func(v variable) bool { return os.Getenv(v.Name) != "" }) {
			continue
		}
		for _, v := range set {
			if v.Value != "" {
				_ = os.Setenv(v.Name, v.Value) // they come from an environment
			}
		}
	}
}

// GrantedMemory returns the bytes that the engine has set aside for this worker, if it says.
func GrantedMemory() (bytes int64, granted bool) {
	bytes, err := strconv.ParseInt(os.Getenv(memoryVariable), 10, 64)
	return bytes, err == nil
}

func placeFrom(args []string) (p cluster.Placement, err error) {
	secret := os.Getenv(secretVariable)
	if len(args) != 3 || secret == "" {
		return p, fmt.Errorf("a worker is started by --engine, which must hand on the variable %s", secretVariable)
	}
	rank, err := strconv.Atoi(os.Getenv(args[1]))
	if err != nil {
		return p, fmt.Errorf("the engine did not give the worker its rank in %s", args[1])
	}
	timeout, err := time.ParseDuration(args[2])
	return Place(rank, args[0], []byte(secret), timeout), err
}

// Place returns this process's placement as the given rank.
func Place(rank int, rendezvous string, secret []byte, timeout time.Duration) cluster.Placement {
	p := cluster.Placement{Rank: rank, Rendezvous: rendezvous, Secret: secret, Timeout: timeout, Version: Version()}
	p.Host = os.Getenv(hostVariable)
	if os.Getenv("GOMAXPROCS") == "" { // which is a share already
		p.CPUs = affinity()
	}
	return p
}

// Share returns a rank's part of the CPUs and of the memory, which others on its machine see too.
// It gets no CPU if there are more ranks than those.
func Share(members []cluster.Member, rank, cpus int, memory int64) (threads int, bytes int64) {
	me := members[rank]
	onHost := slices.DeleteFunc(slices.Clone(members), func(m cluster.Member) bool { return m.Host != me.Host })
	bytes = memory / int64(len(onHost))
	elsewhere := func(m cluster.Member) bool { return m != me && (m.CPUs != me.CPUs || m.CPUs == "") }
	onCPUs := slices.DeleteFunc(onHost, elsewhere)
	return (cpus + len(onCPUs) - 1 - slices.Index(onCPUs, me)) / len(onCPUs), bytes
}

// release is set by the linker for archives.
var release string

// Version names this build, by its release or its commit.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

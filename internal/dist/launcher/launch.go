package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/link"
)

// maxRestarts bounds how often a job is started anew.
const maxRestarts = 4

// Job is what to launch.
type Job struct {
	Engine     string
	EngineArgs []string
	Workers    int
	Fixed      bool // the job makes no sense with fewer workers
	// Tolerant says that the job goes on without workers that are lost. One that is killed is started
	// again, and the job as a whole only if none finishes.
	Tolerant bool
	Threads  int // to ask the engine for, for each worker; 0 is its default
	// Listen is the host:port at which workers reach this process; by default its name and a free port.
	Listen  string
	Timeout time.Duration

	// Args and Variables go to each worker. It takes a set of variables whole, unless it has one of them.
	Args      []string
	Variables []map[string]string
	// Serve answers a worker on channels from FreeChannel up, until its link ends.
	Serve func(ctx context.Context, rank int, l *link.Link)
	// Note gets what is going on, Warn each restart, and Quote the engine's last lines if it fails.
	Note, Warn, Quote func(string)
}

// Launch runs a job to its end. If a worker is lost it starts all anew: first as many, and then a
// quarter fewer each time, or as many as came. When it returns, no process of the job is left.
func Launch(ctx context.Context, j Job) error {
	program, err := locate(j.Engine)
	if err != nil {
		return err
	}
	// A job may wait long in an engine's queue, but a restart that lacks a machine should not.
	a := attempt{Job: j, program: program, startTimeout: 60 * j.Timeout}
	for ; ; a.restarts++ {
		err := a.run(ctx)
		failure, ok := errors.AsType[*cluster.Failure](err)
		if !ok || ctx.Err() != nil || failure.Kind == cluster.Fault || failure.Kind == cluster.Misuse {
			return err
		}
		if a.restarts == 0 && (!a.joined || failure.Kind == cluster.Absent) {
			return a.explain(failure)
		}
		if a.restarts == maxRestarts {
			failure.Message = fmt.Sprintf("gave up after %d restarts: %s", a.restarts, failure.Message)
			return a.explain(failure)
		}
		if a.restarts == 0 {
			a.startTimeout = 5*j.Timeout + 2*a.waited
		} else if !j.Fixed {
			a.Workers = max(min(cmp.Or(failure.Joined, a.Workers*3/4), a.Workers), 1)
		}
		j.Warn(fmt.Sprintf("%v; starting again with %d of %d workers (restart %d of at most %d)",
			failure, a.Workers, j.Workers, a.restarts+1, maxRestarts))
	}
}

// attempt is one submission of a job, and what the next learns from it.
type attempt struct {
	Job
	program      string
	startTimeout time.Duration // for the first worker
	restarts     int

	children *processes
	joined   bool
	waited   time.Duration
	lost     *cluster.Failure // the first worker that a tolerant job lost
}

// explain adds what the engine and the workers printed to a failure that no worker reported.
func (a *attempt) explain(f *cluster.Failure) error {
	last, cause := a.children.output.read()
	crashed := strings.HasPrefix(cause, "panic") || strings.HasPrefix(cause, "fatal")
	if cause != "" && !strings.Contains(f.Message, cause) && (!a.joined || crashed) {
		f.Message += ": " + cause
	} else if !a.joined {
		for _, line := range last {
			a.Quote(a.Engine + ": " + line)
		}
	}
	return f
}

func (a *attempt) run(ctx context.Context) (err error) {
	place := Place(0, "", link.NewSecret(), a.Timeout)
	place.Size = a.Workers
	address := cmp.Or(a.Listen, ":0")
	if a.Engine == Local {
		address = "127.0.0.1:0"
	}
	c, err := cluster.Coordinate(address, place)
	if err != nil {
		return fmt.Errorf("cannot wait for workers (%w); name an address of this machine with --rendezvous", err)
	}
	defer c.Close()
	if a.Tolerant {
		c.Rejoins = make(chan cluster.Rejoin)
	}
	scratch := filepath.Join(os.TempDir(), "covey-"+rand.Text())
	defer os.RemoveAll(scratch)

	a.children, a.joined, a.lost = new(processes), false, nil
	defer func() {
		grace := 30 * time.Second // for an engine to shut down
		if failed := err != nil || a.lost != nil; failed && (a.Engine == Local || !a.joined) {
			grace = 0
		} else if failed {
			grace = 2 * time.Second
		}
		deadline, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		a.children.stop(deadline.Done())
	}()
	if err := a.submit(c.Address, place.Secret, scratch); err != nil {
		return err
	}
	if err := a.awaitWorkers(ctx, c); err != nil {
		return err
	}
	return a.supervise(ctx, c)
}

func (a *attempt) submit(address string, secret []byte, scratch string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	e := engines[a.Engine]
	worker := []string{self, WorkerCommand, address, e.rank, a.Timeout.String()}
	if a.Tolerant {
		worker = slices.Insert(worker, 2, restartArg)
	}
	commands, err := e.commands(submission{
		program: a.program, args: a.EngineArgs, worker: worker, workers: a.Workers, threads: a.Threads,
		startTimeout: min(a.startTimeout, 10*a.Timeout), scratch: scratch,
	})
	if err != nil {
		return err
	}
	// Engines hand the environment on to other machines, whose addresses differ.
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, hostVariable+"=") })
	return a.children.start(commands, append(env, secretVariable+"="+string(secret)), a.Engine == Local)
}

// awaitWorkers waits for the workers, or for the engine to give up on them.
func (a *attempt) awaitWorkers(ctx context.Context, c *cluster.Coordinator) error {
	start := time.Now()
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	children := a.children
	go func() {
		const slow = 5 * time.Second
		ticker := time.NewTicker(slow)
		defer ticker.Stop()
		for {
			select {
			case <-waiting.Done():
				return
			case err := <-children.ended:
				cancel(cluster.Failf(cluster.Absent, "%v before all workers had joined", err))
				return
			case <-ticker.C:
				message := fmt.Sprintf("waiting for %s to start the workers", a.Engine)
				if last, _ := children.output.read(); len(last) > 0 && time.Since(start) > 2*slow {
					message += "; it says: " + last[len(last)-1]
				}
				a.Note(message)
				ticker.Reset(6 * slow)
			}
		}
	}()
	err := c.Gather(waiting, a.startTimeout)
	a.joined, a.waited = err == nil, time.Since(start)
	return err
}

// supervise sends the workers their task and serves them until all have ended or one fails. From
// here on only the links count, and not the engine's view.
func (a *attempt) supervise(ctx context.Context, c *cluster.Coordinator) (err error) {
	folder, _ := os.Getwd() // without it, only relative paths fail
	t := task{Engine: a.Engine, Args: a.Args, Variables: listed(a.Variables), Folder: folder, Restarts: a.restarts}
	outcomes, links := make(chan *cluster.Failure), slices.Clone(c.Links)
	over := make(chan struct{})
	var serving sync.WaitGroup
	defer serving.Wait()
	defer close(over)
	serve := func(rank int, l *link.Link, t task) {
		serving.Go(func() {
			_ = l.SendValue(ctx, taskChannel, t) // the link's end tells the outcome
			a.Serve(ctx, rank, l)
			var failure *cluster.Failure
			<-l.Done()
			if !errors.Is(l.Err(), link.ErrEnded) {
				failure = cluster.Blame(c.Members[rank].String(), l.Err())
			}
			select {
			case outcomes <- failure:
			case <-over:
			}
		})
	}
	for rank, l := range links {
		serve(rank, l, t)
	}
	t.Returned = true
	succeeded := false
	for running := len(links); running > 0; {
		var failure *cluster.Failure
		select {
		case back := <-c.Rejoins:
			links[back.Rank] = back.Link
			running++
			serve(back.Rank, back.Link, t)
			continue
		case failure = <-outcomes:
			running--
		case <-ctx.Done():
			failure = cluster.Failf(cluster.Fault, "interrupted")
		}
		switch {
		case failure == nil:
			succeeded = true
		case a.Tolerant && (failure.Kind == cluster.Lost || failure.Kind == cluster.Absent):
			a.lost = cmp.Or(a.lost, failure)
		default:
			cluster.Abort(failure, links...)
			return failure
		}
	}
	if !succeeded {
		return a.lost
	}
	return nil
}

// Package cli is the covey command: flags, printing, progress and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/covey-ml/covey/internal/base/memory"
	"github.com/covey-ml/covey/internal/cli/help"
	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/launcher"
	"github.com/covey-ml/covey/internal/plan/profile"
	"github.com/covey-ml/covey/internal/run"
)

// app is what all commands share.
type app struct {
	stdout         io.Writer
	log            *terminal.Log
	json           bool
	threads        int
	options        *config.Values
	memory         string
	now            func() time.Time
	started        bool             // the command line was understood
	afterInterrupt string           // advice that follows the word "interrupted"
	args           []string         // the command line, without the program
	worker         *launcher.Worker // set if an engine started this process

	// rows, if Python sends them, opens the rows that train's DATA stands for.
	rows func(columnar.Options) (table.Source, error)
}

// Main runs the command line of the process and returns its exit status: 0 on success, 2 for a
// wrong call and 1 for any other failure. The clock paces automatic checkpoints.
func Main(now func() time.Time) (status int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{stdout: os.Stdout, log: terminal.NewLog(os.Stderr), args: os.Args[1:], now: now}
	defer func() {
		if p := recover(); p != nil {
			a.log.Fail(internalError(p))
			status = 1
		}
	}()
	command, err := a.root().ExecuteContextC(ctx)
	passed, passes := errors.AsType[*profile.ExitError](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		a.log.Fail("interrupted" + a.afterInterrupt)
	case !a.started:
		a.log.Fail(fmt.Sprintf("%v; see %s --help", err, command.CommandPath()))
		return 2
	case isMisuse(err):
		a.log.Fail(err.Error())
		return 2
	case passes:
		a.log.Fail(err.Error())
		return passed.ExitStatus()
	default:
		a.log.Fail(err.Error())
	}
	return 1
}

func explainFlag(_ *cobra.Command, err error) error {
	if invalid, is := errors.AsType[*pflag.InvalidValueError](err); is {
		return config.ExplainFlag(invalid.GetFlag().Name, invalid.Unwrap())
	}
	return err
}

func internalError(panicked any) string {
	return fmt.Sprintf("internal error, please report it: %v", panicked)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "covey",
		Short: "Train prediction models on big, sparse data",
		Long: `Covey trains prediction models on big, sparse data with ordinary CPUs.

DATA is any mix of files, folders, globs, stores, - (standard input), s3://… and hdfs://….`,
		Example: `  covey train clicks.csv --label clicked -o clicks.covey
  covey predict clicks.covey new.csv -o scores.csv
  covey train --help`,
		SilenceErrors: true, SilenceUsage: true, DisableSuggestions: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		Args:              cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name a command, such as train, predict or eval")
		},
	}
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON object")
	flags.BoolVar(&a.log.Quiet, "quiet", false, "print only warnings and errors on standard error")
	flags.IntVar(&a.threads, "threads", 0, "use `N` threads (default: the CPUs available)")
	a.options = new(config.Values)
	a.addGroup(flags, config.GlobalGroup)
	cobra.EnableCommandSorting = false
	root.AddCommand(a.trainCommand(), a.predictCommand(), a.evalCommand(), a.compareCommand())
	root.AddCommand(a.inspectCommand(), a.importCommand(), a.exportCommand(), a.serveCommand())
	root.AddCommand(a.embedCommand(), a.similarCommand(), a.profileCommand(), a.planCommand())
	root.AddCommand(a.versionCommand(), a.completionCommand(), a.workerCommand(), a.pythonCommand())
	root.SetUsageFunc(help.PrintUsage)
	root.SetFlagErrorFunc(explainFlag)
	help.RegisterChoices(root)
	return root
}

// action adapts a command's body, which gets the runtime that the shared flags describe.
func (a *app) action(body func(ctx context.Context, r run.Runtime, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		if err := checkGiven(cmd.Flags()); err != nil {
			return err
		}
		r := run.Runtime{Threads: a.threads, Now: a.now, Note: a.log.Note, Warn: a.log.Warn, Progress: a.log.Progress}
		r.Memory = memory.Available()
		if a.memory != "" {
			r.Memory, err = memory.Parse(a.memory)
		}
		if err != nil {
			return fmt.Errorf("--memory: %w", err)
		}
		if err := r.Check(); err != nil {
			return err
		}
		r.LimitHeap = func(budget int64) { debug.SetMemoryLimit(memory.HeapLimit(budget)) }
		r.LimitHeap(r.Memory)
		defer runtime.KeepAlive(prepareHeap(r.Memory))
		a.started = true
		if err := a.options.Check(); err != nil {
			return err
		}
		defer a.log.EndProgress()
		return body(cmd.Context(), r, args)
	}
}

// The short names under which commands describe their results.
type (
	page = terminal.Page
	row  = terminal.Row
)

// print writes a command's result: as JSON, or as the page that describe fills.
func (a *app) print(result any, describe func(p *page)) error {
	a.log.EndProgress()
	if !a.json {
		var p page
		describe(&p)
		_, err := a.stdout.Write(p.Bytes())
		return err
	}
	text, err := terminal.AppendJSON(nil, result, "  ")
	if err != nil {
		return err
	}
	_, err = a.stdout.Write(append(text, '\n'))
	return err
}

// atLeast demands arguments, and names those missing.
func atLeast(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		return nil
	}
}

func (a *app) planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Plan cloud instances for an MPI job, or radio rates for a mesh",
		Example: `  covey plan cloud --loads loads.csv --instances types.csv
  covey plan radio nodes.csv --lambda 0.8`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("name what to plan: cloud or radio") },
	}
	cmd.AddCommand(a.planCloudCommand(), a.planRadioCommand())
	return cmd
}

package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/covey-ml/covey/internal/cli/bridge"
	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/run"
)

// pythonCommand is what the Python package starts.
func (a *app) pythonCommand() *cobra.Command {
	return &cobra.Command{
		Use: "python", Hidden: true, Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, r run.Runtime, _ []string) error {
			// A closed standard output would else end the process before it has removed its files.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			bridge.Serve(ctx, os.Stdin, a.stdout, bridge.Host{Runtime: r, Run: a.runForPython, Exit: func() { os.Exit(1) }})
			return nil
		}),
	}
}

func (a *app) runForPython(ctx context.Context, call bridge.Call) error {
	inner := &app{stdout: call.Stdout, log: terminal.NewLog(io.Discard), args: call.Args, now: a.now, rows: call.Rows}
	inner.log.Listener = call.Listener
	root := inner.root()
	root.SetArgs(call.Args)
	return guarded(func() error { return root.ExecuteContext(ctx) })
}

// TrainFlags returns the flags of train, from which the Python package's parameters are generated.
func TrainFlags() (flags []*pflag.Flag) {
	root := (&app{log: new(terminal.Log)}).root()
	train, _, _ := root.Find([]string{"train"}) // it is there
	for _, set := range []*pflag.FlagSet{train.Flags(), root.PersistentFlags()} {
		set.VisitAll(func(f *pflag.Flag) { flags = append(flags, f) })
	}
	return flags
}

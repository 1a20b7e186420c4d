package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/plan/cloud"
	"github.com/covey-ml/covey/internal/plan/profile"
	"github.com/covey-ml/covey/internal/run"
)

func (a *app) profileCommand() *cobra.Command {
	var output, program string
	cmd := &cobra.Command{
		Use:   "profile -o LOADS -- COMMAND…",
		Short: "Measure the work and the memory of each rank of an MPI program",
		Long: `Measure the work of each rank of an MPI program, without the time that it waits, and its peak memory.

COMMAND is the mpirun, mpiexec or srun command that starts the job. Every host needs Linux and perf.
The program's output and exit status pass through; with --json its output goes to standard error.`,
		Example: "  covey profile -o loads.csv -- mpirun -np 64 ./app",
		Args:    atLeast("COMMAND"),
		RunE: a.action(func(ctx context.Context, r run.Runtime, args []string) error {
			if output == "" || output == "-" {
				return usage.Errorf("name the file of loads to write with -o FILE")
			}
			if slices.ContainsFunc(args, func(word string) bool { return sameLocalFile(word, output) }) {
				return usage.Errorf("-o %s would replace a file that the command names; choose another name", output)
			}
			if err := vfs.CheckWritable(ctx, output); err != nil {
				return err
			}
			o := profile.Options{Command: args, Program: program, Stdin: os.Stdin, Stdout: a.stdout, Stderr: os.Stderr, Warn: r.Warn}
			if a.json {
				o.Stdout = os.Stderr
			}
			result, err := profile.Run(ctx, o)
			if _, misuse := errors.AsType[profile.CallError](err); misuse {
				return usage.Errorf("%w", err)
			} else if err != nil {
				return err
			}
			if err := vfs.Write(ctx, output, result.WriteLoads); err != nil {
				return err
			}
			return a.print(result, func(p *page) { describeProfile(p, result) })
		}),
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.StringVarP(&output, "output", "o", "", "write rank,load,memory_mib,arch to `FILE`")
	f.StringVar(&program, "program", "", "the `WORD` of COMMAND that is the program (default: found for mpirun, mpiexec and srun)")
	return cmd
}

func sameLocalFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}

func describeProfile(p *page, r *profile.Result) {
	const maxBars, width = 64, 40
	ranks := slices.SortedStableFunc(slices.Values(r.Ranks), func(a, b profile.Rank) int { return cmp.Compare(b.Load, a.Load) })
	rows := []row{{"rank", "host", "memory", "load", ""}}
	bars := min(len(ranks), maxBars)
	for i := range bars {
		rank := ranks[i*(len(ranks)-1)/max(1, bars-1)]
		memory, bar := "-", strings.Repeat("█", int(width*rank.Load/r.Seconds+0.5))
		if rank.Memory > 0 {
			memory = cloud.FormatBytes(rank.Memory)
		}
		rows = append(rows, row{rank.Rank, rank.Host, memory, fmt.Sprintf("%.2f s", rank.Load), bar})
	}
	if bars < len(ranks) {
		rows[0][4] = fmt.Sprintf("(%d of %d ranks, evenly spaced)", bars, len(ranks))
	}
	p.Table(rows...)
	measure := "counting instructions outside the MPI library"
	if r.Measure == profile.Clock {
		measure = "sampling the clock outside the MPI library, as a host has no instruction counter"
	}
	p.Table(row{"imbalance", fmt.Sprintf("%.2f (the heaviest load over the mean)", r.Imbalance)},
		row{"wall time", fmt.Sprintf("%.2f s", r.Seconds)}, row{"architecture", cmp.Or(r.Arch, "mixed")}, row{"measured by", measure})
}

package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/design"
	"github.com/covey-ml/covey/internal/export"
	"github.com/covey-ml/covey/internal/job"
	"github.com/covey-ml/covey/internal/storage"
)

func (a *app) exportCommand() *cobra.Command {
	var format, output string
	cmd := &cobra.Command{
		Use:     "export MODEL",
		Short:   "Write a model's weights for other tools",
		Example: "  covey export clicks.covey --format csv -o weights.csv",
		Args:    cobra.MatchAll(atLeast("MODEL"), cobra.MaximumNArgs(1)),
		RunE: a.action(func(ctx context.Context, _ job.Runtime, args []string) error {
			toStdout := output == "" || output == "-"
			if format != "csv" {
				return design.Usagef("--format must be csv")
			} else if toStdout && a.json {
				return design.Usagef("--json needs -o FILE for the weights")
			}
			m, err := job.LoadModel(ctx, args[0])
			if err != nil {
				return err
			}
			if toStdout {
				var escape func(string) string
				if isTerminal(a.stdout) {
					escape = printable
				}
				_, err := export.CSV(a.stdout, m, escape)
				return err
			}
			if err := checkOutput(ctx, output, 0, args[0]); err != nil {
				return err
			}
			var rows int
			err = storage.Write(ctx, output, func(w io.Writer) (err error) {
				rows, err = export.CSV(w, m, nil)
				return err
			})
			if err != nil {
				return err
			}
			a.log.note(fmt.Sprintf("wrote %s to %s", job.Count(rows, "weight"), output))
			return a.print(map[string]int{"rows": rows}, func(*page) {})
		}),
	}
	cmd.Flags().StringVar(&format, "format", "csv", "the `FORMAT`: csv")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE` (default: standard output)")
	return cmd
}

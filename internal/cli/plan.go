package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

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

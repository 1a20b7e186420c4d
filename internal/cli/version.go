package cli

import (
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/job"
	"github.com/covey-ml/covey/internal/kernel"
)

// release is set by the linker for archives. Other builds have the version of their module.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the vector instructions in use",
		Example: "  covey version --json",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, job.Runtime, []string) error {
			result := map[string]string{"version": version(), "go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH, "kernels": kernel.Level()}
			return a.print(result, func(p *page) {
				p.table(row{"covey", result["version"]}, row{"go", result["go"]}, row{"platform", result["platform"]}, row{"kernels", result["kernels"]})
			})
		}),
	}
}

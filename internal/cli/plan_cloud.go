package cli

import "github.com/spf13/cobra"

func (a *app) planCloudCommand() *cobra.Command { return &cobra.Command{Use: "cloud"} }

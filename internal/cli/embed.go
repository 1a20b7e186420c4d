package cli

import "github.com/spf13/cobra"

func (a *app) vectorCommands() []*cobra.Command { return nil }

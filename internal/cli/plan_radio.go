package cli

import "github.com/spf13/cobra"

func (a *app) planRadioCommand() *cobra.Command { return &cobra.Command{Use: "radio"} }

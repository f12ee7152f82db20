package main

import (
	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
)

type configWritten struct {
	File string `json:"file"`
}

func (a *app) configInitCommand() *cobra.Command {
	var onlyPrint bool
	cmd := a.withJSON(&cobra.Command{
		Use:     "init",
		Short:   "Write a commented starter config.toml, unless there is one",
		Example: "  clawsup config init\n  clawsup config init --print",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if onlyPrint {
				a.printf("%s", config.Starter)
				return nil
			}
			if err := a.InitConfig(); err != nil {
				return err
			}
			report := configWritten{a.Home.ConfigFile()}
			return a.emit(report, func() { a.printf("Wrote %s. Edit it, then run `clawsup config check`.\n", plain(report.File)) })
		},
	})
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "print it, and write nothing")
	cmd.MarkFlagsMutuallyExclusive("print", "json")
	return cmd
}

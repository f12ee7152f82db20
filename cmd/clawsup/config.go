package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
)

func (a *app) configCommand() *cobra.Command {
	return parent("config", "Start or check clawsup's own config", "  clawsup config init\n  clawsup config check",
		a.configInitCommand(), a.configCheckCommand())
}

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

type configCheck struct {
	File     string          `json:"file"`
	Exists   bool            `json:"exists"`
	Valid    bool            `json:"valid"`
	Problems config.Problems `json:"problems"`
}

// readGivenConfig takes a pipe too, since the caller has asked for it.
func readGivenConfig(path string) (*config.Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return config.Check(path) // which says why it cannot be read
	}
	defer file.Close()
	return config.Read(path, file)
}

func (a *app) configCheckCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "check [FILE]",
		Short:   "Check config.toml, and name the line of each fault",
		Example: "  clawsup config check\n  clawsup config check new.toml --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			check := configCheck{File: a.Home.ConfigFile(), Problems: config.Problems{}}
			read := config.Check
			if len(args) > 0 {
				check.File, read = args[0], readGivenConfig
			}
			_, err := os.Stat(check.File)
			check.Exists = err == nil
			if !check.Exists && len(args) > 0 {
				return usageError("cannot check the config: %w", err)
			}
			cfg, err := read(check.File)
			problems, invalid := errors.AsType[config.Problems](err)
			if !invalid {
				problems = cfg.UnresolvedSecrets
			}
			check.Problems, check.Valid = append(check.Problems, problems...), len(problems) == 0
			err = a.emit(check, func() {
				if !check.Exists && check.Valid {
					a.printf("There is no %s, so the defaults apply.\n", plain(check.File))
				} else if check.Valid {
					a.printf("%s is valid.\n", plain(check.File))
					a.showJobsOnly(cfg)
				}
			})
			if !check.Valid {
				return problems
			}
			return err
		},
	})
}

// showJobsOnly names the channels that get no alerts, since naming one in a job is enough for that.
func (a *app) showJobsOnly(cfg *config.Config) {
	for _, channel := range cfg.Notify {
		if channel.JobsOnly {
			a.printf("The channel %q gets only what jobs send to it. With alerts = true it gets your alerts too.\n", channel.Name)
		}
	}
}

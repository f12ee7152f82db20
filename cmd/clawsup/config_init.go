package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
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
			if err := a.home.Create(); err != nil {
				return err
			}
			report := configWritten{a.home.ConfigFile()}
			if err := a.clearLostConfig(); err != nil {
				return err
			}
			if err := writeNew(report.File, config.Starter); errors.Is(err, fs.ErrExist) {
				return record.Refusal(report.File + " exists, and was left as it is; `clawsup config init --print` shows the starter")
			} else if err != nil {
				return fmt.Errorf("cannot write the starter config: %w", err)
			}
			return a.emit(report, func() { a.printf("Wrote %s. Edit it, then run `clawsup config check`.\n", plain(report.File)) })
		},
	})
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "print it, and write nothing")
	cmd.MarkFlagsMutuallyExclusive("print", "json")
	return cmd
}

// clearLostConfig makes way for a deliberate reset. The accepted copy may be the only one, so it is put aside.
func (a *app) clearLostConfig() error {
	file := a.home.ConfigFile()
	if !config.Lost(file) {
		return nil
	}
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot remove the empty config: %w", err)
	}
	old := file + ".old"
	if err := os.Rename(config.AcceptedFile(file), old); err != nil {
		return fmt.Errorf("cannot put the accepted config aside: %w", err)
	}
	a.warnf("the config that was in force is kept as %s", old)
	return nil
}

// writeNew creates a private file with all of text, or leaves none.
func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) rehearseCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "rehearse [FILE]",
		Short: "Boot a config apart from the live gateway, to see whether it starts",
		Long: `Validate the gateway's config, or FILE in place of its main file, and boot it beside the live
gateway, with throwaway state and no channels or cron. The live gateway is not touched.

It exits 3 if the gateway cannot start on the config. It exits 0 if it can, and also if
the rehearsal had to be skipped, which it then says.`,
		Example: "  clawsup rehearse\n  clawsup rehearse new.json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var candidate []byte
			if len(args) == 1 {
				if candidate, err = readCandidate(args[0]); err != nil {
					return usageError("cannot read the config to rehearse: %w", err)
				}
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			result, err := a.Rehearse(ctx, candidate)
			if err != nil {
				return err
			}
			err = a.emit(result, func() { a.showRehearsal(result) })
			if result.Verdict == record.RehearsalRefused {
				return exit(exitRefused, errors.New(result.Detail))
			}
			return err
		},
	})
}

func (a *app) showRehearsal(r record.Rehearsal) {
	switch r.Verdict {
	case record.RehearsalPassed:
		a.printf("%s The gateway starts on this config. Only a restart tests its tokens and models.\n", a.paint(green, "✓"))
	case record.RehearsalSkipped:
		a.printf("The validator has no objection, but the rehearsal was skipped: %s\n", plain(r.Detail))
	}
}

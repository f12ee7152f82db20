package main

import (
	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/record"
)

type runOutput struct {
	Run  record.Run `json:"run"`
	Text string     `json:"text"`
}

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	var id string
	cmd := a.withJSON(&cobra.Command{
		Use:     "logs JOB",
		Short:   "Show what a job's latest run printed",
		Example: "  clawsup logs morning-brief\n  clawsup logs morning-brief -f",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			job, err := cleanName("job", args[0])
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			var output runOutput
			show := func(text string) {
				switch {
				case a.json:
					output.Text += text
				case isTerminal(a.stdout):
					a.printf("%s", plain(text))
				default:
					a.printf("%s", text)
				}
			}
			output.Run, err = a.Log(ctx, job, id, follow, show)
			if err != nil {
				return err
			}
			return a.emit(output, func() {})
		},
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the run ends")
	cmd.Flags().StringVar(&id, "run", "", "show the run with this `ID` from runs --json")
	cmd.MarkFlagsMutuallyExclusive("follow", "json")
	return cmd
}

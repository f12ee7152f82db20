package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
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
			st, err := a.openStore(ctx)
			if err != nil {
				return err
			}
			defer st.Close()
			run, err := findRun(ctx, st, job, id)
			if err != nil {
				return err
			}
			output := runOutput{Run: run}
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
			stream := secret.Stream{Known: a.secretsToHide(ctx)}
			if err := jobs.ReadLog(ctx, st, run, follow, func(text []byte) { show(stream.Next(string(text))) }); err != nil {
				return err
			}
			show(stream.Rest())
			return a.emit(output, func() {})
		},
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the run ends")
	cmd.Flags().StringVar(&id, "run", "", "show the run with this `ID` from runs --json")
	cmd.MarkFlagsMutuallyExclusive("follow", "json")
	return cmd
}

func findRun(ctx context.Context, st *store.Store, job, id string) (record.Run, error) {
	if id == "" {
		run, err := st.LastStartedRun(ctx, job)
		if errors.Is(err, store.ErrNotFound) {
			err = fmt.Errorf("clawsup has started no run of job %q; see `clawsup runs`", job)
		}
		return run, err
	}
	run, err := st.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && run.Job != job {
		err = fmt.Errorf("job %q has no run %q; see `clawsup runs --json`", job, id)
	}
	return run, err
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) auditCommand() *cobra.Command {
	var noSummary, noReview bool
	cmd := a.withJSON(&cobra.Command{
		Use:   "audit",
		Short: "Write a checkpoint of what has happened today, and print it",
		Long: `Writes a Markdown and a JSON checkpoint under audits/ in clawsup's home, and
sends a summary. It needs no daemon, and exits 0 whatever it finds.`,
		Example: "  clawsup audit\n  clawsup audit --no-summary --no-review --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.Config()
			if err != nil {
				return err
			}
			if noSummary {
				cfg.Audit.Summary = config.SummaryNever
			}
			if noReview {
				cfg.Audit.Reviewer = nil
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			report, err := a.Audit(ctx, cfg)
			if err != nil {
				return err
			}
			return a.emit(report, func() {
				a.printf("%s\n%s\n", report.Markdown(), a.paint(dim, "Written to "+plain(report.MarkdownFile)))
			})
		},
	})
	cmd.Flags().BoolVar(&noSummary, "no-summary", false, "send no message")
	cmd.Flags().BoolVar(&noReview, "no-review", false, "do not ask the reviewer")
	return cmd
}

func (a *app) auditRows(status record.Status) [][]string {
	audit, text := status.Audit, "none yet"
	if last := audit.Last; !last.At.IsZero() {
		tint := green
		if last.Findings > 0 {
			tint = yellow
		}
		text = prose.Time(last.At, status.Time) + ": " + a.paint(tint, last.Headline)
	}
	switch {
	case audit.Why == "": // the store could not be read, which a warning says
		return nil
	case audit.NextAt.IsZero():
		text += "; none is planned (" + audit.Why + ")"
	case !status.Daemon.Running:
		text += "; none is planned while the daemon is not running"
	default:
		text += "; next " + prose.Time(audit.NextAt, status.Time) + " (" + audit.Why + ")"
	}
	return [][]string{{"Audit", text}}
}

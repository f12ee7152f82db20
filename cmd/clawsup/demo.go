package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/demo"
	"github.com/clawsup/clawsup/internal/prose"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "See a restart, a rehearsal, a rollback, a revoked key and a caught job, in a few seconds",
		Long: `Take a built-in stand-in gateway through a good restart, a refusal, a rehearsal and a rollback,
then catch an agent that is up but cannot think, and a job that did no work. It runs in a
temporary home that is removed afterwards, and needs no network, Node, service manager or config.
It exits 1 if a scene does not end as it should.`,
		Example: "  clawsup demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			program, err := os.Executable()
			if err != nil {
				return fmt.Errorf("cannot find clawsup's own program: %w", err)
			}
			began := time.Now()
			if err := demo.Play(ctx, program, a.showDemoLine); ctx.Err() != nil {
				return errors.New("the demo was interrupted, and its temporary home removed")
			} else if err != nil {
				return err
			}
			a.printf("\nAll went as it should, in %s. To guard your own gateway, run %s.\n",
				prose.Duration(time.Since(began)), a.paint(bold, "clawsup install"))
			return nil
		},
	}
}

func (a *app) showDemoLine(line demo.Line) {
	// Each line after the first is indented by rest.
	show := func(first, rest string) string { return first + strings.ReplaceAll(plain(line.Text), "\n", "\n"+rest) }
	switch line.Kind {
	case demo.Title:
		a.printf("\n%s\n", a.paint(bold, line.Text))
	case demo.Story:
		a.printf("%s\n", line.Text)
	case demo.Command:
		a.printf("\n%s\n", a.paint(bold, show("  $ ", "  ")))
	case demo.Output:
		a.printf("%s\n", strings.TrimRight(show("  ", ""), " "))
	case demo.Chat:
		a.printf("%s\n", a.paint(yellow, show("  chat │ ", "       │ ")))
	case demo.Checked:
		a.printf("\n%s\n", a.paint(green, show("✓ ", "")))
	}
}

package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/automation"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) smokeCommand() *cobra.Command {
	var test automation.SmokeTest
	var deliver bool
	var to string
	cmd := &cobra.Command{
		Use:   "smoke",
		Short: "Test an agent layer by layer, with one model call",
		Long: `Test the gateway, the login, the model, the runtime and one harmless turn in a
throwaway conversation, and stop at the first that fails.

This is the only check that calls a model.`,
		Example: `  clawsup smoke
  clawsup smoke --agent research --deliver`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&test.Agent, "agent", "", "test the agent `ID` instead of the default one")
	cmd.Flags().BoolVar(&deliver, "deliver", false, "also send a message to the owner's chat")
	cmd.Flags().StringVar(&to, "to", "", "also send a message to `CHAT`, such as telegram:4242")
	cmd.Flags().DurationVar(&test.Timeout, "timeout", 2*time.Minute, "give up on the turn after this long")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		cfg, err := a.Config()
		switch {
		case err != nil:
			return err
		case cfg.Gateway.Kind != config.KindOpenClaw:
			return usageError("smoke tests an OpenClaw agent, but gateway.kind is %q", cfg.Gateway.Kind)
		case test.Timeout <= 0:
			return usageError("--timeout must be above zero, such as 2m")
		}
		g, findErr := gateway.Find(ctx, a.Home, cfg)
		if to != "" {
			if test.Chat, err = openclaw.ParseOwner(to); err != nil {
				return usageError("--to is %q; write a channel and an id, such as telegram:4242", to)
			}
		} else if deliver && findErr == nil {
			named, _ := openclaw.ParseOwner(cfg.Gateway.Owner) // zero when it is not set
			test.Chat = cmp.Or(named, g.Install.Owner)
			if test.Chat.To == "" {
				return usageError("--deliver needs the owner's chat, which is not known; use --to, or set gateway.owner in config.toml")
			}
		}
		test.Dial = func(ctx context.Context) (automation.SmokeGateway, error) {
			if findErr != nil {
				return nil, findErr
			}
			return g.Dial(ctx)
		}
		test.Progress = a.showLayer
		result := automation.Smoke(ctx, test)
		return a.emitVerdict(result, result.OK, func() { a.showSmoke(result) })
	}
	return a.withJSON(cmd)
}

func (a *app) showLayer(layer record.Layer) {
	if a.json {
		return
	}
	colours := map[record.LayerState]colour{record.LayerOK: green, record.LayerFailed: red}
	state := a.paint(cmp.Or(colours[layer.State], yellow), (string(layer.State) + "     ")[:len(record.LayerUnknown)])
	a.printf("%-8s  %s  %s\n", layer.Name, state, plain(layer.Detail))
	if layer.Fix != "" {
		a.printf("\n%s\n", plain(layer.Fix))
	}
}

func (a *app) showSmoke(result record.Smoke) {
	if result.Attribution.Conversation != "" {
		a.showAttribution(result.Attribution)
	}
	for _, warning := range result.Warnings {
		a.printf("\n%s %s\n", a.paint(yellow, "Warning:"), plain(warning))
	}
}

func (a *app) showAttribution(who record.Attribution) {
	rows := who.Fields()
	for _, row := range rows {
		row[0], row[1] = a.paint(dim, row[0]), plain(row[1])
	}
	a.printf("\n")
	a.table(rows)
}

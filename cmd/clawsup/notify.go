package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) notifyCommand() *cobra.Command {
	return parent("notify", "Try the channels, or flush the outbox", "  clawsup notify test\n  clawsup notify retry",
		a.notifyTestCommand(), a.notifyRetryCommand())
}

func (a *app) notifyTestCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "test",
		Short:   "Send a test message to each channel, and show each answer",
		Long:    "Send a test message to each channel, and show each answer. It exits 1 unless all arrive.",
		Example: "  clawsup notify test",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			results, err := a.TestChannels(cmd.Context())
			if err != nil {
				return err
			}
			delivered := !slices.ContainsFunc(results, func(t record.ChannelTest) bool { return !t.Delivered })
			if err := a.emitVerdict(results, delivered, func() { a.showChannelTests(results) }); err != nil || len(results) > 0 {
				return err
			}
			return fmt.Errorf("there is no channel and no known owner to try; add a [[notify]] entry to %s", a.Home.ConfigFile())
		},
	})
}

func (a *app) showChannelTests(results []record.ChannelTest) {
	var rows [][]string
	for _, t := range results {
		verdict := a.paint(red, "failed")
		if t.Delivered {
			verdict = a.paint(green, "delivered")
		}
		rows = append(rows, []string{cell(t.Channel, 64), t.Kind, verdict, plain(t.Answer)})
	}
	a.table(rows)
}

func (a *app) notifyRetryCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "retry",
		Short: "Send what is in the outbox now, refused messages too",
		Long: `Send what is in the outbox now, oldest first, refused messages too. No work is run again.
It exits 1 if a destination still does not take its messages.`,
		Example: "  clawsup notify retry",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			backlog, err := a.RetryOutbox(cmd.Context())
			if err != nil {
				return err
			}
			return a.emitVerdict(backlog, len(backlog.Stuck) == 0, func() { a.showBacklog(backlog) })
		},
	})
}

func (a *app) showBacklog(backlog ops.Backlog) {
	rows := [][]string{{"Outbox", describeOutbox(backlog.Outbox)}}
	for _, queue := range backlog.Stuck {
		rows = append(rows, []string{a.paint(red, cell(queue.Destination, 64)), plain(queue.Answer)})
	}
	a.table(rows)
}

func describeOutbox(o record.Outbox) string {
	switch {
	case o.Failed > 0:
		return fmt.Sprintf("%d waiting, %d failed in the last week", o.Pending, o.Failed)
	case o.Pending > 0:
		return fmt.Sprintf("%d waiting", o.Pending)
	}
	return "empty"
}

func (a *app) outboxRows(status record.Status) [][]string {
	text := describeOutbox(status.Outbox)
	if status.Outbox != (record.Outbox{}) {
		text = a.paint(yellow, text) + "; `clawsup notify retry` sends them now"
	}
	return [][]string{{"Outbox", text}, {"Alerts", a.describeRoutes(status.Routes)}}
}

// describeRoutes says where alerts go, with a warning on a line of its own.
func (a *app) describeRoutes(routes record.Routes) string {
	ways := slices.Clone(routes.Channels)
	for _, chat := range routes.Chats {
		ways = append(ways, chat+" through the gateway")
	}
	if routes.OwnerBot {
		ways = append(ways, "or straight through its bot when it is down")
	}
	return strings.TrimSpace(plain(strings.Join(ways, ", ")) + "\n" + a.paint(yellow, routes.Warning))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/supervisor"
)

// retryPatience is how long `notify retry` waits for a backlog, which rate limits may stretch.
const retryPatience = time.Minute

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
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			trials, err := supervisor.TryChannels(cmd.Context(), a.options(), cfg)
			if err != nil {
				return err
			}
			if err := a.emit(trials, func() { a.showTrials(trials) }); err != nil {
				return err
			}
			if len(trials) == 0 {
				return fmt.Errorf("there is no channel and no known owner to try; add a [[notify]] entry to %s", a.home.ConfigFile())
			}
			if slices.ContainsFunc(trials, func(t record.Trial) bool { return !t.Delivered }) {
				return exit(exitFailed, nil)
			}
			return nil
		},
	})
}

func (a *app) showTrials(trials []record.Trial) {
	var rows [][]string
	for _, t := range trials {
		verdict := a.paint(red, "failed")
		if t.Delivered {
			verdict = a.paint(green, "delivered")
		}
		rows = append(rows, []string{cell(t.Channel, 64), t.Kind, verdict, plain(t.Answer)})
	}
	a.table(rows)
}

// leftover is what a retry left in the outbox.
type leftover struct {
	record.Outbox
	Stuck []stuckQueue `json:"stuck"`
}

type stuckQueue struct {
	Destination string `json:"destination"`
	Answer      string `json:"answer"`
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
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			st, err := a.openStore(cmd.Context())
			if err != nil {
				return err
			}
			defer st.Close()
			began := time.Now()
			ctx, cancel := context.WithTimeout(cmd.Context(), retryPatience)
			defer cancel()
			if err := supervisor.Retry(ctx, a.options(), cfg, st); err != nil {
				return err
			}
			left, err := readLeftover(cmd.Context(), st, began)
			if err == nil {
				err = a.emit(left, func() { a.showLeftover(left) })
			}
			if err == nil && len(left.Stuck) > 0 {
				return exit(exitFailed, nil)
			}
			return err
		},
	})
}

func readLeftover(ctx context.Context, st *store.Store, began time.Time) (leftover, error) {
	outbox, uncounted := st.Outbox(ctx, time.Now())
	waiting, unlisted := st.NextMessages(ctx)
	failures, unread := st.Failures(ctx)
	left := leftover{outbox, []stuckQueue{}}
	for _, m := range waiting {
		if !m.Attempt.At.IsZero() {
			left.Stuck = append(left.Stuck, stuckQueue{m.Place(), m.Attempt.Answer})
		}
	}
	for _, f := range failures {
		if f.Refused && f.At.After(began) {
			left.Stuck = append(left.Stuck, stuckQueue{f.Place, "refused: " + f.Answer})
		}
	}
	return left, errors.Join(uncounted, unlisted, unread)
}

func (a *app) showLeftover(left leftover) {
	rows := [][]string{{"Outbox", outboxWords(left.Outbox)}}
	for _, queue := range left.Stuck {
		rows = append(rows, []string{a.paint(red, cell(queue.Destination, 64)), plain(queue.Answer)})
	}
	a.table(rows)
}

func outboxWords(o record.Outbox) string {
	switch {
	case o.Failed > 0:
		return fmt.Sprintf("%d waiting, %d failed in the last week", o.Pending, o.Failed)
	case o.Pending > 0:
		return fmt.Sprintf("%d waiting", o.Pending)
	}
	return "empty"
}

func (a *app) outboxRows(status record.Status) [][]string {
	text := outboxWords(status.Outbox)
	if status.Outbox != (record.Outbox{}) {
		text = a.paint(yellow, text) + "; `clawsup notify retry` sends them now"
	}
	return [][]string{{"Outbox", text}, {"Alerts", a.routeWords(status.Routes)}}
}

// routeWords says where alerts go, with a warning on a line of its own.
func (a *app) routeWords(routes record.Routes) string {
	ways := slices.Clone(routes.Channels)
	for _, chat := range routes.Chats {
		ways = append(ways, chat+" through the gateway")
	}
	if routes.OwnerBot {
		ways = append(ways, "or straight through its bot when it is down")
	}
	return strings.TrimSpace(plain(strings.Join(ways, ", ")) + "\n" + a.paint(yellow, routes.Warning))
}

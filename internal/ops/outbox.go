package ops

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// deliverTimeout is how long a command with no daemon spends on sending what it has queued.
	deliverTimeout = 5 * time.Second
	// retryTimeout is how long a retry waits for a backlog, which rate limits may stretch.
	retryTimeout = time.Minute
)

// NewSender returns a sender for the store's outbox, which takes turns with those of other processes.
func (l *Local) NewSender(logError loop.ErrorLog) *notify.Sender {
	return notify.NewSender(l.Store, filepath.Join(l.Home.RuntimeDir(), "outbox.lock"), l.Digest, logError)
}

// Channels gives a command channel the PATH recorded at install as well, since cron and launchd give almost none.
func (l *Local) Channels(cfg *config.Config) []config.Notify {
	installed, _ := os.ReadFile(l.Home.PathFile()) // missing until `clawsup install`
	path := strings.Trim(os.Getenv("PATH")+":"+string(installed), ":\n")
	channels := slices.Clone(cfg.Notify)
	for i, c := range channels {
		if c.Kind == config.NotifyCommand && len(installed) > 0 {
			channels[i].Command = append(config.Command{"/usr/bin/env", "PATH=" + path}, c.Command...)
		}
	}
	return channels
}

// TestChannels sends a test message by each way that an alert could take.
func (l *Local) TestChannels(ctx context.Context, cfg *config.Config) []record.ChannelTest {
	return notify.SendTest(ctx, notify.NewRoutes(cfg), l.Channels(cfg), l.Gateways.Chats(cfg), l.origin())
}

// TestChannels has the daemon send the test messages if there is one, since real alerts have its environment.
func (c Client) TestChannels(ctx context.Context) ([]record.ChannelTest, error) {
	cfg, err := c.Config()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	results, err := control.Call(ctx, c.Home.Socket(), control.TestChannels, control.None{})
	if errors.Is(err, control.ErrNoDaemon) {
		return c.local(ctx, cfg, nil).TestChannels(ctx, cfg), nil
	}
	return results, err
}

// deliver sees to the messages that a command has queued. It tells the daemon,
// or with none sends what is due for a few seconds. The rest waits in the outbox.
func (c Client) deliver(ctx context.Context, l *Local) error {
	ctx, cancel := context.WithTimeout(ctx, deliverTimeout)
	defer cancel()
	if c.NotifyDaemon(ctx) {
		return nil
	}
	return unlessTimedOut(ctx, l.flush(ctx))
}

// flush sends what is due, in this process.
func (l *Local) flush(ctx context.Context) error {
	cfg, st := l.Config.Get(), l.Store
	if waiting, err := st.NextMessages(ctx); err != nil || len(waiting) == 0 {
		return err
	}
	if err := os.MkdirAll(l.Home.RuntimeDir(), 0o700); err != nil {
		return err
	}
	if cfg.Gateway.Kind == config.KindOpenClaw {
		l.Gateways.Refresh(ctx)
	}
	sender := l.NewSender(func(string, error) {})
	sender.Configure(l.Channels(cfg), l.Gateways.Chats(cfg))
	if err := sender.Flush(ctx); err != nil {
		return err
	}
	// A channel that has failed may be news for the others.
	changed := st.Changed()
	_, err := l.Tracker().Tick(ctx, st, time.Now())
	if loop.Ready(changed) {
		err = errors.Join(err, sender.Flush(ctx))
	}
	return err
}

func unlessTimedOut(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // running out of time leaves the messages in the outbox
	}
	return err
}

// Backlog is what a retry left in the outbox.
type Backlog struct {
	record.Outbox
	Stuck []StuckQueue `json:"stuck"`
}

// StuckQueue is a destination that still does not take its messages.
type StuckQueue struct {
	Destination string `json:"destination"`
	Answer      string `json:"answer"`
}

// RetryOutbox sends everything in the outbox now, refused messages too, and waits until each queue is empty or stuck.
func (c Client) RetryOutbox(ctx context.Context) (Backlog, error) {
	return withConfigAndStore(ctx, c, func(cfg *config.Config, st *store.Store) (Backlog, error) {
		began := time.Now()
		sending, cancel := context.WithTimeout(ctx, retryTimeout)
		defer cancel()
		if err := st.Update(sending, func(tx *store.Tx) error { return tx.RetryMessages(time.Now()) }); err != nil {
			return Backlog{}, err
		}
		_, err := control.Call(sending, c.Home.Socket(), control.Flush, control.None{})
		if errors.Is(err, control.ErrNoDaemon) {
			err = c.newLocal(cfg, st).flush(sending)
		}
		if err := unlessTimedOut(sending, err); err != nil {
			return Backlog{}, err
		}
		return readBacklog(ctx, st, began)
	})
}

func readBacklog(ctx context.Context, st *store.Store, since time.Time) (Backlog, error) {
	outbox, outboxErr := st.Outbox(ctx, time.Now())
	waiting, waitingErr := st.NextMessages(ctx)
	failures, failuresErr := st.Failures(ctx)
	backlog := Backlog{outbox, []StuckQueue{}}
	for _, m := range waiting {
		if !m.Attempt.At.IsZero() {
			backlog.Stuck = append(backlog.Stuck, StuckQueue{m.Place(), m.Attempt.Answer})
		}
	}
	for _, f := range failures {
		if f.Refused && f.At.After(since) {
			backlog.Stuck = append(backlog.Stuck, StuckQueue{f.Place, "refused: " + f.Answer})
		}
	}
	return backlog, errors.Join(outboxErr, waitingErr, failuresErr)
}

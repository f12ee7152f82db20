package supervisor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func (d *daemon) outboxPart() part {
	d.sender = notify.NewSender(d.store, filepath.Join(d.Home.Runtime(), "outbox.lock"), d.fault)
	send := func(ctx context.Context, h *heartbeat) error { return d.send(ctx, h, d.sender) }
	loops := []loop{{"outbox", send}, {"spare outbox", d.sendSpare}}
	return part{foreground: true, loops: loops, routes: func(server *control.Server) {
		control.Handle(server, control.Settle, func(ctx context.Context, _ control.Caller, _ control.None) (control.None, error) {
			d.sender.Settle(ctx)
			return control.None{}, nil
		})
		control.Handle(server, control.Trial, func(ctx context.Context, _ control.Caller, _ control.None) ([]record.Trial, error) {
			// An edit is usually tested at once, before it is taken up.
			return d.try(ctx, config.NewSource(d.Home.ConfigFile()).Load()), nil
		})
	}}
}

// send runs a sender, and keeps it in step with the config and the gateway.
func (d *daemon) send(ctx context.Context, h *heartbeat, sender *notify.Sender) error {
	cfg, reconfigured := d.config.watch()
	seen, sighted := d.seen.watch()
	sender.Configure(d.channels(cfg), d.chats(cfg))
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { sender.Run(ctx, h.beat) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-reconfigured:
			cfg, reconfigured = d.config.watch()
			sender.Configure(d.channels(cfg), d.chats(cfg))
		case <-sighted:
			before := seen
			if seen, sighted = d.seen.watch(); seen.Ready && (!before.Ready || before.PID != seen.PID || before.State != seen.State) {
				sender.RetryGateway()
			}
		}
	}
}

// sendSpare sends what is said while the store has failed.
func (d *daemon) sendSpare(ctx context.Context, h *heartbeat) error {
	h.idle()
	select {
	case <-ctx.Done():
		return nil
	case spare := <-d.reporter.Spare():
		defer spare.Close()
		h.beat()
		return d.send(ctx, h, notify.NewSender(spare, "", d.fault))
	}
}

// channels gives a command channel the PATH recorded at install as well, since cron and launchd give almost none.
func (d *daemon) channels(cfg *config.Config) []config.Notify {
	installed, _ := os.ReadFile(d.Home.PathFile()) // missing until `clawsup install`
	path := strings.Trim(os.Getenv("PATH")+":"+string(installed), ":\n")
	channels := slices.Clone(cfg.Notify)
	for i, c := range channels {
		if c.Kind == config.NotifyCommand && len(installed) > 0 {
			channels[i].Command = append(config.Command{"/usr/bin/env", "PATH=" + path}, c.Command...)
		}
	}
	return channels
}

func (d *daemon) try(ctx context.Context, cfg *config.Config) []record.Trial {
	return notify.Try(ctx, notify.NewRoutes(cfg), d.channels(cfg), d.chats(cfg), where(d.Home))
}

// TryChannels sends a test message by each way that an alert could take. The
// daemon does it if there is one, since real alerts have its environment.
func TryChannels(ctx context.Context, options Options, cfg *config.Config) ([]record.Trial, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	trials, err := control.Call(ctx, options.Home.Socket(), control.Trial, control.None{})
	if !errors.Is(err, control.ErrNoDaemon) {
		return trials, err
	}
	d := newDaemon(options, cfg, nil)
	d.refreshGateway(ctx)
	return d.try(ctx, cfg), nil
}

// Deliver sees to the messages that a command has queued. It tells the daemon,
// or with none sends what is due until ctx ends. The rest waits in the outbox.
func Deliver(ctx context.Context, options Options, cfg *config.Config, st *store.Store) error {
	if control.Poke(ctx, options.Home.Socket()) {
		return nil
	}
	return flush(ctx, options, cfg, st)
}

// Retry sends everything in the outbox now, refused messages too, and waits until each queue is empty or stuck, or ctx ends.
func Retry(ctx context.Context, options Options, cfg *config.Config, st *store.Store) error {
	if err := st.Update(ctx, func(tx *store.Tx) error { return tx.RetryMessages(time.Now()) }); err != nil {
		return err
	}
	_, err := control.Call(ctx, options.Home.Socket(), control.Settle, control.None{})
	if errors.Is(err, control.ErrNoDaemon) {
		return flush(ctx, options, cfg, st)
	}
	return unlessEnded(ctx, err)
}

func flush(ctx context.Context, options Options, cfg *config.Config, st *store.Store) error {
	waiting, err := st.NextMessages(ctx)
	if err != nil || len(waiting) == 0 {
		return unlessEnded(ctx, err)
	}
	if err := os.MkdirAll(options.Home.Runtime(), 0o700); err != nil {
		return err
	}
	d := newDaemon(options, cfg, st)
	if cfg.Gateway.Kind == config.KindOpenClaw {
		d.refreshGateway(ctx)
	}
	d.sender.Configure(d.channels(cfg), d.chats(cfg))
	if err := d.sender.Flush(ctx); err != nil {
		return err
	}
	// What came of it may be news for the other channels.
	changed := st.Changed()
	_, err = d.book().Tick(ctx, st, time.Now())
	select {
	case <-changed:
		err = errors.Join(err, d.sender.Flush(ctx))
	default:
	}
	return unlessEnded(ctx, err)
}

func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // running out of time leaves the messages in the outbox
	}
	return err
}

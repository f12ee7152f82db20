package ops

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
	"github.com/clawsup/clawsup/internal/watch"
)

// Live is what only a daemon knows. It is zero with none.
type Live struct {
	Daemon record.Daemon
	// Gateway is zero until the watch has observed it.
	Gateway record.GatewayStatus
	Agent   record.AgentStatus
	Machine record.Machine
	Warning error
}

// Status asks the daemon for its status. With none answering, it reads the store and looks at the gateway once.
func (c Client) Status(ctx context.Context) (record.Status, error) {
	status, askErr := ask(ctx, c, control.Status, askTimeout)
	if !errors.Is(askErr, control.ErrNoDaemon) && !errors.Is(askErr, control.ErrNoAnswer) {
		return status, askErr
	}
	cfg, err := config.Load(c.Home.ConfigFile()) // the status has its own warning of a bad one
	if err != nil {
		return status, err
	}
	return withStore(ctx, c, func(st *store.Store) (record.Status, error) {
		status := c.local(ctx, cfg, st).Status(ctx, Live{})
		if errors.Is(askErr, control.ErrNoAnswer) {
			status.Warnings = append(status.Warnings, "a daemon has the socket but does not answer; `clawsup install` restarts it")
		}
		return status, nil
	})
}

// Day reads what the last 24 hours held.
func (c Client) Day(ctx context.Context) (headline.Day, error) {
	return withStore(ctx, c, func(st *store.Store) (headline.Day, error) { return headline.ReadDay(ctx, st, time.Now()) })
}

// Status puts a status together. What cannot be read becomes a warning, so that the rest is still shown.
func (l *Local) Status(ctx context.Context, live Live) record.Status {
	cfg := l.Config.Get()
	status := record.Status{
		Time: time.Now(), Host: l.Host, Profile: l.Home.Profile,
		Daemon: live.Daemon, Gateway: live.Gateway, Agent: live.Agent, Machine: live.Machine,
	}
	warn := func(err error) {
		if err != nil {
			status.Warnings = append(status.Warnings, l.Gateways.Mask(err.Error()))
		}
	}
	warn(l.addRestarts(ctx, &status))
	warn(l.addGateway(ctx, cfg, &status))
	warn(l.addAlerts(ctx, cfg, &status))
	warn(live.Warning)
	if cfg.FileProblems != nil {
		warn(errors.New(configWarning(cfg)))
	}
	var err error
	status.Jobs, err = l.jobStatus.Status(ctx, l.Store, cfg, status.Time)
	warn(err)
	status.Jobs, err = l.Follower.AddSchedules(ctx, status.Jobs)
	warn(err)
	markAcknowledged(&status)
	status.Audit, err = audit.Status(ctx, l.Store, cfg.Audit, status.Time)
	warn(err)
	return status
}

func (l *Local) addRestarts(ctx context.Context, status *record.Status) error {
	latest, latestErr := l.Store.Restarts(ctx, time.Time{}, 1)
	if len(latest) > 0 {
		status.LastRestart = &latest[0]
	}
	open, err := l.Store.OpenRestarts(ctx)
	for _, r := range open {
		if !r.State.Ended() {
			status.RestartsPending++
		}
	}
	return errors.Join(latestErr, err)
}

func (l *Local) addGateway(ctx context.Context, cfg *config.Config, status *record.Status) error {
	pause, err := l.Store.Pause(ctx)
	g := &status.Gateway
	if g.Kind == "" {
		faults, faultsErr := l.Store.AgentFaults(ctx)
		err = errors.Join(err, faultsErr)
		*g, status.Agent = watch.StatusNow(ctx, l.Gateways, cfg, faults, status.Daemon.Running)
	}
	if pause.ActiveAt(status.Time) {
		status.Pause = pause
	}
	if status.Pause != nil && g.State != "" && g.State != record.GatewayPaused { // the watch has not seen it yet
		g.State, g.Since, g.Detail = record.GatewayPaused, pause.Since, ""
	}
	if g.State == record.GatewayPaused && !g.Up {
		g.Detail = "the gateway is down"
	}
	return err
}

func (l *Local) addAlerts(ctx context.Context, cfg *config.Config, status *record.Status) (err error) {
	status.Routes = l.routes(cfg)
	open, openErr := l.Incidents.OpenIncidents(ctx)
	status.Incidents = append([]record.Incident{}, open...)
	status.Outbox, err = l.Store.Outbox(ctx, status.Time)
	return errors.Join(openErr, err)
}

// routes says where alerts go.
func (l *Local) routes(cfg *config.Config) record.Routes {
	return notify.NewRoutes(cfg).Describe(l.Gateways.Chats(cfg))
}

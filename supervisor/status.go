package supervisor

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Status asks the daemon for its status. With none answering, it reads the store and looks at the gateway once.
func Status(ctx context.Context, options Options) (record.Status, error) {
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	status, silence := control.Call(asking, options.Home.Socket(), control.Status, control.None{})
	if !errors.Is(silence, control.ErrNoDaemon) && !errors.Is(silence, control.ErrNoAnswer) {
		return status, silence
	}
	cfg, err := config.Load(options.Home.ConfigFile())
	if err == nil {
		err = options.Home.Create()
	}
	if err != nil {
		return status, err
	}
	st, err := store.Open(ctx, options.Home.Database())
	if err != nil {
		return status, err
	}
	defer st.Close()
	options.Foreground = true
	d := newDaemon(options, cfg, st)
	d.refreshGateway(ctx)
	status = d.status(ctx)
	if errors.Is(silence, control.ErrNoAnswer) {
		status.Warnings = append(status.Warnings, "a daemon has the socket but does not answer; `clawsup install` restarts it")
	}
	return status, nil
}

func (d *daemon) statusPart() part {
	return part{foreground: true, routes: func(server *control.Server) {
		control.Handle(server, control.Status, func(ctx context.Context, _ control.Caller, _ control.None) (record.Status, error) {
			return d.status(ctx), nil
		})
		control.Handle(server, control.Changed, func(context.Context, control.Caller, control.None) (control.None, error) {
			d.store.Touch()
			return control.None{}, nil
		})
	}}
}

// status gathers every part's report. What cannot be read becomes a warning, so that the rest is still shown.
func (d *daemon) status(ctx context.Context) record.Status {
	status := record.Status{Time: time.Now(), Host: d.host, Profile: d.Home.Profile, Incidents: []record.Incident{}}
	if !d.Foreground {
		status.Daemon = record.Daemon{Running: true, PID: os.Getpid(), Version: d.Version, StartedAt: d.started, Goroutines: runtime.NumGoroutine()}
	}
	for _, p := range d.parts {
		if p.report == nil {
			continue
		}
		if err := p.report(ctx, &status); err != nil {
			status.Warnings = append(status.Warnings, d.mask(err.Error()))
		}
	}
	return status
}

package supervisor

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"
)

// pulse knows whether the daemon's loops are making progress.
type pulse struct {
	mu  sync.Mutex // guards due
	due map[string]time.Time
}

// beat is a loop's promise to beat again within the given time, its work and its rest included.
func (p *pulse) beat(loop string, within time.Duration) {
	// slack allows for a loaded machine, and for a locked store.
	const slack = 30 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due[loop] = time.Now().Add(within + slack)
}

// check returns an error that names a loop which has broken its promise.
func (p *pulse) check() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for loop, due := range p.due {
		if time.Now().After(due) {
			return fmt.Errorf("the %s loop is stuck", loop)
		}
	}
	return nil
}

func (d *daemon) pulsePart() part {
	return part{loops: []func(context.Context) error{d.feedWatchdog}}
}

// feedWatchdog tells systemd that we are up, and then, while every loop makes progress, that we are alive.
func (d *daemon) feedWatchdog(ctx context.Context) error {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return nil
	}
	tell := func(state string) {
		_, err := sd.SdNotify(false, state)
		d.fault("notify systemd", err)
	}
	tell(sd.SdNotifyReady)
	// A stopping service is not held to the watchdog, and a child gateway may drain for minutes.
	defer tell(sd.SdNotifyStopping)
	limit, err := sd.SdWatchdogEnabled(false)
	d.fault("read systemd's watchdog interval", err)
	if limit == 0 {
		<-ctx.Done()
	}
	for rest(ctx, limit/4, nil) {
		stuck := d.pulse.check()
		if d.fault("feed systemd's watchdog", stuck); stuck == nil {
			tell(sd.SdNotifyWatchdog)
		}
	}
	return nil
}

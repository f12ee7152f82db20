package supervisor

import (
	"context"
	"os"

	sd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/clawsup/clawsup/internal/loop"
)

// feedWatchdog tells systemd that we are up, and then, while every loop makes progress, that we are alive.
func (d *daemon) feedWatchdog(ctx context.Context, h *loop.Heartbeat) error {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		h.Wait(ctx, nil)
		return nil
	}
	tell := func(state string) {
		_, err := sd.SdNotify(false, state)
		d.logError("notify systemd", err)
	}
	tell(sd.SdNotifyReady)
	// A stopping service is not held to the watchdog, and a child gateway may drain for minutes.
	defer tell(sd.SdNotifyStopping)
	limit, err := sd.SdWatchdogEnabled(false)
	d.logError("read systemd's watchdog interval", err)
	if limit == 0 {
		h.Wait(ctx, nil)
	}
	for h.Sleep(ctx, limit/4, nil) {
		stuck := d.liveness.Check()
		d.logError("feed systemd's watchdog", stuck)
		if stuck == nil {
			tell(sd.SdNotifyWatchdog)
		}
	}
	return nil
}

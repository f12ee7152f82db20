package supervisor

import (
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
)

// paused asks the store, since the watch may not have seen a new pause yet. In doubt there is none, so that alerts go out.
func (d *daemon) paused(ctx context.Context) bool {
	pause, err := d.store.Pause(ctx)
	return err == nil && pause.Covers(time.Now())
}

// reportUnlessPaused is report for a problem of the gateway, which opens no incident during a pause.
// It returns false if it has held the report back, which must then be made again.
func (d *daemon) reportUnlessPaused(ctx context.Context, p incident.Problem, present bool, r incident.Report) bool {
	if present && d.paused(ctx) {
		d.reporter.Withdraw(ctx, p, r.Subject)
		return false
	}
	d.report(ctx, p, present, r)
	return true
}

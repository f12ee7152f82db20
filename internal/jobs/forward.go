package jobs

import (
	"context"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
)

// Look is Check for a caller that has only a Setter.
func (w *Watchdog) Look(ctx context.Context, cfg *config.Config, set incident.Setter, now time.Time) error {
	return w.Check(ctx, cfg, now, func(s incident.Snapshot) error {
		for _, f := range s.Faults {
			f.Report.Owner = s.Owner
			if err := set(f.Problem, true, f.Report); err != nil {
				return err
			}
		}
		present := keysOf(s.Faults)
		for key := range w.raised {
			if !present[key] && !s.Keep(key) {
				if err := set(incident.Problem{Code: key.Code}, false, incident.Report{Subject: key.Subject, Owner: s.Owner}); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

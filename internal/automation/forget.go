package automation

import (
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Forget retires the gateway's jobs of this name, and closes their incidents. It refuses while the gateway still runs one.
func Forget(tx *store.Tx, tracker incident.Tracker, name string, now time.Time) error {
	all, err := tx.Automations(tx.Context())
	othersVanished := false
	for _, a := range all {
		if a.Name != name {
			othersVanished = othersVanished || !a.VanishedAt.IsZero()
			continue
		}
		if a.Enabled {
			return record.Refusal(fmt.Sprintf("the gateway still runs %q; remove it with %s, and clawsup forgets it by itself",
				name, cronCommand("rm", a.ID)))
		}
		a.Problems, a.Undelivered, a.RecentTurns, a.Unrecognized, a.VanishedAt = nil, nil, nil, "", time.Time{}
		err = errors.Join(err, tx.SaveAutomation(a))
	}
	if !othersVanished {
		err = errors.Join(err, tracker.Retire(tx, owner, allJobs, now, incident.AutomationVanished))
	}
	return errors.Join(err, tx.ForgetJob(record.JobKey{Name: name, Source: record.SourceGateway}, now),
		tracker.Retire(tx, owner, name, now), tracker.Retire(tx, owner, record.GatewayJobLabel(name), now))
}

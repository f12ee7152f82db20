package incident

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Acknowledge marks as seen the open incident that has target as its id, or else those that have it as their subject.
// until is zero for no limit. It returns them, and none if nothing matches.
func (r *Reporter) Acknowledge(ctx context.Context, target string, until time.Time) (matched []record.Incident, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	st := r.store
	if r.outage != nil {
		st = r.spare
	}
	ctx = context.WithoutCancel(ctx)
	err = st.Update(ctx, func(tx *store.Tx) error {
		open, err := tx.OpenIncidents(ctx)
		matched = matching(open, target)
		for n := range matched {
			if err == nil {
				matched[n].AcknowledgedAt, matched[n].AcknowledgedUntil = time.Now().Round(0), until.Round(0)
				err = tx.SaveIncident(matched[n])
			}
		}
		return err
	})
	return matched, err
}

// matching ignores letter case, which a phone changes, unless that would take in a second job.
func matching(open []record.Incident, target string) []record.Incident {
	for _, matches := range []func(record.Incident) bool{
		func(i record.Incident) bool { return strings.EqualFold(i.ID, target) },
		func(i record.Incident) bool { return i.Subject == target },
		func(i record.Incident) bool { return strings.EqualFold(i.Subject, target) },
		func(i record.Incident) bool { return strings.EqualFold(i.Subject, record.GatewayJobLabel(target)) },
	} {
		if slices.ContainsFunc(open, matches) {
			return slices.DeleteFunc(open, func(i record.Incident) bool { return !matches(i) })
		}
	}
	return nil
}

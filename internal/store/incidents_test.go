package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestIncidentsAreSelectedByStateAndOwner(t *testing.T) {
	s := openTemp(t)
	hour := func(n int) time.Time { return epoch.Add(time.Duration(n) * time.Hour) }
	awaitsNotice := record.IncidentTrack{NeedsRecoveryNotice: true}
	for n, i := range []record.Incident{
		{ID: "open", Code: "a", State: record.IncidentOpen, Track: record.IncidentTrack{Owner: "jobs"}},
		{ID: "old", Code: "a", State: record.IncidentResolved, ResolvedAt: hour(2)},
		{ID: "unannounced", Code: "b", State: record.IncidentResolved, ResolvedAt: hour(5), Track: awaitsNotice},
		{ID: "suspected", Code: "c", State: record.IncidentSuspected, Track: record.IncidentTrack{DueAt: hour(9)}},
	} {
		i.OpenedAt = hour(n)
		update(t, s, func(tx *Tx) error { return tx.SaveIncident(i) })
	}
	ctx := t.Context()
	ids := names(func(i record.Incident) string { return i.ID })
	starts := names(func(o record.IncidentStart) string { return fmt.Sprint(o.At.Sub(epoch).Hours(), ":", o.Open) })
	wantText(t, "open", ids(s.OpenIncidents(ctx)), "open")
	wantText(t, "unsettled", ids(s.UnsettledIncidents(ctx)), "open unannounced suspected")
	wantText(t, "unsettled, by code", ids(s.UnsettledByCode(ctx, []string{"b", "x"})), "unannounced")
	wantText(t, "lately open", ids(s.Incidents(ctx, hour(3))), "unannounced open")
	wantText(t, "starts", starts(s.IncidentStarts(ctx, hour(2))), "2:false 0:true")
	for owner, want := range map[string]string{"": "old", "jobs": "open", "audit": ""} {
		if latest, err := s.LatestIncident(ctx, "a", "", owner); latest.ID != want || err != nil {
			t.Errorf("the latest of %q is %q, want %q: %v", owner, latest.ID, want, err)
		}
	}
}

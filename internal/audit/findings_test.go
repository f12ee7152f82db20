package audit

import (
	"testing"
	"testing/synctest"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func TestAnIncidentHidesOnlyDoctorsFindingOfItsOwnSubject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, "")
		throttled := func(subject string) record.Finding {
			return record.Finding{Code: incident.Throttled.Code, Severity: record.SeverityWarning, Subject: subject}
		}
		g.incident(incident.Throttled, "backup", true)
		g.observed.Doctor = []record.Finding{throttled("backup")}
		wantFindings(t, g.now(), "throttled backup")
		g.observed.Doctor = []record.Finding{throttled("backup"), throttled("gateway")}
		wantFindings(t, g.now(), "throttled backup, throttled gateway")
	})
}

func TestARunWhoseRecordHasLostItsSlotIsNotMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, "[[job]]\nname = 'brief'\ncommand = 'true'\ntimezone = 'UTC'\nschedule = '0 6 * * *'")
		g.schedule(day(1, "00:00"))
		sleepUntil(1, "09:00")
		wantFindings(t, g.now(), "task_missed brief")
		g.update(func(tx *store.Tx) error {
			_, err := tx.AddRun(record.Run{
				ID: "brief-20000101T060000Z", Job: "brief", Source: record.SourceClawsup,
				Verdict: record.VerdictOK, StartedAt: day(1, "06:00"),
			})
			return err
		})
		if r := g.now(); r.Verdicts[record.VerdictMissed] != 0 || r.Verdicts[record.VerdictOK] != 1 {
			t.Errorf("got %v", r.Verdicts)
		}
	})
}

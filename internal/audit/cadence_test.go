package audit

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
)

func auditConfig(t interface{ Fatal(...any) }, keys string) config.Audit {
	cfg, err := config.Parse("config.toml", []byte("[audit]\n"+keys))
	if err != nil {
		t.Fatal(err)
	}
	return cfg.Audit
}

func errorsAt(n int, at time.Time) []record.IncidentStart {
	return slices.Repeat([]record.IncidentStart{{At: at, Severity: record.SeverityError}}, n)
}

// follow returns the audits that c makes between two times, looking once a minute.
func follow(c cadence, from, to time.Time) (made []plannedAudit) {
	for cursor, now := from, from; now.Before(to); cursor, now = now, now.Add(time.Minute) {
		if plan := c.plan(cursor, now); plan.Trigger != "" {
			c.last, made = now, append(made, plannedAudit{now, plan.Trigger})
		}
	}
	return made
}

func spell(made []plannedAudit) string {
	return strings.Join(formatEach(made, func(d plannedAudit) string {
		return map[record.Trigger]string{record.TriggerExtra: "+", record.TriggerLate: "late "}[d.trigger] + d.at.UTC().Format("15:04")
	}), " ")
}

func TestDensityWeighsSeverityAndHalvesEverySixHours(t *testing.T) {
	at := day(1, "06:00")
	c := cadence{starts: []record.IncidentStart{
		{At: at, Severity: record.SeverityError}, {At: at, Severity: record.SeverityWarning}, {At: at, Severity: record.SeverityInfo},
	}}
	for after, want := range map[time.Duration]float64{-time.Second: 0, 0: 4, 6 * time.Hour: 2, 18 * time.Hour: 0.5} {
		if got := c.density(at.Add(after)); math.Abs(got-want) > 1e-9 {
			t.Errorf("after %v it is %v, want %v", after, got, want)
		}
	}
}

func TestAuditsOfADay(t *testing.T) {
	const all, quiet = "07:00 08:00 09:00 11:00 15:00 21:00", "07:00 09:00 15:00 21:00"
	const stormy = "07:00 08:00 09:00 +10:00 11:00 +12:00 +13:00 +14:00 15:00 +16:00 +17:00 +18:00 21:00"
	stillOpen := []record.IncidentStart{{At: day(2, "00:00"), Severity: record.SeverityError, Open: true}}
	for _, tt := range []struct {
		name, keys string
		since      int
		starts     []record.IncidentStart
		want       string
	}{
		{"a new install", "", 9, nil, all},
		{"after quiet days", "", 1, nil, quiet},
		{"an error two days ago", "", 1, errorsAt(1, day(8, "23:00")), all},
		{"an old error that is still open", "", 1, stillOpen, all},
		{"information is quiet", "", 1, []record.IncidentStart{{At: day(10, "00:00"), Severity: record.SeverityInfo}}, quiet},
		{"one error ends the quiet, and adds nothing", "", 1, errorsAt(1, day(10, "10:30")), "07:00 09:00 11:00 15:00 21:00"},
		{"two errors", "", 9, errorsAt(2, day(10, "12:30")), "07:00 08:00 09:00 11:00 +12:30 +13:30 15:00 21:00"},
		{"a storm", "", 9, errorsAt(5, day(10, "09:10")), stormy},
		{"a storm, turned off", "adaptive = false", 9, errorsAt(5, day(10, "09:10")), all},
		{"quiet days, turned off", "adaptive = false", 1, nil, all},
		{"two times are both kept", "times = ['07:00', '21:00']", 1, nil, "07:00 21:00"},
		{"no times", "times = []", 9, errorsAt(5, day(10, "09:10")), ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			c := cadence{cfg: auditConfig(t, "timezone = 'UTC'\n"+tt.keys), starts: tt.starts, since: day(tt.since, "00:00")}
			if got := spell(follow(c, day(10, "00:00"), day(11, "00:00"))); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestCadenceKeepsItsRulesWhateverHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var times []string
		for _, minute := range rapid.SliceOfN(rapid.IntRange(0, 24*60-1), 1, 8).Draw(t, "times") {
			times = append(times, fmt.Sprintf("'%d:%02d'", minute/60, minute%60))
		}
		zone := rapid.SampledFrom([]string{"UTC", "Asia/Kathmandu", "America/New_York"}).Draw(t, "zone")
		c := cadence{cfg: auditConfig(t, fmt.Sprintf("timezone = %q\ntimes = [%s]", zone, strings.Join(times, ",")))}
		// New York's clocks change on the first two of these days.
		date := rapid.SampledFrom([]string{"2026-03-08", "2026-11-01", "2026-06-01"}).Draw(t, "date")
		start, _ := time.ParseInLocation(time.DateOnly, date, c.cfg.Zone())
		for _, minute := range rapid.SliceOfN(rapid.IntRange(-3*24*60, 24*60), 0, 12).Draw(t, "errors") {
			c.starts = append(c.starts, errorsAt(1, start.Add(time.Duration(minute)*time.Minute))...)
		}
		made := follow(c, start.Add(-time.Minute), start.AddDate(0, 0, 1))
		fixed := c.cfg.TimesOn(start, 0)
		for _, at := range []time.Time{fixed[0], fixed[len(fixed)-1]} {
			if !slices.ContainsFunc(made, func(d plannedAudit) bool { return d.at.Equal(at) && d.trigger == record.TriggerScheduled }) {
				t.Fatalf("%v is missing from %s", at, spell(made))
			}
		}
		wantJustified(t, c, made)
	})
}

// wantJustified fails on an audit that is late, or that was added without need or too near another.
func wantJustified(t *rapid.T, c cadence, made []plannedAudit) {
	for i, d := range made {
		crowded := i > 0 && d.at.Sub(made[i-1].at) < time.Hour || i+1 < len(made) && made[i+1].at.Sub(d.at) < time.Hour
		if d.trigger == record.TriggerExtra && (crowded || c.density(d.at) < denseThreshold) || d.trigger == record.TriggerLate {
			t.Fatalf("%v is wrong in %s", d.at, spell(made))
		}
	}
}

func TestStatusSaysWhenAndWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, "")
		want := func(at time.Time, why string) {
			t.Helper()
			status, err := Status(t.Context(), g.Store, g.Config.Audit, time.Now())
			must(t, err)
			if !status.NextAt.Equal(at) || !strings.Contains(status.Why, why) {
				t.Errorf("got %+v, want %v and %q", status, at, why)
			}
		}
		g.due()
		want(day(1, "07:00"), "a fixed time")
		sleepUntil(4, "07:30")
		want(day(4, "09:00"), "08:00 is dropped after two quiet days")
		sleepUntil(4, "11:00")
		g.now()
		for _, job := range []string{"a", "b", "c"} {
			g.incident(incident.RunFailed, job, true)
		}
		want(day(4, "12:00"), "incident density is 9.0")
		g.configure("times = []")
		want(time.Time{}, "audit.times is empty")
	})
}

func (g *rig) due() Plan {
	g.t.Helper()
	plan, err := Due(g.t.Context(), g.Store, g.Config.Audit, time.Now())
	must(g.t, err)
	return plan
}

func wantPlan(t *testing.T, plan Plan, trigger record.Trigger, missed string) {
	t.Helper()
	if plan.Trigger != trigger || (plan.Missed != nil) != (missed != "") || missed != "" && !strings.Contains(plan.Missed.Detail, missed) {
		t.Errorf("at %v the plan is %q and %+v, want %q and %q", time.Now().UTC(), plan.Trigger, plan.Missed, trigger, missed)
	}
}

func TestAuditIsDueUntilItIsWrittenAndMissedOnlyAfterItsGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, "")
		sleepUntil(1, "07:30")
		wantPlan(t, g.due(), "", "") // a first start owes nothing for 07:00
		sleepUntil(1, "08:00")
		wantPlan(t, g.due(), record.TriggerScheduled, "")
		sleepUntil(1, "08:05")
		wantPlan(t, g.due(), record.TriggerScheduled, "")
		g.audit(record.TriggerScheduled)
		if plan := g.due(); plan.Trigger != "" || !plan.Next.Equal(day(1, "09:00")) {
			t.Errorf("after the audit the plan is %+v", plan)
		}
		sleepUntil(1, "15:30")
		wantPlan(t, g.due(), record.TriggerLate, "3 audits, from Jan 1 09:00")
		g.incident(incident.AuditMissed, Subject, true)
		wantFindings(t, g.audit(record.TriggerLate), "audit_missed audit")
		wantPlan(t, g.due(), "", "")
		sleepUntil(1, "21:00")
		wantFindings(t, g.audit(record.TriggerScheduled), "")
		if open, _ := g.Store.OpenIncidents(t.Context()); len(open) > 0 {
			t.Errorf("still open: %+v", open)
		}
	})
}

func TestNothingIsMissedThatWasNeverPlanned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, "times = ['21:00']")
		g.due()
		sleepUntil(1, "12:00")
		g.configure("")
		wantPlan(t, g.due(), "", "") // the new times have already passed

		sleepUntil(4, "07:00")
		g.audit(record.TriggerLate)
		sleepUntil(4, "08:00")
		wantPlan(t, g.due(), "", "") // dropped
		sleepUntil(4, "08:30")
		backdated := incident.Report{Subject: "a", Since: day(4, "07:50")}
		must(t, g.Incidents.Set(t.Context(), g.Store, incident.RunFailed, true, backdated, time.Now()))
		wantPlan(t, g.due(), "", "")
	})
}

func TestAuditsGoOnAfterTheClockJumps(t *testing.T) {
	g := newRig(t, "adaptive = false")
	at := func(now time.Time) Plan {
		plan, err := Due(t.Context(), g.Store, g.Config.Audit, now)
		must(t, err)
		return plan
	}
	at(day(20, "06:00"))
	wantPlan(t, at(day(2, "06:00")), "", "")
	wantPlan(t, at(day(2, "07:00")), record.TriggerScheduled, "")
	wantPlan(t, at(day(2, "06:00").AddDate(50, 0, 0)), record.TriggerLate, "186 audits")
}

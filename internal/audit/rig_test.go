package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/store"
)

const hookURL = "http://127.0.0.1:1/hook-of-the-owner"

// rig is a home with a store and one channel. Inside synctest its clock starts at midnight, UTC.
type rig struct {
	Auditor
	t        testing.TB
	observed Observation
	runs     int
}

// newRig takes the keys of [audit], and then any further tables.
func newRig(t testing.TB, toml string) *rig {
	t.Helper()
	g := &rig{t: t, observed: Observation{Status: record.Status{Host: "mini", Daemon: record.Daemon{Running: true}}}}
	g.Home = config.Home{Dir: t.TempDir()}
	g.configure(toml)
	var err error
	g.Store, err = store.Open(t.Context(), g.Home.Database())
	must(t, err)
	t.Cleanup(func() { g.Store.Close() })
	return g
}

func (g *rig) configure(toml string) {
	g.t.Helper()
	if !strings.Contains(toml, "[gateway]") {
		toml += "\n[gateway]\nkind = 'none'"
	}
	text := fmt.Appendf(nil, "[[notify]]\nname = 'ops'\nkind = 'webhook'\nurl = %q\n[audit]\ntimezone = 'UTC'\n%s", hookURL, toml)
	cfg, err := config.Parse(g.Home.ConfigFile(), text)
	must(g.t, err)
	g.Config, g.Incidents = cfg, incident.NewTracker(notify.NewRoutes(cfg), incident.Wording{Origin: "mini"})
	g.Mask = func(text string) string { return secret.Mask(text, cfg.Secrets...) }
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (g *rig) update(change func(*store.Tx) error) {
	g.t.Helper()
	must(g.t, g.Store.Update(g.t.Context(), change))
}

// ran records a run that has just ended, and is ok unless it says otherwise.
func (g *rig) ran(run record.Run) {
	g.t.Helper()
	g.runs++
	run.ID = fmt.Sprint("run-", g.runs)
	if run.Verdict == "" {
		run.Verdict = record.VerdictOK
	}
	if !run.Slot.IsZero() {
		run.ID = run.Job + run.Slot.UTC().Format("-20060102T150405Z") // as the scheduler names it
	}
	if run.Source == "" {
		run.Source = record.SourceClawsup
	}
	if run.StartedAt.IsZero() {
		run.StartedAt = time.Now().Add(-run.Duration())
	}
	g.update(func(tx *store.Tx) error {
		_, err := tx.AddRun(run)
		return err
	})
}

// file writes a file, and returns the evidence of it.
func (g *rig) file(name string) []record.Evidence {
	path := filepath.Join(g.Home.Dir, name)
	must(g.t, os.WriteFile(path, []byte("news\n"), 0o600))
	return []record.Evidence{{Kind: record.EvidenceFile, Met: true, Path: path}}
}

// schedule takes the scheduler's step, as a daemon would, and starts nothing.
func (g *rig) schedule(now time.Time) {
	scheduler := jobs.NewScheduler(g.Store, jobs.NewJournal(g.Home))
	_, err := scheduler.Step(g.t.Context(), g.Config, now)
	must(g.t, err)
	must(g.t, scheduler.Save(g.t.Context()))
}

func (g *rig) incident(p incident.Problem, subject string, present bool) {
	g.t.Helper()
	p.After = 0
	must(g.t, g.Incidents.Set(g.t.Context(), g.Store, p, present, incident.Report{Subject: subject}, time.Now()))
}

func (g *rig) audit(trigger record.Trigger) Report {
	g.t.Helper()
	r, err := g.Write(g.t.Context(), g.observed, trigger)
	must(g.t, err)
	r, err = g.Review(g.t.Context(), r)
	must(g.t, err)
	return r
}

func (g *rig) now() Report {
	g.t.Helper()
	return g.audit(record.TriggerManual)
}

// summaries delivers the outbox, and returns the texts of the audits in it.
func (g *rig) summaries() (texts []string) {
	for {
		waiting, err := g.Store.NextMessages(g.t.Context())
		must(g.t, err)
		if len(waiting) == 0 {
			return texts
		}
		for _, m := range waiting {
			m.Delivery = record.DeliveryDelivered
			if m.Kind == record.KindAudit {
				texts = append(texts, m.Text)
			}
			g.update(func(tx *store.Tx) error { return tx.SaveAttempt(m, nil) })
		}
	}
}

func (g *rig) read(name string) string {
	g.t.Helper()
	data, err := os.ReadFile(filepath.Join(g.Home.AuditsDir(), name))
	must(g.t, err)
	return string(data)
}

// day is a time on one of the days of synctest's clock, which count from 1.
func day(n int, clock string) time.Time {
	t, _ := time.Parse("15:04", clock)
	return time.Date(2000, 1, n, t.Hour(), t.Minute(), 0, 0, time.UTC)
}

func sleepUntil(n int, clock string) { time.Sleep(time.Until(day(n, clock))) }

func wantFindings(t *testing.T, r Report, want string) {
	t.Helper()
	if got := strings.Join(formatEach(r.Findings, func(f Finding) string { return f.Code + " " + f.Subject }), ", "); got != want {
		t.Errorf("the findings are %q, want %q\n%s", got, want, r.Markdown())
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

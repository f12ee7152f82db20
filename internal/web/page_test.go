package web

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func (f *fixture) page() string {
	f.t.Helper()
	got := f.ask("GET", "localhost", "/", "")
	if got.Code != 200 {
		f.t.Fatalf("got %d: %s", got.Code, got.Body)
	}
	return got.Body.String()
}

func (f *fixture) shows(texts ...string) {
	f.t.Helper()
	page := f.page()
	for _, text := range texts {
		if !strings.Contains(page, text) {
			f.t.Errorf("the page lacks %q", text)
		}
	}
}

// marks lists the symbols of the runs on the page, from left to right.
func (f *fixture) marks() string {
	var symbols []string
	for _, match := range regexp.MustCompile(`<g class="v-(\w+)"><title>`).FindAllStringSubmatch(f.page(), -1) {
		symbols = append(symbols, match[1])
	}
	return strings.Join(symbols, " ")
}

func TestTheAgentsAbilitiesAreShownOnlyForOpenClaw(t *testing.T) {
	f := newFixture(t)
	f.status.Gateway = record.GatewayStatus{Kind: "openclaw", State: record.GatewayDegraded}
	f.status.Agent = record.UnknownAgent("nothing yet")
	f.status.Agent.Thinks = record.Ability{State: record.AbilityFailing, Detail: "refused sesame", At: f.status.Time.Add(-3 * time.Minute)}
	f.shows(`hears <span class="pill quiet">unknown</span></h2>`, "nothing yet",
		`thinks <span class="pill bad">failing</span> <small>3m ago</small>`, "refused [secret]")

	f.status.Gateway.Kind, f.status.Agent = "generic", record.UnknownAgent("not OpenClaw")
	if page := f.page(); strings.Contains(page, `id="agent"`) {
		t.Errorf("the page has the agent of a generic server:\n%s", page)
	}
}

func TestAChartFollowsItsJobsRuns(t *testing.T) {
	f := newFixture(t)
	f.status.Jobs = []record.JobStatus{{Name: "brief", Source: record.SourceClawsup}}
	runs := 0
	add := func(source record.Source, verdict record.Verdict, unverified bool) {
		runs++
		f.update(func(tx *store.Tx) error {
			_, err := tx.AddRun(record.Run{
				ID: fmt.Sprint(runs), Job: "brief", Source: source, Verdict: verdict, Unverified: unverified,
				StartedAt: f.status.Time.Add(time.Duration(runs-100) * time.Hour), DurationSeconds: float64(30 * runs),
			})
			return err
		})
	}
	expect := func(want string) {
		t.Helper()
		if got := f.marks(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("")
	add(record.SourceClawsup, record.VerdictOK, true)
	add(record.SourceClawsup, record.VerdictZeroWork, false)
	add(record.SourceGateway, record.VerdictFailed, false) // another job of the same name
	expect("unverified zero_work")
	f.shows(`zero work, 1m</title>`, fmt.Sprintf(`height="%d"`, plotHeight/2), "longest\u00a01m")
	for range chartRuns - 1 {
		add(record.SourceClawsup, record.VerdictOK, false)
	}
	expect("zero_work" + strings.Repeat(" ok", chartRuns-1))
	add(record.SourceClawsup, record.VerdictRunning, false)
	f.status.Jobs[0].Running = true
	expect(strings.Repeat("ok ", chartRuns-1) + "running")
}

func TestEveryVerdictHasASymbolAndAColour(t *testing.T) {
	f := newFixture(t)
	style := f.ask("GET", "localhost", "/assets/page.css", "").Body.String()
	for _, verdict := range append(record.Verdicts(), record.VerdictRunning) {
		f.shows(fmt.Sprintf(`<g id="v-%s"`, verdict))
		if !strings.Contains(style, ".v-"+string(verdict)) {
			t.Errorf("%s has no colour", verdict)
		}
	}
}

func TestJobsInTroubleComeFirst(t *testing.T) {
	f := newFixture(t)
	f.status.Jobs = []record.JobStatus{
		{Name: "a"},
		{Name: "b", Verdict: record.VerdictOK},
		{Name: "c", Verdict: record.VerdictInterrupted},
		{Name: "d", Verdict: record.VerdictMissed},
	}
	if got := fmt.Sprint(regexp.MustCompile(`\w</bdi>`).FindAllString(f.page(), -1)); strings.ReplaceAll(got, "</bdi>", "") != "[d c a b]" {
		t.Errorf("got %s", got)
	}
}

func TestTheShortestOutageIsOnTheTimeline(t *testing.T) {
	now := time.Now()
	from, outage := now.Add(-timelineLength), now.Add(-6*time.Hour)
	line := drawTimeline([]record.StateSpan{
		{From: from, To: from.Add(12 * time.Hour)},
		{State: record.GatewayHealthy, From: from.Add(12 * time.Hour), To: outage},
		{State: record.GatewayDown, From: outage, To: outage.Add(time.Second)},
		{State: record.GatewayHealthy, From: outage.Add(time.Second), To: now},
	}, nil, now)
	var got []string
	for _, s := range line.Segments {
		got = append(got, fmt.Sprintf("%v %.1f+%.1f", s.Tone, s.X, s.Width))
	}
	if diff := cmp.Diff([]string{"quiet 0.0+50.0", "good 50.0+25.0", "bad 75.0+0.3", "good 75.3+24.7"}, got); diff != "" {
		t.Error(diff)
	}
	if got := fmt.Sprint(line.Serving, line.Totals); got != "99.9%[{healthy good 11h59m59s} {down bad 1s} {not watched quiet 12h0m0s}]" {
		t.Errorf("got %s", got)
	}
}

func TestAFlappingGatewayIsDrawnInBoundedSpace(t *testing.T) {
	now := time.Now()
	var spans []record.StateSpan
	for at := now.Add(-timelineLength); at.Before(now); at = at.Add(10 * time.Second) {
		spans = append(spans, record.StateSpan{State: record.GatewayStates()[len(spans)%8], From: at, To: at.Add(10 * time.Second)})
	}
	if n := len(drawTimeline(spans, nil, now).Segments); n == 0 || n > timelineSlots {
		t.Errorf("drew %d segments", n)
	}
}

func TestARestartShowsItsStepsAndWhatItWaitsFor(t *testing.T) {
	f := newFixture(t)
	at := f.status.Time.Add(-time.Hour)
	f.update(func(tx *store.Tx) error {
		return errors.Join(
			tx.SaveRestart(record.Restart{
				Request: record.Request{ID: "r1", Task: "set the token to sesame"}, State: record.RestartRolledBack, CreatedAt: at,
				Steps: []record.Step{
					{Name: record.StepRestart, StartedAt: at, EndedAt: at.Add(10 * time.Second)},
					{Name: record.StepVerify, StartedAt: at, EndedAt: at.Add(30 * time.Second), Failed: true, Detail: "exit 78"},
				},
			}),
			tx.SaveRestart(record.Restart{Request: record.Request{ID: "r2"}, State: record.RestartAwaitingApproval, CreatedAt: at}))
	})
	f.shows("<h1>A restart waits for your approval</h1>", "<code>clawsup approve r2</code>",
		"rolled back", "set the token to [secret]", "verify ✕", "exit 78", `class="bad" x="24.8%" width="74.3%"`, "40s")
}

func TestForeignTextStaysText(t *testing.T) {
	const text = "\"'><i-was-here x=`y`>\u202e\x1b"
	f := newFixture(t)
	f.status = record.Status{
		Time: f.status.Time, Host: text, Profile: text, Warnings: []string{text},
		Gateway: record.GatewayStatus{
			Kind: "openclaw", State: record.GatewayDegraded, Detail: text, Version: text, Channels: []record.ChannelState{{Name: text}},
		},
		Agent: record.UnknownAgent(text),
		Jobs: []record.JobStatus{
			{Name: text, Schedule: text, Verdict: record.VerdictFailed, Cause: text, Detail: text, Warning: text},
		},
		Incidents: []record.Incident{{ID: "i", Subject: text, Title: text, Detail: text, Action: text, Fix: text, Evidence: text}},
		Routes:    record.Routes{Channels: []string{text}, Chats: []string{text}, Warning: text},
		Audit:     record.AuditStatus{Last: record.Checkpoint{At: f.status.Time, Headline: text}, Why: text},
	}
	f.update(func(tx *store.Tx) error {
		_, err := tx.AddRun(record.Run{ID: "a", Job: text, Verdict: record.VerdictFailed, Cause: text, StartedAt: f.status.Time})
		restart := record.Restart{Request: record.Request{ID: "r", Task: text}, Reason: text, Steps: []record.Step{{Detail: text}}}
		return errors.Join(err, tx.SaveRestart(restart))
	})
	page := f.page()
	if strings.Contains(page, "<i-was-here") || strings.ContainsAny(page, "\u202e\x1b") {
		t.Errorf("text became markup, or can turn the page around:\n%s", page)
	}
	if n := strings.Count(page, "&lt;i-was-here"); n != 31 {
		t.Errorf("the text is shown %d times, want 31: once for each place", n)
	}
}

func TestThePageOutlastsTheStore(t *testing.T) {
	f := newFixture(t)
	f.status.Gateway.State, f.status.Jobs = record.GatewayDown, []record.JobStatus{{Name: "brief"}}
	f.Store.Close()
	f.shows("<h1>The gateway is down</h1>", "cannot read the history", "brief")
}

func TestNoTextOfTheStatusShowsASecret(t *testing.T) {
	f := newFixture(t)
	f.status.Jobs = []record.JobStatus{{Name: "backup", Verdict: record.VerdictFailed, Detail: "refused sesame"}}
	f.status.Incidents = []record.Incident{{Detail: "sent password: sesame2"}}
	f.shows("refused [secret]", "sent password: [secret]")
	if page := f.page(); strings.Contains(page, "sesame") {
		t.Errorf("the page has the secret:\n%s", page)
	}
}

package web

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clawsup/clawsup/internal/headline"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func (f *fixture) page(path string) string {
	f.t.Helper()
	got := f.ask("GET", "localhost", path, "")
	if got.Code != 200 {
		f.t.Fatalf("%s: got %d: %s", path, got.Code, got.Body)
	}
	return got.Body.String()
}

func (f *fixture) shows(path string, texts ...string) {
	f.t.Helper()
	page := f.page(path)
	for _, text := range texts {
		if !strings.Contains(page, text) {
			f.t.Errorf("%s lacks %q", path, text)
		}
	}
}

// find returns the first group of each match on a page, with spaces between them.
func (f *fixture) find(path, pattern string) string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(f.page(path), -1) {
		found = append(found, match[1])
	}
	return strings.Join(found, " ")
}

func (f *fixture) addRuns(runs ...record.Run) {
	f.t.Helper()
	f.update(func(tx *store.Tx) error {
		_, err := tx.AddRuns(runs)
		return err
	})
}

func TestTheAgentsAbilitiesAreShownOnlyForOpenClaw(t *testing.T) {
	f := newFixture(t)
	f.status.Gateway = record.GatewayStatus{Kind: "openclaw", State: record.GatewayDegraded}
	f.status.Agent = record.UnknownAgent("nothing yet")
	f.status.Agent.Thinks = record.Ability{State: record.AbilityFailing, Detail: "refused sesame", At: f.status.Time.Add(-3 * time.Minute)}
	f.shows("/", `hears <span class="pill quiet">unknown</span></h2>`, "nothing yet",
		`thinks <span class="pill bad">failing</span> <small>3m ago</small>`, "refused [secret]")

	f.status.Gateway.Kind, f.status.Agent = "generic", record.UnknownAgent("not OpenClaw")
	if page := f.page("/"); strings.Contains(page, `id="agent"`) {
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
		if got := f.find("/", `class="v-(\w+)" tabindex`); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("")
	add(record.SourceClawsup, record.VerdictOK, true)
	add(record.SourceClawsup, record.VerdictZeroWork, false)
	add(record.SourceGateway, record.VerdictFailed, false) // another job of the same name
	expect("unverified zero_work")
	f.shows("/", `zero work, 1m</title>`, fmt.Sprintf("v-%dh", barHeight/2), `<a href="./runs/2"`)
	for range stripRuns - 1 {
		add(record.SourceClawsup, record.VerdictOK, false)
	}
	expect("zero_work" + strings.Repeat(" ok", stripRuns-1))
	add(record.SourceClawsup, record.VerdictRunning, false)
	f.status.Jobs[0].Running = true
	expect(strings.Repeat("ok ", stripRuns-1) + "running")
}

func TestEveryVerdictHasASymbolAndAColour(t *testing.T) {
	f := newFixture(t)
	style := f.ask("GET", "localhost", "/assets/page.css", "").Body.String()
	for _, verdict := range append(record.Verdicts(), record.VerdictRunning) {
		f.shows("/", fmt.Sprintf(`<g id="v-%s"`, verdict))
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
	for _, path := range []string{"/", "/jobs"} {
		if got := f.find(path, `(\w)</bdi>`); got != "d c a b" {
			t.Errorf("%s has %s", path, got)
		}
	}
}

func TestTheFrontPageIsSmallHoweverMuchIsWrong(t *testing.T) {
	f := newFixture(t)
	f.status.Gateway.State = record.GatewayDown
	for n := range 500 {
		name := fmt.Sprintf("morning-briefing-%03d", n)
		detail := strings.Repeat("no ", 100)
		f.status.Jobs = append(f.status.Jobs, record.JobStatus{Name: name, Verdict: record.VerdictFailed, Detail: detail})
		f.status.Incidents = append(f.status.Incidents, record.Incident{ID: name, Title: name, Detail: detail})
	}
	f.update(func(tx *store.Tx) (err error) {
		for n := range stripRuns * chartedJobs {
			job := f.status.Jobs[n%chartedJobs].Name
			_, failed := tx.AddRun(record.Run{
				ID: fmt.Sprint(job, "-20300506T120000Z-", n), Job: job, Verdict: record.VerdictFailed,
				StartedAt: f.status.Time, DurationSeconds: 61,
			})
			err = errors.Join(err, failed)
		}
		for n := range timelineSlots / 2 {
			at := f.status.Time.Add(time.Duration(n)*10*time.Minute - headline.DayLength)
			err = errors.Join(err, tx.RecordGatewayState(record.GatewayDown, at.Add(time.Minute)),
				tx.RecordGatewayState(record.GatewayHealthy, at.Add(2*time.Minute)))
		}
		return err
	})
	f.shows("/", "495 more open incidents", "442 more jobs in trouble")
	if size := len(f.page("/")); size >= 100_000 {
		t.Errorf("it has %d bytes", size)
	}
}

func TestTheShortestOutageIsOnTheTimeline(t *testing.T) {
	now := time.Now()
	from, outage := now.Add(-headline.DayLength), now.Add(-6*time.Hour)
	line := drawTimeline(headline.Day{Spans: []record.StateSpan{
		{From: from, To: from.Add(12 * time.Hour)},
		{State: record.GatewayHealthy, From: from.Add(12 * time.Hour), To: outage},
		{State: record.GatewayDown, From: outage, To: outage.Add(time.Second)},
		{State: record.GatewayHealthy, From: outage.Add(time.Second), To: now},
	}}, now)
	var got []string
	for _, s := range line.Segments {
		got = append(got, fmt.Sprintf("%v %.1f+%.1f", s.Tone, s.X, s.Width))
	}
	if diff := cmp.Diff([]string{"quiet 0.0+50.0", "good 50.0+25.0", "bad 75.0+0.3", "good 75.3+24.7"}, got); diff != "" {
		t.Error(diff)
	}
	const want = "watched for 12 hours, serving 99.9%[{healthy good 11h59m59s} {down bad 1s} {not watched quiet 12h0m0s}]"
	if got := fmt.Sprint(line.Coverage, line.Totals); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAFlappingGatewayIsDrawnInBoundedSpace(t *testing.T) {
	now := time.Now()
	var spans []record.StateSpan
	for at := now.Add(-headline.DayLength); at.Before(now); at = at.Add(10 * time.Second) {
		spans = append(spans, record.StateSpan{State: record.GatewayStates()[len(spans)%8], From: at, To: at.Add(10 * time.Second)})
	}
	if n := len(drawTimeline(headline.Day{Spans: spans}, now).Segments); n == 0 || n > timelineSlots {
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
	f.shows("/", "<h1>A restart waits for your approval</h1>", "<code>clawsup approve r2</code>")
	f.shows("/restarts/r2", "<code>clawsup approve r2</code>")
	f.shows("/restarts/r1", "rolled back", "set the token to [secret]", "verify ✕", "exit 78", `class="bad" x="24.8%" width="74.3%"`, "30s")
}

func TestThePageOutlastsTheStore(t *testing.T) {
	f := newFixture(t)
	f.status.Gateway.State, f.status.Jobs = record.GatewayDown, []record.JobStatus{{Name: "brief"}}
	f.status.Incidents = []record.Incident{{ID: "i", Title: "The store has failed"}}
	f.Store.Close()
	f.shows("/", "<h1>The gateway is down</h1>", "cannot read the history", "brief")
	f.shows("/incidents", "The store has failed")
	f.shows("/incidents/i", "The store has failed")
	f.expect(500, "localhost", "/runs/a", "")
}

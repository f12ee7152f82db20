package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
	"github.com/clawsup/clawsup/internal/store"
)

// pastRuns gives a job a history that ends one interval ago, with one letter for each run.
func pastRuns(job string, interval, usual time.Duration, letters string) (runs []record.Run) {
	verdicts := map[rune]record.Verdict{
		'.': record.VerdictOK, '~': record.VerdictOK, 'h': record.VerdictHold, '0': record.VerdictZeroWork,
		'x': record.VerdictFailed, 't': record.VerdictTimeout, 's': record.VerdictSkipped, 'm': record.VerdictMissed,
	}
	for i, letter := range letters {
		share := map[rune]float64{'.': 0.7 + float64(i*i%7)/10, '~': 0.8 + float64(i%3)/10, 'h': 0.2, '0': 0.02, 'x': 0.1, 't': 2}[letter]
		runs = append(runs, record.Run{
			ID: fmt.Sprint(job, i), Job: job, Source: record.SourceClawsup, Verdict: verdicts[letter], Unverified: letter == '~',
			StartedAt: time.Now().Add(time.Duration(i-len(letters)) * interval), DurationSeconds: share * usual.Seconds(),
		})
	}
	return runs
}

// addHistory gives a new account the history that takes weeks to make.
func addHistory(tx *store.Tx) (err error) {
	const day = 24 * time.Hour
	for _, runs := range [][]record.Run{
		pastRuns("morning-brief", day, 4*time.Minute, "..........x......0....."),
		pastRuns("inbox-triage", time.Hour, 50*time.Second, "..hh.h....t..hhh..s..h.."),
		pastRuns("ledger-sync", 6*time.Hour, 12*time.Second, "......m................."),
		pastRuns("notes-backup", day, 30*time.Second, "~~~~~~~~~"),
	} {
		_, failed := tx.AddRuns(runs)
		err = errors.Join(err, failed)
	}
	for _, mark := range []struct {
		minutesAgo time.Duration
		state      record.GatewayState
	}{
		{1500, record.GatewayHealthy}, {1130, record.GatewayDegraded}, {1095, record.GatewayHealthy},
		{560, record.GatewayHung}, {557, record.GatewayHealthy},
	} {
		err = errors.Join(err, tx.RecordGatewayState(mark.state, time.Now().Add(-mark.minutesAgo*time.Minute)))
	}
	return err
}

const pageJobs = `[[job]]
name = "morning-brief"
command = "echo 'Not logged in · Please run /login'"
schedule = "@every 24h"
min_duration = "15s"

[[job]]
name = "ledger-sync"
command = "true"
schedule = "@every 6h"
`

func TestTheStatusPageInChromium(t *testing.T) {
	t.Parallel()
	s := newSite(newHome(t))
	h := s.home
	b := newBrowser(h)
	h.changeStore(addHistory)
	s.configure("child", `poll_interval = "100ms"`, pageJobs, time.Now().Add(3*time.Hour).Format("[audit]\ntimes = ['15:00']"))
	s.startDaemon()
	s.awaitState(record.GatewayHealthy)
	s.greet()
	s.restart("apply the browser profile").exits(0)
	s.awaitWorkingAgent()
	h.run("run", "morning-brief").exits(1)
	expectIncidents(h, "zero_work morning-brief")
	h.run("audit").exits(0)
	s.awaitSent()

	origin := "http://" + h.listen
	b.open(origin + "/")
	text := func(selector string) string { return fmt.Sprintf("document.querySelector(%q).innerText", selector) }
	count := func(selector string) string { return fmt.Sprintf("document.querySelectorAll(%q).length", selector) }
	b.expect(text("h1"), "morning-brief is not working")
	wantText(t, "the agent", b.eval(text("#agent")), "Hears", "Thinks", "Answers", "telegram is connected")
	b.expect(count("#agent .pill.good"), "3")
	wantText(t, "the incident", b.eval(text("#incidents")), "morning-brief", "Not logged in", "Fix")
	wantText(t, "the gateway", b.eval(text("#gateway")), "healthy", "degraded 35m", "hung 3m")
	wantText(t, "the first job", b.eval(text(".job")), "morning-brief", "zero work")
	wantText(t, "the alerts", b.eval(text("#alerts")), "No message is waiting")
	wantText(t, "the restart", b.eval(text("#restarts")), "completed", "apply the browser profile", "validate", "verify")
	wantText(t, "the audit", b.eval(text("#audit")), s.status().Audit.Last.Headline, "Read it")
	wantText(t, "the whole audit", h.get("/audit"), "morning")
	b.expect(count(".job:first-of-type .strip .v-zero_work"), "2")

	for _, view := range []struct {
		name, scheme, background string
		width                    int
	}{
		{"dark", "dark", "rgb(15, 18, 23)", 1080},
		{"phone", "light", "rgb(244, 245, 247)", 360},
		{"light", "light", "rgb(244, 245, 247)", 1080},
	} {
		b.emulate(view.width, view.scheme)
		b.expect("getComputedStyle(document.body).backgroundColor", view.background)
		b.expect("document.documentElement.scrollWidth", fmt.Sprint(view.width))
		b.screenshot(view.name)
	}

	// It refreshes by itself, keeps what the reader folded, and shows a name as text.
	name := `<img src=x onerror="document.title='oops'">` + strings.Repeat("w", 100)
	b.emulate(360, "light")
	b.eval(`document.querySelector("#restarts summary").click()`)
	h.run("run", name, "--", "true").exits(0)
	b.await(count(".job") + " == 5")
	wantText(t, "the jobs", b.eval(text("#jobs")), name)
	b.expect(count("#jobs img, #restarts [open]"), "0")
	b.expect("document.documentElement.scrollWidth", "360")

	const comeBack = `document.dispatchEvent(new Event("visibilitychange"))` // spares the wait for the next refresh
	s.misbehave(standin.Faults{RevokedKey: true})
	s.chat.write(ownerChat, "are you there?")
	expectIncidents(h, "turns_failing agent", "zero_work morning-brief")
	b.eval(comeBack)
	b.await(text("h1") + ` == "Your agent cannot think"`)
	b.expect("document.documentElement.scrollWidth", "360")
	b.screenshot("phone-failing")
	if len(b.consoleErrors) > 0 {
		t.Errorf("the console has errors: %q", b.consoleErrors)
	}

	b.expect(`document.querySelector("#stale").hidden`, "true")
	s.daemon.stop()
	b.eval(comeBack)
	b.await(`!document.querySelector("#stale").hidden && document.title.startsWith("Stale")`)
	wantText(t, "the banner", b.eval(text("#stale")), "does not answer")
	b.screenshot("stale")

	// With a token, a browser that was given it as a password still refreshes.
	h.configureHTTP("token = 'sesame'")
	h.startDaemon()
	b.open("http://me:sesame@" + h.listen + "/?again")
	b.await(`location.search == "?again" && typeof refresh == "function"`)
	b.eval(`markStale("to be cleared") || ` + comeBack)
	b.await(`document.querySelector("#stale").hidden`)

	for _, address := range b.requests {
		if !strings.HasPrefix(strings.Replace(address, "me:sesame@", "", 1), origin+"/") {
			t.Errorf("the page asked for %s", address)
		}
	}
	if len(b.requests) == 0 {
		t.Error("no request was seen")
	}
}

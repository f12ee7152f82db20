package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
	"github.com/clawsup/clawsup/internal/store"
)

// pageSite is a gateway whose agent works, and a browser for its status page.
type pageSite struct {
	*site
	*browser
	front string
}

func openPageSite(t *testing.T, manager string, history func(*store.Tx) error, toml ...string) pageSite {
	t.Parallel()
	s := newSite(newHome(t))
	p := pageSite{s, newBrowser(s.home), "http://" + s.home.listen + "/"}
	s.home.httpKeys = fmt.Sprintf("public_url = %q", p.front)
	s.home.changeStore(history)
	s.open(manager, append(toml, `poll_interval = "100ms"`)...)
	s.greet()
	s.awaitWorkingAgent()
	return p
}

// refresh waits for the page to be refreshed, as it is when the owner comes back to its tab.
func (b *browser) refresh() {
	b.t.Helper()
	b.await(`!refreshing && document.dispatchEvent(new Event("visibilitychange"))`)
	b.await("!refreshing")
}

func TestStatusPageTellsOfLastNightAndOfAPausedOutage(t *testing.T) {
	p := openPageSite(t, "commands", func(tx *store.Tx) error {
		_, err := tx.AddRuns(pastRuns("report", 9*24*time.Hour, time.Minute, "."))
		return errors.Join(err, addStates(tx, []pastState{
			{2000, record.GatewayHealthy}, {660, record.GatewayDown}, {180, record.GatewayHealthy},
		}))
	})
	p.onBothScreens(p.front, func() {
		p.shows("#answer.warn", "The gateway was down for 8 hours", "The agent works now", "proved its work was 9 days ago")
		p.shows("#work", "0 runs")
		p.shows("#outages", "1", "8h in all")
		p.shows("#day", "watched for 24 hours, serving 66.", "Down from")
		p.look("last-night")
	})

	p.home.run("pause").exits(0)
	p.awaitState(record.GatewayPaused)
	p.refresh()
	p.expect(textOf("#answer.warn h1"), "The watch is paused")
	p.signal(syscall.SIGKILL)
	waitFor(t, "the death to be seen", func() bool { return !p.status().Gateway.Up })
	p.home.run("status").says("paused", "the gateway is down")
	p.onBothScreens(p.front, func() {
		p.expect(textOf("#answer.bad h1"), "The gateway is down, and the watch is paused")
		p.expect(countOf("#agent .pill.good"), "0")
		p.shows("#gateway", "The gateway is down", "clawsup unpause")
		p.look("paused-and-down")
	})
}

func TestStatusPageOfANewInstallNamesWhatGoesWrong(t *testing.T) {
	revoked := newWebhook(t)
	revoked.failWith.Store(http.StatusNotFound)
	twoMinutes := func(tx *store.Tx) error { return addStates(tx, []pastState{{2, record.GatewayHealthy}}) }
	p := openPageSite(t, "child", twoMinutes, revoked.toml("pager"))
	p.onBothScreens(p.front, func() {
		p.expect(textOf("#answer.good h1"), "Your agent is working")
		p.shows("#agent", "Hears", "Thinks", "Answers", "telegram is connected")
		p.expect(countOf("#agent h2 small"), "3") // the age of each piece of evidence
		p.expect(countOf("#agent .pill.good"), "3")
		p.expect(`/watched for \d minutes\n/.test(`+textOf("#day")+`) && !`+textOf("main")+`.includes("%")`, "true")
		p.look("new")
	})

	p.home.run("run", "note", "--announce", "--", "true").exits(0)
	alert := p.hook.await(t, "notification_missing").Text
	p.onBothScreens(p.front, func() {
		p.expect(textOf("h1"), "Messages to pager are not getting through")
		p.follow("#incidents h3 a")
		p.shows("#answer", "It refused one: HTTP 404", "Next:", "clawsup ack")
		wantText(t, "the alert", alert, "\n"+p.eval("location.href")+"\n")
		p.look("lost-alert")
	})

	p.browser.open(p.front)
	p.misbehave(standin.Faults{RevokedKey: true})
	p.chat.write(ownerChat, "are you there?")
	p.hook.await(t, "turns_failing")
	p.home.awaitAgent(agentCannotThink)
	p.refresh()
	p.expect(textOf("#answer.bad h1"), "Your agent cannot think")
	expectSame(t, "the errors on the console", p.consoleErrors, nil)

	p.expect(element("#stale")+".hidden", "true")
	p.daemon.stop()
	p.refresh()
	p.expect(`!`+element("#stale")+`.hidden && document.title.startsWith("Stale")`, "true")
	p.shows("#stale", "does not answer")
	p.look("stale")

	// With a token, a browser that was given it as a password still refreshes, and follows links.
	p.home.configureHTTP("token = 'sesame'")
	p.home.startDaemon()
	p.browser.open("http://me:sesame@" + p.home.listen + "/")
	p.eval(`markStale("to be cleared")`)
	p.refresh()
	p.expect(element("#stale")+".hidden", "true")
	p.follow("nav [href$=incidents]")
	p.expect(textOf("h1"), "Incidents")
	for _, address := range p.requests {
		if !strings.HasPrefix(strings.Replace(address, "me:sesame@", "", 1), p.front) {
			t.Errorf("the page asked for %s", address)
		}
	}
}

const pageJobs = `[[job]]
name = "morning-brief"
command = "echo 'Reading the calendar'; echo 'Not logged in · Please run /login'"
schedule = "@every 24h"
expect.file = "~/briefs/{date}.md"

[[job]]
name = "ledger-sync"
command = "true"
schedule = "@every 6h"
`

func TestStatusPageExplainsOnATap(t *testing.T) {
	yesterday := time.Now().Add(-26 * time.Hour)
	p := openPageSite(t, "child", func(tx *store.Tx) error {
		return errors.Join(addHistory(tx), tx.SaveIncident(record.Incident{
			ID: "yesterday", Code: "gateway_hung", Subject: "gateway", Title: "The gateway has stopped answering",
			State: record.IncidentResolved, OpenedAt: yesterday, ResolvedAt: yesterday.Add(3 * time.Minute),
			Track: record.IncidentTrack{Resolution: "killed it, and started a new one"},
		}))
	}, pageJobs, time.Now().Add(3*time.Hour).Format("[audit]\ntimes = ['15:00']"))
	h := p.home
	h.run("audit").exits(0)
	p.restart("turn on hooks", "--no-rehearsal", "--apply-config", p.candidate("hooks.enabled", true)).exits(4)
	p.restart("apply the browser profile").exits(0)
	p.greet()
	p.awaitWorkingAgent()
	h.run("run", "morning-brief").exits(1)
	failed := decode[[]record.Run](h.run("runs", "morning-brief", "--json").exits(0))[0]
	expectIncidents(h, "zero_work morning-brief")
	h.run("audit").exits(0)
	p.awaitSent()

	p.onBothScreens(p.front, func() {
		p.expect(textOf("#answer.bad h1"), "morning-brief is not working")
		p.expect("getComputedStyle(document.body).backgroundColor", either(p.touch, "rgb(15, 18, 23)", "rgb(244, 245, 247)"))
		p.shows("#day", "degraded 35m", "hung 3m", "went wrong", "Tokens spent")
		p.shows("#restarted", "2")
		p.look("front")
	})

	// None of the rest needs JavaScript.
	call[struct{}](p.browser, "Emulation.setScriptExecutionDisabled", `{"value": true}`)
	showsTheRun := func() {
		p.shows("#answer", "morning-brief", "Not logged in", "Next:", failed.StartedAt.Local().Format("15:04"))
		p.shows("#evidence", "not met", "briefs")
		p.shows("#output", "Reading the calendar\nNot logged in")
	}
	p.onBothScreens(p.front, func() {
		p.expect(element(".strip a:last-child")+".getBoundingClientRect().width >= "+either(p.touch, "24", "20"), "true")
		p.follow(".strip a:last-child")
		showsTheRun()
		p.look("run")
		p.follow("#answer .links a")
		p.expect("location.pathname", "/jobs/morning-brief")
		p.expect(countOf(".plot .v-zero_work .mark")+` + " of " + `+countOf(".plot a"), "2 of 24")
		p.look("job")
		p.followByKeyboard("#runs a")
		showsTheRun()
	})
	p.onBothScreens(p.front, func() {
		p.follow("#restarts li:nth-child(2) a")
		p.shows("#answer", "rolled back", "turn on hooks", "Restored the last good config", "Changed keys: hooks")
		p.shows("#last-lines", hooksError)
		p.shows("#steps", "verify ✕", "rollback")
		p.look("restart")
	})
	p.onBothScreens(p.front+"audit", func() {
		p.shows("#report h1", "Audit of", "you")
		p.shows("#report table", "morning-brief")
		p.expect(`/^#|\*\*|\| -/m.test(`+textOf("#report")+`)`, "false")
		p.look("audit")
		p.follow("nav [href$=audits]")
		p.expect(countOf("#audits li"), "2")
		p.look("audits")
		p.follow("#audits li:last-child a")
		p.expect(textOf("#report")+`.includes("Not logged in")`, "false") // it is the earlier one
		p.follow("nav [href$=incidents]")
		p.shows("#open", "morning-brief")
		p.look("incidents")
		p.follow("#incident-yesterday a")
		p.shows("#answer", "The gateway has stopped answering", "over", "clawsup killed it", "1d 2h ago")
	})
	wantText(t, "the audit as text", h.get("/audit"), "# Audit of", "| morning-brief")

	// An alert leads to its own page, and a wrong address leads back.
	_, link, _ := strings.Cut(p.hook.await(t, "zero_work, morning-brief").Text, p.front)
	p.onBothScreens(p.front+strings.Fields(link)[0], func() {
		showsTheRun()
		p.look("incident")
	})
	p.onBothScreens(p.front+"runs/no/such", func() {
		p.look("not-found")
		p.follow("#answer a")
		p.expect("location.href", p.front)
	})
}

func TestStatusPageFoldsManyJobsAndKeepsTheView(t *testing.T) {
	p := openPageSite(t, "child", func(tx *store.Tx) (err error) {
		for n := range 37 {
			letters := either(n%12 == 11, ".....x", "......")
			_, failed := tx.AddRuns(pastRuns(fmt.Sprintf("job-%02d", n), time.Hour, time.Minute, letters))
			err = errors.Join(err, failed)
		}
		return err
	})
	expectIncidents(p.home, "run_failed job-11", "run_failed job-23", "run_failed job-35")
	p.onBothScreens(p.front, func() {
		p.shows("#jobs", "job-11", "job-23", "job-35", "34 jobs with nothing for you to do")
		p.expect(textOf("#jobs")+`.includes("job-00")`, "false")
		p.expect(element("#jobs")+".offsetHeight < 800", "true")
		p.look("many-jobs")
	})

	// A job fails, which adds an incident and a chart above what is being read. Its name stays text.
	p.onBothScreens(p.front, func() {
		name := `<img src=x onerror="document.title='oops'">/` + p.screen + strings.Repeat("w", 100)
		const read = `[id="jobs/job-20"]`
		p.tap("#folded-jobs summary")
		p.await(element("#folded-jobs") + ".open")
		p.eval(element(read) + `.scrollIntoView({block: "center"})`)
		p.eval("getSelection().selectAllChildren(" + element(read+" bdi") + ")")
		position := "Math.round(" + element(read) + ".getBoundingClientRect().top)"
		was, scrolled := p.eval(position), p.eval("scrollY")
		p.home.run("run", name, "--", "false").exits(1)
		p.hook.await(t, p.screen)
		p.refresh()
		p.expect("Math.abs("+position+" - "+was+") <= 1 && scrollY > "+scrolled, "true")
		p.expect("getSelection()", "job-20")
		p.shows("#jobs", name, "job-00")
		p.expect(countOf("main img"), "0")
		p.look("unfolded")

		// What has been patched is what a new visit would show.
		outline := `[...document.querySelectorAll("main *")].map(e => e.tagName + e.id + e.getAttribute("href"))`
		patched := p.eval(outline)
		p.browser.open(p.front)
		p.expect(outline, patched)
		p.follow(`.job[id*="` + p.screen + `"] h3 a`)
		p.expect(textOf("h1"), name)
	})
	expectSame(t, "the errors on the console", p.consoleErrors, nil)
}

func TestStatusPageCountsACrashThatItsManagerMendsAtOnce(t *testing.T) {
	s := openSite(t, "child")
	s.restart("a restart is no outage").exits(0)
	wantText(t, "the page", s.home.get("/"), "<dt>Outages</dt><dd><b>none</b>")
	s.misbehave(standin.Faults{SlowStart: time.Second})
	s.signal(syscall.SIGKILL)
	s.hook.await(t, "Resolved: ")
	wantText(t, "the page", s.home.get("/"), "<dt>Outages</dt><dd><b>1</b>", "Down from")
}

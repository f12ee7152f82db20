package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

// openIncidents lists each open incident as its code and subject.
func (h *home) openIncidents() (lines []string) {
	h.t.Helper()
	for _, i := range decode[[]record.Incident](h.run("incidents", "--json").exits(0)) {
		lines = append(lines, i.Code+" "+i.Subject)
	}
	return lines
}

func (h *home) outbox() record.Outbox {
	h.t.Helper()
	return decode[record.Status](h.run("status", "--json").exits(0)).Outbox
}

func idsOf(messages []received) (ids []string) {
	for _, m := range messages {
		ids = append(ids, m.ID)
	}
	return ids
}

func TestNotifyTestShowsEachAnswer(t *testing.T) {
	t.Parallel()
	h, good, bad := newHome(t), newWebhook(t), newWebhook(t)
	h.configure(jobsOnly)
	h.run("notify", "test").exits(1).says("add a [[notify]] entry")
	h.run("status").exits(0).says("Nothing could reach the owner")

	h.configure(jobsOnly,
		"[[notify]]\nname = \"pager\"\nkind = \"slack\"\nurl = \"hooks/never-print-this\"",
		"[[notify]]\nname = \"phone\"\nkind = \"telegram\"\nchat_id = 1")
	if r := h.run("config", "check").exits(2).says("pager", "phone", "token"); strings.Contains(r.String(), "never-print-this") {
		t.Errorf("the URL was printed: %v", r)
	}

	bad.url += "/never-print-this"
	bad.failWith.Store(http.StatusForbidden)
	h.configure(jobsOnly, good.toml("ops"), bad.toml("old"), "[[notify]]\nkind = \"command\"\ncommand = \"cat >>~/paged\"")
	for _, withDaemon := range []bool{false, true} {
		if withDaemon {
			h.startDaemon()
		}
		r := h.run("notify", "test", "--json").exits(1)
		expectSame(t, "the trials", decode[[]record.ChannelTest](r), []record.ChannelTest{
			{Channel: "ops", Kind: "webhook", Delivered: true, Answer: "HTTP 200"},
			{Channel: "old", Kind: "webhook", Answer: "HTTP 403"},
			{Channel: "command", Kind: "command", Delivered: true, Answer: "exit 0"},
		})
	}
	bad.failWith.Store(0)
	h.run("notify", "test").exits(0).says("old", "delivered")
	if n := strings.Count(readFile(t, h.path("paged")), "This is a test"); n != 3 || len(good.containing("by way of ops")) != 3 {
		t.Errorf("of three tests, the command got %d and the webhook %+v", n, good.containing(""))
	}
	if open := h.openIncidents(); open != nil || h.outbox() != (record.Outbox{}) {
		t.Errorf("a test left something behind: %q, %+v", open, h.outbox())
	}
}

func TestOutboxSurvivesAKilledDaemon(t *testing.T) {
	t.Parallel()
	h, live, dead := newHome(t), newWebhook(t), newWebhook(t)
	dead.failWith.Store(http.StatusServiceUnavailable)
	h.configure(jobsOnly, live.toml("live"), dead.toml("dead"))
	daemon := h.startDaemon()
	jobs := []string{"first", "second", "third"}
	for _, job := range jobs {
		h.run("run", job, "--announce", "--", "sh", "-c", "echo ran >>~/runs").exits(0)
		live.await(t, job)
	}
	tried := dead.refused.await(t, "first")
	waitFor(t, "the live channel's messages to be recorded", func() bool { return h.outbox().Pending == len(jobs) })
	daemon.kill()
	h.run("notify", "retry").exits(1).says("3 waiting", "dead", "HTTP 503")

	dead.failWith.Store(0)
	h.startDaemon()
	dead.await(t, "third")
	h.run("notify", "retry").exits(0).says("empty")
	var announced []received
	for _, job := range jobs {
		announced = append(announced, live.containing(job)...)
	}
	expectSame(t, "the order of the messages", idsOf(dead.containing("")), idsOf(announced))
	if len(announced) != len(jobs) || tried.ID != announced[0].ID || len(dead.refused.containing("second")) > 0 {
		t.Errorf("sent %+v, after trying %+v", announced, dead.refused.containing(""))
	}
	if runs := readFile(t, h.path("runs")); runs != "ran\nran\nran\n" {
		t.Errorf("the work was run again: %q", runs)
	}
}

func TestARefusingChannelIsOneIncidentUntilItIsMended(t *testing.T) {
	t.Parallel()
	h, other, revoked := newHome(t), newWebhook(t), newWebhook(t)
	revoked.url += "/never-print-this"
	revoked.failWith.Store(http.StatusNotFound)
	h.configure(jobsOnly, other.toml("other"), revoked.toml("revoked"))
	h.run("incidents").exits(0).says("No open incidents")
	daemon := h.startDaemon()
	h.run("run", "brief", "--announce", "--", "true").exits(0)

	alert := other.await(t, "notification_missing")
	parts := []string{"Messages to revoked are not getting through\nIt refused one: HTTP 404", "profile default)", "\nclawsup keeps",
		"Next: Fix the channel, then run `clawsup notify retry`"}
	for _, part := range parts {
		if !strings.Contains(alert.Text, part) || alert.Kind != "alert" {
			t.Errorf("want %q in %+v", part, alert)
		}
	}
	waitFor(t, "the alert to be recorded", func() bool { return h.outbox() == record.Outbox{Failed: 1} })
	daemon.kill()
	h.run("incidents").exits(0).says("Messages to revoked", "notification_missing", "the daemon is not running")
	h.startDaemon()
	expectSame(t, "the open incidents", h.openIncidents(), []string{"notification_missing revoked"})
	shown := h.run("status").says("notification_missing", "1 failed").String() + h.run("incidents", "--json").String()
	shown += h.get("/metrics") + readFile(t, filepath.Join(h.dir, "logs", "clawsup.log")) + alert.Text
	if strings.Contains(shown, "never-print-this") {
		t.Errorf("the URL is shown in %s", shown)
	}
	if tries := revoked.refused.containing(""); len(tries) != 1 {
		t.Errorf("a refusal was tried again: %+v", tries)
	}

	revoked.failWith.Store(0)
	h.run("notify", "retry").exits(0)
	revoked.await(t, "brief")
	other.await(t, "Resolved: ")
	h.run("incidents", "--all").exits(0).says("resolved", "notification_missing")
	if messages := other.containing("notification_missing"); len(messages) != 2 || h.openIncidents() != nil {
		t.Errorf("want one alert and one recovery, and got %+v", messages)
	}
}

func TestTheGatewaysBotCarriesWhatTheGatewayCannot(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	g := newStandin(h)
	bot := g.bot
	g.edit("channels.telegram.botToken", nil)
	h.configure(g.toml("rpc"))
	gateway := g.runByHand()
	h.run("status").exits(0).says("Nothing could reach the owner when the gateway is down")
	h.run("doctor").says("no_independent_channel")

	g.edit("channels.telegram.botToken", botToken)
	if found, _ := h.findings(); strings.Contains(fmt.Sprint(found), "no_independent_channel") {
		t.Errorf("with a bot, doctor finds %q", found)
	}
	h.startDaemon()
	h.run("status").exits(0).says("straight through its bot")
	h.run("run", "early", "--", "false").exits(1)
	g.chat.await(t, "early")
	waitFor(t, "the gateway to confirm it", func() bool { return h.outbox().Pending == 0 }) // or the bot would rightly repeat it

	// The edit that broke the gateway does not hide its bot.
	g.edit("nonsense", true)
	gateway.kill()
	h.run("run", "late", "--", "false").exits(1)
	if sent := bot.await(t, "late"); sent.To != ownerChat || len(bot.containing("early")) > 0 {
		t.Errorf("the bot sent %+v", bot.containing(""))
	}
	r := h.run("notify", "test").exits(1).says("the gateway's bot", "delivered", "failed")
	if strings.Contains(r.String()+readFile(t, h.path("daemon.out")), botToken) {
		t.Errorf("the token is shown: %v", r)
	}

	g.edit("nonsense", nil)
	g.runByHand()
	h.run("notify", "retry").exits(0)
	if twice := g.chat.containing("run_failed, late"); len(twice) > 0 {
		t.Errorf("the gateway sent it again: %+v", twice)
	}
}

func TestABadEditOfOurOwnConfigIsToldByTheOldOne(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	h.configure(jobsOnly, hook.toml("ops"))
	h.startDaemon()
	h.configure(jobsOnly, hook.toml("ops"), "knid = 1")
	if alert := hook.await(t, "clawsup_config_invalid"); !strings.Contains(alert.Text, "knid") {
		t.Errorf("the alert is %q", alert.Text)
	}
	h.configure(jobsOnly, hook.toml("ops"))
	hook.await(t, "Resolved: ")
}

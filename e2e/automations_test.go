package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// neverPoll leaves only the gateway's events, and a new connection, to bring news.
const neverPoll = `poll_interval = "1h"`

// standinCron writes the stand-in's jobs and their history.
type standinCron struct {
	g *standinGateway
	standin.Cron
}

func encodeJSON(t testing.TB, o object) json.RawMessage {
	data, err := json.Marshal(o)
	must(t, err)
	return data
}

// laterMillisecond returns the time once the present millisecond is over, because runs are told apart by their start.
func laterMillisecond(t testing.TB) time.Time {
	now := time.Now().UnixMilli()
	waitFor(t, "the next millisecond", func() bool { return time.Now().UnixMilli() > now })
	return time.Now()
}

func (c *standinCron) addJobs(names ...string) {
	for _, name := range names {
		c.Jobs = append(c.Jobs, encodeJSON(c.g.t, object{
			"id": "id-" + name, "name": name, "enabled": true,
			"schedule": object{"kind": "cron", "expr": "0 7 * * *"},
			"payload":  object{"kind": "agentTurn", "model": "mock/primary"},
			"state":    object{"nextRunAtMs": time.Now().Add(time.Hour).UnixMilli()},
		}))
	}
	c.save()
}

// addRun adds a row for a run that was delivered, with these fields changed.
func (c *standinCron) addRun(name string, fields object) {
	began := laterMillisecond(c.g.t)
	row := object{"jobId": "id-" + name, "runId": "by-hand", "runAtMs": began.UnixMilli(), "durationMs": 1,
		"status": "ok", "summary": "news",
		"provider": "mock", "model": "primary", "usage": object{"total_tokens": 100}, "deliveryStatus": "delivered",
		"delivery": object{"resolved": object{"ok": true, "channel": "telegram", "to": guestChat}}}
	maps.Copy(row, fields)
	c.Runs = slices.Insert(c.Runs, 0, encodeJSON(c.g.t, row))
}

func (c *standinCron) save() { must(c.g.t, c.g.dir.SetCron(c.Cron)) }

func TestGatewayRunsAreFollowedAcrossRestarts(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	g := newStandin(h)
	cron := &standinCron{g: g}
	loggedOut := object{"status": "error", "error": "401 for " + gatewayToken, "errorReason": "auth",
		"deliveryStatus": "unknown", "usage": nil}
	cron.addRun("digest", loggedOut)
	cron.addJobs("brief", "digest")
	gateway := g.runByHand()
	h.configure(g.toml("rpc", neverPoll), hook.toml("ops"))
	daemon := h.startDaemon()
	expectRun(h, "digest", "failed auth none")
	h.run("status").says("brief (gateway)", "never run")
	expectSame(t, "incidents from old history", h.openIncidents(), nil)

	cron.addRun("brief", object{"model": "backup"})
	cron.save()
	hook.await(t, "answered by mock/backup instead of mock/primary, and spent 100 tokens")

	// More than two pages of history pass while both are away, and one job is lost.
	daemon.kill()
	gateway.kill()
	for range 120 {
		cron.addRun("brief", nil)
	}
	cron.addRun("brief", loggedOut)
	cron.Jobs = cron.Jobs[:1]
	cron.save()
	g.runByHand()
	h.startDaemon()
	expectIncidents(h, "automation_vanished gateway cron", "turns_failing agent")
	hook.await(t, "401 for [secret]\nThat is why brief failed")
	hook.await(t, "no longer has digest (0 7 * * *)")
	expectSame(t, "runs", len(decode[[]record.Run](h.run("runs", "-n", "0", "--json").exits(0))), len(cron.Runs))
	for _, line := range []string{
		`clawsup_job_runs_total{job_name="brief",verdict="ok"} 121`,
		`clawsup_job_fallbacks_total{job_name="brief"} 1`,
		`clawsup_job_tokens_total{job_name="brief",model="mock/primary"} 12000`,
	} {
		waitFor(t, line, func() bool { return strings.Contains(h.get("/metrics"), line+"\n") })
	}
	expectSame(t, "model requests", len(g.model.containing("")), 0)
}

func TestRefusedReplyIsCaughtUp(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	g := newStandin(h)
	cron := &standinCron{g: g}
	cron.addJobs("brief")
	g.misbehave(standin.Faults{RefuseSend: true})
	g.runByHand()
	h.configure(g.toml("rpc", neverPoll), hook.toml("ops"))
	daemon := h.startDaemon()
	cron.addRun("brief", object{"summary": "**Private** news", "deliveryStatus": "not-delivered", "deliveryError": "(403: Forbidden)"})
	cron.save()
	hook.await(t, "notification_missing, brief")
	awaitDelivery(h, "brief", record.DeliveryFailed)

	daemon.kill()
	h.startDaemon()
	g.clearFaults()
	h.run("notify", "retry")
	awaitDelivery(h, "brief", record.DeliveryDelivered)
	expectIncidents(h)
	if got := g.chat.containing("Private"); len(got) != 1 || got[0].To != guestChat || !strings.HasSuffix(got[0].Text, "**Private** news") {
		t.Errorf("want it once, as written, in the job's chat; got %+v", got)
	}
	expectSame(t, "copies elsewhere, and model requests", len(hook.containing("Private"))+len(g.model.containing("")), 0)
}

func TestChangedShapeIsUnknownWithOneWarning(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	g := newStandin(h)
	cron := &standinCron{g: g}
	const escape = "\x1b[2J"
	cron.addJobs("new-field", "new-status", "new-type", "简报"+escape)
	g.runByHand()
	h.configure(g.toml("rpc", neverPoll), hook.toml("ops"))
	h.startDaemon()
	cron.addRun("new-field", object{"mood": []int{1}})
	cron.addRun("new-status", object{"status": "succeeded"})
	cron.addRun("new-type", object{"status": object{"word": "ok"}})
	cron.addRun("简报"+escape, object{"summary": escape})
	cron.Runs = append(cron.Runs, json.RawMessage(`{}`))
	cron.save()

	expectRun(h, "简报"+escape, "ok - delivered")
	expectRun(h, "new-field", "ok - delivered")
	expectRun(h, "new-status", "unknown - none")
	expectRun(h, "new-type", "unknown - none")
	hook.await(t, "automation_unreadable")
	expectIncidents(h, "automation_unreadable gateway cron")
	expectSame(t, "alerts", len(hook.containing("")), 1)
	if shown := h.run("runs").says("简报").stdout + h.run("status").stdout; strings.Contains(shown, escape) {
		t.Errorf("a job's name can drive the terminal: %q", shown)
	}
}

func TestSmoke(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	g := newStandin(h)
	h.configure(g.toml("rpc"))
	h.run("smoke").exits(1).says("gateway   failed", "clawsup status")
	h.run("smoke", "--to", "4242").exits(2).says("such as telegram:4242")
	h.run("smoke", "--timeout", "0s").exits(2).says("above zero")

	g.runByHand()
	h.run("smoke").exits(0).says("turn      ok", "runner         embedded")
	expectSame(t, "messages and model requests", []int{len(g.chat.containing("")), len(g.model.containing(""))}, []int{0, 1})
	if asked := g.model.containing("")[0].To; !strings.HasPrefix(asked, "agent:main:clawsup-smoke-") {
		t.Errorf("the turn ran in %s", asked)
	}
	h.run("smoke", "--deliver").exits(0).says("sent a message to telegram:" + ownerChat)
	h.run("smoke", "--to", "telegram:403").exits(1).says("delivery  failed", "Forbidden")

	g.misbehave(standin.Faults{FailTurn: true})
	result := decode[record.Smoke](h.run("smoke", "--deliver", "--json").exits(1))
	if last := result.Layers[len(result.Layers)-1]; result.OK || last.Name != "turn" || !strings.Contains(last.Detail, "mock failure") {
		t.Errorf("got %+v", result)
	}
	expectSame(t, "messages", len(g.chat.containing("clawsup smoke")), 1)

	h.configure(jobsOnly)
	h.run("smoke").exits(2).says(`gateway.kind is "none"`)
}

// awaitRun returns the latest run of one of the gateway's jobs, once there is one.
func awaitRun(h *home, job string) record.Run {
	h.t.Helper()
	var runs []record.Run
	waitUpTo(h.t, 2*time.Minute, "a run of "+job, func() bool {
		runs = decode[[]record.Run](h.run("runs", job, "--json").exits(0))
		return len(runs) > 0
	})
	return runs[0]
}

// expectRun compares a job's run with "verdict cause delivery".
func expectRun(h *home, job, want string) record.Run {
	h.t.Helper()
	run := awaitRun(h, job)
	if got := fmt.Sprint(run.Verdict, " ", cmp.Or(run.Cause, "-"), " ", run.Delivery); got != want || run.Source != record.SourceGateway {
		h.t.Errorf("%s is %q, want %q: %+v", job, got, want, run)
	}
	return run
}

func awaitDelivery(h *home, job string, want record.Delivery) {
	h.t.Helper()
	waitFor(h.t, fmt.Sprintf("the message of %s to be %s", job, want), func() bool { return awaitRun(h, job).Delivery == want })
}

// expectIncidents waits until exactly these are open.
func expectIncidents(h *home, want ...string) {
	h.t.Helper()
	var open []string
	slices.Sort(want)
	defer func() {
		if !slices.Equal(open, want) {
			h.t.Logf("open instead: %q", open)
		}
	}()
	waitFor(h.t, fmt.Sprintf("the incidents %q", want), func() bool {
		open = slices.Sorted(slices.Values(h.openIncidents()))
		return slices.Equal(open, want)
	})
}

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// watchAgent starts a daemon that reads the agent's signals each second.
func (g *realGateway) watchAgent(hook *webhook) {
	const intervals = "[gateway]\npoll_interval = \"1s\"\nprobe_interval = \"1s\"\nfailures = 30"
	g.home.configure(intervals, "[watch]\nstuck_after = \"20s\"", hook.toml("ops"))
	g.home.startDaemon()
}

// Each boot is slow, so one agent suffers every fault in turn, and is its own healthy twin in between.
func TestAgentOfRealGateway(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	h, hook := newHome(t), newWebhook(t)
	g := newRealGateway(h, currentOpenClaw)
	g.install()
	pid := g.mainPID()
	g.watchAgent(hook)
	h.awaitAgent("ok unknown unknown, healthy")
	g.model.never(t, "")
	g.greet()
	h.awaitAgent(agentWorks)

	g.chat.failWith.Store(http.StatusForbidden)
	g.chat.write(ownerChat, "are you there?")
	h.awaitAgent("ok ok failing, degraded")
	hook.await(t, "replies_failing")
	g.chat.failWith.Store(0)
	g.chat.write(ownerChat, "and now?")
	h.awaitAgent(agentWorks)

	g.chat.write(ownerChat, "@@sleep:600@@")
	hook.await(t, "conversation_stuck")
	h.awaitAgent(agentCannotThink)
	g.chat.write(ownerChat, "/stop")
	h.awaitAgent(agentWorks)

	g.model.keys.accept()
	g.chat.write(ownerChat, "are you there?")
	hook.await(t, "key or login is refused")
	h.awaitAgent(agentCannotThink)
	if !g.ready() {
		t.Error("the port noticed the revoked key, so this test shows nothing")
	}
	g.model.keys.accept(apiKey)
	waitUpTo(t, bootTimeout, "the gateway's cooldown to end", func() bool { return h.run("smoke").code == 0 })
	h.awaitAgent(agentWorks)

	var codes []string
	for _, i := range g.allIncidents() {
		codes = append(codes, i.Code+" "+string(i.State))
	}
	slices.Sort(codes)
	if got := strings.Join(codes, ", "); got != "conversation_stuck resolved, replies_failing resolved, turns_failing resolved" {
		t.Errorf("the incidents are %s", got)
	}
	if alerts := hook.ofKind("alert"); len(alerts) != 3 || g.mainPID() != pid {
		t.Errorf("there were %d alerts, and pid %d became %d", len(alerts), pid, g.mainPID())
	}
}

// What that release does not tell is unknown.
func TestAgentOfOlderRealGateway(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_OLDER", "1, after `e2e/install-rig.sh "+olderOpenClaw+"`")
	if !inSystemd(t) {
		return
	}
	h, hook := newHome(t), newWebhook(t)
	g := newRealGateway(h, olderOpenClaw)
	g.install()
	g.watchAgent(hook)
	h.awaitAgent("ok unknown unknown, healthy")
	g.greet()
	h.awaitAgent("ok ok unknown, healthy")
	hook.never(t, "")
}

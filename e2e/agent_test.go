package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// awaitAgent waits until `clawsup status` gives these states of hears, thinks and answers, and of the gateway.
func (h *home) awaitAgent(want string) (status record.Status) {
	h.t.Helper()
	defer func() {
		if h.t.Failed() {
			h.t.Logf("the agent was last %+v, and the gateway %s", status.Agent, status.Gateway.State)
		}
	}()
	waitUpTo(h.t, bootTimeout, "the agent to be "+want, func() bool {
		status = decode[record.Status](h.run("status", "--json"))
		a := status.Agent
		return fmt.Sprintf("%s %s %s, %s", a.Hears.State, a.Thinks.State, a.Answers.State, status.Gateway.State) == want
	})
	return status
}

const (
	agentWorks       = "ok ok ok, healthy"
	agentCannotThink = "ok failing ok, degraded"
)

func TestAgentWithNoEvidenceIsUnknown(t *testing.T) {
	t.Parallel()
	s := newSite(newHome(t))
	s.configure("child", `poll_interval = "100ms"`)
	s.startDaemon()
	s.home.awaitAgent("ok unknown unknown, healthy")
	s.model.never(t, "")
	s.greet()
	if agent := s.home.awaitAgent(agentWorks).Agent; agent.Hears.At.IsZero() || agent.Thinks.At.IsZero() || agent.Answers.At.IsZero() {
		t.Errorf("the evidence has no time: %+v", agent)
	}
}

func TestRevokedKeyIsOneIncidentUntilAGoodTurn(t *testing.T) {
	d := newDeadman(t)
	s := openSite(t, "child", `poll_interval = "100ms"`, d.toml())
	s.home.awaitAgent(agentWorks)

	s.misbehave(standin.Faults{RevokedKey: true})
	s.chat.write(ownerChat, "are you there?")
	s.hook.await(t, "key or login is refused")
	s.home.awaitAgent(agentCannotThink)
	pings := d.pings.Load()
	if metrics := s.home.get("/metrics"); !strings.Contains(metrics, `clawsup_agent_ok{ability="thinks"} 0`) {
		t.Error("the metrics do not say that the agent cannot think")
	}

	// Neither the gateway's cooldown, nor a new daemon, nor a new gateway is news or a cure.
	s.awaitSent()
	s.chat.write(ownerChat, "hello?")
	s.daemon.kill()
	s.home.awaitAgent(agentCannotThink)
	s.startDaemon()
	s.restart("try a restart").exits(0)
	s.awaitEnd("try a restart", record.RestartCompleted)
	s.home.awaitAgent(agentCannotThink)
	s.hook.once(t, "turns_failing")
	if now := d.pings.Load(); now > pings+1 { // one may have been on its way
		t.Errorf("%d pings went out while the agent could not think", now-pings)
	}

	s.misbehave(standin.Faults{ModelStatus: http.StatusPaymentRequired})
	s.chat.write(ownerChat, "with the new key?")
	s.hook.await(t, "has no credit")

	s.clearFaults()
	s.home.run("smoke").exits(0)
	s.hook.await(t, "Resolved")
	s.home.awaitAgent(agentWorks)
	d.awaitPings(t, 2)
	s.wantBoots(2)
}

func TestRestartsTestTurnShowsThatANewKeyWorks(t *testing.T) {
	s := openSite(t, "child", `poll_interval = "100ms"`)
	s.misbehave(standin.Faults{NewKey: "the-new-key"})
	s.chat.write(ownerChat, "are you there?")
	s.hook.await(t, "turns_failing")
	s.restart("use the new key", "--apply-config", s.candidate("models.providers.mock.apiKey", "the-new-key")).exits(0)
	if r := s.awaitEnd("use the new key", record.RestartCompleted); r.Evidence.TurnSucceededAt.IsZero() {
		t.Errorf("the evidence is %+v", r.Evidence)
	}
	s.hook.await(t, "Resolved")
	s.home.awaitAgent(agentWorks)
}

func TestLiveEditThatBreaksTheAgentIsNamed(t *testing.T) {
	for key, tt := range map[string]struct{ value, code string }{
		"agents.defaults.model.primary": {"mock/primry", "turns_failing"},
		"channels.telegram.botToken":    {"111:mistyped", "channel_down"},
	} {
		t.Run(key, func(t *testing.T) {
			s := openSite(t, "child", `poll_interval = "100ms"`)
			s.home.awaitAgent(agentWorks)
			s.edit(key, tt.value)
			s.chat.write(ownerChat, "are you there?")
			if alert := s.hook.await(t, tt.code).Text; !strings.Contains(alert, key) || strings.Contains(alert, "111:mistyped") {
				t.Errorf("the alert is %q", alert)
			}
			if boots := len(s.boots()); boots != 1 {
				t.Errorf("the gateway started %d times", boots)
			}
		})
	}
}

func TestRefusedLoginExplainsEachJobsFailure(t *testing.T) {
	t.Parallel()
	s := newSite(newHome(t))
	s.openWithCron("")
	for _, job := range []string{"digest", "curator"} {
		s.cron.addRun("", object{"jobId": job, "jobName": job, "status": "error", "errorReason": "auth", "usage": nil,
			"error": "Authentication failed (provider returned HTTP 401).", "deliveryStatus": "unknown"})
	}
	waitFor(t, "one incident that names both jobs", func() bool {
		open := s.status().Incidents
		return len(open) == 1 && open[0].Code == "turns_failing" && strings.Contains(open[0].Detail, "digest and curator failed")
	})
	s.home.awaitAgent(agentCannotThink)
	s.chat.write(ownerChat, "and now?")
	s.hook.await(t, "Resolved")
	if alerts := s.alerts(); len(alerts) != 1 {
		t.Errorf("the alerts are %+v", alerts)
	}
}

func TestFailedJobDoesNotStopThePings(t *testing.T) {
	d := newDeadman(t)
	s := openSite(t, "child", `poll_interval = "100ms"`, d.toml())
	s.home.run("run", "backup", "--", "false").exits(1)
	s.hook.await(t, "run_failed")
	d.awaitPings(t, 3)
}

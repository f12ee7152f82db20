package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// awaitWorkingAgent waits until the daemon has evidence of all three abilities.
func (s *site) awaitWorkingAgent() {
	s.t.Helper()
	waitFor(s.t, "the agent to hear, think and answer", func() bool {
		agent := s.status().Agent
		return agent.Hears.State == record.AbilityOK && agent.Thinks.State == record.AbilityOK && agent.Answers.State == record.AbilityOK
	})
}

func TestEveryViewSaysWhetherTheAgentThinks(t *testing.T) {
	t.Parallel()
	s := newSite(newHome(t))
	h := s.home
	s.configure("child", `poll_interval = "100ms"`)
	s.startDaemon()
	s.awaitState(record.GatewayHealthy)
	tools := h.connectMCP()
	expectViews := func(state record.AbilityState, headline, sample string) {
		t.Helper()
		if text := h.run("status").exits(0).stdout; !regexp.MustCompile(`(?m)^Thinks +` + string(state) + `[,:] `).MatchString(text) {
			t.Errorf("the status does not say that thinking is %s:\n%s", state, text)
		}
		expectSame(t, "the JSON", decode[record.Status](h.run("status", "--json").exits(0)).Agent.Thinks.State, state)
		expectSame(t, "the tool's answer", decode[record.Status](tools.call("status", `{}`).exits(0)).Agent.Thinks.State, state)
		wantText(t, "the page", h.get("/"), "<h1>"+headline+"</h1>")
		_, rest, _ := strings.Cut(h.get("/metrics"), `clawsup_agent_ok{ability="thinks"} `)
		got, _, _ := strings.Cut(rest, "\n")
		expectSame(t, "the metric", got, sample)
		h.run("audit", "--no-summary").exits(0)
		wantText(t, "the audit", h.get("/audit"), "thinks: "+string(state))
	}
	expectViews(record.AbilityUnknown, "Nothing is known to be wrong", "")

	s.greet()
	s.awaitWorkingAgent()
	expectViews(record.AbilityOK, "Your agent is working", "1")

	s.misbehave(standin.Faults{RevokedKey: true})
	s.chat.write(ownerChat, "are you there?")
	s.awaitState(record.GatewayDegraded)
	expectViews(record.AbilityFailing, "Your agent cannot think", "0")
}

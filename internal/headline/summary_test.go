package headline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestTheSummary(t *testing.T) {
	gateway := func(state record.GatewayState) record.GatewayStatus {
		return record.GatewayStatus{Kind: "openclaw", State: state}
	}
	healthy, degraded := gateway(record.GatewayHealthy), gateway(record.GatewayDegraded)
	works, fails := record.Ability{State: record.AbilityOK}, record.Ability{State: record.AbilityFailing}
	unknown, ok := record.Ability{State: record.AbilityUnknown}, record.JobStatus{Verdict: record.VerdictOK}
	seen := func(code string) record.Incident {
		return record.Incident{Code: code, Severity: record.SeverityError, AcknowledgedAt: time.Now()}
	}
	type jobs = []record.JobStatus
	for want, status := range map[string]record.Status{
		"good: Your agent is working | 1 job showed evidence of work on the latest run.": {
			Gateway: healthy, Agent: record.AgentStatus{Hears: works, Thinks: works, Answers: unknown},
			Jobs:      jobs{ok, {Verdict: record.VerdictHold}, {Verdict: record.VerdictSkipped}, {}},
			Incidents: []record.Incident{{Severity: record.SeverityInfo}},
		},
		"quiet: Nothing is known to be wrong | The gateway is up, but no recent turn shows that the agent can think.": {
			Gateway: healthy, Agent: record.UnknownAgent("no turn yet"),
		},
		"quiet: Nothing is known to be wrong | The gateway is up, but no recent turn shows that the agent can think. " +
			"1 job showed evidence of work on the latest run.": {
			Gateway: healthy, Agent: record.AgentStatus{Hears: works, Thinks: unknown, Answers: works}, Jobs: jobs{ok},
		},
		"good: Nothing is known to be wrong | The gateway is up.": {
			Gateway: record.GatewayStatus{Kind: "generic", State: record.GatewayHealthy}, Agent: record.UnknownAgent("not OpenClaw"),
		},
		"bad: Your agent cannot think | 1 incident is open.": {
			Gateway: degraded, Agent: record.AgentStatus{Hears: works, Thinks: fails, Answers: works}, Jobs: jobs{ok},
			Incidents: []record.Incident{{Severity: record.SeverityError}},
		},
		"bad: Your agent cannot hear or answer | ": {
			Gateway: degraded, Agent: record.AgentStatus{Hears: fails, Thinks: works, Answers: fails},
		},
		"bad: Your agent cannot think | The watch is paused.": {
			Gateway: gateway(record.GatewayPaused), Agent: record.AgentStatus{Thinks: fails},
		},
		"bad: The gateway is down | Your agent cannot think.": {
			Gateway: gateway(record.GatewayDown), Agent: record.AgentStatus{Thinks: fails},
		},
		"good: Your agent is working | No job's latest run shows evidence of work. You have acknowledged 1 problem.": {
			Gateway: healthy, Agent: record.AgentStatus{Thinks: works}, Incidents: []record.Incident{seen("run_failed")},
			Jobs: jobs{{Verdict: record.VerdictFailed, Acknowledged: true}, {Verdict: record.VerdictMissed, Parked: true}},
		},
		"quiet: Your agent cannot think | You have acknowledged 1 problem.": {
			Gateway: degraded, Agent: record.AgentStatus{Thinks: fails}, Incidents: []record.Incident{seen("turns_failing")},
		},
		"bad: The gateway is down | You have acknowledged 1 problem.": {
			Gateway: gateway(record.GatewayDown), Incidents: []record.Incident{seen("run_failed")},
		},
		"warn: The gateway is degraded | ": {Gateway: degraded, Agent: record.AgentStatus{Thinks: works}},
		"good: Nothing is known to be wrong | No job's latest run shows evidence of work. " +
			"1 job claimed success with nothing to check it by.": {
			Jobs: jobs{{Verdict: record.VerdictOK, Unverified: true}},
		},
		"bad: 2 jobs are not working | The gateway is starting.": {
			Gateway: gateway(record.GatewayStarting),
			Jobs: jobs{
				ok, {Verdict: record.VerdictZeroWork},
				{Verdict: record.VerdictSkipped, BadVerdicts: []record.Verdict{record.VerdictFailed}},
			},
		},
		"bad: The gateway is hung | 1 incident is open.": {
			Gateway: gateway(record.GatewayHung), Incidents: []record.Incident{{Severity: record.SeverityError}},
		},
		"warn: 1 incident is open | ": {
			Gateway: healthy, Jobs: jobs{ok}, Incidents: []record.Incident{{Severity: record.SeverityWarning}},
		},
		"warn: The gateway is stopped | ": {Gateway: gateway(record.GatewayStopped), Jobs: jobs{ok}},
		"warn: The watch is paused | ":    {Gateway: gateway(record.GatewayPaused)},
		"warn: brief is in doubt | ":      {Jobs: jobs{ok, {Name: "brief", Verdict: record.VerdictUnknown}}},
		"warn: clawsup has 1 warning | ":  {Jobs: jobs{ok}, Warnings: []string{"the disk is full"}},
	} {
		a := Summarize(status, nil)
		if got := fmt.Sprintf("%v: %s | %s", a.Tone, a.Headline, strings.Join(a.Reasons, " ")); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

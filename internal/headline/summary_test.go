package headline

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

var (
	noon    = time.Date(2030, 5, 6, 12, 0, 0, 0, time.Local)
	works   = record.Ability{State: record.AbilityOK}
	fails   = record.Ability{State: record.AbilityFailing}
	unknown = record.Ability{State: record.AbilityUnknown}
)

type jobs = []record.JobStatus

func gateway(state record.GatewayState) record.GatewayStatus {
	return record.GatewayStatus{Kind: "openclaw", State: state, Up: OfGateway(state) != Bad}
}

func provenAgo(d time.Duration) record.JobStatus {
	return record.JobStatus{Verdict: record.VerdictOK, LastProven: noon.Add(-d)}
}

func expectSummary(t *testing.T, status record.Status, day Day, want string) {
	t.Helper()
	status.Time = noon
	s := Summarize(status, day)
	if got := fmt.Sprintf("%v: %s | %s", s.Tone, s.Headline, strings.Join(s.Reasons, " ")); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheSummary(t *testing.T) {
	healthy, degraded, ok := gateway(record.GatewayHealthy), gateway(record.GatewayDegraded), provenAgo(time.Hour)
	seen := func(code string) record.Incident {
		return record.Incident{Code: code, Severity: record.SeverityError, AcknowledgedAt: noon}
	}
	failed := func(name string) record.JobStatus { return record.JobStatus{Name: name, Verdict: record.VerdictFailed} }
	for want, status := range map[string]record.Status{
		"good: Your agent is working | ": {
			Gateway: healthy, Agent: record.AgentStatus{Hears: works, Thinks: works, Answers: unknown},
			Jobs:      jobs{ok, {Verdict: record.VerdictHold}, {Verdict: record.VerdictSkipped}, {}},
			Incidents: []record.Incident{{Severity: record.SeverityInfo}},
		},
		"good: Your agent is working | The last run that proved its work was 6 days ago.": {
			Gateway: healthy, Agent: record.AgentStatus{Thinks: works}, Jobs: jobs{provenAgo(6 * DayLength), provenAgo(9 * DayLength)},
		},
		"quiet: Nothing is known to be wrong | " + noRecentTurn: {
			Gateway: healthy, Agent: record.AgentStatus{Hears: works, Thinks: unknown, Answers: works}, Jobs: jobs{ok},
		},
		"good: Nothing is known to be wrong | The gateway is up.": {
			Gateway: record.GatewayStatus{Kind: "generic", State: record.GatewayHealthy}, Agent: record.UnknownAgent("not OpenClaw"),
		},
		"good: Nothing is known to be wrong | ":                                                   {Jobs: jobs{ok}},
		"quiet: Nothing is known to be wrong | ":                                                  {},
		"quiet: Nothing is known to be wrong | The last run that proved its work was 9 days ago.": {Jobs: jobs{provenAgo(9 * DayLength)}},
		"quiet: Nothing is known to be wrong | No run is known to have proved its work.": {
			Jobs: jobs{{Verdict: record.VerdictOK, Unverified: true}},
		},
		"bad: Your agent cannot think | ": {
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
		"good: Your agent is working | You have acknowledged 1 problem.": {
			Gateway: healthy, Agent: record.AgentStatus{Thinks: works}, Incidents: []record.Incident{seen("run_failed")},
			Jobs: jobs{ok, {Verdict: record.VerdictFailed, Acknowledged: true}, {Verdict: record.VerdictMissed, Parked: true}},
		},
		"quiet: Your agent cannot think | You have acknowledged 1 problem.": {
			Gateway: degraded, Agent: record.AgentStatus{Thinks: fails}, Incidents: []record.Incident{seen("turns_failing")},
		},
		"bad: The gateway is down | You have acknowledged 1 problem.": {
			Gateway: gateway(record.GatewayDown), Incidents: []record.Incident{seen("run_failed")},
		},
		"warn: The gateway is degraded | ": {Gateway: degraded, Agent: record.AgentStatus{Thinks: works}},
		"bad: a and b are not working | The gateway is starting.": {
			Gateway: gateway(record.GatewayStarting),
			Jobs: jobs{
				ok, failed("a"), {Name: "b", Verdict: record.VerdictSkipped, BadVerdicts: []record.Verdict{record.VerdictFailed}},
			},
		},
		"bad: 3 jobs are not working | ": {Jobs: jobs{ok, failed("a"), failed("b"), failed("c")}},
		"bad: The gateway is hung | ": {
			Gateway: gateway(record.GatewayHung), Incidents: []record.Incident{{Severity: record.SeverityError}},
		},
		"bad: A message was lost (and 1 more problem) | ": {
			Gateway: healthy, Incidents: []record.Incident{
				{Title: "A plugin has failed", Severity: record.SeverityWarning},
				{Title: "A message was lost", Severity: record.SeverityError},
			},
		},
		"warn: The gateway is stopped | ":                      {Gateway: gateway(record.GatewayStopped), Jobs: jobs{ok}},
		"warn: The watch is paused | ":                         {Gateway: gateway(record.GatewayPaused)},
		"bad: The gateway is down, and the watch is paused | ": {Gateway: record.GatewayStatus{State: record.GatewayPaused}},
		"warn: brief is in doubt | ":                           {Jobs: jobs{ok, {Name: "brief", Verdict: record.VerdictUnknown}}},
		"warn: clawsup warns: the disk is full | ":             {Jobs: jobs{ok}, Warnings: []string{"the disk is full"}},
	} {
		expectSummary(t, status, Day{}, want)
	}
}

// dayOf reads a day that ends at noon, such as "healthy 10h, down 8h, healthy 6h". A dash is a time that nobody watched.
func dayOf(t *testing.T, text string) (day Day) {
	at := noon.Add(-DayLength)
	for part := range strings.SplitSeq(text, ", ") {
		state, length, _ := strings.Cut(part, " ")
		d, err := time.ParseDuration(length)
		if err != nil {
			t.Fatal(err)
		}
		day.Spans = append(day.Spans, record.StateSpan{State: record.GatewayState(strings.Trim(state, "-")), From: at, To: at.Add(d)})
		at = at.Add(d)
	}
	return day
}

func TestTheSummaryTellsOfALongOutageAndOfNothingLess(t *testing.T) {
	const fine, now = "good: Your agent is working | ", " | The agent works now."
	working := record.Status{Gateway: gateway(record.GatewayHealthy), Agent: record.AgentStatus{Thinks: works}}
	for day, want := range map[string]string{
		"healthy 10h, down 4h, starting 1h, hung 3h, healthy 6h": "warn: The gateway was down for 8 hours, until 06:00" + now,
		"down 10m, healthy 20h, down 10m, healthy 3h40m": "warn: The gateway was down 2 times, " +
			"for 20 minutes in all, last until 08:20" + now,
		"down 1h, paused 1h, healthy 22h":                      "warn: The gateway was down for 60 minutes, until May 5 13:00" + now,
		"healthy 10h, down 3m, healthy 13h57m":                 fine,
		"healthy 10h, draining 10m, starting 50m, healthy 13h": fine,
		"healthy 10h, stopped 8h, starting 1h, healthy 5h":     fine,
		"healthy 10h, paused 8h, healthy 6h":                   fine,
		"- 23h58m, healthy 2m":                                 fine,
		"healthy 10h, - 1m, healthy 13h59m":                    fine,
		"healthy 10h, - 8h, healthy 6h":                        fine + "clawsup was not watching for 8 hours, until 06:00.",
	} {
		expectSummary(t, working, dayOf(t, day), want)
	}
	expectSummary(t, record.Status{Gateway: gateway(record.GatewayDown)}, dayOf(t, "healthy 16h, down 8h"), "bad: The gateway is down | ")
}

func TestTokensAreUnknownUntilTheyAreCounted(t *testing.T) {
	from := noon.Add(-DayLength)
	spend := record.Spend{Hours: []record.HourOfSpend{{Start: from.Add(-time.Hour), Tokens: 900}, {Start: noon, Tokens: 70}}}
	if got := tokensSince(spend, from); got != nil {
		t.Errorf("got %d", *got)
	}
	spend.Floor = noon
	if got := tokensSince(spend, from); got == nil || *got != 70 {
		t.Errorf("got %v", got)
	}
}

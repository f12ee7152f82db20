package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// summary is the page's reply to "is my agent really working?".
type summary struct {
	Tone tone
	// Headline is the worst thing in a few words. Reasons are sentences that support it.
	Headline string
	Reasons  []string
}

// summarize names the worst concern. It says "working" only when there is none, and a turn shows that the agent thinks.
func summarize(status record.Status, restarts []record.Restart) summary {
	if found := concerns(status, restarts); len(found) > 0 {
		slices.SortStableFunc(found, func(a, b concern) int { return int(b.tone - a.tone) })
		s := summary{Tone: found[0].tone, Headline: found[0].text}
		for _, c := range found[1:] {
			s.Reasons = append(s.Reasons, c.text+".")
		}
		return s
	}
	s := summary{Tone: good, Headline: "Nothing is known to be wrong"}
	switch {
	case status.Agent.Thinks.State == record.AbilityOK:
		s.Headline = "Your agent is working"
	case status.Gateway.ShowsAgent():
		s.Tone, s.Reasons = neutral, []string{"The gateway is up, but no recent turn shows that the agent can think."}
	case status.Gateway.State == record.GatewayHealthy:
		s.Reasons = []string{"The gateway is up."}
	}
	s.Reasons = append(s.Reasons, jobEvidence(status.Jobs)...)
	return s
}

// jobEvidence says what the jobs' latest runs prove.
func jobEvidence(jobs []record.JobStatus) (sentences []string) {
	var verified, unverified int
	for _, job := range jobs {
		if job.Unverified {
			unverified++
		} else if job.Verdict == record.VerdictOK {
			verified++
		}
	}
	if verified > 0 {
		sentences = append(sentences, english.Plural(verified, "job", "")+" showed evidence of work on the latest run.")
	} else if len(jobs) > 0 {
		sentences = append(sentences, "No job's latest run shows evidence of work.")
	}
	if unverified > 0 {
		sentences = append(sentences, english.Plural(unverified, "job", "")+" claimed success with nothing to check it by.")
	}
	return sentences
}

// concern is one thing that is not as it should be.
type concern struct {
	tone tone
	text string
}

func concerns(status record.Status, restarts []record.Restart) (found []concern) {
	add := func(t tone, format string, args ...any) {
		if t >= warn {
			found = append(found, concern{t, fmt.Sprintf(format, args...)})
		}
	}
	cannot := failingVerbs(status.Agent)
	if state := status.Gateway.State; state == record.GatewayPaused {
		add(warn, "The watch is paused")
	} else if state != record.GatewayDegraded || len(cannot) == 0 { // otherwise the next concern says how it is degraded
		add(gatewayTone(state), "The gateway is %s", state)
	}
	if len(cannot) > 0 {
		add(bad, "Your agent cannot %s", english.WordSeries(cannot, "or"))
	}
	jobs := map[tone][]string{}
	for _, job := range status.Jobs {
		jobs[jobTone(job)] = append(jobs[jobTone(job)], job.Name)
	}
	for _, t := range []tone{bad, warn} {
		state := map[tone]string{bad: "not working", warn: "in doubt"}[t]
		if names := jobs[t]; len(names) == 1 {
			add(t, "%s is %s", prose.Truncate(prose.Printable(names[0]), 40), state)
		} else if len(names) > 1 {
			add(t, "%d jobs are %s", len(names), state)
		}
	}
	worst := neutral
	for _, i := range status.Incidents {
		worst = max(worst, severityTone(i.Severity))
	}
	add(worst, "%s open", english.Plural(len(status.Incidents), "incident is", "incidents are"))
	if slices.ContainsFunc(restarts, func(r record.Restart) bool { return r.State == record.RestartAwaitingApproval }) {
		add(warn, "A restart waits for your approval")
	}
	if len(status.Warnings) > 0 {
		add(warn, "clawsup has %s", english.Plural(len(status.Warnings), "warning", ""))
	}
	return found
}

func failingVerbs(agent record.AgentStatus) (verbs []string) {
	for _, ability := range agent.Failing() {
		verbs = append(verbs, ability.Verb)
	}
	return verbs
}

// jobTone is that of a job's worst run since its last good one, so that a skipped run hides nothing.
func jobTone(job record.JobStatus) tone {
	t := verdictTone(job.Verdict)
	for _, verdict := range job.BadVerdicts {
		t = max(t, verdictTone(verdict))
	}
	return t
}

// withSpaces spells a stored name, such as zero_work, for people.
func withSpaces[T ~string](name T) string { return strings.ReplaceAll(string(name), "_", " ") }

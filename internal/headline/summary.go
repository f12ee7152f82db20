// Package headline sums up a status in a few words, the same way for the page and the chat.
package headline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// Summary is the reply to "is my agent really working?".
type Summary struct {
	Tone Tone
	// Headline is the worst thing in a few words. Reasons are sentences that support it.
	Headline string
	Reasons  []string
}

// Summarize names the worst concern. It says "working" only when there is none, and a turn shows that the agent thinks.
func Summarize(status record.Status, restarts []record.Restart) Summary {
	found := concerns(status, restarts)
	slices.SortStableFunc(found, func(a, b concern) int { return int(b.Tone - a.Tone) })
	s := allClear(status)
	if len(found) > 0 {
		s = Summary{Tone: found[0].Tone, Headline: found[0].text}
		for _, c := range found[1:] {
			s.Reasons = append(s.Reasons, c.text+".")
		}
	}
	if n := len(status.Incidents) - len(unacknowledged(status.Incidents)); n > 0 {
		s.Reasons = append(s.Reasons, "You have acknowledged "+english.Plural(n, "problem", "")+".")
	}
	return s
}

func unacknowledged(incidents []record.Incident) []record.Incident {
	return slices.DeleteFunc(slices.Clone(incidents), record.Incident.Acknowledged)
}

// allClear is the summary of a status with no concern.
func allClear(status record.Status) Summary {
	s := Summary{Tone: Good, Headline: "Nothing is known to be wrong"}
	if slices.ContainsFunc(status.Incidents, record.Incident.Acknowledged) {
		s.Headline = "Nothing new is wrong"
	}
	switch {
	case status.Agent.Thinks.State == record.AbilityOK:
		s.Headline = "Your agent is working"
	case status.Gateway.ShowsAgent():
		s.Tone, s.Reasons = Neutral, []string{"The gateway is up, but no recent turn shows that the agent can think."}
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
	Tone Tone
	text string
}

// gatewayConcerns are those of the gateway and its agent. Once the owner has dismissed the incidents behind them, they have no colour.
func gatewayConcerns(status record.Status) (found []concern) {
	cannot := failingVerbs(status.Agent)
	state := status.Gateway.State
	if state != record.GatewayPaused && OfGateway(state) >= Warn && (state != record.GatewayDegraded || len(cannot) == 0) {
		found = append(found, concern{OfGateway(state), "The gateway is " + string(state)})
	}
	if len(cannot) > 0 {
		found = append(found, concern{Bad, "Your agent cannot " + english.WordSeries(cannot, "or")})
	}
	explained := slices.ContainsFunc(status.Incidents, incident.ExplainsGateway)
	if explained && !slices.ContainsFunc(unacknowledged(status.Incidents), incident.ExplainsGateway) {
		for n := range found {
			found[n].Tone = Neutral
		}
	}
	return found
}

func concerns(status record.Status, restarts []record.Restart) []concern {
	found := gatewayConcerns(status)
	add := func(t Tone, format string, args ...any) {
		if t >= Warn {
			found = append(found, concern{t, fmt.Sprintf(format, args...)})
		}
	}
	if status.Gateway.State == record.GatewayPaused {
		add(Warn, "The watch is paused")
	}
	jobs := map[Tone][]string{}
	for _, job := range status.Jobs {
		jobs[OfJob(job)] = append(jobs[OfJob(job)], job.Name)
	}
	for _, t := range []Tone{Bad, Warn} {
		state := map[Tone]string{Bad: "not working", Warn: "in doubt"}[t]
		if names := jobs[t]; len(names) == 1 {
			add(t, "%s is %s", prose.Truncate(prose.Printable(names[0]), 40), state)
		} else if len(names) > 1 {
			add(t, "%d jobs are %s", len(names), state)
		}
	}
	worst, open := Neutral, unacknowledged(status.Incidents)
	for _, i := range open {
		worst = max(worst, OfSeverity(i.Severity))
	}
	add(worst, "%s open", english.Plural(len(open), "incident is", "incidents are"))
	if slices.ContainsFunc(restarts, func(r record.Restart) bool { return r.State == record.RestartAwaitingApproval }) {
		add(Warn, "A restart waits for your approval")
	}
	if len(status.Warnings) > 0 {
		add(Warn, "clawsup has %s", english.Plural(len(status.Warnings), "warning", ""))
	}
	return found
}

func failingVerbs(agent record.AgentStatus) (verbs []string) {
	for _, ability := range agent.Failing() {
		verbs = append(verbs, ability.Verb)
	}
	return verbs
}

// OfJob is that of a job's worst run since its last good one, so that a skipped run hides nothing.
func OfJob(job record.JobStatus) Tone {
	if job.Excused() {
		return Neutral
	}
	t := ofVerdict(job.Verdict)
	for _, verdict := range job.BadVerdicts {
		t = max(t, ofVerdict(verdict))
	}
	return t
}

// WithSpaces spells a stored name, such as zero_work, for people.
func WithSpaces[T ~string](name T) string { return strings.ReplaceAll(string(name), "_", " ") }

// VerdictName spells a verdict for people.
func VerdictName(verdict record.Verdict, unverified bool) string {
	if unverified {
		return WithSpaces(verdict) + ", unverified"
	}
	return WithSpaces(verdict)
}

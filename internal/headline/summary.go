// Package headline sums up a status and the day behind it in a few words, the same way for the page and the chat.
package headline

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// Summary is the reply to "is my agent really working?".
type Summary struct {
	Tone Tone
	// Headline is the worst thing in a few words. Reasons are sentences that support it.
	Headline string
	// Reasons do not repeat the open incidents and the warnings, which the caller lists.
	Reasons []string
}

// Summarize names the worst concern. It says "working" only when there is none, and a turn shows that the agent thinks.
func Summarize(status record.Status, day Day) Summary {
	found := concerns(status, day)
	slices.SortStableFunc(found, func(a, b concern) int { return int(b.Tone - a.Tone) })
	s := allClear(status)
	if len(found) > 0 {
		s = Summary{Tone: found[0].Tone, Headline: found[0].text}
		for _, c := range found[1:] {
			if !c.listed {
				s.Reasons = append(s.Reasons, c.text+".")
			}
		}
		if found[0].past {
			s.Reasons = append(s.Reasons, nowSentence(status))
		}
	}
	s.Reasons = append(s.Reasons, missingEvidence(status, day)...)
	if n := len(status.Incidents) - len(unacknowledged(status.Incidents)); n > 0 {
		s.Reasons = append(s.Reasons, "You have acknowledged "+english.Plural(n, "problem", "")+".")
	}
	return s
}

func unacknowledged(incidents []record.Incident) []record.Incident {
	return slices.DeleteFunc(slices.Clone(incidents), record.Incident.Acknowledged)
}

const noRecentTurn = "The gateway is up, but no recent turn shows that the agent can think."

// allClear is the summary of a status with no concern. It is green only on evidence from the last day.
func allClear(status record.Status) Summary {
	s := Summary{Tone: Good, Headline: "Nothing is known to be wrong"}
	if slices.ContainsFunc(status.Incidents, record.Incident.Acknowledged) {
		s.Headline = "Nothing new is wrong"
	}
	switch {
	case status.Agent.Thinks.State == record.AbilityOK:
		s.Headline = "Your agent is working"
		return s
	case status.Gateway.ShowsAgent():
		s.Tone = Neutral
	case len(status.Jobs) > 0 && !provenLately(status), len(status.Jobs) == 0 && status.Gateway.State == "":
		s.Tone = Neutral
	}
	if status.Gateway.State != "" {
		s.Reasons = []string{nowSentence(status)}
	}
	return s
}

// nowSentence says how much is known of a gateway that has no present fault.
func nowSentence(status record.Status) string {
	switch {
	case status.Agent.Thinks.State == record.AbilityOK:
		return "The agent works now."
	case status.Gateway.ShowsAgent():
		return noRecentTurn
	}
	return "The gateway is up."
}

// LastProven is when any of the jobs last ended a proven run. It is zero if none has.
func LastProven(jobs []record.JobStatus) (latest time.Time) {
	for _, job := range jobs {
		if job.LastProven.After(latest) {
			latest = job.LastProven
		}
	}
	return latest
}

func provenLately(status record.Status) bool {
	return status.Time.Sub(LastProven(status.Jobs)) <= DayLength
}

// missingEvidence says what the day does not show. None of it is a fault: a job may be weekly, and a laptop may be shut.
func missingEvidence(status record.Status, day Day) (sentences []string) {
	switch proven := LastProven(status.Jobs); {
	case len(status.Jobs) == 0, provenLately(status), day.Work().Proven > 0:
	case !proven.IsZero():
		sentences = append(sentences, "The last run that proved its work was "+prose.Roughly(status.Time.Sub(proven))+" ago.")
	case slices.ContainsFunc(status.Jobs, func(job record.JobStatus) bool { return job.Verdict != "" }):
		sentences = append(sentences, "No run is known to have proved its work.")
	}
	if gap := day.longestGap(); gap.To.Sub(gap.From) >= longOutage && status.Gateway.State != "" {
		sentences = append(sentences, fmt.Sprintf("clawsup was not watching for %s, until %s.",
			prose.Roughly(gap.To.Sub(gap.From)), prose.Clock(gap.To, status.Time)))
	}
	return sentences
}

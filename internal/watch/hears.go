package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// noteInbound takes in the messages that the gateway could not hand to the agent. It keeps them
// for weeks, so a loss is over once they have been resubmitted, or a later message has got through.
func (e *agentEvidence) noteInbound(activity openclaw.Activity, summary openclaw.Summary, now time.Time) {
	count, oldest := total(summary.DeadLetters)
	longAgo := e.DeadLetters == 0 && !oldest.IsZero() && now.Sub(oldest) > evidenceLife
	switch {
	case count > e.DeadLetters && !longAgo:
		e.InboundLostAt = now
	case count == 0, activity.Recording.Handled.After(e.InboundLostAt):
		e.InboundLostAt = time.Time{}
	}
	e.DeadLetters = count
}

func total(backlogs []openclaw.Backlog) (count int, oldest time.Time) {
	for _, b := range backlogs {
		count += b.Count
		if oldest.IsZero() || b.Oldest.Before(oldest) {
			oldest = b.Oldest
		}
	}
	return count, oldest
}

// inbound says whether messages get from the channels to the agent. It is unknown when none has come.
func (e *agentEvidence) inbound() record.Ability {
	blocked, since := total(e.summary.Blocked)
	switch {
	case !e.InboundLostAt.IsZero():
		return failing("the gateway could not hand "+english.Plural(e.DeadLetters, "message", "")+" to the agent", e.InboundLostAt)
	case blocked > 0:
		return failing("the gateway keeps failing to hand "+english.Plural(blocked, "message", "")+" to the agent", since)
	case e.activity.Recording.Handled.IsZero():
		return unknown("", time.Time{})
	}
	return ok("its latest message was handled", e.activity.Recording.Handled)
}

func (e *agentEvidence) inboundReport() incident.Report {
	report := incident.Report{Subject: subjectAgent, Detail: prose.Sentence(e.inbound().Detail), Action: noRestart}
	if e.InboundLostAt.IsZero() || len(e.summary.DeadLetters) == 0 {
		report.Fix = "Run `openclaw logs` to see why, and `clawsup restart --task \"free the inbound queue\"` if it lasts."
		return report
	}
	queue := slices.MaxFunc(e.summary.DeadLetters, func(a, b openclaw.Backlog) int { return a.Oldest.Compare(b.Oldest) })
	where := fmt.Sprintf("--channel %s --account %s", prose.ShellQuote(queue.Channel), prose.ShellQuote(cmp.Or(queue.Account, "default")))
	report.Fix = fmt.Sprintf("Run `openclaw channels dead-letters list %[1]s` to see why, "+
		"and `openclaw channels dead-letters resubmit ID %[1]s` to try one again.", where)
	return report
}

// hears joins what the channels say with what is known of the inbound messages.
func hears(self selfReport, health record.Health, inbound record.Ability) record.Ability {
	var connected, connecting []string
	for _, channel := range self.channels {
		switch {
		case slices.Contains(self.overdue, channel.Name):
			return failing(channel.Name+" is down: "+prose.Truncate(channel.Detail, 120), self.at)
		case channel.Connected:
			connected = append(connected, channel.Name)
		default:
			connecting = append(connecting, channel.Name)
		}
	}
	switch {
	case len(health.Failing) > 0:
		return failing("not connected: "+strings.Join(health.Failing, ", "), self.at)
	case inbound.State == record.AbilityFailing:
		return inbound
	case self.at.IsZero():
		return unknown("its channels have not been read", time.Time{})
	case connecting != nil:
		return unknown("still connecting: "+strings.Join(connecting, ", "), self.at)
	case connected == nil:
		return unknown("it has no chat channel", time.Time{})
	}
	return ok(english.OxfordWordSeries(connected, "and")+" "+english.PluralWord(len(connected), "is", "are")+" connected", self.at)
}

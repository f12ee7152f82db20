package headline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// longOutage is how much of the day the gateway must have been down for the headline to say so when it is back.
	longOutage = 15 * time.Minute
	// namedJobs is how many jobs a sentence names, before it only counts them.
	namedJobs = 2
)

// concern is one thing that is not as it should be.
type concern struct {
	Tone Tone
	text string
	// listed marks an incident or a warning, and past what is over.
	listed, past bool
}

// concerns lists them so that among those of one tone, the one that best makes a headline comes first.
func concerns(status record.Status, day Day) []concern {
	found := slices.Concat(gatewayConcerns(status), jobConcerns(status.Jobs), incidentConcerns(status))
	if len(day.Waiting) > 0 {
		found = append(found, concern{Tone: Warn, text: "A restart waits for your approval", listed: true})
	}
	for _, warning := range status.Warnings {
		found = append(found, concern{Tone: Warn, text: "clawsup warns: " + prose.Truncate(prose.OneLine(warning), 100), listed: true})
	}
	return append(found, outageConcerns(day, status.Time)...)
}

// gatewayConcerns are those of the gateway and its agent. Once the owner has dismissed the incidents behind them, they have no colour.
func gatewayConcerns(status record.Status) (found []concern) {
	var cannot []string
	for _, ability := range status.Agent.Failing() {
		cannot = append(cannot, ability.Verb)
	}
	state := status.Gateway.State
	switch {
	case state == record.GatewayPaused && !status.Gateway.Up:
		found = append(found, concern{Tone: Bad, text: "The gateway is down, and the watch is paused"})
	case state == record.GatewayPaused, state == record.GatewayDegraded && len(cannot) > 0:
	case OfGateway(state) >= Warn:
		found = append(found, concern{Tone: OfGateway(state), text: "The gateway is " + string(state)})
	}
	if len(cannot) > 0 {
		found = append(found, concern{Tone: Bad, text: "Your agent cannot " + english.WordSeries(cannot, "or")})
	}
	explained := slices.ContainsFunc(status.Incidents, incident.ExplainsGateway)
	if explained && !slices.ContainsFunc(unacknowledged(status.Incidents), incident.ExplainsGateway) {
		for n := range found {
			found[n].Tone = Neutral
		}
	}
	if state == record.GatewayPaused && status.Gateway.Up {
		found = append(found, concern{Tone: Warn, text: "The watch is paused"})
	}
	return found
}

func jobConcerns(jobs []record.JobStatus) (found []concern) {
	for _, trouble := range []concern{{Tone: Bad, text: "not working"}, {Tone: Warn, text: "in doubt"}} {
		var names []string
		for _, job := range jobs {
			if OfJob(job) == trouble.Tone {
				names = append(names, prose.Truncate(prose.OneLine(job.Name), 40))
			}
		}
		subject := fmt.Sprint(len(names), " jobs")
		if len(names) <= namedJobs {
			subject = english.WordSeries(names, "and")
		}
		if len(names) > 0 {
			trouble.text = subject + " " + english.PluralWord(len(names), "is", "are") + " " + trouble.text
			found = append(found, trouble)
		}
	}
	return found
}

// incidentConcerns names the gravest open incident, and counts the others.
func incidentConcerns(status record.Status) []concern {
	open := slices.DeleteFunc(slices.Clone(status.Incidents), func(i record.Incident) bool { return OfIncident(i) < Warn })
	if len(open) == 0 {
		return nil
	}
	worst := slices.MinFunc(open, UrgentFirst)
	text := prose.OneLine(incident.Headline(worst, status.Time))
	if len(open) > 1 {
		text += " (and " + english.Plural(len(open)-1, "more problem", "") + ")"
	}
	return []concern{{Tone: OfIncident(worst), text: text, listed: true}}
}

// UrgentFirst orders incidents by their tone, and then with the likely root first. So what the owner has dismissed comes last.
func UrgentFirst(a, b record.Incident) int {
	return cmp.Or(cmp.Compare(OfIncident(b), OfIncident(a)), incident.RootFirst(a, b))
}

// outageConcerns tells of the faults that the gateway has come back from, if they add up to a long time.
func outageConcerns(day Day, now time.Time) []concern {
	past := slices.DeleteFunc(day.Outages(), func(o Outage) bool { return !o.Fault || !o.Over })
	var total time.Duration
	for _, outage := range past {
		total += outage.Length()
	}
	if total < longOutage {
		return nil
	}
	until := prose.Clock(past[len(past)-1].To, now)
	text := fmt.Sprintf("The gateway was down for %s, until %s", prose.Roughly(total), until)
	if len(past) > 1 {
		text = fmt.Sprintf("The gateway was down %d times, for %s in all, last until %s", len(past), prose.Roughly(total), until)
	}
	return []concern{{Tone: Warn, text: text, past: true}}
}

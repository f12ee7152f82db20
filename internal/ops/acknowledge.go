package ops

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// ErrAgentAcknowledges keeps an agent from silencing its own alarms.
const ErrAgentAcknowledges = record.Refusal("only the owner can dismiss a problem, in a terminal or with /clawsup ack in the chat")

// Acknowledge dismisses an open incident by its id, or all those of a job. length is 0 for no limit.
func (c Client) Acknowledge(ctx context.Context, target string, length time.Duration) (record.Acknowledged, error) {
	request := control.AcknowledgeRequest{Target: target, For: length, Marked: openclaw.CalledByAgent(os.Environ())}
	done, err := control.Call(ctx, c.Home.Socket(), control.Acknowledge, request)
	if !errors.Is(err, control.ErrNoDaemon) {
		return done, err
	}
	if request.Marked {
		return done, ErrAgentAcknowledges
	}
	return withConfigAndStore(ctx, c, func(cfg *config.Config, st *store.Store) (record.Acknowledged, error) {
		return c.newLocal(cfg, st).Acknowledge(ctx, target, length)
	})
}

// Acknowledge is for a caller that is known to be the owner.
func (l *Local) Acknowledge(ctx context.Context, target string, length time.Duration) (done record.Acknowledged, err error) {
	if target, err = config.CleanName(target); err != nil {
		return done, fmt.Errorf("the id or the job's name %w", err)
	}
	if length > 0 {
		done.Until = time.Now().Add(length)
	}
	if done.Incidents, err = l.Incidents.Acknowledge(ctx, target, done.Until); err != nil || len(done.Incidents) > 0 {
		return done, err
	}
	// One of the gateway's jobs can have a bad run and no incident, as when that is from before clawsup's time.
	job := record.JobKey{Name: target, Source: record.SourceGateway}
	history, err := l.Store.JobSummary(ctx, job.Source, job.Name)
	if err != nil {
		return done, err
	}
	if history.Runs == 0 || history.Last.Verdict.Good() {
		return done, fmt.Errorf("no open problem has the id or the job %q; `clawsup incidents` lists them", target)
	}
	done = record.Acknowledged{Incidents: []record.Incident{}, Job: target}
	return done, l.Store.Update(ctx, func(tx *store.Tx) error { return tx.ClearJob(job, time.Now()) })
}

// DescribeAcknowledged says what an acknowledgement has done.
func DescribeAcknowledged(done record.Acknowledged, now time.Time) string {
	if done.Job != "" {
		return "Acknowledged: the last run of " + prose.OneLine(done.Job) + ". Its next run counts again."
	}
	var lines []string
	for _, i := range done.Incidents {
		lines = append(lines, "Acknowledged: "+incident.Headline(i, now))
	}
	if done.Until.IsZero() {
		return prose.Lines(append(lines, "You will hear of it again when it ends, or if its cause changes.")...)
	}
	return prose.Lines(append(lines, "You will hear of it again at "+prose.Clock(done.Until, now)+", or sooner if it ends or changes.")...)
}

// markAcknowledged marks the jobs whose open incidents have all been dismissed.
func markAcknowledged(status *record.Status) {
	dismissed := map[string]bool{}
	for _, i := range status.Incidents {
		if sofar, seen := dismissed[i.Subject]; i.Track.Owner != "" && (sofar || !seen) {
			dismissed[i.Subject] = i.Acknowledged()
		}
	}
	for n, job := range status.Jobs {
		all, hasIncidents := dismissed[job.Name]
		if own, labelled := dismissed[record.GatewayJobLabel(job.Name)]; labelled && job.Source == record.SourceGateway {
			all, hasIncidents = own, true
		}
		if hasIncidents {
			status.Jobs[n].Acknowledged = all
		}
	}
}

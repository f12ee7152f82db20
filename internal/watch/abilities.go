package watch

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	subjectAgent = "agent"
	noRestart    = "does not restart the gateway, since that would not help"
)

// agentEvidence is what the gateway's signals have shown of the agent so far. Apart from read, its methods do no I/O.
type agentEvidence struct {
	record.AgentFaults
	// activity and summary are the latest. readErr is why part of them is missing.
	activity openclaw.Activity
	summary  openclaw.Summary
	readErr  error

	lastGoodTurn, lastDelivery, lastUndelivered time.Time
	// jobsSince is when clawsup first saw the cron jobs. What failed before that raises nothing, and oldJobFailure is the latest such.
	jobsSince, oldJobFailure time.Time
	// testTurnAt is when a restart's test turn last succeeded, which the gateway does not record.
	testTurnAt time.Time
	// progress has, for each running turn's conversation, when it last made any. stuck lists those that are overdue, latest first.
	progress map[string]time.Time
	stuck    []stuckTurn
	// wokeAt is when the machine last woke from sleep, in which no turn could make progress.
	wokeAt time.Time
}

// abilities is the verdict on an agentEvidence. Whether the agent hears also depends on its channels.
type abilities struct {
	inbound, thinks, answers record.Ability
	// unreadable means that the latest poll failed, and stateDamaged that the gateway's own database is.
	unreadable, stateDamaged bool
}

func ok(detail string, at time.Time) record.Ability {
	return record.Ability{State: record.AbilityOK, Detail: detail, At: at}
}

func failing(detail string, at time.Time) record.Ability {
	return record.Ability{State: record.AbilityFailing, Detail: detail, At: at}
}

func unknown(detail string, at time.Time) record.Ability {
	return record.Ability{State: record.AbilityUnknown, Detail: detail, At: at}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// read takes in one poll. What could not be read neither raises nor clears anything.
func (e *agentEvidence) read(ctx context.Context, p poll, stuckAfter time.Duration) {
	e.activity, e.readErr = p.client.Activity(ctx, e.followed())
	if !e.testTurnAt.IsZero() {
		e.activity.Ended = append(e.activity.Ended, record.EndedTurn{At: e.testTurnAt})
	}
	now := time.Now().Round(0)
	e.followClock(now)
	e.noteTurns(e.activity, now)
	e.noteDeliveries(e.activity, p.summary, now)
	if e.readErr == nil {
		e.noteProgress(e.activity, stuckAfter, now)
	}
	if e.readErr == nil && p.summaryErr == nil { // with a damaged database, the queues look empty
		e.summary = p.summary
		e.noteInbound(e.activity, p.summary, now)
	}
}

// followClock moves what lies in the future to now, so that after the clock is set back new evidence still counts as later.
func (e *agentEvidence) followClock(now time.Time) {
	e.Turns = slices.Clone(e.Turns)
	times := []*time.Time{&e.TurnsSeenUntil, &e.ReplyFailedAt, &e.InboundLostAt, &e.lastGoodTurn, &e.lastDelivery, &e.lastUndelivered}
	for i := range e.Turns {
		times = append(times, &e.Turns[i].At)
	}
	for _, t := range times {
		if t.After(now) {
			*t = now
		}
	}
}

func (e *agentEvidence) judge(now time.Time) abilities {
	return abilities{inbound: e.inbound(), thinks: e.thinks(now), answers: e.answers(now), unreadable: e.readErr != nil}
}

// agentStatus completes the verdict. While the signals cannot be read, what was failing still is, and nothing is ok.
func (a abilities) agentStatus(self selfReport, health record.Health) record.AgentStatus {
	unread := unknown("the gateway's signals have not been read", time.Time{})
	shown := func(ability record.Ability) record.Ability {
		if (a.unreadable || a.stateDamaged) && ability.State != record.AbilityFailing {
			return unknown("the gateway's signals cannot be read", time.Time{})
		}
		return cmp.Or(ability, unread)
	}
	return record.AgentStatus{Hears: shown(hears(self, health, a.inbound)), Thinks: shown(a.thinks), Answers: shown(a.answers)}
}

// abilityCheck keeps the evidence from poll to poll, and raises the incidents that follow from it.
type abilityCheck struct {
	*Monitor
	evidence agentEvidence
	// saved is what the store has. It is nil until that has been read.
	saved    *record.AgentFaults
	polledAt time.Time
}

func (c *abilityCheck) load(ctx context.Context) {
	if e := &c.evidence; c.saved == nil {
		e.AgentFaults, _ = c.Store.AgentFaults(ctx) // whoever writes to a failed store reports it
		jobs, _ := c.Store.AutomationWatch(ctx)
		c.saved, e.jobsSince = new(e.AgentFaults), cmp.Or(jobs.Since, c.started)
	}
}

// noteUnreachable takes the place of check when the gateway could not be asked.
func (c *abilityCheck) noteUnreachable(ctx context.Context, err error) {
	c.load(ctx)
	c.evidence.readErr = err
	c.publish(ctx)
}

func (c *abilityCheck) check(ctx context.Context, p poll) error {
	c.load(ctx)
	e := &c.evidence
	e.testTurnAt = c.Restarts.Progress().Last.Evidence.TurnSucceededAt
	if !c.polledAt.IsZero() && clockJumped(c.polledAt, time.Now()) {
		e.wokeAt = time.Now().Round(0)
	}
	c.polledAt = time.Now()
	e.read(ctx, p, c.Config.Get().Watch.StuckAfter.Duration)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	c.save(ctx)
	c.publish(ctx)
	c.report(ctx, p)
	return e.readErr
}

// clockJumped reports whether the monotonic and the wall clock disagree on the time between two moments, as after sleep.
func clockJumped(from, to time.Time) bool { return interrupted(from, to, to.Sub(from)) }

func (c *abilityCheck) save(ctx context.Context) {
	faults := c.evidence.AgentFaults
	if reflect.DeepEqual(faults, *c.saved) {
		return
	}
	err := c.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetAgentFaults(faults) })
	c.LogError("record the agent's faults", err)
	if err == nil {
		c.saved = &faults
	}
}

func (c *abilityCheck) publish(ctx context.Context) {
	verdict := c.evidence.judge(time.Now())
	damaged, _ := c.subjectsWith(ctx, incident.GatewayStateDamaged) // a failed store has its own incident
	verdict.stateDamaged = damaged != nil
	c.mu.Lock()
	c.abilities = verdict
	c.mu.Unlock()
	c.updateStatus()
}

func (c *abilityCheck) report(ctx context.Context, p poll) {
	e := &c.evidence
	turns := incident.Report{Subject: subjectAgent}
	if e.TurnsFailing {
		turns = e.turnsReport()
		turns.Detail += c.editNote(ctx, p.gateway)
	}
	c.reportUnlessPaused(ctx, incident.TurnsFailing, e.TurnsFailing, turns)

	// A channel that is down explains a failed reply, and gets the time to be noticed.
	problem, replies := incident.RepliesFailing, incident.Report{Subject: subjectAgent}
	problem.After = min(problem.After, 2*askEveryProbes*p.gateway.Config.ProbeInterval.Duration)
	if !e.ReplyFailedAt.IsZero() {
		replies = e.repliesReport()
	}
	c.reportUnlessPaused(ctx, problem, !e.ReplyFailedAt.IsZero(), replies)

	if e.readErr == nil && p.summaryErr == nil {
		lost := e.inbound().State == record.AbilityFailing
		inbound := incident.Report{Subject: subjectAgent}
		if lost {
			inbound = e.inboundReport()
		}
		c.reportUnlessPaused(ctx, incident.InboundLost, lost, inbound)
	}
	if e.readErr == nil {
		c.syncUnlessPaused(ctx, e.stuckSnapshot())
	}
}

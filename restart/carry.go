package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// The subjects of restart_failed.
const (
	// SubjectDown is for a restart that left no gateway serving. The watch resolves it.
	SubjectDown = "gateway"
	// subjectServing is for one that left a gateway serving, but not as asked. The next good restart resolves it.
	subjectServing = "restart"
)

// ErrBusy means that a restart has the gateway, or that the gateway is no longer as it was seen.
var ErrBusy = errors.New("the gateway is in other hands")

// Recover has the gateway that was sighted as s brought back, and returns at once. Progress has the outcome.
func (m *Manager) Recover(ctx context.Context, g Gateway, s record.Sighting, task string, how record.Recovery) error {
	if !m.seize() {
		return ErrBusy
	}
	// Whoever has stopped or started it since the watch looked has the last word.
	if now, err := g.State(ctx); err != nil || now.Run != s.Service.Run || now.Phase != s.Service.Phase {
		m.release(nil)
		return ErrBusy
	}
	j := job{Manager: m, gateway: g, Restart: record.Restart{
		Request: record.Request{ID: NewID(), Task: task}, Recovery: &how,
		State: record.RestartRestarting, CreatedAt: time.Now(), ConfigHash: ConfigHash(g),
		Old: record.Generation{Process: s.Listener},
	}}
	j.addStart(s, j.ConfigHash, false)
	if how.RollBack {
		j.start().Failure, j.start().LastLines = "the gateway keeps dying on this config", j.gateway.LastLines(ctx, time.Time{}, keptLines)
	} else {
		j.begin(record.StepRestart)
	}
	m.recoveries <- j
	return nil
}

// carry takes a restart that has the gateway to its outcome, and lets go of the gateway.
// If ctx ends first, the record says where the next manager is to go on.
func (j *job) carry(ctx context.Context) {
	j.o.Moved()
	err := j.act(ctx)
	j.hangUp()
	if ctx.Err() != nil {
		return
	}
	if err != nil { // nothing has been touched
		if j.end(true, err.Error()); len(j.Starts) == 0 {
			j.retryLater(ctx, "refuse a restart", j.refuse(ctx, err))
			j.release(nil)
			return
		}
		j.Outcome, j.Reason = record.RestartFailed, err.Error()
	}
	j.conclude(ctx)
}

func (j *job) act(ctx context.Context) error {
	if j.gateway == nil {
		if err := j.awaitFound(ctx); err != nil {
			return err
		}
	}
	if len(j.Starts) == 0 {
		if err := j.announce(ctx); err != nil {
			return err
		}
		j.replay = false
		j.addStart(observe(ctx, j.gateway), j.ConfigHash, j.ApplyConfig && ConfigHash(j.gateway) != j.ConfigHash)
		j.begin(record.StepRestart)
		if err := j.save(ctx); err != nil {
			j.Starts = nil
			return fmt.Errorf("cannot record the restart, so the gateway was left alone: %w", err)
		}
	} else if !j.replay {
		j.note(ctx)
	}
	for {
		if j.start().Failure == "" {
			if err := j.attempt(ctx); err != nil {
				return err
			}
		}
		if j.start().Failure == "" || !j.fallBack(ctx) {
			j.judge()
			return ctx.Err()
		}
	}
}

// awaitFound gives a service manager that has just booted the time to answer.
func (j *job) awaitFound(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, j.config().Gateway.StartTimeout.Duration)
	defer cancel()
	for {
		if err := j.find(ctx); err == nil || sleep(waiting, time.Second) != nil {
			return err
		}
	}
}

// start is the latest attempt.
func (j *job) start() *record.Start { return &j.Starts[len(j.Starts)-1] }

func (j *job) addStart(s record.Sighting, hash string, replace bool) {
	start := record.Start{At: time.Now(), ConfigHash: hash, Replace: replace, Run: s.Service.Run, Socket: s.Socket, Serving: s.Health.Answer.Serving()}
	if s.Stranger == "" {
		start.Listener = s.Listener
	}
	j.Starts = append(j.Starts, start)
}

// judge names the outcome once nothing more is to be tried.
func (j *job) judge() {
	first, last := j.Starts[0], *j.start()
	switch version := j.Evidence.Generation.Version; {
	case last.Failure != "" && len(j.Starts) > 1:
		j.Outcome, j.Reason = record.RestartFailed, first.Failure+", and after the rollback "+last.Failure
	case last.Failure != "":
		j.Outcome, j.Reason = record.RestartFailed, last.Failure
	case len(j.Starts) > 1:
		j.Outcome, j.Reason = record.RestartRolledBack, first.Failure
	case !isVersion(version, j.ExpectVersion):
		j.Outcome = record.RestartFailed
		j.Reason = fmt.Sprintf("the new gateway serves, but its version is %s and not %s; check what the update installed", cmp.Or(version, "unknown"), j.ExpectVersion)
	default:
		j.Outcome = record.RestartCompleted
	}
}

// conclude records the outcome with all that it owes. If the store has failed,
// the owner hears all the same, and the record follows when it can.
func (j *job) conclude(ctx context.Context) {
	defer j.history.Unstage(j.ID)
	serving := j.Outcome != record.RestartFailed || j.gateway != nil && j.gateway.Probe(ctx).Answer.Serving()
	if serving {
		j.o.Back()
	}
	var owed []record.Message
	if j.Recovery != nil {
		j.finish(j.Outcome)
	} else if owed = j.beginResume(ctx); j.Outcome == record.RestartRolledBack {
		owed = append(owed, j.routes().Owner(ownerNote(j.Restart))...)
	}
	commit := func(tx *store.Tx) error { return errors.Join(j.write(tx, owed...), j.report(tx, serving)) }
	err := j.o.Store.Update(ctx, commit)
	j.release(&j.Restart)
	if err != nil && ctx.Err() == nil && j.Recovery == nil {
		note := closingNote(j.Restart, j.Outcome)
		if j.Outcome != record.RestartCompleted {
			note = ownerNote(j.Restart)
		}
		j.o.Tell(ctx, note)
	}
	for j.o.Fault("record a restart", err); err != nil && sleep(ctx, storeRetry) == nil; {
		err = j.o.Store.Update(ctx, commit)
	}
}

// report raises or resolves restart_failed. A recovery's outcome belongs to the watch's incident.
func (j *job) report(tx *store.Tx, serving bool) error {
	if j.Recovery != nil {
		return nil
	}
	if j.Outcome != record.RestartFailed {
		return j.o.Incidents().Resolve(tx, incident.RestartFailed, subjectServing, "a later restart went through", time.Now())
	}
	r := incident.Report{
		Subject: SubjectDown, State: j.ID, Evidence: lastWords(j.Restart),
		Detail: fmt.Sprintf("%s: %s", taskLine(j.Restart), j.Reason),
		Action: cmp.Or(undone(j.Restart), "left the config as it is"),
		Fix:    fmt.Sprintf("Run `clawsup restarts %s` to see each step.", j.ID),
	}
	if serving {
		r.Subject = subjectServing
	}
	return j.o.Incidents().Raise(tx, incident.RestartFailed, r, time.Now())
}

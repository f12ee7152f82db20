package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/prose"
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

// subjectUpdate is the subject of update_failed. The next good restart or update resolves it.
const subjectUpdate = "OpenClaw"

// callerPatience is a little less than an agent's tool call is given by default. A refusal that comes later may reach nobody.
const callerPatience = 55 * time.Second

// judgeOutcome names the outcome of a restart that has no start left to try, and the reason for it.
func judgeOutcome(r record.Restart) (record.RestartState, string) {
	first, last := r.Starts[0], r.Starts[len(r.Starts)-1]
	switch version := r.Evidence.Generation.Version; {
	case last.Failure != "" && len(r.Starts) > 1:
		return record.RestartFailed, first.Failure + ", and after the rollback " + last.Failure
	case last.Failure != "":
		return record.RestartFailed, last.Failure
	case len(r.Starts) > 1 && !returned(r):
		return record.RestartRolledBack, first.Failure
	case !isVersion(version, r.ExpectVersion):
		const format = "the new gateway serves, but its version is %s and not %s; check what the update installed"
		return record.RestartFailed, fmt.Sprintf(format, cmp.Or(version, "unknown"), r.ExpectVersion)
	}
	return record.RestartCompleted, ""
}

// isVersion reports whether a running version is the wanted one, if one is wanted.
func isVersion(running, wanted string) bool {
	bare := func(version string) string {
		return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(version)), "v")
	}
	return wanted == "" || bare(running) == bare(wanted)
}

// conclude saves the outcome with its messages and its incident, and releases the gateway.
// If the store has failed, the owner is told all the same, and the record follows when it can.
func (w *worker) conclude(ctx context.Context) {
	defer w.history.Unstage(w.ID)
	w.closeOldConn()
	serving := w.Outcome != record.RestartFailed || w.gateway != nil && w.gateway.Probe(ctx).Answer.Serving()
	if serving {
		w.opts.OnGatewayBack()
	}
	var messages []record.Message
	if w.Recovery != nil {
		w.finish(w.Outcome)
	} else {
		messages = w.beginResume(ctx)
		// A failure, and an update that is rolled back, are told by their incidents.
		if w.Outcome == record.RestartRolledBack && w.Update == nil || w.Outcome == record.RestartCompleted && hasNews(w.Restart) {
			messages = append(messages, w.routes().ToOwner(ownerNote(w.Restart, w.wording()))...)
		}
	}
	commit := func(tx *store.Tx) error { return errors.Join(w.write(tx, messages...), w.updateIncident(tx, serving)) }
	err := w.opts.Store.Update(ctx, commit)
	w.release(&w.Restart)
	if err != nil && ctx.Err() == nil && w.Recovery == nil {
		note := closingNote(w.Restart, w.Outcome)
		if w.Outcome != record.RestartCompleted || hasNews(w.Restart) {
			note = ownerNote(w.Restart, w.wording())
		}
		w.opts.NotifyOwner(ctx, note)
	}
	w.opts.LogError("record a restart", err)
	for err != nil && loop.Delay(ctx, storeRetry) == nil {
		err = w.opts.Store.Update(ctx, commit)
	}
	if err == nil {
		w.tidyBackups()
	}
}

// hasNews reports whether the owner is to be told more of a restart than that it has completed.
func hasNews(r record.Restart) bool {
	return len(r.Evidence.Unproven) > 0 || r.Update != nil && len(r.Update.SetAside) > 0
}

// updateIncident raises or resolves restart_failed and update_failed. A recovery's outcome belongs to the watch's incident.
func (w *worker) updateIncident(tx *store.Tx, serving bool) error {
	if w.Recovery != nil {
		return nil
	}
	tracker, now := w.opts.Incidents(), time.Now()
	r := incident.Report{
		Subject: SubjectDown, State: w.ID, Evidence: ErrorLines(w.Restart),
		Detail: prose.Lines("It was for: "+taskLine(w.Restart), prose.Sentence(w.Reason)),
		Action: cmp.Or(whatWasReplaced(w.Restart), "left the config as it is"),
		Fix:    fmt.Sprintf("Run `clawsup restarts %s` to see each step.", w.ID),
	}
	switch {
	case w.Outcome == record.RestartRolledBack && w.Update != nil:
		r.Subject = subjectUpdate
		return tracker.Raise(tx, incident.UpdateFailed, r, now)
	case w.Outcome == record.RestartRolledBack:
		return tracker.Resolve(tx, incident.RestartFailed, subjectServing, "", now)
	case w.Outcome == record.RestartCompleted:
		return errors.Join(tracker.Resolve(tx, incident.RestartFailed, subjectServing, "", now),
			tracker.Resolve(tx, incident.UpdateFailed, subjectUpdate, "", now))
	}
	if serving {
		r.Subject = subjectServing
	}
	return tracker.Raise(tx, incident.RestartFailed, r, now)
}

// refuse ends a restart that has not touched the gateway.
func (w *worker) refuse(ctx context.Context, why error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	reason := why.Error()
	if w.gateway != nil {
		reason = w.gateway.Mask(reason)
	}
	messages := w.callOff(w.config(), record.RestartRefused, reason)
	if !w.ApprovedAt.IsZero() { // the owner has said yes, and must hear why not
		messages = append(messages, w.routes().ToOwner(ownerNote(w.Restart, w.wording()))...)
	}
	if w.FromAgent && (w.Admitted() || time.Since(w.CreatedAt) > callerPatience) { // it expects the restart to come
		w.Session = cmp.Or(w.Session, w.checkpoint.conversation.Key)
		w.scheduleWake()
	}
	defer w.history.Unstage(w.ID)
	return w.save(ctx, messages...)
}

// expire ends a restart that has waited too long.
func (w *worker) expire(ctx context.Context) error {
	reason := "it could not begin within "
	if w.State == record.RestartAwaitingApproval {
		reason = "nobody approved it within "
	}
	messages := w.callOff(w.config(), record.RestartExpired, reason+prose.Duration(w.config().Restart.ExpiresAfter.Duration))
	messages = append(messages, w.routes().ToOwner(closingNote(w.Restart, w.State))...) // a copy for the same destination is ignored
	defer w.history.Unstage(w.ID)
	return w.save(ctx, messages...)
}

// callOff ends a waiting restart, and returns the messages that say so. Until
// it is admitted its caller is still listening, unless that is the owner's chat, so nobody else need be told.
func (w *worker) callOff(cfg *config.Config, state record.RestartState, reason string) []record.Message {
	w.endStep(true, reason)
	w.Reason = reason
	w.finish(state)
	if !w.Admitted() && w.OwnerChat.To == "" {
		return nil
	}
	w.Chat = cmp.Or(w.Chat, w.OwnerChat)
	w.Delivery = record.DeliveryPending
	return notify.NewRoutes(cfg).ToConversation(closingNote(w.Restart, state), w.Chat)
}

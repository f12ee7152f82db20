package restart

import (
	"context"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// probationGrace is how long after its time a probation waits for a gateway to judge. Any later, and
// undoing the update would set aside more than the owner expects, as after days without the daemon.
const probationGrace = 10 * time.Minute

// beginProbation is for an update whose release has just been verified.
func (w *worker) beginProbation() {
	if w.UpdateTo != "" && w.Outcome == record.RestartCompleted {
		w.Update.ConfigHash, w.Update.ProbationUntil = w.configHash(), time.Now().Add(w.config().Restart.Probation.Duration)
	}
}

// Fault is what has gone wrong with a gateway.
type Fault struct {
	Since  time.Time
	Reason string
	// InService means that it crashed or hung after it had come up.
	InService bool
}

// FailProbation has the latest update undone, if it is on probation and answers for the fault.
// It returns at once, and reports whether it has taken the gateway for that.
func (m *Manager) FailProbation(ctx context.Context, g Gateway, fault Fault) bool {
	open, _ := m.opts.Store.OpenRestarts(ctx) // then the usual recovery is made
	slices.Reverse(open)
	n := slices.IndexFunc(open, record.Restart.OnProbation)
	if n < 0 || !m.answersFor(ctx, g, open[n], fault) || !m.acquire() {
		return false
	}
	update := open[n]
	w := &worker{Manager: m, gateway: g, Restart: record.Restart{
		Request: record.Request{ID: NewID(), Task: update.Task, Context: update.Context, Session: update.Session},
		State:   record.RestartRestarting, CreatedAt: time.Now(), Chat: update.Chat, Before: update.Before, Old: update.Old,
		Update: toUndo(update), ConfigHash: update.Update.ConfigHash,
	}}
	w.addStart(observe(ctx, g), w.ConfigHash, false)
	w.start().Failure = g.Mask("the new release failed its probation: " + fault.Reason)
	w.start().LastLines = g.LastLines(ctx, update.Starts[0].At, keptLines)
	m.recoveries <- w
	return true
}

// answersFor reports whether a fault is put down to an update on probation.
// After an edit only one in service is, since going back to the config before mends any other.
func (m *Manager) answersFor(ctx context.Context, g Gateway, update record.Restart, fault Fault) bool {
	u := update.Update
	inTime := !fault.Since.Before(update.Starts[0].At) && time.Since(u.ProbationUntil) < probationGrace
	stands := g.InstalledVersion() == u.To && m.backupDir(*u).Has(u.Folders) && m.undoneBy(ctx, update) == ""
	return inTime && stands && (fault.InService || configs.Hash(g) == u.ConfigHash)
}

// undoneBy returns the id of the restart that has begun to undo an update, if one has.
func (m *Manager) undoneBy(ctx context.Context, update record.Restart) string {
	const most = 100
	later, _ := m.opts.Store.Restarts(ctx, update.CreatedAt, most) // it is asked again
	for _, r := range later {
		if r.Update != nil && r.Update.ID == update.ID && r.ID != update.ID && len(r.Starts) > 0 {
			return r.ID
		}
	}
	return ""
}

// advanceProbation ends a probation that is decided. The watch sees to crashes; this looks at the agent when the time is up.
// It returns how long to wait before the next call.
func (w *worker) advanceProbation(ctx context.Context) (time.Duration, error) {
	left, retry := time.Until(w.Update.ProbationUntil), w.config().Gateway.ProbeInterval.Duration
	if id := w.undoneBy(ctx, w.Restart); id != "" {
		if w.Wake.State.Open() {
			w.Wake.State, w.Wake.Detail = record.WakeRetired, "it would tell of a release that has gone"
		}
		return 0, w.endProbation(ctx, true, "the update is undone by restart "+id)
	}
	switch {
	case left > 0:
		return left, nil
	case left < -probationGrace:
		return 0, w.endProbation(ctx, false, "the gateway could not be judged in time; `clawsup undo` still undoes the update")
	}
	lost, judged := w.lostSinceUpdate(ctx)
	if !judged {
		return retry, nil
	}
	if fault := (Fault{Since: time.Now(), Reason: lost}); lost != "" && w.answersFor(ctx, w.gateway, w.Restart, fault) {
		w.FailProbation(ctx, w.gateway, fault) // the next call finds out whether it has begun
		return retry, nil
	}
	return 0, w.endProbation(ctx, false, "no crash in "+prose.Duration(w.config().Restart.Probation.Duration))
}

// lostSinceUpdate says which channels and plugins worked on the old release, and do not now.
// It judges no gateway that is in other hands, or that does not answer, which is the watch's business.
func (w *worker) lostSinceUpdate(ctx context.Context) (lost string, judged bool) {
	pause, err := w.opts.Store.Pause(ctx)
	if err != nil || pause.ActiveAt(time.Now()) || w.Progress().Busy || w.findGateway(ctx) != nil {
		return "", false
	}
	conn, err := w.gateway.Connect(ctx)
	if err != nil {
		return "", false
	}
	defer conn.Close()
	var agent agentState
	err = w.awaitChannels(ctx, conn, &agent)
	return blameRelease(findGaps(*w.Before, agent)).reason, err == nil
}

func (w *worker) endProbation(ctx context.Context, failed bool, detail string) error {
	w.Steps = append(w.Steps, record.Step{Name: record.StepProbation, StartedAt: w.EndedAt})
	w.endStep(failed, detail)
	w.Update.ProbationUntil = time.Time{}
	return w.save(ctx)
}

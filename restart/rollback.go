package restart

import (
	"context"
	"fmt"
	"slices"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// recordRollback adds a start on the next good config, if the latest start has failed and there is one to try.
func (w *worker) recordRollback(ctx context.Context) error {
	if w.Update != nil {
		return w.recordUpdateRollback(ctx)
	}
	if w.start().Failure == "" || w.start().UnrelatedToConfig {
		return errSkip
	}
	if w.Recovery != nil && len(w.Starts) == 1 {
		w.explainFailure(ctx)
	}
	next, found := w.nextConfig(ctx)
	if !found || ctx.Err() != nil {
		return errSkip
	}
	s := observe(ctx, w.gateway)
	if s.Service.Phase == record.ServiceStopped {
		w.start().Failure += ", and someone has stopped it since"
		return errSkip
	}
	w.beginStep(record.StepRollback)
	if err := w.keepRejected(next); err != nil {
		w.endStep(true, err.Error())
		w.start().Failure += ", and " + err.Error()
		return errSkip
	}
	w.addStart(s, next.Hash, true)
	w.saveBestEffort(ctx)
	return nil
}

// rollBack restarts and verifies on one good config after another, until one works or none is left. Each is a step of its own.
func (w *worker) rollBack(ctx context.Context) error {
	for more := true; more; more = w.recordRollback(ctx) == nil {
		if err := w.restart(ctx); err != nil {
			return err
		}
		if w.start().Failure == "" {
			w.saveBestEffort(ctx) // that the old gateway has gone
		}
		if err := w.verify(ctx); err != nil {
			return err
		}
	}
	return nil
}

// nextConfig returns the config to try after a failed start.
func (w *worker) nextConfig(ctx context.Context) (_ configs.Set, found bool) {
	first := w.Starts[0].ConfigHash
	// If a good config is refused just like the first, no config is to blame, and there is no use in trying another.
	cleared := len(w.Starts) > 1 && len(w.start().Refused) > 0
	for _, set := range w.rollbackConfigs(ctx) {
		if set.Hash == first && !returned(w.Restart) || !cleared && !slices.Contains(w.triedHashes(), set.Hash) {
			return set, true
		}
	}
	return configs.Set{}, false
}

// returned reports whether the latest start is again on the config of the first, since no good config did better.
func returned(r record.Restart) bool {
	return r.Update == nil && len(r.Starts) > 1 && r.Starts[len(r.Starts)-1].ConfigHash == r.Starts[0].ConfigHash
}

// rollbackConfigs returns the configs to try in place of the first start's, best first.
// If the gateway did serve on that one, it comes last, so that a rollback never leaves the gateway worse off.
func (w *worker) rollbackConfigs(ctx context.Context) []configs.Set {
	rejected := w.Starts[0].ConfigHash
	if len(w.Starts[0].Refused) > 0 {
		sets := w.predecessors(ctx, w.gateway, rejected)
		if own, found := w.firstConfig(); found && len(w.Starts) > 1 {
			sets = append(sets, own)
		}
		return sets
	}
	sets := w.fallbacks(ctx, w.gateway, rejected, false)
	if len(sets) == 0 && w.Recovery != nil && w.Recovery.RollBack {
		return w.fallbacks(ctx, w.gateway, rejected, true)
	}
	return sets
}

// triedHashes names the config of each start.
func (w *worker) triedHashes() (hashes []string) {
	for _, start := range w.Starts {
		hashes = append(hashes, start.ConfigHash)
	}
	return hashes
}

// explainFailure asks the validator why a recovery's start failed.
func (w *worker) explainFailure(ctx context.Context) {
	w.beginStep(record.StepValidate)
	objections, err := w.Validate(ctx, w.gateway)
	w.Objections = objections
	switch {
	case err != nil:
		w.endStep(false, "no verdict")
	case len(objections) > 0:
		w.endStep(true, "the gateway cannot start:\n"+FormatObjections(objections))
	default:
		w.endStep(false, "the config is valid")
	}
}

// keepRejected sets the failed config aside, and says how restored differs from it.
func (w *worker) keepRejected(restored configs.Set) error {
	if w.Rollback == nil {
		w.Rollback = &record.Rollback{}
	}
	w.noteNewVersion(w.gateway.InstalledVersion())
	rejected, found := w.firstConfig()
	if !found || rejected.Hash == restored.Hash {
		return nil
	}
	w.Rollback.ChangedKeys = openclaw.ChangedKeys(restored, rejected)
	w.Rollback.Changes = openclaw.Changes(restored, rejected)
	kept, err := w.history.SetAside(configs.Rejected, rejected)
	if err != nil {
		return fmt.Errorf("it was not rolled back, because the rejected config could not be kept: %w", err)
	}
	w.Rollback.RejectedFile = kept
	return nil
}

// firstConfig returns the config that the restart was asked to run, if a copy of it is left.
func (w *worker) firstConfig() (_ configs.Set, found bool) {
	staged, _ := w.history.Staged(w.gateway, w.ID) // what cannot be read has no hash
	present, _ := configs.Read(w.gateway)
	sets := []configs.Set{staged, present}
	if w.Rollback != nil {
		rejected, _ := configs.LoadCopy(w.gateway, w.Rollback.RejectedFile)
		sets = append(sets, rejected)
	}
	for _, set := range sets {
		if set.Hash != "" && set.Hash == w.ConfigHash {
			return set, true
		}
	}
	return configs.Set{}, false
}

// noteNewVersion records a release other than the one that ran before, since no rollback undoes that.
func (w *worker) noteNewVersion(version string) {
	if w.Rollback != nil && version != "" && w.Old.Version != "" && version != w.Old.Version {
		w.Rollback.NewVersion = version
	}
}

// CanRollBack reports whether a gateway that fails on its present config has another to go back to.
// With dying, it does come up and then dies, so that having booted on this one does not clear it.
func (m *Manager) CanRollBack(ctx context.Context, g Gateway, dying bool) bool {
	return len(m.fallbacks(ctx, g, configs.Hash(g), dying)) > 0
}

func (m *Manager) fallbacks(ctx context.Context, g Gateway, failed string, dying bool) []configs.Set {
	if g.ConfigFile() == "" {
		return nil
	}
	sets, err := m.history.Fallbacks(ctx, g, failed, dying)
	m.opts.LogError("read a good config", err)
	return sets
}

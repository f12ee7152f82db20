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
	if w.start().Failure == "" || w.start().UnrelatedToConfig {
		return errSkip
	}
	if w.Recovery != nil && len(w.Starts) == 1 {
		w.explainFailure(ctx)
	}
	files := w.rollbackConfigs(ctx)
	n := slices.IndexFunc(files, func(file configs.File) bool { return !slices.Contains(w.triedHashes(), file.Hash) })
	if n < 0 || ctx.Err() != nil {
		return errSkip
	}
	s := observe(ctx, w.gateway)
	if s.Service.Phase == record.ServiceStopped {
		w.start().Failure += ", and someone has stopped it since"
		return errSkip
	}
	w.beginStep(record.StepRollback)
	if err := w.keepRejected(files[n]); err != nil {
		w.endStep(true, err.Error())
		w.start().Failure += ", and " + err.Error()
		return errSkip
	}
	w.addStart(s, files[n].Hash, true)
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

// rollbackConfigs returns the configs to try in place of the first start's, best first.
func (w *worker) rollbackConfigs(ctx context.Context) []configs.File {
	rejected := w.Starts[0].ConfigHash
	files := w.fallbacks(ctx, w.gateway, rejected, false)
	if len(files) == 0 && w.Recovery != nil && w.Recovery.RollBack {
		return w.fallbacks(ctx, w.gateway, rejected, true)
	}
	return files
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
func (w *worker) keepRejected(restored configs.File) error {
	if w.Rollback == nil {
		w.Rollback = &record.Rollback{}
	}
	w.noteNewVersion(w.gateway.InstalledVersion())
	for _, path := range []string{w.Rollback.RejectedFile, w.history.StagedPath(w.ID), w.gateway.ConfigFile()} {
		if rejected, err := configs.Read(path); err == nil && rejected.Hash == w.Starts[0].ConfigHash {
			w.Rollback.ChangedKeys = openclaw.ChangedKeys(restored.Data, rejected.Data)
			kept, err := w.history.SetAside(configs.Rejected, rejected)
			if err != nil {
				return fmt.Errorf("it was not rolled back, because the rejected config could not be kept: %w", err)
			}
			w.Rollback.RejectedFile = kept
			break
		}
	}
	return nil
}

// noteNewVersion records a release other than the one that ran before, since no rollback undoes that.
func (w *worker) noteNewVersion(version string) {
	if w.Rollback != nil && version != "" && w.Old.Version != "" && version != w.Old.Version {
		w.Rollback.NewVersion = version
	}
}

// MarkGoodIfRunning keeps the config file as a good one, if the serving gateway in s is
// running those very bytes, and reports whether it is. Being healthy is not enough,
// because it stays so while it ignores a bad edit. proven says that it has run on them for long.
func (m *Manager) MarkGoodIfRunning(ctx context.Context, g Gateway, s record.Observation, proven bool) bool {
	file, err := configs.Read(g.ConfigFile())
	if err != nil {
		return false
	}
	booted := g.BootedOnFile(s)
	running := booted
	if !booted {
		_ = withConn(ctx, g, func(ctx context.Context, conn Conn) (err error) { // in doubt it is not good
			running, err = conn.ConfigApplied(ctx)
			return err
		})
	}
	if !running || configs.Hash(g.ConfigFile()) != file.Hash {
		return false
	}
	m.opts.LogError("keep the good config", m.history.MarkGood(ctx, file, booted, proven))
	return true
}

// CanRollBack reports whether a gateway that fails on its present config has another to go back to.
// With dying, it does come up and then dies, so that having booted on this one does not clear it.
func (m *Manager) CanRollBack(ctx context.Context, g Gateway, dying bool) bool {
	return len(m.fallbacks(ctx, g, configs.Hash(g.ConfigFile()), dying)) > 0
}

func (m *Manager) fallbacks(ctx context.Context, g Gateway, failed string, dying bool) []configs.File {
	if g.ConfigFile() == "" {
		return nil
	}
	files, err := m.history.Fallbacks(ctx, failed, dying, g.OwnGoodFile())
	m.opts.LogError("read a good config", err)
	return files
}

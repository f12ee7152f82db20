package restart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/record"
)

// recordUpdateRollback adds the one start that follows a failed update, on all that was there before it.
// Whatever the cause, a release that has not been seen to work does not stay.
func (w *worker) recordUpdateRollback(ctx context.Context) error {
	if w.start().Failure == "" || w.start().PutBack || ctx.Err() != nil {
		return errSkip
	}
	s := observe(ctx, w.gateway)
	if w.start().UnrelatedToConfig && s.Service.Phase == record.ServiceStopped && w.start().ManagerError == "" {
		return errSkip // its owner has stopped it, and is not overruled
	}
	hash, replace := w.configHash(), false
	if before, err := configs.LoadCopy(w.gateway, w.keptConfigPath(w.Update.ID)); err == nil && w.Update.Changed() {
		hash, replace = before.Hash, true
	}
	w.beginStep(record.StepRollback)
	w.addStart(s, hash, replace)
	w.start().PutBack = true
	w.saveBestEffort(ctx)
	return nil
}

// putBack stops the gateway, sets its package and state aside, and moves the copies into their place. It restores the config too.
func (w *worker) putBack(ctx context.Context) error {
	u, dir := w.Update, w.backupDir(*w.Update)
	if !u.Changed() {
		return nil
	}
	if err := errors.Join(w.gateway.AwaitUpdater(ctx), w.stop(ctx), ctx.Err()); err != nil {
		return fmt.Errorf("the update was not undone: %w", err)
	}
	for _, folder := range u.Folders {
		if err := dir.PutBack(folder); err != nil {
			return fmt.Errorf("%w; mend that, and run `clawsup undo`", err)
		}
		if path := dir.SetAsidePath(folder); folder.Name != record.KeptPackage && !slices.Contains(u.SetAside, path) {
			u.SetAside = append(u.SetAside, path)
		}
	}
	before, err := configs.LoadCopy(w.gateway, w.keptConfigPath(u.ID))
	if err == nil && len(before.Outdated()) > 0 { // some of its files are outside the state
		err = w.replaceConfig(ctx, before)
	}
	if err != nil {
		return err
	}
	u.Phase = record.UpdatePutBack
	w.saveBestEffort(ctx)
	return nil
}

// tidyBackups keeps one way back: that of the latest update which stands.
func (w *worker) tidyBackups() {
	switch u := w.Update; {
	case u == nil:
	case !u.Changed():
		w.discardBackup(*u)
	case w.Outcome == record.RestartCompleted:
		others, _ := fs.Glob(os.DirFS(w.opts.UpdatesDir), "*") // the pattern is valid
		for _, id := range others {
			if id != u.ID {
				w.discardBackup(record.Update{ID: id})
			}
		}
	}
}

func (m *Manager) discardBackup(u record.Update) {
	configs.RemoveCopy(m.keptConfigPath(u.ID))
	if err := m.backupDir(u).Discard(); !errors.Is(err, fs.ErrNotExist) {
		m.opts.LogError("remove the copies of an update", err)
	}
}

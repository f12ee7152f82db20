package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
)

// replaceFiles puts in place what the latest start is to run, and reports whether anything was not there yet.
func (w *worker) replaceFiles(ctx context.Context) (replaced bool, _ error) {
	start := w.start()
	if start.PutBack && w.Update.Changed() {
		if err := w.putBack(ctx); err != nil {
			return true, err
		}
		replaced = true
	}
	if !start.Replace || w.configHash() == start.ConfigHash {
		return replaced, nil
	}
	wanted, err := w.wantedConfig(ctx)
	if err != nil {
		return true, errors.Join(err, w.undoStop(ctx))
	}
	return true, w.replaceConfig(ctx, wanted)
}

// wantedConfig returns the config that the latest start is to run.
func (w *worker) wantedConfig(ctx context.Context) (configs.Set, error) {
	switch {
	case w.start().PutBack:
		return configs.LoadCopy(w.gateway, w.keptConfigPath(w.Update.ID))
	case len(w.Starts) == 1:
		return w.history.Staged(w.gateway, w.ID)
	}
	for _, set := range w.rollbackConfigs(ctx) {
		if set.Hash == w.start().ConfigHash {
			return set, nil
		}
	}
	return configs.Set{}, errors.New("the good config is no longer there to restore")
}

// replaceConfig puts a config in place. The gateway watches its files and
// might restart by itself, so it is stopped first where that can be done. After an error it is not left stopped.
func (w *worker) replaceConfig(ctx context.Context, wanted configs.Set) error {
	files, err := configs.Prepare(wanted)
	if err != nil {
		return errors.Join(err, w.undoStop(ctx))
	}
	defer files.Close()
	if err = ignoreUnsupported(w.stop(ctx)); err == nil {
		err = w.keepDisplaced(ctx, wanted)
	}
	if err = cmp.Or(ctx.Err(), err); err == nil {
		err = files.Commit()
	}
	if err != nil {
		return errors.Join(fmt.Errorf("the config was not replaced: %w", err), w.undoStop(ctx))
	}
	return nil
}

// keepDisplaced saves the config on disk, unless there is a copy already of each file that wanted will overwrite.
func (w *worker) keepDisplaced(ctx context.Context, wanted configs.Set) error {
	present := configs.Overwritten(w.gateway, wanted)
	if w.UndoTo != "" && w.Undone == nil {
		w.Undone, w.UndoneHash = openclaw.Changes(present, wanted), w.configHash()
	}
	if hasEveryFile(w.copies(ctx, wanted), present) {
		return nil
	}
	path, err := w.history.SetAside(configs.Displaced, present)
	if err == nil && !slices.Contains(w.KeptFiles, path) {
		w.KeptFiles = append(w.KeptFiles, path)
		w.saveBestEffort(ctx)
	}
	return err
}

// copies returns the configs that will outlast the replacement. An undo or an update does not count on the good ones, which come and go.
func (w *worker) copies(ctx context.Context, wanted configs.Set) []configs.Set {
	copies := []configs.Set{wanted}
	if w.UndoTo == "" && w.Update == nil || w.Rollback != nil {
		for _, kept := range w.history.Earlier(ctx, w.gateway, "") {
			copies = append(copies, kept.Set)
		}
	}
	paths := slices.Clone(w.KeptFiles)
	if w.Rollback != nil {
		paths = append(paths, w.Rollback.RejectedFile)
	}
	for _, path := range paths {
		set, _ := configs.LoadCopy(w.gateway, path) // one that has gone has no files
		copies = append(copies, set)
	}
	return copies
}

// hasEveryFile goes file by file, since a daemon that was killed may have replaced some of them.
func hasEveryFile(copies []configs.Set, present configs.Set) bool {
	return !slices.ContainsFunc(present.Files(), func(file configs.File) bool {
		return !file.Missing && !slices.ContainsFunc(copies, func(set configs.Set) bool { return set.Has(file) })
	})
}

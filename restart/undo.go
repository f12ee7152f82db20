package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// configIDLength is how much of its hash names a config. An update goes by the id of its restart, which is shorter.
const configIDLength = 12

// UndoChoices lists what an undo can go back to, newest first.
func (m *Manager) UndoChoices(ctx context.Context, g Gateway) (choices []record.UndoChoice, _ error) {
	present, _ := configs.Read(g) // a file that cannot be read differs from every copy
	update, err := m.undoableUpdate(ctx, g)
	if err = cmp.Or(err, m.checkNoUpdate(ctx)); err != nil {
		return nil, err
	}
	// An update is the latest change until the config that its release came up on is changed.
	updateIsLatest := update.Update != nil && (update.Update.ConfigHash == "" ||
		update.Update.ConfigHash == present.Hash && !m.history.Latest(ctx).Since.After(update.EndedAt))
	for _, kept := range m.history.UndoTargets(ctx, g, present.Hash) {
		choices = append(choices, record.UndoChoice{
			ID: kept.Hash[:configIDLength], At: kept.Since, Default: kept.Best && !updateIsLatest, Worked: kept.Worked,
			Changes: openclaw.Changes(configs.Overwritten(g, kept.Set), kept.Set),
		})
	}
	if update.Update == nil {
		return choices, nil
	}
	choice := record.UndoChoice{ID: update.ID, At: update.CreatedAt, Default: updateIsLatest, Update: update.Update}
	if before, err := configs.LoadCopy(g, m.keptConfigPath(update.ID)); err == nil {
		choice.Changes = openclaw.Changes(configs.Overwritten(g, before), before)
	}
	choices = append(choices, choice)
	slices.SortStableFunc(choices, func(a, b record.UndoChoice) int { return b.At.Compare(a.At) })
	return choices, nil
}

// undoableUpdate returns the latest update, if it has ended, has not been undone and is still installed. Else it is zero.
func (m *Manager) undoableUpdate(ctx context.Context, g Gateway) (record.Restart, error) {
	const everyRecord = 10_000
	restarts, err := m.opts.Store.Restarts(ctx, time.Time{}, everyRecord)
	var undone []string
	for _, r := range restarts {
		switch u := r.Update; {
		case u == nil:
		case u.Phase == record.UpdatePutBack:
			undone = append(undone, u.ID)
		case u.ID == r.ID && u.Changed() && !slices.Contains(undone, u.ID):
			// A failed update, or a failed undo, can leave any release or none.
			replaced := r.State == record.RestartCompleted && !slices.Contains([]string{u.To, u.From, ""}, g.InstalledVersion())
			if replaced || !r.State.Ended() || !m.backupDir(*u).Has(u.Folders) {
				return record.Restart{}, nil
			}
			return r, nil
		}
	}
	return record.Restart{}, err
}

// prepareUndo stages the config that the request names, or takes over the record of the update.
func (w *worker) prepareUndo(ctx context.Context) error {
	if w.gateway.ConfigFile() == "" {
		return errors.New("there is no config to undo; set config_file under [gateway] in config.toml")
	}
	w.ApplyConfig = true
	update, err := w.undoableUpdate(ctx, w.gateway)
	if err != nil {
		return err
	}
	if update.ID == w.UndoTo {
		w.Update = toUndo(update)
		before, err := configs.LoadCopy(w.gateway, w.keptConfigPath(update.ID))
		if err != nil {
			return err
		}
		return w.history.Stage(w.ID, before)
	}
	// The config on disk is among them, in case a recovery has gone back to it meanwhile.
	for _, kept := range slices.Concat(w.history.Earlier(ctx, w.gateway, ""), w.history.UndoTargets(ctx, w.gateway, w.configHash())) {
		if kept.Hash[:configIDLength] == w.UndoTo {
			return w.history.Stage(w.ID, kept.Set)
		}
	}
	return fmt.Errorf("%s can no longer be gone back to, as after another undo; `clawsup undo --list` shows what can", w.UndoTo)
}

// toUndo returns the record of an update for the restart that undoes it.
func toUndo(update record.Restart) *record.Update {
	u := *update.Update
	u.ProbationUntil = time.Time{}
	return &u
}

func (w *worker) undoesUpdate() bool { return w.Update != nil && w.Update.ID != w.ID }

// editHint says how a bad config differs from the one on disk. If it is that one, it says how it differs
// from the last that worked, and how to go back. It may be empty.
func (m *Manager) editHint(ctx context.Context, g Gateway, set configs.Set) string {
	if present, _ := configs.Read(g); present.Hash != set.Hash {
		return FormatChanges(openclaw.Changes(present, set))
	}
	for _, kept := range m.history.UndoTargets(ctx, g, set.Hash) {
		if changes := openclaw.Changes(kept.Set, configs.Overwritten(g, kept.Set)); kept.Best && len(changes) > 0 {
			return FormatChanges(changes) + "\n`clawsup undo` puts back the last config that worked."
		}
	}
	return ""
}

// EditHint says how the config differs from the last that worked, and how to go back. It is empty if there is no such edit.
func (m *Manager) EditHint(ctx context.Context, g Gateway) string {
	set, _ := configs.Read(g) // a file that cannot be read differs in all
	if entry, _ := m.history.Entry(ctx, set.Hash); entry.Worked || len(m.predecessors(ctx, g, set.Hash)) == 0 {
		return ""
	}
	return m.editHint(ctx, g, set)
}

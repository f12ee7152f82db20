package restart

import (
	"fmt"
	"os"
	"strings"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

// whatWasReplaced says what a restart has done to the config, the package and the state.
func whatWasReplaced(r record.Restart) string {
	parts := []string{updateText(r), rollbackText(r)}
	replaced := "Another edit of the config was replaced, and is kept as "
	if r.UndoTo != "" && r.Rollback == nil {
		parts, replaced = append(parts, FormatChanges(r.Undone)), "The config that was replaced is kept as "
	}
	for _, path := range r.KeptFiles {
		parts = append(parts, replaced+copyText(path))
	}
	return prose.Lines(parts...)
}

func updateText(r record.Restart) string {
	u := r.Update
	switch {
	case u == nil || len(r.Starts) == 0:
		return ""
	case u.Changed() && r.Outcome == record.RestartFailed:
		return "has not undone the update; `clawsup undo` does that."
	case u.Changed() && len(u.SetAside) > 0 && r.UpdateTo != "":
		return "ran the updater again from the backup, since it had been cut off.\n" +
			"What it had left, with any edit made meanwhile, is set aside in " + strings.Join(u.SetAside, " and ")
	case u.Changed():
		return ""
	case u.Phase != record.UpdatePutBack:
		return "left OpenClaw " + u.From + " as it was."
	}
	return fmt.Sprintf("put back OpenClaw %s with its state and config, and left the workspace as it is.\n"+
		"The conversations, cron runs, edits and other state from after the backup are set aside in %s",
		u.From, strings.Join(u.SetAside, " and "))
}

func rollbackText(r record.Restart) string {
	b := r.Rollback
	if b == nil || len(r.Starts) < 2 {
		return ""
	}
	parts := []string{"restored the last good config.", FormatChanges(b.Changes)}
	if r.Starts[len(r.Starts)-1].Failure != "" {
		parts[0] = "tried the last good config."
	}
	if b.Changes == nil && b.ChangedKeys != nil { // a stored record may have only these
		parts[1] = FormatChanges([]record.ConfigChange{{File: "the config", Keys: b.ChangedKeys}})
	}
	if b.RejectedFile != "" {
		parts = append(parts, "The rejected config is kept as "+copyText(b.RejectedFile))
	}
	if b.NewVersion != "" {
		const format = "The version changed too, from %s to %s, and only an update by `clawsup update` can be undone."
		parts = append(parts, fmt.Sprintf(format, r.Old.Version, b.NewVersion))
	}
	return prose.Lines(parts...)
}

// copyText says where a copy of a config is.
func copyText(path string) string {
	if entries, _ := os.ReadDir(configs.OthersDir(path)); len(entries) > 1 { // more than the index
		return path + " and in " + configs.OthersDir(path)
	}
	return path
}

// FormatChanges names each file that has changed, one to a line, with its keys and never their values.
func FormatChanges(changes []record.ConfigChange) string {
	const mostFiles = 10
	var lines []string
	for _, c := range changes[:min(len(changes), mostFiles)] {
		if len(c.Keys) == 0 {
			lines = append(lines, "Changed file: "+c.File)
		} else {
			lines = append(lines, fmt.Sprintf("Changed keys: %s (in %s)", prose.Truncate(strings.Join(c.Keys, ", "), 500), c.File))
		}
	}
	if len(changes) > mostFiles {
		lines = append(lines, fmt.Sprintf("And %d more files.", len(changes)-mostFiles))
	}
	return strings.Join(lines, "\n")
}

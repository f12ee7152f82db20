package ops

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/gateway"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/restart"
)

// UndoChoices lists what an undo can go back to, newest first.
func (c Client) UndoChoices(ctx context.Context) ([]record.UndoChoice, error) {
	return withManager(ctx, c, func(m *restart.Manager, g *gateway.Instance) ([]record.UndoChoice, error) {
		return m.UndoChoices(ctx, g)
	})
}

// UndoTask is the task of the restart that goes back to a choice.
func UndoTask(choice record.UndoChoice) string {
	if choice.Update != nil {
		return "go back to OpenClaw " + choice.Update.From
	}
	return "go back to the config of " + prose.DateTime(choice.At)
}

// ChooseUndo returns the choice with this id, or with none the default.
func ChooseUndo(choices []record.UndoChoice, id string) (record.UndoChoice, error) {
	id = restart.ParseID(id)
	n := slices.IndexFunc(choices, func(c record.UndoChoice) bool { return c.ID == id || id == "" && c.Default })
	switch {
	case n >= 0:
		return choices[n], nil
	case len(choices) == 0:
		return record.UndoChoice{}, record.Refusal("there is nothing to undo: clawsup has not seen the gateway run any other config")
	case id == "":
		return record.UndoChoice{}, record.Refusal(
			"no other config is known to work on this release; choose one from `clawsup undo --list` with --to")
	}
	return record.UndoChoice{}, record.Refusal(fmt.Sprintf("there is no %q to go back to; `clawsup undo --list` shows what there is", id))
}

// DescribeUndo says what going back to a choice changes.
func (c Client) DescribeUndo(choice record.UndoChoice) string {
	at := prose.Time(choice.At, time.Now())
	text := fmt.Sprintf("The undo puts back the config %s, which the gateway ran from %s.", choice.ID, at)
	if u := choice.Update; u != nil {
		text = fmt.Sprintf("The undo puts back OpenClaw %s, with its state and config as they were at %s.\n"+
			"It sets aside the conversations, cron runs and other state since then, under %s.\nThe workspace stays as it is.",
			u.From, at, filepath.Join(c.Home.UpdatesDir(), u.ID))
	}
	return strings.TrimSpace(text + "\n" + restart.FormatChanges(choice.Changes))
}

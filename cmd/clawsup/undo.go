package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) undoCommand() *cobra.Command {
	var request control.RestartRequest
	var to string
	var list, dryRun, yes, noWait bool
	cmd := &cobra.Command{
		Use:   "undo",
		Short: "Go back to the last config that worked, or undo an update",
		Long: `Put back the last config that worked before the present one, with its included and .env
files, through a guarded restart. It works with the gateway down, and keeps what it replaces.

If the latest change was "clawsup update", it puts back the old release with its state and config.
It first says what that sets aside, and in a terminal it asks.`,
		Example: "  clawsup undo --dry-run\n  clawsup undo\n  clawsup undo --list\n  clawsup undo --to 3f2a9c1b7d04",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("to") && strings.TrimSpace(to) == "" {
				return usageError("--to is empty; `clawsup undo --list` shows the ids")
			}
			choices, err := a.UndoChoices(cmd.Context())
			if err != nil {
				return err
			}
			if list {
				return a.emit(choices, func() { a.showUndoChoices(choices) })
			}
			choice, err := ops.ChooseUndo(choices, to)
			if err != nil {
				return err
			}
			if dryRun {
				return a.emit(choice, func() { a.printf("%s\nNothing was touched.\n", plain(a.DescribeUndo(choice))) })
			}
			return a.undo(cmd.Context(), request, choice, yes, noWait)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&dryRun, "dry-run", false, "only show the files and keys that would change")
	flags.BoolVar(&list, "list", false, "list all that can be gone back to")
	flags.StringVar(&to, "to", "", "go back to the entry of --list with this `ID`")
	flags.BoolVar(&yes, "yes", false, "undo an update without asking")
	addRestartFlags(cmd, &request.Request, &noWait)
	cmd.MarkFlagsMutuallyExclusive("list", "to")
	return a.withJSON(cmd)
}

func (a *app) undo(ctx context.Context, request control.RestartRequest, choice record.UndoChoice, yes, noWait bool) error {
	request.UndoTo, request.Task = choice.ID, cmp.Or(request.Task, ops.UndoTask(choice))
	if choice.Update == nil {
		return a.restart(ctx, request, noWait)
	}
	notice := a.stdout
	if a.json {
		notice = a.stderr
	}
	fmt.Fprintln(notice, plain(a.DescribeUndo(choice)))
	if input, isFile := a.stdin.(*os.File); isFile && isTerminal(input) && isTerminal(notice) && !yes {
		fmt.Fprint(notice, "Undo the update? [y/N] ")
		answer, _ := bufio.NewReader(input).ReadString('\n') // no answer is no
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return record.Refusal("the update stands, and nothing was touched")
		}
	}
	return a.restart(ctx, request, noWait)
}

func (a *app) showUndoChoices(choices []record.UndoChoice) {
	if len(choices) == 0 {
		a.printf("There is nothing to go back to yet.\n")
		return
	}
	rows := [][]string{{"ID", "WHEN", "WHAT", "DIFFERS IN"}}
	for _, c := range choices {
		what := "a config, not seen to work"
		if c.Update != nil {
			what = "OpenClaw " + plain(c.Update.From) + " and its state"
		} else if c.Worked {
			what = "a config that worked"
		}
		if c.Default {
			what += " (default)"
		}
		var differences []string
		for _, change := range c.Changes {
			differences = append(differences, cmp.Or(strings.Join(change.Keys, ", "), filepath.Base(change.File)))
		}
		rows = append(rows, []string{c.ID, prose.Time(c.At, time.Now()), what, cell(strings.Join(differences, ", "), 70)})
	}
	a.table(rows)
}

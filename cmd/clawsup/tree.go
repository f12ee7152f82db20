package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
)

func (a *app) treeCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "tree",
		Short:   "Draw the processes of the gateway and of running jobs, with their throttling and locks",
		Example: "  clawsup tree\n  clawsup tree --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			trees, err := a.Tree(cmd.Context())
			if err != nil {
				return err
			}
			return a.emit(trees, func() { a.showTrees(trees) })
		},
	})
}

func (a *app) showTrees(trees []record.ProcessNode) {
	if len(trees) == 0 {
		a.printf("No gateway and no job is running.\n")
		return
	}
	rows := [][]string{{"PID", "AGE", "CPU", "MEMORY", "THROTTLED", "LOCKS", "COMMAND"}}
	for _, tree := range trees {
		rows = a.processRows(rows, tree, a.paint(bold, cell(tree.Root, 30))+": ", "")
	}
	a.table(rows)
}

// processRows adds p and its descendants. prefix goes before p's command, and indent before its children's connectors.
func (a *app) processRows(rows [][]string, p record.ProcessNode, prefix, indent string) [][]string {
	var throttles, locks []string
	for _, t := range p.Throttles {
		throttles = append(throttles, strings.TrimSpace(string(t.Reason)+" "+t.Value))
	}
	for _, lock := range p.LocksHeld {
		locks = append(locks, "holds "+lock)
	}
	for _, lock := range p.LocksInherited {
		locks = append(locks, "inherits "+lock)
	}
	age := "?"
	if !p.StartedAt.IsZero() {
		age = prose.Duration(time.Since(p.StartedAt))
	}
	rows = append(rows, []string{
		fmt.Sprint(p.PID), age, prose.Duration(time.Duration(p.CPU * float64(time.Second))), humanize.IBytes(p.Memory),
		a.paint(yellow, strings.Join(throttles, ", ")), cell(strings.Join(locks, ", "), 50), prefix + cell(p.Command, 120),
	})
	for i, child := range p.Children {
		connector, below := "├─ ", "│  "
		if i == len(p.Children)-1 {
			connector, below = "└─ ", "   "
		}
		rows = a.processRows(rows, child, indent+connector, indent+below)
	}
	return rows
}

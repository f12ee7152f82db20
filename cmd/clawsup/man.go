package main

import (
	"cmp"
	_ "embed" // for manPage
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// manPage takes the version, the options of every command, and the commands.
//
//go:embed man.roff
var manPage string

// manCommand does without cobra/doc, whose Markdown and YAML packages every command would pay for at start.
func (a *app) manCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "man",
		Short:   "Print the manual page, as roff",
		Example: "  clawsup man | man -l -",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.printf(manPage, roff(buildVersion()), manFlags(cmd.Root().PersistentFlags()), manCommands(cmd.Root()))
			return nil
		},
	}
}

func manCommands(parent *cobra.Command) string {
	var page strings.Builder
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() && !cmd.HasLocalFlags() && cmd.Long == "" { // it only holds others
			page.WriteString(manCommands(cmd))
		} else if cmd.IsAvailableCommand() {
			fmt.Fprintf(&page, ".SS %s\n%s\n", roff(parent.CommandPath()+" "+cmd.Use), roff(cmp.Or(cmd.Long, cmd.Short+".")))
			fmt.Fprintf(&page, "%s.PP\n.EX\n%s\n.EE\n%s", manFlags(cmd.LocalFlags()), roff(cmd.Example), manCommands(cmd))
		}
	}
	return page.String()
}

func manFlags(flags *pflag.FlagSet) string {
	var page strings.Builder
	flags.VisitAll(func(flag *pflag.Flag) {
		if value, usage := pflag.UnquoteUsage(flag); !flag.Hidden && flag.Name != "help" {
			fmt.Fprintf(&page, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff("--"+flag.Name), roff(value), roff(usage))
		}
	})
	return page.String()
}

// roff keeps text literal, so that an example can be pasted into a shell.
func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`,
		"~", `\(ti`, "^", `\(ha`, "…", "...").Replace(text)
	return regexp.MustCompile(`(?m)^\.`).ReplaceAllString(text, `\&.`)
}

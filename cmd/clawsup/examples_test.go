package main

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/clawsup/clawsup/internal/config"
)

// checkScript parses each clawsup command in script as clawsup would, and returns their names.
func checkScript(t *testing.T, script string) (commands []string) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Errorf("%v in:\n%s", err, script)
		return nil
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		words := call.Args
		if len(words) > 0 && slices.Contains([]string{"sudo", "exec"}, words[0].Lit()) {
			words = words[1:]
		}
		if len(words) == 0 || words[0].Lit() != "clawsup" {
			continue
		}
		var args []string
		for _, word := range words[1:] {
			arg, _ := expand.Literal(nil, word) // a substitution stays empty
			args = append(args, arg)
		}
		cmd, rest, err := new(app).rootCommand().Find(args)
		if err == nil && !cmd.DisableFlagParsing {
			if err = cmd.ParseFlags(rest); err == nil {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
		}
		if err != nil {
			t.Errorf("clawsup %q: %v", args, err)
		}
		commands = append(commands, cmd.CommandPath())
	}
	return commands
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for queue := []*cobra.Command{new(app).rootCommand()}; len(queue) > 0; queue = append(queue[1:], queue[0].Commands()...) {
		name := queue[0].CommandPath()
		if !slices.ContainsFunc(checkScript(t, queue[0].Example), func(shown string) bool { return strings.HasPrefix(shown, name) }) {
			t.Errorf("`%s --help` has no example of it", name)
		}
	}
}

func TestGuidesUseRealCommandsAndKeys(t *testing.T) {
	source := os.DirFS("../..")
	pages, _ := fs.Glob(source, "docs/how-to/*.md") // the pattern is sound
	for _, page := range append(pages, "docs/install.md", "docs/agent.md", "docs/jobs.md", "docs/locks.md", "internal/mcp/SKILL.md") {
		t.Run(page, func(t *testing.T) {
			text, err := fs.ReadFile(source, page)
			if err != nil {
				t.Fatal(err)
			}
			blocks := regexp.MustCompile("(?s)```(sh|toml)\n(.*?)```").FindAllStringSubmatch(string(text), -1)
			if len(blocks) == 0 {
				t.Error("it has no example")
			}
			for _, block := range blocks {
				if block[1] == "sh" {
					checkScript(t, strings.ReplaceAll(block[2], "@CLAWSUP@", "clawsup"))
				} else if _, err := config.Parse("config.toml", []byte(block[2])); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestRoffKeepsTextLiteral(t *testing.T) {
	if got, want := roff(".x -y \\n\n'~'"), `\&.x \-y \en`+"\n"+`\(aq\(ti\(aq`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

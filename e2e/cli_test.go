package e2e

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/mattn/go-runewidth"
)

func TestConfigInitWritesOnceAndPrivately(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	file := h.configFile()
	starter := h.run("config", "init", "--print").exits(0).says("[[notify]]").stdout
	if !isMissing(h.dir) {
		t.Error("--print wrote something")
	}
	h.run("config", "init").exits(0).says(file)
	h.run("config", "check").exits(0).says("is valid")
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 || readFile(t, file) != starter {
		t.Errorf("it wrote %v: %v", info, err)
	}
	writeFile(t, file, "# mine")
	h.run("config", "init").exits(3).says("left as it is")
	if text := readFile(t, file); text != "# mine" {
		t.Errorf("the owner's config became %q", text)
	}
}

func TestCompletionOffersCommandsAndFlags(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.run("__complete", "unin").exits(0).says("uninstall")
	h.run("__complete", "install", "--dr").exits(0).says("--dry-run")
	h.run("completion", "zsh").exits(0).says("#compdef clawsup")
	h.run("completion", "csh").exits(2).says("csh")
}

func TestColumnsAlignAndOnlyATerminalGetsColour(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it makes a terminal with util-linux's script")
	}
	h := newHome(t)
	h.configure(jobsOnly)
	h.run("run", "brief", "--", "true").exits(0)
	for _, name := range []string{"每日简报", "ｆｕｌｌ 🦞 cafe\u0301", strings.Repeat("长", 60)} {
		h.run("run", name, "--", "false").exits(1)
	}
	onTerminal := func(env ...string) string {
		terminal := *h
		terminal.env = append(append([]string{"TERM=xterm"}, h.env...), env...)
		return strings.ReplaceAll(terminal.exec(needProgram(t, "script"), "-qec", "clawsup runs", "/dev/null").exits(0).stdout, "\r", "")
	}
	piped := h.run("runs").exits(0).stdout
	header, rows, _ := strings.Cut(piped, "\n")
	for row := range strings.Lines(rows) {
		at := max(strings.Index(row, "failed"), strings.Index(row, "ok (unverified)"), 0)
		if got, want := runewidth.StringWidth(row[:at]), strings.Index(header, "VERDICT"); got != want {
			t.Errorf("a verdict is in column %d, and its heading in %d:\n%s", got, want, piped)
		}
	}
	coloured := onTerminal()
	if bare := strings.NewReplacer("\x1b[31m", "", "\x1b[33m", "", "\x1b[0m", "").Replace(coloured); bare == coloured || bare != piped {
		t.Errorf("a terminal gets %q, and a pipe %q", coloured, piped)
	}
	for _, setting := range []string{"NO_COLOR=1", "TERM=dumb"} {
		if got := onTerminal(setting); got != piped {
			t.Errorf("with %s a terminal gets %q", setting, got)
		}
	}
}

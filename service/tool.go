package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/subprocess"
	"github.com/clawsup/clawsup/internal/unitfile"
)

const toolTimeout = 30 * time.Second

// tool is the path of one of a service manager's programs.
type tool string

// systemTool finds a program even when PATH is empty.
func systemTool(name string) tool {
	return tool(cmp.Or(unitfile.Manager{}.LookPath(name, os.Getenv("PATH")+":"+unitfile.SystemdPath), name))
}

// run returns what the program printed. After a failure that is its stderr,
// which the error quotes as well.
func (t tool) run(ctx context.Context, args ...string) (string, error) {
	output, err := subprocess.Command{
		Argv: slices.Concat([]string{string(t)}, args), Env: append(sessionEnv(), "SYSTEMD_COLORS=0"), Timeout: toolTimeout,
	}.Run(ctx)
	line := filepath.Base(string(t)) + " " + strings.Join(args, " ")
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return "", fmt.Errorf("`%s` did not finish: %w", line, err)
	case err != nil:
		return output.Stderr, fmt.Errorf("`%s` failed: %s", line, cmp.Or(prose.OneLine(output.Stderr), err.Error()))
	}
	return output.Stdout, nil
}

// sessionEnv is our environment, with the way to the user's systemd that cron,
// su and system services leave out.
func sessionEnv() []string {
	env := withoutManagerVariables(os.Environ())
	if dir := missingRuntimeDir(); dir != "" {
		env = append(env, "XDG_RUNTIME_DIR="+dir, "DBUS_SESSION_BUS_ADDRESS=unix:path="+dir+"/bus")
	}
	return env
}

// missingRuntimeDir returns where the user's systemd listens, if it runs and XDG_RUNTIME_DIR does not say so.
func missingRuntimeDir() string {
	usual := "/run/user/" + strconv.Itoa(os.Getuid())
	if exists(os.Getenv("XDG_RUNTIME_DIR")+"/systemd/private") || !exists(usual+"/systemd/private") {
		return ""
	}
	return usual
}

// withoutManagerVariables drops what a service manager told clawsup alone, and the variables in more.
// With the manager's, another program would feed our watchdog, or take our service for its own.
func withoutManagerVariables(env []string, more ...string) []string {
	drop := append(more, "NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID",
		"XPC_SERVICE_NAME")
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return slices.Contains(drop, key)
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

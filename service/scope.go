package service

import (
	"context"
	"crypto/rand"
	"os"
	"regexp"
	"slices"
)

// OwnScope returns a command that runs argv in a systemd scope of its own, so
// that it outlives a restart of the service that we run in. The command keeps
// its pid, open files and environment. When we are no systemd service, or no
// scope can be made, it returns argv.
func OwnScope(ctx context.Context, name string, argv []string) []string {
	if os.Getenv("INVOCATION_ID") == "" {
		return argv
	}
	run := []string{string(systemTool("systemd-run")), "--scope", "--quiet", "--collect", "--no-ask-password"}
	if os.Getuid() != 0 {
		run = append(run, "--user")
		if dir := missingRuntimeDir(); dir != "" {
			run = slices.Concat([]string{"/usr/bin/env", "XDG_RUNTIME_DIR=" + dir}, run)
		}
	}
	// Newer versions replace $NAME in arguments unless told not to; older ones refuse the flag.
	for _, run := range [][]string{slices.Concat(run, []string{"--expand-environment=no"}), run} {
		if _, err := tool(run[0]).run(ctx, slices.Concat(run[1:], []string{"--", "/bin/sh", "-c", ":"})...); err == nil {
			unit := "clawsup-" + unitSafe(name) + "-" + rand.Text()[:8]
			// The default description is the command line, which may hold a secret.
			return slices.Concat(run, []string{"--unit=" + unit, "--description=" + unit, "--"}, argv)
		}
	}
	return argv
}

// unitSafe keeps of name what may stand in the name of a unit.
func unitSafe(name string) string {
	name = regexp.MustCompile(`[^A-Za-z0-9_-]+`).ReplaceAllString(name, "_")
	return name[:min(len(name), 64)]
}

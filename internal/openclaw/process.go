package openclaw

import (
	"path/filepath"
	"slices"
	"strings"
)

// ServiceNames returns the systemd unit and the launchd label of a profile's gateway.
func ServiceNames(profile string) (unit, label string) {
	if name := profileName(profile); name != "" {
		return "openclaw-gateway-" + name + ".service", "ai.openclaw." + name
	}
	return "openclaw-gateway.service", "ai.openclaw.gateway"
}

// profileName returns "" for the default profile, however it is spelled.
func profileName(profile string) string {
	if name := strings.TrimSpace(profile); !strings.EqualFold(name, "default") {
		return name
	}
	return ""
}

// CalledByAgent reports whether env is that of a command run by an agent's exec tool.
func CalledByAgent(env []string) bool {
	return environ(env).get("OPENCLAW_SHELL") == "exec"
}

// SupervisedEnv returns the variables that keep a child gateway from starting
// its own successor. With them a restart is an exit, or in 2026.5.7, which
// knows only the second variable, happens inside the process.
func SupervisedEnv() []string {
	return []string{"OPENCLAW_SUPERVISOR_MODE=external", "OPENCLAW_NO_RESPAWN=1"}
}

// IsGateway reports whether argv is the command line or the title of an
// OpenClaw gateway. Release 2026.5.7 titles every command "openclaw", so it
// takes a listening port as well to identify one of its gateways.
func IsGateway(argv []string) bool {
	argv = slices.DeleteFunc(slices.Clone(argv), func(arg string) bool { return arg == "" })
	if len(argv) == 1 {
		title := strings.TrimSpace(argv[0])
		return title == "openclaw-gateway" || title == "openclaw"
	}
	line := parseCommandLine(argv)
	return line.unwrapped() && (isOpenClaw(line.program[0]) || isOpenClaw(line.entry()))
}

// IsUpdate reports whether argv is the command line or the title of a program that is replacing OpenClaw.
func IsUpdate(argv []string) bool {
	words := strings.Fields(strings.Join(argv, " "))
	interpreters := []string{"node", "sh", "bash", "env"}
	for len(words) > 1 && slices.Contains(interpreters, filepath.Base(words[0])) && !strings.HasPrefix(words[1], "-") {
		words = words[1:]
	}
	if len(words) == 0 {
		return false
	}
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words[1:], func(word string) bool { return slices.Contains(wanted, word) })
	}
	switch name := strings.TrimSuffix(filepath.Base(words[0]), ".js"); name {
	case "openclaw-update":
		return true
	case "npm", "npm-cli", "pnpm", "bun":
		return has("install", "i", "add", "update") && slices.ContainsFunc(words, func(word string) bool {
			return word == "openclaw" || strings.HasPrefix(word, "openclaw@")
		})
	}
	return isOpenClaw(words[0]) && has("update") && !has("status", "plugins", "skills", "--dry-run")
}

// SharesHomeWith reports whether a process with this environment has the gateway's HOME, or may have.
func (i Install) SharesHomeWith(env []string) bool {
	home := environ(env).get("HOME")
	return home == "" || filepath.Clean(home) == filepath.Clean(i.local.launchEnv.get("HOME"))
}

// commandLine is a gateway's command line, taken apart.
type commandLine struct {
	// program is what comes before "gateway". It is nil when the line does not
	// plainly run a gateway, as with a shell script or a process title.
	program []string
	flags   map[string]string
}

var valueFlags = []string{
	"--profile", "--log-level", "--port", "--bind", "--auth", "--token", "--token-file",
	"--password", "--password-file", "--tailscale", "--ws-log", "--raw-stream-path",
}

func parseCommandLine(argv []string) commandLine {
	line := commandLine{flags: map[string]string{}}
	var program, subcommand []string
	found := false
	for n := 0; n < len(argv); n++ {
		name, value, joined := strings.Cut(argv[n], "=")
		switch {
		case slices.Contains(valueFlags, name):
			if !joined && n+1 < len(argv) {
				n++
				value = argv[n]
			}
			line.flags[name] = value
		case name == "--dev" && !found:
			line.flags["--profile"] = "dev"
		case name == "gateway" && n > 0 && !found:
			found = true
		case !found:
			program = append(program, argv[n])
		case strings.HasPrefix(name, "-"):
			line.flags[name] = value
		default:
			subcommand = append(subcommand, argv[n])
		}
	}
	if found && (subcommand == nil || slices.Equal(subcommand, []string{"run"})) {
		line.program = program
	}
	return line
}

// unwrapped reports whether OpenClaw is started with no wrapper that could add to its environment.
func (l commandLine) unwrapped() bool {
	return l.entry() != "" || len(l.program) == 1 && filepath.Base(l.program[0]) == "openclaw"
}

// entry returns the script that node runs, or "" when the program is not node.
func (l commandLine) entry() string {
	runtimes := []string{"node", "nodejs", "bun"}
	if len(l.program) < 2 || !slices.Contains(runtimes, strings.TrimRight(filepath.Base(l.program[0]), "-0123456789")) {
		return ""
	}
	for _, arg := range slices.Backward(l.program[1:]) {
		if !strings.HasPrefix(arg, "-") {
			return arg
		}
	}
	return ""
}

// isOpenClaw reports whether path is OpenClaw's launcher or an entry point of its package.
func isOpenClaw(path string) bool {
	name := filepath.Base(path)
	return name == "openclaw" || name == "openclaw.mjs" ||
		strings.HasSuffix(filepath.Dir(path), "/openclaw/dist") && (name == "index.js" || name == "entry.js")
}

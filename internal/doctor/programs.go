package doctor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/pattern"
)

// What is known of particular programs: which run another, and which matter to a gateway.

func isAgent(name string) bool {
	return slices.Contains([]string{"openclaw", "claude", "codex", "gemini"}, name)
}

// isTool reports whether name is usually installed off a service's default PATH.
func isTool(name string) bool {
	return isAgent(name) || slices.Contains([]string{"clawsup", "node", "npm", "npx", "pnpm", "bun", "uv", "uvx"}, name)
}

func isShell(name string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, name)
}

func isInterpreter(name string) bool {
	return slices.Contains([]string{"node", "nodejs", "python", "ruby", "perl"}, strings.TrimRight(name, "0123456789."))
}

// wrapper describes a program that runs the command which follows its own arguments.
type wrapper struct {
	valued   string // the letters of its flags that take a value
	operands int
}

func wrapperNamed(name string) (wrapper, bool) {
	w, ok := map[string]wrapper{
		"env": {"uC", 0}, "nice": {"n", 0}, "nohup": {}, "setsid": {}, "stdbuf": {"ioe", 0}, "ionice": {"cn", 0},
		"caffeinate": {"tw", 0}, "taskpolicy": {"cdgtl", 0},
		"timeout": {"ks", 1}, "gtimeout": {"ks", 1}, "flock": {"wE", 1}, "chrt": {"", 1}, "taskset": {"", 1},
	}[name]
	return w, ok
}

// command returns the wrapped command. It is empty if the flags are not understood.
func (w wrapper) command(args []string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		flag := args[0]
		if args = args[1:]; strings.HasPrefix(flag, "--") && len(flag) > 2 && !strings.Contains(flag, "=") {
			return nil // it may or may not take a value
		}
		if len(flag) == 2 && strings.Contains(w.valued, flag[1:]) {
			args = args[min(1, len(args)):]
		}
	}
	if args = args[min(w.operands, len(args)):]; len(args) > 0 && args[0] == "-c" { // flock's
		return append([]string{"/bin/sh"}, args...)
	}
	return args
}

func worthFollowing(program string) bool {
	_, wraps := wrapperNamed(program)
	return wraps || strings.Contains(program, "/") || isTool(program) || isShell(program)
}

// arguments follows what the program called name, found at file, does with args.
func (t *trail) arguments(name, file string, args []string, c setting) {
	w, wraps := wrapperNamed(name)
	switch {
	case wraps && name == "env":
		t.env(w.command(args), args, c)
	case wraps:
		t.run(w.command(args), c)
	case name == "clawsup" && slices.Contains(args, "--"):
		if slices.Contains(args, "run") {
			c.vars["USER"], c.vars["PATH"] = t.Account.Username, joinPaths(c.vars["PATH"], t.recordedPath())
			if c.vars["CLAWSUP_HOME"]+c.vars["OPENCLAW_PROFILE"] != "" || strings.Contains(strings.Join(args, " "), "--profile") {
				c.vars["PATH"] = unknown // another home has recorded it
			}
		}
		c.interprets = ""
		t.run(args[slices.Index(args, "--")+1:], c)
	case isShell(name):
		t.shell(name, args, c)
	case isInterpreter(name):
		if script := t.script(scriptOf(args), c); script != "" && strings.HasPrefix(name, "node") {
			t.checkNode(file, script)
		}
	}
}

func (t *trail) env(command, args []string, c setting) {
	for _, flag := range args[:len(args)-len(command)] {
		switch flag {
		case "-i", "-":
			c.vars = map[string]string{"PATH": "/usr/bin:/bin"}
		case "-C":
			c.dir = ""
		}
	}
	for ; len(command) > 0 && strings.Contains(command[0], "="); command = command[1:] {
		name, value, _ := strings.Cut(command[0], "=")
		c.vars[name] = value
	}
	t.run(command, c)
}

// scriptOf returns the file that an interpreter is told to run, if that is certain.
func scriptOf(args []string) string {
	for i, arg := range args {
		switch {
		case slices.Contains([]string{"-", "-c", "-e", "-E", "-m", "-p", "--eval", "--print", "--run"}, arg):
			return ""
		case strings.HasPrefix(arg, "-"):
		case i == 0 || strings.Contains(args[i-1], "="):
			return arg
		case slices.Contains([]string{".js", ".mjs", ".cjs", ".py", ".rb", ".pl"}, filepath.Ext(arg)) && !slices.Contains([]string{"-r", "--require", "--import"}, args[i-1]):
			return arg // after a flag, other words may be its value
		}
	}
	return ""
}

// script checks the file that an interpreter is given, and returns its path if it is there.
func (t *trail) script(name string, c setting) string {
	file := c.absolute(name)
	if name == "" || file == "" || !isKnown(file) {
		return ""
	}
	if c.interprets != "" {
		return file // it was found as a program
	}
	if c.optional && t.absent(file) {
		return ""
	}
	t.checkStable(t.s, t.at, file)
	if t.missing(t.s, t.at, file) && t.absent(file+".js") { // Node adds the ending
		t.add(finding.ProgramMissing, t.s.subject, t.at, fmt.Sprintf("The script %s does not exist.%s", name, unexpanded(t.s, name)), "Restore it, or correct the path.")
	}
	if t.absent(file) {
		return ""
	}
	return file
}

var (
	controlsGateway = pattern.New(`^(?:openclaw(?:\.mjs)?|node .*openclaw\S*)(?: --\S+(?: \S+)?)* (?:gateway|daemon) (start|restart|install)\b`)
	restartsGateway = pattern.New(`^(?:sudo \S*)?(?:` +
		`systemctl(?: -\S+)* (?:re|try-re)?start(?: -\S+)* \S*openclaw(?:-gateway\S*|\.service|$)|` +
		`launchctl (?:kickstart|bootstrap|load|start) .*openclaw\.gateway|` +
		`(?:pkill|killall) .*openclaw|docker restart \S*openclaw)`)
)

// observe notes what a command means for the gateway.
func (t *trail) observe(name string, argv []string, c setting) {
	line := strings.ReplaceAll(strings.Join(append([]string{name}, argv[1:]...), " "), unknown, "…")
	verb := ""
	if m := controlsGateway.FindStringSubmatch(line); m != nil {
		verb = m[1]
	}
	serves := len(argv) > 1 && openclaw.IsGateway(argv)
	switch {
	case serves && !c.background:
		t.does.serves = argv
	case serves:
		t.does.restarts = cmp.Or(t.does.restarts, "openclaw gateway &")
	case verb == "start" || verb == "restart":
		t.does.restarts = cmp.Or(t.does.restarts, "openclaw gateway "+verb)
	default:
		t.does.restarts = cmp.Or(t.does.restarts, restartsGateway.FindString(line))
	}
	if verb != "" && c.script == "" && !c.optional {
		t.does.controls = verb
	}
	t.does.isClawsup = t.does.isClawsup || name == "clawsup" && slices.Contains(argv, "daemon") && !slices.Contains(argv, "--")
	t.does.usesAgent = t.does.usesAgent || isAgent(name)
	if name == "claude" && t.s.starter == byLaunchd && c.vars["USER"] == "" && c.vars["ANTHROPIC_API_KEY"]+c.vars["CLAUDE_CODE_OAUTH_TOKEN"] == "" {
		t.add(finding.UserUnset, t.s.subject, t.s.key("EnvironmentVariables"),
			"The job calls claude and sets no USER. Without it, claude cannot read its login from the keychain.",
			t.s.setVariable(t.s.pathAt, "USER", cmp.Or(t.s.plist.UserName, t.Account.Username)))
	}
}

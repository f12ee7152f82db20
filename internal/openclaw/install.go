package openclaw

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/secret"
)

// ErrNotFound means that nothing on this machine points to a gateway.
var ErrNotFound = errors.New("cannot find an OpenClaw gateway")

// Hints is what is known before looking.
type Hints struct {
	Profile string
	// ConfigFile, HealthURL and Secret come from clawsup's config, and win over what is found.
	ConfigFile string
	HealthURL  string
	Secret     secret.Value
	// Known are the secrets of clawsup itself, which the gateway's words must not repeat either.
	Known []secret.Value
	// Launch is how the gateway starts. It is zero when unknown.
	Launch record.Launch
	// Env is our own environment. It stands in for a Launch that has none.
	Env []string
}

// Install is an OpenClaw installation, as it was when Locate looked.
type Install struct {
	ConfigFile string
	// LastGoodFile is where OpenClaw keeps its own copy of the last config that it accepted. It may not exist.
	LastGoodFile string
	// Unread says why the config could not be read in full. It never means
	// that the config is invalid: only Validate knows that.
	Unread error

	Port     int
	ReadyURL string
	// TLS trusts the gateway's own certificate. It is nil unless its config turns TLS on.
	TLS *tls.Config

	// Node is empty when the launch does not name it. Entry is the script that
	// Node runs, else the program that starts OpenClaw, else empty.
	Node, Entry string
	// Version is the installed release, which may not be the running one. It is empty when unknown.
	Version string

	Owner    record.Chat // zero when unknown
	Telegram TelegramBot // zero when there is none

	// local is a pointer so that printing an Install prints no secret.
	local *local
}

// TelegramBot is the gateway's own Telegram bot.
type TelegramBot struct {
	Token   secret.Value
	APIRoot string
}

// local is the surroundings in which the gateway reads its config.
type local struct {
	hints    Hints
	line     commandLine
	profile  string
	stateDir string
	launch   environ // what the process starts with
	config   tree
	env      environ // launch, and what OpenClaw adds from .env files and the config
	// dotenv has every variable of the .env files, those that are overridden too.
	dotenv environ
	// envKnown is false when a variable missing from env may still be set.
	envKnown bool
}

// MaxFileSize is the size of the largest file of the gateway's that is read.
const MaxFileSize = 8 << 20

// Locate finds the gateway's files. It starts no process.
func Locate(h Hints) (Install, error) {
	l := &local{hints: h, line: parseCommandLine(h.Launch.Argv), launch: h.Launch.Env}
	if len(l.launch) == 0 {
		l.launch = h.Env
	}
	l.launch = l.launch.over(map[string]string{"HOME": environ(h.Env).get("HOME")})
	l.selectProfile()
	file, tried := l.findConfig()
	data, err := regular.ReadFile(file, MaxFileSize)
	if errors.Is(err, fs.ErrNotExist) && len(h.Launch.Argv) == 0 && h.HealthURL == "" {
		unit, label := ServiceNames(l.profile)
		return Install{}, fmt.Errorf("%w: there is no %s, and no service %s or %s. Set it up with `openclaw onboard`, or give gateway.config_file or gateway.health_url in clawsup's config",
			ErrNotFound, strings.Join(tried, " or "), unit, label)
	}
	i := Install{ConfigFile: file, LastGoodFile: file + ".last-good", local: l}
	i.Node, i.Entry = l.programs()
	i.Version = installedVersion(i.Entry)
	if i = i.WithConfig(data); err != nil {
		i.Unread = fmt.Errorf("cannot read the gateway's config: %w", err)
	}
	return i, nil
}

// selectProfile sets the profile and its state folder.
func (l *local) selectProfile() {
	inherited := profileName(l.launch.get("OPENCLAW_PROFILE"))
	l.profile = profileName(cmp.Or(l.line.flags["--profile"], l.hints.Profile, inherited))
	if l.profile != inherited && len(l.hints.Launch.Env) == 0 {
		// Our own environment describes some other profile's gateway.
		l.launch = slices.DeleteFunc(l.launch, func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return slices.Contains([]string{"OPENCLAW_PROFILE", "OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH", "OPENCLAW_GATEWAY_PORT"}, name)
		})
	}
	l.stateDir = l.path(cmp.Or(l.launch.get("OPENCLAW_STATE_DIR"), strings.TrimSuffix("~/.openclaw-"+l.profile, "-")))
	if l.profile != "" {
		l.launch = l.launch.over(map[string]string{"OPENCLAW_PROFILE": l.profile, "OPENCLAW_STATE_DIR": l.stateDir})
	}
}

// findConfig returns the config file, which may not exist, and where it looked.
func (l *local) findConfig() (file string, tried []string) {
	if file := cmp.Or(l.hints.ConfigFile, l.launch.get("OPENCLAW_CONFIG_PATH")); file != "" {
		return l.path(file), []string{l.path(file)}
	}
	tried = []string{filepath.Join(l.stateDir, "openclaw.json")}
	if l.launch.get("OPENCLAW_STATE_DIR") == "" {
		tried = append(tried, l.path("~/.clawdbot/clawdbot.json"))
	}
	for _, file := range tried {
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			l.stateDir = filepath.Dir(file)
			return file, tried
		}
	}
	return tried[0], tried
}

// path resolves a path as the gateway would.
func (l *local) path(path string) string {
	return absolute(expandHome(path, l.launch.home()), l.hints.Launch.Dir)
}

// program resolves the name of a program, and leaves it as it is when PATH lacks it.
func (l *local) program(name string) string {
	if strings.Contains(name, "/") {
		return l.path(name)
	}
	return cmp.Or(l.launch.lookPath(name), name)
}

func (l *local) programs() (node, entry string) {
	switch {
	case l.line.entry() != "":
		return l.program(l.line.program[0]), l.path(l.line.entry())
	case len(l.line.program) > 0:
		return "", l.program(l.line.program[0])
	}
	return "", cmp.Or(l.launch.lookPath("openclaw"), environ(l.hints.Env).lookPath("openclaw"))
}

// installedVersion reads the package.json beside an entry point, or one folder up.
func installedVersion(entry string) string {
	entry, err := filepath.EvalSymlinks(entry)
	if err != nil || !filepath.IsAbs(entry) {
		return ""
	}
	for _, dir := range []string{filepath.Dir(entry), filepath.Dir(filepath.Dir(entry))} {
		var manifest struct{ Name, Version string }
		data, err := regular.ReadFile(filepath.Join(dir, "package.json"), MaxFileSize)
		if err == nil && json.Unmarshal(data, &manifest) == nil && manifest.Name == "openclaw" {
			return manifest.Version
		}
	}
	return ""
}

// WithConfig returns the same install as if its config file held data.
func (i Install) WithConfig(data []byte) Install {
	l := *i.local
	i.local, i.Unread = &l, nil
	config, err := parseTree(data)
	if err == nil {
		config, err = config.withIncludes(filepath.Dir(i.ConfigFile), 0)
	}
	if err != nil {
		i.Unread = fmt.Errorf("cannot read %s: %w", i.ConfigFile, err)
	}
	l.config = config
	l.loadEnv(filepath.Dir(i.ConfigFile))
	i.Port, i.ReadyURL = l.address()
	i.TLS, i.Owner, i.Telegram = l.trust(), l.owner(), l.telegramBot()
	return i
}

// loadEnv adds what OpenClaw loads for itself, in its order of precedence.
func (l *local) loadEnv(configDir string) {
	argv := l.hints.Launch.Argv
	// A gateway that runs by hand shows its title, and its true environment.
	l.env, l.envKnown = l.launch, len(argv) == 0 && l.hints.Secret == "" || l.line.direct() || IsGateway(argv)
	files := []string{filepath.Join(l.stateDir, ".env"), filepath.Join(configDir, ".env"), l.path("~/.config/openclaw/gateway.env")}
	if dir := l.hints.Launch.Dir; dir != "" {
		files = slices.Insert(files, 0, filepath.Join(dir, ".env"))
	}
	l.dotenv = nil
	for _, file := range files {
		vars, whole := readDotenv(file)
		l.dotenv = append(l.dotenv, environ{}.over(vars)...)
		l.env, l.envKnown = l.env.over(vars), l.envKnown && whole
	}
	for _, block := range []tree{l.config.at("env", "vars"), l.config.at("env")} {
		vars := map[string]string{}
		for _, name := range block.keys() {
			vars[name] = block.at(name).text()
		}
		l.env = l.env.over(vars)
	}
	if l.config.at("env", "shellEnv", "enabled").is(true) || l.env.get("OPENCLAW_LOAD_SHELL_ENV") != "" {
		l.envKnown = false
	}
}

// ClobberedFiles returns the configs that the gateway has set aside at start, to run a backup instead.
func (i Install) ClobberedFiles() (paths []string) {
	dir, name := filepath.Split(i.ConfigFile)
	entries, _ := os.ReadDir(dir) // none if it cannot be read
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name+".clobbered.") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

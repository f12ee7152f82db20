package openclaw

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/subprocess"
)

// canaryFlag is hidden. OpenClaw's updater uses it to boot a release with no background work.
const canaryFlag = "--update-canary"

// Trial is a gateway that is ready to be booted apart from the live one, with throwaway state and no channels or cron.
type Trial struct {
	Command  subprocess.Command
	ReadyURL string
	// TLS accepts any certificate, since the probe sends no secret.
	TLS *tls.Config
	// LockFiles is a pattern of the only files that it writes outside its folder.
	LockFiles string

	install Install
	dir     string
	port    string
}

// PrepareTrial writes into dir all that a trial of a config needs. The zero set stands for a config with nothing in it.
func (i Install) PrepareTrial(set configs.Set, dir string, limit time.Duration) (Trial, error) {
	if set.Hash == "" {
		bare := fmt.Appendf(nil, `{gateway: {mode: "local", auth: {mode: "token", token: %q}}}`, rand.Text())
		set = configs.Set{Main: configs.File{Path: i.ConfigFile, Data: bare}}
	}
	t := Trial{install: i.WithConfig(set), dir: dir, TLS: &tls.Config{InsecureSkipVerify: true}}
	l, err := t.install.local, t.install.ConfigErr
	if err == nil {
		t.port, err = freePort()
	}
	if err == nil {
		err = t.writeFiles(set)
	}
	if err == nil {
		t.LockFiles, err = lockFiles(t.path("state"))
	}
	if err != nil {
		return t, err
	}
	args := []string{"gateway", "run", canaryFlag, "--port", t.port, "--tailscale", "off"}
	if l.allowsUnconfigured() || i.ranUnconfigured() {
		args = append(args, "--allow-unconfigured")
	}
	t.Command, err = i.command(args...)
	t.Command.Env, t.Command.Timeout, t.Command.Combined = t.environment(), limit, true
	t.ReadyURL = l.readyURL(t.port)
	return t, err
}

// lockFiles matches the locks of a state folder's database. No setting moves those out of /tmp, and the gateway never removes them.
func lockFiles(stateDir string) (glob string, _ error) {
	stateDir, err := filepath.EvalSymlinks(stateDir)
	hash := sha256.Sum256([]byte(filepath.Join(stateDir, "state", "openclaw.sqlite")))
	dir := fmt.Sprint("/tmp/openclaw-state-locks-", os.Getuid())
	return fmt.Sprintf("%s/*.%x.lock.sqlite*", dir, hash[:4]), errors.Join(err, os.MkdirAll(dir, 0o700))
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("cannot find a free port: %w", err)
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func (t Trial) path(names ...string) string { return filepath.Join(t.dir, filepath.Join(names...)) }

// writeFiles writes the config as one file, since an including file could not take an agent's folder out of a list.
func (t Trial) writeFiles(set configs.Set) error {
	data, err := json.Marshal(t.isolatedConfig().value)
	if err != nil {
		return errSyntax // JSON5 has numbers that JSON lacks
	}
	files := map[string][]byte{t.path("config", "openclaw.json"): data}
	for copied, live := range map[string]string{"state": t.install.local.stateDir, "config": filepath.Dir(set.Main.Path)} {
		files[t.path(copied, ".env")], _ = readFrom(set, filepath.Join(live, ".env")) // empty if there is none
	}
	err = os.Mkdir(t.path("tmp"), 0o700)
	for path, data := range files {
		err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
	}
	return err
}

// isolatedConfig moves every place that the gateway writes into the trial's folder, and adds what the service's flags override.
func (t Trial) isolatedConfig() tree {
	l := t.install.local
	config := l.config
	config.set(t.path("log.jsonl"), "logging", "file")
	config.set(t.path("workspace"), "agents", "defaults", "workspace")
	config.unset("session", "store")
	config.unset("cron", "store")
	for n, agent := range config.agents() {
		agent.unset("agentDir")
		agent.set(t.path(fmt.Sprint("workspace-", n)), "workspace")
	}
	for key, value := range map[string]string{
		"bind": l.commandLine.flags["--bind"], "auth.mode": l.commandLine.flags["--auth"],
		"auth.token": l.flagCredential("token"), "auth.password": l.flagCredential("password"),
	} {
		if value != "" {
			config.set(value, strings.Split("gateway."+key, ".")...)
		}
	}
	l.isolateTLS(config.at("gateway", "tls"))
	return config
}

// isolateTLS has the trial read the live certificate, or else make one of its own where the gateway would make one.
func (l *localSetup) isolateTLS(settings tree) {
	cert, key := l.tlsFile("certPath", "gateway-cert.pem"), l.tlsFile("keyPath", "gateway-key.pem")
	_, certErr := os.Stat(cert)
	_, keyErr := os.Stat(key)
	if certErr != nil && keyErr != nil && !settings.at("autoGenerate").is(false) {
		settings.unset("certPath")
		settings.unset("keyPath")
		return
	}
	settings.set(cert, "certPath")
	settings.set(key, "keyPath")
}

func (t Trial) environment() []string {
	l := t.install.local
	env := append(l.launchEnv.outsideService(),
		"OPENCLAW_STATE_DIR="+t.path("state"), "OPENCLAW_CONFIG_PATH="+t.path("config", "openclaw.json"),
		"OPENCLAW_WORKSPACE_DIR="+t.path("workspace"), "OPENCLAW_GATEWAY_PORT="+t.port,
		"TMPDIR="+t.path("tmp"), "XDG_CACHE_HOME="+t.path("cache"),
		"OPENCLAW_CONFIG_READONLY=1", "OPENCLAW_SUPERVISOR_MODE=external", "OPENCLAW_NO_AUTO_UPDATE=1", "OPENCLAW_DISABLE_BONJOUR=1",
		"OPENCLAW_SKIP_CHANNELS=1", "OPENCLAW_SKIP_CRON=1", "OPENCLAW_SKIP_GMAIL_WATCHER=1", "OPENCLAW_SKIP_CANVAS_HOST=1",
		"OPENCLAW_SKIP_BROWSER_CONTROL_SERVER=1", "OPENCLAW_SKIP_STARTUP_MODEL_PREWARM=1", "NO_COLOR=1",
		// With empty state it would download each plugin that the live gateway has installed.
		"npm_config_offline=true")
	for _, name := range []string{"OPENCLAW_AGENT_DIR", "PI_CODING_AGENT_DIR", "OPENCLAW_OAUTH_DIR"} {
		if l.env.get(name) != "" {
			env = append(env, name+"="+t.path("state", name))
		}
	}
	return env
}

var (
	logPrefix = pattern.New(`^(?:\d{4}-\d\d-\d\dT)?\d\d:\d\d:\d\d\S* +(?:\[[\w/-]+\] +)?`)
	// fatalLine begins what the gateway says as it gives up.
	fatalLine = pattern.New(`(?i)failed to start|start blocked|refusing to|invalid config|config invalid|auth is set to`)
	// trialFault matches what a busy machine, the sandbox or the empty state can cause. The validator
	// has accepted the config with the live state, so an invalid one lacks only what is installed there.
	trialFault = pattern.New(`(?i)\bE(?:ACCES|PERM|ROFS|XDEV|ADDRINUSE|NOMEM|NOSPC|MFILE|AGAIN|TIMEDOUT)\b|permission denied|` +
		`not permitted|read-?only|timed out|timeout|is locked|out of memory|unable to open|invalid config|config invalid|` +
		`not installed|plugin not found`)
)

// Judge says what a trial shows that ended without having been ready. output and err are its command's.
func (t Trial) Judge(output string, err error) record.TrialResult {
	exit, exited := errors.AsType[*exec.ExitError](err)
	complaint := t.complaint(output)
	const killed = 128 // and more, as a shell counts signals
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return record.TrialResult{Doubt: "it was not ready within " + prose.Duration(t.Command.Timeout)}
	case strings.Contains(output, canaryFlag):
		return record.TrialResult{Doubt: "this release of OpenClaw cannot rehearse"}
	case !exited || exit.ExitCode() < 0 || exit.ExitCode() > killed:
		return record.TrialResult{Doubt: fmt.Sprintf("it ended with no verdict (%v)", cmp.Or(err, errors.New("exit status 0")))}
	case complaint == "" || trialFault().MatchString(complaint):
		return record.TrialResult{Doubt: "it failed in a way that the rehearsal itself can cause: " + cmp.Or(complaint, exit.Error())}
	case t.install.local.hasUnseenSecret(t.install.local.config):
		return record.TrialResult{Doubt: "it failed, but lacks a secret that only the live gateway can read: " + complaint}
	}
	return record.TrialResult{Complaint: complaint}
}

// complaint returns the gateway's reason for giving up, masked, and without what differs from one trial to the next.
func (t Trial) complaint(output string) string {
	output = strings.NewReplacer(t.path("config", "openclaw.json"), t.install.ConfigFile, t.path("state"), t.install.local.stateDir,
		t.dir, "REHEARSAL", ":"+t.port, ":PORT").Replace(secret.Mask(output, t.install.Secrets()...))
	lines := strings.Split(strings.TrimSpace(output), "\n")
	slices.Reverse(lines) // an earlier line may be a mere warning
	line := lines[max(0, slices.IndexFunc(lines, fatalLine().MatchString))]
	return secret.ExcerptLine(logPrefix().ReplaceAllString(line, ""), 500)
}

// hasUnseenSecret reports whether t refers to a secret in the gateway's database, or to a variable that only the service's script may set.
func (l *localSetup) hasUnseenSecret(t tree) bool {
	scripted := l.commandLine.program == nil && !IsGateway(l.hints.Launch.Argv)
	if name := referencedVariable(t); name != "" {
		return scripted && l.env.get(name) == ""
	}
	inObject := slices.ContainsFunc(t.keys(), func(key string) bool { return l.hasUnseenSecret(t.at(key)) })
	return t.at("source").text() == "store" || inObject || slices.ContainsFunc(t.list(), l.hasUnseenSecret)
}

package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/pattern"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// The checks that units and property lists share.

// checkFile checks one service file of the user whose home is given, if known.
// It returns nil for a file that cannot be read.
func (e *exam) checkFile(ctx context.Context, path, home string) *service {
	s := &service{subject: filepath.Base(path), file: path, home: home, starter: bySystemd}
	dir := filepath.Dir(path)
	s.system = strings.HasSuffix(dir, "/systemd/system") || strings.HasSuffix(dir, "/LaunchDaemons")
	if s.system {
		s.home = ""
	}
	if e.isPlist(path) {
		s.starter = byLaunchd
		return e.checkPlist(s, e.manager(s, nil))
	}
	e.identify(s, s.subject)
	manager := e.systemd(ctx, s.system)
	dirs := []string{dir}
	if slices.Contains(manager.unitPath, dir) {
		dirs = manager.unitPath
	}
	return e.checkUnit(s, e.manager(s, manager.env), dirs)
}

func (e *exam) manager(s *service, env []string) unitfile.Manager {
	m := unitfile.Manager{Env: env, Account: e.Account}
	if s.system {
		m = unitfile.SystemManager(env)
	} else if s.home != "" {
		m.Account.HomeDir = s.home
	}
	m.Root = e.Root
	return m
}

// isPlist goes by the file's name, and where that does not tell, by its contents.
func (e *exam) isPlist(path string) bool {
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".plist" || ext == ".service" || ext == ".timer" {
		return ext == ".plist"
	}
	data, _ := e.files.ReadFile(path) // whichever reader comes next reports the failure
	return bytes.HasPrefix(data, []byte("bplist")) || bytes.Contains(data, []byte("<plist"))
}

// identify notes whether name, a unit's name or a job's label, is that of the gateway.
func (e *exam) identify(s *service, name string) {
	gateway := e.Config.Gateway
	unit, label := openclaw.ServiceNames(e.Home.Profile)
	usualUnit, usualLabel := openclaw.ServiceNames("")
	if gateway.Unit != "" {
		unit, label = strings.TrimSuffix(gateway.Unit, ".service")+".service", gateway.Unit
	}
	managed := slices.Contains([]config.Manager{config.ManagerAuto, config.ManagerSystemd, config.ManagerLaunchd}, gateway.Manager)
	s.supervised = managed && gateway.Kind != config.KindNone && (name == unit || name == label)
	s.namedOpenClaw = name == usualUnit || name == usualLabel
}

var templateField = pattern.New(`\{\{ *\w+ *\}\}`)

func (e *exam) unreadable(s *service, err error) {
	message, fix := err.Error()+".", "Correct the file, or restore it from a backup. This shows what systemd makes of it:\nsystemd-analyze verify "+quote(s.file)
	if s.starter == byLaunchd {
		fix = "Correct the file, or restore it from a backup. On a Mac, this finds the fault:\nplutil -lint " + quote(s.file)
	}
	data, readErr := e.files.ReadFile(s.file)
	fields := templateField.FindAllString(string(data), 100)
	slices.Sort(fields)
	switch {
	case errors.Is(readErr, fs.ErrPermission) && e.scanning && s.system:
		return // it is root's, and may be anything
	case errors.Is(readErr, fs.ErrPermission):
		fix = "Let its owner read it:\nchmod u+r " + quote(s.file)
	case readErr != nil:
		fix = "Check that this is the path of a unit or a property list."
	case len(fields) > 0:
		message += " It is a template whose placeholders were never filled in: " + strings.Join(slices.Compact(fields), ", ") + "."
		fix = "Write the real values in their place, or run the installer that the template came with."
	}
	e.add(finding.Unreadable, s.subject, s.key(""), message, fix)
}

// checkRole checks that the service is the gateway or leaves it alone.
func (e *exam) checkRole(s *service, at place) {
	switch {
	case s.isGateway() && s.controls != "":
		e.add(finding.NotAServer, s.subject, at,
			fmt.Sprintf("`openclaw gateway %s` controls the gateway's service and exits. It does not run a gateway.", s.controls),
			"Write `gateway run` in its place, or let OpenClaw write the file:\nopenclaw gateway install --force")
	case !s.isVital() && (s.plist == nil || !s.plist.Disabled):
		name := s.subject
		if s.plist != nil {
			name += " " + s.plist.Label
		} else {
			name += " " + s.unit.Last("Unit", "Description").Value
		}
		e.checkRival(s, at, name)
	}
}

var watchdogName = pattern.New(`(?i)(?:openclaw|clawdbot)[\w. -]*(?:watchdog|keep-?alive)|(?:watchdog|keep-?alive)[\w. -]*openclaw`)

// checkRival reports a service that restarts the gateway, or whose name says that it does.
func (e *exam) checkRival(s *service, at place, name string) {
	evidence := fmt.Sprintf("It runs `%s`", s.restarts)
	if s.restarts == "" {
		evidence = "By its name it is a watchdog for the gateway"
	}
	if s.restarts == "" && !watchdogName.MatchString(name) {
		return
	}
	fix := "Have it call `clawsup restart --task …`, or turn it off"
	switch s.starter {
	case bySystemd, byLaunchd:
		fix += ":\n" + e.turnOff(s)
	case byCron:
		fix += " with `crontab -e`."
	default:
		fix += "."
	}
	e.add(finding.RivalSupervisor, s.subject, at, evidence+". A second supervisor can kill a gateway that is still starting or draining.", fix)
}

// turnOff is the command that stops a service for good.
func (e *exam) turnOff(s *service) string {
	if s.plist != nil {
		launchctl, domain := s.launchctl()
		return fmt.Sprintf("%[1]s bootout %[2]s/%[3]s; %[1]s disable %[2]s/%[3]s", launchctl, domain, quote(s.plist.Label))
	}
	name := s.subject
	if timer := strings.TrimSuffix(s.file, ".service") + ".timer"; !e.absent(timer) {
		name = filepath.Base(timer)
	}
	return s.systemctl() + " disable --now " + quote(name)
}

func (e *exam) noRestart(s *service, at place, fix string) {
	message := "It is not started again after exit 0, so it can stay down unnoticed."
	if s.isOpenClaw() {
		message = "It is not started again after exit 0, which is how the gateway restarts itself. It then stays down."
	}
	e.add(finding.NoRestartOnCleanExit, s.subject, at, message, fix)
}

// lowPriority reports a setting that the owner chose. It is a fault only in the gateway or in clawsup.
func (e *exam) lowPriority(s *service, at place, setting, fix string) {
	f := e.add(finding.Throttled, s.subject, at, setting+" makes it and its children give way to all other work.", fix)
	if !s.isVital() {
		f.Severity = record.SeverityInfo
	}
}

var notSecretValue = pattern.New(`(?i)^(?:$|[/~$%-]|\.\.?/|\w+://[^@]*$|\{\{|(?:true|false|yes|no|none|on|off|\d{1,5})$)`)

// isSecret reports whether a variable or flag holds a credential itself, and not its path or a switch.
func isSecret(name, value string) bool {
	if address := secret.Mask(value); strings.Contains(value, "://") && !strings.ContainsAny(value, " $") && address != value {
		return true
	}
	return secret.Named(name) && !notSecretValue.MatchString(value)
}

// checkVariables checks KEY=value entries that are written in the service file itself.
func (e *exam) checkVariables(s *service, at place, entries []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if isSecret(name, value) {
			e.secretInline(s, at, name, value)
		} else if name != "PATH" || strings.Contains(value, "{{") {
			e.checkPlaceholders(s, at, value)
		}
	}
}

// checkArguments looks for a secret in a command line.
func (e *exam) checkArguments(s *service, at place, argv []string) {
	words := strings.Fields(strings.Join(argv, " ")) // one argument may be a shell's whole command
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		if !joined && strings.HasPrefix(name, "--") && i+1 < len(words) {
			value = words[i+1]
		}
		if value = strings.Trim(value, `"'`); secret.Named(name) && !strings.ContainsAny(name, "/?") && isSecret(name, value) {
			e.secretInline(s, at, strings.TrimLeft(name, `"'`), value)
		}
	}
}

func (e *exam) secretInline(s *service, at place, name, value string) {
	e.secrets = append(e.secrets, secret.Value(value))
	fix := "Move it to a file of mode 600 that the program or its script reads, and change the secret."
	switch {
	case s.starter == bySystemd:
		fix = "Move it to a file of mode 600, change the secret, and put this under [Service]:\nEnvironmentFile=%h/.config/" + strings.TrimSuffix(s.subject, ".service") + ".env"
	case strings.HasPrefix(name, "OPENCLAW_"):
		fix = "Move it to ~/.openclaw/.env, with mode 600, and change the secret."
	}
	e.add(finding.SecretInline, s.subject, at, fmt.Sprintf("%s is written here in the clear, from where it reaches backups and bug reports.", name), fix)
}

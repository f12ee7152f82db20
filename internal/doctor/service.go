package doctor

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// starter is what starts a service. It decides the defaults, and the form of a fix.
type starter string

const (
	bySystemd starter = "systemd"
	byLaunchd starter = "launchd"
	byCron    starter = "cron"
	byClawsup starter = "clawsup"
)

// place is where something is written.
type place struct {
	file string
	line int
	key  string
}

func placeOf(s unitfile.Setting) place { return place{s.File, s.Line, s.Key} }

// service is anything that is started with nobody watching: a unit, a launchd
// job, a crontab line, or a command in clawsup's config.
type service struct {
	subject string
	file    string
	starter starter
	system  bool   // it belongs to the machine's manager, not a user's
	home    string // of the user that it runs as; empty when unknown
	env     []string
	pathAt  place // where its PATH is set, or would be
	dir     string

	unit  *unitfile.Unit
	plist *unitfile.Plist

	// elsewhere marks a file of the other operating system that names a home which is not here.
	elsewhere bool
	// supervised marks the service that clawsup knows as the gateway, whatever it runs.
	supervised bool
	// namedOpenClaw marks one with a name that OpenClaw gives its gateway's service.
	namedOpenClaw bool
	behaviour
	loaded loadState
}

// behaviour is what following a service's command has shown it to do.
type behaviour struct {
	serves    []string // the command that runs an OpenClaw gateway
	controls  string   // the verb, when its own command is `openclaw gateway start` or the like
	restarts  string   // the evidence that it restarts the gateway
	isClawsup bool     // it runs the daemon
	usesAgent bool     // it calls openclaw, claude or the like
	release   string   // the version of the OpenClaw that it runs, if known
}

// absorb adds what one of the service's commands does.
func (b *behaviour) absorb(other behaviour) {
	if other.serves != nil {
		b.serves = other.serves
	}
	b.controls, b.restarts, b.release = cmp.Or(b.controls, other.controls), cmp.Or(b.restarts, other.restarts), cmp.Or(b.release, other.release)
	b.isClawsup, b.usesAgent = b.isClawsup || other.isClawsup, b.usesAgent || other.usesAgent
}

// isOpenClaw reports whether the service is meant to run an OpenClaw gateway.
func (s *service) isOpenClaw() bool {
	marked := unitfile.Getenv(s.env, "OPENCLAW_SERVICE_KIND") == "gateway" && s.restarts == "" && s.keptAlive()
	return s.serves != nil || s.namedOpenClaw || marked || s.controls != "" && s.keptAlive()
}

func (s *service) isGateway() bool { return s.supervised || s.isOpenClaw() }

// isVital reports whether the service must always be running.
func (s *service) isVital() bool { return s.isGateway() || s.isClawsup }

// keptAlive reports whether the manager treats the service as a server.
func (s *service) keptAlive() bool {
	if s.plist != nil {
		return s.plist.KeepAlive.AfterSuccess
	}
	return s.unit != nil && s.setting("Type").Value != "oneshot" && !strings.HasPrefix("no", s.setting("Restart").Value)
}

// stake is how much a doubtful choice of the owner's matters in this service.
func (s *service) stake() record.Severity {
	if s.isVital() || s.usesAgent {
		return record.SeverityWarning
	}
	return record.SeverityInfo
}

func (s *service) setting(key string) unitfile.Setting { return s.unit.Last("Service", key) }

func (s *service) key(key string) place { return place{file: s.file, key: key} }

func (s *service) systemctl() string {
	if s.system {
		return "sudo systemctl"
	}
	return "systemctl --user"
}

// launchctl returns the command, and the domain that holds the job.
func (s *service) launchctl() (command, domain string) {
	if s.system {
		return "sudo launchctl", "system"
	}
	return "launchctl", "gui/$(id -u)"
}

// reload is the command that makes the manager read the file again.
func (s *service) reload() string {
	if s.starter == bySystemd {
		return s.systemctl() + " daemon-reload"
	}
	launchctl, domain := s.launchctl()
	return fmt.Sprintf("%[1]s bootout %[2]s %[3]s; sleep 5; %[1]s bootstrap %[2]s %[3]s", launchctl, domain, quote(s.file))
}

// set is the fix of writing lines into the service's file. section is for a unit.
func (s *service) set(section string, lines ...string) string {
	where := "in the plist"
	if s.starter == bySystemd {
		where = "under [" + section + "]"
	}
	return fmt.Sprintf("Set this %s, then run `%s`:\n%s", where, s.reload(), strings.Join(lines, "\n"))
}

// setVariable is the fix of giving the service a variable. at is where it is set now.
func (s *service) setVariable(at place, name, value string) string {
	switch {
	case at.key == keyShellFile:
		return fmt.Sprintf("Put this in %s:\nexport %s=%s", at.file, name, quote(value))
	case at.key == keyJobPath:
		return fmt.Sprintf("Set this in the job's entry:\nenv.%s = %q", name, value)
	case at.key == "EnvironmentFile":
		return fmt.Sprintf("Put this at the end of %s:\n%s=%s", at.file, name, quote(value))
	case s.starter == bySystemd:
		escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(value)
		return fmt.Sprintf("Put this at the end of [Service] in %s, then run `%s`:\nEnvironment=\"%s=%s\"", at.file, s.reload(), name, escaped)
	case s.starter == byLaunchd:
		return fmt.Sprintf("Set this in the plist's EnvironmentVariables, then run `%s`:\n%s", s.reload(), plistEntry(name, "string", value))
	case s.starter == byCron:
		return fmt.Sprintf("Run `crontab -e`, and put this above the line:\n%s=%s", name, value)
	}
	return fmt.Sprintf("Record a %s that has it:\n%[1]s=%s clawsup install", name, quote(value))
}

// keyShellFile is the key of a place in a shell script or in OpenClaw's environment file.
const keyShellFile = "export"

func plistEntry(key, kind, value string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(value)) // a Builder cannot fail
	return fmt.Sprintf("<key>%s</key><%s>%s</%[2]s>", key, kind, escaped.String())
}

// quote makes s one word for a shell.
func quote(s string) string {
	quoted, err := syntax.Quote(s, syntax.LangBash)
	if err != nil {
		return "''" // only a NUL byte cannot be quoted, and no path has one
	}
	return quoted
}

func (s *service) homeVariable() string { return unitfile.Getenv(s.env, "HOME") }

// resolve makes a path absolute as the service would.
func (s *service) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join("/", s.dir, path)
}

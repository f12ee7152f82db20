// Package doctor reads service files and the live machine as launchd or
// systemd will, and says what will break and how to mend it. It changes
// nothing, and runs nothing that it inspects. What it cannot know is never a fault.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/internal/unitfile"
	"github.com/clawsup/clawsup/probes"
)

// Scope is what clawsup knows before it looks.
type Scope struct {
	Home   config.Home
	Config *config.Config
	// Status tells of the gateway and the daemon. What it lacks is unknown.
	Status record.Status
	// OwnerBot means that alerts can go straight through the gateway's bot while the gateway is down.
	OwnerBot bool
	// Secrets are the gateway's, to be masked like those of Config.
	Secrets []secret.Value
	// Validate, if set, returns why the gateway would not start on its config. It takes seconds.
	Validate func(context.Context) ([]record.Objection, error)
	// Spin, if set, is a command that calls the function Spin. It is timed under a service's policy.
	Spin []string
}

// Machine checks the gateway, clawsup, its jobs and the owner's other
// services. The findings come gravest first, without those that are silenced.
func Machine(ctx context.Context, scope Scope) []record.Finding {
	return newExam(thisHost(), scope).machine(ctx)
}

// Files checks only the given units and property lists.
func Files(ctx context.Context, scope Scope, paths []string) []record.Finding {
	return newExam(thisHost(), scope).only(ctx, paths)
}

// host is the machine under examination.
type host struct {
	probes.Environment
	OS      string
	Account user.User
	// Path is the owner's own PATH, where a missing program may turn up.
	Path       string
	ConfigHome string
}

func thisHost() host {
	account := unitfile.UserManager(os.Environ()).Account
	return host{OS: runtime.GOOS, Account: account, Path: os.Getenv("PATH"), ConfigHome: cmp.Or(os.Getenv("XDG_CONFIG_HOME"), account.HomeDir+"/.config")}
}

// exam is one run of the checks.
type exam struct {
	host
	Scope
	files unitfile.Manager // for reading files under Root
	// scanning means that we found the files ourselves, and were not asked about them.
	scanning bool
	began    time.Time

	findings  []*record.Finding
	secrets   []secret.Value
	packages  map[string]npmPackage // by script
	largeLogs map[string]bool
	systemds  map[bool]*systemd // by whether it is the system's
}

func newExam(h host, scope Scope) *exam {
	return &exam{
		host: h, Scope: scope, began: time.Now(), files: unitfile.Manager{Root: h.Root}, secrets: slices.Concat(scope.Config.Secrets, scope.Secrets),
		packages: map[string]npmPackage{}, largeLogs: map[string]bool{}, systemds: map[bool]*systemd{},
	}
}

func (e *exam) only(ctx context.Context, paths []string) []record.Finding {
	for _, path := range paths {
		if absolute, err := filepath.Abs(path); err == nil {
			path = absolute
		}
		if unit, isDropIn := strings.CutSuffix(filepath.Dir(path), ".d"); isDropIn && filepath.Ext(path) == ".conf" && !e.absent(unit) {
			path = unit // a drop-in means nothing alone
		}
		if s := e.checkFile(ctx, path, homeIn(path)); s != nil && e.Spin != nil && s.dir != "" {
			e.measure(ctx, s.subject, s.policy())
		}
	}
	return e.results()
}

func (e *exam) machine(ctx context.Context) []record.Finding {
	e.scanning = true
	services := e.checkInstalled(ctx)
	e.checkCrontab(ctx)
	e.checkConfigured(services)
	e.checkLive(ctx, services)
	return e.results()
}

// add records a finding at the gravest severity of its code. The caller may lower that.
func (e *exam) add(code finding.Code, subject string, at place, message, fix string) *record.Finding {
	f := &record.Finding{Code: string(code), Severity: code.Severity(), Subject: subject, File: at.file, Line: at.line, Key: at.key, Message: message, Fix: fix}
	e.findings = append(e.findings, f)
	return f
}

func (e *exam) unknown(subject, what string, why error) {
	e.add(finding.Unknown, subject, place{}, fmt.Sprintf("Cannot check %s: %v.", what, why), "Nothing is known to be wrong. Mend that cause to have it checked.")
}

// results sorts the findings, drops repeated and silenced ones, and makes their text safe to show.
func (e *exam) results() []record.Finding {
	list := []record.Finding{}
	seen := map[[4]string]bool{}
	for _, f := range e.findings {
		identity := [4]string{f.Code, f.Subject + f.File, f.Message}
		if f.File == "" {
			identity[3] = strconv.Itoa(f.Line) // each line of a crontab is a service of its own
		}
		if seen[identity] || e.Config.Doctor.Silenced(finding.Code(f.Code), f.Subject) {
			continue
		}
		seen[identity] = true
		*f = secret.Throughout(*f, func(text string) string { return secret.Mask(text, e.secrets...) })
		lines := strings.Split(f.Fix, "\n")
		for i := range lines {
			lines[i] = printable(lines[i])
		}
		f.Subject, f.Key, f.Message, f.Fix = printable(f.Subject), printable(f.Key), printable(f.Message), strings.Join(lines, "\n")
		list = append(list, *f)
	}
	order := []record.Severity{record.SeverityError, record.SeverityWarning, record.SeverityInfo}
	slices.SortStableFunc(list, func(a, b record.Finding) int {
		return cmp.Or(slices.Index(order, a.Severity)-slices.Index(order, b.Severity), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Code, b.Code))
	})
	return list
}

// printable keeps text on one line, and from steering a terminal.
func printable(text string) string { return strings.ReplaceAll(prose.Printable(text), "\n", " ") }

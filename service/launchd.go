package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// mac is where launchd and its files are.
type mac struct {
	launchctl  tool
	uid        int
	home       string
	libraryDir string // the machine's Library folder
}

func thisMac() mac { return mac{systemTool("launchctl"), os.Getuid(), os.Getenv("HOME"), "/Library"} }

// job returns the job called label: the logged-in user's, or the machine's.
func (m mac) job(label string, system bool) *launchd {
	domain, dir := "gui/"+strconv.Itoa(m.uid), filepath.Join(m.home, "Library/LaunchAgents")
	if system {
		domain, dir = "system", filepath.Join(m.libraryDir, "LaunchDaemons")
	}
	return &launchd{launchctl: m.launchctl, domain: domain, label: label, plist: filepath.Join(dir, label+".plist")}
}

// launchd drives one job.
type launchd struct {
	launchctl            tool
	domain, label, plist string
	// starting counts our own starts that are under way. Meanwhile the job may be unloaded.
	starting atomic.Int32
}

// findLaunchd prefers a loaded job to a plist that is only on disk.
func findLaunchd(ctx context.Context, m mac, label string) (Driver, error) {
	agent, background, daemon := m.job(label, false), m.job(label, false), m.job(label, true)
	background.domain = "user/" + strconv.Itoa(m.uid)
	var unloaded *launchd
	var unreachable error
	for _, l := range []*launchd{agent, background, daemon} {
		job, _, err := l.print(ctx)
		switch {
		case err == nil:
			if filepath.IsAbs(job.Path) {
				l.plist = job.Path
			}
			return l, nil
		case l == background:
		case errors.Is(err, unitfile.ErrNotLoaded):
			if unloaded == nil && exists(l.plist) {
				unloaded = l
			}
		case l == daemon || exists(l.plist): // with nobody logged in, there is no gui domain to ask
			unreachable = cmp.Or(unreachable, err)
		}
	}
	switch {
	case unloaded != nil:
		return unloaded, nil
	case unreachable != nil:
		return nil, unreachable
	}
	return nil, fmt.Errorf("%w: launchd has no job %s, and there is no %s", ErrNotFound, label, agent.plist)
}

func (l *launchd) Name() string { return "launchd" }

func (l *launchd) String() string { return "launchd job " + l.target() }

func (l *launchd) target() string { return l.domain + "/" + l.label }

// print returns the loaded job and the name of its latest start.
func (l *launchd) print(ctx context.Context) (job unitfile.Job, startID string, err error) {
	out, runErr := l.launchctl.run(ctx, "print", l.target())
	if job, err = unitfile.ParseLaunchctlPrint(out); errors.Is(err, unitfile.ErrNotLoaded) {
		return job, "", err
	} else if err = cmp.Or(runErr, err); err != nil {
		return job, "", fmt.Errorf("cannot read the %s: %w: %w", l, ErrUnreachable, err)
	}
	// The count starts again when the job is loaded again, but in a new coalition.
	startID = strconv.Itoa(job.Runs)
	if m := regexp.MustCompile(`resource coalition = \{\s*ID = (\d+)`).FindStringSubmatch(out); m != nil {
		startID = m[1] + "." + startID
	}
	return job, startID, nil
}

func (l *launchd) State(ctx context.Context) (record.Service, error) {
	starting := l.starting.Load() > 0
	job, startID, err := l.print(ctx)
	if err != nil && !errors.Is(err, unitfile.ErrNotLoaded) {
		return record.Service{Phase: record.ServiceUnknown}, err
	}
	s := record.Service{PID: job.PID, StartID: startID, StopTimeout: job.ExitTimeout}
	switch {
	case job.SpawnFailed:
		s.Exit = "launchd could not start the program"
	case job.LastSignal != "":
		s.Exit = "killed by a signal (" + job.LastSignal + ")"
	case job.LastExit != nil:
		s.Exit = fmt.Sprintf("exit %d", *job.LastExit)
	}
	switch {
	case job.State == "SIGTERMed", job.State == "SIGKILLed":
		s.Phase = record.ServiceStopping
	case job.PID != 0:
		s.Phase = record.ServiceRunning
	case starting, strings.HasPrefix(job.State, "spawn"):
		s.Phase = record.ServiceWaiting
	case s.Exit == "": // unloaded, or loaded and never started
		s.Phase = record.ServiceStopped
	default:
		s.Phase = record.ServiceFailed
	}
	return s, nil
}

func (l *launchd) read() (*unitfile.Plist, error) {
	return unitfile.UserManager(nil).ReadPlist(l.plist)
}

func (l *launchd) Launch(context.Context) (record.LaunchSpec, error) {
	plist, err := l.read()
	if err != nil {
		return record.LaunchSpec{}, err
	}
	return plist.Launch()
}

// edited reports whether the plist no longer says what launchd loaded. A plist
// that cannot be read is never loaded in place of a job that works.
func (l *launchd) edited(job unitfile.Job) bool {
	plist, err := l.read()
	if err != nil {
		return false
	}
	for key, text := range plist.EnvironmentVariables {
		if text.Valid && unitfile.Getenv(job.Env, key) != text.Value {
			return true
		}
	}
	for _, pair := range job.Env {
		key, _, _ := strings.Cut(pair, "=")
		if _, kept := plist.EnvironmentVariables[key]; !kept && key != "OSLogRateLimit" && !strings.HasPrefix(key, "XPC_") {
			return true
		}
	}
	return !slices.Equal(plist.Argv(), job.Arguments) || plist.WorkingDirectory != job.Dir ||
		plist.StandardOutPath != job.StdoutPath || plist.StandardErrorPath != job.StderrPath ||
		strings.EqualFold(plist.ProcessType, "Background") != (job.SpawnType == "background") ||
		plist.ExitTimeOut != nil && time.Duration(*plist.ExitTimeOut)*time.Second != job.ExitTimeout
}

func (l *launchd) Restart(ctx context.Context, _ string) error { return l.startOrRestart(ctx, true) }

func (l *launchd) Start(ctx context.Context) error { return l.startOrRestart(ctx, false) }

func (l *launchd) startOrRestart(ctx context.Context, restart bool) error {
	job, _, err := l.print(ctx)
	switch {
	case errors.Is(err, unitfile.ErrNotLoaded):
		return l.load(ctx)
	case err != nil:
		return err
	case job.State == "running" && !restart:
		return nil
	case job.State == "SIGTERMed", l.edited(job): // a job on its way out takes no kickstart
		return l.reload(ctx)
	}
	return l.start(ctx, queueTime, `"$launchctl" kickstart -k "$target"`)
}

func (l *launchd) Stop(ctx context.Context) error {
	if _, _, err := l.print(ctx); errors.Is(err, unitfile.ErrNotLoaded) {
		return nil
	}
	// KeepAlive would undo any gentler stop.
	return l.detach(ctx, queueTime, `"$launchctl" bootout "$target"`, func() {})
}

func (l *launchd) Kill(ctx context.Context) error {
	_, err := l.launchctl.run(ctx, "kill", "SIGKILL", l.target())
	return err
}

func (l *launchd) LastLines(_ context.Context, since time.Time, n int) []string {
	plist, err := l.read()
	if err != nil {
		return nil
	}
	return lastLinesOf(plist.LogPaths(), since, n)
}

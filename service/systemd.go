package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// systemd drives one unit of the user's manager or the system's.
type systemd struct {
	systemctl tool
	system    bool
	unit      string
}

func systemdBooted() bool { return exists("/run/systemd/system") }

// findSystemd prefers the user's unit, unless only the system's is in use.
func findSystemd(ctx context.Context, systemctl tool, unit string) (Driver, error) {
	if !strings.HasSuffix(unit, ".service") {
		unit += ".service"
	}
	var idle *systemd
	var unreachable error
	for _, s := range []*systemd{{systemctl, false, unit}, {systemctl, true, unit}} {
		p, err := s.show(ctx, "LoadState", "ActiveState")
		switch {
		case err != nil:
			// Many accounts have no manager of their own, and then no unit either.
			if s.system || exists(userUnitPath(unit)) {
				unreachable = errors.Join(unreachable, err)
			}
		case p["ActiveState"] != "inactive":
			if p["ActiveState"] != "failed" {
				return s, nil
			}
			fallthrough
		case p["LoadState"] != "not-found":
			if idle == nil {
				idle = s
			}
		}
	}
	switch {
	case idle != nil:
		return idle, nil
	case unreachable != nil:
		return nil, unreachable
	}
	return nil, fmt.Errorf("%w: systemd has no user or system unit %s", ErrNotFound, unit)
}

func userUnitPath(unit string) string {
	return filepath.Join(os.Getenv("HOME"), ".config/systemd/user", unit)
}

func (s *systemd) Name() string { return "systemd" }

func (s *systemd) String() string { return "systemd " + s.scope() + " unit " + s.unit }

func (s *systemd) scope() string {
	if s.system {
		return "system"
	}
	return "user"
}

func (s *systemd) ctl(ctx context.Context, args ...string) (string, error) {
	out, err := s.systemctl.run(ctx, append([]string{"--" + s.scope(), "--no-ask-password"}, args...)...)
	if err != nil && s.system && (strings.Contains(out, "authentication required") || strings.Contains(out, "Access denied")) {
		err = fmt.Errorf("%w; allow this user to manage %s with a polkit rule, or set gateway.manager to \"commands\" with a sudo command", err, s.unit)
	}
	return out, err
}

// change runs one verb on the unit.
func (s *systemd) change(ctx context.Context, verbAndFlags ...string) error {
	_, err := s.ctl(ctx, append(verbAndFlags, "--", s.unit)...)
	return err
}

func (s *systemd) show(ctx context.Context, names ...string) (properties, error) {
	out, err := s.ctl(ctx, "show", "--property="+strings.Join(names, ","), "--", s.unit)
	if err != nil {
		// The list of properties would bury the reason.
		if out != "" {
			err = errors.New(oneLine(out))
		}
		return nil, fmt.Errorf("cannot read the %s: %w: %w", s, ErrUnreachable, err)
	}
	return parseProperties(out), nil
}

func (s *systemd) State(ctx context.Context) (record.Service, error) {
	p, err := s.show(ctx, stateProperties()...)
	if err != nil {
		return record.Service{Phase: record.ServiceUnknown}, err
	}
	return p.service(), nil
}

func (s *systemd) Launch(ctx context.Context) (record.Launch, error) {
	unit, err := s.read(ctx)
	if err != nil {
		return record.Launch{}, err
	}
	return unit.Launch()
}

// read reads the unit's files as they are now, which is what queue has systemd load.
func (s *systemd) read(ctx context.Context) (*unitfile.Unit, error) {
	p, err := s.show(ctx, "Id", "LoadState", "FragmentPath")
	if err != nil {
		return nil, err
	}
	if p["FragmentPath"] == "" || p["LoadState"] == "masked" {
		return nil, fmt.Errorf("cannot read the %s: it is %s", s, p["LoadState"])
	}
	// Asked without a unit, systemctl shows the manager.
	out, err := s.ctl(ctx, "show", "--property=UnitPath", "--value")
	if err != nil {
		return nil, err
	}
	dirs, err := shell.Fields(out, func(string) string { return "" })
	if err != nil {
		return nil, fmt.Errorf("cannot read systemd's unit path: %w", err)
	}
	if out, err = s.ctl(ctx, "show-environment"); err != nil {
		return nil, err
	}
	env, err := shell.Fields(out, func(string) string { return "" })
	if err != nil {
		return nil, errors.New("cannot read the output of `systemctl show-environment`")
	}
	manager := unitfile.UserManager(env)
	if s.system {
		manager = unitfile.SystemManager(env)
	}
	return manager.ReadUnit(p["Id"], p["FragmentPath"], manager.DropIns(p["Id"], dirs))
}

func (s *systemd) Restart(ctx context.Context, _ string) error { return s.queue(ctx, "restart") }

func (s *systemd) Stop(ctx context.Context) error { return s.change(ctx, "stop", "--no-block") }

func (s *systemd) Start(ctx context.Context) error {
	if state, err := s.State(ctx); err != nil || state.Phase == record.ServiceRunning {
		return err
	}
	return s.queue(ctx, "start")
}

// queue hands systemd a job that starts the unit, with nothing in its way.
func (s *systemd) queue(ctx context.Context, verb string) error {
	p, err := s.show(ctx, "NeedDaemonReload")
	if err != nil {
		return err
	}
	if p["NeedDaemonReload"] == "yes" {
		if _, err := s.ctl(ctx, "daemon-reload"); err != nil {
			return fmt.Errorf("cannot load the edited %s: %w", s, err)
		}
	}
	// This also forgets earlier starts, so that a running unit is not stopped only to hit its
	// limit. It fails for a unit that systemd has dropped from memory, which has nothing to forget.
	_ = s.change(ctx, "reset-failed")
	return s.change(ctx, verb, "--no-block")
}

func (s *systemd) Kill(ctx context.Context) error { return s.change(ctx, "kill", "--signal=SIGKILL") }

func (s *systemd) LastLines(ctx context.Context, since time.Time, n int) []string {
	if lines := lastLinesOf(s.logFiles(ctx), since, n); len(lines) > 0 {
		return lines
	}
	args := []string{"--user-unit=" + s.unit, "--quiet", "--all", "--output=cat", "--lines=" + strconv.Itoa(n)}
	if s.system {
		args[0] = "--unit=" + s.unit
	}
	if !since.IsZero() {
		args = append(args, fmt.Sprintf("--since=@%d.%06d", since.Unix(), since.Nanosecond()/1000))
	}
	// Newest first, because some versions count --lines from --since otherwise.
	args = append(args, "--reverse")
	// A program that never ran has printed nothing, and then systemd's own lines say why.
	for _, match := range [][]string{{"_TRANSPORT=stdout"}, {"--priority=warning"}} {
		if out, err := systemTool("journalctl").run(ctx, append(args, match...)...); err == nil && strings.TrimSpace(out) != "" {
			lines := lastLines(out, n)
			slices.Reverse(lines)
			return lines
		}
	}
	return nil
}

// logFiles returns the files that take the unit's output in place of the journal.
func (s *systemd) logFiles(ctx context.Context) []string {
	unit, err := s.read(ctx)
	if err != nil {
		return nil
	}
	var paths []string
	for _, key := range []string{"StandardError", "StandardOutput"} {
		if kind, path, _ := strings.Cut(unit.Last("Service", key).Value, ":"); kind == "append" || kind == "file" || kind == "truncate" {
			if path, err := unit.Expand(path); err == nil {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

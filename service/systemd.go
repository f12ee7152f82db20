package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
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
		case p["ActiveState"] != "inactive" && p["ActiveState"] != "failed":
			return s, nil
		case p["ActiveState"] == "failed", p["LoadState"] != "not-found":
			idle = cmp.Or(idle, s)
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
		err = fmt.Errorf("%w; allow this user to manage %s with a polkit rule, "+
			"or set gateway.manager to \"commands\" with a sudo command", err, s.unit)
	}
	return out, err
}

// runVerb runs one verb on the unit.
func (s *systemd) runVerb(ctx context.Context, verbAndFlags ...string) error {
	_, err := s.ctl(ctx, append(verbAndFlags, "--", s.unit)...)
	return err
}

func (s *systemd) show(ctx context.Context, names ...string) (properties, error) {
	out, err := s.ctl(ctx, "show", "--property="+strings.Join(names, ","), "--", s.unit)
	if err != nil {
		// The list of properties would bury the reason.
		if out != "" {
			err = errors.New(prose.OneLine(out))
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

func (s *systemd) Restart(ctx context.Context, _ string) error { return s.queue(ctx, "restart") }

func (s *systemd) Stop(ctx context.Context) error { return s.runVerb(ctx, "stop", "--no-block") }

func (s *systemd) Start(ctx context.Context) error {
	if state, err := s.State(ctx); err != nil || state.Phase == record.ServiceRunning {
		return err
	}
	return s.queue(ctx, "start")
}

// queue hands systemd a job that starts the unit, with nothing in its way.
func (s *systemd) queue(ctx context.Context, verb string) error {
	edited, err := s.edited(ctx)
	if err != nil {
		return err
	}
	if edited {
		if _, err := s.ctl(ctx, "daemon-reload"); err != nil {
			return fmt.Errorf("cannot load the edited %s: %w", s, err)
		}
	}
	// This also forgets earlier starts, so that a running unit is not stopped only to hit its
	// limit. It fails for a unit that systemd has dropped from memory, which has nothing to forget.
	_ = s.runVerb(ctx, "reset-failed")
	return s.runVerb(ctx, verb, "--no-block")
}

func (s *systemd) Kill(ctx context.Context) error { return s.runVerb(ctx, "kill", "--signal=SIGKILL") }

package service

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestSystemdPropertiesTellAStopFromADeath(t *testing.T) {
	// The last process ran from 10 to 30. A unit that is asked to stop leaves the active state before its process ends.
	const (
		ran     = "ExecMainStart@10 ExecMainExit@30 ExecMainCode=1 ExecMainStatus=1 Result=exit-code "
		stopped = ran + "ActiveExit@20 "
		died    = ran + "ActiveExit@31 "
	)
	for _, tt := range []struct{ name, shown, want string }{
		{"running", "ActiveState=active MainPID=7", "running"},
		{"a restart is queued", "ActiveState=active MainPID=7 Job=3", "stopping"},
		{"draining", "ActiveState=deactivating MainPID=7", "stopping"},
		{"cleared away after a death", died + "ActiveState=deactivating", "waiting exit 1"},
		{"between two starts", died + "ActiveState=activating", "waiting exit 1"},
		{"never started", "ActiveState=inactive Result=success", "stopped"},
		{"stopped", stopped + "ActiveState=inactive", "stopped exit 1"},
		{"stopped, with a bad exit", stopped + "ActiveState=failed", "stopped exit 1"},
		{"ended by itself", died + "ActiveState=inactive", "failed exit 1"},
		{"given up on", died + "ActiveState=failed InactiveExit@40", "failed start limit hit after exit 1"},
		{"killed", died + "ActiveState=failed ExecMainCode=2 ExecMainStatus=9", "failed killed by SIGKILL"},
		{"out of memory", died + "ActiveState=failed ExecMainCode=2 Result=oom-kill", "failed killed for lack of memory"},
		{"a state of a later systemd", "ActiveState=maintenance", string(record.ServiceUnknown)},
	} {
		s := parseProperties(strings.NewReplacer(" ", "\n", "@", "TimestampMonotonic=").Replace(tt.shown)).service()
		if got := strings.TrimSpace(fmt.Sprintf("%s %s", s.Phase, s.Exit)); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestAnEndlessTimespanIsNoLimit(t *testing.T) {
	equal(t, parseTimespan("5min 30s"), 330*time.Second)
	equal(t, parseTimespan("infinity"), 0)
}

func TestFindSystemdPrefersTheUnitInUse(t *testing.T) {
	const (
		active  = "echo LoadState=loaded; echo ActiveState=active"
		failed  = "echo LoadState=not-found; echo ActiveState=failed"
		idle    = "echo LoadState=loaded; echo ActiveState=inactive"
		absent  = "echo LoadState=not-found; echo ActiveState=inactive"
		noReply = "echo no bus >&2; exit 1"
	)
	for _, tt := range []struct {
		name, user, system, want string
		wantErr                  error
	}{
		{"both run", active, active, "user", nil},
		{"only the system's runs", failed, active, "system", nil},
		{"neither runs", idle, idle, "user", nil},
		{"one has failed and lost its file", absent, failed, "system", nil},
		{"the account has no manager", noReply, absent, "", ErrNotFound},
		{"the system's manager does not answer", absent, noReply, "", ErrUnreachable},
	} {
		systemctl := filepath.Join(t.TempDir(), "systemctl")
		write(t, systemctl, fmt.Sprintf("#!/bin/sh\nif [ $1 = --user ]; then %s; else %s; fi", tt.user, tt.system))
		d, err := findSystemd(t.Context(), tool(systemctl), "gateway")
		if !errors.Is(err, tt.wantErr) || err == nil && d.String() != "systemd "+tt.want+" unit gateway.service" {
			t.Errorf("%s: found %v, %v", tt.name, d, err)
		}
	}
}

package e2e

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/service"
)

// shellUnit is a user unit that runs whatever script the test last gave it.
type shellUnit struct {
	service.Driver
	t    *testing.T
	h    *home
	name string
}

const idleScript = `echo >"$0.ready"; while :; do sleep 0.05; done`

func newShellUnit(t *testing.T, name string, settings ...string) *shellUnit {
	u := &shellUnit{t: t, h: newHome(t), name: name}
	writeFile(t, u.file(), fmt.Sprintf("[Unit]\nStartLimitBurst=3\nStartLimitIntervalSec=300\n[Install]\nWantedBy=default.target\n"+
		"[Service]\nExecStart=/bin/sh %%h/%s.sh\nRestart=always\nRestartSec=0.05\nRestartPreventExitStatus=78\n"+
		"KillMode=mixed\nTimeoutStopSec=330\n%s\n", name, strings.Join(settings, "\n")))
	systemctl(t, "enable", name)
	var err error
	u.Driver, err = service.Find(t.Context(), "auto", name, "")
	must(t, err)
	return u
}

func (u *shellUnit) file() string { return u.h.path(".config/systemd/user", u.name+".service") }

// restart has the driver restart the unit onto script, and waits until that idles, if it does.
func (u *shellUnit) restart(script string) {
	u.t.Helper()
	ready := u.h.path(u.name + ".sh.ready")
	os.Remove(ready)
	writeFile(u.t, u.h.path(u.name+".sh"), script)
	must(u.t, u.Restart(u.t.Context(), ""))
	if strings.HasSuffix(script, idleScript) {
		waitFor(u.t, "the script to idle", func() bool { _, err := os.Stat(ready); return err == nil })
	}
}

// awaitPhase waits for a phase and an account of the last exit.
func (u *shellUnit) awaitPhase(phase record.ServicePhase, exit string) record.Service {
	u.t.Helper()
	var s record.Service
	defer func() {
		if u.t.Failed() {
			u.t.Logf("it is %+v", s)
		}
	}()
	waitFor(u.t, fmt.Sprintf("%s to be %s after %q", u.name, phase, exit), func() bool {
		var err error
		s, err = u.State(u.t.Context())
		must(u.t, err)
		return s.Phase == phase && s.Exit == exit
	})
	return s
}

func (u *shellUnit) awaitLines(since time.Time, n int, want ...string) {
	u.t.Helper()
	waitFor(u.t, fmt.Sprintf("the lines %q", want), func() bool { return slices.Equal(u.LastLines(u.t.Context(), since, n), want) })
}

func TestSystemdDriver(t *testing.T) {
	if !inSystemd(t) {
		return
	}
	t.Run("a restart drains", checkRestartDrains)
	t.Run("a stop is a stop however it ends", checkStopIsAStop)
	t.Run("exit 78 is a failure", checkExit78Fails)
	t.Run("a clean exit with no restart is a failure", checkCleanExitFails)
	t.Run("a start limit is cleared", checkStartLimitIsCleared)
	t.Run("a kill waits for systemd", checkKillWaitsForSystemd)
	t.Run("an edit without daemon-reload is what starts", checkEditedUnitStarts)
	t.Run("found from cron", checkUnitsAreFoundFromCron)
	t.Run("a scope of its own", checkOwnScope)
}

func checkRestartDrains(t *testing.T) {
	u := newShellUnit(t, "drains")
	u.awaitPhase(record.ServiceStopped, "")
	u.restart("trap 'until test -e ~/drained; do sleep 0.05; done; exit 0' TERM; " + idleScript)
	first := u.awaitPhase(record.ServiceRunning, "")
	must(t, u.Start(t.Context()))
	same := u.awaitPhase(record.ServiceRunning, "")
	if same != first || first.StopTimeout != 330*time.Second || fmt.Sprint(first.PID) != unitProperty(t, u.name, "MainPID") {
		t.Errorf("Start turned %+v into %+v", first, same)
	}
	must(t, u.Restart(t.Context(), ""))
	if s, _ := u.State(t.Context()); s.Phase != record.ServiceStopping || s.PID != first.PID {
		t.Errorf("while draining: %+v", s)
	}
	writeFile(t, u.h.path("drained"), "")
	if second := u.awaitPhase(record.ServiceRunning, ""); second.StartID == first.StartID || second.PID == first.PID {
		t.Errorf("%+v became %+v", first, second)
	}
}

func checkStopIsAStop(t *testing.T) {
	for i, stop := range []struct{ trap, timeout, exit string }{
		{"exit 0", "330", "exit 0"},
		{"exit 1", "330", "exit 1"},
		{"", "0.2", "killed by SIGKILL"},
	} {
		u := newShellUnit(t, fmt.Sprint("stops", i), "TimeoutStopSec="+stop.timeout)
		u.restart("trap '" + stop.trap + "' TERM; " + idleScript)
		must(t, u.Stop(t.Context()))
		u.awaitPhase(record.ServiceStopped, stop.exit)
	}
}

func checkExit78Fails(t *testing.T) {
	u := newShellUnit(t, "refuses")
	u.restart("echo long ago; " + idleScript)
	u.awaitLines(time.Time{}, 5, "long ago")
	since := time.Now()
	u.restart("echo one; echo two; echo bad config >&2; sleep 0.3; exit 78")
	u.awaitPhase(record.ServiceFailed, "exit 78")
	u.awaitLines(since, 5, "one", "two", "bad config")
	u.awaitLines(since, 2, "two", "bad config")
}

func checkCleanExitFails(t *testing.T) {
	u := newShellUnit(t, "quits", "Restart=on-failure", "StandardOutput=append:%h/quits.log")
	u.restart("echo bye")
	u.awaitPhase(record.ServiceFailed, "exit 0")
	u.awaitLines(time.Time{}, 5, "bye")
}

func checkStartLimitIsCleared(t *testing.T) {
	u := newShellUnit(t, "loops")
	u.restart("exit 1")
	u.awaitPhase(record.ServiceFailed, "start limit hit after exit 1")
	writeFile(t, u.h.path("loops.sh"), idleScript)
	must(t, u.Start(t.Context()))
	u.awaitPhase(record.ServiceRunning, "")
	for range 4 {
		u.restart(idleScript)
	}
}

func checkKillWaitsForSystemd(t *testing.T) {
	u := newShellUnit(t, "killed", "RestartSec=1h")
	u.restart(idleScript)
	must(t, u.Kill(t.Context()))
	u.awaitPhase(record.ServiceWaiting, "killed by SIGKILL")
	systemctl(t, "stop", u.name)
	u.awaitPhase(record.ServiceStopped, "killed by SIGKILL")
}

func checkEditedUnitStarts(t *testing.T) {
	u := newShellUnit(t, "edited", "Environment=A=old")
	script := `echo "$A,$B"; ` + idleScript
	u.restart(script)
	systemctl(t, "set-environment", "B=it's a\t$b")
	writeFile(t, u.file()+".d/new.conf", "[Service]\nEnvironment=\"A=new one\"\n")
	launch, err := u.Launch(t.Context())
	must(t, err)
	if !slices.Contains(launch.Env, "A=new one") || !slices.Contains(launch.Env, "B=it's a\t$b") ||
		!slices.Equal(launch.Argv, []string{"/bin/sh", u.h.path("edited.sh")}) {
		t.Errorf("the next start is %q", launch)
	}
	u.restart(script)
	u.awaitLines(time.Time{}, 1, "new one,it's a\t$b")
}

func checkUnitsAreFoundFromCron(t *testing.T) {
	for _, name := range []string{"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "PATH"} {
		t.Setenv(name, "")
		os.Unsetenv(name)
	}
	for unit, want := range map[string]string{
		"drains":                 "systemd user unit drains.service",
		"systemd-logind.service": "systemd system unit systemd-logind.service",
	} {
		if d, err := service.Find(t.Context(), "auto", unit, ""); err != nil || d.String() != want {
			t.Errorf("found %v, %v; want the %s", d, err, want)
		}
	}
	if _, err := service.Find(t.Context(), "systemd", "absent", ""); !errors.Is(err, service.ErrNotFound) {
		t.Errorf("for a missing unit: %v", err)
	}
}

func checkOwnScope(t *testing.T) {
	h := newHome(t)
	t.Setenv("INVOCATION_ID", "1")
	argv := service.OwnScope(t.Context(), "早报 job", []string{"sh", "-c", `echo "$0"; cat /proc/self/cgroup`, "${HOME} %h"})
	h.exec(argv[0], argv[1:]...).exits(0).says("${HOME} %h\n", "/clawsup-_job-")
	// The attempt's lock must get through systemd-run.
	d := service.NewCommands([]string{"sh", "-c", "cat /proc/self/cgroup; ls -l /proc/$PPID/fd/"}, h.dir)
	must(t, d.Start(t.Context()))
	lines := fmt.Sprint(d.LastLines(t.Context(), time.Time{}, 30))
	if !strings.Contains(lines, "/clawsup-restart-") || !strings.Contains(lines, "/lock") {
		t.Errorf("the restart command ran with %s", lines)
	}
}

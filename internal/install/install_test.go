package install

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/ops"
	"github.com/clawsup/clawsup/internal/record"
)

func isRefusal(err error) bool {
	_, refused := errors.AsType[record.Refusal](err)
	return refused
}

// No service manager answers a test, so every install here is one that must be refused.
func TestRefusedInstallAndDryRunChangeNothing(t *testing.T) {
	installer := Installer{ops.Client{Home: newHome(t)}}
	report, err := installer.DryRun(t.Context(), false)
	must(t, err)
	if report.Result != DryRun || report.Text == "" || !strings.Contains(strings.Join(report.Warnings, "\n"), "would be refused") {
		t.Errorf("the dry run gave %+v", report)
	}
	if _, err := installer.Install(t.Context(), false); !isRefusal(err) || !failsWith(err, "Nothing was changed.") {
		t.Errorf("the install gave %v", err)
	}
	if _, err := os.Lstat(report.File); err == nil {
		t.Errorf("%s was written", report.File)
	}
	if files, _ := os.ReadDir(installer.Home.Dir); len(files) > 0 {
		t.Errorf("the home has %v", files)
	}
}

func TestUninstallWithNoServiceIsNoError(t *testing.T) {
	home := newHome(t)
	report, err := Installer{ops.Client{Home: home}}.Uninstall(t.Context(), false)
	if err != nil || report.Result != NotInstalled || report.Home != home.Dir {
		t.Errorf("got %+v and %v", report, err)
	}
}

// serveStatus answers on the home's socket as a daemon would.
func serveStatus(t *testing.T, home config.Home, status record.Status) {
	server, err := control.Listen(home.Socket())
	must(t, err)
	control.Handle(server, control.Status, func(context.Context, control.Caller, control.None) (record.Status, error) {
		return status, nil
	})
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(t.Context()) })
	t.Cleanup(serving.Wait)
}

func TestOnlyTheServicesOwnDaemonMayHoldTheHome(t *testing.T) {
	const servicePID = 41
	for name, tt := range map[string]struct {
		pid     int // of what holds the home, if anything does
		running bool
		want    string
	}{
		"no daemon":            {},
		"the service's":        {servicePID, true, ""},
		"another daemon":       {42, true, "`kill 42`"},
		"a foreground restart": {42, false, "running in the foreground"},
	} {
		t.Run(name, func(t *testing.T) {
			p := plan{account: account{home: newHome(t)}}
			if tt.pid != 0 {
				var status record.Status
				status.Daemon.PID, status.Daemon.Running = tt.pid, tt.running
				serveStatus(t, p.home, status)
			}
			if err := p.checkNoOtherDaemon(t.Context(), record.Service{PID: servicePID}); !failsWith(err, tt.want) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}

func TestNewDaemonIsAwaitedUntilItHasProbedTheGateway(t *testing.T) {
	openClaw := string(config.KindOpenClaw)
	for name, tt := range map[string]struct {
		gateway record.GatewayStatus
		want    bool
	}{
		"no gateway":             {record.GatewayStatus{Kind: string(config.KindNone)}, true},
		"no state yet":           {record.GatewayStatus{Kind: openClaw}, false},
		"down":                   {record.GatewayStatus{Kind: openClaw, State: record.GatewayDown}, true},
		"ready, with no version": {record.GatewayStatus{Kind: openClaw, State: record.GatewayHealthy, Ready: true}, false},
		"ready":                  {record.GatewayStatus{Kind: openClaw, State: record.GatewayHealthy, Ready: true, Version: "1"}, true},
		"another kind of server": {record.GatewayStatus{Kind: "http", State: record.GatewayHealthy, Ready: true}, true},
	} {
		if got := isProbed(tt.gateway); got != tt.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestStopIsAwaitedUntilTheOldDaemonHasEnded(t *testing.T) {
	daemon := exec.Command("/bin/sh", "-c", "read -r _")
	input, err := daemon.StdinPipe()
	must(t, err)
	must(t, daemon.Start())
	installer, before := Installer{ops.Client{Warnf: t.Logf}}, record.Service{PID: daemon.Process.Pid}

	ctx, cancel := context.WithTimeout(t.Context(), 2*pollInterval)
	defer cancel()
	if err := installer.awaitStop(ctx, before); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while it ran, got %v", err)
	}
	input.Close()
	_ = daemon.Wait() // read fails at the end of its input
	must(t, installer.awaitStop(t.Context(), before))
}

func TestCommandKnowsWhenItRunsUnderTheService(t *testing.T) {
	if !runsUnder(record.Service{PID: os.Getppid()}) || runsUnder(record.Service{}) {
		t.Error("a command runs under its parent, and not under a service with no process")
	}
}

func TestAgentSetupIsOnlyForOpenClaw(t *testing.T) {
	installer := Installer{ops.Client{Home: newHome(t)}}
	must(t, installer.Home.Create())
	must(t, os.WriteFile(installer.Home.ConfigFile(), []byte("[gateway]\nkind = 'none'"), 0o600))
	_, chatErr := installer.SetUpChat(t.Context(), nil)
	_, setUpErr := installer.SetUpAgent(t.Context())
	_, removeErr := installer.RemoveFromAgent(t.Context())
	for _, err := range []error{setUpErr, removeErr, chatErr} {
		if !isRefusal(err) || !failsWith(err, "there is no OpenClaw to change") {
			t.Errorf("got %v", err)
		}
	}
}

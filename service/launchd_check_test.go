package service

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/clawsup/clawsup/internal/unitfile"
)

// simulatedJob is the one job of a launchctl that really runs it, and answers in the recorded format.
type simulatedJob struct {
	Loaded           bool
	Loads, Runs, PID int
	Path, Dir, Log   string
	Argv, Env        []string
}

// simulateLaunchctl is one call of that launchctl, whose state is in dir.
func simulateLaunchctl(dir string, args []string) (exitCode int) {
	lock := flock.New(filepath.Join(dir, "lock"))
	_ = lock.Lock()
	defer func() { _ = lock.Unlock() }()
	var job simulatedJob
	data, _ := os.ReadFile(filepath.Join(dir, "job"))
	_ = json.Unmarshal(data, &job)
	defer func() {
		data, _ := json.Marshal(job)
		_ = os.WriteFile(filepath.Join(dir, "job"), data, 0o600)
	}()
	stopWith := syscall.SIGTERM
	if exists(filepath.Join(dir, "brutal")) {
		stopWith = syscall.SIGKILL
	}
	switch verb := args[0]; {
	case verb == "bootstrap":
		plist, err := unitfile.UserManager(nil).ReadPlist(args[2])
		if err != nil {
			return 5
		}
		job = simulatedJob{
			Loaded: true, Loads: job.Loads + 1, Path: args[2], Dir: plist.WorkingDirectory, Log: plist.StandardOutPath, Argv: plist.Argv(),
		}
		for key, text := range plist.EnvironmentVariables {
			job.Env = append(job.Env, key+"="+text.Value)
		}
	case !job.Loaded || verb == "print" && !strings.HasPrefix(args[1], "gui/"):
		fmt.Fprintln(os.Stderr, "Bad request.\nCould not find service")
		return 113
	case verb == "print":
		job.print()
	case verb == "kill":
		job.end(syscall.SIGKILL)
	case verb == "bootout", args[1] == "-k":
		job.end(stopWith)
		job.Loaded = verb != "bootout"
	}
	if job.Loaded && gone(job.PID) {
		cmd := exec.Command(job.Argv[0], job.Argv[1:]...)
		cmd.Env, cmd.Dir = job.Env, job.Dir
		cmd.Stdout, _ = os.OpenFile(job.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		if cmd.Start() != nil {
			return 1
		}
		job.PID, job.Runs = cmd.Process.Pid, job.Runs+1
	}
	return 0
}

func (j simulatedJob) end(sig syscall.Signal) {
	for _ = syscall.Kill(j.PID, sig); !gone(j.PID); {
		time.Sleep(5 * time.Millisecond)
	}
}

func (j simulatedJob) print() {
	recorded, _ := os.ReadFile("testdata/print-running.txt")
	fmt.Print(strings.NewReplacer(
		"/Users/owner/Library/LaunchAgents/ai.openclaw.gateway.plist", j.Path+"\n\tworking directory = "+j.Dir,
		"\t\t/opt/homebrew/bin/node\n\t\t/opt/homebrew/lib/node_modules/openclaw/dist/index.js\n\t\tgateway",
		"\t\t"+strings.Join(j.Argv, "\n\t\t"),
		"/Users/owner/gateway.log", j.Log,
		"OPENCLAW_GATEWAY_TOKEN => not-to-be-printed", strings.Replace(j.Env[0], "=", " => ", 1),
		"timeout = 20", "timeout = 30", "runs = 1", fmt.Sprint("runs = ", j.Runs), "4242", fmt.Sprint(j.PID), "4100", fmt.Sprint(j.Loads),
	).Replace(string(recorded)))
}

// portableLaunchd writes the plist itself, because kardianos writes one only on a Mac.
type portableLaunchd struct{ *launchd }

func (l portableLaunchd) register(_ context.Context, text string) error {
	return os.WriteFile(l.plist, []byte(text), 0o666)
}

// checkSimulated returns the report's lines for a launchd that has the given fault.
func checkSimulated(t *testing.T, fault string) []string {
	home := t.TempDir()
	self, err := os.Executable()
	must(t, err)
	m := mac{tool(filepath.Join(home, "launchctl")), 501, home, home}
	write(t, string(m.launchctl), fmt.Sprintf("#!/bin/sh\n%s=launchctl exec %q %q \"$@\"", roleEnv, self, home))
	write(t, filepath.Join(home, fault), "")
	job := m.job("dev.clawsup.check", false)
	must(t, os.MkdirAll(filepath.Dir(job.plist), 0o700))
	var lines []string
	check := launchdCheck{mac: m, label: job.label, manager: portableLaunchd{job}, timeout: patience}
	check.run(t.Context(), func(step string, err error) {
		lines = append(lines, fmt.Sprintf("%s: %v", step, err))
	})
	if left, _ := os.ReadDir(filepath.Dir(job.plist)); len(left) > 0 {
		t.Errorf("the check left %v", left)
	}
	return lines
}

func TestLaunchdCheck(t *testing.T) {
	skipIfShort(t)
	first := []string{
		"reach launchd: <nil>", "install and start a job: <nil>", "find it and read its plist: <nil>", "see who its process is: <nil>",
	}
	equal(t, checkSimulated(t, "sound"), append(first, "restart it gracefully: <nil>", "kill it, and see launchd start it again: <nil>",
		"load an edited plist on restart: <nil>", "stop it: <nil>", "find and start it while it is unloaded: <nil>",
		"install over it: <nil>", "uninstall it: <nil>"))
	equal(t, checkSimulated(t, "brutal"), append(first,
		"restart it gracefully: the old process was given no time to stop", "uninstall it: <nil>"))
}

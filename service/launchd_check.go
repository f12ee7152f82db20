package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// trialScript is the throwaway job. It takes a moment to stop, as a gateway does.
const trialScript = `trap 'sleep 0.2; echo "drained $$"; exit 0' TERM; echo "started $$ $WORD"; while :; do sleep 0.1; done`

// trialWord is awkward for a plist, a shell and a template alike.
const trialWord = `<a & "b"> $c {{早}}`

// CheckLaunchd takes a throwaway job through everything that clawsup asks of
// launchd, up to the first failure, and removes it again. It reports each step as it ends.
func CheckLaunchd(ctx context.Context, report func(step string, err error)) {
	m, label := thisMac(), fmt.Sprintf("dev.clawsup.check.%d", os.Getpid())
	(&trial{mac: m, label: label, host: m.job(label, false), patience: 30 * time.Second}).run(ctx, report)
}

type trial struct {
	mac      mac
	label    string
	host     host
	patience time.Duration

	in     Installation
	driver Driver
	last   record.Service // the latest process seen running
}

func (t *trial) run(ctx context.Context, report func(string, error)) {
	if err := t.host.reachable(ctx); err != nil {
		report("reach launchd", err)
		return
	}
	report("reach launchd", nil)
	dir, err := os.MkdirTemp("", "clawsup-check")
	if err != nil {
		report("make a temporary folder", err)
		return
	}
	defer os.RemoveAll(dir)
	t.driver = t.host
	t.in = Installation{Dir: dir, Argv: []string{"/bin/sh", "-c", trialScript}, Env: []string{"WORD=" + trialWord}, LogFile: filepath.Join(dir, "log"), host: t.host}
	for _, step := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"install and start a job", t.install},
		{"find it and read its plist", t.find},
		{"see who its process is", t.identify},
		{"restart it gracefully", t.restart},
		{"kill it, and see launchd start it again", t.kill},
		{"load an edited plist on restart", t.edit},
		{"stop it", t.stop},
		{"find and start it while it is unloaded", t.start},
		{"install over it", t.install},
	} {
		err := step.run(ctx)
		report(step.name, err)
		if err != nil {
			break
		}
	}
	if exists(t.host.file()) {
		report("uninstall it", t.uninstall(context.WithoutCancel(ctx)))
	}
}

// await polls until the job's state is as wanted.
func (t *trial) await(ctx context.Context, what string, wanted func(record.Service) bool) error {
	for began := time.Now(); ; {
		state, err := t.driver.State(ctx)
		if err == nil && wanted(state) {
			return nil
		}
		if time.Since(began) > t.patience {
			return errors.Join(fmt.Errorf("waited in vain for %s; the job is %+v", what, state), err)
		}
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func (t *trial) printed(ctx context.Context, line string) bool {
	return slices.Contains(t.driver.LastLines(ctx, time.Time{}, 50), line)
}

// started waits, after a request that returned err, for a new process that has the plist's environment.
func (t *trial) started(ctx context.Context, err error) error {
	if err != nil {
		return err
	}
	before := t.last
	if err := t.await(ctx, "a new process and its first line", func(s record.Service) bool {
		t.last = s
		return s.Phase == record.ServiceRunning && s.PID != before.PID && t.printed(ctx, fmt.Sprintf("started %d %s", s.PID, unitfile.Getenv(t.in.Env, "WORD")))
	}); err != nil {
		return err
	}
	if t.last.Run == before.Run {
		return fmt.Errorf("two starts are both called %q", before.Run)
	}
	return nil
}

func (t *trial) install(ctx context.Context) error { return t.started(ctx, t.in.Install(ctx)) }

func (t *trial) find(ctx context.Context) error {
	driver, err := findLaunchd(ctx, t.mac, t.label)
	if err != nil {
		return err
	}
	t.driver = driver
	launch, err := driver.Launch(ctx)
	if err == nil && (!slices.Equal(launch.Argv, t.in.Argv) || !slices.Contains(launch.Env, t.in.Env[0])) {
		return fmt.Errorf("the plist reads as %q", launch)
	}
	return err
}

func (t *trial) identify(context.Context) error {
	info, err := ancestry.Describe(t.last.PID)
	if err == nil && !strings.Contains(strings.Join(info.Command, " "), "drained") {
		return fmt.Errorf("process %d reads as %q", t.last.PID, info.Command)
	}
	return err
}

func (t *trial) restart(ctx context.Context) error {
	old := t.last.PID
	if err := t.started(ctx, t.driver.Restart(ctx, "")); err != nil {
		return err
	}
	if !t.printed(ctx, fmt.Sprintf("drained %d", old)) {
		return errors.New("the old process was given no time to stop")
	}
	return nil
}

func (t *trial) kill(ctx context.Context) error { return t.started(ctx, t.driver.Kill(ctx)) }

func (t *trial) edit(ctx context.Context) error {
	t.in.Env = []string{"WORD=edited"}
	text, err := t.in.Text()
	if err == nil {
		err = os.WriteFile(t.in.File(), []byte(text), 0o644)
	}
	if err != nil {
		return err
	}
	return t.restart(ctx)
}

func (t *trial) stopped(ctx context.Context, err error) error {
	if err != nil {
		return err
	}
	return t.await(ctx, "the job to be unloaded", func(s record.Service) bool { return s.Phase == record.ServiceStopped })
}

func (t *trial) stop(ctx context.Context) error { return t.stopped(ctx, t.driver.Stop(ctx)) }

func (t *trial) start(ctx context.Context) error {
	if err := t.find(ctx); err != nil {
		return err
	}
	return t.started(ctx, t.driver.Start(ctx))
}

func (t *trial) uninstall(ctx context.Context) error {
	if err := t.stopped(ctx, t.in.Uninstall(ctx)); err != nil {
		return fmt.Errorf("%w; remove it with `launchctl remove %s; rm -f %s`", err, t.label, t.in.File())
	}
	return nil
}

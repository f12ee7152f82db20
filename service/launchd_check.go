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
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// checkScript is the throwaway job. It takes a moment to stop, as a gateway does.
const checkScript = `trap 'sleep 0.2; echo "drained $$"; exit 0' TERM; echo "started $$ $WORD"; while :; do sleep 0.1; done`

// checkWord is awkward for a plist, a shell and a template alike.
const checkWord = `<a & "b"> $c {{早}}`

// CheckLaunchd takes a throwaway job through everything that clawsup asks of
// launchd, up to the first failure, and removes it again. It reports each step as it ends.
func CheckLaunchd(ctx context.Context, report func(step string, err error)) {
	m, label := thisMac(), fmt.Sprintf("dev.clawsup.check.%d", os.Getpid())
	(&launchdCheck{mac: m, label: label, manager: m.job(label, false), timeout: 30 * time.Second}).run(ctx, report)
}

type launchdCheck struct {
	mac     mac
	label   string
	manager installer
	timeout time.Duration

	in     Installation
	driver Driver
	last   record.Service // the latest process seen running
}

func (c *launchdCheck) run(ctx context.Context, report func(string, error)) {
	err := c.manager.reachable(ctx)
	report("reach launchd", err)
	if err != nil {
		return
	}
	dir, err := os.MkdirTemp("", "clawsup-check")
	if err != nil {
		report("make a temporary folder", err)
		return
	}
	defer os.RemoveAll(dir)
	c.driver = c.manager
	c.in = Installation{
		Argv: []string{"/bin/sh", "-c", checkScript}, Env: []string{"WORD=" + checkWord},
		Dir: dir, LogFile: filepath.Join(dir, "log"), override: c.manager,
	}
	install := func(ctx context.Context) error { return c.awaitStarted(ctx, c.in.Install(ctx)) }
	for _, step := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"install and start a job", install},
		{"find it and read its plist", c.find},
		{"see who its process is", c.identify},
		{"restart it gracefully", c.restart},
		{"kill it, and see launchd start it again", func(ctx context.Context) error { return c.awaitStarted(ctx, c.driver.Kill(ctx)) }},
		{"load an edited plist on restart", c.edit},
		{"stop it", func(ctx context.Context) error { return c.awaitStopped(ctx, c.driver.Stop(ctx)) }},
		{"find and start it while it is unloaded", c.start},
		{"install over it", install},
	} {
		err := step.run(ctx)
		report(step.name, err)
		if err != nil {
			break
		}
	}
	if exists(c.manager.file()) {
		report("uninstall it", c.uninstall(context.WithoutCancel(ctx)))
	}
}

// await polls until the job's state is as wanted.
func (c *launchdCheck) await(ctx context.Context, what string, wanted func(record.Service) bool) error {
	for began := time.Now(); ; {
		state, err := c.driver.State(ctx)
		if err == nil && wanted(state) {
			return nil
		}
		if time.Since(began) > c.timeout {
			return errors.Join(fmt.Errorf("waited in vain for %s; the job is %+v", what, state), err)
		}
		if err := loop.Delay(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

func (c *launchdCheck) printed(ctx context.Context, line string) bool {
	return slices.Contains(c.driver.LastLines(ctx, time.Time{}, 50), line)
}

// awaitStarted waits, after a request that returned err, for a new process that has the plist's environment.
func (c *launchdCheck) awaitStarted(ctx context.Context, err error) error {
	if err != nil {
		return err
	}
	before := c.last
	if err := c.await(ctx, "a new process and its first line", func(s record.Service) bool {
		c.last = s
		firstLine := fmt.Sprintf("started %d %s", s.PID, unitfile.Getenv(c.in.Env, "WORD"))
		return s.Phase == record.ServiceRunning && s.PID != before.PID && c.printed(ctx, firstLine)
	}); err != nil {
		return err
	}
	if c.last.StartID == before.StartID {
		return fmt.Errorf("two starts are both called %q", before.StartID)
	}
	return nil
}

func (c *launchdCheck) find(ctx context.Context) error {
	driver, err := findLaunchd(ctx, c.mac, c.label)
	if err != nil {
		return err
	}
	c.driver = driver
	launch, err := driver.Launch(ctx)
	if err == nil && (!slices.Equal(launch.Argv, c.in.Argv) || !slices.Contains(launch.Env, c.in.Env[0])) {
		return fmt.Errorf("the plist reads as %q", launch)
	}
	return err
}

func (c *launchdCheck) identify(context.Context) error {
	info, err := ancestry.Describe(c.last.PID)
	if err == nil && !strings.Contains(strings.Join(info.Command, " "), "drained") {
		return fmt.Errorf("process %d reads as %q", c.last.PID, info.Command)
	}
	return err
}

func (c *launchdCheck) restart(ctx context.Context) error {
	old := c.last.PID
	if err := c.awaitStarted(ctx, c.driver.Restart(ctx, "")); err != nil {
		return err
	}
	if !c.printed(ctx, fmt.Sprintf("drained %d", old)) {
		return errors.New("the old process was given no time to stop")
	}
	return nil
}

func (c *launchdCheck) edit(ctx context.Context) error {
	c.in.Env = []string{"WORD=edited"}
	text, err := c.in.Text()
	if err == nil {
		err = os.WriteFile(c.in.File(), []byte(text), 0o644)
	}
	if err != nil {
		return err
	}
	return c.restart(ctx)
}

func (c *launchdCheck) awaitStopped(ctx context.Context, err error) error {
	if err != nil {
		return err
	}
	return c.await(ctx, "the job to be unloaded", func(s record.Service) bool { return s.Phase == record.ServiceStopped })
}

func (c *launchdCheck) start(ctx context.Context) error {
	if err := c.find(ctx); err != nil {
		return err
	}
	return c.awaitStarted(ctx, c.driver.Start(ctx))
}

func (c *launchdCheck) uninstall(ctx context.Context) error {
	if err := c.awaitStopped(ctx, c.in.Uninstall(ctx)); err != nil {
		return fmt.Errorf("%w; remove it with `launchctl remove %s; rm -f %s`", err, c.label, c.in.File())
	}
	return nil
}

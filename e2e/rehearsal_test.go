package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/probes"
)

// rehearsalLeftovers lists the folders and the processes of an account's rehearsals.
func rehearsalLeftovers(h *home) []string {
	dir := filepath.Join(h.dir, "run", "rehearsals")
	found, err := filepath.Glob(dir + "/*")
	must(h.t, err)
	processes, _ := os.ReadDir("/proc") // only Linux has it
	for _, p := range processes {
		pid, _ := strconv.Atoi(p.Name())
		if slices.ContainsFunc(ancestry.Environ(pid), func(v string) bool { return strings.HasPrefix(v, "OPENCLAW_STATE_DIR="+dir) }) {
			found = append(found, "pid "+p.Name())
		}
	}
	return found
}

// probeLog is what probing a gateway has found. downtime adds up the time from each failed probe to the next probe.
type probeLog struct {
	all, failed int
	downtime    time.Duration
}

// startProbing asks the gateway five times a second until stop, with the watch's default time limit.
func (g *gateway) startProbing() (stop func() probeLog) {
	ctx, cancel := context.WithCancel(g.t.Context())
	health := probes.Health{URL: fmt.Sprintf("http://127.0.0.1:%d/readyz", g.port), Timeout: 4 * time.Second, Read: openclaw.ReadHealth}
	var probing sync.WaitGroup
	var log probeLog
	probing.Go(func() {
		for more := true; more; log.all++ {
			began, serving := time.Now(), health.Probe(g.t.Context()).Answer.Serving()
			more = loop.Delay(ctx, 200*time.Millisecond) == nil
			if !serving {
				log.failed, log.downtime = log.failed+1, log.downtime+time.Since(began)
			}
		}
	})
	return func() probeLog {
		cancel()
		probing.Wait()
		return log
	}
}

// beforeTrials has the gateway's program run a script first, whenever it is started for a rehearsal.
func (s *site) beforeTrials(script string) {
	hook := "\ncase \"$*\" in *--update-canary*) " + script + ";; esac\n"
	s.home.writeProgram(standinProgram, strings.Replace(readFile(s.t, s.program), "\n", hook, 1))
}

func TestARehearsalRefusesWhatCannotStart(t *testing.T) {
	underEachManager(t, func(t *testing.T, manager string) {
		s := newSite(newHome(t)).open(manager)
		good, hooks := readFile(t, s.config), s.candidate("hooks.enabled", true)
		s.restart("turn on hooks", "--apply-config", hooks).exits(3).says("rehearse", hooksError, "Changed keys: hooks.enabled")
		s.home.run("rehearse", hooks).exits(3).says(hooksError)
		s.home.run("rehearse", s.candidate("gateway.prot", 1)).exits(3).says("prot")
		s.home.run("rehearse").exits(0).says("starts on this config")
		s.wantConfig(good)

		s.edit("hooks.enabled", true)
		s.home.connectMCP().call("gateway_restart", `{"task": "by the agent"}`).exits(1).says("refused", hooksError, "clawsup undo")
		s.daemon.stop()
		if manager != "child" {
			refusal := decode[record.Rehearsal](s.home.run("rehearse", "--json").exits(3))
			wantText(t, "the verdict with no daemon", fmt.Sprint(refusal), "refused", hooksError)
			s.wantBoots(1)
		}
		s.chat.never(t, "hooks")
		if left := rehearsalLeftovers(s.home); len(left) > 0 || len(s.boots()) != 1 {
			t.Errorf("the rehearsals have left %q, and the gateway has started %d times", left, len(s.boots()))
		}
	})
}

func TestADoubtfulRehearsalIsSkippedAndRollbackIsTheNet(t *testing.T) {
	for reason, script := range map[string]string{
		"this release of OpenClaw cannot rehearse": `echo "error: unknown option '--update-canary'"; exit 1`,
		"so did a config that is known to start":   `echo "Gateway failed to start: the machine is busy"; exit 1`,
		"it ended with no verdict":                 `kill -9 $$`,
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			s := newSite(newHome(t))
			s.beforeTrials(script)
			s.open("child")
			s.home.run("rehearse").exits(0).says("skipped", reason)
			s.restart("red", "--apply-config", s.candidate("ui.seamColor", "red")).exits(0).says("skipped", reason)
			s.restart("hooks", "--apply-config", s.candidate("hooks.enabled", true)).exits(4).says("skipped")
		})
	}
}

func TestARehearsalCannotWriteTheLiveState(t *testing.T) {
	t.Parallel()
	if abi, _ := llsyscall.LandlockGetABIVersion(); abi < 2 {
		t.Skip("this kernel has no Landlock") // a fact of the machine, which CI cannot install
	}
	s := newSite(newHome(t))
	s.beforeTrials(`touch ~/.openclaw/stray; rm ~/.openclaw/openclaw.json; touch "$OPENCLAW_STATE_DIR/own" || exit 1`)
	s.open("child")
	good := readFile(t, s.config)
	s.home.run("rehearse").exits(0).says("starts on this config")
	s.wantConfig(good)
	if !isMissing(s.home.path(".openclaw", "stray")) {
		t.Error("the trial has written in the live state")
	}
}

func TestARehearsalLeavesNothingWhenTheDaemonIsKilled(t *testing.T) {
	t.Parallel()
	s := newSite(newHome(t))
	s.beforeTrials(`(setsid sleep 600 &); while [ -e ~/hold ]; do sleep 0.05; done`)
	s.open("commands")
	writeFile(t, s.home.path("hold"), "")
	s.startRestart("red", "--apply-config", s.candidate("ui.seamColor", "red"))
	const folderHolderTrialAndStray = 4
	waitFor(t, "the trial", func() bool { return len(rehearsalLeftovers(s.home)) >= folderHolderTrialAndStray })
	s.daemon.kill()
	waitFor(t, "the trial to be cleared away", func() bool { return len(rehearsalLeftovers(s.home)) == 0 })
	must(t, os.Remove(s.home.path("hold")))
	s.startDaemon()
	s.awaitEnd("red", record.RestartCompleted)
	s.wantBoots(2)
	if left := rehearsalLeftovers(s.home); len(left) > 0 {
		t.Errorf("the second rehearsal has left %q", left)
	}
}

// A trial is a second gateway, so this does not run beside the other tests. The refusal shows that the running config passes, too.
func TestRehearsalOnRealGateway(t *testing.T) {
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	g := newRealGateway(h, currentOpenClaw)
	live, good := g.runByHand(), readFile(t, g.config)
	h.startDaemon()
	awaitState(h, record.GatewayHealthy)
	locks := func() string {
		return h.exec("ls", "-R", fmt.Sprint("/tmp/openclaw-state-locks-", os.Getuid())).exits(0).stdout
	}
	liveLocks, stopProbing := locks(), g.startProbing()
	h.run("restart", "--task", "turn on hooks", "--apply-config", g.candidate("hooks.enabled", true)).exits(3).says(hooksError)
	if log := stopProbing(); log.failed > 0 || live.exited() || readFile(t, g.config) != good {
		t.Errorf("%d of %d probes failed, or the gateway or its config has been touched", log.failed, log.all)
	}
	g.chat.never(t, "")
	g.model.never(t, "")
	expectSame(t, "the lock files", locks(), liveLocks)
	if left := rehearsalLeftovers(h); len(left) > 0 {
		t.Errorf("the rehearsal has left %q", left)
	}
}

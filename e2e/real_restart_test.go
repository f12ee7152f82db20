package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// Each boot is slow, so one gateway goes through every kind of restart in turn.
func TestGuardedRestartsOfRealGateway(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	g := newRealGateway(h, currentOpenClaw)
	g.includeHooks()
	g.install()
	g.greet()
	h.run("install").exits(0).says(currentOpenClaw, gatewayUnit, "telegram:"+ownerChat)
	if !isMissing(h.path(".clawsup", "config.toml")) {
		t.Fatal("this test is of an install with no config")
	}
	h.expectHealthyMachine()

	awaitWorked(h)
	g.checkRestartByAgent()
	g.checkNothingWasRepeated()
	g.checkRefusal()
	g.checkRollback()
	g.checkAppliedConfig()

	// A resend could come late, so count at the very end.
	g.checkResumedOnce()
	if open := decode[[]record.Incident](h.run("incidents", "--json").exits(0)); len(open) > 0 {
		t.Errorf("incidents are open: %+v", open)
	}
}

func TestGuardedRestartOfOlderRealGateway(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_OLDER", "1, after `e2e/install-rig.sh "+olderOpenClaw+"`")
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	g := newRealGateway(h, olderOpenClaw)
	g.install()
	g.greet()
	h.run("install").exits(0).says(olderOpenClaw)

	g.checkRestartByAgent()
	g.checkRefusal()
	g.checkResumedOnce()
	h.run("rehearse").exits(0).says("skipped", "this release of OpenClaw cannot rehearse")
}

const (
	savedContext  = "next: open x.com and check the login"
	resumeMessage = "Back. Checking the login now."
)

// starts counts how often systemd has started the gateway.
func (g *realGateway) starts() int {
	g.t.Helper()
	return strings.Count(g.home.exec("journalctl", "--user-unit", gatewayUnit, "-o", "cat").exits(0).stdout, "Started "+gatewayUnit)
}

// awaitRestartEnd waits until the newest restart has ended and delivered its messages, and returns it.
func (g *realGateway) awaitRestartEnd() (r record.Restart) {
	g.t.Helper()
	waitUpTo(g.t, bootTimeout, "the restart to end", func() bool {
		r = decode[[]record.Restart](g.home.run("restarts", "--json").exits(0))[0]
		return !r.Open()
	})
	if testing.Verbose() {
		g.t.Log(g.home.run("restarts", r.ID).stdout)
	}
	return r
}

func (g *realGateway) checkRestartByAgent() {
	t := g.t
	old, starts := g.mainPID(), g.starts()
	// In a script, so that the model hears of the context only through the wake.
	script := g.home.path("restart.sh")
	flags := fmt.Sprintf(`--task "apply the browser profile" --context %q --resume-message %q`, savedContext, resumeMessage)
	writeFile(t, script, g.home.bin+" restart "+flags+`; echo "exit $?"`)
	g.chat.write(ownerChat, "please restart @@exec:sh "+script+"@@")
	result := g.model.toolResults.await(t, "")
	if !strings.Contains(result.Text, "exit 0") && !strings.Contains(result.Text, "still running") {
		t.Fatalf("the agent's command said %s", result.Text)
	}
	if got := g.chat.await(t, resumeMessage); got.To != ownerChat || got.Text != resumeMessage {
		t.Errorf("the resume message arrived as %+v", got)
	}
	g.model.await(t, savedContext)

	r := g.awaitRestartEnd()
	if r.State != record.RestartCompleted || !r.FromAgent || !r.Woken || !r.Delivered ||
		r.Session != mainSession || r.Wake.State != record.WakeDone {
		t.Errorf("the restart ended as %+v", r)
	}
	if now := g.mainPID(); now == old || r.Evidence.Generation.Process.PID != now || !g.ready() || g.starts() != starts+1 {
		t.Errorf("pid %d became %d after %d starts; the evidence is %+v", old, now, g.starts()-starts, r.Evidence)
	}
}

// checkNothingWasRepeated follows a restart that changed nothing, and so needed no validator, no test turn and no time to settle.
func (g *realGateway) checkNothingWasRepeated() {
	steps := g.home.run("restarts", g.awaitRestartEnd().ID).exits(0).stdout
	wantText(g.t, "the steps", steps, "nothing has changed since the gateway accepted it", "is ready; telegram connected")
	g.model.never(g.t, testPrompt)
}

func (g *realGateway) checkResumedOnce() {
	for what, got := range map[string][]received{
		"the announcement":   g.chat.containing("Restarting the gateway: apply the browser profile"),
		"the resume message": g.chat.containing(resumeMessage),
		"the context":        g.model.containing(savedContext),
	} {
		if len(got) != 1 {
			g.t.Errorf("%s arrived %d times", what, len(got))
		}
	}
}

func (g *realGateway) checkRefusal() {
	t := g.t
	old, good := g.mainPID(), readFile(t, g.config)
	g.edit("gateway.prot", 18790)
	bad := readFile(t, g.config)
	g.home.run("restart", "--task", "move the port").exits(3).says("prot")
	if g.mainPID() != old || !g.ready() || readFile(t, g.config) != bad || len(g.chat.containing("move the port")) > 0 {
		t.Errorf("a refused restart touched something: pid %d is now %d", old, g.mainPID())
	}
	writeFile(t, g.config, good)
}

// checkRollback breaks the file of includeHooks.
func (g *realGateway) checkRollback() {
	t := g.t
	old, included := g.mainPID(), g.home.path(".openclaw", hooksFile)
	writeFile(t, included, badHooks)
	g.home.run("restart", "--task", "turn on hooks", "--no-rehearsal").exits(4).says("hooks.enabled (in " + included)
	if g.mainPID() == old || !g.ready() || readFile(t, included) != goodHooks {
		t.Errorf("after the rollback pid %d is %d, and the include is\n%s", old, g.mainPID(), readFile(t, included))
	}
	r := g.awaitRestartEnd()
	if r.State != record.RestartRolledBack || keptFile(t, r.Rollback.RejectedFile, hooksFile) != badHooks {
		t.Errorf("the restart ended %s with %+v", r.State, r.Rollback)
	}
	// Both the owner and the agent learn the gateway's own reason.
	wantText(t, "the owner's message", g.chat.await(t, "A restart was rolled back").Text, hooksError)
	wantText(t, "the wake", g.model.await(t, "was rolled back").Text, hooksError)
	// Where the journal cannot be read, the reason comes from the gateway's own record.
	install, err := openclaw.Locate(openclaw.Hints{Env: g.home.env})
	must(t, err)
	wantText(t, "the gateway's record", install.StartupFailure(r.CreatedAt), hooksError)
	if old := install.StartupFailure(r.EndedAt); old != "" {
		t.Errorf("a failure from before is taken for a new one: %s", old)
	}
}

// checkAppliedConfig changes a key that makes a running gateway restart by itself.
func (g *realGateway) checkAppliedConfig() {
	t := g.t
	starts := g.starts()
	candidate := g.candidate("gateway.auth", object{"mode": "password", "password": "e2e-gateway-password"})
	g.home.run("restart", "--task", "use a password", "--no-rehearsal",
		"--apply-config", candidate, "--expect-version", currentOpenClaw).exits(0)
	pid := g.mainPID()
	r := g.awaitRestartEnd()
	if r.State != record.RestartCompleted || !r.Delivered || !r.Woken || readFile(t, g.config) != readFile(t, candidate) {
		t.Errorf("the restart ended as %+v", r)
	}
	wantText(t, "the test turn", r.Evidence.Turn, "answered by mock/primary")
	// A second restart would have come by the time the agent has had another turn.
	g.chat.write(ownerChat, "@@say:Still here@@")
	g.chat.await(t, "Still here")
	if n := g.starts() - starts; n != 1 || g.mainPID() != pid || !g.ready() {
		t.Errorf("applying a config started the gateway %d times", n)
	}
}

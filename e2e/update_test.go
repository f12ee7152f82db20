package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// previousOpenClaw is the release that the tests update from.
const previousOpenClaw = "2026.9.5"

const updateTask = "update OpenClaw"

// newUpdatableSite has a stand-in that is installed as npm would have, with a cron job.
func newUpdatableSite(t *testing.T) *site {
	t.Helper()
	s := newSite(newHome(t))
	_, err := standin.Install(s.home.path(".local"), s.home.bin, previousOpenClaw)
	must(t, err)
	(&standinCron{g: s.standinGateway}).addJobs("brief")
	return s
}

func openUpdatableSite(t *testing.T, toml ...string) *site {
	t.Helper()
	t.Parallel()
	return newUpdatableSite(t).open("child", toml...)
}

// wantRelease checks that a release is installed and serves, with the cron job and the conversation from before any update.
func (g *gateway) wantRelease(version string) {
	t := g.t
	t.Helper()
	expectSame(t, "the installed release", openclaw.PackageOf(g.program).Version, version)
	waitUpTo(t, bootTimeout, version+" to be healthy", func() bool {
		status := decode[record.Status](g.home.run("status", "--json")).Gateway
		return status.Version == version && status.Ready
	})
	admin := dialAdmin(g)
	wantText(t, "the cron jobs", fmt.Sprint(admin.call("cron.list", object{"includeDisabled": true})), "brief")
	wantText(t, "the conversation", fmt.Sprint(admin.call("chat.history", object{"sessionKey": mainSession})), "Good morning")
}

// wantUndone checks that the latest restart has put back the release and the config from before, and returns where the newer state is.
func (g *gateway) wantUndone(config string) (setAside string) {
	t := g.t
	t.Helper()
	g.wantRelease(previousOpenClaw)
	expectSame(t, "the config", readFile(t, g.config), config)
	setAside = decode[[]record.Restart](g.home.run("restarts", "--json").exits(0))[0].Update.SetAside[0]
	wantText(t, "the config that was set aside", readFile(t, filepath.Join(setAside, "openclaw.json")), currentOpenClaw)
	return setAside
}

// checkUpdatePreviews puts the same questions to the real updater and to the stand-in's. It needs no running gateway.
func (g *gateway) checkUpdatePreviews() {
	h := g.home
	h.configure(fmt.Sprintf("[gateway]\nmanager = 'child'\nrun = [%q, 'gateway', 'run']", g.program))
	h.run("update", "--check", "--to", currentOpenClaw).exits(0).says(previousOpenClaw+" is installed", "would install "+currentOpenClaw)
	h.run("update", "--check", "--to", previousOpenClaw).exits(0).says("nothing to update")
	h.run("update", "--check", "--to", "2099.1.1").exits(3).says("could not inspect exact package target openclaw@2099.1.1")
}

func TestUpdateContractOnStandin(t *testing.T) {
	t.Parallel()
	newUpdatableSite(t).checkUpdatePreviews()
}

func TestAnUpdateAndItsUndo(t *testing.T) {
	t.Parallel()
	for _, manager := range []string{"child", "systemd"} {
		t.Run(manager, func(t *testing.T) {
			t.Parallel()
			if manager == "systemd" && !inSystemd(t) {
				return
			}
			s := newUpdatableSite(t).open(manager, "[restart]\nprobation = '1s'")
			before, notes := readFile(t, s.config), s.home.path(".openclaw", "workspace", "notes.md")
			s.home.run("update", "--to", "2099.1.1").exits(3).says("404")
			s.home.run("update", "--to", "v"+previousOpenClaw).exits(0).says("nothing to update")
			s.wantBoots(1)

			s.home.run("update", "--context", savedContext).exits(0).says(currentOpenClaw + " has replaced " + previousOpenClaw)
			r := s.awaitEnd(updateTask, record.RestartCompleted)
			expectSame(t, "the steps", stepsOf(r), "validate checkpoint announce backup update rehearse restart verify resume probation")
			s.wantRelease(currentOpenClaw)
			s.model.once(t, savedContext)
			s.chat.write(ownerChat, "@@say:Said on the new release@@")
			s.chat.await(t, "Said on the new release")
			writeFile(t, notes, "written since")

			s.home.run("undo", "--dry-run").exits(0).says("puts back OpenClaw "+previousOpenClaw, "sets aside")
			s.wantBoots(2)
			s.home.run("undo").exits(0).says("sets aside", "are set aside in")
			aside := s.wantUndone(before)
			wantText(t, "the state that was set aside", readFile(t, aside+"/state/records.json"), "Said on the new release")
			expectSame(t, "the workspace", readFile(t, notes), "written since")

			s.home.run("update").exits(0)
			if isMissing(aside) || len(s.home.openIncidents()) > 0 {
				t.Errorf("a later update has removed %s, or these are open: %v", aside, s.home.openIncidents())
			}
		})
	}
}

func TestABadUpdateIsUndone(t *testing.T) {
	for reason, faults := range map[string]standin.Faults{
		"ENOSPC":                     {UpdateFails: true},
		"cannot be migrated":         {OnlyRelease: currentOpenClaw, CannotStart: true},
		"plugin voice failed":        {OnlyRelease: currentOpenClaw, BrokenPlugins: []string{"voice"}},
		"telegram has not connected": {OnlyRelease: currentOpenClaw, ChannelDown: true},
		"test turn did not":          {OnlyRelease: currentOpenClaw, FailTurn: true},
	} {
		t.Run(reason, func(t *testing.T) {
			s := openUpdatableSite(t, `start_timeout = "5s"`)
			before := readFile(t, s.config)
			s.misbehave(faults)
			out := s.home.run("update").exits(4).says(reason, "Put back OpenClaw "+previousOpenClaw)
			aside := s.wantUndone(before)
			out.says(aside)
			s.awaitEnd(updateTask, record.RestartRolledBack)
			wantText(t, "the alert", s.hook.once(t, "update_failed").Text, reason, aside)
			s.model.once(t, "the update is undone")
		})
	}
}

func TestACrashOnProbationUndoesTheUpdate(t *testing.T) {
	s := openUpdatableSite(t)
	before := readFile(t, s.config)
	s.home.run("update").exits(0).says("A crash before")
	s.crashDaemon()
	s.restart("a restart is no crash").exits(0)
	s.awaitManyProbes()
	s.wantRelease(currentOpenClaw)

	s.signal(syscall.SIGKILL)
	alert := s.hook.await(t, "update_failed")
	s.awaitEnd(updateTask, record.RestartRolledBack)
	wantText(t, "the alert", alert.Text, "failed its probation", s.wantUndone(before))
	if alerts := s.alerts(); len(alerts) != 1 {
		t.Errorf("the alerts are %+v", alerts)
	}
}

func TestAnUpdateSurvivesTheDaemonsDeathWithThePackageHalfReplaced(t *testing.T) {
	s := openUpdatableSite(t)
	s.misbehave(standin.Faults{SlowUpdate: true})
	caller := s.home.start(s.home.path("update.out"), s.home.bin, "update")
	showOnFailure(t, s.home.path("update.out"))
	waitFor(t, "the updater", func() bool { return isMissing(s.home.path(".local", "lib", "node_modules", "openclaw")) })
	s.restart("meanwhile").exits(3).says("being replaced")
	s.daemon.kill()
	s.restart("with no daemon").exits(3).says("is unfinished")
	s.misbehave(standin.Faults{OnlyRelease: currentOpenClaw, SlowStart: time.Second})
	s.startDaemon()
	s.awaitStep(updateTask, record.StepVerify)
	s.crashDaemon()
	expectSame(t, "the exit code", caller.wait(), 0)
	s.wantRelease(currentOpenClaw)
}

func TestAnUpdateWithNoWayBackIsRefused(t *testing.T) {
	s := openUpdatableSite(t)
	must(t, os.Mkdir(s.home.path(".local", "lib", "node_modules", "openclaw", ".git"), 0o700))
	s.home.run("update").exits(3).says("git checkout", "nothing was touched", "openclaw backup create")
	s.home.run("update", "--check").exits(3).says("git checkout")
	s.home.run("update", "--to", "--force").exits(2).says("--to takes a version")
	s.wantBoots(1)
	s.daemon.stop()
	s.home.run("update").exits(3).says("clawsup install")
	if !isMissing(filepath.Join(s.home.dir, "updates")) {
		t.Error("a refused update has left a folder")
	}
}

func TestAnUpdateOfAFolderThatCannotBeWrittenIsRefused(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) { // for a user who is not root
		return
	}
	s := newUpdatableSite(t).open("systemd")
	modules := s.home.path(".local", "lib", "node_modules")
	must(t, os.Chmod(modules, 0o555))
	defer func() { must(t, os.Chmod(modules, 0o755)) }()
	s.home.run("update").exits(3).says("cannot write " + modules)
	s.wantBoots(1)
}

func TestTheAgentsUpdateWaitsForItsOwner(t *testing.T) {
	s := openUpdatableSite(t, "[restart]\nrequire_approval = true")
	c := s.home.connectMCP()
	c.call("gateway_update", `{"version": "github:someone/else"}`).exits(1).says("version must be")
	id := decode[record.Restart](c.call("gateway_update", `{"task": "tidy up"}`).exits(0).says("awaiting_approval")).ID
	s.hook.await(t, "An update of OpenClaw from "+previousOpenClaw+" to "+currentOpenClaw)
	s.wantBoots(1)
	s.home.run("approve", id).exits(0)
	s.model.await(t, "has completed")
	s.wantRelease(currentOpenClaw)

	s.edit("mcp.servers.clawsup.toolFilter.exclude", []string{"gateway_restart"})
	c.call("gateway_update", `{}`).exits(1).says("you may not update")
}

func TestAGatewayThatAnUpdaterLeavesStoppedIsBroughtBack(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	s := newSite(newHome(t)).open("systemd")
	s.home.writeProgram("other/openclaw", `#!/bin/sh
systemctl --user stop `+s.unit()+`
while [ ! -e ~/give-up ]; do sleep 0.05; done
exit 1
`)
	updater := s.home.start(s.home.path("updater.out"), s.home.path("other", "openclaw"), "update")
	waitFor(t, "the watch to see the update", func() bool { return strings.Contains(s.status().Gateway.Detail, "being updated") })
	writeFile(t, s.home.path("give-up"), "")
	updater.wait()
	wantText(t, "the alert", s.hook.await(t, "gateway_down").Text, "update of OpenClaw stopped it")
	s.hook.await(t, "Resolved")
	s.wantBoots(2)

	// An owner who stops it first is not overruled.
	systemctl(t, "stop", s.unit())
	s.awaitState(record.GatewayStopped)
	s.home.exec(s.home.path("other", "openclaw"), "update").exits(1)
	s.hook.await(t, "gateway_stopped")
	expectSame(t, "the boots", len(s.boots()), 2)
}

func TestAnUpdateInAContainersImageIsRefused(t *testing.T) {
	t.Parallel()
	s := newUpdatableSite(t)
	layers, prefix := t.TempDir(), s.home.path(".local")
	// Both mounts are in a namespace of the command's own. The upper layer cannot be on an overlay, as a test's folder may be.
	script := fmt.Sprintf(`mount -t tmpfs layers %[1]s && mkdir %[1]s/upper %[1]s/work &&
		mount -t overlay image -o lowerdir=%[2]s,upperdir=%[1]s/upper,workdir=%[1]s/work %[2]s &&
		mount -t tmpfs volume ~/.openclaw || exit 99
		%[3]s update --check`, layers, prefix, s.home.bin)
	s.configure("child")
	r := s.home.exec(needProgram(t, "unshare"), "--map-root-user", "--mount", "sh", "-c", script)
	if r.code == 99 || strings.HasPrefix(r.stderr, "unshare:") {
		t.Skipf("this kernel cannot mount an overlay for a test: %s", r.stderr) // a fact of the machine, which CI cannot install
	}
	r.exits(3).says("container's image")
}

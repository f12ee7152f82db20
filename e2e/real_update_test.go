package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// killerPlugin stages a bad release: for as long as a flag file exists, its service kills a gateway of that version.
const killerPlugin = `import fs from "node:fs"
export default {id: "killer", register(api) {
  api.registerService({id: "killer", start() {
    if (fs.existsSync(%q) && JSON.parse(fs.readFileSync(%q)).version === %q) process.kill(process.pid, "SIGKILL")
  }})
}}`

func TestUpdateContractOnRealGateway(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_UPDATE", "1, after `e2e/install-rig.sh --update`")
	if !inSystemd(t) {
		return
	}
	g := newRealGateway(newHome(t), currentOpenClaw)
	g.installByNpm()
	g.checkUpdatePreviews()
}

// The updater runs offline, from the npm cache that `e2e/install-rig.sh --update` has filled. Each run takes minutes.
func TestUpdatesOfRealGateway(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_UPDATE", "1, after `e2e/install-rig.sh --update`")
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	g := newRealGateway(h, currentOpenClaw)
	g.installByNpm()
	flag := h.path("the-release-is-bad")
	writeFile(t, flag, "")
	g.edit("plugins", g.writePlugin("killer", ""))
	manifest := h.path("prefix", "lib", "node_modules", "openclaw", "package.json")
	writeFile(t, h.path("plugins", "killer", "index.js"), fmt.Sprintf(killerPlugin, flag, manifest, currentOpenClaw))
	g.install()
	g.greet()
	dialAdmin(&g.gateway).addJob("brief", "write the brief", ownerChat)
	h.configure("[restart]\nprobation = '30s'")
	h.run("install").exits(0)
	before := readFile(t, g.config)
	h.run("update", "--check", "--to", currentOpenClaw).exits(0).says("would install " + currentOpenClaw)

	expectSame(t, "the exit code of a bad update", g.update(), 4)
	g.awaitRestartEnd()
	wantText(t, "the alert", g.chat.await(t, "update_failed").Text, g.wantUndone(before))

	must(t, os.Remove(flag))
	expectSame(t, "the exit code of a good update", g.update(), 0)
	r := g.awaitRestartEnd()
	if r.State != record.RestartCompleted || r.Step().Name != record.StepProbation || r.Step().Failed || len(r.Evidence.Unproven) > 0 {
		t.Errorf("the update ended as %+v", r)
	}
	g.wantRelease(currentOpenClaw)
	wantText(t, "the steps", h.run("restarts", r.ID).stdout, "a trial gateway started", "the test turn was answered")

	h.run("undo").exits(0).says("sets aside")
	g.awaitRestartEnd()
	g.wantUndone(before)
	g.chat.write(ownerChat, "@@say:Back on the old one@@")
	g.chat.await(t, "Back on the old one")
}

// installByNpm gives the account a global installation of previousOpenClaw, and an npm that needs no network.
func (g *realGateway) installByNpm() {
	h, from := g.home, filepath.Join(rigDir(), "update")
	h.exec("cp", "-R", filepath.Join(from, "prefix"), h.path("prefix")).exits(0)
	h.exec("cp", "-R", filepath.Join(from, "cache"), h.path(".npm")).exits(0)
	registry := strings.TrimSpace(readFile(g.t, filepath.Join(from, "registry"))) // the cache goes by it
	writeFile(g.t, h.path(".npmrc"), fmt.Sprintf("offline=true\nprefix=%s\nregistry=%s\n", h.path("prefix"), registry))
	g.program = h.path("prefix", "bin", "openclaw")
	h.env = append(h.env, "PATH="+filepath.Dir(g.program)+":"+h.searchPath())
}

// update returns the exit code of `clawsup update`, which outlasts the limit of an ordinary command.
func (g *realGateway) update() int {
	log := g.home.path("update.out")
	p := g.home.start(log, g.home.bin, "update", "--to", currentOpenClaw)
	waitUpTo(g.t, 30*time.Minute, "the update", p.exited)
	g.t.Log(readFile(g.t, log))
	return p.wait()
}

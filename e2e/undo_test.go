package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

// editAndChat makes a live edit, and waits until clawsup has seen the agent work on it.
func (s *site) editAndChat(key, value string) (config string) {
	s.t.Helper()
	s.edit(key, value)
	config = readFile(s.t, s.config)
	hash := configs.NewSet(configs.File{Data: []byte(config)}).Hash
	awaitNewestConfig(s.home, "the edit to be on record", func(c record.GoodConfig) bool { return c.Hash == hash })
	s.chat.write(ownerChat, "@@say:I see "+value+"@@")
	awaitWorked(s.home)
	return config
}

func TestUndoOfLiveEdits(t *testing.T) {
	s := openSite(t, "child")
	awaitWorked(s.home)
	first := readFile(t, s.config)
	s.home.run("undo").exits(3).says("nothing to undo")
	second := s.editAndChat("ui.seamColor", "a-private-value")
	third := s.editAndChat("messages.ackReaction", "another-private-value")

	shown := s.home.run("undo", "--dry-run").exits(0).says("messages.ackReaction (in "+s.config, "Nothing was touched").stdout
	shown += s.home.run("undo", "--list").exits(0).says("(default)", "ui.seamColor").stdout
	s.home.run("undo", "--to", "0123").exits(3).says("--list")
	s.wantBoots(1)

	shown += s.home.run("undo").exits(0).says("messages.ackReaction", "is kept as").stdout
	s.wantConfig(second)
	if !s.hasKeptConfig("kept-*", third) || strings.Contains(shown, "private-value") {
		t.Errorf("the replaced config is lost, or a value was shown:\n%s", shown)
	}
	choices := decode[[]record.UndoChoice](s.home.run("undo", "--list", "--json").exits(0))
	s.home.run("undo", "--to", strings.ToUpper(choices[len(choices)-1].ID)).exits(0)
	s.wantConfig(first)
	s.wantBoots(3)

	// A rollback must not bring back what the owner has undone.
	s.misbehave(standin.Faults{CannotStart: true})
	s.signal(syscall.SIGKILL)
	waitFor(t, "several starts to fail", func() bool { return len(s.boots()) > 6 })
	s.clearFaults()
	s.hook.await(t, "Resolved: ")
	s.wantConfig(first)
	if s.hasKeptConfig("rejected-*", first) {
		t.Error("another config was tried")
	}
	if ends := s.hook.ofKind(record.KindRecovery); strings.Contains(fmt.Sprint(ends), "could not") {
		t.Errorf("the end of the outage was told as %+v", ends)
	}
}

func TestUndoWithTheGatewayDownAndNoDaemon(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	s := newSite(newHome(t))
	included := s.includeHooks()
	s.open("systemd")
	good := readFile(t, s.config)
	s.daemon.stop()
	systemctl(t, "stop", s.unit())
	must(t, os.Remove(included))
	writeFile(t, s.config, "{oops")
	s.home.run("undo").exits(0).says("Changed file: " + s.config)
	s.wantConfig(good)
	if readFile(t, included) != goodHooks || !s.hasKeptConfig("kept-*", "{oops") {
		t.Errorf("the include is %q, or the broken file is lost", readFile(t, included))
	}
}

func TestUndoOfALiveEditOfRealGateway(t *testing.T) {
	onDemand(t, "CLAWSUP_TEST_UNDO", "1")
	if !inSystemd(t) {
		return
	}
	h := newHome(t)
	g := newRealGateway(h, currentOpenClaw)
	included, dotenv := h.path(".openclaw", "messages.json5"), h.path(".openclaw", ".env")
	const before = `{responsePrefix: "${PREFIX}"}`
	writeFile(t, included, before)
	writeFile(t, dotenv, "PREFIX=Before\n")
	g.edit("messages", object{"$include": "./messages.json5"})
	// The rehearsal must write neither the agent's own database, nor fail for a plugin that is installed in the live state.
	g.edit("agents.entries.main.agentDir", h.path("agent"))
	plugins := g.writePlugin("local", "")
	must(t, os.MkdirAll(h.path(".openclaw", "extensions"), 0o700))
	must(t, os.Rename(h.path("plugins", "local"), h.path(".openclaw", "extensions", "local")))
	delete(plugins, "load")
	g.edit("plugins", plugins)
	g.install()
	g.greet()
	h.run("install").exits(0)
	awaitWorked(h)
	h.run("rehearse").exits(0).says("starts on this config")

	writeFile(t, included, `{responsePrefix: "After"}`)
	waitUpTo(t, bootTimeout, "clawsup to see the edit run", func() bool { return len(configs.GoodFiles(h.dir+"/configs")) == 2 })
	g.chat.write(ownerChat, "@@say:one@@")
	g.chat.await(t, "After one")
	h.run("undo", "--dry-run").exits(0).says("messages.responsePrefix (in " + included)
	h.run("undo").exits(0)
	g.awaitRestartEnd()
	g.chat.write(ownerChat, "@@say:two@@")
	g.chat.await(t, "Before two")
	expectSame(t, "the include", readFile(t, included), before)
}

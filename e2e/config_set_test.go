package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/clawsup/clawsup/internal/configs"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/standin"
)

const (
	hooksFile = "hooks.json5"
	goodHooks = "// mine, café\r\n{enabled: false}\r\n"
	badHooks  = "{enabled: true}\n" // validates, but cannot start
)

// includeHooks moves the config's hooks into a file of their own, and returns its path.
func (g *gateway) includeHooks() string {
	path := g.home.path(".openclaw", hooksFile)
	writeFile(g.t, path, goodHooks)
	g.edit("hooks", object{"$include": "./" + hooksFile})
	return path
}

// keptFile returns the text of one of the other files of a config that clawsup has kept.
func keptFile(t testing.TB, kept, name string) string {
	t.Helper()
	return readFile(t, onlyFile(t, filepath.Join(configs.OthersDir(kept), "*-"+name)))
}

// openSplitSite returns a site whose config has an include, and takes the gateway's token from a .env file.
func openSplitSite(t *testing.T, toml ...string) (s *site, included, dotenv string) {
	t.Helper()
	t.Parallel()
	s = newSite(newHome(t))
	included, dotenv = s.includeHooks(), s.home.path(".openclaw", ".env")
	writeFile(t, dotenv, "MY_TOKEN="+gatewayToken+"\n")
	s.edit("gateway.auth.token", object{"source": "env", "id": "MY_TOKEN"})
	s.open("child", toml...)
	awaitWorked(s.home)
	return s, included, dotenv
}

func TestABrokenIncludeIsRolledBack(t *testing.T) {
	s, included, _ := openSplitSite(t)
	writeFile(t, included, `{enabled: true, path: "a-private-value"}`)
	out := s.restart("turn on hooks", "--no-rehearsal").exits(4).says(hooksError, "hooks.enabled, hooks.path (in "+included)
	r := s.awaitEnd("turn on hooks", record.RestartRolledBack)
	if readFile(t, included) != goodHooks || !s.ready() || strings.Contains(out.stderr, "a-private-value") {
		t.Errorf("the include is %q after %v", readFile(t, included), out)
	}
	wantText(t, "the rejected include", keptFile(t, r.Rollback.RejectedFile, hooksFile), "a-private-value")
	s.hook.never(t, "a-private-value")
}

func TestAGatewayThatDiesOnAnotherFileOfItsConfigIsRecovered(t *testing.T) {
	s, included, dotenv := openSplitSite(t)
	for _, fault := range []struct {
		file, want string
		do         func()
	}{
		{included, "hooks.json5", func() { writeFile(t, included, "{enabled: ") }},
		{dotenv, "MY_TOKEN (in " + dotenv, func() { must(t, os.Remove(dotenv)) }},
	} {
		good, alerts := readFile(t, fault.file), len(s.hook.containing("config_invalid"))
		fault.do()
		waitFor(t, "the warning", func() bool { return len(s.hook.containing("config_invalid")) > alerts })
		wantText(t, "the warning", s.hook.containing("config_invalid")[alerts].Text, fault.want, "`clawsup undo`")
		s.awaitBootAfter(func() { s.signal(syscall.SIGKILL) })
		waitFor(t, "the gateway to be back", func() bool { return s.ready() && len(s.home.openIncidents()) == 0 })
		if now := readFile(t, fault.file); now != good {
			t.Errorf("%s is %q", fault.file, now)
		}
	}
	s.hook.never(t, gatewayToken)
}

func TestTheNextDaemonFinishesAConfigThatIsHalfReplaced(t *testing.T) {
	s, included, dotenv := openSplitSite(t)
	main, variables := readFile(t, s.config), readFile(t, dotenv)
	writeFile(t, included, `{enabled: false, path: "/new"}`)
	writeFile(t, dotenv, variables+"MORE=1\n")
	s.edit("ui.seamColor", "red")
	s.restart("three files").exits(0)

	s.misbehave(standin.Faults{LongDrain: waitTimeout})
	s.home.run("undo", "--task", "back", "--no-wait").exits(0)
	waitFor(t, "the drain", func() bool { return !s.ready() })
	s.daemon.kill()
	writeFile(t, included, goodHooks) // as if the kill had come after the first file
	s.clearFaults()
	s.startDaemon()
	s.awaitEnd("back", record.RestartCompleted)
	s.wantConfig(main)
	if readFile(t, included) != goodHooks || readFile(t, dotenv) != variables {
		t.Errorf("the other files are %q and %q", readFile(t, included), readFile(t, dotenv))
	}
}

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

// These tests are about faults in clawsup's own config, and in the files that it names.

const (
	configAlert = "clawsup_config_invalid"
	pageToken   = "the-token-of-the-page"
	brokenJob   = "[[job]]\nname = 'other'\ntimout = '1m'\n"
)

func (h *home) appendConfig(toml string) {
	h.t.Helper()
	writeFile(h.t, h.configFile(), readFile(h.t, h.configFile())+toml+"\n")
}

// newHomeWithToken has a channel, and a token on its page.
func newHomeWithToken(t *testing.T, jobs ...string) jobsHome {
	t.Parallel()
	h := newJobsHome(t, jobs...)
	h.appendConfig(fmt.Sprintf("token = %q", pageToken))
	return h
}

func (h *home) wantPageStatus(want int) {
	h.t.Helper()
	if got, _ := httpGet("http://" + h.listen + "/"); got != want {
		h.t.Errorf("without a token the page answers %d, want %d", got, want)
	}
}

func (h *home) awaitLog(text string) {
	h.t.Helper()
	waitFor(h.t, "the daemon to log "+text, func() bool { return strings.Contains(readFile(h.t, h.path("daemon.out")), text) })
}

// wantNoIncidents also fails for one that is over.
func (h *home) wantNoIncidents() {
	h.t.Helper()
	if all := decode[[]record.Incident](h.run("incidents", "--all", "--json").exits(0)); len(all) > 0 {
		h.t.Errorf("the incidents are %+v", all)
	}
}

func replaceWithPipe(t *testing.T, path string) {
	must(t, syscall.Mkfifo(path+".new", 0o600))
	must(t, os.Rename(path+".new", path))
}

func TestDaemonStartsOnTheAcceptedConfigAfterATypo(t *testing.T) {
	h := newHomeWithToken(t, jobEntry("tick", "touch ticked", "schedule = '@every 1s'"))
	good := readFile(t, h.configFile())
	h.startDaemon().stop()
	h.wantNoIncidents()

	writeFile(t, h.configFile(), "[gateway\n")
	must(t, os.RemoveAll(h.path("ticked")))
	h.startDaemon()
	wantText(t, "the alert", h.hook.await(t, configAlert).Text, "line 1", "last config that it accepted")
	waitFor(t, "the job to run", func() bool { return !isMissing(h.path("ticked")) })
	h.wantPageStatus(http.StatusUnauthorized)

	writeFile(t, h.configFile(), good)
	h.hook.await(t, "Resolved: ")
}

func TestCommandsGoOnWithTheAcceptedConfig(t *testing.T) {
	s := openSite(t, "commands")
	if warned := s.home.run("status").exits(0).String(); strings.Contains(warned, "accepted") {
		t.Errorf("a sound config is warned of: %s", warned)
	}
	s.home.appendConfig("lisen = 1")
	s.home.run("notify", "test").exits(0).says("delivered", "lisen")
	s.daemon.stop()
	s.home.run("status").exits(0).says("healthy", "lisen", "last config that it accepted")
	s.home.run("notify", "retry").exits(0).says("lisen")
	s.restart("at four in the morning").exits(0).says("lisen")
	for _, judge := range [][]string{{"config", "check"}, {"doctor"}, {"install", "--dry-run"}} {
		s.home.run(judge...).exits(2).says("lisen")
	}
}

func TestDaemonWithNoAcceptedConfigRunsOnTheSoundTables(t *testing.T) {
	h := newHomeWithToken(t, jobEntry("tick", "touch ticked", "schedule = '@every 1s'"))
	h.appendConfig("[http]\nhosts = [")
	h.start(h.path("daemon.out"), h.bin, "daemon")
	wantText(t, "the alert", h.hook.await(t, configAlert).Text, "not valid TOML", "keeps its HTTP port closed")
	waitFor(t, "the job to run", func() bool { return !isMissing(h.path("ticked")) })
	h.wantPageStatus(0)
}

func TestLostConfigIsABadConfig(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testing.T, string){
		"missing": func(t *testing.T, file string) { must(t, os.Remove(file)) },
		"blank":   func(t *testing.T, file string) { writeFile(t, file, "\ufeff \n\x00\x00") },
		"empty":   func(t *testing.T, file string) { writeFile(t, file, "") },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHomeWithToken(t)
			daemon := h.startDaemon()
			lose(t, h.configFile())
			wantText(t, "the alert", h.hook.await(t, configAlert).Text, "config.toml.accepted", "clawsup config init")
			h.wantPageStatus(http.StatusUnauthorized)

			daemon.stop()
			daemon = h.startDaemon()
			h.wantPageStatus(http.StatusUnauthorized)
			h.run("config", "check").exits(2).says("clawsup config init")
			daemon.stop()

			h.run("config", "init").exits(0).says("config.toml.old")
			h.run("config", "check").exits(0)
			wantText(t, "the config before the reset", readFile(t, h.configFile()+".old"), pageToken)
		})
	}
}

func TestPipeInPlaceOfTheConfigIsABadConfig(t *testing.T) {
	h := newHomeWithToken(t)
	daemon := h.startDaemon()
	replaceWithPipe(t, h.configFile())
	wantText(t, "the alert", h.hook.await(t, configAlert).Text, "not a regular file")
	daemon.stop()
	h.startDaemon()
	h.wantPageStatus(http.StatusUnauthorized)
}

// newHomeWithURLFile has a running daemon, whose one channel has its address in the file that is returned.
func newHomeWithURLFile(t *testing.T) (jobsHome, string) {
	t.Parallel()
	h := jobsHome{newHome(t), newWebhook(t)}
	file := h.path("hook.url")
	writeFile(t, file, h.hook.url)
	h.configure(jobsOnly, fmt.Sprintf("[[notify]]\nkind = 'webhook'\nurl_file = %q", file))
	h.startDaemon()
	return h, file
}

func TestChangedSecretFileIsTakenUp(t *testing.T) {
	h, file := newHomeWithURLFile(t)
	moved := newWebhook(t)
	writeFile(t, file, moved.url)
	h.awaitLog("took up the new config")
	h.wantNoIncidents()
	h.run("run", "brief", "--", "false").exits(1)
	moved.await(t, "run_failed")
	h.hook.never(t, "run_failed")
}

func TestSecretFileThatCannotBeReadIsToldByItsLastValue(t *testing.T) {
	h, file := newHomeWithURLFile(t)
	replaceWithPipe(t, file)
	wantText(t, "the alert", h.hook.await(t, configAlert).Text, "url_file", "not a regular file")
	h.run("config", "check").exits(2).says("not a regular file")

	must(t, os.Remove(file))
	writeFile(t, file, h.hook.url)
	h.hook.await(t, "Resolved: ")
}

func TestJobKeepsItsEntryWhenAnotherIsBad(t *testing.T) {
	t.Parallel()
	entry := jobEntry("brief", "", "expect.file = 'brief.md'", "lock = 'browser'")
	for name, fault := range map[string]string{"unknown key": brokenJob, "syntax": "[[job]\nname = \"other\n"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newJobsHome(t, fault, entry) // it has never been valid, so no copy of it was accepted
			h.runExpecting(record.VerdictZeroWork, record.CauseNoOutput, "brief", "--", "true")
			holder := h.start(h.path("lock.out"), h.bin, "lock", "browser", "--", "sh", "-c", gated("holder"))
			h.awaitGated("holder")
			h.runExpecting(record.VerdictSkipped, record.CauseLockHeld, "brief", "--", "true")
			writeFile(t, h.path("holder.go"), "")
			holder.wait()
			h.runExpecting(record.VerdictOK, "", "brief", "--", "sh", "-c", "date >brief.md")
			h.runExpecting(record.VerdictOK, "", "unlisted", "--", "true")
		})
	}
}

func TestJobFallsBackOnItsAcceptedEntryWithNoDaemon(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("brief", "true", "expect.file = 'brief.md'"))
	h.runExpecting(record.VerdictZeroWork, record.CauseNoOutput, "brief")
	h.hook.await(t, "output_missing")

	h.setJobs(jobEntry("brief", "true", "expect.fiel = 'brief.md'"), jobEntry("new", "true", "expect.file = 'new.md'"))
	h.runExpecting(record.VerdictZeroWork, record.CauseNoOutput, "brief", "--", "true")
	h.runExpecting(record.VerdictZeroWork, record.CauseNoOutput, "new")
	h.hook.await(t, "new.md")
	h.hook.never(t, "Resolved: ")

	h.runExpecting(record.VerdictOK, "", "brief", "--", "sh", "-c", "date >brief.md")
	h.hook.await(t, "Resolved: ")
}

func TestChildGatewayRestartsOnItsNewCommand(t *testing.T) {
	s := openSite(t, "child")
	flag := s.home.path("new-command")
	s.configure("child", fmt.Sprintf("run = 'touch %s; exec %s gateway run'", flag, s.program))
	s.home.awaitLog("took up the new config")
	s.wantBoots(1)
	s.restart("use the new command").exits(0)
	if isMissing(flag) {
		t.Error("the restart completed on the old command")
	}
}

func TestJobWhoseEntryCannotBeReadRunsButIsNotGood(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("brief", "", "expect.file = 'brief.md'"))
	h.runExpecting(record.VerdictZeroWork, record.CauseNoOutput, "brief", "--", "true")
	h.hook.await(t, "output_missing")

	must(t, os.Remove(h.configFile()+".accepted"))
	h.setJobs(jobEntry("brief", "", "expect.fiel = 'brief.md'"))
	h.runExpecting(record.VerdictFailed, record.CauseSetup, "brief", "--", "touch", "ran")
	if isMissing(h.path("ran")) {
		t.Error("the job did not run")
	}

	h.setJobs(jobEntry("brief", "", "expect.file = 'brief.md'"))
	h.runExpecting(record.VerdictOK, "", "other", "--", "true")
	h.hook.never(t, "Resolved: ")
}

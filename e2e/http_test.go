package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/clawsup/clawsup/internal/store"
)

// configureHTTP writes a config with no gateway, and these further keys under [http].
func (h *home) configureHTTP(keys ...string) {
	h.t.Helper()
	writeFile(h.t, h.configFile(),
		fmt.Sprintf("[gateway]\nkind = 'none'\n[audit]\ntimes = []\n[http]\nlisten = %q\n%s\n", h.listen, strings.Join(keys, "\n")))
}

// changeStore writes to the account's store, as another process would.
func (h *home) changeStore(change func(*store.Tx) error) {
	h.t.Helper()
	must(h.t, os.MkdirAll(h.dir, 0o700))
	st, err := store.Open(h.t.Context(), h.database())
	must(h.t, err)
	defer st.Close()
	must(h.t, st.Update(h.t.Context(), change))
}

// awaitHTTP waits for an address to answer with a status. 0 is no answer.
func awaitHTTP(t testing.TB, address string, want int) {
	t.Helper()
	waitFor(t, fmt.Sprintf("status %d from %s", want, address), func() bool {
		status, _ := httpGet("http://" + address)
		return status == want
	})
}

func TestATakenHTTPPortIsReportedAndSupervisionGoesOn(t *testing.T) {
	t.Parallel()
	h, hook, port := newHome(t), newWebhook(t), freePort(t)
	h.listen = fmt.Sprintf("127.0.0.1:%d", port)
	release := takePort(t, port)
	h.configure(jobsOnly, hook.toml("ops"), "[[job]]\nname = 'tick'\ncommand = 'touch ~/ticked'\nschedule = '@every 1s'")
	h.start(h.path("daemon.out"), h.bin, "daemon")

	wantText(t, "the alert", hook.await(t, "http_unavailable").Text, h.listen, "address already in use", "[http]")
	waitFor(t, "the job to run", func() bool { return !isMissing(h.path("ticked")) })
	h.run("incidents").exits(0).says("http_unavailable")

	release()
	awaitHTTP(t, h.listen+"/healthz", http.StatusOK)
	waitFor(t, "the incident to end", func() bool {
		return strings.Contains(h.get("/metrics"), `clawsup_incidents_open{code="http_unavailable"} 0`)
	})
	h.run("status").exits(0).says("http://" + h.listen + "/")
}

func TestThePortFollowsTheConfig(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.configureHTTP()
	h.startDaemon()
	awaitHTTP(t, h.listen+"/metrics", http.StatusOK)

	// A token that cannot be read must never mean no token.
	h.configureHTTP("token_file = 'token'")
	expectIncidents(h, "http_unavailable http")
	awaitHTTP(t, h.listen+"/metrics", 0)

	writeFile(t, filepath.Join(h.dir, "token"), "\ufeffsesame\r\n")
	old := h.listen
	h.listen = fmt.Sprintf("127.0.0.1:%d", freePort(t))
	h.configureHTTP("token_file = 'token'", "# moved")
	awaitHTTP(t, h.listen+"/metrics", http.StatusUnauthorized)
	awaitHTTP(t, "me:sesame@"+h.listen+"/metrics", http.StatusOK)
	awaitHTTP(t, old+"/healthz", 0)
	expectIncidents(h)

	old, h.listen = h.listen, ""
	h.configureHTTP()
	awaitHTTP(t, old+"/healthz", 0)
}

func TestCountersSurviveTheDaemon(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.configureHTTP()
	h.run("run", "backup", "--", "true").exits(0) // with no daemon
	daemon := h.startDaemon()
	h.run("run", "backup", "--", "false").exits(1)
	daemon.kill()
	h.startDaemon()
	wantText(t, "/metrics", h.get("/metrics"),
		`clawsup_job_runs_total{job_name="backup",verdict="ok"} 1`,
		`clawsup_job_runs_total{job_name="backup",verdict="failed"} 1`,
		`clawsup_job_failing{job_name="backup",verdict="failed"} 1`,
		`clawsup_job_duration_seconds_count{job_name="backup"} 2`)
}

// asAccount returns a command that runs as another account than the test's, which only root can arrange.
func (h *home) asAccount(uid uint32, program string, args ...string) *exec.Cmd {
	h.t.Helper()
	if os.Geteuid() != 0 {
		skipUnlessCI(h.t, "only root can act as other accounts")
	}
	cmd := h.command(h.t.Context(), program, args...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	return cmd
}

func TestWithNoTokenOnlyTheOwnerAndRootReadThePage(t *testing.T) {
	t.Parallel()
	const root, owner, stranger = 0, 54321, 54322
	h, curl := newHome(t), needProgram(t, "curl")
	h.configureHTTP()
	daemon := h.asAccount(owner, h.path("clawsup"), "daemon")
	h.exec("cp", h.bin, h.path("clawsup")).exits(0) // the built one is in a folder of root's
	h.exec("chown", "-R", fmt.Sprint(owner), h.userHome).exits(0)
	must(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() }) // the end of the test kills it
	awaitHTTP(t, h.listen+"/healthz", http.StatusOK)
	expect := func(uid uint32, credentials, path string, want ...string) {
		t.Helper()
		answer, err := h.asAccount(uid, curl, "-qsi", "http://"+credentials+h.listen+path).Output()
		must(t, err)
		wantText(t, fmt.Sprintf("%s for uid %d", path, uid), string(answer), want...)
	}

	for _, uid := range []uint32{owner, root} {
		expect(uid, "", "/", "200 OK")
		expect(uid, "", "/audit", "there is no audit")
	}
	for _, path := range []string{"/", "/audit", "/incidents", "/runs/any", "/unknown"} {
		expect(stranger, "", path, "403 Forbidden", "set a token under [http]")
	}
	expect(stranger, "", "/metrics", "200 OK")
	expect(stranger, "", "/healthz", "200 OK")

	h.configureHTTP("token = 'sesame'")
	h.exec("chown", "-R", fmt.Sprint(owner), h.userHome).exits(0)
	awaitHTTP(t, h.listen+"/", http.StatusUnauthorized)
	expect(stranger, "me:sesame@", "/", "200 OK")
}

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/store"
)

// configureHTTP writes a config with no gateway, and these further keys under [http].
func (h *home) configureHTTP(keys ...string) {
	h.t.Helper()
	writeFile(h.t, filepath.Join(h.dir, "config.toml"),
		fmt.Sprintf("[gateway]\nkind = 'none'\n[audit]\ntimes = []\n[http]\nlisten = %q\n%s\n", h.listen, strings.Join(keys, "\n")))
}

// changeStore writes to the account's store, as another process would.
func (h *home) changeStore(change func(*store.Tx) error) {
	h.t.Helper()
	must(h.t, os.MkdirAll(h.dir, 0o700))
	st, err := store.Open(h.t.Context(), filepath.Join(h.dir, "clawsup.db"))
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
	h.configure("[gateway]\nkind = 'none'", hook.toml("ops"), "[[job]]\nname = 'tick'\ncommand = 'touch ~/ticked'\nschedule = '@every 1s'")
	h.start(h.path("daemon.out"), h.bin, "daemon")

	wantText(t, "the alert", hook.await(t, "not being served").Text, h.listen, "address already in use", "[http]")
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

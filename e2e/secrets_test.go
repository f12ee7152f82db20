package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// wantHidden fails the test if text has one of the secrets, or shows no sign that any was there.
func wantHidden(t testing.TB, what, text string, secrets ...string) {
	t.Helper()
	wantText(t, what, text, "[secret]")
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("%s has %q:\n%s", what, secret, text)
		}
	}
}

func TestLogsAreShownMaskedAndKeptRaw(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.configure()
	h.env = append(h.env, "DB_PASSWORD=fake-variable")
	writeFile(t, h.path(".openclaw", "openclaw.json"), `{gateway: {auth: {token: "fake-gateway"}}}`)
	const printed = "fake-variable fake-gateway \x1b[1mpassword\x1b[0m: fake-shape\ntoken count: 512\n"
	h.run("run", "leaky", "--", "printf", "%s", printed).exits(0)

	if shown := h.run("logs", "leaky").exits(0).stdout; shown != "[secret] [secret] password: [secret]\ntoken count: 512\n" {
		t.Errorf("logs shows %q", shown)
	}
	output := decode[struct {
		Run  record.Run
		Text string
	}](h.run("logs", "leaky", "--json").exits(0))
	wantHidden(t, "the JSON", output.Text, "fake-")
	if kept := readFile(t, output.Run.Log); kept != printed {
		t.Errorf("the file has %q", kept)
	}
}

func TestWhatWasStoredUnmaskedIsMaskedWhenShown(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.configureHTTP()
	h.env = append(h.env, "DB_PASSWORD=fake-variable")
	h.changeStore(func(tx *store.Tx) error {
		_, err := tx.AddRun(record.Run{
			ID: "old", Job: "leaky", Source: record.SourceClawsup, Verdict: record.VerdictFailed, StartedAt: time.Now(),
			Detail: "refused fake-variable, password: fake-shape",
		})
		return err
	})

	c := h.connectMCP()
	wantHidden(t, "the runs tool", c.call("runs", `{}`).exits(0).says("refused").stdout, "fake-")
	wantHidden(t, "a tool's error", c.call("runs", `{"job": "fake-variable"}`).exits(1).stdout, "fake-")
}

func TestARestartTellsTheChatNoSecret(t *testing.T) {
	s := openSite(t, "child")
	s.restart("rotate "+gatewayToken, "--resume-message", "now on "+gatewayToken).exits(0)
	s.chat.once(t, "Restarting the gateway: rotate [secret]")
	s.chat.once(t, "now on [secret]")
	wantHidden(t, "the list", s.home.run("restarts", "--json").exits(0).stdout, gatewayToken)
}

func TestAFailedStartShowsNoSecretOfItsEnvironment(t *testing.T) {
	t.Parallel()
	h, hook := newHome(t), newWebhook(t)
	h.env = append(h.env, "DB_PASSWORD=fake-variable")
	key := strings.Repeat("Fake", 16)
	h.writeProgram("server", "#!/bin/sh\necho cannot use $DB_PASSWORD or $2\necho '-----BEGIN PRIVATE' KEY-----\necho "+key+"\nexit 1\n")
	h.configure("[gateway]\nkind = 'generic'\nmanager = 'child'\nhealth_url = 'http://"+newHome(t).listen+"/'",
		"run = ['"+filepath.Join(h.userHome, "server")+"', '--password', 'fake-flag']", hook.toml("ops"))
	h.startDaemon()
	wantHidden(t, "the alert", hook.await(t, "cannot use").Text, "fake-", key)
}

func TestAFailingJobShowsNoSecretAnywhere(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.configure(h.hook.toml("ops"))
	writeFile(t, h.path(".openclaw", "openclaw.json"), fmt.Sprintf(`{gateway: {port: %d, auth: {token: "FakeGateway"}}}`, freePort(t)))
	h.startDaemon()
	h.env = append(h.env, "DB_PASSWORD=FakeVariable") // the job's alone, as in a crontab
	random := strings.Repeat("Fake", 9)
	lines := []string{
		"password: Fake1", "api_key = Fake2", "x-api-key: Fake3", "Authorization: token Fake4", "GET /v1?access_token=Fake5",
		"github_pat_" + random + random, "AIza" + random[:35], "sk_live_" + random, "eyJ" + random + ".eyJ" + random + "." + random,
		"curl -u me:Fake6", "\x1b[1mtoken\x1b[0m=\x1b[31mFake7\x1b[0m", `{"body":"{\"password\":\"Fake8\"}"}`,
		"refused FakeVariable", "refused FakeGateway", strings.Repeat("x", 275) + " FakeGateway",
	}
	var alerts string
	for i, line := range lines {
		name := fmt.Sprint("leak-", i, "-job")
		h.run("run", name, "--", "/bin/sh", "-c", `printf '%s\n' "$0"; exit 1`, line).exits(1)
		alerts += h.hook.await(t, name).Text
	}
	const readable = "token count: 512 in /srv/app/main.go at 3af75021c0ffee"
	h.run("run", "twin", "--", "/bin/sh", "-c", `echo "$0"; exit 1`, readable).exits(1)
	h.hook.await(t, readable)
	for what, text := range map[string]string{
		"the chat": alerts, "the audit": h.run("audit").stdout, "the page": h.get("/"), "the runs": h.run("runs", "--json").exits(0).stdout,
	} {
		wantHidden(t, what, strings.ReplaceAll(text, `\`, ""), "Fake") // Markdown escapes the brackets
	}
}

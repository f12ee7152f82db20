package openclaw_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

func prepareTrial(t *testing.T, f files, hints openclaw.Hints) (trial openclaw.Trial, dir string) {
	t.Helper()
	f["bin/openclaw"], dir = "", t.TempDir()
	install, _ := locate(t, f, hints)
	trial, err := install.PrepareTrial(onDisk(install), dir, time.Minute)
	must(t, err)
	return trial, dir
}

func TestATrialIsPointedAtNoLivePlace(t *testing.T) {
	trial, dir := prepareTrial(t, files{
		stockFile: `{agents: {$include: "agents.json"}, session: {store: "/live/s.json"}, cron: {store: "/live/c.json"},
			logging: {file: "/live/log"}, gateway: {bind: "lan", tls: {enabled: true, certPath: "/live/new.pem"}}}`,
		".openclaw/agents.json": `{defaults: {workspace: "/live/w"}, list: [{id: "a", agentDir: "/live/a", workspace: "/live/wa"}],
			entries: {b: {agentDir: "/live/b", workspace: "/live/wb"}}}`,
		".openclaw/.env": "OPENCLAW_AGENT_DIR=/live/agent\n",
	}, launched("openclaw gateway --port 18789 --auth password --password hunter2",
		"INVOCATION_ID=1", "OPENCLAW_SERVICE_MARKER=openclaw", "OPENCLAW_GATEWAY_PORT=18789", "MINE=1"))
	config, err := os.ReadFile(dir + "/config/openclaw.json")
	must(t, err)
	command := fmt.Sprint(trial.Command.Argv, trial.ReadyURL)
	equal(t, "the live places in "+string(config), strings.Contains(string(config), "/live"), false)
	equal(t, "the service's auth", strings.Contains(string(config), `"auth":{"mode":"password","password":"hunter2"},"bind":"lan"`), true)
	equal(t, "the live port or the password in "+command, strings.Contains(command, "18789") || strings.Contains(command, "hunter2"), false)
	for variable, want := range map[string]bool{
		"MINE=1": true, "OPENCLAW_SKIP_CHANNELS=1": true, "OPENCLAW_SKIP_CRON=1": true, "OPENCLAW_STATE_DIR=" + dir + "/state": true,
		"OPENCLAW_AGENT_DIR=" + dir + "/state/OPENCLAW_AGENT_DIR": true,

		"INVOCATION_ID=1": false, "OPENCLAW_SERVICE_MARKER=openclaw": false,
	} {
		equal(t, variable, slices.Contains(trial.Command.Env, variable), want)
	}
}

func TestOnlyTheGatewaysOwnComplaintCountsAgainstAConfig(t *testing.T) {
	exit := func(code int) error { return exec.Command("sh", "-c", fmt.Sprint("exit ", code)).Run() }
	const hooks = "2027-01-01T00:10:59.532+00:00 [gateway] loading\n" +
		"2027-01-01T00:11:00.100+00:00 Gateway failed to start: hooks.enabled requires hooks.token, not hunter22\nwrote a bundle at 00:11\n"
	plain := `{gateway: {auth: {token: "hunter22"}}}`
	for _, tt := range []struct {
		name, config, output string
		err                  error
		want                 record.TrialResult
	}{
		{"a complaint", plain, hooks, exit(1),
			record.TrialResult{Complaint: "Gateway failed to start: hooks.enabled requires hooks.token, not [secret]"}},
		{"too slow", plain, "", context.DeadlineExceeded, record.TrialResult{Doubt: "it was not ready within 1m"}},
		{"killed", plain, hooks, exit(137), record.TrialResult{Doubt: "it ended with no verdict"}},
		{"an older release", plain, "error: unknown option '--update-canary'", exit(1), record.TrialResult{Doubt: "this release"}},
		{"the sandbox", plain, "Gateway failed to start: EACCES: mkdir", exit(1), record.TrialResult{Doubt: "it failed in a way"}},
		{"a plugin in the live state", plain, "Invalid config at x", exit(78), record.TrialResult{Doubt: "it failed in a way"}},
		{"silence", plain, "", exit(1), record.TrialResult{Doubt: "it failed in a way"}},
		{"a secret in the database", `{hooks: {token: {source: "store", id: "T"}}}`, hooks, exit(1),
			record.TrialResult{Doubt: "it failed, but lacks a secret"}},
	} {
		trial, _ := prepareTrial(t, files{stockFile: tt.config}, launched("openclaw gateway"))
		got := trial.Judge(tt.output, tt.err)
		sameDoubt := strings.HasPrefix(got.Doubt, tt.want.Doubt) && (got.Doubt == "") == (tt.want.Doubt == "")
		if got.Complaint != tt.want.Complaint || !sameDoubt {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
	}
}

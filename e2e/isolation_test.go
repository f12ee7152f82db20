package e2e

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
)

// The sandbox's user plays a developer who has OpenClaw installed, and runs
// tests whose jobs fail or whose commands look for a gateway.
func TestTheTestsLeaveADevelopersGatewayAlone(t *testing.T) {
	t.Parallel()
	if !inSystemd(t) {
		return
	}
	developer := newHome(t)
	g := newStandin(developer)
	g.install()
	g.greet()
	before := len(g.chat.containing(""))

	tests := "^(TestRunAdoptsACrontabLine|TestJobRunsWhenNothingCanBeRecorded|TestDoctorChecksTheFilesItIsGiven)$"
	must(t, os.MkdirAll(developer.path("checkout", "e2e"), 0o700))
	developer.exec("/bin/sh", "-c", `cd checkout/e2e && exec env "$@"`, "sh", "-u", sandboxEnv, binEnv+"="+sandboxBin,
		"CLAWSUP_HOME="+developer.dir, "OPENCLAW_CONFIG_PATH="+g.config,
		filepath.Join(sandboxBin, "e2e.test"), "-test.v", "-test.run="+tests).
		exits(0).says("--- PASS: TestRunAdoptsACrontabLine")
	if chat := g.chat.containing(""); len(chat) != before || len(g.boots()) != 1 || !isMissing(developer.dir) {
		t.Errorf("after %d boots, the developer's chat has %+v", len(g.boots()), chat)
	}

	// The decoy is live: a run that has no HOME finds the account's own, and does reach the chat.
	account, err := user.Current()
	must(t, err)
	r := developer.exec("env", "-i", developer.bin, "run", "bare", "--", "/bin/sh", "-c", `echo "$HOME"; exit 1`).exits(1)
	if strings.TrimSpace(r.stdout) != account.HomeDir {
		t.Errorf("the job got no HOME: %v", r)
	}
	g.chat.await(t, "bare")
}

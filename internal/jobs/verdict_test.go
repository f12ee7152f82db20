package jobs

import (
	"io/fs"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/record"
)

type fataler interface{ Fatal(...any) }

func configOf(t fataler, toml string) *config.Config {
	cfg, err := config.Parse("config.toml", []byte(toml))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// jobOf returns the job "brief" with these keys.
func jobOf(t fataler, keys ...string) config.Job {
	return configOf(t, "[[job]]\nname = 'brief'\ncommand = 'true'\n"+strings.Join(keys, "\n")).Jobs[0]
}

func TestJudge(t *testing.T) {
	job := jobOf(t, "min_duration = '15s'", "hold_exit_codes = [3]", "patterns = [{match = 'tunnel (is )?down', cause = 'vpn'}]")
	met, unmet := []record.Evidence{{Kind: record.EvidenceFile, Met: true}}, []record.Evidence{{Kind: record.EvidenceFile}}
	const login = "Not logged in · Please run /login"
	for name, tt := range map[string]struct {
		facts
		want string
	}{
		"work with evidence":           {facts{took: time.Minute, evidence: met}, "ok"},
		"a good report quotes errors":  {facts{took: time.Minute, evidence: met, output: login}, "ok"},
		"exactly min_duration":         {facts{took: 15 * time.Second}, "ok"},
		"too fast, even with evidence": {facts{took: time.Second, evidence: met}, "zero_work too_fast"},
		"no evidence":                  {facts{took: time.Minute, evidence: unmet}, "zero_work no_output"},
		"a check that fails":           {facts{took: time.Minute, evidence: []record.Evidence{{Kind: record.EvidenceCheck}}}, "zero_work check_failed"},
		"not logged in, exit 0":        {facts{took: time.Second, output: login}, "zero_work auth"},
		"not logged in, exit 1":        {facts{exitCode: 1, output: login}, "failed auth"},
		"own pattern comes first":      {facts{exitCode: 1, output: "Tunnel down\n" + login}, "failed vpn"},
		"nothing to do":                {facts{exitCode: 3, evidence: unmet, output: login}, "hold"},
		"another exit code":            {facts{exitCode: 4}, "failed exit_code"},
		"killed":                       {facts{exitCode: 137}, "failed signal"},
		"exit 127":                     {facts{exitCode: 127}, "failed path"},
		"timeout that exits 0":         {facts{timedOut: true, took: time.Hour, evidence: met}, "timeout"},
		"timeout with the hold code":   {facts{timedOut: true, exitCode: 3}, "timeout"},
		"stopped":                      {facts{stopped: syscall.SIGTERM, took: time.Hour}, "interrupted signal"},
		"Ctrl-C":                       {facts{stopped: syscall.SIGINT}, "interrupted cancelled"},
		"no such program":              {facts{startErr: exec.ErrNotFound}, "failed path"},
		"not executable":               {facts{startErr: fs.ErrPermission}, "failed permission"},
		"denied tools":                 {facts{took: time.Minute, output: login, result: denied([]string{"Write"})}, "zero_work permission"},
		"an error in the result":       {facts{took: time.Minute, result: reportedError("You've hit your weekly limit")}, "zero_work usage_limit"},
	} {
		verdict, why := judge(tt.facts, job)
		if got := strings.TrimSpace(string(verdict) + " " + string(why.Cause)); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
		if verdict != record.VerdictOK && why.Detail == "" {
			t.Errorf("%s: no reason is given", name)
		}
	}
}

func TestOKNeedsEveryPieceOfEvidenceAndNothingElse(t *testing.T) {
	job := jobOf(t, "min_duration = '15s'")
	rapid.Check(t, func(t *rapid.T) {
		f := facts{timedOut: rapid.IntRange(0, 5).Draw(t, "timeout") == 5, exitCode: rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "exit"),
			took:   time.Duration(rapid.IntRange(10, 60).Draw(t, "seconds")) * time.Second,
			output: rapid.SampledFrom([]string{"", "Not logged in", strings.Repeat("working\n", 100)}).Draw(t, "output")}
		want := !f.timedOut && f.exitCode == 0 && f.took >= 15*time.Second
		for _, met := range rapid.SliceOfN(rapid.Bool(), 0, 3).Draw(t, "met") {
			f.evidence, want = append(f.evidence, record.Evidence{Met: met}), want && met
		}
		if verdict, _ := judge(f, job); (verdict == record.VerdictOK) != want {
			t.Fatalf("got %s", verdict)
		}
	})
}

func TestTooQuickIsLearnedFromHistory(t *testing.T) {
	for name, tt := range map[string]struct {
		keys      string
		successes []float64
		took      time.Duration
		want      bool
	}{
		"far too quick":        {"", []float64{90, 100, 110}, 2 * time.Second, true},
		"merely quick":         {"", []float64{90, 100, 110}, 40 * time.Second, false},
		"one slow outlier":     {"", []float64{2, 2, 2, 900}, 2 * time.Second, false},
		"little history":       {"", []float64{90, 100}, time.Second, false},
		"always instant":       {"", []float64{.1, .1, .1}, time.Millisecond, false},
		"its own min_duration": {"min_duration = '1s'", []float64{90, 100, 110}, 2 * time.Second, false},
	} {
		if got := tooQuick(tt.took, jobOf(t, tt.keys), record.JobSummary{Successes: tt.successes}); (got != "") != tt.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestKnownErrors(t *testing.T) {
	// Each line is a cause, what else the diagnosis must hold, and the text.
	const table = `auth||Invalid API key · Please run /login
auth||Failed to authenticate: OAuth session expired and could not be refreshed
auth||API Error: 401 {"type":"error","error":{"type":"authentication_error","message":"OAuth token has expired."}}
auth||OAuth token revoked
auth||This organization has been disabled
auth||Your access token could not be refreshed because your refresh token was already used.
auth||exceeded retry limit, last status: 401 Unauthorized, request id: 1
usage_limit||You've hit your session limit
usage_limit|resets=3:30am (Europe/Moscow).|You've hit your limit · resets 3:30am (Europe/Moscow)
usage_limit|resets=Apr 23 at 4pm (America/Recife).|{"result":"You’ve hit your limit · resets Apr 23 at 4pm (America/Recife)","x":1}
usage_limit|resets=1pm (America/Los_Angeles).|You're out of extra usage · resets 1pm (America/Los_Angeles)
usage_limit|resets=2025-08-19T15:00:00Z.|Claude AI usage limit reached|1755615600
usage_limit|resets=5pm (Europe/Warsaw).|Claude usage limit reached. Your limit will reset at 5pm (Europe/Warsaw).
usage_limit|resets=Mar 3rd, 2026 3:05 PM.|You've hit your usage limit. Upgrade to Pro, or try again at Mar 3rd, 2026 3:05 PM.
usage_limit|resets=2026-05-04T23:16:08Z.|{"type":"usage_limit_reached","plan_type":"plus","resets_at":1777936568}
billing||Credit balance is too low
billing||Your workspace is out of credits.
transient||API Error: Server is temporarily limiting requests (not your usage limit)
transient||API Error: Repeated 529 Overloaded errors
setup||Not inside a trusted directory and --skip-git-repo-check was not specified.
path|"node"|/usr/bin/env: ‘node’: No such file or directory
path|"node"|env: node: No such file or directory
path|"claude"|/bin/sh: 1: claude: not found
path|"claude"|./brief.sh: line 3: claude: command not found
path|"claude"|zsh:1: command not found: claude
path|"rg"|Error: spawn rg ENOENT
permission||cat: /etc/shadow: Permission denied
||Reconnecting... 1/5
||{"type":"rate_limit_event","rate_limit_info":{"status":"allowed"}}
||GET /feed: 404: not found
||cat: notes.txt: No such file or directory`
	for line := range strings.Lines(table) {
		row := strings.SplitN(line, "|", 3)
		d, known := Diagnose("starting\r\n"+row[2]+"\nbye", nil)
		if string(d.Cause) != row[0] || known == (d.Fix == "") || !strings.Contains(d.Detail+" resets="+d.Resets+".", row[1]) {
			t.Errorf("%s: got %+v", line, d)
		}
	}
}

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
	"github.com/clawsup/clawsup/internal/evidence"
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

func fileFinding(met bool) evidence.Finding {
	if met {
		return evidence.Met(record.EvidenceFile, "/brief.md", "wrote it")
	}
	return evidence.Unmet(record.EvidenceFile, "/brief.md", evidence.Diagnosis{Cause: record.CauseNoOutput, Detail: "it is missing"})
}

// printing returns the facts of a run under expect.json that exited 0 after a minute.
func printing(stdout, stderr string, others ...evidence.Finding) facts {
	f := facts{took: time.Minute, stdout: stdout, stderr: stderr, result: evidence.ReadResult([]byte(stdout), stderr, nil)}
	f.evidence = f.result.Findings(others)
	return f
}

func TestJudge(t *testing.T) {
	job := jobOf(t, "min_duration = '15s'", "hold_exit_codes = [3]", "patterns = [{match = 'tunnel (is )?down', cause = 'vpn'}]")
	met, unmet := evidence.Findings{fileFinding(true)}, evidence.Findings{fileFinding(false)}
	failedCheck := evidence.Unmet(record.EvidenceCheck, "", evidence.Diagnosis{Cause: record.CauseCheckFailed})
	const denied = `{"num_turns":2,"result":"Not logged in","permission_denials":[{"tool_name":"Write"}]}`
	const login = "Not logged in · Please run /login"
	for name, tt := range map[string]struct {
		facts
		want string
	}{
		"work with evidence":           {facts{took: time.Minute, evidence: met}, "ok"},
		"a good report quotes errors":  {facts{took: time.Minute, evidence: met, stdout: login}, "ok"},
		"exactly min_duration":         {facts{took: 15 * time.Second}, "ok"},
		"too fast, even with evidence": {facts{took: time.Second, evidence: met}, "zero_work too_fast"},
		"no evidence":                  {facts{took: time.Minute, evidence: unmet}, "zero_work no_output"},
		"a check that fails":           {facts{took: time.Minute, evidence: evidence.Findings{failedCheck}}, "zero_work check_failed"},
		"not logged in, exit 0":        {facts{took: time.Second, stdout: login}, "zero_work auth"},
		"not logged in, exit 1":        {facts{exitCode: 1, stdout: login}, "failed auth"},
		"own pattern comes first":      {facts{exitCode: 1, stdout: "Tunnel down\n" + login}, "failed vpn"},
		"nothing to do":                {facts{exitCode: 3, evidence: unmet, stdout: login}, "hold"},
		"another exit code":            {facts{exitCode: 4}, "failed exit_code"},
		"killed":                       {facts{exitCode: 137}, "failed signal"},
		"exit 127":                     {facts{exitCode: 127}, "failed path"},
		"timeout that exits 0":         {facts{timedOut: true, took: time.Hour, evidence: met}, "timeout"},
		"timeout with the hold code":   {facts{timedOut: true, exitCode: 3}, "timeout"},
		"stopped":                      {facts{stopped: syscall.SIGTERM, took: time.Hour}, "interrupted signal"},
		"Ctrl-C":                       {facts{stopped: syscall.SIGINT}, "interrupted cancelled"},
		"output to a full disk":        {facts{took: time.Minute, outputLost: syscall.ENOSPC}, "failed setup"},
		"no such program":              {facts{startErr: exec.ErrNotFound}, "failed path"},
		"not executable":               {facts{startErr: fs.ErrPermission}, "failed permission"},
		"denied tools":                 {printing(denied, ""), "zero_work permission"},
		"an error in the result":       {printing(`{"error":"You've hit your weekly limit"}`, ""), "zero_work usage_limit"},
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
			stdout: rapid.SampledFrom([]string{"", "Not logged in", strings.Repeat("working\n", 100)}).Draw(t, "output")}
		want := !f.timedOut && f.exitCode == 0 && f.took >= 15*time.Second
		for _, met := range rapid.SliceOfN(rapid.Bool(), 0, 3).Draw(t, "met") {
			f.evidence, want = append(f.evidence, fileFinding(met)), want && met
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
		if got := tooQuick(tt.took, jobOf(t, tt.keys), record.JobSummary{OKDurations: tt.successes}); (got != "") != tt.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

package jobs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/evidence"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

// recording is one run of an agent's command line.
type recording struct {
	Stdout, Stderr string
	ExitCode       int `json:"exit_code"`
	Want           struct {
		Verdict record.Verdict
		Cause   json.RawMessage // one, or a list
		Other   bool            `json:"with_other_evidence"`
	}
}

func readRecording(t *testing.T, name string) (r recording) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "agent-cli", name))
	check(t, err)
	check(t, json.Unmarshal(text, &r))
	return r
}

func (r recording) facts(others ...evidence.Finding) facts {
	f := printing(r.Stdout, r.Stderr, others...)
	f.exitCode = r.ExitCode
	return f
}

func judged(f facts, job config.Job) (run record.Run) {
	applyVerdict(&run, f, job, record.JobSummary{}, func() []secret.Value { return nil })
	return run
}

func TestWhatAgentsReallyPrint(t *testing.T) {
	files, err := filepath.Glob("testdata/agent-cli/*.json")
	check(t, err)
	if len(files) == 0 {
		t.Fatal("there are no recordings")
	}
	job := jobOf(t, "expect.json = true")
	for _, file := range files {
		name := filepath.Base(file)
		r := readRecording(t, name)
		wanted := func(how string, run record.Run) {
			t.Helper()
			named := strings.Contains(string(r.Want.Cause), `"`+string(run.Cause)+`"`)
			if run.Verdict != r.Want.Verdict || !named || run.Unverified || strings.Contains(run.Detail, "{") {
				t.Errorf("%s %s: got %s (%s), want %s (%s)", name, how, Outcome(run), run.Detail, r.Want.Verdict, r.Want.Cause)
			}
		}
		ranNothing := name == "codex-only-talked.json" || name == "codex-denied-unlisted.json"
		switch {
		case r.Want.Other:
			wanted("with its file", judged(r.facts(fileFinding(true)), job))
			if run := judged(r.facts(), job); Outcome(run) != "zero_work (permission)" {
				t.Errorf("%s with no other evidence: got %s", name, Outcome(run))
			}
		case ranNothing:
			wanted("with no file", judged(r.facts(fileFinding(false)), job))
			if run := judged(r.facts(), job); Outcome(run) != "ok (unverified)" {
				t.Errorf("%s with no other evidence: got %s", name, Outcome(run))
			}
		default:
			wanted("alone", judged(r.facts(), job))
			wanted("beside a file", judged(r.facts(fileFinding(r.Want.Verdict.Good())), job))
		}
		if r.ExitCode != 0 {
			wanted("with no expect key", judged(facts{exitCode: r.ExitCode, stdout: r.Stdout, stderr: r.Stderr}, jobOf(t)))
		}
	}
}

func TestAgentThatWaitsForTheNetworkTimesOutWithTheCause(t *testing.T) {
	f := readRecording(t, "codex-offline-waits.json").facts()
	f.timedOut = true
	run := judged(f, jobOf(t, "expect.json = true", "timeout = '20s'"))
	if Outcome(run) != "timeout (transient)" || !strings.Contains(run.Detail, "20s: Reconnecting") {
		t.Errorf("got %s: %s", Outcome(run), run.Detail)
	}
}

func TestSecretIsMaskedBeforeTheTextIsCut(t *testing.T) {
	const password = "correct-horse-battery-staple"
	known := func() []secret.Value { return []secret.Value{password} }
	for _, length := range []int{lineLength, excerptLength, 16 << 10} {
		for lead := length - len(password) - 20; lead < length; lead += 7 {
			for exitCode, text := range []string{strings.Repeat("x ", lead/2) + password, password + strings.Repeat(" x", lead/2) + " 1"} {
				var run record.Run
				applyVerdict(&run, facts{exitCode: exitCode, stdout: text}, jobOf(t, "announce = true"), record.JobSummary{}, known)
				if said := run.Detail + run.Result; said == "" || strings.Contains(said, "corr") || strings.Contains(said, "staple") {
					t.Fatalf("after %d characters: %q", lead, said)
				}
			}
		}
	}
}

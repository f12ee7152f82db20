package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/secret"
)

func TestTheEndOfTheOutputIsKeptMasked(t *testing.T) {
	const known, gateways = "only-the-wrapper-knows", "a-key-of-the-gateway"
	half := strings.Repeat(".", endingWidth/2-8)
	all := func() []secret.Value { return []secret.Value{known, gateways} }
	for name, tt := range map[string]struct{ printed, want string }{
		"nothing":      {"", ""},
		"a secret":     {"using " + known + "\r\n\x1b[31mfailed\n", "using [secret]\nfailed"},
		"many lines":   {"old\n" + strings.Repeat("new\n", endingLines), leftOut + strings.Repeat("\nnew", endingLines)},
		"cut secret":   {known + strings.Repeat(".", endingSize-15) + "\nlast", leftOut + "\nlast"},
		"progress bar": {"the cause\n" + strings.Repeat("[###   ] 50%\r", 3000) + "100%\r", "the cause\n100%"},
		"long line": {
			"the cause\n" + half + gateways + strings.Repeat(".", 30_000) + "the end.",
			"the cause\n" + half + "[secret] … " + half + "the end.",
		},
	} {
		run := record.Run{Verdict: record.VerdictFailed, Log: filepath.Join(t.TempDir(), "a.log")}
		log := openLog(run.Log)
		fmt.Fprint(log, tt.printed)
		if err := log.close(); err != nil || log.saveEnding([]secret.Value{known}, all) != nil {
			t.Fatal(err)
		}
		if got, err := ReadEnding(run); got != tt.want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		pruneJobLogs(filepath.Dir(run.Log), time.Now().Add(2*logsMaxAge))
		if left, _ := os.ReadDir(filepath.Dir(run.Log)); len(left) > 0 {
			t.Errorf("%s: pruning left %v", name, left)
		}
	}
}

func TestTheLogItselfIsNeverTakenForTheEnding(t *testing.T) {
	run := record.Run{Verdict: record.VerdictInterrupted, Log: filepath.Join(t.TempDir(), "a.log")}
	expect := func(reason string) {
		t.Helper()
		if got, err := ReadEnding(run); got != "" || !strings.Contains(fmt.Sprint(err), reason) {
			t.Errorf("got %q, %v", got, err)
		}
	}
	expect("its log is gone")
	if err := os.WriteFile(run.Log, []byte("unmasked"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect("no masked copy")
	run.Verdict = record.VerdictRunning
	expect("when it has ended")
}

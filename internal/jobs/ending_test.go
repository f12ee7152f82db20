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
	const known = "only-the-wrapper-knows"
	for name, tt := range map[string]struct{ printed, want string }{
		"nothing":    {"", ""},
		"a secret":   {"using " + known + "\n\x1b[31mfailed\n", "using [secret]\nfailed"},
		"many lines": {"old\n" + strings.Repeat("new\n", endingLines), leftOut + strings.Repeat("\nnew", endingLines)[1:]},
		"cut secret": {known + strings.Repeat(".", endingSize-15) + "\nlast", leftOut + "last"},
	} {
		run := record.Run{Verdict: record.VerdictFailed, Log: filepath.Join(t.TempDir(), "a.log")}
		log := openLog(run.Log)
		fmt.Fprint(log, tt.printed)
		if err := log.close(); err != nil || log.saveEnding([]secret.Value{known}) != nil {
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

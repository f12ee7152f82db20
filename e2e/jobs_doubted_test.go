package e2e

import (
	"os"
	"testing"

	"github.com/clawsup/clawsup/internal/record"
)

func TestJobWhoseEntryCannotBeReadRunsButIsNotGood(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("brief", "", "expect.file = 'brief.md'"))
	h.runExpecting(record.VerdictZeroWork, record.CauseNoOutput, "brief", "--", "true")
	h.hook.await(t, "output_missing")

	must(t, os.Remove(h.configFile()+".accepted"))
	h.setJobs(jobEntry("brief", "", "expect.fiel = 'brief.md'"))
	h.runExpecting(record.VerdictFailed, record.CauseSetup, "brief", "--", "touch", "ran")
	if isMissing(h.path("ran")) {
		t.Error("the job did not run")
	}

	h.setJobs(jobEntry("brief", "", "expect.file = 'brief.md'"))
	h.runExpecting(record.VerdictOK, "", "other", "--", "true")
	h.hook.never(t, "Resolved after")
}

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAlertsAreSentWhenTheOutboxCannotBeLocked(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t, jobEntry("brief", "false", "schedule = '@every 1s'"))
	lock := filepath.Join(h.dir, "run", "outbox.lock")
	must(t, os.MkdirAll(filepath.Dir(lock), 0o700))
	must(t, os.Symlink(h.path("no", "such", "folder"), lock))
	h.startDaemon()
	h.hook.await(t, "run_failed")
}

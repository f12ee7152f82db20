package e2e

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/clawsup/clawsup/internal/record"
)

func TestARowThatDoesNotDecodeCostsNoOtherRecord(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.runExpecting(record.VerdictOK, "", "twin", "--", "true")
	daemon := h.startDaemon()
	h.run("audit", "--no-summary").exits(0)
	daemon.stop()
	if messages := h.hook.containing(""); len(messages) > 0 {
		t.Fatalf("a sound store raised %+v", messages)
	}

	db, err := sql.Open("sqlite", h.database())
	must(t, err)
	defer db.Close()
	_, err = db.Exec(`UPDATE singletons SET body = '{"reviews":"1"}' WHERE name = 'audit_log'`)
	must(t, err)
	daemon = h.startDaemon()
	wantText(t, "the alert", h.hook.await(t, "").Text, "record_unreadable", "audit_log", "SELECT * FROM unreadable_rows")
	daemon.stop()
	h.startDaemon()
	h.run("audit", "--no-summary").exits(0).says("twin")
	h.run("notify", "retry").exits(0)

	var kept string
	must(t, db.QueryRow("SELECT group_concat(body) FROM unreadable_rows").Scan(&kept))
	setAside, _ := filepath.Glob(filepath.Join(h.dir, "*.corrupt-*"))
	if messages := h.hook.containing(""); len(messages) != 1 || kept != `{"reviews":"1"}` || len(setAside) > 0 {
		t.Errorf("it kept %q, set %q aside, and told %+v", kept, setAside, messages)
	}
	if open := h.run("incidents").exits(0).stdout; strings.Contains(open, "record_unreadable") {
		t.Errorf("it is still open:\n%s", open)
	}
}

func TestWithNoDaemonARunTellsOfARowThatDoesNotDecode(t *testing.T) {
	t.Parallel()
	h := newJobsHome(t)
	h.runExpecting(record.VerdictOK, "", "brief", "--", "true")
	db, err := sql.Open("sqlite", h.database())
	must(t, err)
	defer db.Close()
	_, err = db.Exec(`UPDATE job_summaries SET body = '{"cut'`)
	must(t, err)
	h.runExpecting(record.VerdictOK, "", "brief", "--", "true")
	h.runExpecting(record.VerdictOK, "", "brief", "--", "true")
	if messages := h.hook.containing("record_unreadable"); len(messages) != 1 {
		t.Errorf("told %+v", messages)
	}
}

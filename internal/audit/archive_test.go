package audit

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func (g *rig) checkpoints() int {
	files, _ := filepath.Glob(filepath.Join(g.Home.AuditsDir(), "2*.json"))
	return len(files)
}

// addArchiveFile leaves a file of some size among the checkpoints.
func (g *rig) addArchiveFile(name string, size int64) {
	path := filepath.Join(g.Home.AuditsDir(), name)
	must(g.t, os.MkdirAll(g.Home.AuditsDir(), 0o700))
	must(g.t, os.WriteFile(path, nil, 0o600))
	must(g.t, os.Truncate(path, size))
}

func TestAuditsAtOnceEachGetACheckpoint(t *testing.T) {
	g := newRig(t, "")
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			if _, err := g.Write(t.Context(), g.observed, record.TriggerManual); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	log, _ := g.Store.AuditState(t.Context())
	var r Report
	must(t, json.Unmarshal([]byte(g.read("latest.json")), &r))
	if g.checkpoints() != 6 || r.ID != log.Last.ID || g.read("latest.md") != g.read(r.ID+".md") {
		t.Errorf("%d checkpoints; the latest is %s, and the store says %s", g.checkpoints(), r.ID, log.Last.ID)
	}
}

func TestCheckpointsAreBounded(t *testing.T) {
	for _, tt := range []struct {
		name  string
		count int
		apart time.Duration
		size  int64
		want  int
	}{
		{"by age", 60, 24 * time.Hour, 1, 31},
		{"but a few outlast any age", 60, 40 * 24 * time.Hour, 1, minCheckpoints},
		{"by number", maxCheckpoints + 50, time.Minute, 1, maxCheckpoints},
		{"by size", 8, time.Hour, 100 << 20, 3},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sleepUntil(3650, "00:00")
				g := newRig(t, "")
				for n := 1; n <= tt.count; n++ {
					g.addArchiveFile(time.Now().UTC().Add(-time.Duration(n)*tt.apart).Format(idLayout)+".json", tt.size)
				}
				g.addArchiveFile("1999-notes.md", 1)
				g.addArchiveFile(".2001-01-01-070000.json123456", 1)
				g.now()
				g.read("1999-notes.md")
				_, err := os.Stat(filepath.Join(g.Home.AuditsDir(), time.Now().UTC().Add(-tt.apart).Format(idLayout)+".json"))
				must(t, err)
				if left, _ := filepath.Glob(filepath.Join(g.Home.AuditsDir(), ".*")); g.checkpoints() != tt.want || len(left) > 0 {
					t.Errorf("%d are kept, want %d; also %q", g.checkpoints(), tt.want, left)
				}
			})
		})
	}
}

func TestDamagedLatestIsAsGoodAsNone(t *testing.T) {
	for _, damage := range []string{"", `{"schema_version":1,"at":`, `{"schema_version":2,"at":"2026-01-01T00:00:00Z"}`} {
		g := newRig(t, "")
		must(t, os.WriteFile(g.now().JSONFile, []byte(damage), 0o600))
		if r := g.now(); !r.Previous.IsZero() {
			t.Errorf("%q was read as the checkpoint of %v", damage, r.Previous)
		}
	}
}

func TestFailedAuditLeavesTheLastOneAndSendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, "")
		first := g.now()
		time.Sleep(time.Hour)
		// The JSON can be written, and the Markdown cannot.
		must(t, os.MkdirAll(filepath.Join(g.Home.AuditsDir(), "2000-01-01-010000.md", "in the way"), 0o700))
		_, err := g.Write(t.Context(), g.observed, record.TriggerScheduled)
		if err == nil || !strings.Contains(err.Error(), "cannot write a checkpoint") {
			t.Fatalf("got %v", err)
		}
		log, _ := g.Store.AuditState(t.Context())
		if g.checkpoints() != 1 || g.read("latest.md") != first.Markdown() || log.Last.ID != first.ID || len(g.summaries()) != 1 {
			t.Errorf("%d checkpoints, and the last is %+v", g.checkpoints(), log.Last)
		}
	})
}

package scale

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/audit"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/jobs"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	day = 24 * time.Hour
	// keptDays is how long the store remembers a job, with a day for the pruning to come round.
	keptDays = 92
)

// year is a home that is used hard, so that everything in it would pass its bound.
type year struct {
	*home
	t         *testing.T
	day       int
	scheduler *jobs.Scheduler
	watchdog  *jobs.Watchdog
}

// TestYearStaysWithinBounds holds the home to docs/storage.md on the last day
// of each month. Package restart does the same for the gateway's kept configs.
func TestYearStaysWithinBounds(t *testing.T) {
	if testing.Short() {
		t.Skip("a simulated year takes most of a minute")
	}
	synctest.Test(t, simulateYear)
}

func simulateYear(t *testing.T) {
	y := &year{home: newHome(t, ""), t: t}
	journal := jobs.NewJournal(y.Home)
	y.scheduler, y.watchdog = jobs.NewScheduler(y.store, journal), jobs.NewWatchdog(y.Home, y.store, journal)
	peaks := map[string]int64{}
	for y.day = 1; y.day <= 365; y.day++ {
		y.simulateDay()
		if y.day%30 != 0 && y.day != 365 {
			continue
		}
		for _, b := range y.bounds() {
			peaks[b.what] = max(peaks[b.what], b.actual)
			if b.actual > b.limit {
				t.Errorf("on day %d there are %d %s, and the bound is %d", y.day, b.actual, b.what, b.limit)
			}
		}
		if t.Failed() {
			return
		}
	}
	// A bound that was never neared has not been tested, or too much is thrown away.
	for _, b := range y.bounds() {
		if peaks[b.what] < b.limit/2 {
			t.Errorf("there were never more than %d %s, and the bound is %d", peaks[b.what], b.what, b.limit)
		}
	}
}

// simulateDay does a day's work, and lets the fake clock pass the day.
func (y *year) simulateDay() {
	t, ctx := y.t, y.t.Context()
	// The owner renames a job every week.
	weekly := fmt.Sprint("weekly-", y.day/7)
	const settings = "[gateway]\nkind = 'none'\n[audit]\ntimes = ['12:00']\ntimezone = 'UTC'\nadaptive = false\n"
	y.configure(t, channel+settings+fmt.Sprintf("[[job]]\nname = %q\ncommand = 'true'", weekly))
	_, err := y.scheduler.Step(ctx, y.cfg, time.Now())
	must(t, errors.Join(err, y.scheduler.Save(ctx)))
	y.update(t, func(tx *store.Tx) error {
		return errors.Join(y.addRuns(tx, weekly), y.addRestarts(tx), y.addIncidents(tx), y.addMessages(tx), y.addStateChanges(tx))
	})
	y.addLogs()
	must(t, y.checkJobs(ctx, y.watchdog, time.Now()))

	time.Sleep(day / 2)
	plan, err := audit.Due(ctx, y.store, y.cfg.Audit, time.Now())
	must(t, err)
	if plan.Trigger != "" {
		_, err = y.auditor().Write(ctx, audit.Observation{}, plan.Trigger)
		must(t, err)
	}
	_, err = y.tracker().Tick(ctx, y.store, time.Now())
	must(t, err)

	time.Sleep(day / 2)
	jobs.PruneLogs(y.LogsDir(), time.Now())
	y.update(t, func(tx *store.Tx) error { return tx.Prune(time.Now()) })
}

// addRuns adds the runs of a busy job, a failing one that is never run again, and a reminder of the gateway's.
func (y *year) addRuns(tx *store.Tx, weekly string) error {
	var runs []record.Run
	add := func(job string, source record.Source, verdict record.Verdict, who *record.Attribution) {
		runs = append(runs, record.Run{ID: fmt.Sprint(y.day, "-", len(runs)), Job: job, Source: source, Verdict: verdict,
			StartedAt: time.Now().Add(-time.Duration(len(runs)+1) * time.Second), Attribution: who})
	}
	add(weekly, record.SourceClawsup, record.VerdictOK, nil)
	add(fmt.Sprint("once-", y.day), record.SourceClawsup, record.VerdictFailed, nil)
	fallback := &record.Attribution{Model: "backup", Tokens: new(9), FallbackUsed: new(true)}
	add(fmt.Sprint("reminder-", y.day), record.SourceGateway, record.VerdictOK, fallback)
	if y.day%30 == 0 && y.day > 300 {
		for range 3000 {
			add("busy", record.SourceClawsup, record.VerdictOK, nil)
		}
	}
	_, err := tx.AddRuns(runs)
	return err
}

func (y *year) addRestarts(tx *store.Tx) (err error) {
	for n := range 4 {
		now := time.Now()
		err = errors.Join(err, tx.SaveRestart(record.Restart{Request: record.Request{ID: fmt.Sprint(y.day, "-", n)},
			State: record.RestartCompleted, CreatedAt: now, EndedAt: now, Starts: []record.Start{{At: now}}}))
	}
	return err
}

func (y *year) addIncidents(tx *store.Tx) (err error) {
	for n := range 16 {
		now := time.Now()
		err = errors.Join(err, tx.SaveIncident(record.Incident{ID: fmt.Sprint(y.day, "-", n),
			Code: incident.RunFailed.Code, Subject: fmt.Sprint("subject-", n),
			State: record.IncidentResolved, Severity: record.SeverityError, OpenedAt: now, ResolvedAt: now}))
	}
	return err
}

// addMessages adds messages for a chat that takes them, and for one that refuses. The alerts' own channel is down all year.
func (y *year) addMessages(tx *store.Tx) (err error) {
	for n := range 150 {
		m := record.Message{Channel: record.GatewayChannel, Chat: record.Chat{Channel: "telegram", To: "owner"},
			Delivery: record.DeliveryDelivered,
			Note:     record.Note{ID: fmt.Sprint(y.day, "-", n), Text: "news", CreatedAt: time.Now()}}
		var failure *record.DeliveryFailure
		if n == 0 {
			m.Chat.To, m.Delivery = fmt.Sprint("guest-", y.day), record.DeliveryFailed
			failure = &record.DeliveryFailure{Place: m.Place(), Channel: m.Channel, Since: time.Now(), At: time.Now(), Refused: true}
		}
		err = errors.Join(err, tx.Enqueue(m), tx.SaveAttempt(m, failure))
	}
	return err
}

// addStateChanges has the gateway go down and come back, and on one day more often than is kept.
func (y *year) addStateChanges(tx *store.Tx) (err error) {
	count := 4
	if y.day == 180 {
		count = 21_000
	}
	for n := range count {
		state := []record.GatewayState{record.GatewayDown, record.GatewayHealthy}[n%2]
		err = errors.Join(err, tx.RecordGatewayState(state, time.Now().Add(time.Duration(n)*time.Second)))
	}
	return err
}

// addLogs leaves what the wrapper would, with the times of this clock.
func (y *year) addLogs() {
	for job, sizes := range map[string][]int64{"chatty": make([]int64, 8), "wordy": {5 << 20}, fmt.Sprint("once-", y.day): {1}} {
		dir := filepath.Join(y.LogsDir(), "jobs", job)
		must(y.t, os.MkdirAll(dir, 0o700))
		for n, size := range sizes {
			path := filepath.Join(dir, fmt.Sprint(y.day, "-", n, ".log"))
			must(y.t, errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, size), os.Chtimes(path, time.Now(), time.Now())))
		}
	}
}

type bound struct {
	what          string
	actual, limit int64
}

func (y *year) bounds() []bound {
	db, err := sql.Open("sqlite", y.Database())
	must(y.t, err)
	defer db.Close()
	count := func(rows string, args ...any) (n int64) {
		must(y.t, db.QueryRow("SELECT count(*) FROM "+rows, args...).Scan(&n))
		return n
	}
	ago := func(d time.Duration) int64 { return time.Now().Add(-d).UnixMilli() }
	const names = 2*keptDays + keptDays/7 + 2 // of the jobs that have run within keptDays
	tables := map[string]int64{
		"runs":            5050 + 3*keptDays,
		"run_counts":      60, // the busy job runs for 50 minutes
		"job_summaries":   names,
		"histograms":      names,
		"counters":        names + 2*keptDays + 10, // a reminder has three
		"job_watches":     1,
		"restarts":        1000,
		"incidents":       5000 + 40, // and those that are still open
		"messages":        50_000 + 1000,
		"failures":        1,
		"gateway_states":  20_001,
		"singletons":      1,
		"automations":     0,
		"unreadable_rows": 0,
	}
	var all []bound
	var known []string
	for table, most := range tables {
		all, known = append(all, bound{"rows of " + table, count(table), most}), append(known, "'"+table+"'")
	}
	audits, _ := y.diskUsage(y.AuditsDir())
	chatty, _ := y.diskUsage(filepath.Join(y.LogsDir(), "jobs", "chatty"))
	_, wordy := y.diskUsage(filepath.Join(y.LogsDir(), "jobs", "wordy"))
	folders, err := os.ReadDir(filepath.Join(y.LogsDir(), "jobs"))
	must(y.t, err)
	database, err := os.Stat(y.Database())
	must(y.t, err)
	unknownTables := "sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT IN (" + strings.Join(known, ",") + ")"
	return append(all,
		bound{"tables that this test has no bound for", count(unknownTables), 0},
		bound{"runs older than 90 days", count("runs WHERE started_at < ?", ago(90*day)), 0},
		bound{"states older than 31 days", count("gateway_states WHERE at < ?", ago(32*day)), 1},
		bound{"waiting messages", count("messages WHERE delivery = 'pending'"), 1000},
		bound{"texts of messages that no longer wait", count("messages WHERE delivery != 'pending' AND text IS NOT NULL"), 7},
		bound{"bytes of the store", database.Size(), 16 << 20},
		bound{"files of audits", audits, 2*31 + 2},
		bound{"logs of one job", chatty, 200},
		bound{"bytes of one job's logs", wordy, 64 << 20},
		bound{"folders of logs", int64(len(folders)), 31 + 2},
	)
}

func (y *year) diskUsage(dir string) (files, size int64) {
	must(y.t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			files, size = files+1, size+info.Size()
		}
		return err
	}))
	return files, size
}

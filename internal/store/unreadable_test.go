package store

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// fillPair writes an open record named "sick" and one named "twin" into every table that holds JSON.
func fillPair(tx *Tx) error {
	now := time.Now()
	err := errors.Join(tx.SetPause(&record.Pause{}), tx.EditAuditState(func(log *record.AuditState) { log.Reviews = 1 }))
	for _, name := range []string{"sick", "twin"} {
		run := record.Run{ID: name, Job: name, Source: record.SourceClawsup, StartedAt: now, Verdict: record.VerdictOK}
		running := run
		running.ID, running.Job, running.Verdict = name+"-running", "slow", record.VerdictRunning
		_, addErr := tx.AddRuns([]record.Run{run, running})
		message := record.Message{Note: record.Note{ID: name, Text: "news", CreatedAt: now}, Channel: "gateway"}
		message.Chat, message.Delivery = record.Chat{Channel: "telegram", To: "4242"}, record.DeliveryPending
		err = errors.Join(err, addErr, tx.Enqueue(message), tx.SaveAttempt(message, &record.DeliveryFailure{Place: name}),
			tx.SaveAutomation(record.Automation{ID: name}),
			tx.SaveRestart(record.Restart{Request: record.Request{ID: name}, CreatedAt: now, State: record.RestartAwaitingApproval}),
			tx.SaveIncident(record.Incident{
				ID: name, Code: name, State: record.IncidentOpen, Severity: record.SeverityError, OpenedAt: now,
			}))
	}
	return err
}

func count[T any](all []T, err error) (string, error) { return fmt.Sprint(len(all)), err }

// firstIfShort cuts the wrong values to one under -short, since each needs a store of its own.
func firstIfShort[T any](values []T) []T {
	if testing.Short() {
		return values[:1]
	}
	return values
}

type corruptRow struct {
	name, corrupt, wrongType string
	read                     func(context.Context, reader) (string, error)
	healthy, corrupted       string
}

func corruptRows() []corruptRow {
	const (
		run      = "UPDATE runs SET body = ? WHERE id = 'sick'"
		incident = "UPDATE incidents SET body = ? WHERE id = 'sick'"
	)
	nextMessage := func(ctx context.Context, r reader) (string, error) {
		m, err := first(r.NextMessages(ctx))
		return m.ID + " " + m.Text, err
	}
	return []corruptRow{
		{"singleton", "UPDATE singletons SET body = ? WHERE name = 'audit_log'", `{"reviews":"1"}`,
			func(ctx context.Context, r reader) (string, error) {
				log, err := r.AuditState(ctx)
				pause, readErr := r.Pause(ctx)
				return fmt.Sprint(log.Reviews, pause != nil), errors.Join(err, readErr)
			}, "1 true", "0 true"},
		{"finished run", run, `{"id":1}`, func(ctx context.Context, r reader) (string, error) {
			run, err := r.Run(ctx, "sick")
			return fmt.Sprint(run.Job, " ", run.Verdict, " ", time.Since(run.StartedAt).Abs() < time.Hour), err
		}, "sick ok true", "sick ok true"},
		{"a job's runs", run, `{"duration_seconds":"long"}`, func(ctx context.Context, r reader) (string, error) {
			return count(r.Runs(ctx, RunFilter{Job: "sick", Source: record.SourceClawsup, Limit: 5}))
		}, "1", "1"},
		{"running run", "UPDATE runs SET body = ? WHERE id = 'sick-running'", `null`,
			func(ctx context.Context, r reader) (string, error) { return count(r.RunningRuns(ctx)) }, "2", "1"},
		{"summary", "UPDATE job_summaries SET body = ? WHERE job = 'sick'", `{"runs":"1"}`,
			func(ctx context.Context, r reader) (string, error) { return count(r.JobSummaries(ctx)) }, "2", "1"},
		{"histogram", "UPDATE histograms SET counts = ? WHERE a = 'sick'", `[1]`,
			func(ctx context.Context, r reader) (string, error) { return count(r.Histograms(ctx)) }, "2", "1"},
		{"restart", "UPDATE restarts SET body = ? WHERE id = 'sick'", `{}`,
			func(ctx context.Context, r reader) (string, error) { return count(r.OpenRestarts(ctx)) }, "2", "1"},
		{"incident", incident, `{"track":1}`,
			func(ctx context.Context, r reader) (string, error) { return count(r.UnsettledIncidents(ctx)) }, "2", "1"},
		{"openings", incident, `{}`,
			func(ctx context.Context, r reader) (string, error) { return count(r.IncidentStarts(ctx, time.Time{})) }, "2", "1"},
		{"automation", "UPDATE automations SET body = ? WHERE id = 'sick'", `[]`,
			func(ctx context.Context, r reader) (string, error) { return count(r.Automations(ctx)) }, "2", "1"},
		{"failure", "UPDATE failures SET body = ? WHERE place = 'sick'", `{"since":1}`,
			func(ctx context.Context, r reader) (string, error) { return count(r.Failures(ctx)) }, "2", "1"},
		{"recipient", "UPDATE messages SET chat = ? WHERE id = 'sick'", `{}`, nextMessage, "sick news", "twin news"},
		{"attempt", "UPDATE messages SET attempt = ? WHERE id = 'sick'", `{"failures":"1"}`, nextMessage, "sick news", "sick news"},
	}
}

// readTwice reads, first inside a transaction if asked.
func (tt corruptRow) readTwice(t *testing.T, s *Store, inTx bool, want string) {
	t.Helper()
	check := func(r reader) {
		if got, err := tt.read(t.Context(), r); got != want || err != nil {
			t.Errorf("read %q, want %q: %v", got, want, err)
		}
	}
	if inTx {
		update(t, s, func(tx *Tx) error {
			check(tx.reader)
			return nil
		})
	} else {
		check(s.reader)
	}
	check(s.reader)
}

func TestOnlyTheRowThatDoesNotDecodeGoes(t *testing.T) {
	for _, tt := range corruptRows() {
		for i, text := range firstIfShort([]string{tt.wrongType, `{"cut`, "", "\xff\x00\x01"}) {
			t.Run(fmt.Sprintf("%s %q", tt.name, text), func(t *testing.T) {
				s := openTemp(t)
				update(t, s, fillPair)
				tt.readTwice(t, s, false, tt.healthy)
				wantKept(t, s)
				update(t, s, func(tx *Tx) error { return tx.exec(tt.corrupt, text) })
				tt.readTwice(t, s, i%2 == 1, tt.corrupted)
				wantKept(t, s, text)
			})
		}
	}
}

func wantKept(t *testing.T, s *Store, texts ...string) {
	t.Helper()
	kept, err := collect(t.Context(), s.reader, scanValue[string], "SELECT body FROM unreadable_rows")
	if err != nil || fmt.Sprintf("%q", kept) != fmt.Sprintf("%q", texts) {
		t.Errorf("kept %q, want %q: %v", kept, texts, err)
	}
}

func TestWritesGoOnOverRowsThatDoNotDecode(t *testing.T) {
	for _, tt := range corruptRows() {
		t.Run(tt.name, func(t *testing.T) {
			s := openTemp(t)
			update(t, s, fillPair)
			update(t, s, func(tx *Tx) error { return tx.exec(tt.corrupt, `{"cut`) })
			update(t, s, func(tx *Tx) error {
				_, err := tx.FinishRun(record.Run{ID: "sick-running", Job: "sick", Source: record.SourceClawsup, Verdict: record.VerdictOK})
				return errors.Join(err, tx.RetryMessages(time.Now()), fillPair(tx), tx.Prune(time.Now()))
			})
			if _, err := tt.read(t.Context(), s.reader); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAWrappersVerdictReplacesAnUnreadableGuess(t *testing.T) {
	s := openTemp(t)
	update(t, s, fillPair)
	update(t, s, func(tx *Tx) error {
		return tx.exec(`UPDATE runs SET verdict = 'interrupted', body = '{"cut' WHERE id = 'sick-running'`)
	})
	update(t, s, func(tx *Tx) error {
		_, err := tx.FinishRun(record.Run{ID: "sick-running", Job: "slow", Verdict: record.VerdictOK})
		return err
	})
	if run, err := s.Run(t.Context(), "sick-running"); err != nil || run.Verdict != record.VerdictOK {
		t.Errorf("got %+v: %v", run, err)
	}
	wantKept(t, s, `{"cut`)
}

func TestAMessageThatLosesItsRecipientKeepsItsText(t *testing.T) {
	s := openTemp(t)
	update(t, s, fillPair)
	update(t, s, func(tx *Tx) error { return tx.exec("UPDATE messages SET chat = '[' WHERE id = 'sick'") })
	copies, readErr := s.MessagesOfNote(t.Context(), "sick")
	text, err := first(collect(t.Context(), s.reader, scanValue[string], "SELECT message FROM unreadable_rows"))
	if err = errors.Join(err, readErr); err != nil || text != "news" || copies[0].Delivery != record.DeliveryFailed {
		t.Errorf("kept %q of %+v: %v", text, copies, err)
	}
}

func TestAStoreThatCannotBeWrittenIsReadPastTheRow(t *testing.T) {
	s := openTemp(t)
	update(t, s, fillPair)
	update(t, s, func(tx *Tx) error { return tx.exec("UPDATE restarts SET body = '' WHERE id = 'sick'") })
	s.db.Load().SetMaxOpenConns(1)
	if _, err := s.db.Load().Exec("PRAGMA query_only = 1"); err != nil {
		t.Fatal(err)
	}
	if open, err := s.OpenRestarts(t.Context()); err != nil || len(open) != 1 || open[0].ID != "twin" {
		t.Errorf("got %+v: %v", open, err)
	}
}

func TestAStoreOfSchemaFiveKeepsItsRows(t *testing.T) {
	s := openTemp(t)
	update(t, s, fillPair)
	update(t, s, func(tx *Tx) error {
		return tx.exec(dropRunCounts + "DROP TABLE unreadable_rows; PRAGMA user_version = 5")
	})
	upgraded, err := Open(t.Context(), s.path)
	if err != nil {
		t.Fatal(err)
	}
	defer upgraded.Close()
	for _, tt := range corruptRows() {
		tt.readTwice(t, upgraded, false, tt.healthy)
	}
	wantKept(t, upgraded)
}

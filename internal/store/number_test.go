package store

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

// fillNumbers adds to fillPair a sick row and a twin for the tables that it leaves without numbers.
func fillNumbers(tx *Tx) error {
	now := time.Now()
	err := errors.Join(fillPair(tx),
		tx.RecordGatewayState("sick", now.Add(-3*time.Minute)), tx.RecordGatewayState("twin", now.Add(-2*time.Minute)))
	for _, name := range []string{"sick", "twin"} {
		now = now.Add(time.Second)
		restart := record.Restart{Request: record.Request{ID: name}, CreatedAt: now, Starts: []record.Start{{At: now}}}
		_, addErr := tx.AddRun(record.Run{ID: name + "-old", Job: "old", Source: record.SourceClawsup, StartedAt: now, Verdict: "ok"})
		err = errors.Join(err, addErr, tx.SaveRestart(restart), tx.SaveJobWatch(record.JobWatch{Job: name, Since: now, Cursor: now}))
	}
	return err
}

func corruptNumbers() []corruptRow {
	const (
		run     = "UPDATE runs SET started_at = ? WHERE id = 'sick-old'"
		restart = "UPDATE restarts SET started_at = ? WHERE id = 'sick'"
	)
	recent := func(at time.Time) bool { return time.Since(at).Abs() < time.Hour }
	watches := func(ctx context.Context, r reader) (string, error) {
		all, err := r.JobWatches(ctx)
		return fmt.Sprint(len(all), recent(all["sick"].Cursor) && recent(all["sick"].Since)), err
	}
	message := func(ctx context.Context, r reader) (string, error) {
		m, err := first(r.NextMessages(ctx))
		return fmt.Sprint(m.ID, " ", m.Text, " ", m.Dropped, recent(m.CreatedAt)), err
	}
	row := func(name, corrupt, healthy, corrupted string, read func(context.Context, reader) (string, error)) corruptRow {
		return corruptRow{name: name, corrupt: corrupt, read: read, healthy: healthy, corrupted: corrupted}
	}
	return []corruptRow{
		row("cursor", "UPDATE job_watches SET cursor = ? WHERE job = 'sick'", "2 true", "2 true", watches),
		row("since", "UPDATE job_watches SET since = ? WHERE job = 'sick'", "2 true", "2 true", watches),
		row("created", "UPDATE messages SET created_at = ? WHERE id = 'sick'", "sick news 0 true", "sick news 0 true", message),
		row("dropped", "UPDATE messages SET dropped = ? WHERE id = 'sick'", "sick news 0 true", "sick news 0 true", message),
		row("counter", "UPDATE counters SET value = ? WHERE a = 'sick'", "3", "2",
			func(ctx context.Context, r reader) (string, error) { return count(r.Counters(ctx)) }),
		row("histogram", "UPDATE histograms SET sum = ? WHERE a = 'sick'", "3", "2",
			func(ctx context.Context, r reader) (string, error) { return count(r.Histograms(ctx)) }),
		row("state", "UPDATE gateway_states SET at = ? WHERE state = 'sick'", "3", "2",
			func(ctx context.Context, r reader) (string, error) {
				return count(r.Timeline(ctx, time.Time{}, time.Now()))
			}),
		row("runs", run, "2", "2",
			func(ctx context.Context, r reader) (string, error) { return count(r.Runs(ctx, RunFilter{Job: "old"})) }),
		row("latest runs", run, "2 true", "2 true", func(ctx context.Context, r reader) (string, error) {
			runs, err := r.Runs(ctx, RunFilter{Job: "old", Limit: 5})
			return fmt.Sprint(len(runs), recent(runs[len(runs)-1].StartedAt)), err
		}),
		row("last run", run, "twin-old", "twin-old", func(ctx context.Context, r reader) (string, error) {
			last, err := r.LastStartedRun(ctx, "old")
			return last.ID, err
		}),
		row("last restart", restart, "twin", "twin", func(ctx context.Context, r reader) (string, error) {
			last, err := r.LastRequestedRestart(ctx)
			return last.ID, err
		}),
		row("restart times", restart, "2", "2", func(ctx context.Context, r reader) (string, error) {
			return count(r.RestartTimes(ctx, false, time.Now().Add(-time.Hour), time.Now().Add(time.Hour)))
		}),
		row("opening", "UPDATE incidents SET opened_at = ? WHERE id = 'sick'", "2 true", "2 true",
			func(ctx context.Context, r reader) (string, error) {
				all, err := r.IncidentStarts(ctx, time.Time{})
				return fmt.Sprint(len(all), recent(all[0].At)), err
			}),
	}
}

func TestOnlyTheRowWithAWrongNumberGoes(t *testing.T) {
	for _, tt := range corruptNumbers() {
		values := []any{"x", "", []byte("\xff\x01")}
		if tt.name != "counter" && tt.name != "histogram" {
			values = append(values, float64(time.Now().Add(time.Minute).UnixMilli())+0.5)
		}
		for i, value := range firstIfShort(values) {
			t.Run(fmt.Sprintf("%s %d", tt.name, i), func(t *testing.T) {
				s := openTemp(t)
				update(t, s, fillNumbers)
				tt.readTwice(t, s, false, tt.healthy)
				wantKept(t, s)
				update(t, s, func(tx *Tx) error { return tx.exec(tt.corrupt, value) })
				tt.readTwice(t, s, i%2 == 1, tt.corrupted)
				if fraction, ok := value.(float64); ok {
					wantKept(t, s, fmt.Sprintf("%.1f", fraction))
				} else {
					wantKept(t, s, fmt.Sprintf("%s", value))
				}
			})
		}
	}
}

func TestWritesGoOnOverWrongNumbers(t *testing.T) {
	for _, tt := range corruptNumbers() {
		t.Run(tt.name, func(t *testing.T) {
			s := openTemp(t)
			update(t, s, fillNumbers)
			update(t, s, func(tx *Tx) error { return tx.exec(tt.corrupt, "x") })
			update(t, s, func(tx *Tx) error {
				_, err := tx.FinishRun(record.Run{ID: "sick-running", Job: "sick", Verdict: record.VerdictOK})
				return errors.Join(err, fillNumbers(tx), tx.Prune(time.Now()))
			})
		})
	}
}

func TestARunWithAWrongStartAndNoRecordRemains(t *testing.T) {
	s := openTemp(t)
	update(t, s, fillPair)
	update(t, s, func(tx *Tx) error { return tx.exec("UPDATE runs SET started_at = 'x', body = '[' WHERE id = 'sick'") })
	if run, err := s.Run(t.Context(), "sick"); err != nil || run.Verdict != record.VerdictOK {
		t.Errorf("got %+v: %v", run, err)
	}
	wantKept(t, s, "x", "[")
}

func TestAFullOutboxGoesOnOverAWrongCount(t *testing.T) {
	s := openTemp(t)
	update(t, s, func(tx *Tx) (err error) {
		for i := range MaxBacklog + 1 {
			err = errors.Join(err, tx.Enqueue(record.Message{Note: record.Note{ID: fmt.Sprint(i)}, Channel: "hook"}))
			if i == 1 {
				err = errors.Join(err, tx.exec("UPDATE messages SET dropped = 0.5 WHERE id = '1'"))
			}
		}
		return err
	})
}

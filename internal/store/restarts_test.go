package store

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/record"
)

func TestRestartsAreSelectedByWhatTheyDid(t *testing.T) {
	s := openTemp(t)
	startedAt := func(minute time.Duration) []record.Start {
		return []record.Start{{At: epoch.Add(minute * time.Minute)}}
	}
	for _, tt := range []struct {
		id      string
		restart record.Restart
	}{
		{"waking", record.Restart{State: record.RestartCompleted, Starts: startedAt(1), Wake: record.Wake{State: record.WakeSent}}},
		{"done", record.Restart{State: record.RestartCompleted, Starts: startedAt(2)}},
		{"shared", record.Restart{State: record.RestartCompleted, Starts: startedAt(3), SharedWith: "done"}},
		{"recovery", record.Restart{State: record.RestartCompleted, Starts: startedAt(4), Recovery: &record.Recovery{}}},
		{"refused", record.Restart{State: record.RestartRefused}},
		{"waiting", record.Restart{State: record.RestartPending}},
	} {
		tt.restart.ID, tt.restart.CreatedAt = tt.id, epoch
		update(t, s, func(tx *Tx) error { return tx.SaveRestart(tt.restart) })
	}
	ctx, later := t.Context(), epoch.Add(time.Hour)
	ids := names(func(r record.Restart) string { return r.ID })
	offsets := names(func(at time.Time) string { return fmt.Sprint(at.Sub(epoch)) })
	wantText(t, "open", ids(s.OpenRestarts(ctx)), "waking waiting")
	wantText(t, "the latest two", ids(s.Restarts(ctx, epoch, 2)), "waiting refused")
	wantText(t, "on request", offsets(s.RestartTimes(ctx, false, epoch, later)), "1m0s 2m0s")
	wantText(t, "for recovery", offsets(s.RestartTimes(ctx, true, epoch, later)), "4m0s")
	if last, err := s.LastRequestedRestart(ctx); last.ID != "done" || err != nil {
		t.Errorf("the last on request is %q: %v", last.ID, err)
	}
	if _, err := s.Restart(ctx, "unknown"); !errors.Is(err, ErrNotFound) {
		t.Errorf("an unknown id gives %v", err)
	}
}

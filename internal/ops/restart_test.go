package ops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/control"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

func saveRestart(t *testing.T, st *store.Store, r record.Restart) {
	check(t, st.Update(t.Context(), func(tx *store.Tx) error { return tx.SaveRestart(r) }))
}

func TestARestartIsFoundHoweverItsIDIsTyped(t *testing.T) {
	c, _ := newClient(t, "")
	saveRestart(t, openStore(t, c), record.Restart{Request: record.Request{ID: "k3x7q2ma"}, State: record.RestartCompleted})
	if r, err := c.Restart(t.Context(), " K3X7Q2MA\n"); err != nil || r.ID != "k3x7q2ma" {
		t.Errorf("got %q, %v", r.ID, err)
	}
	if _, err := c.Restart(t.Context(), "other"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("an unknown id: %v", err)
	}
}

func TestWithNoDaemonNothingIsSubmittedOrApproved(t *testing.T) {
	c, _ := newClient(t, "")
	if _, err := c.Submit(t.Context(), control.RestartRequest{}); !errors.Is(err, control.ErrNoDaemon) {
		t.Errorf("submit: %v", err)
	}
	_, err := c.Approve(t.Context(), "k3x7q2ma")
	if _, refused := errors.AsType[record.Refusal](err); !refused {
		t.Errorf("approve: %v", err)
	}
}

func TestSubmitAsksAgainUnderTheSameID(t *testing.T) {
	c, _ := newClient(t, "")
	var calls atomic.Int32
	serve(t, c, control.Restart, func(r control.RestartRequest) (record.Restart, error) {
		if calls.Add(1) == 1 {
			panic(http.ErrAbortHandler) // the daemon dies before it answers
		}
		return record.Restart{Request: r.Request}, nil
	})
	r, err := c.Submit(t.Context(), control.RestartRequest{Request: record.Request{ID: "same"}})
	if err != nil || r.ID != "same" || calls.Load() != 2 {
		t.Errorf("got %q, %v, after %d calls", r.ID, err, calls.Load())
	}
}

func TestFollowOutlastsADaemonThatComesBack(t *testing.T) {
	for _, tt := range []struct {
		endsAfter time.Duration
		want      string
	}{
		{daemonTimeout - time.Second, "<nil>"},
		{2 * daemonTimeout, "the daemon has stopped with restart a still restarting"},
	} {
		synctest.Test(t, func(t *testing.T) {
			c, _ := newClient(t, "")
			st, r := openStore(t, c), record.Restart{Request: record.Request{ID: "a"}, State: record.RestartRestarting}
			saveRestart(t, st, r)
			began := time.Now()
			got, err := c.Follow(t.Context(), r, false, func(r record.Restart) {
				if time.Since(began) >= tt.endsAfter {
					r.State = record.RestartCompleted
					saveRestart(t, st, r)
				}
			})
			if !strings.HasPrefix(fmt.Sprint(err), tt.want) || got.State.Ended() != (err == nil) {
				t.Errorf("ending after %v: it is %s, %v", tt.endsAfter, got.State, err)
			}
		})
	}
}

func TestAForegroundRestartFailsWithItsDaemon(t *testing.T) {
	c, _ := newClient(t, "")
	broken := errors.New("cannot lock the home")
	failing := Foreground{RunDaemon: func(context.Context) error { return broken }}
	_, err := c.RestartInForeground(t.Context(), control.RestartRequest{}, failing)
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestWhatKeepsAForegroundDaemon(t *testing.T) {
	waking := record.Wake{State: record.WakePending}
	for name, tt := range map[string]struct {
		restart record.Restart
		want    bool
	}{
		"under way":           {record.Restart{State: record.RestartVerifying}, true},
		"waiting for a human": {record.Restart{State: record.RestartAwaitingApproval}, false},
		"just ended":          {record.Restart{State: record.RestartCompleted, Wake: waking, EndedAt: time.Now()}, true},
		"ended long ago":      {record.Restart{State: record.RestartCompleted, Wake: waking, EndedAt: time.Now().Add(-time.Hour)}, false},
		"failed":              {record.Restart{State: record.RestartFailed, Wake: waking, EndedAt: time.Now()}, false},
	} {
		if got := needsDaemon(tt.restart); got != tt.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

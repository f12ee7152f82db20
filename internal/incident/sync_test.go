package incident

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
)

func faultsOf(p Problem, subjects ...string) (faults []Fault) {
	for _, subject := range subjects {
		faults = append(faults, Fault{p, Report{Subject: subject}})
	}
	return faults
}

func (w *world) sync(s Snapshot) { must(0, w.tracker.Sync(w.Context(), w.store, s, w.now)) }

// present lists the incidents that are suspected or open, as "subject:state".
func (w *world) present() string {
	var got []string
	for _, i := range must(w.store.UnsettledIncidents(w.Context())) {
		if i.Present() {
			got = append(got, i.Subject+":"+string(i.State))
		}
	}
	slices.Sort(got)
	return strings.Join(got, " ")
}

func TestSyncRaisesItsFaultsAndResolvesTheRestOfItsScope(t *testing.T) {
	const untouched = "job:open old:open recent:suspected theirs:open"
	everything := func(Key) bool { return true }
	for name, tt := range map[string]struct {
		snapshot Snapshot
		want     string
	}{
		"no scope": {Snapshot{}, untouched},
		"an owner": {
			Snapshot{Owner: "job", Faults: faultsOf(ZeroWork, "new")},
			"new:open old:open recent:suspected theirs:open",
		},
		"a code": {
			Snapshot{Code: ChannelDown.Code, Faults: faultsOf(ChannelDown, "new")},
			"job:open new:suspected theirs:open",
		},
		"kept subjects": {Snapshot{Code: ChannelDown.Code, Keep: everything}, untouched},
		"withdrawn subjects that are not seen": {
			Snapshot{Code: ChannelDown.Code, Withdrawn: []string{"old", "recent"}},
			"job:open old:open theirs:open",
		},
		"withdrawn subjects that are seen": {
			Snapshot{Code: ChannelDown.Code, Faults: faultsOf(ChannelDown, "new", "recent"), Withdrawn: []string{"new", "recent"}},
			"job:open theirs:open",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.set(RunFailed, true, Report{Subject: "job", Owner: "job"})
			w.set(RunFailed, true, Report{Subject: "theirs", Owner: "automation"})
			w.set(ChannelDown, true, Report{Subject: "old"})
			w.pass(ChannelDown.After)
			w.set(ChannelDown, true, Report{Subject: "recent"})
			w.sync(tt.snapshot)
			if got := w.present(); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestSyncOnlyReadsWhenNothingChanged(t *testing.T) {
	w := newWorld(t)
	snapshot := Snapshot{Owner: "job", Resolution: "has ended it", Faults: []Fault{
		{RunFailed, Report{Subject: "a\xff", Detail: "the first"}},
		{RunFailed, Report{Subject: "a\xff", Detail: "its namesake"}},
	}}
	w.sync(snapshot)
	changed := w.store.Changed()
	w.sync(snapshot)
	select {
	case <-changed:
		t.Error("the store was written")
	default:
	}
	snapshot.Faults = nil
	w.sync(snapshot)
	sent := w.wantSent("alert run_failed, recovery run_failed")
	if !strings.Contains(sent[0].Text, "The first") || !strings.Contains(sent[1].Text, snapshot.Resolution) {
		t.Errorf("got %+v", sent)
	}
}

func TestSyncOutlivesTheStore(t *testing.T) {
	w := newWorld(t)
	w.store.Close()
	r := NewReporter(w.store, func() Tracker { return w.tracker }, strings.Clone, slog.New(slog.DiscardHandler))
	r.Sync(t.Context(), Snapshot{Owner: "job", Faults: faultsOf(RunFailed, "brief")})
	r.Sync(t.Context(), Snapshot{Owner: "job"})
	spare := <-r.Spare()
	defer spare.Close()
	wantSent(t, spare, "alert store_failed, alert run_failed, recovery run_failed")
}

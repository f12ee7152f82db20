package jobs

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/notify"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// fixture is the job "brief" under a watchdog, on a clock of its own.
type fixture struct {
	*testing.T
	*Watchdog
	cfg *config.Config
	now time.Time
	// The store's channel and the config at the last check.
	changed       <-chan struct{}
	checkedConfig *config.Config
}

func newFixture(t *testing.T, keys ...string) *fixture {
	home := config.Home{Dir: t.TempDir()}
	s := &fixture{T: t, Watchdog: NewWatchdog(home, openStore(t), NewJournal(home)), now: time.Now().Add(-24 * time.Hour)}
	s.cfg = configOf(t, "[gateway]\nkind = 'none'\n"+hourlyJob+"dir = '"+home.Dir+"'\n"+strings.Join(keys, "\n"))
	scheduler := NewScheduler(s.store, s.journal)
	_, err := scheduler.Step(t.Context(), s.cfg, s.now)
	check(t, err)
	check(t, scheduler.Save(t.Context()))
	return s
}

// ran records a run, a minute on.
func (s *fixture) ran(verdict record.Verdict, cause record.Cause, evidence ...record.Evidence) record.Run {
	s.now = s.now.Add(time.Minute)
	run := record.Run{
		ID: rand.Text(), Job: "brief", Source: record.SourceClawsup, Slot: s.now, StartedAt: s.now,
		Verdict: verdict, Cause: cause, Evidence: evidence,
	}
	order := NewOrder(s.cfg, s.cfg.Jobs[0])
	var err error
	if verdict == record.VerdictRunning {
		run.Process, _ = ancestry.Identify(os.Getpid())
		run.TimeoutSeconds = order.Job.Timeout.Seconds()
		err = (&Wrapper{Store: s.store, Journal: s.journal}).claim(s.Context(), order, run)
	} else {
		err = s.store.Update(s.Context(), order.finalEntry(run, content{}).save)
	}
	check(s, err)
	return run
}

// writes writes the job's file, a minute on.
func (s *fixture) writes() record.Evidence {
	s.now = s.now.Add(time.Minute)
	path := filepath.Join(s.home.Dir, "out")
	check(s, os.WriteFile(path, []byte("x"), 0o600))
	check(s, os.Chtimes(path, s.now, s.now))
	return record.Evidence{Kind: record.EvidenceFile, Met: true, Path: path}
}

func (s *fixture) sync(snapshot incident.Snapshot) error {
	return incident.NewTracker(notify.NewRoutes(s.cfg), incident.Wording{}).Sync(s.Context(), s.store, snapshot, s.now)
}

// wants fails unless these incidents are open, and a second check changes nothing.
func (s *fixture) wants(codes string) {
	s.Helper()
	s.now = s.now.Add(5 * time.Second)
	checkJobs := func() { check(s, s.Check(s.Context(), s.cfg, s.now, s.sync)) }
	// With the same records, the world alone must call for each check that changes something.
	needed, recorded := s.NeedsCheck(s.now), s.changed != s.store.Changed() || s.checkedConfig != s.cfg
	if wrote(s.store, checkJobs) && !needed && !recorded {
		s.Error("the watchdog did not ask for a check")
	}
	defer func() { s.changed, s.checkedConfig = s.store.Changed(), s.cfg }()
	if s.NeedsCheck(s.now.Add(time.Second)) {
		s.Error("the watchdog asks for a check with nothing new")
	}
	s.now = s.now.Add(5 * time.Second)
	if wrote(s.store, checkJobs) {
		s.Error("an idle check wrote to the store")
	}
	open, err := s.store.OpenIncidents(s.Context())
	check(s, err)
	var got []string
	for _, i := range open {
		got = append(got, i.Code)
	}
	slices.Sort(got)
	if strings.Join(got, " ") != codes {
		s.Errorf("open: %q, want %q", got, codes)
	}
}

func TestTwoKindsOfFailureAreOneIncidentThatNamesTheLatest(t *testing.T) {
	s := newFixture(t)
	s.ran(record.VerdictFailed, record.CauseAuth)
	s.ran(record.VerdictTimeout, "")
	s.wants("run_failed")
	open, err := s.store.OpenIncidents(t.Context())
	check(t, err)
	if len(open) != 1 || open[0].Track.Condition != "timeout" || open[0].Cause != "" {
		t.Errorf("got %+v", open)
	}
}

func TestEachFaultIsOneIncidentUntilTheNextGoodRun(t *testing.T) {
	for _, tt := range []struct {
		verdict record.Verdict
		cause   record.Cause
		want    string
	}{
		{record.VerdictFailed, record.CauseAuth, "run_failed"},
		{record.VerdictTimeout, "", "run_failed"},
		{record.VerdictInterrupted, record.CauseSignal, "run_failed"},
		{record.VerdictInterrupted, record.CauseCrash, "boundary_fail"},
		{record.VerdictZeroWork, record.CauseTooFast, "zero_work"},
		{record.VerdictZeroWork, record.CauseNoOutput, "output_missing"},
		{record.VerdictMissed, record.CauseDowntime, "task_missed"},
		{record.VerdictSkipped, record.CauseLockHeld, "task_missed"},
		{record.VerdictSkipped, record.CauseOverlap, ""},
		{record.VerdictInterrupted, record.CauseCancelled, ""},
		{record.VerdictHold, "", ""},
	} {
		t.Run(string(tt.verdict)+" "+string(tt.cause), func(t *testing.T) {
			s := newFixture(t, "[[notify]]\nname = 'ops'\nkind = 'command'\ncommand = 'true'")
			for range 3 {
				s.ran(tt.verdict, tt.cause)
				s.ran(record.VerdictSkipped, record.CauseOverlap)
				s.wants(tt.want)
			}
			s.ran(record.VerdictHold, "")
			s.wants("")
			// An alert and its recovery, or nothing.
			if outbox, err := s.store.Outbox(t.Context(), s.now); err != nil || outbox.Pending != 2*min(len(tt.want), 1) {
				t.Errorf("got %+v, %v", outbox, err)
			}
		})
	}
}

func TestADifferentFaultDoesNotResolveTheFirst(t *testing.T) {
	s := newFixture(t)
	s.ran(record.VerdictFailed, record.CauseAuth)
	s.ran(record.VerdictMissed, record.CauseDowntime)
	s.wants("run_failed task_missed")
	s.cfg = configOf(t, "")
	s.wants("") // the owner removed the job
}

func TestEachCauseOfAFailureIsToldOnce(t *testing.T) {
	s := newFixture(t, "[[notify]]\nname = 'ops'\nkind = 'command'\ncommand = 'true'")
	for range 2 {
		s.ran(record.VerdictFailed, record.CauseAuth)
		s.wants("run_failed")
		s.ran(record.VerdictTimeout, "")
		s.wants("run_failed")
	}
	if outbox, err := s.store.Outbox(t.Context(), s.now); err != nil || outbox.Pending != 2 {
		t.Errorf("got %+v, %v", outbox, err)
	}
}

func TestAnOptionalJobMayBeSkipped(t *testing.T) {
	s := newFixture(t, "optional = true")
	s.ran(record.VerdictSkipped, record.CauseLockHeld)
	s.ran(record.VerdictSkipped, record.CauseBlackout)
	s.wants("")
}

func TestDaysOfHoldsAreNoticed(t *testing.T) {
	s := newFixture(t, "ok_within = '3h'")
	s.ran(record.VerdictOK, "")
	for _, want := range []string{"", "job_stalled"} {
		s.now = s.now.Add(2 * time.Hour)
		s.ran(record.VerdictHold, "")
		s.wants(want)
	}
	s.ran(record.VerdictOK, "")
	s.wants("")
}

func TestOutputThatTheNextStageConsumes(t *testing.T) {
	s := newFixture(t, "expect.file = 'out'")
	e := s.writes()
	s.ran(record.VerdictOK, "", e)
	s.wants("")
	check(t, os.Truncate(e.Path, 0))
	s.wants("")
	check(t, os.Remove(e.Path))
	s.wants("")
	s.ran(record.VerdictZeroWork, record.CauseNoOutput)
	s.wants("output_missing")
}

// passes lets time go by while the machine is awake.
func (s *fixture) passes(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); s.now = s.now.Add(time.Minute) {
		s.NeedsCheck(s.now)
	}
}

func TestRunThatGoesOnTooLong(t *testing.T) {
	for name, tt := range map[string]struct {
		keys         string
		usual, quiet time.Duration
		want         string
	}{
		"no history":      {quiet: 29 * time.Minute, want: "job_overrun"},
		"usually quick":   {usual: time.Minute, quiet: 29 * time.Minute, want: "job_overrun"},
		"usually as long": {usual: 45 * time.Minute, quiet: 89 * time.Minute, want: "job_overrun"},
		"with a timeout":  {keys: "timeout = '5h'", quiet: 4 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t, tt.keys)
			if tt.usual > 0 {
				usual := record.Run{
					ID: "usual", Job: "brief", Source: record.SourceClawsup, Verdict: record.VerdictOK, DurationSeconds: tt.usual.Seconds(),
				}
				usual.StartedAt = s.now.Add(-tt.usual)
				check(t, s.store.Update(t.Context(), entry{Run: usual}.save))
			}
			run := s.ran(record.VerdictRunning, "")
			s.passes(tt.quiet)
			s.wants("")
			s.passes(2 * time.Minute)
			s.wants(tt.want)
			s.now = s.now.Add(8 * time.Hour) // sleep does not end it
			s.wants(tt.want)
			run.Verdict = record.VerdictOK
			check(t, s.store.Update(t.Context(), entry{Run: run}.save))
			s.wants("")
		})
	}
}

func TestTimeAsleepIsNoOverrun(t *testing.T) {
	s := newFixture(t)
	s.ran(record.VerdictRunning, "")
	s.wants("")
	s.now = s.now.Add(8 * time.Hour)
	s.wants("")
}

func TestJobAndGatewayJobOfOneNameHaveAnIncidentEach(t *testing.T) {
	s := newFixture(t)
	theirs := func(present bool) {
		tracker := incident.NewTracker(notify.NewRoutes(s.cfg), incident.Wording{})
		report := incident.Report{Subject: "brief", Owner: "automation"}
		check(t, tracker.Set(t.Context(), s.store, incident.RunFailed, present, report, s.now))
	}
	theirs(true)
	s.ran(record.VerdictFailed, record.CauseAuth)
	s.wants("run_failed run_failed")
	s.ran(record.VerdictOK, "")
	s.wants("run_failed")
	s.ran(record.VerdictFailed, record.CauseAuth)
	s.wants("run_failed run_failed")
	theirs(false)
	s.wants("run_failed")
}

func TestIncidentRaisedDuringACheckIsNotResolvedByIt(t *testing.T) {
	s := newFixture(t)
	check(t, s.Check(t.Context(), s.cfg, s.now, func(stale incident.Snapshot) error {
		s.ran(record.VerdictFailed, record.CauseAuth)
		check(t, NewWatchdog(s.home, s.store, s.journal).Check(t.Context(), s.cfg, s.now, s.sync))
		return s.sync(stale)
	}))
	if open, err := s.store.OpenIncidents(t.Context()); err != nil || len(open) != 1 {
		t.Errorf("got %+v, %v", open, err)
	}
}

func TestOutputWithNoRun(t *testing.T) {
	s := newFixture(t, "expect.file = 'out'")
	s.now = s.now.Add(-time.Hour)
	s.writes()
	s.now = s.now.Add(time.Hour)
	s.wants("") // it is older than the entry
	s.writes()
	s.wants("boundary_fail")
	s.ran(record.VerdictOK, "", s.writes())
	s.wants("")
	s.writes()
	s.wants("") // its reader edited it
	s.ran(record.VerdictMissed, record.CauseNotStarted)
	s.writes()
	s.wants("boundary_fail task_missed")
}

func TestDeliveredMarkWithNoFinishedWork(t *testing.T) {
	s := newFixture(t, "expect.file = 'out'")
	run := s.ran(record.VerdictRunning, "")
	s.writes()
	s.wants("")
	check(t, s.store.Update(t.Context(), func(tx *store.Tx) error { return tx.SetRunDelivery(run.ID, record.DeliveryDelivered) }))
	s.wants("boundary_fail")
	s.ran(record.VerdictOK, "")
	s.wants("")
}

func TestAnnouncementThatIsNotSent(t *testing.T) {
	alone := newFixture(t, "announce = true")
	alone.ran(record.VerdictOK, "")
	alone.wants("notification_missing")

	s := newFixture(t, "announce = true\n[[notify]]\nname = 'ops'\nkind = 'command'\ncommand = 'true'")
	run := s.ran(record.VerdictOK, "")
	s.wants("")
	s.now = s.now.Add(SlowDelivery)
	s.wants("notification_missing")
	copies, err := s.store.MessagesOfNote(t.Context(), run.NoteID())
	check(t, err)
	copies[0].Delivery = record.DeliveryDelivered
	check(t, s.store.Update(t.Context(), func(tx *store.Tx) error { return tx.SaveAttempt(copies[0], nil) }))
	s.wants("")
}

func TestLockHeldFarTooLong(t *testing.T) {
	s := newFixture(t)
	lock, err := ancestry.Acquire(s.home.LocksDir(), "agent", "a script", time.Minute)
	check(t, err)
	s.now = time.Now()
	s.wants("")
	s.now = s.now.Add(8 * time.Hour)
	s.wants("") // the machine slept
	s.now = s.now.Add(90 * time.Second)
	s.wants("lock_stuck")
	lock.Release()
	s.wants("")
}

func TestStatusShowsTheLastVerdictAndTheNextTime(t *testing.T) {
	s := newFixture(t)
	reader := NewStatusReader(s.journal)
	s.ran(record.VerdictZeroWork, record.CauseTooFast)
	_, err := reader.Status(t.Context(), s.store, s.cfg, s.now) // what it keeps must not go stale
	check(t, err)
	s.ran(record.VerdictFailed, record.CauseAuth)
	s.ran(record.VerdictRunning, "")
	theirs := record.Run{ID: "g", Job: "brief", Source: record.SourceGateway, Verdict: record.VerdictHold, StartedAt: s.now}
	stale := record.Run{
		ID: "s", Job: "one-off", Source: record.SourceClawsup, Verdict: record.VerdictFailed, StartedAt: s.now.Add(-2 * forgetAfter),
	}
	check(t, s.store.Update(t.Context(), func(tx *store.Tx) error {
		_, err := tx.AddRuns([]record.Run{theirs, stale})
		return err
	}))
	lines, err := reader.Status(t.Context(), s.store, s.cfg, s.now)
	if err != nil || len(lines) != 2 || lines[0].Cause != record.CauseAuth || !lines[0].Running ||
		!slices.Equal(lines[0].BadVerdicts, []record.Verdict{record.VerdictZeroWork, record.VerdictFailed}) ||
		!lines[0].NextAt.Equal(s.now.Truncate(time.Hour).Add(time.Hour)) || lines[1].Verdict != record.VerdictHold {
		t.Errorf("got %+v, %v", lines, err)
	}
}

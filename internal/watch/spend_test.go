package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

// spendingGateway is the usage that a gateway shows, with a check that reads it.
type spendingGateway struct {
	*spendCheck
	t        *testing.T
	sessions map[string]openclaw.UsedSession
	calls    map[string][]record.Charge
	unended  map[string]bool
	runs     []openclaw.JobCharge
	failure  error
	reads    int
}

// spending runs a test on a clock of its own.
func spending(t *testing.T, config string, test func(*spendingGateway)) {
	synctest.Test(t, func(t *testing.T) {
		test(&spendingGateway{
			spendCheck: newSpendCheck(newMonitor(t, config)), t: t,
			sessions: map[string]openclaw.UsedSession{}, calls: map[string][]record.Charge{}, unended: map[string]bool{},
		})
	})
}

func (g *spendingGateway) JobCharges(context.Context, time.Time) ([]openclaw.JobCharge, error) {
	return g.runs, nil
}

func (g *spendingGateway) UsedSessions(_ context.Context, since time.Time) (used []openclaw.UsedSession, err error) {
	for _, s := range g.sessions {
		if !s.Updated.Before(since) {
			used = append(used, s)
		}
	}
	return used, nil
}

func (g *spendingGateway) ModelCalls(_ context.Context, s openclaw.UsedSession, after time.Time) ([]record.Charge, bool, error) {
	g.reads++
	calls := slices.DeleteFunc(slices.Clone(g.calls[s.Key]), func(c record.Charge) bool { return !c.At.After(after) })
	return calls, !g.unended[s.Key], g.failure
}

func (g *spendingGateway) call(key string, tokens int64) {
	time.Sleep(time.Millisecond)
	g.calls[key] = append(g.calls[key], record.Charge{At: time.Now(), By: g.sessions[key].Spender, Tokens: tokens})
}

func (g *spendingGateway) touch(key string, running bool) {
	by := record.Spender{Kind: record.SpenderConversation, ID: key}
	g.sessions[key] = openclaw.UsedSession{Key: key, Spender: by, Updated: time.Now(), Running: running}
}

func (g *spendingGateway) turn(key string, tokens int64) {
	g.touch(key, true)
	g.call(key, tokens)
	g.touch(key, false)
}

// startJob replaces the job's transcript. Its row does not change again.
func (g *spendingGateway) startJob(name string) {
	time.Sleep(time.Millisecond)
	job := record.Spender{Kind: record.SpenderJob, ID: "id-" + name, Name: name}
	g.sessions[name] = openclaw.UsedSession{Key: name, Spender: job, Transcript: time.Now().String(), Updated: time.Now()}
	g.calls[name], g.unended[name] = nil, true
}

func (g *spendingGateway) endJob(name string) {
	time.Sleep(time.Millisecond)
	run := openclaw.JobCharge{Charge: record.Charge{At: time.Now(), By: g.sessions[name].Spender}, StartedAt: g.sessions[name].Updated}
	for _, call := range g.calls[name] {
		run.Tokens += call.Tokens
	}
	g.runs, g.unended[name] = append(g.runs, run), false
}

// pollAfter lets some time pass, and polls.
func (g *spendingGateway) pollAfter(d time.Duration) {
	g.t.Helper()
	time.Sleep(d)
	if err := g.count(g.t.Context(), g); !errors.Is(err, g.failure) {
		g.t.Fatal(err)
	}
}

func (g *spendingGateway) restartDaemon() { g.spendCheck = newSpendCheck(NewMonitor(g.Options)) }

func (g *spendingGateway) wantTotal(want float64) {
	g.t.Helper()
	counters, err := g.Store.Counters(g.t.Context())
	check(g.t, err)
	if counter := (record.Counter{Series: record.NewSeries("agent_tokens_total"), Value: want}); !slices.Contains(counters, counter) {
		g.t.Errorf("got %v, want %v", counters, counter)
	}
}

func (g *spendingGateway) latestIncident() record.Incident {
	latest, err := g.Store.LatestIncident(g.t.Context(), incident.SpendHigh.Code, subjectGateway, "")
	check(g.t, err)
	return latest
}

func TestEachTurnIsCountedOnceAcrossRestartsOfTheDaemon(t *testing.T) {
	spending(t, "", func(g *spendingGateway) {
		g.turn("main", 9_000_000) // before clawsup first looked
		g.restartDaemon()
		g.pollAfter(time.Second)
		g.turn("main", 1)
		g.turn("main", 10)
		g.pollAfter(time.Minute)
		g.restartDaemon()
		g.pollAfter(time.Minute)
		g.wantTotal(11)

		g.turn("group", 5_000_000) // with no daemon, and too long ago for an alert
		time.Sleep(3 * time.Hour)
		g.turn("main", 100)
		g.restartDaemon()
		g.pollAfter(time.Minute)
		g.turn("group", 1000)
		g.pollAfter(time.Minute)
		g.wantTotal(5_001_111)
		if got := g.latestIncident(); got.ID != "" {
			g.t.Errorf("got %+v", got)
		}
	})
}

func TestAJobIsCountedOnceFromItsTranscriptAndItsRow(t *testing.T) {
	spending(t, "", func(g *spendingGateway) {
		g.startJob("brief")
		g.call("brief", 1)
		g.pollAfter(10 * time.Minute)
		g.pollAfter(10 * time.Minute)
		g.call("brief", 10)
		g.pollAfter(time.Minute)
		g.wantTotal(11) // while it runs

		g.call("brief", 100)
		g.endJob("brief")
		g.startJob("brief") // two more runs, of which only the last has a transcript by the next poll
		g.call("brief", 1000)
		g.endJob("brief")
		g.startJob("brief")
		g.call("brief", 10_000)
		g.restartDaemon()
		g.pollAfter(time.Minute)
		g.endJob("brief")
		g.pollAfter(time.Minute)
		g.wantTotal(11_111)

		g.startJob("brief") // this one fails, so its row has no usage
		g.call("brief", 100_000)
		g.pollAfter(time.Minute)
		g.startJob("brief")
		g.call("brief", 200_000)
		g.endJob("brief")
		g.pollAfter(time.Minute)
		g.wantTotal(311_111)
	})
}

func TestHighSpendNamesItsSpenderAndEndsWithTheHour(t *testing.T) {
	spending(t, "", func(g *spendingGateway) {
		g.turn("main", 900_000)
		g.pollAfter(time.Minute)
		wantPresent(g.t, g.Monitor, incident.SpendHigh)

		g.startJob("digest")
		g.call("digest", 2_600_000)
		g.endJob("digest")
		g.pollAfter(time.Minute)
		const want = `It spent 3,500,000 tokens in the last hour. The limit on this machine is 1,000,000. ` +
			`The biggest spender is the job "digest", with 2,600,000.`
		if got := g.latestIncident(); got.Detail != want || !strings.Contains(got.Fix, "`openclaw cron disable id-digest`") {
			g.t.Errorf("got %+v", got)
		}

		g.restartDaemon()
		g.pollAfter(57 * time.Minute)
		wantPresent(g.t, g.Monitor, incident.SpendHigh, "gateway")
		g.turn("main", 1)
		g.failure = errors.New("it cannot be read")
		g.pollAfter(5 * time.Minute)
		wantPresent(g.t, g.Monitor, incident.SpendHigh, "gateway")
		g.failure = nil
		g.pollAfter(time.Minute)
		if got := g.latestIncident(); got.State != record.IncidentResolved || got.Track.NotesSent != 2 {
			g.t.Errorf("got %+v", got)
		}
	})
}

func TestASetLimitHoldsForALongTurnButNotDuringAPause(t *testing.T) {
	spending(t, "watch.tokens_per_hour = 500", func(g *spendingGateway) {
		g.touch("main", true)
		g.call("main", 500)
		g.pollAfter(10 * time.Minute)
		g.pollAfter(10 * time.Minute)
		wantPresent(g.t, g.Monitor, incident.SpendHigh)
		g.call("main", 1)
		g.pollAfter(time.Minute)
		wantPresent(g.t, g.Monitor, incident.SpendHigh, "gateway")

		g.touch("main", false)
		g.pollAfter(2 * time.Hour)
		pause(g.t, g.Monitor)
		g.turn("main", 501)
		g.pollAfter(time.Minute)
		wantPresent(g.t, g.Monitor, incident.SpendHigh)
	})
}

func TestQuietConversationsAreNotReadAndNothingIsWritten(t *testing.T) {
	spending(t, "", func(g *spendingGateway) {
		for n := range 1000 {
			g.turn(fmt.Sprint(n), 1)
		}
		for range 1000 / transcriptsPerPoll {
			g.pollAfter(time.Minute)
		}
		g.wantTotal(1000)
		changed := g.Store.Changed()
		for range 100 {
			g.pollAfter(time.Minute)
		}
		if g.reads != 1000 || loop.Ready(changed) {
			g.t.Errorf("%d transcripts were read, and the store changed: %v", g.reads, loop.Ready(changed))
		}
	})
}

func TestTheUsualIsLearntFromHabitsAndNotFromRunaways(t *testing.T) {
	const big = 2_600_000
	at := func(from, to int) func(int) bool { return func(hour int) bool { return hour >= from && hour <= to } }
	daily := func(from, to int) func(int) bool { return func(hour int) bool { return at(from, to)(hour % 24) } }
	for name, tt := range map[string]struct {
		// Each hour has 20,000 tokens, or else peak. want lists the days with an alarm.
		peak   int64
		isPeak func(hour int) bool
		want   []int
	}{
		"a daily job":                         {big, daily(7, 7), []int{0, 1}},
		"a daily job that moves by an hour":   {big, func(h int) bool { return h%24 == 7+h/24/5%2 }, []int{0, 1}},
		"a daily job hides no other runaway":  {big, func(h int) bool { return h%24 == 7 || h == 9*24+18 }, []int{0, 1, 9}},
		"a weekly job":                        {big, func(h int) bool { return h%(7*24) == 7 }, []int{0, 7}},
		"heavy working days":                  {big, daily(9, 17), []int{0, 1}},
		"a runaway of days, and then another": {big, func(h int) bool { return at(24, 5*24-1)(h) || h == 8*24 }, []int{1, 2, 3, 4, 8}},
		"far above a quiet machine's usual":   {600_000, at(10*24, 10*24), []int{10}},
		"the same with no history":            {600_000, at(5, 5), nil},
		"a busy hour on a quiet machine":      {240_000, at(10*24, 10*24), nil},
	} {
		start := time.Date(2026, 3, 1, 0, 30, 0, 0, time.UTC)
		l := newLedger(start)
		var alarms []int
		for hour := range 20 * 24 {
			now, tokens := start.Add(time.Duration(hour)*time.Hour), int64(20_000)
			if tt.isPeak(hour) {
				tokens = tt.peak
			}
			l.add(record.Charge{At: now, Tokens: tokens})
			if tokens > usualLimit(l.Hours, now) {
				l.hourOf(now).High, alarms = true, append(alarms, hour/24)
			}
			l.prune(now)
		}
		if alarms = slices.Compact(alarms); !slices.Equal(alarms, tt.want) {
			t.Errorf("%s: there were alarms on the days %v, want %v", name, alarms, tt.want)
		}
	}
}

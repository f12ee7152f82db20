package watch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	day = 24 * time.Hour
	// spendHistory is long enough to see a weekly job twice.
	spendHistory = 15 * day
	// longestRun is the most that the gateway lets a job run.
	longestRun = 2 * day
)

// ledger counts each token once, whichever way and however often it is read.
type ledger struct {
	record.Spend
	// unsaved is the tokens that the store does not have yet.
	unsaved int64
}

func newLedger(began time.Time) *ledger {
	return &ledger{Spend: record.Spend{Floor: began, Cursors: map[string]record.SpendCursor{}}}
}

// countedThrough is the time up to which s has been counted. A fork begins with a copy of its parent's rows, which are older than it.
func (l *ledger) countedThrough(s openclaw.UsedSession) time.Time {
	return latest(l.Floor, s.Created, l.Cursors[s.Spender.Key()].Through)
}

// addCalls counts the calls that s has made since countedThrough.
func (l *ledger) addCalls(s openclaw.UsedSession, calls []record.Charge) {
	for _, call := range calls {
		cursor := l.Cursors[s.Spender.Key()]
		cursor.Through = latest(cursor.Through, call.At)
		if s.Spender.Kind == record.SpenderJob {
			if cursor.Run != s.Transcript {
				cursor.Run, cursor.Tokens = s.Transcript, 0
			}
			cursor.Tokens += call.Tokens
		}
		l.Cursors[s.Spender.Key()] = cursor
		l.add(call)
	}
}

// addRun counts what a job's run has spent beyond the calls that were seen in its transcript, which the next run replaces.
func (l *ledger) addRun(run openclaw.JobCharge) {
	cursor := l.Cursors[run.By.Key()]
	if !run.At.After(latest(l.Floor, cursor.Through)) {
		return
	}
	if !cursor.Through.Before(run.StartedAt) {
		run.Tokens -= cursor.Tokens
	}
	l.Cursors[run.By.Key()] = record.SpendCursor{Through: run.At}
	if run.Tokens > 0 {
		l.add(run.Charge)
	}
}

func (l *ledger) add(c record.Charge) {
	l.unsaved += c.Tokens
	l.hourOf(c.At).Tokens += c.Tokens
	sameMinute := func(r record.Charge) bool {
		return r.By == c.By && r.At.Truncate(time.Minute).Equal(c.At.Truncate(time.Minute))
	}
	if n := slices.IndexFunc(l.Recent, sameMinute); n >= 0 {
		l.Recent[n].Tokens += c.Tokens
	} else {
		l.Recent = append(l.Recent, c)
	}
}

// hourOf returns the hour that holds at, which it adds if need be.
func (l *ledger) hourOf(at time.Time) *record.HourOfSpend {
	start := at.Truncate(time.Hour)
	n, found := slices.BinarySearchFunc(l.Hours, start, func(h record.HourOfSpend, t time.Time) int { return h.Start.Compare(t) })
	if !found {
		l.Hours = slices.Insert(l.Hours, n, record.HourOfSpend{Start: start})
	}
	return &l.Hours[n]
}

// prune forgets what is no longer needed. Call it only when all that the gateway has shown is counted.
func (l *ledger) prune(now time.Time) {
	l.Floor = latest(l.Floor, now.Add(-time.Hour))
	maps.DeleteFunc(l.Cursors, func(_ string, c record.SpendCursor) bool {
		return !c.Through.After(l.Floor) && (c.Tokens == 0 || now.Sub(c.Through) > longestRun)
	})
	l.Recent = slices.DeleteFunc(l.Recent, func(c record.Charge) bool { return now.Sub(c.At) >= time.Hour })
	l.Hours = slices.DeleteFunc(l.Hours, func(h record.HourOfSpend) bool { return now.Sub(h.Start) > spendHistory })
}

// lastHour returns the tokens of the hour before now, and the share of whoever spent the most.
func (l *ledger) lastHour(now time.Time) (total int64, biggest record.Charge) {
	shares := map[string]record.Charge{}
	for _, c := range l.Recent {
		if now.Sub(c.At).Abs() >= time.Hour {
			continue
		}
		total += c.Tokens
		share := shares[c.By.Key()]
		c.By.Name, c.Tokens = cmp.Or(c.By.Name, share.By.Name), c.Tokens+share.Tokens
		shares[c.By.Key()] = c
		if c.Tokens > biggest.Tokens {
			biggest = c
		}
	}
	return total, biggest
}

package watch

import (
	"context"
	"errors"
	"time"

	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
)

const (
	// listLag allows for a row that the gateway writes some time after the time that it bears.
	listLag = time.Minute
	// transcriptsPerPoll bounds the work of catching up.
	transcriptsPerPoll = 100
	// followFor is how long a turn is followed while it spends nothing. One that was killed never ends.
	followFor = time.Hour
)

// usageSource is the gateway.
type usageSource interface {
	JobCharges(ctx context.Context, after time.Time) ([]openclaw.JobCharge, error)
	UsedSessions(ctx context.Context, since time.Time) ([]openclaw.UsedSession, error)
	ModelCalls(ctx context.Context, s openclaw.UsedSession, after time.Time) (calls []record.Charge, ended bool, err error)
}

// meter reads the gateway's usage into a ledger. It reads only the transcripts that have changed,
// so its cost does not grow with the number of conversations. Its zero value is ready.
type meter struct {
	// listedAt is when the runs and the conversations were last listed, and listed has those conversations.
	listedAt time.Time
	listed   map[string]openclaw.UsedSession
	// due has the conversations that have changed since they were read, or have a turn under way.
	due map[string]dueSession
}

type dueSession struct {
	openclaw.UsedSession
	// activeAt is when it was last seen to change or to spend.
	activeAt time.Time
}

// read returns whether all that the gateway shows has been counted.
func (m *meter) read(ctx context.Context, source usageSource, l *ledger) (complete bool, err error) {
	now := time.Now().Round(0) // the wall clock, which goes on while the machine sleeps
	since := l.Floor
	if !m.listedAt.After(now) {
		since = latest(since, m.listedAt.Add(-listLag))
	}
	// The runs come first, so that an earlier run is settled before the transcript of a later one is read.
	runs, runsErr := source.JobCharges(ctx, since)
	for _, run := range runs {
		l.addRun(run)
	}
	sessions, err := source.UsedSessions(ctx, since)
	if err != nil {
		return false, errors.Join(runsErr, err)
	}
	m.noteChanges(sessions, now)
	if errors.Is(runsErr, openclaw.ErrRefused) { // a gateway that tells of no runs still has their transcripts
		runsErr = nil
	}
	if runsErr == nil {
		m.listedAt = now
	}
	complete, err = m.readDue(ctx, source, l, now)
	return complete && runsErr == nil, errors.Join(runsErr, err)
}

func (m *meter) noteChanges(sessions []openclaw.UsedSession, now time.Time) {
	if m.due == nil {
		m.due = map[string]dueSession{}
	}
	before := m.listed
	m.listed = map[string]openclaw.UsedSession{}
	for _, s := range sessions {
		m.listed[s.Key] = s
		if before[s.Key] != s {
			m.due[s.Key] = dueSession{s, now}
		}
	}
}

// readDue goes in a map's random order, so that no transcript can keep the others from being read.
func (m *meter) readDue(ctx context.Context, source usageSource, l *ledger, now time.Time) (complete bool, failure error) {
	left := transcriptsPerPoll
	for key, s := range m.due {
		if left == 0 {
			return false, failure
		}
		left--
		calls, ended, err := source.ModelCalls(ctx, s.UsedSession, l.countedThrough(s.UsedSession))
		if err != nil {
			failure = err
		} else if len(calls) > 0 {
			l.addCalls(s.UsedSession, calls)
			s.activeAt = now
			m.due[key] = s
		}
		underWay := s.Running || s.Spender.Kind == record.SpenderJob && !ended
		if err == nil && !underWay || now.Sub(s.activeAt) > followFor {
			delete(m.due, key)
		}
	}
	return failure == nil, failure
}

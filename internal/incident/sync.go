package incident

import (
	"context"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// Fault is a problem that one subject has now.
type Fault struct {
	Problem Problem
	Report  Report
}

// Key names the incident of a fault, among those of one owner.
type Key struct{ Code, Subject string }

// Key returns the key under which f is stored.
func (f Fault) Key() Key { return Key{f.Problem.Code, cleanText(f.Report.Subject)} }

// Snapshot is all that is wrong now within one scope. The scope is the incidents of
// Owner or, for a problem whose incidents are stored with no owner, those of Code.
type Snapshot struct {
	Owner, Code string
	// Faults are raised in order. Of two with one key, the first counts.
	Faults []Fault
	// Resolution is what the recovery notices say that clawsup did. It may be empty.
	Resolution string
	// Retired, if set, picks the incidents whose subject the owner has done away with. They end with no notice.
	Retired func(Key) bool
	// Keep, if set, picks the incidents that must not be resolved, because they could not be checked.
	Keep func(Key) bool
	// Withdrawn lists the subjects that are neither raised nor resolved, but treated as by Tracker.Withdraw.
	Withdrawn []string
}

func (s Snapshot) covers(i record.Incident) bool {
	if s.Owner != "" {
		return i.OwnedBy(s.Owner)
	}
	return i.Code == s.Code
}

// Sync raises the faults of s, and resolves the other incidents in its scope. When nothing has changed it only reads.
// Each change is a transaction of its own, and the first error ends the call.
func (t Tracker) Sync(ctx context.Context, st *store.Store, s Snapshot, now time.Time) error {
	raised := map[Key]bool{}
	for _, f := range s.Faults {
		if raised[f.Key()] || slices.Contains(s.Withdrawn, f.Report.Subject) {
			continue
		}
		raised[f.Key()] = true
		f.Report.Owner = s.Owner
		if err := t.Set(ctx, st, f.Problem, true, f.Report, now); err != nil {
			return err
		}
	}

	unsettled, err := st.UnsettledIncidents(ctx)
	for _, i := range unsettled {
		key := Key{i.Code, i.Subject}
		if err != nil || !s.covers(i) || !i.Present() || raised[key] {
			continue
		}
		problem := Problem{Code: i.Code}
		if slices.Contains(s.Withdrawn, i.Subject) {
			err = t.Withdraw(ctx, st, problem, i.Subject, now)
		} else if s.Keep == nil || !s.Keep(key) {
			end := Report{Subject: i.Subject, Owner: s.Owner, Action: s.Resolution, Retired: s.Retired != nil && s.Retired(key)}
			err = t.Set(ctx, st, problem, false, end, now)
		}
	}
	return err
}

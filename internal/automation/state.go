package automation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

const (
	// inactiveTTL is how long the problem of a job that will not run again is shown.
	inactiveTTL = 24 * time.Hour
	// unresolvedTTL is how long a vanished job or an undelivered reply is shown.
	unresolvedTTL = 7 * 24 * time.Hour
)

// state is a working copy of what the store has on the gateway's jobs.
type state struct {
	watch       record.AutomationWatch
	automations map[string]*record.Automation
	// removed names the jobs that the next save forgets.
	removed []string

	savedWatch string
	saved      map[string]string // each one as the store has it
}

func loadState(ctx context.Context, st *store.Store) (*state, error) {
	watch, watchErr := st.AutomationWatch(ctx)
	all, err := st.Automations(ctx)
	s := &state{watch: watch, savedWatch: fingerprint(watch), automations: map[string]*record.Automation{}, saved: map[string]string{}}
	for i, a := range all {
		s.automations[a.ID], s.saved[a.ID] = &all[i], fingerprint(a)
	}
	return s, errors.Join(watchErr, err)
}

func fingerprint(record any) string {
	data, _ := json.Marshal(record) // a record that cannot be encoded fails when it is saved
	return string(data)
}

// automation returns the state of a job, which it creates if there is none. An empty name keeps the old one.
func (s *state) automation(id, name string) *record.Automation {
	a := s.automations[id]
	if a == nil {
		a = &record.Automation{ID: id, Transient: true}
		s.automations[id] = a
	}
	name, _ = config.CleanName(prose.Truncate(name, config.MaxNameLength)) // empty if it will not do
	a.Name = cmp.Or(name, a.Name, id)
	return a
}

func (s *state) sorted() []*record.Automation {
	return slices.SortedFunc(maps.Values(s.automations), func(a, b *record.Automation) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

func (s *state) changed() bool {
	return fingerprint(s.watch) != s.savedWatch ||
		!maps.EqualFunc(s.automations, s.saved, func(a *record.Automation, saved string) bool { return fingerprint(a) == saved })
}

// save writes what has changed. If the transaction then fails, s must not be used again.
func (s *state) save(tx *store.Tx) error {
	s.savedWatch = fingerprint(s.watch)
	err := tx.SaveAutomationWatch(s.watch)
	for id, a := range s.automations {
		if now := fingerprint(a); now != s.saved[id] {
			s.saved[id], err = now, errors.Join(err, tx.SaveAutomation(*a))
		}
	}
	for _, name := range s.removed {
		err = errors.Join(err, tx.ForgetJob(record.JobKey{Name: name, Source: record.SourceGateway}, time.Now()))
	}
	s.removed = nil
	for id := range s.saved {
		if s.automations[id] == nil {
			delete(s.saved, id)
			err = errors.Join(err, tx.DeleteAutomation(id))
		}
	}
	return err
}

// expire drops the problems that no later run can clear, and a job that is gone once nothing is left to say of it.
func (s *state) expire(a *record.Automation, now time.Time) {
	if !a.Enabled && now.Sub(a.LastEnded) > inactiveTTL {
		clearRunProblems(a)
	}
	if !a.Listed && len(a.Problems) == 0 && len(a.Undelivered) == 0 && a.Unrecognized == "" && now.Sub(a.VanishedAt) > unresolvedTTL {
		delete(s.automations, a.ID)
	}
}

// clearRunProblems drops the problems of a job's runs. A job that is turned off or
// removed was either made so by its owner, or has an incident that says why.
func clearRunProblems(a *record.Automation) {
	maps.DeleteFunc(a.Problems, func(code string, _ record.AutomationProblem) bool { return code != incident.AutomationDisabled.Code })
	a.RecentTurns, a.Unrecognized = nil, ""
	dropUnaddressedReplies(a)
}

// dropUnaddressedReplies drops the undelivered replies that have no chat to be sent to.
func dropUnaddressedReplies(a *record.Automation) {
	a.Undelivered = slices.DeleteFunc(a.Undelivered, func(reply record.UndeliveredReply) bool { return reply.Chat.To == "" })
}

// setProblem records a problem of a job, or with an empty detail its end. One that lasts keeps its start.
func setProblem(a *record.Automation, p incident.Problem, t record.AutomationProblem) {
	if t.Detail == "" {
		delete(a.Problems, p.Code)
		return
	}
	if a.Problems == nil {
		a.Problems = map[string]record.AutomationProblem{}
	}
	t.Since = cmp.Or(a.Problems[p.Code].Since, t.Since)
	a.Problems[p.Code] = t
}

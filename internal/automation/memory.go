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
	// lastWord is how long the trouble of a job that will not run again is shown.
	lastWord = 24 * time.Hour
	// patience is how long a vanished job or an undelivered reply is shown.
	patience = 7 * 24 * time.Hour
)

// memory is a working copy of what the store has on the gateway's jobs.
type memory struct {
	watch       record.AutomationWatch
	automations map[string]*record.Automation

	savedWatch string
	saved      map[string]string // each one as the store has it
}

func recall(ctx context.Context, s *store.Store) (*memory, error) {
	watch, watchErr := s.AutomationWatch(ctx)
	all, err := s.Automations(ctx)
	m := &memory{watch: watch, savedWatch: fingerprint(watch), automations: map[string]*record.Automation{}, saved: map[string]string{}}
	for i, a := range all {
		m.automations[a.ID], m.saved[a.ID] = &all[i], fingerprint(a)
	}
	return m, errors.Join(watchErr, err)
}

func fingerprint(record any) string {
	data, _ := json.Marshal(record) // a record that cannot be encoded fails when it is saved
	return string(data)
}

// automation returns the memory of a job, which it starts if there is none. An empty name keeps the old one.
func (m *memory) automation(id, name string) *record.Automation {
	a := m.automations[id]
	if a == nil {
		a = &record.Automation{ID: id, Passing: true}
		m.automations[id] = a
	}
	name, _ = config.CleanName(prose.Cut(name, config.MaxNameLength)) // empty if it will not do
	a.Name = cmp.Or(name, a.Name, id)
	return a
}

func (m *memory) sorted() []*record.Automation {
	return slices.SortedFunc(maps.Values(m.automations), func(a, b *record.Automation) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
}

func (m *memory) changed() bool {
	return fingerprint(m.watch) != m.savedWatch ||
		!maps.EqualFunc(m.automations, m.saved, func(a *record.Automation, saved string) bool { return fingerprint(a) == saved })
}

// save writes what has changed. If the transaction then fails, m must not be used again.
func (m *memory) save(tx *store.Tx) error {
	m.savedWatch = fingerprint(m.watch)
	err := tx.SaveAutomationWatch(m.watch)
	for id, a := range m.automations {
		if now := fingerprint(a); now != m.saved[id] {
			m.saved[id], err = now, errors.Join(err, tx.SaveAutomation(*a))
		}
	}
	for id := range m.saved {
		if m.automations[id] == nil {
			delete(m.saved, id)
			err = errors.Join(err, tx.DeleteAutomation(id))
		}
	}
	return err
}

// expire drops the troubles that no later run can clear, and a job that is gone once nothing is left to say of it.
func (m *memory) expire(a *record.Automation, now time.Time) {
	if !a.Enabled && now.Sub(a.LastEnded) > lastWord {
		retire(a)
	}
	if !a.Listed && len(a.Troubles) == 0 && len(a.Owed) == 0 && a.Odd == "" && now.Sub(a.VanishedAt) > patience {
		delete(m.automations, a.ID)
	}
}

// retire drops the troubles of a job's runs. One that has been turned off or
// removed was put so by its owner, or has an incident that says why.
func retire(a *record.Automation) {
	maps.DeleteFunc(a.Troubles, func(code string, _ record.Trouble) bool { return code != incident.AutomationDisabled.Code })
	a.Recent, a.Odd = nil, ""
	forgetHomeless(a)
}

// forgetHomeless drops the undelivered replies that have no chat to be sent to.
func forgetHomeless(a *record.Automation) {
	a.Owed = slices.DeleteFunc(a.Owed, func(owed record.OwedReply) bool { return owed.Chat.To == "" })
}

// note records a problem of a job, or with an empty detail its end. One that lasts keeps its start.
func note(a *record.Automation, p incident.Problem, t record.Trouble) {
	if t.Detail == "" {
		delete(a.Troubles, p.Code)
		return
	}
	if a.Troubles == nil {
		a.Troubles = map[string]record.Trouble{}
	}
	t.Since = cmp.Or(a.Troubles[p.Code].Since, t.Since)
	a.Troubles[p.Code] = t
}

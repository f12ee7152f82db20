package store

import (
	"context"
	"database/sql"

	"github.com/clawsup/clawsup/internal/record"
)

const automationWatch = "automation_watch"

// Automations returns what is remembered of the gateway's cron jobs, by id.
func (r reader) Automations(ctx context.Context) ([]record.Automation, error) {
	return collect(ctx, r, func(rows *sql.Rows) (record.Automation, error) {
		return scanRecord(rows, automationBody, func(a *record.Automation) string { return a.ID })
	}, "SELECT id, body FROM automations ORDER BY id")
}

// SaveAutomation adds or replaces one.
func (t *Tx) SaveAutomation(a record.Automation) error {
	return t.exec("INSERT OR REPLACE INTO automations VALUES (?, ?)", a.ID, asJSON{a})
}

// DeleteAutomation forgets one. Its runs stay.
func (t *Tx) DeleteAutomation(id string) error {
	return t.exec("DELETE FROM automations WHERE id = ?", id)
}

// AutomationWatch returns how far the gateway's scheduler has been followed. It is zero before the first poll.
func (r reader) AutomationWatch(ctx context.Context) (record.AutomationWatch, error) {
	return singleton[record.AutomationWatch](ctx, r, automationWatch)
}

// SaveAutomationWatch replaces it.
func (t *Tx) SaveAutomationWatch(w record.AutomationWatch) error {
	return t.saveSingleton(automationWatch, w)
}

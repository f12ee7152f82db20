package store

import (
	"context"
	"database/sql"

	"github.com/clawsup/clawsup/internal/record"
)

const automationWatch = "automation_watch"

// Automations returns what is remembered of the gateway's cron jobs, by id.
func (r reader) Automations(ctx context.Context) ([]record.Automation, error) {
	return collect(ctx, r, scanAutomation, "SELECT id, body FROM automations ORDER BY id")
}

// SaveAutomation adds or replaces one.
func (t *Tx) SaveAutomation(a record.Automation) error {
	body, err := encode(a)
	if err != nil {
		return err
	}
	return t.exec("INSERT OR REPLACE INTO automations VALUES (?, ?)", a.ID, body)
}

// DeleteAutomation forgets one. Its runs stay.
func (t *Tx) DeleteAutomation(id string) error {
	return t.exec("DELETE FROM automations WHERE id = ?", id)
}

// AutomationWatch returns how far the gateway's scheduler has been followed. It is zero before the first look.
func (r reader) AutomationWatch(ctx context.Context) (record.AutomationWatch, error) {
	return singleton[record.AutomationWatch](ctx, r, automationWatch)
}

// SaveAutomationWatch replaces it.
func (t *Tx) SaveAutomationWatch(w record.AutomationWatch) error {
	return t.saveSingleton(automationWatch, w)
}

// countSpending adds a run's tokens and its fallback to the metrics. Only the gateway's runs have any.
func (t *Tx) countSpending(job string, who *record.Attribution) (err error) {
	if who != nil && who.Tokens != nil {
		err = t.Count(record.NewSeries(record.SeriesJobTokens, job, who.AnsweredBy()), float64(max(*who.Tokens, 0)))
	}
	if err == nil && who != nil && who.FellBack() {
		err = t.Count(record.NewSeries(record.SeriesJobFallbacks, job), 1)
	}
	return err
}

// RetryNote queues the refused copies of one note again.
func (t *Tx) RetryNote(id string) error {
	return t.exec("UPDATE messages SET delivery = 'pending' WHERE id = ? AND delivery = 'failed' AND text IS NOT NULL", id)
}

func scanAutomation(rows *sql.Rows) (record.Automation, error) {
	return scanRecord(rows, automationBody, func(a *record.Automation) string { return a.ID })
}

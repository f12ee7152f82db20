package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// NoteJobsRead takes the result of reading the gateway's jobs, which goes deeper into its database than the watch does.
func (m *Monitor) NoteJobsRead(ctx context.Context, result error) {
	var damage string
	if errors.Is(result, openclaw.ErrDamaged) {
		damage = result.Error()
	} else if result != nil {
		return
	}
	if before, err := m.Store.JobsDamage(ctx); err == nil && (before == "") != (damage == "") {
		m.LogError("record the gateway's damage", m.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetJobsDamage(damage) }))
		m.WakeAgent()
	}
}

// databaseReading is what came of having the gateway read one of its databases.
type databaseReading struct {
	record.GatewayDatabase
	err error
}

// damageError is evidence of damage that no call of this poll returned.
type damageError string

func (e damageError) Error() string { return string(e) }

func (damageError) Unwrap() error { return openclaw.ErrDamaged }

// checkDatabases keeps one incident while any database of the gateway is damaged, and reports whether one is.
// It asks the gateway, and opens no file.
func (m *Monitor) checkDatabases(ctx context.Context, p poll, health record.Health, agents []openclaw.Agent, agentsErr error) bool {
	readings := []databaseReading{{err: p.client.TryDatabase(ctx, record.GatewayDatabase{})}}
	for _, agent := range agents {
		database := record.GatewayDatabase{Agent: agent.ID}
		readings = append(readings, databaseReading{database, p.client.TryDatabase(ctx, database)})
	}
	for _, database := range health.Damaged {
		readings = append(readings, databaseReading{database, damageError("/readyz: " + health.Detail)})
	}
	if !errors.Is(agentsErr, openclaw.ErrRefused) { // it need not list them
		readings = append(readings, databaseReading{err: agentsErr})
	}
	if damage, _ := m.Store.JobsDamage(ctx); damage != "" { // a store that fails has an incident of its own
		readings = append(readings, databaseReading{err: damageError(damage)})
	}

	damage, sound := judgeDatabases(readings)
	switch {
	case damage != nil:
		m.reportUnlessPaused(ctx, incident.GatewayStateDamaged, true, damageReport(*damage, p.gateway.Install))
	case sound && health.Answer.Serving():
		m.Incidents.Set(ctx, incident.GatewayStateDamaged, false, incident.Report{Subject: subjectGateway, Action: "sees it read again"})
	}
	return damage != nil
}

// judgeDatabases returns the first reading that shows damage. A database that is busy or locked is neither damaged nor sound.
func judgeDatabases(readings []databaseReading) (damage *databaseReading, sound bool) {
	sound = true
	for _, r := range readings {
		if errors.Is(r.err, openclaw.ErrDamaged) {
			return &r, false
		}
		sound = sound && r.err == nil
	}
	return nil, sound
}

func damageReport(r databaseReading, install openclaw.Install) incident.Report {
	file := install.DatabaseFile(r.GatewayDatabase)
	holds := "its jobs, logins and waiting messages"
	if r.Agent != "" {
		holds = "the conversations of the agent " + r.Agent
	}
	return incident.Report{
		Subject: subjectGateway, State: cmp.Or(r.Agent, "shared"), Evidence: r.err.Error(),
		Detail: fmt.Sprintf("The gateway cannot read %s, which holds %s.", file, holds),
		Action: "has not touched the file, and does not restart the gateway, which would not start on it",
		Fix: fmt.Sprintf("Run `clawsup pause` and `openclaw gateway stop --force`. Move %[1]s* to another folder. "+
			"If you have a backup, run `openclaw backup sqlite restore SNAPSHOT --target %[1]s`. "+
			"With none, the gateway begins an empty one. Then run `openclaw gateway start` and `clawsup unpause`.", prose.ShellQuote(file)),
	}
}

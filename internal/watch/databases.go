package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/loop"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/store"
)

// CheckDatabases is the loop that looks for damage with no connection, since a gateway
// that cannot read its state database says that it is ready, and answers no handshake.
func (m *Monitor) CheckDatabases(ctx context.Context, h *loop.Heartbeat) error {
	for ctx.Err() == nil {
		a, changed := m.assessment.Watch()
		cfg := m.Config.Get().Gateway
		if g, _ := m.Gateways.Last(); g != nil && !a.servedAt.IsZero() && cfg.Kind == config.KindOpenClaw {
			known, _ := m.subjectsWith(ctx, incident.GatewayStateDamaged) // a failed store has its own incident
			damage, _ := judgeDatabases(append(evidentDamage(g.Install, a.seen.Health, nil), m.jobsReading(ctx)))
			if damage != nil && known == nil {
				m.reportUnlessPaused(ctx, incident.GatewayStateDamaged, true, damageReport(*damage, g.Install))
			}
			m.showDamage(ctx)
		}
		h.Sleep(ctx, cfg.PollInterval.Duration, changed)
	}
	return nil
}

// showDamage keeps the status in step with the incident, while the agent's signals cannot be read.
func (m *Monitor) showDamage(ctx context.Context) {
	damaged, _ := m.subjectsWith(ctx, incident.GatewayStateDamaged)
	m.mu.Lock()
	changed := m.abilities.stateDamaged != (damaged != nil)
	m.abilities.stateDamaged = damaged != nil
	m.mu.Unlock()
	if changed {
		m.updateStatus()
	}
}

// NoteJobsRead takes the result of a try at the gateway's jobs, which goes deeper into its database than the watch does.
func (m *Monitor) NoteJobsRead(ctx context.Context, began time.Time, result error) {
	const logLines = 200
	var damage string
	if g, _ := m.Gateways.Last(); g != nil && errors.Is(result, context.DeadlineExceeded) {
		damage = openclaw.UnansweredDamage(g.LastLines(ctx, began, logLines))
	} else if errors.Is(result, openclaw.ErrDamaged) {
		damage = result.Error()
	}
	if damage == "" && result != nil {
		return
	}
	if before, err := m.Store.JobsDamage(ctx); err == nil && (before == "") != (damage == "") {
		m.LogError("record the gateway's damage", m.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetJobsDamage(damage) }))
		m.WakeAgent()
	}
}

// databaseReading is what came of one look at a database.
type databaseReading struct {
	record.GatewayDatabase
	err error
}

// damageError is evidence of damage that is not the error of a call.
type damageError string

func (e damageError) Error() string { return string(e) }

func (damageError) Unwrap() error { return openclaw.ErrDamaged }

func (m *Monitor) jobsReading(ctx context.Context) databaseReading {
	if damage, _ := m.Store.JobsDamage(ctx); damage != "" { // a failed store has its own incident
		return databaseReading{err: damageError(damage)}
	}
	return databaseReading{}
}

func databasesOf(agents []openclaw.Agent) []record.GatewayDatabase {
	databases := []record.GatewayDatabase{{}}
	for _, agent := range agents {
		databases = append(databases, record.GatewayDatabase{Agent: agent.ID})
	}
	return databases
}

// evidentDamage is what shows in the files' headers and in /readyz.
func evidentDamage(install openclaw.Install, health record.Health, agents []openclaw.Agent) (readings []databaseReading) {
	for _, database := range databasesOf(agents) {
		if install.HasDamagedHeader(database) {
			readings = append(readings, databaseReading{database, damageError("The file does not begin as a database does.")})
		}
	}
	for _, database := range health.Damaged {
		readings = append(readings, databaseReading{database, damageError("/readyz: " + health.Detail)})
	}
	return readings
}

// checkDatabases keeps one incident until the gateway reads all its databases again, and reports whether one is damaged.
func (m *Monitor) checkDatabases(ctx context.Context, p poll, health record.Health, agents []openclaw.Agent, agentsErr error) bool {
	readings := evidentDamage(p.gateway.Install, health, agents)
	for _, database := range databasesOf(agents) {
		readings = append(readings, databaseReading{database, p.client.TryDatabase(ctx, database)})
	}
	if !errors.Is(agentsErr, openclaw.ErrRefused) { // it need not list them
		readings = append(readings, databaseReading{err: agentsErr})
	}
	damage, sound := judgeDatabases(append(readings, m.jobsReading(ctx)))
	switch {
	case damage != nil:
		m.reportUnlessPaused(ctx, incident.GatewayStateDamaged, true, damageReport(*damage, p.gateway.Install))
	case sound && health.Answer.Serving():
		m.Incidents.Set(ctx, incident.GatewayStateDamaged, false, incident.Report{Subject: subjectGateway})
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
		Fix: fmt.Sprintf("Run `clawsup pause` and `openclaw gateway stop --force`, which can take five minutes. "+
			"Move %[1]s* to another folder. "+
			"If you have a backup, run `openclaw backup sqlite restore SNAPSHOT --target %[1]s`. "+
			"With none, the gateway begins an empty one. Then run `openclaw gateway start` and `clawsup unpause`.", prose.ShellQuote(file)),
	}
}

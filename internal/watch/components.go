package watch

import (
	"context"
	"errors"

	"github.com/clawsup/clawsup/internal/incident"
	"github.com/clawsup/clawsup/internal/openclaw"
)

// componentCheck looks at what the agent is made of: its databases, plugins, logins and capabilities.
type componentCheck struct {
	*Monitor
	logins       loginCheck
	capabilities capabilityCheck
}

func newComponentCheck(m *Monitor) *componentCheck {
	return &componentCheck{Monitor: m, logins: loginCheck{Monitor: m}, capabilities: capabilityCheck{Monitor: m}}
}

func (c *componentCheck) check(ctx context.Context, p poll) error {
	health := p.gateway.Probe(ctx)
	agents, agentsErr := p.client.Agents(ctx)
	if damaged := c.checkDatabases(ctx, p, health, agents, agentsErr); damaged {
		return nil // what else it says cannot be trusted
	}
	err := c.checkPlugins(ctx, p, health.FailedPlugins)
	if errors.Is(agentsErr, openclaw.ErrUnavailable) {
		return errors.Join(err, agentsErr)
	}
	return errors.Join(err, agentsErr, c.logins.check(ctx, p, agents), c.capabilities.check(ctx, p, agents))
}

// subjectsWith returns the subjects that have a problem now.
func (m *Monitor) subjectsWith(ctx context.Context, p incident.Problem) (subjects []string, err error) {
	open, err := m.Incidents.OpenIncidents(ctx)
	for _, i := range open {
		if i.Code == p.Code {
			subjects = append(subjects, i.Subject)
		}
	}
	return subjects, err
}

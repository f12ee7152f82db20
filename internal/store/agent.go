package store

import (
	"context"

	"github.com/clawsup/clawsup/internal/record"
)

// AgentFaults returns what was last known to be wrong with the agent.
func (r reader) AgentFaults(ctx context.Context) (record.AgentFaults, error) {
	return singleton[record.AgentFaults](ctx, r, "agent_faults")
}

// SetAgentFaults saves what is wrong with the agent.
func (t *Tx) SetAgentFaults(f record.AgentFaults) error { return t.saveSingleton("agent_faults", f) }

package control

import "github.com/clawsup/clawsup/internal/record"

// The calls about incidents and messages.
const (
	// Incidents lists the open ones.
	Incidents Route[None, []record.Incident] = "incidents"
	// Settle answers when every message that is due has been tried.
	Settle Route[None, None] = "settle"
	// Trial sends a test message by each way, in the daemon's environment.
	Trial Route[None, []record.Trial] = "trial"
)
